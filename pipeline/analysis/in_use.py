"""The metrics that depend on a threshold, at each model's threshold in use.

`metrics`, `whole_cohort_metrics`, `subgroups`, `comparisons` and `gaps` are stored at 0.5. Each has a second table,
NAME_in_use, with the same rows of those metrics at the threshold in use. Every page, export and sentence shows these.
"""

from collections.abc import Iterator, Mapping
from functools import partial

import pandas as pd

from pipeline.analysis.comparisons import COMPARED_AT_THRESHOLD, compare_models, gap_rows, paired_at, with_gap_families
from pipeline.analysis.observations import Observations, Samples
from pipeline.analysis.subgroups import subgroup_rows
from pipeline.analysis.thresholds import Thresholds, metrics_at
from pipeline.core.arrays import Row
from pipeline.core.vocabulary import CLASSIFICATION, rule_in_use
from pipeline.store.tables import Tables


def measure_in_use(
    observed: Observations,
    tested: Samples,
    whole_cohorts: Samples,
    levels: Mapping[str, pd.Categorical],
    thresholds: Thresholds,
) -> Tables:
    rules = {model: rule_in_use(thresholds[model]) for model in observed.trained_on(CLASSIFICATION)}
    in_use = {model: None if rule is None else thresholds[model][rule] for model, rule in rules.items()}

    def threshold_columns(model: str) -> Row:
        rule = rules[model]
        return {"rule": None if rule is None else rule.value, "threshold": in_use[model]}

    def place(model: str, cohort: str) -> dict[str, object]:
        return {"model": model, "test_cohort": cohort, **threshold_columns(model)}

    estimates = {(model, cohort): metrics_at(sample, in_use[model]) for (model, cohort), sample in tested.items()}

    def subgroups() -> Iterator[Row]:
        for (model, cohort), sample in tested.items():
            rows = subgroup_rows(sample, levels, estimates[model, cohort], partial(metrics_at, threshold=in_use[model]))
            yield from ({**place(model, cohort), **row} for row in rows)

    compared = compare_models(observed, CLASSIFICATION, tested, partial(paired_at, in_use), COMPARED_AT_THRESHOLD)
    gaps = gap_rows(observed, CLASSIFICATION, tested, estimates, COMPARED_AT_THRESHOLD)
    return Tables(
        metrics_in_use=(
            place(*key) | {"metric": name} | estimate.row()
            for key, metrics in estimates.items()
            for name, estimate in metrics.items()
        ),
        whole_cohort_metrics_in_use=(
            place(model, cohort) | {"metric": name} | estimate.row()
            for (model, cohort), sample in whole_cohorts.items()
            for name, estimate in metrics_at(sample, in_use[model]).items()
        ),
        subgroups_in_use=subgroups(),
        comparisons_in_use=(
            {column: value for column, value in row.items() if column != "task"}
            | {"threshold_a": in_use[row["model_a"]], "threshold_b": in_use[row["model_b"]]}
            for row in compared["comparisons"]
        ),
        gaps_in_use=with_gap_families(
            observed,
            ({**row, **threshold_columns(row["model"])} for row in gaps),
            lambda row: f"{CLASSIFICATION} {row['metric']}",
        ),
    )
