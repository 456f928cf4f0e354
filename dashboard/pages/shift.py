"""t-SNE maps, the photographs in any region of them, spread, and distances beside their null."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.figures.shift import add_lasso, add_thumbnails, distance_chart, spread_chart, tsne_chart
from dashboard.ui import widgets
from dashboard.ui.lasso import inside, lasso_polygon, lasso_text
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import Changes, View
from dashboard.views import markup, sentences, table_views
from dashboard.views.cards import crop_cards
from dashboard.views.colouring import coloured, colouring_name, colourings
from pipeline.core.vocabulary import SPLITS
from pipeline.core.wording import metric_name, number

CARDS = 6
CARD_REM = 8.5


def show(view: View) -> None:
    data, address = view.data, view.address
    spaces = data.table("spaces").set_index("space")
    if spaces.empty:
        st.html(markup.heading("Shift"))
        widgets.note(sentences.missing(data, "features"))
        return
    title = st.container()
    pickers = st.columns([2.4, 1.3, 1, 1])
    of_model = spaces.index[spaces["model"] == address.asked.get("model")]
    with pickers[0]:
        default = of_model[0] if len(of_model) else None
        space = address.choose(
            "Features",
            "space",
            spaces.index.tolist(),
            default,
            spaces["title"].get,
            resets=["colour", "lasso", "image"],
        )
    with pickers[1]:
        colouring = address.choose(
            "Coloured by", "colour", colourings(data, spaces.at[space, "task"]), shown=colouring_name
        )
    with pickers[2]:
        split = address.choose("Split", "split", ["all", *SPLITS], resets=["image"])
    with pickers[3]:
        style = address.choose("Drawn as", "style", ["points", "thumbnails"])
    title.html(markup.heading(*sentences.shift_finding(data, space)))
    if data.points(space).empty:
        widgets.note("There are too few photographs here for a t-SNE map.")
    else:
        _map(view, space, colouring, split, style)
    _distances(view, space)
    with st.columns([1, 3])[0]:
        grouping = address.choose("Spread by", "spread", ["source", "cohort", "cohort and split"])
    for column, name in zip(st.columns(2, gap="large"), ("features", "tsne"), strict=True):
        with column:
            view.chart(spread_chart(data, space, grouping, name))
    view.table(table_views.shift(data, space=space))
    view.table(table_views.spread(data, space=space))


def _map(view: View, space: str, colouring: str, split: str, style: str) -> None:
    data, address = view.data, view.address
    points, colours = coloured(data, space, colouring, split)
    chart = tsne_chart(points, colours, "tsne", "t-SNE")
    if style == "thumbnails":
        add_thumbnails(chart.figure, data, points, colours, whole=":whole" in space)
    chosen = None
    if "lasso" in address.asked:
        polygon = lasso_polygon(address.asked["lasso"])
        address.selected["lasso"] = address.asked["lasso"]
        add_lasso(chart.figure, polygon)
        chosen = points[inside(polygon, points["x"].to_numpy(), points["y"].to_numpy())].dropna(subset="level")
    elif image_id := view.chosen_image(points["image_id"]):
        chosen = points[points["image_id"] == image_id]

    def cards(page: pd.DataFrame) -> list[markup.Card]:
        titles = [", ".join(row.dropna().unique()) for _, row in page[["cohort", "label", "level"]].iterrows()]
        return crop_cards(data, page, titles, view.case_link)

    left, right = st.columns([1.5, 1], gap="medium")
    with left:
        view.chart(chart, _pick, lasso=True)
    with right:
        if chosen is None:
            st.html(markup.section("A few at random", "Draw a lasso, or click a point, to see others."))
            st.html(markup.gallery(cards(_few_of_each(points)), CARD_REM, most_across=3))
            return
        counts = ", ".join(f"{count:,} {level}" for level, count in chosen["level"].value_counts().items())
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.html(markup.section("Chosen photographs", counts))
            st.button("Clear", type="tertiary", on_click=partial(address.change, {"lasso": None, "image": None}))
        view.gallery(chosen.drop_duplicates("image_id"), cards, per_page=CARDS, width_rem=CARD_REM)


def _few_of_each(points: pd.DataFrame) -> pd.DataFrame:
    shuffled = points.dropna(subset="level").drop_duplicates("image_id").sample(frac=1, random_state=0)
    return shuffled.assign(turn=shuffled.groupby("level").cumcount()).sort_values(["turn", "level"]).head(CARDS)


def _pick(selection: Mapping[str, Any]) -> Changes:
    if selection["lasso"]:
        return {"lasso": lasso_text(selection["lasso"][-1]["x"], selection["lasso"][-1]["y"]), "image": None}
    return {"image": selection["points"][0]["customdata"][0], "lasso": None}


def _distances(view: View, space: str) -> None:
    data = view.data
    with st.columns([1, 3])[0]:
        options = ["wasserstein_features", "wasserstein_tsne", "classifier_auroc"]
        statistic = view.address.choose("Distance", "statistic", options, shown=metric_name)
    left, right = st.columns(2, gap="large")
    rows = data.table("shift", space=space, statistic=statistic, contrast="cohorts")
    with left:
        if rows.empty:
            widgets.note("These features cover one cohort, so there is no distance between cohorts.")
        else:
            st.html(markup.section("Cohort against cohort", "Each distance, above what chance gives."))
            cells = {
                (row.group_a, row.group_b): (
                    number(row.value, 2),
                    f"chance {number(row.null_mean, 2)}"
                    + f", {sentences.stated_p(row.p_value)}" * bool(pd.notna(row.p_value)),
                )
                for row in rows.itertuples()
            }
            st.html(markup.pair_matrix([name for name in data.cohorts if any(name in pair for pair in cells)], cells))
    with right:
        if chart := distance_chart(data, space, statistic):
            view.chart(chart)


if __name__ == "__main__":
    run_app()
