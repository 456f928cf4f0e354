"""ROC and reliability curves."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.point_names import name_positions
from dashboard.figures.style import Chart, error_bars, figure, plain, translucent
from dashboard.views.classification.readers import fair_reference
from dashboard.views.colours import GREY
from dashboard.views.folds import variance_factor
from dashboard.views.names import model_label, pair_label
from dashboard.views.run_data import RunData
from dashboard.views.sentences import size_of
from dashboard.views.weighting import weighting, weighting_of
from pipeline.core.vocabulary import CLASSIFICATION, MAJORITY, Reference
from pipeline.core.wording import number
from pipeline.stats.auroc import has_both
from pipeline.stats.curves import roc_curve, sensitivity_at_specificity
from pipeline.stats.design import lacking, weights_of
from pipeline.stats.folds import widened
from pipeline.store.cup_ratios import usable_ratios

MOST_CURVE_POINTS = 1000
BAND_RATES = np.r_[0.01, 0.02, 0.035, np.arange(0.05, 0.96, 0.05), 0.98]
MOST_READERS_NAMED = 8
_WHITE_EDGE = {"color": "white", "width": 1}
_LEGEND_INSIDE = {
    "orientation": "v",
    "x": 0.99,
    "xanchor": "right",
    "y": 0.02,
    "yanchor": "bottom",
    "bgcolor": "rgba(0,0,0,0)",
    "font": {"size": 12},
}


def roc_chart(data: RunData, cohort: str, banded: list[str], threshold: float | None = None) -> Chart | None:
    """The unremedied models and those in `banded`, which get a band, with a mark at the first one's `threshold`."""
    first = data.tested("predictions", banded[0], cohort)
    glaucoma, patients = first["glaucoma"].to_numpy(), data.sampling.patients_of(first)
    if not has_both(glaucoma) or lacking(patients):
        return None
    drawn = _unit_square(400, "1 − specificity", "Sensitivity")
    for model in dict.fromkeys([*data.tested_models(CLASSIFICATION, cohort, remedied=False), *banded]):
        _add_curve(drawn, data, model, cohort, (0.2 if len(banded) == 1 else 0.1) if model in banded else 0)
    if threshold is not None:
        called, weights = first["score"].to_numpy() >= threshold, weights_of(patients)
        mark = {"color": data.colours[banded[0]], "size": 14, "line": {"color": "white", "width": 2}}
        drawn.add_scatter(
            x=[np.average(called, weights=weights * ~glaucoma)],
            y=[np.average(called, weights=weights * glaucoma)],
            mode="markers",
            marker=mark,
            name="threshold",
            hoverinfo="name",
        )
    readers = _add_cup_ratio(drawn, data, banded[0], cohort) + _add_readers(drawn, data, cohort)
    drawn.update_layout(legend=_LEGEND_INSIDE)
    line = (
        f"{size_of(first)}, {glaucoma.sum():,} with glaucoma. "
        f"Up and left is better; shading is a pointwise 95% band.{readers}"
    )
    if variance_factor(data, banded[0], cohort):
        line += " The AUROC is the mean of the folds’ own, so it can differ a little from the area under the curve."
    line += weighting(data, cohort)
    return Chart(f"roc_{cohort}", f"ROC curves and AUROC, tested on {cohort}", line, drawn)


def reader_chart(data: RunData, model: str, cohort: str) -> Chart | None:
    """The readers on a model's ROC curve. The points are those that the sentence on readers compares."""
    where = {"test_cohort": cohort, "reference": fair_reference(data, cohort)}
    across, up = _roc_points(data.table("reader_metrics", **where))
    tested = data.tested("predictions", model, cohort)
    has_curve = has_both(tested["glaucoma"].to_numpy()) and not lacking(data.sampling.patients_of(tested))
    if not has_curve or (across["value"].isna() | up["value"].isna()).all():
        return None
    drawn = _unit_square(460, "1 − specificity: normal photographs flagged", "Sensitivity: glaucoma found")
    _add_curve(drawn, data, model, cohort, 0.15)
    line = f"{size_of(tested)}. Up and left is better, and the model can move along its curve."
    shown = [(across, up)]
    if threshold := data.threshold_in_use(model):
        shown.append(_roc_points(data.table("reader_matched_metrics", model=model, rule=threshold.rule, **where)))
        line += _mark_model(drawn, data.colours[model], *shown)
    # Only the corner that holds the points and their intervals, so that they stand apart.
    reach = pd.concat(
        [limit for x, y in shown for limit in (x["value"], x["ci_high"], 1 - y["value"], 1 - y["ci_low"])]
    )
    side = min(max(reach.max() + 0.1, 0.4), 1)
    _mark_readers(drawn, across, up, named=len(up) <= MOST_READERS_NAMED, side=side)
    drawn.update_xaxes(range=[-0.025 * side, 1.025 * side]).update_yaxes(range=[1 - 1.025 * side, 1 + 0.035 * side])
    drawn.update_layout(legend=_LEGEND_INSIDE)
    line += " Bars and shading are 95% intervals." + (" The axes show the upper left corner." if side < 1 else "")
    if where["reference"] == Reference.OTHER_READERS:
        line += " The readers made the labels, so each point is against the other readers. The curve is not."
    title = f"Physicians on the ROC curve: {pair_label(data, model, cohort)}"
    return Chart(f"readers_{model}_on_{cohort}", title, line + weighting(data, cohort), drawn)


