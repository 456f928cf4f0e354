"""Labels from a sheet with a row for each patient, joined to photographs by patient, eye and visit."""

from dataclasses import replace
from pathlib import Path

from pipeline.config.study_file import LabelSheet
from pipeline.core.problems import Findings, InputError, Problem, counted, some_of
from pipeline.core.vocabulary import GLAUCOMA
from pipeline.intake import headings
from pipeline.intake.columns.dialect import CohortDialect
from pipeline.intake.columns.labels import read_labels
from pipeline.intake.columns.sampling import with_sampling_headings
from pipeline.intake.columns.visits import VISIT, visits_of, with_visit_heading
from pipeline.study.patient_ids import is_placeholder, patient_ids
from pipeline.study.photographs import comparable_id
from pipeline.tables.both_eyes import ONE_LABEL_A_PATIENT, side_of, without_side
from pipeline.tables.cells import as_column_name, as_word
from pipeline.tables.reading import Table, read_table
from pipeline.tables.writing import SYNTHETIC, SYNTHETIC_COLUMN

_Key = tuple[str, str | None, str | None]  # patient, eye and visit
SIDES = ("right", "left")
# Any other word can change what yes means, as in "Glaucoma surgery OD" or "No glaucoma OD".
_NEUTRAL_WORDS = {"eye", "in", "of", "has", "present", "status", "final", "clinical", "code", "9", "10", "y", "n"}
_NAMING = 'in a study file, as in labels = { file = "...", patient = "ID", right = "OD", left = "OS" }'


def read_sheet(path: Path, sheet: LabelSheet, findings: Findings) -> tuple[Table, LabelSheet]:
    """With the headings that were not given guessed, as the table spells them."""
    patient = as_column_name(sheet.patient) if sheet.patient else headings.patient_heading(path)
    if patient is None:
        raise InputError(
            Problem(str(path), "no column looks like patient ids", f"Rename that column patient, or name it {_NAMING}")
        )
    named = {key: as_column_name(each) for key in (*SIDES, "label", "eye") if (each := getattr(sheet, key))}
    table = read_table(path, [patient, *named.values()], findings)
    if not named.keys() - {"eye"}:
        named = _guessed(table) | named
    return table, sheet.changed(**{key: table.headings[each] for key, each in (named | {"patient": patient}).items()})


def with_labels(photographs: Table, path: Path, dialect: CohortDialect, findings: Findings) -> Table:
    """The sheet's other columns become attributes, but for those that identify a person or are about one eye."""
    assert dialect.cohort.labels is not None
    table, sheet = read_sheet(path, dialect.cohort.labels, findings)
    own = {key: as_column_name(each) for key in ("patient", "label", "eye", *SIDES) if (each := getattr(sheet, key))}
    if dialect.icd_labels and own.keys() == {"patient", "label"} and set(dialect.eyes(photographs)) <= set(SIDES):
        own = {"patient": own["patient"]} | dict.fromkeys(SIDES, own["label"])  # A code can name its eye.
    by_eye = own.keys() & {"eye", *SIDES}
    for needed in ("patient", *["eye"] * bool(by_eye)):
        if not all(photographs.text(needed)):
            cure = f"Give a pattern with {{{needed}}}, as in {{patient}}_{{eye}}_*.jpg, which `fundusgap init` suggests"
            raise InputError(
                Problem(photographs.file, f"to be labelled from {path.name}, each photograph needs its {needed}", cure)
            )
    table = with_sampling_headings(with_visit_heading(table))
    by_visit = not set(filter(None, visits_of(table))).isdisjoint(visits_of(photographs))
    rows = _rows(table, own, by_visit, dialect, findings)
    keys = [
        (comparable_id(patient), eye if by_eye else None, visit if by_visit else None)
        for patient, eye, visit in zip(
            patient_ids(photographs, findings, "by the pattern"),
            dialect.eyes(photographs),
            visits_of(photographs),
            strict=True,
        )
    ]
    _report_join(photographs, keys, set(rows), path, sheet, findings)
    ignored = {*own.values(), VISIT, *map(as_column_name, dialect.cohort.ignore_columns), *photographs.columns}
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


def _guessed(table: Table) -> dict[str, str]:
    pairs = {
        tuple(sorted(headings.for_each_eye(name, table.columns), key=lambda each: side_of(each) == "left"))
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
    table: Table, own: dict[str, str], by_visit: bool, dialect: CohortDialect, findings: Findings
) -> dict[_Key, tuple[int, str]]:
    """The place of each row, and its label."""

    def column(ours: str, key: str) -> Table:
        return replace(table, columns={ours: table.columns[own[key]]})

    patients = patient_ids(column("patient", "patient"), findings, _NAMING)
    eyes = dialect.choices(column("eye", "eye"), "eye") if "eye" in own else [None] * len(patients)
    visits = visits_of(table) if by_visit else [None] * len(patients)
    fix = (
        "Keep one row for each patient, or give the sheet and the photographs the same visit column or {visit} pattern"
    )
    rows: dict[_Key, tuple[int, str]] = {}
    for key in filter(own.__contains__, ("label", *SIDES)):
        sides = [key if key in SIDES else eye for eye in eyes]
        for index, label in enumerate(read_labels(column("label", key), sides, dialect, findings)):
            if is_placeholder(patients[index]):
                continue
            place = comparable_id(patients[index]), sides[index], visits[index]
            first, known = rows.setdefault(place, (index, label or ""))
            if known != (label or ""):
                what = f"the patient {patients[index]} has another label in row {table.rows[first]}"
                findings.error(table.file, what, fix, table.rows[index])
    return rows


def _report_join(
    photographs: Table,
    keys: list[_Key],
    listed: set[_Key],
    path: Path,
    sheet: LabelSheet,
    findings: Findings,
) -> None:
    photographed = {patient for patient, *_ in keys}
    known = {patient for patient, *_ in listed} - {""}
    if not known & photographed:
        in_sheet, in_names = some_of(sorted(known)), some_of(sorted(photographed))
        what = f"none of its patients ({in_sheet}) is one of the photographs' ({in_names})"
        raise InputError(
            Problem(str(path), what, "Correct the pattern, so that {patient} is the id as the sheet has it")
        )
    if absent := [image for image, key in zip(photographs.columns["image"], keys, strict=True) if key not in listed]:
        findings.warn(f"{path.name} has no row for {counted(len(absent), 'photograph')}, which get no label.", absent)
    if idle := sorted(known - photographed):
        findings.warn(f"{path.name} lists {counted(len(idle), 'patient')} without a photograph.", idle)
    if sheet.label and not sheet.eye:
        findings.warn(f"{path.name} has one label for each patient, {sheet.label}: {ONE_LABEL_A_PATIENT}")
    elif not sheet.label:
        findings.warn(f"In {path.name}, {sheet.right} labels the right eye and {sheet.left} the left.")
