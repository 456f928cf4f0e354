"""Every metric: of each model, of each subgroup, and model against model."""

from dashboard.views.directions import at_threshold
from dashboard.views.gaps import threshold_with_origin
from dashboard.views.run_data import RunData
from dashboard.views.sentences import withheld_levels
from dashboard.views.tables import DIFFERENCE, ESTIMATE, METRIC, PLACE, TableView, table_view
from pipeline.core.vocabulary import SEGMENTATION


def metrics(data: RunData, task: str, **where: str) -> TableView:
    line = "Means over test photographs." if task == SEGMENTATION else "On the test photographs; calls are made at 0.5."
    line += " Each metric is counted over its own photographs, so the counts can differ."
    rows = data.table("metrics", task=task, **where)
    return table_view(data, f"{task}_metrics", f"All {task} metrics", line, rows, PLACE | METRIC | ESTIMATE, **where)


def comparisons(data: RunData, task: str, **where: str) -> TableView:
    columns = {"Tested on": "test_cohort"} | METRIC | {"First model": "model_a", "Second model": "model_b"} | DIFFERENCE
    line = at_threshold(task) + (
        "The first model minus the second, on the same photographs. Holm p allows for all pairs of models on all "
        "cohorts in one metric; remedies are adjusted apart."
    )
    rows = data.table("comparisons", task=task, **where)
    return table_view(data, f"{task}_comparisons", f"Model against model ({task})", line, rows, columns, **where)


def threshold_metrics(data: RunData, **where: str) -> TableView:
    line = "At the default of 0.5, and at any threshold that was stated beforehand or frozen on validation."
    columns = PLACE | {"Threshold": threshold_with_origin} | METRIC | ESTIMATE
    rows = data.table("threshold_metrics", **where)
    return table_view(data, "thresholds", "At each threshold", line, rows, columns, **where)


def subgroups(data: RunData, task: str, **where: str) -> TableView:
    columns = PLACE | {"Attribute": "attribute", "Subgroup": "level"} | METRIC | ESTIMATE
    line = f"{at_threshold(task)}Each subgroup on its own, with no adjustment for their number."
    line += withheld_levels(data)
    rows = data.table("subgroups", task=task, **where)
    return table_view(data, f"{task}_subgroups", f"Subgroups ({task})", line, rows, columns, **where)
