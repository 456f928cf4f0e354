"""The metrics that depend on a threshold, at each model's threshold in use.

`metrics`, `whole_cohort_metrics`, `subgroups`, `comparisons` and `gaps` are stored at 0.5. Each has a second table,
NAME_in_use, with the same rows of those metrics at the threshold in use. Every page, export and sentence shows these.
"""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from pipeline.analysis.comparisons import COMPARED_AT_THRESHOLD, paired_at
from pipeline.analysis.model_metrics import Measures, measure_models
from pipeline.analysis.observations import Observations, Samples
from pipeline.analysis.thresholds import Thresholds, metrics_at
from pipeline.core.arrays import Row
from pipeline.core.vocabulary import CLASSIFICATION, rule_in_use
from pipeline.store.in_use import IN_USE_KEYS
from pipeline.store.tables import Tables


def measure_in_use(
    observed: Observations, samples: Samples, levels: Mapping[str, pd.Categorical], thresholds: Thresholds
) -> Tables:
    rules = {model: rule_in_use(thresholds[model]) for model in observed.trained_on(CLASSIFICATION)}
    in_use = {model: None if rule is None else thresholds[model][rule] for model, rule in rules.items()}

    def with_thresholds(row: Row) -> Row:
        columns = {column: value for column, value in row.items() if column != "task"}
        if "model" not in row:
            return columns | {"threshold_a": in_use[row["model_a"]], "threshold_b": in_use[row["model_b"]]}
        rule = rules[row["model"]]
        return columns | {"rule": None if rule is None else rule.value, "threshold": in_use[row["model"]]}

    measures = Measures(
        CLASSIFICATION,
        lambda model, sample: metrics_at(sample, in_use[model]),
        partial(paired_at, in_use),
        COMPARED_AT_THRESHOLD,
    )
    measured = measure_models(observed, samples, levels, measures)
    return Tables(**{f"{name}_in_use": map(with_thresholds, measured[name]) for name in IN_USE_KEYS})
