"""Read a study and everything that it names, and list every problem before anything is trained."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pipeline.problems import Findings, InputError, counted
from pipeline.progress import Progress
from pipeline.study.audit import audit
from pipeline.study.groups import identical_photographs, patient_groups
from pipeline.study.inspection import inspect_files
from pipeline.study.manifests import Catalogue
from pipeline.study.photographs import Photograph, Use
from pipeline.study.readings import Reading, majority_labels, read_readings
from pipeline.study.splits import assign_splits
from pipeline.study.study import Study
from pipeline.study.study_file import Cohort, read_study_file, resolve_path
from pipeline.vocabulary import CLASSIFICATION, SEGMENTATION, TASKS


def check_study(path: Path, profile: str | None, findings: Findings, progress: Progress) -> Study:
    """The study as far as it could be read: it is fit to run only if `findings` has no error.

    Raises InputError if the study file itself cannot be read.
    """
    file, settings = read_study_file(path, profile, findings)
    catalogue = Catalogue(path, findings)
    for name, cohort in file.cohorts.items():
        for task in TASKS:
            for manifest in getattr(cohort, task):
                with _reported(findings):
                    catalogue.add_manifest(resolve_path(path, manifest), task, name)
    photographs = catalogue.photographs
    grades: dict[tuple[str, str], Reading] = {}
    for name, cohort in file.cohorts.items():
        readings = _read_cohort_readings(path, name, cohort, catalogue, grades, findings)
        if cohort.labels_from_readers:
            _label_by_majority(name, readings, photographs, findings)
    tables_are_sound = not findings.errors

    with progress.task("Checking photographs", len(photographs)) as tick:
        inspect_files(photographs.values(), findings, tick)
    copies = identical_photographs(photographs.values())
    groups = patient_groups(photographs.values(), copies)
    left_out = {use: reason for use in catalogue.uses if (reason := _unusable(use, photographs[use.image_id]))}
    usable = [use for use in catalogue.uses if use not in left_out]
    test_only = [name for name, cohort in file.cohorts.items() if cohort.test_only]
    splits = assign_splits(usable, photographs, groups, test_only, settings, file.seed, findings)
    study = Study(path, file, settings, photographs, groups, copies, splits, left_out, list(grades.values()))
    if tables_are_sound:  # Otherwise the audit would report the same faults again, as empty cohorts.
        audit(study, findings)
    return study


@contextmanager
def _reported(findings: Findings) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        findings.errors.extend(error.problems)


def _unusable(use: Use, photograph: Photograph) -> str | None:
    if use.task == SEGMENTATION:
        return None if photograph.disc_mask else "no disc_mask"
    return None if photograph.label else "no label"


def _read_cohort_readings(
    study_file: Path,
    name: str,
    cohort: Cohort,
    catalogue: Catalogue,
    grades: dict[tuple[str, str], Reading],
    findings: Findings,
) -> list[Reading]:
    """Also adds them to `grades`, the readings of all cohorts by photograph and reader."""
    classified = {use.image_id for use in catalogue.uses if (use.task, use.cohort) == (CLASSIFICATION, name)}
    if cohort.classification and not classified:
        return []  # Its manifest could not be read, which is reported already.
    cure = f"Give a path, relative to this table, that a classification manifest of {name!r} lists"
    readings: list[Reading] = []
    for table in (resolve_path(study_file, text) for text in cohort.readings):

        def identify(image: str, _cohort: str, table: Path = table) -> str | None:
            image_id = catalogue.id_of(resolve_path(table, image))
            return image_id if image_id in classified else None

        with _reported(findings):
            for reading in read_readings(table, identify, cure, findings):
                if grades.setdefault((reading.image_id, reading.reader), reading) != reading:
                    image = catalogue.photographs[reading.image_id].path
                    what = f"{reading.reader} gives {image} another grade in another table"
                    findings.error(str(table), what, "Keep one grade")
                readings.append(reading)
    return list(dict.fromkeys(readings))


def _label_by_majority(
    cohort: str, readings: list[Reading], photographs: dict[str, Photograph], findings: Findings
) -> None:
    disputed = []
    for image_id, label in majority_labels(readings).items():
        photograph = photographs[image_id]
        photograph.label = photograph.label or label
        if photograph.label != label:
            disputed.append(photograph.name)
    if disputed:
        findings.warn(
            f"{cohort} has labels_from_readers, but its manifest differs from their majority on "
            f"{counted(len(disputed), 'photograph')}. The manifest's label is used.",
            disputed,
        )
