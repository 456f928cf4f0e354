"""t-SNE maps, spread, and distances beside their null. A point's `customdata` is its image id."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from PIL import ImageOps

from dashboard.figures.style import SYMBOLS, Chart, error_bars, figure, label_rows, plain, thinned, translucent
from dashboard.views.colours import COLOURS, GREY
from dashboard.views.markup import data_address
from dashboard.views.pictures import Pictures, as_jpeg, outlined
from dashboard.views.run_data import RunData
from dashboard.views.sentences import size_of
from pipeline.core.wording import metric_name

THUMBNAILS_ACROSS = 11
HEIGHT = 400
THUMBNAILS_HEIGHT = 720


def tsne_chart(
    points: pd.DataFrame, colours: Mapping[str, str], name: str, title: str, hidden: Collection[str] = ()
) -> Chart:
    """`points` has a `level` to colour by; those without one are grey. A trace's `meta` is its level's place."""
    drawn = figure(HEIGHT)
    rows, note = thinned(points)
    groups: list[tuple[str, pd.DataFrame, dict[str, Any], dict[str, Any]]]
    groups = [("other splits", rows[rows["level"].isna()], {"color": translucent(GREY, 0.25)}, {})]
    for place, (level, colour) in enumerate(colours.items()):
        style: dict[str, Any] = {
            "color": translucent(colour, 0.8),
            "symbol": SYMBOLS[(place + place // len(COLOURS)) % len(SYMBOLS)],
        }
        options: dict[str, Any] = {"meta": place, "visible": "legendonly" if level in hidden else True}
        groups.append((f"{level} ({(points['level'] == level).sum():,})", rows[rows["level"] == level], style, options))
    for label, group_rows, style, options in groups:
        if len(group_rows):
            drawn.add_scatter(
                x=group_rows["x"].to_numpy(),
                y=group_rows["y"].to_numpy(),
                mode="markers",
                marker=style | {"size": 8 if len(rows) < 800 else 6},
                customdata=group_rows[["image_id"]].to_numpy(object),
                name=plain(label),
                hoverinfo="name",
                hoverlabel={"namelength": -1},
                **options,
            )
    bare = {"showticklabels": False, "showgrid": False}
    drawn.update_xaxes(**bare).update_yaxes(**bare, scaleanchor="x").update_layout(showlegend=True)
    line = (
        f"{size_of(points.drop_duplicates('image_id'))}. "
        f"Near points look alike to the network; the distance between clusters means little.{note}"
    )
    return Chart(name, title, line, drawn)


def add_thumbnails(
    drawn: go.Figure, data: RunData, points: pd.DataFrame, colours: Mapping[str, str], whole: bool
) -> None:
    """On a grid, each cell showing the coloured photograph nearest its middle, framed in its colour."""
    side = max(np.ptp(points["x"]), np.ptp(points["y"])) / THUMBNAILS_ACROSS
    rows = points.dropna(subset="level")
    rows = rows.assign(cell_x=(rows["x"] / side).round() * side, cell_y=(rows["y"] / side).round() * side)
    rows = rows.assign(off=np.hypot(rows["x"] - rows["cell_x"], rows["y"] - rows["cell_y"]))
    rows = rows.sort_values("off").drop_duplicates(["cell_x", "cell_y"])
    pictures = Pictures(data.run, rows["image_id"])
    photographs = pictures.rows("pictures", ["image_id", "photograph"]) if whole else {}
    images, pictured = [], []
    for row in rows.itertuples():
        picture = (
            outlined(photographs.get(row.image_id, {}).get("photograph")) if whole else pictures.crop(row.image_id, 64)
        )
        if picture is not None:
            framed = ImageOps.expand(ImageOps.pad(picture, (64, 64)), 5, colours[row.level])
            place = {
                "x": row.cell_x,
                "y": row.cell_y,
                "sizex": side * 0.98,
                "sizey": side * 0.98,
                "xref": "x",
                "yref": "y",
            }
            images.append(place | {"source": data_address(as_jpeg(framed)), "xanchor": "center", "yanchor": "middle"})
            pictured.append(row.Index)
    if images:
        _make_clickable(drawn, rows.loc[pictured], side)
        drawn.update_layout(images=images, height=THUMBNAILS_HEIGHT)
        drawn.update_xaxes(range=[points["x"].min() - side, points["x"].max() + side])
        drawn.update_yaxes(range=[points["y"].min() - side, points["y"].max() + side])


def _make_clickable(drawn: go.Figure, thumbnails: pd.DataFrame, side: float) -> None:
    """An image takes no click, and the points below it are of other photographs. So each gets an invisible square."""
    drawn.update_traces(hoverinfo="skip").update_layout(barmode="overlay")
    drawn.add_bar(
        x=thumbnails["cell_x"].tolist(),
        base=(thumbnails["cell_y"] - side / 2).tolist(),
        y=[side] * len(thumbnails),
        width=side,
        opacity=0,
        customdata=thumbnails[["image_id"]].to_numpy(object),
        hovertext=[plain(path) for path in thumbnails["path"]],
        hoverinfo="text",
        showlegend=False,
    )


def add_lasso(drawn: go.Figure, polygon: np.ndarray) -> None:
    path = "M" + "L".join(f"{x},{y}" for x, y in polygon) + "Z"
    drawn.add_shape(type="path", path=path, line={"color": GREY, "dash": "dot", "width": 2}, layer="below")


def spread_chart(data: RunData, space: str, grouping: str, column: str) -> Chart:
    rows = data.table("spread", space=space, grouping=grouping)
    where = {"tsne": "in the t-SNE plane", "features": "in feature space"}[column]
    drawn = figure(0, "Spread")
    cohorts = [name.rpartition("/")[0] if grouping == "cohort and split" else name for name in rows["group_name"]]
    colours = GREY if grouping == "source" else [data.colours[cohort] for cohort in cohorts]
    drawn.add_bar(
        x=rows[column].tolist(),
        y=list(range(len(rows))),
        orientation="h",
        marker_color=colours,
        hovertemplate="%{x:.3g}<extra></extra>",
    )
    label_rows(drawn, (f"{row.group_name} (n = {row.n_images:,})" for row in rows.itertuples()))
    line = "A longer bar is a more varied group: it is the trace of the covariance." + (
        " The whole map has 1; t-SNE evens out density." if column == "tsne" else ""
    )
    return Chart(f"spread_{space}_{grouping}_{column}", f"Spread {where}", line, drawn)


def distance_chart(data: RunData, space: str, statistic: str) -> Chart | None:
    rows = data.table("shift", space=space, statistic=statistic).dropna(subset="value")
    if rows.empty:
        return None
    drawn = figure(0, "AUROC" if statistic == "classifier_auroc" else "Distance").update_layout(showlegend=True)
    places = list(range(len(rows)))
    drawn.add_bar(
        x=rows["value"].tolist(), y=places, orientation="h", name="observed", marker_color=GREY, opacity=0.5, width=0.6
    )
    mark = {"symbol": "line-ns", "size": 20, "line": {"color": COLOURS[4], "width": 4}}
    if statistic == "classifier_auroc":
        drawn.update_traces(error_x=error_bars(rows) | {"color": GREY})
        chance, name = rows["null_mean"], "chance"
        line = "Two groups can be told apart where the whole 95% interval lies past the mark."
    else:
        chance, name = rows["null_high"], "95th percentile of chance"
        line = "Two samples of one population lie apart too, but their bar passes the mark only one time in twenty."
    drawn.add_scatter(x=chance.tolist(), y=places, mode="markers", marker=mark, name=name)
    label_rows(
        drawn, (f"{row.group_a} and {row.group_b} (n = {row.n_a:,} and {row.n_b:,})" for row in rows.itertuples())
    )
    return Chart(f"{statistic}_{space}", f"{metric_name(statistic)}, beside chance", line, drawn)
