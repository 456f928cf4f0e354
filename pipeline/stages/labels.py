"""What 10, 25, 50 or 100 labelled local patients would add."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pipeline.stages.classify import glaucoma_of
from pipeline.stages.remedy import Treater
from pipeline.stages.scoring import features_of, logits_of
from pipeline.stages.workshop import Model
from pipeline.stats.auroc import has_both, placements
from pipeline.stats.refitting import with_local_patients
from pipeline.store.results import Row
from pipeline.vocabulary import CLASSIFICATION, TEST, TRAIN


def count_labels(treater: Treater, parents: Mapping[str, Model], remedied: Mapping[str, Model]) -> None:
    """For each model on each cohort that it did not train on, and for its recommended remedy there."""
    results = treater.shop.results
    training = {cohort for model in parents.values() for cohort in model.trained_on}
    jobs = [(model, cohort) for model in parents.values() for cohort in sorted(training - set(model.trained_on))]
    jobs += [(remedied[row["model"]], row["target_cohort"]) for row in results.rows["remedies"] if row["recommended"]]
    for model, cohort in jobs:
        results.add(
            "label_draws",
            ({"model": model.name, "target_cohort": cohort, **row} for row in _draws(treater, model, cohort)),
        )


def _draws(treater: Treater, model: Model, cohort: str) -> list[Row]:
    shop, study = treater.shop, treater.study
    pool, tested = (study.members(CLASSIFICATION, [cohort], (split,)) for split in (TRAIN, TEST))
    patients = pd.factorize(np.array([study.groups[each.id] for each in pool + tested]), sort=True)[0]
    sizes = sorted({size for size in shop.settings.labels.patients if size <= len(set(patients[: len(pool)]))})
    truth = glaucoma_of(tested)
    if not sizes or not has_both(truth):
        return []
    features = features_of(shop, model, pool + tested, treater.crops)
    logits = logits_of(shop, model, pool + tested, treater.crops, treater.cups)
    known = np.r_[glaucoma_of(pool), np.zeros(len(tested), bool)]
    inputs = features, logits, known, patients, np.arange(len(logits)) < len(pool)
    draws, seed = shop.settings.labels.draws, shop.seed("labels", cohort)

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

    return shop.cache.keep("label draws", (inputs, truth, sizes, draws, seed), work)
