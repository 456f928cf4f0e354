"""A stored run at each model's threshold in use, rather than at 0.5."""

import pandas as pd

from pipeline.core.thresholds import Threshold
from pipeline.core.vocabulary import CLASSIFICATION, rule_in_use
from pipeline.stats.calls import CALL_METRICS
from pipeline.store.reader import Run

# The columns that pair a row with the same row of NAME_in_use.
IN_USE_KEYS = {
    "metrics": ["model", "test_cohort", "metric"],
    "whole_cohort_metrics": ["model", "test_cohort", "metric"],
    "subgroups": ["model", "test_cohort", "attribute", "level", "metric"],
    "comparisons": ["test_cohort", "metric", "model_a", "model_b"],
    "gaps": ["model", "metric", "own_cohort", "other_cohort"],
}


def thresholds_of(run: Run) -> dict[str, Threshold]:
    """Each model's threshold in use. A model that has no threshold is absent."""
    prespecified, in_use = run.description.screening.prespecified, {}
    for model, rows in run.table("thresholds").dropna(subset="threshold").groupby("model"):
        by_rule = dict(zip(rows["rule"], rows["threshold"], strict=True))
        if rule := rule_in_use(by_rule):
            in_use[model] = Threshold(by_rule[rule], rule, prespecified)
    return in_use


def table_in_use(run: Run, name: str, **where: str) -> pd.DataFrame:
    """The rows of `name` in stored order, with columns for the threshold of those that depend on one."""
    stored = run.table(name, None, **where)
    in_use = run.table(f"{name}_in_use", None, **{key: value for key, value in where.items() if key != "task"})
    depends = stored["metric"].isin(CALL_METRICS) & (stored.get("task", CLASSIFICATION) == CLASSIFICATION)
    keys = stored.loc[depends, [*stored.columns.intersection(["task"]), *IN_USE_KEYS[name]]]
    replaced = keys.reset_index().merge(in_use, on=IN_USE_KEYS[name]).set_index("index")
    return pd.concat([stored[~depends], replaced]).sort_index().reset_index(drop=True)
