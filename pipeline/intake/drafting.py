"""`fundusgap init`: a commented study file for some manifests. Every guess is written out, for the user to check."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle
from pathlib import Path

from pipeline.config.model_file import as_toml
from pipeline.config.study_file import LabelSheet
from pipeline.core.paths import relative_path
from pipeline.core.problems import Findings, InputError, Problem, some_of
from pipeline.core.vocabulary import CLASSIFICATION, GLAUCOMA, POOLED, SEGMENTATION, TASKS
from pipeline.core.warning_kinds import Kind
from pipeline.imaging.dicom import read_tags
from pipeline.intake import headings
from pipeline.intake.dicom_exports import tagged_patient
from pipeline.intake.folders import folder_table
from pipeline.intake.label_sheets import read_sheet
from pipeline.intake.manifests import MODEL_LABELLED
from pipeline.intake.patterns import patients_of, suggested, warn_of_guess
from pipeline.study.patient_ids import patient_ids
from pipeline.study.photographs import comparable_id
from pipeline.study.readings import COLUMNS as READING_COLUMNS
from pipeline.study.readings import Reading, majority_labels
from pipeline.tables import spellings
from pipeline.tables.both_eyes import side_of, without_side
from pipeline.tables.cells import MISSING_WORDS, as_column_name, as_word
from pipeline.tables.icd import label_of_codes
from pipeline.tables.reading import Table, read_table

_HEAD = """\
# A fundusgap study. Paths are relative to this file.
# Read it through, then: fundusgap check {file}
name = {name}
seed = 0
profile = "fast"  # minutes, on a pretrained network; "quick" trains whole networks, in an hour or two
{folds}
# leave_out_unreadable = true  # count and skip missing or damaged files, instead of stopping
"""
FOLDS = 5
_TAIL = """
# Any setting of the profile can be changed, for example:
# [settings.crop]
# margin = 0.8
"""


@dataclass(frozen=True)
class Naming:
    """What a command says of photographs whose manifest or folder does not."""

    pattern: str | None = None
    labels: Path | None = None


@dataclass
class _Cohort:
    files: dict[str, list[str]] = field(default_factory=lambda: {SEGMENTATION: [], CLASSIFICATION: [], "readings": []})
    columns: dict[str, list[str]] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)
    unknown_labels: list[str] = field(default_factory=list)
    folder: str | None = None
    pattern: str | None = None
    possible_pattern: str | None = None
    sheet: dict[str, str] = field(default_factory=dict)
    icd_labels: bool = False
    labels_from_readers: bool = False
    gives_splits: bool = False
    patients: dict[str, set[object]] = field(default_factory=lambda: defaultdict(set))  # by label, as it is written


def names_its_cohort(argument: str) -> bool:
    return "=" in argument and not Path(argument).exists()


def named(argument: str) -> tuple[str, Path]:
    """A cohort's name and a path: given as COHORT=path, or else the file's name, or its folder's for a manifest.csv."""
    cohort, _, text = argument.partition("=") if names_its_cohort(argument) else ("", "", argument)
    path = Path(text).expanduser()
    resolved = path.resolve()
    cohort = cohort or (
        resolved.name if path.is_dir() else resolved.parent.name if path.stem == "manifest" else path.stem
    )
    return f"{cohort} cohort" if cohort.casefold() == POOLED else cohort.replace("+", " plus"), path


def drafted_cohorts(manifests: Sequence[str], folder: Path, naming: Naming, findings: Findings) -> str:
    """The cohorts' part of a study file that lies in `folder`."""
    return _as_text(_cohorts(manifests, folder, naming, findings))


def _as_text(cohorts: Mapping[str, _Cohort]) -> str:
    return "".join(f"{line}\n" for key, cohort in cohorts.items() for line in _lines(key, cohort))


def _folds_line(cohorts: Collection[_Cohort]) -> str:
    line = f"folds = {FOLDS}  # cross-validation, so that every patient is tested"
    if any(cohort.gives_splits for cohort in cohorts):
        return f"# {line}; off, since a manifest gives a split"
    if any(
        cohort.patients and sum(len(patients) >= FOLDS for patients in cohort.patients.values()) < 2
        for cohort in cohorts
    ):
        return f"# {line}; off, since it needs {FOLDS} patients of each label"
    return line


