"""`check`, which is also the first step of `run`."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.screening import ScreeningSettings
from pipeline.config.study_file import default_results_folder
from pipeline.core.problems import Findings, InputError, Notice, Problem
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import LABELS, SPLITS, TASKS
from pipeline.intake.check import check_study
from pipeline.intake.screening import ranges_before_scoring, state_screening
from pipeline.remedies.planning import Remedies, read_remedies
from pipeline.store.attributes import with_stored_attributes
from pipeline.study.describing import describe_study
from pipeline.study.inspection import Inspection
from pipeline.study.study import Study


@dataclass(frozen=True)
class StudyReport:
    images: int
    labels: dict[str, int]
    patients: int
    duplicates: list[list[str]]
    errors: list[Problem]
    warnings: list[Notice]
    splits: dict[tuple[str, str], dict[str, int]]  # by task and cohort, the photographs in each split
    folds: int = 1  # With more, `splits` are the first fold's.

    def as_json(self) -> str:
        return json.dumps(
            {key: value for key, value in vars(self).items() if key not in ("splits", "folds")}, indent=2, default=str
        )


def check(
    path: Path,
    profile: str | None,
    out: Path,
    findings: Findings,
    progress: Progress,
    known: dict[str, Inspection] | None = None,
    folds: int | None = None,
) -> tuple[Study, Remedies]:
    study = check_study(path, profile, findings, progress, known, out, folds)
    return study, read_remedies(study.settings, str(path), findings)


def report(path: Path, out: Path | None, progress: Progress) -> StudyReport:
    """Of the study as far as it can be read."""
    findings = Findings()
    try:
        study, _ = check(path, None, out or default_results_folder(path, None), findings, progress)
        if not findings.errors:
            ranges = ranges_before_scoring(study.classifiers, study.model_files.values())
            design = describe_study(study)
            design += state_screening(ScreeningSettings(), design, ranges, findings, study.screening, str(path))
            with_stored_attributes(design, progress)  # for what it says
    except InputError as error:
        findings.errors.extend(error.problems)
        return StudyReport(0, dict.fromkeys(LABELS, 0), 0, [], findings.distinct_errors(), findings.warnings, {})
    photographs, first = study.photographs.values(), study.in_fold()
    labels = Counter(photograph.label for photograph in photographs)
    return StudyReport(
        images=len(photographs),
        labels={label: labels[label] for label in LABELS},
        patients=len({photograph.patient_key for photograph in photographs}),
        duplicates=[[copy.path for copy in copies.photographs] for copies in study.copies],
        errors=findings.distinct_errors(),
        warnings=[*findings.warnings, *study.split_notes],
        splits={
            (task, cohort): {split: len(first.members(task, [cohort], (split,))) for split in SPLITS}
            for task in TASKS
            for cohort in study.cohorts(task)
        },
        folds=len(study.fold_numbers),
    )
