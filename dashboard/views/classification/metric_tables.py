"""Every metric: of each model, of each subgroup, and model against model."""

import pandas as pd

from dashboard.views.run_data import RunData
from dashboard.views.sentences import withheld_levels
from dashboard.views.tables import DIFFERENCE, ESTIMATE, METRIC, PLACE, Column, TableView, table_view
from dashboard.views.thresholds import by_photograph, counted_at, threshold_column, threshold_of_row
from pipeline.core.arrays import Row
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION
from pipeline.core.wording import threshold_text


def metrics(data: RunData, task: str, **where: str) -> TableView:
    rows = data.table("metrics", task=task, **where)
    line = "Means over test photographs. " if task == SEGMENTATION else "On the test photographs. "
    line += f"{counted_at(data, rows)}Each metric is counted over its own photographs, so the counts can differ."
    columns = PLACE | METRIC | threshold_column(data, task) | ESTIMATE
    return table_view(data, f"{task}_metrics", f"All {task} metrics", line, rows, columns, **where)


def comparisons(data: RunData, task: str, **where: str) -> TableView:
    def thresholds(row: Row) -> str | None:
        both = row["threshold_a"], row["threshold_b"]
        return None if any(map(pd.isna, both)) else " and ".join(map(threshold_text, both))

    rows = data.table("comparisons", task=task, **where)
    columns: dict[str, Column] = {"Tested on": "test_cohort", **METRIC}
    columns |= {"First model": "model_a", "Second model": "model_b"}
    if task == CLASSIFICATION:
        columns["Thresholds"] = thresholds
    line = (
        f"The first model minus the second, on the same photographs. {counted_at(data, rows, 'the thresholds shown')}"
        "Holm p allows for all pairs of models on all cohorts in one metric; remedies are adjusted apart."
    )
    title = f"Model against model ({task})"
    return table_view(data, f"{task}_comparisons", title, line, rows, columns | DIFFERENCE, **where)


def threshold_metrics(data: RunData, **where: str) -> TableView:
    def is_in_use(row: Row) -> str:
        return "yes" if threshold_of_row(data, row) == data.threshold_in_use(row["model"]) else "no"

    rows = data.table("threshold_metrics", **where)
    line = f"Counted {by_photograph(data, rows['model'].unique())}."
    columns = PLACE | threshold_column(data) | {"In use": is_in_use} | METRIC | ESTIMATE
    return table_view(data, "thresholds", "At each threshold", line, rows, columns, **where)


def subgroups(data: RunData, task: str, **where: str) -> TableView:
    rows = data.table("subgroups", task=task, **where)
    columns = PLACE | {"Attribute": "attribute", "Subgroup": "level"} | METRIC | threshold_column(data, task) | ESTIMATE
    line = f"{counted_at(data, rows)}Each subgroup on its own, with no adjustment for their number."
    line += withheld_levels(data)
    return table_view(data, f"{task}_subgroups", f"Subgroups ({task})", line, rows, columns, **where)