def _cohorts(manifests: Sequence[str], folder: Path, naming: Naming, findings: Findings) -> dict[str, _Cohort]:
    cohorts: dict[str, _Cohort] = {}
    for argument in manifests:
        cohort, manifest = named(argument)
        if cohort in cohorts and not names_its_cohort(argument):
            findings.warn(
                f"{manifest} joins the cohort {cohort}, whose name it has, so the same id in both is one patient. "
                "To keep them apart, name each as COHORT=path.",
                kind=Kind.HOW_READ,
            )
        _add_source(cohorts.setdefault(cohort, _Cohort()), cohort, manifest, folder, naming, findings)
    findings.raise_errors()
    return cohorts


def _add_source(cohort: _Cohort, name: str, source: Path, base: Path, naming: Naming, findings: Findings) -> None:
    """Add a manifest or a folder of photographs to a cohort of the study file that lies in `base`."""
    sheet, pictures = naming.labels, source
    if not source.is_dir():
        images = _add(cohort, source, headings.image_heading(source), base.resolve(), findings)
        pictures = base / cohort.folder if cohort.folder else source.parent
    elif sheet and (heading := _heading_of_pictures(sheet, source)):
        cohort.folder = _relative(source, base)
        images, sheet = _add(cohort, sheet, heading, base.resolve(), findings), None
    else:
        images = folder_table(source, Findings()).columns["image"]
        cohort.files[CLASSIFICATION].append(_relative(source, base))
    tags = {image: read_tags(pictures / image) for image in images}
    images = [image for image, file_tags in tags.items() if not file_tags or not file_tags.kind]
    tagged = {image: comparable_id(patient) for image in images if (patient := tagged_patient(tags[image]))}
    listed = _add_sheet(cohort, sheet, base, findings) if sheet else None
    pattern = naming.pattern or suggested(images)
    if pattern and not naming.pattern and _tags_win(tagged, patients_of(images, pattern), listed):
        pattern = None
    # Two eyes under one name leave little doubt. A shared prefix alone could be a camera's or a day's.
    sure = naming.pattern or sheet or (source.is_dir() and "{eye}" in (pattern or ""))
    cohort.pattern, cohort.possible_pattern = (pattern, None) if sure else (None, pattern)
    if cohort.pattern and not naming.pattern:
        warn_of_guess(cohort.pattern, name, patients_of(images, cohort.pattern), findings)


def _tags_win(tagged: Mapping[str, str], guessed: Mapping[str, str], listed: set[str] | None) -> bool:
    """Whether to take patients from DICOM tags, and not from a guess at the file names that contradicts them.

    `tagged` and `guessed` have the patients by file name, and `listed` those of the sheet of labels.
    """
    if len(set(tagged.values())) < 2 or (listed is not None and listed.isdisjoint(tagged.values())):
        return False
    return any(comparable_id(guessed[image]) != patient for image, patient in tagged.items())


def draft_study(
    manifests: Sequence[str], out: Path, name: str | None, naming: Naming, models: Sequence[Path], findings: Findings
) -> None:
    if out.exists():
        raise InputError(Problem(str(out), "it exists already", "Remove it, or choose another file with --out"))
    cohorts = _cohorts(manifests, out.parent, naming, findings)
    head = _HEAD.format(file=out.name, name=as_toml(name or out.stem), folds=_folds_line(cohorts.values()))
    head += (
        f"models = {as_toml([_relative(model, out.parent) for model in models])}  # your own, tested too\n"
        if models
        else ""
    )
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(head + _as_text(cohorts) + _TAIL, encoding="utf-8")
    except OSError as error:
        raise InputError(
            Problem(str(out), f"it cannot be written ({error.strerror})", "Choose another --out")
        ) from None


def _relative(path: Path, base: Path) -> str:
    return relative_path(path.resolve(), base.resolve())


def _heading_of_pictures(sheet: Path, folder: Path) -> str | None:
    """The column in which a sheet of labels names the folder's pictures, unless it is a sheet of patients."""
    try:
        heading = headings.image_heading(sheet, folder)
    except InputError:
        return None
    # A PACS names its files 1, 2, 3, which would fit a column of ids, ages or labels.
    doubtful = not headings.names_files(heading) and headings.patient_heading(sheet)
    if doubtful and any(tagged_patient(read_tags(file)) for file in folder.rglob("*")):
        names = read_table(sheet, [heading], Findings()).columns[heading]
        if headings.patient_heading(sheet) == heading or all(name.isdigit() for name in filter(None, names)):
            return None
    return heading


