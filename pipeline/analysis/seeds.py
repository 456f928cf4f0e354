"""Each metric and each gap over several training seeds."""

import numpy as np
import pandas as pd

from pipeline.analysis.observations import Observations, Sample, Samples
from pipeline.core.vocabulary import CLASSIFICATION, FIRST_FOLD, TEST
from pipeline.core.wording import HEADLINE_METRIC
from pipeline.stats.auroc import auroc
from pipeline.stats.estimate import Z_95, Estimate
from pipeline.stats.intervals import t_limits
from pipeline.stats.means import mean
from pipeline.store.tables import Tables


def measure_seeds(observed: Observations, task: str, first: Samples) -> Tables:
    """`first` is of seed 0, the model that every other table describes. Further seeds train the first fold alone."""
    further = observed.frame("seed_results")
    further = further[further["task"] == task]
    if further.empty:
        return Tables()
    photographs, metric = observed.photographs(task), HEADLINE_METRIC[task]
    joined = photographs[photographs["split"] == TEST].merge(
        further[["model", "seed", "image_id", "value"]], on="image_id"
    )
    value = "score" if task == CLASSIFICATION else metric
    samples = {
        (model, cohort, 0): sample.where(sample.columns["fold"] == FIRST_FOLD)
        for (model, cohort), sample in first.items()
        if model in set(further["model"])
    }
    for key, rows in joined.rename(columns={"value": value}).groupby(["model", "cohort", "seed"]):
        columns = {name: rows[name].to_numpy() for name in ("glaucoma", "patient_code", value)}
        samples[key] = Sample(columns, design=observed.design_of(task, rows, key[0]))

    def estimate(sample: Sample) -> Estimate:
        if task == CLASSIFICATION:
            return auroc(sample.glaucoma, sample.scores, sample.patients)
        return mean(sample.columns[value], sample.patients)

    measured = [
        {"task": task, "model": model, "test_cohort": cohort, "metric": metric, "seed": int(seed)}
        | estimate(sample).row()
        for (model, cohort, seed), sample in sorted(samples.items())
    ]
    seed_gaps = []
    for model, rows in pd.DataFrame(measured).groupby("model", sort=False):
        by_seed, own_cohorts = (
            rows.pivot(index="seed", columns="test_cohort", values="value"),
            observed.trained_on(task)[model],
        )
        for own in by_seed.columns.intersection(own_cohorts):
            for other in by_seed.columns.difference(own_cohorts):
                if len(gaps := (by_seed[own] - by_seed[other]).dropna().to_numpy(float)) > 1:
                    low, high = t_limits(gaps.mean(), gaps.var(ddof=1) / len(gaps), len(gaps) - 1, (-1, 1))(Z_95)
                    place = {"task": task, "model": model, "metric": metric, "own_cohort": own, "other_cohort": other}
                    found = {"n_seeds": len(gaps), "difference": gaps.mean(), "spread": np.std(gaps, ddof=1)}
                    interval = {"ci_low": low, "ci_high": high, "method": "t interval over seeds, on fixed test sets"}
                    seed_gaps.append(place | found | interval)
    return Tables(seed_metrics=measured, seed_gaps=seed_gaps)
