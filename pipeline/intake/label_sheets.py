"""Labels from a sheet with a row for each patient, joined to photographs by patient, eye and visit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.config.study_file import LabelSheet
from pipeline.core.problems import Findings, InputError, Problem, counted, some_of
from pipeline.core.vocabulary import GLAUCOMA
from pipeline.core.warning_kinds import Kind
from pipeline.imaging.dicom import Tags
from pipeline.intake import headings
from pipeline.intake.columns.dialect import CohortDialect
from pipeline.intake.columns.labels import read_labels
from pipeline.intake.columns.sampling import with_sampling_headings
from pipeline.intake.columns.visits import VISIT, visits_of, with_visit_heading
from pipeline.intake.dicom_exports import tagged_patient
from pipeline.intake.sheet_visits import MatchedVisits, matched_visits
from pipeline.study.patient_ids import is_placeholder, patient_ids
from pipeline.study.photographs import comparable_id
from pipeline.tables.both_eyes import ONE_LABEL_A_PATIENT, side_of, without_side
from pipeline.tables.cells import as_column_name, as_word
from pipeline.tables.dates import as_date
from pipeline.tables.reading import Table, read_table
from pipeline.tables.writing import SYNTHETIC, SYNTHETIC_COLUMN

_Key = tuple[str, str | None, str | None]  # patient, eye and visit
SIDES = ("right", "left")
_NO_TAGS = Tags()
# Any other word can change what yes means, as in "Glaucoma surgery OD" or "No glaucoma OD".
_NEUTRAL_WORDS = {"eye", "in", "of", "has", "present", "status", "final", "clinical", "code", "9", "10", "y", "n"}
_NAMING = 'in a study file, as in labels = { file = "...", patient = "ID", right = "OD", left = "OS" }'


def read_sheet(path: Path, sheet: LabelSheet, findings: Findings) -> tuple[Table, LabelSheet]:
    """The sheet's table, and `sheet` with the headings that were not given guessed, as the table spells them."""
    patient = as_column_name(sheet.patient) if sheet.patient else headings.patient_heading(path)
    if patient is None:
        raise InputError(
            Problem(str(path), "no column looks like patient ids", f"Rename that column patient, or name it {_NAMING}")
        )
    named = {key: as_column_name(heading) for key in (*SIDES, "label", "eye") if (heading := getattr(sheet, key))}
    table = read_table(path, [patient, *named.values()], findings)
    if not named.keys() - {"eye"}:
        named = _guessed(table) | named
    return table, sheet.changed(
        **{key: table.headings[column] for key, column in (named | {"patient": patient}).items()}
    )


def with_labels(
    photographs: Table, tags: Mapping[str, Tags], path: Path, dialect: CohortDialect, findings: Findings
) -> Table:
    """The sheet's other columns become attributes, but for those that identify a person or are about one eye.

    `tags` are those of the DICOM files, by name. They give what the photographs' table and pattern leave empty.
    """
    assert dialect.cohort.labels is not None
    table, sheet = read_sheet(path, dialect.cohort.labels, findings)
    named = {key: as_column_name(name) for key in ("patient", "label", "eye", *SIDES) if (name := getattr(sheet, key))}
    images = photographs.columns["image"]
    patients, eyes, visits = zip(*_photograph_keys(photographs, tags, dialect, findings), strict=True)
    if dialect.icd_labels and named.keys() == {"patient", "label"} and _all_have_sides(images, eyes, tags):
        named = {"patient": named["patient"]} | dict.fromkeys(SIDES, named["label"])  # A code can name its eye.
    by_eye = bool(named.keys() & {"eye", *SIDES})
    unjoinable = _lacking("patient", patients, photographs, tags, path, findings)
    if by_eye:
        unjoinable |= _lacking("eye", eyes, photographs, tags, path, findings)
    table = with_sampling_headings(with_visit_heading(table))
    listed = patient_ids(_as_column(table, "patient", named["patient"]), findings, _NAMING)
    row_eyes = (
        dialect.choices(_as_column(table, "eye", named["eye"]), "eye") if "eye" in named else [None] * len(listed)
    )
    matched = _match_visits(table, list(zip(listed, row_eyes, strict=True)), patients, visits, findings)
    row_visits = matched.of_rows if matched else [None] * len(listed)
    rows = _rows(table, named, list(zip(listed, row_eyes, row_visits, strict=True)), dialect, findings)
    keys = [
        (patient, eye if by_eye else None, matched.of_photographs[place] if matched else None)
        for place, (patient, eye) in enumerate(zip(patients, eyes, strict=True))
    ]
    joinable = {image: key for image, key in zip(images, keys, strict=True) if image not in unjoinable}
    _report_join(joinable, set(rows), path, sheet, findings)
    ignored = {*named.values(), VISIT, *map(as_column_name, dialect.cohort.ignore_columns), *photographs.columns}
    if matched:
        ignored.add(matched.column)
    kept = {
        name: cells
        for name, cells in table.attributes(ignored).items()
        if not headings.identifies(name) and not side_of(name)
    }
    dialect.note_headings(table)
    found = [rows.get(key, (None, "")) for key in keys]
    joined = {name: ["" if index is None else cells[index] for index, _ in found] for name, cells in kept.items()}
    joined |= {SYNTHETIC_COLUMN: [SYNTHETIC] * len(keys)} if table.synthetic else {}
    return replace(photographs, columns=photographs.columns | joined | {"label": [label for _, label in found]})


