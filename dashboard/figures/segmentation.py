"""IoU, a point a photograph. A point's `customdata` is its image id and its model."""

import zlib

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.style import Chart, figure, plain, thinned, translucent
from dashboard.views.colours import GREY
from dashboard.views.names import model_label, model_phrase
from dashboard.views.run_data import RunData
from dashboard.views.sentences import size_of
from pipeline.core.vocabulary import SEGMENTATION

HEIGHT = 340


def iou_chart(data: RunData, cohort: str, marked: tuple[str, str] | None = None) -> Chart:
    """`marked` is an image id and a model."""
    drawn = figure(HEIGHT, y_title="IoU")
    models = data.tested_models(SEGMENTATION, cohort)
    for place, model in enumerate(models):
        tested, colour = data.tested("segmentations", model, cohort), data.colours[model]
        low, median, high = tested["iou"].quantile([0.25, 0.5, 0.75])
        box = {"x0": place - 0.36, "x1": place + 0.36, "layer": "below"}
        drawn.add_shape(type="rect", y0=low, y1=high, fillcolor=translucent(colour, 0.16), line_width=0, **box)
        drawn.add_shape(type="line", y0=median, y1=median, line={"color": colour, "width": 2}, **box)
        rows, note = thinned(tested, len(models))
        rows = rows.assign(across=[place + _jitter(image_id) for image_id in rows["image_id"]])
        ringed = marked[0] if marked and marked[1] == model else None
        _add_points(drawn, rows, "across", model, colour, ringed)
    names = [plain(model_label(data, model)).replace("trained on ", "trained on<br>") for model in models]
    drawn.update_xaxes(tickvals=list(range(len(models))), ticktext=names, showgrid=False)
    line = f"{size_of(tested)}. Boxes span the middle half.{note}"
    return Chart(f"iou_{cohort}", f"IoU of each photograph, tested on {cohort}", line, drawn)


def versus_chart(data: RunData, cohort: str, model: str, other: str, marked: str | None = None) -> Chart:
    theirs = data.tested("segmentations", other, cohort).set_index("image_id")["iou"].rename("other")
    both = data.tested("segmentations", model, cohort).join(theirs, on="image_id")
    drawn = figure(HEIGHT, f"IoU, {model_label(data, other)}", f"IoU, {model_label(data, model)}")
    lowest = max(-0.02, both[["iou", "other"]].min().min() - 0.02)
    drawn.add_shape(
        type="line", x0=lowest, y0=lowest, x1=1, y1=1, line={"color": GREY, "dash": "dash", "width": 1}, layer="below"
    )
    rows, note = thinned(both)
    _add_points(drawn, rows, "other", model, data.colours[model], marked)
    better = f"{(both['iou'] > both['other']).sum():,} of {len(both):,} photographs"
    line = f"Above the line, {model_phrase(data, model, SEGMENTATION)} is the better: on {better}.{note}"
    return Chart(f"iou_{model}_against_{other}_{cohort}", f"Two segmenters, tested on {cohort}", line, drawn)


def _add_points(drawn: go.Figure, rows: pd.DataFrame, x: str, model: str, colour: str, marked: str | None) -> None:
    drawn.add_scatter(
        x=rows[x].to_numpy(),
        y=rows["iou"].to_numpy(),
        mode="markers",
        marker={"color": translucent(colour, 0.8), "size": 9 if len(rows) < 200 else 5},
        unselected={"marker": {"opacity": 1}},
        customdata=np.column_stack([rows["image_id"].to_numpy(object), np.full(len(rows), model, object)]),
        hovertemplate="IoU %{y:.3f}<extra></extra>",
        showlegend=False,
    )
    for row in rows[rows["image_id"] == marked].to_dict("records"):
        ring = {"xsizemode": "pixel", "ysizemode": "pixel", "x0": -9, "x1": 9, "y0": -9, "y1": 9}
        drawn.add_shape(
            type="circle", xanchor=row[x], yanchor=row["iou"], line={"color": GREY, "width": 2.5}, layer="below", **ring
        )


def _jitter(image_id: str) -> float:
    """A point's offset, which is the same for a photograph under every model."""
    return 0.6 * (zlib.crc32(image_id.encode()) / 2**32 - 0.5)
