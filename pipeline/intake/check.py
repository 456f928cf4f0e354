"""Read a study and everything that it names, and list every problem before anything is trained."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from pipeline.config.profiles import keys_of_training
from pipeline.config.study_file import StudyFile, read_study_file
from pipeline.core.problems import Findings, InputError, counted, some_of
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, TASKS
from pipeline.intake.columns.dialect import CohortDialect
from pipeline.intake.columns.sampling import settle_sampling
from pipeline.intake.folders import add_photographs
from pipeline.intake.manifests import Catalogue
from pipeline.intake.model_files import check_trained_on, read_model_files
from pipeline.study.checks.audit import audit
from pipeline.study.checks.shared_patients import join_patient_ids
from pipeline.study.copies import find_copies
from pipeline.study.earlier_splits import EarlierSplits, add_runs, add_table
from pipeline.study.folds import with_folds
from pipeline.study.groups import patient_groups
from pipeline.study.inspection import Inspection, inspect_files, warn_of_implausible_files
from pipeline.study.patient_ids import drop_placeholder_ids
from pipeline.study.photographs import Photograph, Use
from pipeline.study.readings import COLUMNS, Reading, label_by_majority, readings_of
from pipeline.study.sampling import UNSAMPLED, unsampled
from pipeline.study.splits import assign_splits, report_kept_splits
from pipeline.study.study import Study
from pipeline.tables.paths import Locator


def check_study(
    path: Path,
    profile: str | None,
    findings: Findings,
    progress: Progress,
    known: dict[str, Inspection] | None = None,
    results: Path | None = None,
    folds: int | None = None,
) -> Study:
    """The study as far as it could be read: it is fit to run only if `findings` has no error.

    Files in `known` are not decoded again, and new ones join it. Patients keep the splits that they have in the runs
    in `results`. Raises InputError if the study file itself cannot be read.
    """
    file, settings = read_study_file(path, profile, findings)
    settings = settings.changed(folds=folds) if folds else settings
    if idle := keys_of_training(settings, file.settings):
        findings.warn(
            f'With a frozen backbone, nothing reads {some_of(idle)}. To train the whole network, set profile = "quick".'
        )
    catalogue = Catalogue(path, findings)
    readings = read_tables(path, file, catalogue, findings)
    file = catalogue.marked(file)
    earlier, notes = EarlierSplits(), Findings()
    if file.splits:
        with _reported(findings):
            add_table(earlier, Locator(findings).locate(path.parent, file.splits), findings)
    elif results:
        add_runs(earlier, results, file.seed, settings, notes)
    tables_are_sound = not findings.errors
    photographs = catalogue.photographs
    inspections = inspect_all(photographs, file, findings, progress, {} if known is None else known)
    join_patient_ids(file.cohorts, catalogue.uses, photographs)
    copies = find_copies(photographs, inspections)
    groups = patient_groups(photographs.values(), (each.photographs for each in copies))
    test_only = [name for name, cohort in file.cohorts.items() if cohort.test_only]
    reasons = {use: _unusable(use, photographs[use.image_id], use.cohort in test_only) for use in catalogue.uses}
    left_out = {use: reason for use, reason in reasons.items() if reason}
    to_sample = [use for use in catalogue.uses if use not in left_out and use.cohort not in test_only]
    left_out |= dict.fromkeys(unsampled(to_sample, photographs, groups, settings, file.seed, findings), UNSAMPLED)
    usable = [use for use in catalogue.uses if use not in left_out]
    split = partial(assign_splits, usable, photographs, groups, test_only, settings, file.seed)
    splits = split(findings, earlier)
    study = Study(path, file, settings, photographs, groups, copies, splits, left_out, readings, notes.warnings)
    with _reported(findings):
        models = read_model_files([path.parent / name for name in file.models], study.models(CLASSIFICATION))
        check_trained_on(models, study.cohorts(CLASSIFICATION), findings)
        study = replace(study, model_files=models)
    if tables_are_sound:  # Otherwise the audit would report the same faults again, as empty cohorts.
        study = with_folds(study, findings)
        audit(study.in_fold(), findings)
        if file.splits and not any(earlier.of(use, photographs[use.image_id]) for use in usable):
            findings.error(file.splits, "it names no photograph of this study", "Use the splits.csv of one of its runs")
        report_kept_splits(study, earlier, split(Findings()), notes)
    return study


def inspect_all(
    photographs: dict[str, Photograph],
    file: StudyFile,
    findings: Findings,
    progress: Progress,
    known: dict[str, Inspection],
) -> dict[str, Inspection]:
    progress.remark(findings.remarks)
    with progress.task("Checking photographs", len(photographs)) as tick:
        inspections = inspect_files(photographs.values(), tick, known)
    drop_placeholder_ids(photographs.values(), findings)  # Those of DICOM tags.
    faults = {image_id: inspection.problems for image_id, inspection in inspections.items() if inspection.problems}
    if not file.leave_out_unreadable:
        findings.errors.extend(problem for problems in faults.values() for problem in problems)
    elif faults:
        for image_id in faults:
            photographs[image_id].readable = False
        examples = (f"{photographs[key].name} (row {photographs[key].row})" for key in faults)
        findings.warn(f"The files of {counted(len(faults), 'photograph')} are missing or cannot be read.", examples)
    warn_of_implausible_files(photographs, inspections, findings)
    return inspections


@contextmanager
def _reported(findings: Findings) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        findings.errors.extend(error.problems)


def _unusable(use: Use, photograph: Photograph, test_only: bool) -> str | None:
    """A test-only cohort keeps its photographs with no label: their scores show who was graded and who was not."""
    if use.task == SEGMENTATION and photograph.readable:
        if photograph.model_labelled_mask:  # An IoU against it would show only agreement with the disc finder.
            return "a model-labelled disc_mask (empty its mask_origin once an expert has checked it)"
        return None if photograph.disc_mask else "no disc_mask"
    return photograph.why_left_out or (None if photograph.label or test_only else "no label")


def read_tables(
    path: Path, file: StudyFile, catalogue: Catalogue, findings: Findings, frame: pd.DataFrame | None = None
) -> list[Reading]:
    """`frame` stands in for the one manifest that `file` names."""
    dialects = [CohortDialect(name, cohort, path, findings) for name, cohort in file.cohorts.items()]
    for dialect in dialects:
        for task in TASKS:
            for manifest in getattr(dialect.cohort, task):
                with _reported(findings):
                    add_photographs(
                        catalogue, dialect.table_path(manifest) if frame is None else frame, task, dialect, findings
                    )
    grades: dict[tuple[str, str], Reading] = {}
    for dialect in dialects:
        readings = _read_cohort_readings(dialect, catalogue, grades, findings)
        if dialect.cohort.labels_from_readers:
            label_by_majority(dialect.name, readings, catalogue.photographs, findings)
        dialect.report_unused_names()
    drop_placeholder_ids(catalogue.photographs.values(), findings)
    settle_sampling(catalogue.uses, catalogue.photographs, findings)
    return list(grades.values())


def _read_cohort_readings(
    dialect: CohortDialect, catalogue: Catalogue, grades: dict[tuple[str, str], Reading], findings: Findings
) -> list[Reading]:
    """Also adds them to `grades`, the readings of all cohorts by photograph and reader."""
    classified = {use.image_id for use in catalogue.uses if (use.task, use.cohort) == (CLASSIFICATION, dialect.name)}
    if dialect.cohort.classification and not classified:
        return []  # Its manifest could not be read, which is reported already.
    cure = f"Give a path, relative to this table, that a classification manifest of {dialect.name!r} lists"
    readings: list[Reading] = []
    for path in map(dialect.table_path, dialect.cohort.readings):

        def identify(image: str, _cohort: str, path: Path = path) -> str | None:
            image_id = catalogue.id_of(dialect.picture_path(path, image))
            return image_id if image_id in classified else None

        with _reported(findings):
            table = dialect.read(path, COLUMNS)
            for reading in readings_of(table, dialect.choices(table, "grade"), identify, cure, findings):
                if grades.setdefault((reading.image_id, reading.reader), reading) != reading:
                    image = catalogue.photographs[reading.image_id].path
                    findings.error(
                        table.file, f"{reading.reader} gives {image} another grade in another table", "Keep one grade"
                    )
                readings.append(reading)
    return list(dict.fromkeys(readings))