def _photograph_keys(
    photographs: Table, tags: Mapping[str, Tags], dialect: CohortDialect, findings: Findings
) -> list[_Key]:
    """Each photograph's patient, eye and visit. A patient who is not known is an empty text."""
    stated = patient_ids(photographs, findings, "by the pattern"), dialect.eyes(photographs), visits_of(photographs)
    keys = []
    for image, patient, eye, visit in zip(photographs.columns["image"], *stated, strict=True):
        file_tags = tags.get(image, _NO_TAGS)
        if "patient" not in photographs.columns:
            patient = ""  # The number of its row is in no sheet.
        if is_placeholder(patient):
            patient = tagged_patient(file_tags) or patient
        keys.append((comparable_id(patient), eye or file_tags.eye, visit or file_tags.visit))
    return keys


def _all_have_sides(images: Sequence[str], eyes: Sequence[str | None], tags: Mapping[str, Tags]) -> bool:
    """Whether every photograph has a side. Some DICOM files may lack one."""
    return any(eyes) and all(eye in SIDES or image in tags for image, eye in zip(images, eyes, strict=True))


def _lacking(
    needed: str,
    values: Sequence[str | None],
    photographs: Table,
    tags: Mapping[str, Tags],
    path: Path,
    findings: Findings,
) -> set[str]:
    """The DICOM files without the patient or eye that the join needs. Any other photograph without it is an error."""
    lacking = [image for image, value in zip(photographs.columns["image"], values, strict=True) if not value]
    if len(lacking) == len(values) or not tags.keys() >= set(lacking):
        what = f"to be labelled from {path.name}, each photograph needs its {needed}"
        if tags:
            untagged = some_of([image for image in lacking if image not in tags] or lacking)
            what += f", which no DICOM tag gives for {untagged}"
        fix = f"Give a pattern with {{{needed}}}, as in {{patient}}_{{eye}}_*.jpg, which `fundusgap init` suggests"
        raise InputError(Problem(photographs.file, what, fix))
    if lacking:
        count = counted(len(lacking), "photograph")
        findings.warn(
            f"No label from {path.name} for {count} whose DICOM tags give no {needed}.",
            lacking,
            kind=Kind.MISSING_LABELS,
        )
    return set(lacking)


def _match_visits(
    table: Table,
    rows: Sequence[tuple[str, str | None]],
    patients: Sequence[str],
    visits: Sequence[str | None],
    findings: Findings,
) -> MatchedVisits | None:
    """`rows` has each row's patient and eye. If several rows share them, the dates may stand under any heading."""
    columns = [VISIT]
    if len(set(rows)) < len(rows):
        columns += [name for name in table.columns if _holds_dates(table, name)]
    matched = matched_visits(table, columns, [comparable_id(patient) for patient, _ in rows], patients, visits)
    name = Path(table.file).name
    if matched:
        findings.warn(f"A row of {name} labels only the photographs of its own visit.", kind=Kind.HOW_READ)
    elif any(visits) and any(visits_of(table)):
        findings.warn(
            f"No visit in {name} is one of that patient's photographs', so its labels hold for every visit.",
            kind=Kind.DOUBTFUL_LABELS,
        )
    return matched


