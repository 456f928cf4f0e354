"""Photographs that are left out, listed twice or too few."""

from collections import Counter

from pipeline.core.problems import Findings, counted
from pipeline.core.vocabulary import CLASSIFICATION, LABELS, SPLITS, TASKS, TEST, was_not_drawn
from pipeline.core.warning_kinds import Kind
from pipeline.study.study import Study

FEW_TEST_PATIENTS = 10
_REASONS_IN_THE_LABEL = ("a suspect", "no majority", "no label")


def warn_of_left_out(study: Study, findings: Findings) -> None:
    counts = Counter((use.task, use.cohort, reason) for use, reason in study.left_out.items())
    for (task, cohort, reason), count in counts.items():
        findings.warn(
            f"Left out of {task} in {cohort}: {counted(count, 'photograph')} with {reason}.",
            kind=_left_out_kind(task, reason),
            cohort=cohort,
        )


def _left_out_kind(task: str, reason: str) -> Kind:
    if was_not_drawn(reason):
        return Kind.SPLITS
    if task != CLASSIFICATION:
        return Kind.FEW_MASKS
    return Kind.LEFT_OUT_FOR_LABEL if reason.startswith(_REASONS_IN_THE_LABEL) else Kind.LEFT_OUT


def warn_of_copies(study: Study, findings: Findings) -> None:
    described = {
        "Copies of one photograph, each kept in one split and counted as one patient": study.copies,
        "Copies under different patient ids": [copies for copies in study.copies if copies.patients_differ],
        "Copies with different labels, which cannot both be right": [
            copies for copies in study.copies if copies.labels_differ
        ],
    }
    for description, sets in described.items():
        if sets:
            kind = Kind.COPIES if sets is study.copies else Kind.CONFLICTING_COPIES
            examples = (" = ".join(copy.name for copy in copies.photographs) for copies in sets)
            findings.warn(f"{description}: {counted(len(sets), 'set')}.", examples, kind=kind)


def warn_of_small_tests(study: Study, findings: Findings) -> None:
    for task in TASKS:
        for cohort in study.cohorts(task):
            tested = study.members(task, [cohort], SPLITS if study.folds and task == CLASSIFICATION else (TEST,))
            unlabelled = task == CLASSIFICATION and tested and not any(member.label for member in tested)
            if unlabelled or not (
                tested or study.trains
            ):  # A score table may list a cohort only for its training rows.
                continue
            for label in LABELS if task == CLASSIFICATION else [None]:
                patients = {study.groups[member.id] for member in tested if label in (None, member.label)}
                if len(patients) < FEW_TEST_PATIENTS:
                    who = counted(len(patients), f"{label} patient" if label else "patient")
                    findings.warn(
                        f"The {task} test set of {cohort} has {who}: too few for a useful interval.",
                        kind=Kind.FEW_PATIENTS if task == CLASSIFICATION else Kind.FEW_MASKS,
                        cohort=cohort,
                    )
