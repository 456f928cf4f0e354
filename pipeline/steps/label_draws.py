"""What 10, 25, 50 or 100 labelled local patients would add."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from pipeline.core.arrays import Row
from pipeline.core.vocabulary import CLASSIFICATION, TEST, TRAIN
from pipeline.stats.auroc import has_both
from pipeline.stats.matching import weighted_auroc
from pipeline.stats.refitting import with_local_patients
from pipeline.steps.context import RunContext
from pipeline.steps.prediction import Predictions, features_of, glaucoma_of, logits_of
from pipeline.steps.recommending import Advice
from pipeline.study.study import Study


def draw_local_labels(
    context: RunContext, study: Study, predictions: Mapping[str, Predictions], choices: Sequence[Row]
) -> list[Row]:
    """In one fold: for each model on each cohort that it did not train on, and after the fold's choice of remedy."""
    trained_on = study.models(CLASSIFICATION)
    training = {cohort for cohorts in trained_on.values() for cohort in cohorts}
    chosen = {(row["parent"], row["target_cohort"]): row["model"] for row in choices}
    rows: list[Row] = []
    for model, cohort in (
        (name, other) for name, cohorts in trained_on.items() for other in sorted(training - set(cohorts))
    ):
        place, remedy = {"model": model, "target_cohort": cohort}, chosen.get((model, cohort))
        plain = _draws(context, study, cohort, predictions[model])
        remedied = _draws(context, study, cohort, predictions[remedy]) if remedy else plain
        rows += [{**place, **row, "remedied": after["auroc"]} for row, after in zip(plain, remedied, strict=True)]
    return rows


def mean_over_folds(folds: Sequence[Sequence[Row]], advice: Advice) -> Iterator[Row]:
    """Rows of `label_draws`, for the numbers of patients that every fold can draw.

    Folds are weighed by their glaucoma photographs, as in the cross-validated AUROC.
    """
    rows, keys = (
        pd.DataFrame([row for fold_rows in folds for row in fold_rows]),
        ["model", "target_cohort", "patients", "draw"],
    )
    if rows.empty:
        return
    complete = rows[rows.groupby(keys)["auroc"].transform("size") == len(folds)]
    for (model, cohort, size, draw), draw_rows in complete.groupby(keys, sort=False):
        place = {
            "target_cohort": cohort,
            "patients": size,
            "draw": draw,
            "n_images": round(draw_rows["n_images"].mean()),
        }
        for name, column in ((model, "auroc"), (advice.get((model, cohort)), "remedied")):
            if name:
                yield {"model": name, **place, "auroc": np.average(draw_rows[column], weights=draw_rows["cases"])}


def _draws(context: RunContext, study: Study, cohort: str, predictions: Predictions) -> list[Row]:
    pool, tested = (study.members(CLASSIFICATION, [cohort], (split,)) for split in (TRAIN, TEST))
    patients = pd.factorize(np.array([study.groups[member.id] for member in pool + tested]), sort=True)[0]
    sizes = sorted({size for size in context.settings.labels.patients if size <= len(set(patients[: len(pool)]))})
    truth = glaucoma_of(tested)
    if not sizes or not has_both(truth):
        return []
    features, logits = features_of(predictions, pool + tested), logits_of(predictions, pool + tested)
    known = np.r_[glaucoma_of(pool), np.zeros(len(tested), bool)]
    inputs = features, logits, known, patients, np.arange(len(logits)) < len(pool)
    draws, seed = context.settings.labels.draws, context.seed("labels", cohort)
    weights = np.array([1 / (photograph.sampling_probability or 1) for photograph in tested])

    def work() -> list[Row]:
        scored = [(0, 0, 0, logits[len(pool) :]), *with_local_patients(*inputs, sizes, draws, seed)]
        return [
            {"patients": size, "draw": draw, "n_images": count, "cases": float(weights[truth].sum())}
            | {"auroc": weighted_auroc(truth, scores, weights)}
            for size, draw, count, scores in scored
        ]

    return context.cache.keep("label draws", (inputs, truth, weights, sizes, draws, seed), work)
