"""Estimates with their intervals, one to a row."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.style import Chart, error_bars, figure, label_rows, plain, translucent
from dashboard.views.attention import CHANCE, MEASURE_NAMES, too_coarse
from dashboard.views.colours import GREY
from dashboard.views.names import model_label, pair_label
from dashboard.views.overview.gaps import gap_rows, how_to_read
from dashboard.views.run_data import RunData
from dashboard.views.sentences import withheld_levels
from dashboard.views.thresholds import counted_at, threshold_of_row
from dashboard.views.weighting import weighting_of
from pipeline.core.problems import counted
from pipeline.core.wording import metric_name, threshold_text, with_interval

MOST_ROWS = 30


def forest(rows: pd.DataFrame, column: str, labels: Sequence[str], colours: Sequence[str], x_title: str) -> go.Figure:
    """A point's `customdata` is its row's position."""
    drawn = figure(0, x_title)
    rows = rows.assign(
        row=range(len(rows)),
        colour=list(colours),
        hover=[plain(with_interval(row, column)) for row in rows.to_dict("records")],
    )
    for colour, colour_rows in rows.groupby("colour"):
        drawn.add_scatter(
            x=colour_rows[column].tolist(),
            y=colour_rows["row"].tolist(),
            error_x=error_bars(colour_rows, column),
            mode="markers",
            marker={"color": colour, "size": 11},
            unselected={"marker": {"opacity": 1}},
            customdata=[[row] for row in colour_rows["row"]],
            hovertext=colour_rows["hover"].tolist(),
            hoverinfo="text",
            showlegend=False,
            cliponaxis=False,
        )
    label_rows(drawn, labels)
    return drawn


def make_rows_clickable(drawn: go.Figure, rows: pd.DataFrame) -> None:
    """An invisible bar across each row of a `forest` of values: a point is small, and a row may have none."""
    values = rows[["value", "ci_low", "ci_high"]].stack().dropna()
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    margin = 0.06 * (high - low) or 0.05
    drawn.add_bar(
        base=low - margin,
        x=[high - low + 2 * margin] * len(rows),
        y=list(range(len(rows))),
        orientation="h",
        width=1,
        marker_color=translucent(GREY, 0),
        customdata=[[row] for row in range(len(rows))],
        hoverinfo="none",
        showlegend=False,
    )
    drawn.update_xaxes(range=[low - margin, high + margin])


def reference_line(drawn: go.Figure, x: float) -> None:
    drawn.add_shape(
        type="line", x0=x, x1=x, y0=0, y1=1, yref="paper", line={"color": GREY, "dash": "dash", "width": 1.5}
    )


def gap_chart(data: RunData, task: str, metric: str) -> Chart | None:
    gaps = gap_rows(data, task, metric).dropna(subset="difference")
    if gaps.empty:
        return None
    rows = gaps.head(MOST_ROWS)
    labels = [
        f"{model_label(data, row.model)}{f', from {row.own_cohort}' * (len(data.models(task)[row.model]) > 1)},\n"
        f"tested on {row.other_cohort}{'' if pd.isna(row.threshold) else f' at {threshold_text(row.threshold)}'}\n"
        f"(n = {row.n_own:,} and {row.n_other:,})"
        for row in rows.itertuples()
    ]
    drawn = forest(rows, "difference", labels, [data.colours[model] for model in rows["model"]], "Gap")
    reference_line(drawn, 0)
    line = (
        f"Each model’s result on its training cohort minus that on another. {counted_at(data, rows)}"
        f"{how_to_read(metric)} A 95% interval that crosses 0 shows no clear gap; "
        "these are not adjusted for their number."
    )
    shown = f" The worst {len(rows)} of {len(gaps):,} are drawn." if len(rows) < len(gaps) else ""
    return Chart(
        f"gaps_{task}_{metric}", f"The gap in {metric_name(metric)}", line + shown + weighting_of(data, rows), drawn
    )


def subgroup_rows(data: RunData, task: str, model: str, cohort: str, metric: str) -> pd.DataFrame:
    return data.table("subgroups", task=task, model=model, test_cohort=cohort, metric=metric)


def subgroup_chart(data: RunData, task: str, model: str, cohort: str, metric: str) -> Chart:
    rows = subgroup_rows(data, task, model, cohort, metric)
    labels = [
        f"{row.attribute}: {row.level} (n = {row.n_images:,}){', not estimable' if pd.isna(row.value) else ''}"
        for row in rows.itertuples()
    ]
    drawn = forest(rows, "value", labels, [data.colours[model]] * len(rows), metric_name(metric))
    whole = data.metrics(task, model, cohort).loc[metric]
    if pd.notna(whole["value"]):
        reference_line(drawn, whole["value"])
    line = counted_at(data, rows, f"a threshold of {threshold_of_row(data, whole)}")
    line += "95% intervals by patient; the dashed line is the whole test set."
    if parts := int((rows["n_images"] < whole["n_images"]).sum()):
        line += f" With {counted(parts, 'subgroup')}, one may stand out by chance."
    line += weighting_of(data, rows) + withheld_levels(data)
    return Chart(f"subgroups_{task}_{model}_on_{cohort}", f"Subgroups: {pair_label(data, model, cohort)}", line, drawn)


def attention_chart(data: RunData, cohort: str, measure: str) -> Chart:
    rows = data.table("attention", test_cohort=cohort, measure=measure)
    labels = [f"{model_label(data, row.model)} (n = {row.n_images:,})" for row in rows.itertuples()]
    line = f"Points have 95% intervals; grey marks are chance. {CHANCE}"
    if not rows["other_maps"].count():
        line = "Points have 95% intervals. This run has no chance level."
    if coarse := [model_label(data, row["model"]) for _, row in rows.iterrows() if too_coarse(data, row)]:
        line += f" Too coarse for the disc: the maps of {'; '.join(coarse)}."
    drawn = forest(rows, "value", labels, [data.colours[model] for model in rows["model"]], "")
    mark = {"symbol": "line-ns", "size": 22, "line": {"color": GREY, "width": 3}}
    drawn.add_scatter(
        x=rows["other_maps"].tolist(),
        y=list(range(len(rows))),
        mode="markers",
        marker=mark,
        name="chance",
        showlegend=False,
    )
    drawn.update_xaxes(range=[-0.02, 1.02], tickformat=".0%")
    return Chart(
        f"{measure}_{cohort}",
        f"{MEASURE_NAMES[measure]}, tested on {cohort}",
        line,
        drawn,
    )
