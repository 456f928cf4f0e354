"""Models that were trained elsewhere, of which there are only the scores."""

import math
from collections.abc import Collection

from pipeline.core.problems import Findings, counted
from pipeline.core.vocabulary import CLASSIFICATION, TRAIN
from pipeline.intake.predictions import SuppliedScores
from pipeline.intake.screening import PROBABILITIES, ScoreRanges
from pipeline.store.tables import Tables, meta, warnings
from pipeline.study.describing import describe_left_out, describe_photographs
from pipeline.study.seen_in_training import set_aside


def describe_supplied(supplied: SuppliedScores, labels_from_readers: Collection[str], findings: Findings) -> Tables:
    cohorts = ({"cohort": name, "labels_from_readers": name in labels_from_readers} for name in supplied.cohorts)
    left_out = {use: reason for use in supplied.splits if (reason := supplied.photographs[use.image_id].why_left_out)}
    splits = {use: split for use, split in supplied.splits.items() if use not in left_out}
    photographs = describe_photographs(supplied.photographs.values(), supplied.groups, splits, supplied.readings)
    photographs += describe_left_out(left_out)
    parts = [
        meta(rows_read=supplied.rows_read),
        Tables(cohorts=cohorts),
        photographs,
        set_aside(_describe_models(supplied), supplied.seen),
        supplied.folds.describe(supplied.photographs, supplied.trained_on, findings),
    ]
    return Tables.joined([*parts, *[meta(synthetic=True)] * supplied.synthetic])


def score_ranges(supplied: SuppliedScores) -> ScoreRanges:
    """0 to 1 for probabilities, and otherwise from the lowest score to the highest."""
    ranges = {}
    for model, scores in supplied.scores.items():
        given = [score for score in scores.values() if not math.isnan(score)]
        low, high = min(given), max(given)
        ranges[model] = PROBABILITIES if low >= 0 and high <= 1 else (low, high)
    return ranges


def _describe_models(supplied: SuppliedScores) -> Tables:
    held_out = {use.image_id for use, split in supplied.splits.items() if split != TRAIN}
    models, predictions, notes = [], [], []
    for model, extent in score_ranges(supplied).items():
        scores = {key: score for key, score in supplied.scores[model].items() if not math.isnan(score)}
        probabilities = extent == PROBABILITIES
        about = {"trained_on": supplied.trained_on[model], "probabilities": probabilities}
        models.append({"task": CLASSIFICATION, "model": model} | about)
        predictions += [
            {"model": model, "image_id": key, "score": score} for key, score in scores.items() if key in held_out
        ]
        if not probabilities:
            notes.append(f"The scores of {model} reach outside 0 to 1, so it has no calibration and no metrics at 0.5.")
        elif certain := sum(score in (0, 1) for score in scores.values()):
            notes.append(
                f"{model} has {counted(certain, 'score')} of exactly 0 or 1, whose logits are unknown, so its "
                "calibration slope and intercept are rough. Give scores unrounded."
            )
    refusals = ({"model": model, "image_id": key} for model, key in supplied.refusals if key in held_out)
    return Tables(models=models, predictions=predictions, refusals=refusals) + warnings(*notes)
