"""t-SNE maps and the photographs in any region of them, and on request distances and spread."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from dashboard.figures.shift import add_lasso, add_thumbnails, distance_chart, spread_chart, tsne_chart
from dashboard.ui import widgets
from dashboard.ui.address import Changes, Gone
from dashboard.ui.lasso import inside, lasso_polygon, lasso_text
from dashboard.ui.points import opening_cases
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup, sentences
from dashboard.views.cards import crop_cards
from dashboard.views.folds import fold_count
from dashboard.views.shift import distances as shift
from dashboard.views.shift.colouring import coloured, colouring_line, colouring_name, colourings, splits_of
from dashboard.views.tables import selection_name
from pipeline.core.vocabulary import CLASSIFICATION, SPLITS
from pipeline.core.wording import metric_name

CARDS = 6
CARD_REM = 8.5
NO_SELECTION = dict.fromkeys(["lasso", "hidden", "image"])


def show(view: View) -> None:
    data = view.data
    spaces = data.table("spaces").set_index("space")
    if spaces.empty:
        view.answer(sentences.missing(data, "features"))
        return
    default = next(iter(spaces.index[spaces["model"] == view.address.asked.get("model")]), None)
    resets = ["colour", "split", *NO_SELECTION]
    space = view.pick("As seen by", "space", spaces.index, default, partial(shift.space_name, data), resets)
    options = colourings(data, spaces.at[space, "task"])
    colouring = view.pick("Coloured by", "colour", options, shown=partial(colouring_name, data), resets=["hidden"])
    splits = [name for name in SPLITS if (splits_of(data, space) == name).any()]
    is_folded = fold_count(data) and spaces.at[space, "task"] == CLASSIFICATION
    split = view.pick("Split, in the first fold" if is_folded else "Split", "split", ["all", *splits], resets=["image"])
    style = view.pick("Drawn as", "style", ["points", "thumbnails"])
    view.answer(*shift.shift_finding(data, space))
    if line := colouring_line(data, colouring):
        view.opening.html(markup.caption(line))
    if data.points(space).empty:
        widgets.note("There are too few photographs here for a t-SNE map.")
    else:
        _map(view, space, *coloured(data, space, colouring, split), thumbnails=style == "thumbnails")
    view.detail(
        "distances", "Distances between cohorts, beside chance", partial(_distances, view, space), ["statistic"]
    )
    view.detail("spread", "How varied each group is", partial(_spread, view, space), ["spread"])


def _map(view: View, space: str, points: pd.DataFrame, colours: dict[str, str], thumbnails: bool) -> None:
    data, address = view.data, view.address
    hidden = _hidden_levels(view, list(colours))
    chart = tsne_chart(points, colours, "tsne", "A t-SNE map of the photographs", hidden)
    shown = points[points["level"].notna() & ~points["level"].isin(hidden)]
    if thumbnails and len(shown):
        add_thumbnails(chart.figure, data, shown, colours, whole=":whole" in space)
    chosen = None
    if "lasso" in address.asked:
        polygon = lasso_polygon(address.asked["lasso"])
        address.selected["lasso"] = address.asked["lasso"]
        add_lasso(chart.figure, polygon)
        chosen = shown[inside(polygon, shown["x"].to_numpy(), shown["y"].to_numpy())]
    elif image_id := view.chosen_image(points["image_id"]):
        chosen = points[points["image_id"] == image_id]

    def cards(page: pd.DataFrame) -> list[markup.Card]:
        titles = [", ".join(row.dropna().unique()) for _, row in page[["cohort", "label", "level"]].iterrows()]
        return crop_cards(data, page, titles, view.case_link)

    left, right = st.columns([1.4, 1], gap="medium")
    with left, opening_cases():
        view.chart(chart, partial(_lassoed, chart.figure), lasso=True)
    with right:
        if chosen is None:
            st.html(markup.section("A few at random", "Draw around points to see them here, or click one to open it."))
            st.html(markup.gallery(cards(_few_of_each(shown)), CARD_REM, most_across=3))
            return
        counts = ", ".join(f"{count:,} {level}" for level, count in chosen["level"].value_counts().items())
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.html(markup.section("Chosen photographs", counts))
            st.button("Clear", type="tertiary", on_click=partial(address.change, NO_SELECTION))
        view.gallery(selection_name("chosen", space=space), chosen.drop_duplicates("image_id"), cards, CARDS, CARD_REM)


def _hidden_levels(view: View, levels: list[str]) -> list[str]:
    """The levels that the address hides. It gives them by their places in the legend."""
    if not (asked := view.address.asked.get("hidden")):
        return []
    by_place = {str(place): level for place, level in enumerate(levels)}
    if not by_place.keys() >= set(asked.split("_")):
        raise Gone("hidden", asked)
    view.address.selected["hidden"] = asked
    return [by_place[place] for place in asked.split("_")]


def _lassoed(figure: go.Figure, selection: Mapping[str, Any]) -> Changes:
    """The browser does not say what its legend hides, but it selects no point of such a level."""
    x, y = (selection["lasso"][-1][axis] for axis in "xy")
    selected = {point["curve_number"] for point in selection["points"]}
    hidden = [
        str(trace.meta)
        for place, trace in enumerate(figure.data)
        if trace.meta is not None and place not in selected
        if trace.visible == "legendonly" or inside(np.column_stack([x, y]), trace.x, trace.y).any()
    ]
    return {"lasso": lasso_text(x, y), "hidden": "_".join(hidden) or None, "image": None}


def _few_of_each(points: pd.DataFrame) -> pd.DataFrame:
    shuffled = points.drop_duplicates("image_id").sample(frac=1, random_state=0)
    return shuffled.assign(turn=shuffled.groupby("level").cumcount()).sort_values(["turn", "level"]).head(CARDS)


def _distances(view: View, space: str) -> None:
    data = view.data
    options = ["wasserstein_features", "wasserstein_tsne", "classifier_auroc"]
    statistic = view.address.choose("Distance", "statistic", options, shown=metric_name)
    left, right = st.columns(2, gap="large")
    if matrix := shift.cohort_distances(data, space, statistic):
        left.html(markup.section("Cohort against cohort", "Each distance, and below it what chance gives.") + matrix)
    else:
        left.html(markup.note("These features cover one cohort, so there is no distance between cohorts."))
    with right:
        view.chart(distance_chart(data, space, statistic))
    view.tables(shift.distances(data, space=space))


def _spread(view: View, space: str) -> None:
    grouping = view.address.choose("Grouped by", "spread", ["source", "cohort", "cohort and split"])
    view.charts(*(spread_chart(view.data, space, grouping, name) for name in ("features", "tsne")))
    view.tables(shift.spread(view.data, space=space))


if __name__ == "__main__":
    run_app()
