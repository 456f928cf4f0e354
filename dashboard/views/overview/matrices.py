"""One metric of every model on every cohort."""

from collections.abc import Callable
from html import escape

import pandas as pd

from dashboard.views import markup
from dashboard.views.directions import direction, how_taken, shortfall
from dashboard.views.names import model_label
from dashboard.views.run_data import RunData
from dashboard.views.sentences import warned
from dashboard.views.tables import TableView
from dashboard.views.thresholds import counted_at, threshold_of_row
from dashboard.views.weighting import weighting_of
from pipeline.core.problems import counted
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION
from pipeline.core.wording import HEADLINE_METRIC, interval, metric_name, number, with_interval

MOST_COHORTS_ACROSS = 8
TITLES = {CLASSIFICATION: "Glaucoma classification", SEGMENTATION: "Disc segmentation"}


def matrix_rows(data: RunData, task: str, metric: str) -> pd.DataFrame:
    return data.plain(data.table("metrics", task=task, metric=metric))


def matrix_line(data: RunData, task: str, metric: str) -> str:
    rows = matrix_rows(data, task, metric)
    threshold = counted_at(data, rows, "the threshold under each model")
    return (
        f"{metric_name(metric)} with its 95% interval. {direction(metric)} A deeper blue is a better result, and a "
        f"framed cell is a cohort that the model was trained on. {threshold}{how_taken(task, metric)}"
        f"{weighting_of(data, rows)}"
    )


def matrix(data: RunData, rows: pd.DataFrame, link: Callable[[str, str], str | None] = lambda *_: None) -> str:
    """One metric's rows as models × cohorts, or turned the other way where the cohorts would not fit across."""
    cells = {(row["model"], row["test_cohort"]): row for row in rows.to_dict("records")}
    shared, across = _shared_sizes(rows), rows["test_cohort"].nunique() <= MOST_COHORTS_ACROSS

    def name(key: str, text: str, small: str = "") -> str:
        dot = f'<span class="fg-dot" style="background:{data.colours[key]}"></span>'
        return f"<th>{dot}{markup.with_terms(text)}<small>{small}</small></th>"

    def cell(model: str, cohort: str) -> str:
        n = f"\n{_size(*shared[cohort])}" if cohort in shared else ""
        heading = escape(f"tested on {cohort}{n}" if across else model_label(data, model))
        if (row := cells.get((model, cohort))) is None:
            return f'<td data-heading="{heading}"><small>not tested</small></td>'
        below = "not estimable" if pd.isna(row["value"]) else interval(row)
        size = "" if cohort in shared else f"<small>{_size(row['n_images'], row['n_patients'])}</small>"
        inner = f"<b>{escape(number(row['value']))}</b> <small>{escape(below)}</small>{size}"
        css_class = "own" if cohort in data.models(row["task"])[model] else ""
        depth = 0 if pd.isna(row["value"]) else max(0, 1 - shortfall(row["metric"], row["value"]))
        style = f"background:rgba(0,140,210,{0.05 + 0.45 * depth**2:.2f})"
        attributes = f'class="{css_class}" data-heading="{heading}" title="{escape(row["method"])}" style="{style}"'
        return f"<td {attributes}>{markup.anchor(link(model, cohort), inner)}</td>"

    thresholds = {model: found for (model, _), row in cells.items() if (found := threshold_of_row(data, row))}
    models = {
        model: name(model, model_label(data, model), escape(f"at {thresholds[model]}") if model in thresholds else "")
        for model in dict.fromkeys(rows["model"])
    }
    cohorts = {
        cohort: name(cohort, f"tested on {cohort}", _size(*shared[cohort]) if cohort in shared else "")
        for cohort in dict.fromkeys(rows["test_cohort"])
    }
    if across:
        head = cohorts
        lines = [label + "".join(cell(model, cohort) for cohort in cohorts) for model, label in models.items()]
    else:
        head = models
        lines = [label + "".join(cell(model, cohort) for model in models) for cohort, label in cohorts.items()]
    return markup.grid([f"<th></th>{''.join(head.values())}", *lines])


def matrix_table(data: RunData, task: str) -> TableView | None:
    """The task's headline metric, with a row for each cohort and a column for each model."""
    metric = HEADLINE_METRIC[task]
    if (rows := matrix_rows(data, task, metric)).empty:
        return None
    shared = _shared_sizes(rows)
    cohorts: dict[str, dict[str, object]] = {}
    for row in rows.to_dict("records"):
        photographs, patients = shared.get(cohort := row["test_cohort"], (None, None))
        cohort_row = cohorts.setdefault(cohort, {"Tested on": cohort, "Photographs": photographs, "Patients": patients})
        size = "" if cohort in shared else f"; {_size(row['n_images'], row['n_patients'])}"
        cohort_row[f"Model {row['model']}"] = with_interval(row) + size
    wide = pd.DataFrame(list(cohorts.values()), dtype=object)
    titles = {f"Model {model}": f"Model: {model_label(data, model)}" for model in rows["model"]}
    title, line = f"{metric_name(metric)} of each model on each cohort", "With 95% intervals by patient."
    columns = {titles.get(column, column): column for column in wide}
    return TableView(f"{task}_matrix", title, line + weighting_of(data, rows) + warned(data), wide, columns)


def _shared_sizes(rows: pd.DataFrame) -> dict[str, tuple[int, int]]:
    """The sizes of the cohorts on which all models have the same n. Precision, and a model's refusals,
    make n differ.
    """
    sizes = rows[["test_cohort", "n_images", "n_patients"]].drop_duplicates().drop_duplicates("test_cohort", keep=False)
    return {cohort: (photographs, patients) for cohort, photographs, patients in sizes.to_numpy().tolist()}


def _size(photographs: int, patients: int) -> str:
    return f"n = {photographs:,} ({counted(patients, 'patient')})"
