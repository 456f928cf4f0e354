"""Several sites: forest plots, the sites in ROC space, and each site left out in turn."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.forest import reference_line
from dashboard.figures.style import Chart, error_bars, figure, label_rows, plain, translucent
from dashboard.views.colours import GREY
from dashboard.views.names import model_label
from dashboard.views.run_data import RunData
from dashboard.views.sites.tables import pooled_rows, site_rows
from pipeline.core.arrays import Row
from pipeline.core.problems import counted
from pipeline.core.site_terms import estimate_text, interval_text
from pipeline.core.vocabulary import THRESHOLD_METRICS
from pipeline.core.wording import metric_name

MOST_SITES_DRAWN = 60
MOST_ROWS_WITH_FIGURES = 16
MOST_SITES_NAMED = 10  # in ROC space
LABEL_PLACES = ("bottom left", "bottom right", "top left", "top right")  # in turn, to keep neighbours apart
IDEAL = {"calibration_slope": 1, "calibration_intercept": 0}


def sites_chart(data: RunData, model: str, metric: str) -> Chart | None:
    if (pooled := pooled_rows(data, model).get(metric)) is None:
        return None
    drawn, line = _forest(site_rows(data, model, metric), pooled, data.colours[model], metric_name(metric))
    if metric in THRESHOLD_METRICS:
        drawn.update_xaxes(tickformat=".0%")
    if pd.notna(pooled["goal"]):
        reference_line(drawn, pooled["goal"])
        line += " The dashed line is the goal."
    if metric in IDEAL:
        reference_line(drawn, IDEAL[metric])
        line += " The dashed line is the ideal."
    return Chart(f"sites_{model}_{metric}", f"{metric_name(metric)} by site: {model_label(data, model)}", line, drawn)


def difference_chart(data: RunData, model: str, comparator: str, metric: str) -> Chart:
    pooled = data.table("meta_comparisons", model=model, comparator=comparator, metric=metric).iloc[0]
    rows = site_rows(data, model, metric, comparator)
    drawn, line = _forest(rows, pooled, data.colours[model], f"Difference in {metric_name(metric)}")
    reference_line(drawn, 0)
    if metric in THRESHOLD_METRICS:
        drawn.update_xaxes(tickformat="+.0%")
    title = f"{metric_name(metric)} by site: {model_label(data, model)} minus {model_label(data, comparator)}"
    return Chart(
        f"sites_{model}_minus_{comparator}_{metric}", title, f"{line} The dashed line is no difference.", drawn
    )


def leave_one_out_chart(data: RunData, model: str, metric: str) -> Chart | None:
    every_row = data.table("leave_one_out", model=model, metric=metric)
    if every_row.empty:
        return None
    mean = pooled_rows(data, model)[metric]["value"]
    rows = every_row.loc[(every_row["value"] - mean).abs().nlargest(MOST_SITES_DRAWN).index].sort_index()
    drawn = figure(0, f"Mean: {metric_name(metric)}")
    _add_estimates(drawn, rows, data.colours[model], "diamond", [11] * len(rows))
    _label(drawn, [f"without {site}" for site in rows["site"]], [estimate_text(row) for row in rows.to_dict("records")])
    reference_line(drawn, mean)
    if metric in THRESHOLD_METRICS:
        drawn.update_xaxes(tickformat=".0%")
    line = f"Each mean has its 95% interval. The dashed line is the mean of all {len(every_row):,} sites."
    if len(rows) < len(every_row):
        line += f" The {len(rows)} that move it most are drawn."
    title = f"{metric_name(metric)} with each site left out: {model_label(data, model)}"
    return Chart(f"leave_one_out_{model}_{metric}", title, line, drawn)


def roc_space_chart(data: RunData, model: str) -> Chart | None:
    sensitivity, specificity = (site_rows(data, model, metric).set_index("site") for metric in THRESHOLD_METRICS)
    if (sites := sensitivity.index.intersection(specificity.index)).empty:
        return None
    pooled, colour = pooled_rows(data, model), data.colours[model]
    drawn = figure(420, "1 − specificity", "Sensitivity").update_xaxes(tickformat=".0%").update_yaxes(tickformat=".0%")
    line = f"{counted(len(sites), 'site')} at one threshold, with 95% intervals. The upper left is best."
    named = len(sites) <= MOST_SITES_NAMED
    ranks = (-specificity.loc[sites, "value"].to_numpy()).argsort().argsort()
    _add_operating_points(
        drawn,
        sensitivity.loc[sites].reset_index(),
        specificity.loc[sites].reset_index(),
        translucent(colour, 0.45 if named else 0.2),
        marker={"color": colour, "size": 9},
        mode="markers+text" if named else "markers",
        text=[plain(site) for site in sites],
        textposition=[LABEL_PLACES[rank % len(LABEL_PLACES)] for rank in ranks],
    )
    means = [pd.DataFrame([pooled[metric]]).assign(site="Mean") for metric in THRESHOLD_METRICS]
    if len(sites) > 1:
        marker = {"color": GREY, "size": 16, "symbol": "diamond", "line": {"color": "white", "width": 1}}
        _add_operating_points(drawn, means[0], means[1], GREY, marker=marker, mode="markers")
        line += " The grey diamond is the mean."
    y, x = pooled["sensitivity"], pooled["specificity"]
    if pd.notna(x["prediction_low"]) and pd.notna(y["prediction_low"]):
        corners = {"x0": 1 - x["prediction_high"], "x1": 1 - x["prediction_low"]}
        corners |= {"y0": y["prediction_low"], "y1": y["prediction_high"]}
        outline = {"color": colour, "dash": "dot", "width": 1}
        drawn.add_shape(type="rect", fillcolor=translucent(colour, 0.08), line=outline, layer="below", **corners)
        line += " The box spans the two 95% prediction intervals, each by itself: it is not a joint region."
    lowest_y, lowest_x = (
        np.nanmin([*rows["ci_low"], mean["ci_low"], mean["prediction_low"]])
        for rows, mean in ((sensitivity, y), (specificity, x))
    )
    drawn.update_xaxes(range=[-0.02, 1.03 - lowest_x]).update_yaxes(range=[lowest_y - 0.03, 1.02])
    return Chart(f"roc_space_{model}", f"The sites in ROC space: {model_label(data, model)}", line, drawn)


def _forest(sites: pd.DataFrame, pooled: Row, colour: str, x_title: str) -> tuple[go.Figure, str]:
    """The sites' forest plot, and the line on how to read it."""
    rows = sites.nlargest(MOST_SITES_DRAWN, "weight").sort_index()
    drawn = figure(0, x_title)
    _add_estimates(drawn, rows, colour, "square", (5 + 9 * np.sqrt(rows["weight"] / rows["weight"].max())).tolist())
    labels, figures = rows["site"].tolist(), [estimate_text(row) for row in rows.to_dict("records")]
    line = f"{counted(len(sites), 'site')}, with 95% intervals."
    if len(sites) > 1:
        corners = [pooled[column] for column in ("ci_low", "value", "ci_high", "value")]
        _add_area(drawn, corners, [len(labels) + offset for offset in (0, 0.3, 0, -0.3)], colour)
        labels.append("Mean")
        figures.append(estimate_text(pooled))
        line += " A larger square has more weight. The diamond is the mean, and spans its 95% interval."
    if pd.notna(pooled["prediction_low"]):
        corners = [pooled[f"prediction_{end}"] for end in ("low", "low", "high", "high")]
        _add_area(drawn, corners, [len(labels) + offset for offset in (-0.2, 0.2, 0.2, -0.2)], translucent(colour, 0.4))
        labels.append("A new site")
        figures.append(interval_text(pooled, "prediction"))
        line += " The bar is the 95% prediction interval."
    if len(rows) < len(sites):
        line += f" The {len(rows)} with the most weight are drawn."
    _label(drawn, labels, figures)
    return drawn, line