def _holds_dates(table: Table, heading: str) -> bool:
    return any(visit and as_date(visit) for visit in set(visits_of(_as_column(table, VISIT, heading))))


def _as_column(table: Table, name: str, heading: str) -> Table:
    return replace(table, columns={name: table.columns[heading]})


def _guessed(table: Table) -> dict[str, str]:
    pairs = {
        tuple(sorted(headings.for_each_eye(name, table.columns), key=lambda heading: side_of(heading) == "left"))
        for name in table.columns
    }
    labelling = [
        pair
        for pair in pairs
        if len(pair) == 2
        and (
            all(word in _NEUTRAL_WORDS or headings.names_label(word) for word in without_side(pair[0]))
            or any(as_word(cell) == GLAUCOMA for name in pair for cell in table.columns[name])
        )
    ]
    if len(labelling) == 1:
        return dict(zip(SIDES, labelling[0], strict=True))
    guesses = headings.guessed(table.columns) | {name: name for name in ("label", "eye") if name in table.columns}
    several = labelling or ("label" not in table.columns and len(list(filter(headings.names_label, table.columns))) > 1)
    if several or "label" not in guesses:
        what = "several columns could be the labels" if several else "no column looks like labels"
        raise InputError(
            Problem(table.file, f"{what}, among {some_of(table.headings.values(), 20)}", f"Name them {_NAMING}")
        )
    return {key: guesses[key] for key in ("label", "eye") if key in guesses}


def _rows(
    table: Table, named: dict[str, str], keys: Sequence[_Key], dialect: CohortDialect, findings: Findings
) -> dict[_Key, tuple[int, str]]:
    """The place of each row, and its label. `keys` has each row's patient as it is written, its eye and its visit."""
    fix = (
        "Keep one row for each patient, or give the sheet and the photographs the same visit column or {visit} "
        "pattern. The visit of a DICOM file is its StudyDate"
    )
    rows: dict[_Key, tuple[int, str]] = {}
    for key in filter(named.__contains__, ("label", *SIDES)):
        sides = [key if key in SIDES else eye for _, eye, _ in keys]
        for index, label in enumerate(read_labels(_as_column(table, "label", named[key]), sides, dialect, findings)):
            patient, _, visit = keys[index]
            if is_placeholder(patient):
                continue
            first, known = rows.setdefault((comparable_id(patient), sides[index], visit), (index, label or ""))
            if known != (label or ""):
                what = f"the patient {patient} has another label in row {table.rows[first]}"
                findings.error(table.file, what, fix, table.rows[index])
    return rows


def _report_join(keys: dict[str, _Key], listed: set[_Key], path: Path, sheet: LabelSheet, findings: Findings) -> None:
    """`keys` are the photographs', by name."""
    photographed = {patient for patient, *_ in keys.values()}
    known = {patient for patient, *_ in listed} - {""}
    if not known & photographed:
        in_sheet, in_names = some_of(sorted(known)), some_of(sorted(photographed))
        what = f"none of its patients ({in_sheet}) is one of the photographs' ({in_names})"
        fix = "Give a pattern in which {patient} is the id as the sheet has it, or correct the sheet's ids"
        raise InputError(Problem(str(path), what, fix))
    if absent := [image for image, key in keys.items() if key not in listed]:
        findings.warn(
            f"{path.name} has no row for {counted(len(absent), 'photograph')}, which get no label.",
            absent,
            kind=Kind.MISSING_LABELS,
        )
    if idle := sorted(known - photographed):
        findings.warn(
            f"{path.name} lists {counted(len(idle), 'patient')} without a photograph.", idle, kind=Kind.HOW_READ
        )
    if sheet.label and not sheet.eye:
        findings.warn(
            f"{path.name} has one label for each patient, {sheet.label}: {ONE_LABEL_A_PATIENT}",
            kind=Kind.ONE_LABEL_FOR_BOTH_EYES,
        )
    elif not sheet.label:
        findings.warn(
            f"In {path.name}, {sheet.right} labels the right eye and {sheet.left} the left.", kind=Kind.HOW_READ
        )