def _mark_model(
    drawn: go.Figure, colour: str, of_readers: Sequence[pd.DataFrame], of_model: Sequence[pd.DataFrame]
) -> str:
    """The model at its threshold, on each reader's photographs. Returns what the caption must add."""
    x, y = (points["value"].reindex(of_readers[0].index) for points in of_model)
    is_one_point = x.nunique() <= 1 and y.nunique() <= 1
    for reader in () if is_one_point else x.index:
        ends = [
            [points.at[reader, "value"], model_points[reader]]
            for points, model_points in zip(of_readers, (x, y), strict=True)
        ]
        link = {"color": GREY, "width": 1, "dash": "dot"}
        drawn.add_scatter(x=ends[0], y=ends[1], mode="lines", line=link, hoverinfo="skip", showlegend=False)
    marker = {"color": colour, "size": 14 if is_one_point else 10, "line": _WHITE_EDGE}
    name = "the model at its threshold"
    drawn.add_scatter(x=x.tolist(), y=y.tolist(), mode="markers", marker=marker, name=name, hoverinfo="name")
    return "" if is_one_point else " A dotted line joins each reader to the model on the same photographs."


def _add_curve(drawn: go.Figure, data: RunData, model: str, cohort: str, band_opacity: float) -> None:
    colour = data.colours[model]
    rates, heights = data.keep(("roc", model, cohort), partial(_curve, data, model, cohort))
    if band_opacity:
        x, y = data.keep(("band", model, cohort), partial(_band, data, model, cohort))
        fill = translucent(colour, band_opacity)
        drawn.add_scatter(x=x, y=y, fill="toself", fillcolor=fill, mode="none", hoverinfo="skip", showlegend=False)
    area = data.metrics(CLASSIFICATION, model, cohort).at["auroc", "value"]
    drawn.add_scatter(
        x=rates,
        y=heights,
        mode="lines",
        line={"color": colour, "width": 3 if band_opacity else 1.6},
        name=plain(f"{model_label(data, model)}: {number(area)}"),
        hovertemplate="sensitivity %{y:.2f} at 1 − specificity %{x:.2f}",
    )


def reliability_chart(data: RunData, model: str, cohort: str) -> Chart | None:
    bins = data.table("reliability", model=model, test_cohort=cohort).dropna(subset="value")
    if bins.empty:
        return None
    drawn = _unit_square(340, "Mean score", "Share with glaucoma")
    drawn.add_scatter(
        x=bins["mean_score"].tolist(),
        y=bins["value"].tolist(),
        error_y=error_bars(bins),
        mode="markers",
        marker={
            "color": data.colours[model],
            "size": (6 + 16 * np.sqrt(bins["n_images"] / bins["n_images"].max())).tolist(),
        },
        hovertext=[f"{count:,} photographs" for count in bins["n_images"]],
        showlegend=False,
    )
    metrics = data.metrics(CLASSIFICATION, model, cohort)["value"]
    line = (
        f"{bins['n_images'].sum():,} photographs by tenths of the score; larger points hold more. "
        f"On the diagonal, scores are true probabilities. Slope {number(metrics['calibration_slope'], 2)} (ideally 1), "
        f"intercept {number(metrics['calibration_intercept'], 2)} (ideally 0).{weighting_of(data, bins)}"
    )
    return Chart(f"calibration_{model}_on_{cohort}", f"Calibration: {pair_label(data, model, cohort)}", line, drawn)


def _unit_square(height: int, x_title: str, y_title: str) -> go.Figure:
    drawn = figure(height, x_title, y_title)
    drawn.add_shape(
        type="line", x0=0, y0=0, x1=1, y1=1, line={"color": GREY, "dash": "dash", "width": 1}, layer="below"
    )
    return drawn.update_xaxes(range=[-0.025, 1.025]).update_yaxes(range=[-0.025, 1.035])


