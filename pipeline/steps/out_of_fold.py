"""One model's rows from all folds: each photograph's score from the fold that tested it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.core.vocabulary import CLASSIFICATION, PROTOCOL_THRESHOLD, TEST, TRAIN, Rule
from pipeline.stats.folds import variance_factor
from pipeline.steps.prediction import Predictions, glaucoma_of, logits_of, score_rows
from pipeline.store.tables import Tables
from pipeline.study.study import Study

CALIBRATED = "each fold's model is calibrated on its own validation photographs, with both labels weighed alike"
BEFORE_ADAPTING = ", before a remedy adapts it or rescales its scores"


class FoldScores(NamedTuple):
    study: Study  # as that fold's classifiers know it
    predictions: Predictions  # on every photograph of the cohorts, those of training too


def out_of_fold_rows(
    folds: Sequence[FoldScores], model: str, cohorts: list[str], used: list[str], remedied: bool = False
) -> Iterator[Tables]:
    """`used` are the cohorts whose training photographs the model learnt from."""
    for study, predictions in folds:
        yield score_rows(model, predictions, study.members(CLASSIFICATION, cohorts, (TEST,)))
    rules = {Rule.PROTOCOL: "fixed", Rule.VALIDATION: CALIBRATED + (BEFORE_ADAPTING if remedied else "")}
    yield Tables(
        thresholds=(
            {"model": model, "rule": rule.value, "threshold": PROTOCOL_THRESHOLD, "method": how}
            for rule, how in rules.items()
        ),
        fold_variances=(
            {"model": model, "cohort": cohort, "factor": _variance_factor(folds, cohort) if cohort in used else 1}
            for cohort in cohorts
            if not folds[0].study.file.cohorts[cohort].test_only
        ),
    )


def _variance_factor(folds: Sequence[FoldScores], cohort: str) -> float:
    # A patient who is also in a test-only cohort is in the first fold alone.
    members = folds[-1].study.members(CLASSIFICATION, [cohort])
    ids = [member.id for member in members]
    tested, trained = (
        np.array(
            [
                np.isin(ids, [member.id for member in fold.study.members(CLASSIFICATION, [cohort], (split,))])
                for fold in folds
            ]
        )
        for split in (TEST, TRAIN)
    )
    logits = np.array([logits_of(fold.predictions, members) for fold in folds])
    return variance_factor(glaucoma_of(members), logits, tested, trained)
