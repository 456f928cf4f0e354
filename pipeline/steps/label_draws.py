"""What 10, 25, 50 or 100 labelled local patients would add."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from pipeline.core.vocabulary import CLASSIFICATION, TEST, TRAIN
from pipeline.stats.auroc import has_both, placements
from pipeline.stats.refitting import with_local_patients
from pipeline.steps.classification import Classification
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.prediction import Predictions, features_of, glaucoma_of, logits_of, predict
from pipeline.steps.remedies import Remedied
from pipeline.store.tables import Row, Tables
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study


def draw_local_labels(
    context: RunContext, study: Study, crops: Mapping[str, Crop], parents: Classification, remedied: Remedied
) -> Tables:
    """For each model on each cohort that it did not train on, and for its recommended remedy there."""
    trained_on = study.models(CLASSIFICATION)
    training = {cohort for own in trained_on.values() for cohort in own}
    jobs = [(model, cohort) for model, own in trained_on.items() for cohort in sorted(training - set(own))]
    jobs += [(row["model"], row["target_cohort"]) for row in remedied.tables["remedies"] if row["recommended"]]

    def predictions(model: str, members: Sequence[Photograph]) -> Predictions:
        return parents.predictions.get(model) or predict(context, remedied.models[model], pictures_of(members, crops))

    return Tables(
        label_draws=(
            {"model": model, "target_cohort": cohort, **row}
            for model, cohort in jobs
            for row in _draws(context, study, cohort, partial(predictions, model))
        )
    )


def _draws(
    context: RunContext, study: Study, cohort: str, predictions_on: Callable[[Sequence[Photograph]], Predictions]
) -> list[Row]:
    pool, tested = (study.members(CLASSIFICATION, [cohort], (split,)) for split in (TRAIN, TEST))
    patients = pd.factorize(np.array([study.groups[each.id] for each in pool + tested]), sort=True)[0]
    sizes = sorted({size for size in context.settings.labels.patients if size <= len(set(patients[: len(pool)]))})
    truth = glaucoma_of(tested)
    if not sizes or not has_both(truth):
        return []
    predictions = predictions_on(pool + tested)
    features, logits = features_of(predictions, pool + tested), logits_of(predictions, pool + tested)
    known = np.r_[glaucoma_of(pool), np.zeros(len(tested), bool)]
    inputs = features, logits, known, patients, np.arange(len(logits)) < len(pool)
    draws, seed = context.settings.labels.draws, context.seed("labels", cohort)

    def work() -> list[Row]:
        scored = [(0, 0, 0, logits[len(pool) :])] + [
            (size, draw, *found)
            for size in sizes
            for draw, found in enumerate(with_local_patients(*inputs, size, draws, seed))
        ]
        return [
            {"patients": size, "draw": draw, "n_images": count, "auroc": float(placements(truth, scores)[truth].mean())}
            for size, draw, count, scores in scored
        ]

    return context.cache.keep("label draws", (inputs, truth, sizes, draws, seed), work)
