"""Estimates with their intervals, one to a row."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.style import Chart, error_bars, figure, label_rows, plain
from dashboard.views.colours import GREY
from dashboard.views.run_data import RunData
from dashboard.views.sentences import withheld_levels
from pipeline.core.problems import counted
from pipeline.core.wording import metric_name, with_interval

MOST_ROWS = 30


def forest(rows: pd.DataFrame, column: str, labels: Sequence[str], colours: Sequence[str], x_title: str) -> go.Figure:
    """A point's `customdata` is its row's position."""
    drawn = figure(70 + 32 * len(rows), x_title)
    rows = rows.assign(
        row=range(len(rows)),
        colour=list(colours),
        hover=[plain(with_interval(row, column)) for row in rows.to_dict("records")],
    )
    for colour, own in rows.groupby("colour"):
        drawn.add_scatter(
            x=own[column].tolist(),
            y=own["row"].tolist(),
            error_x=error_bars(own, column),
            mode="markers",
            marker={"color": colour, "size": 11},
            unselected={"marker": {"opacity": 1}},
            customdata=[[row] for row in own["row"]],
            hovertext=own["hover"].tolist(),
            hoverinfo="text",
            showlegend=False,
        )
    label_rows(drawn, labels)
    return drawn


def reference_line(drawn: go.Figure, x: float) -> None:
    drawn.add_shape(
        type="line", x0=x, x1=x, y0=0, y1=1, yref="paper", line={"color": GREY, "dash": "dash", "width": 1.5}
    )


def gap_chart(data: RunData, task: str, metric: str) -> Chart | None:
    gaps = data.plain(data.table("gaps", task=task, metric=metric)).dropna(subset="difference")
    if gaps.empty:
        return None
    rows = gaps.nlargest(MOST_ROWS, "difference")
    sizes = data.table("metrics", task=task, metric=metric).set_index(["model", "test_cohort"])["n_images"]
    labels = [
        f"{row.model}: {row.own_cohort} → {row.other_cohort} "
        f"(n = {sizes[row.model, row.own_cohort]:,}, {sizes[row.model, row.other_cohort]:,})"
        for row in rows.itertuples()
    ]
    name = metric_name(metric)
    drawn = forest(
        rows, "difference", labels, [data.colours[model] for model in rows["model"]], f"{name}, own cohort − other"
    )
    reference_line(drawn, 0)
    line = (
        "Each model on its own cohort minus on another, with a 95% interval. An interval across 0 shows no clear gap."
    )
    shown = f" The largest {len(rows)} of {len(gaps):,} are drawn." if len(rows) < len(gaps) else ""
    return Chart(f"gaps_{task}_{metric}", f"The gap in {name}", line + shown, drawn)


def subgroup_rows(data: RunData, task: str, model: str, cohort: str, metric: str) -> pd.DataFrame:
    return data.table("subgroups", task=task, model=model, test_cohort=cohort, metric=metric)


def subgroup_chart(data: RunData, task: str, model: str, cohort: str, metric: str) -> Chart:
    rows = subgroup_rows(data, task, model, cohort, metric)
    labels = [
        f"{row.attribute}: {row.level} (n = {row.n_images:,}{', not estimable' * bool(pd.isna(row.value))})"
        for row in rows.itertuples()
    ]
    drawn = forest(rows, "value", labels, [data.colours[model]] * len(rows), metric_name(metric))
    whole = data.metrics(task, model, cohort).loc[metric]
    if pd.notna(whole["value"]):
        reference_line(drawn, whole["value"])
    line = "95% intervals by patient; the dashed line is the whole test set."
    if parts := int((rows["n_images"] < whole["n_images"]).sum()):
        line += f" With {counted(parts, 'subgroup')}, one may stand out by chance."
    line += withheld_levels(data)
    return Chart(f"subgroups_{task}_{model}_on_{cohort}", f"Subgroups: {model} on {cohort}", line, drawn)


def attention_chart(data: RunData, cohort: str, measure: str) -> Chart:
    rows = data.table("attention", test_cohort=cohort, measure=measure)
    labels = [f"{row.model} (n = {row.n_images:,})" for row in rows.itertuples()]
    title, line = {
        "mass_in_disc": ("Share of the map on the disc", "Chance is the disc’s share of the crop."),
        "peak_in_disc": ("Maps that peak on the disc", "Chance is the share of the map’s cells that lie on the disc."),
    }[measure]
    drawn = forest(rows, "value", labels, [data.colours[model] for model in rows["model"]], "")
    mark = {"symbol": "line-ns", "size": 22, "line": {"color": GREY, "width": 3}}
    drawn.add_scatter(
        x=rows["chance"].tolist(),
        y=list(range(len(rows))),
        mode="markers",
        marker=mark,
        name="chance",
        showlegend=False,
    )
    drawn.update_xaxes(range=[-0.02, 1.02], tickformat=".0%")
    return Chart(
        f"{measure}_{cohort}", f"{title}: {cohort}", f"Points have 95% intervals; grey marks are chance. {line}", drawn
    )