def _add_sheet(cohort: _Cohort, path: Path, base: Path, findings: Findings) -> set[str]:
    """Add a label sheet to the cohort. Returns the sheet's patients."""
    table, sheet = read_sheet(path, LabelSheet(file=_relative(path, base)), findings)
    cohort.sheet = sheet.model_dump(exclude_none=True)
    columns = [table.columns[as_column_name(heading)] for heading in (sheet.right, sheet.left, sheet.label) if heading]
    cells = [cell for column in columns for cell in column]
    _note_patients(cohort, cells, range(max(map(len, columns), default=0)))
    _note_unknown_labels(
        cohort, [cell for cell in dict.fromkeys(cells) if cell.casefold() not in MISSING_WORDS], path, findings
    )
    patients = replace(table, columns={"patient": table.columns[as_column_name(sheet.patient or "")]})
    return set(map(comparable_id, patient_ids(patients, Findings(), "")))


def _note_patients(cohort: _Cohort, labels: Sequence[str], patients: Sequence[object]) -> None:
    """`labels` may have a column for each eye, one after the other."""
    for label, patient in zip(labels, cycle(patients), strict=False):
        if label.casefold() not in MISSING_WORDS:
            cohort.patients[spellings.LABEL.get(as_word(label), label)].add(patient)


def _note_unknown_labels(cohort: _Cohort, labels: list[str], manifest: Path, findings: Findings) -> None:
    unknown = [cell for cell in labels if as_word(cell) not in spellings.OF_COLUMN["label"]]
    cohort.icd_labels |= any(label_of_codes(cell) == GLAUCOMA for cell in unknown)
    if unknown := [cell for cell in unknown if not (cohort.icd_labels and label_of_codes(cell))]:
        cohort.unknown_labels += unknown
        findings.warn(
            f"Say in the study file what these labels of {manifest} mean: {some_of(unknown, 10)}.", kind=Kind.HOW_READ
        )


def _add(cohort: _Cohort, manifest: Path, image_heading: str, base: Path, findings: Findings) -> list[str]:
    """Add a manifest to the cohort. Returns the manifest's photographs, unless it names their patients."""
    relative = partial(_relative, base=base)
    table = read_table(manifest, [image_heading], findings)
    columns = {"image": headings.for_each_eye(image_heading, table.columns)}
    columns |= {ours: [theirs] for ours, theirs in headings.guessed(table.columns).items()}
    if len(columns["image"]) > 1:
        cohort.ignored += _choose_labels_by_eye(table, columns, findings)
    cohort.columns |= {ours: theirs for ours, theirs in columns.items() if theirs != [ours]}
    used = {heading for theirs in columns.values() for heading in theirs}
    cohort.ignored += [name for name in table.columns if headings.identifies(name) and name not in used]
    images, masks, labels, patients, splits = (
        [cell for heading in columns.get(name, [name]) for cell in table.text(heading)]
        for name in ("image", "disc_mask", "label", "patient", "split")
    )
    if MODEL_LABELLED in table.text("mask_origin"):
        masks = []  # No segmenter should be tested against the finder's own outlines.
    cohort.gives_splits |= any(splits)
    _note_patients(cohort, labels, [(manifest, patient or row) for row, patient in enumerate(patients)])
    labelled = [cell for cell in dict.fromkeys(labels) if cell.casefold() not in MISSING_WORDS]
    for task, has in zip(TASKS, (any(masks), bool(labelled)), strict=True):
        if has:
            cohort.files[task].append(relative(manifest))
    if not any(masks) and not labelled:
        findings.warn(
            f"{manifest} has no column that looks like labels. "
            f"Name it in the study file: one of {some_of(table.columns, 20)}.",
            kind=Kind.HOW_READ,
        )
        cohort.files[CLASSIFICATION].append(relative(manifest))
    _note_unknown_labels(cohort, labelled, manifest, findings)
    if not cohort.folder and (
        folder := headings.PictureFinder(manifest.parent).common_folder(list(filter(None, images)))
    ):
        cohort.folder = relative(folder)
    if labelled and (readings := manifest.with_name("readings.csv")).is_file():
        cohort.files["readings"].append(relative(readings))
        cohort.labels_from_readers |= _majority_is_label(
            read_table(readings, READING_COLUMNS, findings), images, labels
        )
    return [] if "patient" in columns or "patient" in table.columns or len(columns["image"]) > 1 else images