def _curve(data: RunData, model: str, cohort: str) -> tuple[np.ndarray, np.ndarray]:
    return _thinned_curve(data, data.tested("predictions", model, cohort), "score")


def _thinned_curve(data: RunData, rows: pd.DataFrame, column: str) -> tuple[np.ndarray, np.ndarray]:
    weights = weights_of(data.sampling.patients_of(rows))
    curve = roc_curve(rows["glaucoma"].to_numpy(), rows[column].to_numpy(), weights)
    kept = np.unique(np.linspace(0, len(curve.thresholds) - 1, MOST_CURVE_POINTS).round().astype(int))
    return curve.false_positive_rate[kept], curve.sensitivity[kept]


def _band(data: RunData, model: str, cohort: str) -> tuple[list[float], list[float | None]]:
    """The outline of the confidence band: along the top, and back along the bottom."""
    rows = data.tested("predictions", model, cohort)
    arrays = rows["glaucoma"].to_numpy(), rows["score"].to_numpy(), data.sampling.patients_of(rows)
    factor = variance_factor(data, model, cohort) or 1
    estimates = {float(rate): widened(sensitivity_at_specificity(*arrays, 1 - rate), factor) for rate in BAND_RATES}
    known = {rate: estimate for rate, estimate in estimates.items() if estimate.ci_low is not None}
    heights = [estimate.ci_high for estimate in known.values()] + [
        estimate.ci_low for estimate in reversed(known.values())
    ]
    return [*known, *reversed(known)], heights


def _add_cup_ratio(drawn: go.Figure, data: RunData, model: str, cohort: str) -> str:
    """On the photographs that `model` was tested on."""
    tested = data.tested("predictions", model, cohort)
    baseline = data.table("baselines", test_cohort=cohort).dropna(subset="value")
    if baseline.empty:
        return ""

    def make() -> tuple[pd.DataFrame, tuple[np.ndarray, np.ndarray]]:
        measured = tested.merge(usable_ratios(data.table("cup_ratios")), on="image_id")
        return measured, _thinned_curve(data, measured, "ratio")

    rows, (x, y) = data.keep(("ratio curve", model, cohort), make)
    name = f"cup-to-disc ratio: {number(baseline['value'].iloc[0])}"
    drawn.add_scatter(
        x=x, y=y, mode="lines", line={"color": GREY, "width": 2, "dash": "dot"}, name=name, hoverinfo="name"
    )
    if len(rows) == len(tested):
        return ""
    return (
        f" The cup-to-disc ratio was measured on {len(rows):,} of these photographs. The rest have no disc, or were "
        "used to train its segmenter."
    )


def _add_readers(drawn: go.Figure, data: RunData, cohort: str) -> str:
    """Against the label, as the curves are."""
    rows = data.table("reader_metrics", test_cohort=cohort, reference=Reference.LABEL.value)
    if rows.empty:
        return ""
    _mark_readers(drawn, *_roc_points(rows))
    flattered = " That flatters them, since their majority is the label." if rows["flattered"].any() else ""
    return f" Readers stand at their own sensitivity and specificity.{flattered}"


def _roc_points(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """1 − specificity and sensitivity with their intervals, each indexed by reader."""
    up, across = (rows[rows["metric"] == metric].set_index("reader") for metric in ("sensitivity", "specificity"))
    mirrored = {"value": 1 - across["value"], "ci_low": 1 - across["ci_high"], "ci_high": 1 - across["ci_low"]}
    return pd.DataFrame(mirrored), up


def _mark_readers(
    drawn: go.Figure, across: pd.DataFrame, up: pd.DataFrame, named: bool = False, side: float = 1
) -> None:
    """`side` is that of the upper left corner that the axes show."""
    points = np.c_[across["value"] / side, 1 - (1 - up["value"]) / side]
    thin = {"thickness": 1, "color": translucent(GREY, 0.55)}
    for name, symbol, selected in (
        ("readers", "diamond", up.index != MAJORITY),
        ("their majority", "star", up.index == MAJORITY),
    ):
        if selected.any():
            names = [plain(reader) for reader in up.index[selected]]
            drawn.add_scatter(
                x=across["value"][selected].tolist(),
                y=up["value"][selected].tolist(),
                error_x=error_bars(across[selected]) | thin,
                error_y=error_bars(up[selected]) | thin,
                mode="markers+text" if named and symbol == "diamond" else "markers",
                text=names,
                textposition=name_positions(list(up.index[selected]), points[selected]) if named else None,
                marker={"symbol": symbol, "size": 14 if named else 12, "color": "#555", "line": _WHITE_EDGE},
                hovertemplate="%{text}: sensitivity %{y:.2f}, 1 − specificity %{x:.2f}<extra></extra>",
                name=name,
            )