def _add_estimates(drawn: go.Figure, rows: pd.DataFrame, colour: str, symbol: str, sizes: Sequence[float]) -> None:
    drawn.add_scatter(
        x=rows["value"].tolist(),
        y=list(range(len(rows))),
        error_x=error_bars(rows) | {"color": colour},
        mode="markers",
        marker={"color": colour, "symbol": symbol, "size": sizes, "opacity": 1, "line": {"width": 0}},
        hovertext=[plain(f"{row['site']}: {estimate_text(row)}") for row in rows.to_dict("records")],
        hoverinfo="text",
        showlegend=False,
        cliponaxis=False,
    )


def _add_area(drawn: go.Figure, x: Sequence[float], y: Sequence[float], colour: str) -> None:
    """Draw a filled area. Its corners are invisible markers, for which Plotly leaves a margin."""
    style = {"mode": "markers", "marker": {"opacity": 0}, "hoverinfo": "skip", "showlegend": False}
    drawn.add_scatter(x=x, y=y, fill="toself", fillcolor=colour, **style)


def _label(drawn: go.Figure, labels: Sequence[str], figures: Sequence[str]) -> None:
    """Unless the rows are many, each has its figures under its name, so that the plot can be quoted from."""
    if len(labels) <= MOST_ROWS_WITH_FIGURES:
        labels = [f"{label}\n{text}" for label, text in zip(labels, figures, strict=True)]
    label_rows(drawn, labels)


def _add_operating_points(
    drawn: go.Figure, sensitivity: pd.DataFrame, specificity: pd.DataFrame, bar_colour: str, **style: object
) -> None:
    false_positives = 1 - specificity[["value", "ci_high", "ci_low"]].set_axis(["value", "ci_low", "ci_high"], axis=1)
    drawn.add_scatter(
        x=false_positives["value"].tolist(),
        y=sensitivity["value"].tolist(),
        error_x=error_bars(false_positives) | {"color": bar_colour},
        error_y=error_bars(sensitivity) | {"color": bar_colour},
        hovertext=[
            plain(f"{y['site']}: sensitivity {estimate_text(y)}, specificity {estimate_text(x)}")
            for y, x in zip(sensitivity.to_dict("records"), specificity.to_dict("records"), strict=True)
        ],
        hoverinfo="text",
        showlegend=False,
        cliponaxis=False,
        **style,
    )