def _choose_labels_by_eye(table: Table, own: dict[str, list[str]], findings: Findings) -> list[str]:
    """For a table with a column of photographs for each eye. Returns the heading of a label that it replaced."""
    (first, second), written = own["image"], table.headings
    shared = [heading for heading in own.get("label", ["label"]) if heading in table.columns and not side_of(heading)]
    text = (
        f"{table.file} has a second column of photographs, {written[second]}, beside {written[first]}. Both are read."
    )
    for heading in table.columns:
        pair = sorted(
            headings.for_each_eye(heading, table.columns),
            key=lambda eye_heading: side_of(eye_heading) != side_of(first),
        )
        words = {as_word(cell) for eye_heading in pair for cell in table.columns[eye_heading]} - MISSING_WORDS
        about_glaucoma = headings.names_label("_".join(without_side(heading))) or GLAUCOMA in words
        if len(pair) == 2 and about_glaucoma:
            own["label"] = pair
            replaced = f" Its one label, {written[shared[0]]}, is the patient's, and is not used." if shared else ""
            text += f" Each eye has its own label, from {written[pair[0]]} and {written[pair[1]]}."
            findings.warn(text + replaced, kind=Kind.HOW_READ)
            return shared
    if shared:
        text += (
            f" Its one label, {written[shared[0]]}, is the patient's, so a healthy fellow eye will count as glaucoma."
        )
    findings.warn(text, kind=Kind.ONE_LABEL_FOR_BOTH_EYES if shared else Kind.HOW_READ)
    return []


def _majority_is_label(readings: Table, images: list[str], labels: list[str]) -> bool:
    rows = zip(*(readings.columns[name] for name in READING_COLUMNS), strict=True)
    verdicts = majority_labels(
        Reading(image, reader, grade) for image, reader, cell in rows if (grade := spellings.GRADE.get(as_word(cell)))
    )
    agree = [
        verdicts[image] == spellings.LABEL.get(as_word(label))
        for image, label in zip(images, labels, strict=False)
        if image in verdicts
    ]
    return bool(agree) and all(agree)


def _lines(name: str, cohort: _Cohort) -> Iterator[str]:
    section = f"cohorts.{name if name.isascii() and name.isidentifier() else as_toml(name)}"
    yield f"\n[{section}]"
    yield from (f"{key} = {as_toml(files)}" for key, files in cohort.files.items() if files)
    yield "# test_only = true  # train no model here, and test on all of it"
    yield '# shares_patients_with = ["NAME"]  # cohorts in which the same id is the same person'
    if cohort.labels_from_readers:
        yield "labels_from_readers = true  # every label equals the readers' majority"
    if cohort.folder:
        yield f"folder = {as_toml(cohort.folder)}  # where the photographs are"
    if cohort.pattern or cohort.possible_pattern:
        yield (
            ("# " if not cohort.pattern else "")
            + f"pattern = {as_toml(cohort.pattern or cohort.possible_pattern or '')}  # how the files are named"
        )
    if cohort.sheet:
        yield f"labels = {{ {', '.join(f'{key} = {as_toml(value)}' for key, value in cohort.sheet.items())} }}"
    if cohort.icd_labels:
        yield "icd_labels = true  # glaucoma codes are glaucoma, suspects are left out, and other codes are normal"
    if cohort.ignored:
        yield f"ignore_columns = {as_toml(cohort.ignored)}  # never read or stored"
    if cohort.columns:
        yield f"\n# Your own headings, guessed from their names.\n[{section}.columns]"
        yield from (
            f"{ours} = {as_toml(theirs if theirs[1:] else theirs[0])}" for ours, theirs in cohort.columns.items()
        )
    if cohort.unknown_labels:
        yield f"\n# Sort these values into the lists below: {as_toml(cohort.unknown_labels[:40])}"
        yield f"[{section}.values.label]"
        yield from ("glaucoma = []", "normal = []", "suspect = []")
