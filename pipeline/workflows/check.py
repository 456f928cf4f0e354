"""`check`, which is also the first step of `run`."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from pipeline.config.screening import ScreeningSettings
from pipeline.core.problems import Findings, InputError, Notice, Problem
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import LABELS, SPLITS, TASKS
from pipeline.intake.checked_study import read_study
from pipeline.intake.purposes.training import Training
from pipeline.intake.screening import describe_inputs
from pipeline.remedies.planning import Remedies, read_remedies
from pipeline.study.known_inspections import KnownInspections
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
    training: Training,
    findings: Findings,
    progress: Progress,
    known: KnownInspections | None = None,
    listed: Study | None = None,
) -> tuple[Study, Remedies]:
    study = read_study(training, findings, progress, known, listed)
    return study, read_remedies(study.settings, str(study.path), findings)


def report(training: Training, progress: Progress) -> StudyReport:
    """A report on the study as far as it can be read."""
    findings = Findings()
    try:
        study, _ = check(training, findings, progress)
        if not findings.errors:
            with suppress(InputError):  # Its problems are in `findings`.
                describe_inputs(study, ScreeningSettings(), findings, progress)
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
