"""IoU per photograph, the outlines behind it, and the crops that follow from them."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from dashboard.figures.forest import subgroup_chart
from dashboard.figures.segmentation import iou_chart, versus_chart
from dashboard.ui import widgets
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import Changes, View
from dashboard.views import markup, sentences, table_views
from dashboard.views.cards import crop_cards, outline_cards
from dashboard.views.discs import checked_photographs, disc_counts, how_cropped
from dashboard.views.pictures import OUTLINE_KEY
from pipeline.core.vocabulary import SEGMENTATION, Disc


def show(view: View) -> None:
    data = view.data
    if not data.models(SEGMENTATION):
        st.html(markup.heading("Disc segmentation"))
        widgets.note(sentences.missing(data, "segmenters"))
        _crops(view)
        return
    title, *pickers = st.columns([4, 1.3, 1.3, 1.3], vertical_alignment="bottom")
    cohort, model = view.choose_cohort_and_model(SEGMENTATION, pickers, resets=["versus"])
    if model not in data.tested_models(SEGMENTATION, cohort):
        widgets.note(f"{model} was not tested on {cohort}.")
        return
    metrics = data.metrics(SEGMENTATION, model, cohort)
    tested = data.tested("segmentations", model, cohort).sort_values("iou", kind="stable")
    lost = int(tested["precision"].isna().sum())
    line = f"{sentences.size_of(tested)}; no disc found on {lost:,}. Means, with 95% intervals."
    title.html(markup.heading(f"The {model} segmenter on {cohort}", line))
    st.html(markup.metric_tiles(metrics))

    chosen = view.chosen_image(tested["image_id"])
    image_id = chosen or tested["image_id"].iloc[0]
    others = [other for other in data.tested_models(SEGMENTATION, cohort) if other != model]
    columns = st.columns([1, 1, 1.35] if others else [1, 1], gap="medium")

    def pick(selection: Mapping[str, Any]) -> Changes:
        picked, its_model = selection["points"][0]["customdata"]
        return {"image": picked, "model": its_model} | ({} if its_model == model else {"versus": None})

    with columns[0]:
        view.chart(iou_chart(data, cohort, (image_id, model)), pick)
    if others:
        with pickers[2]:
            versus = view.address.choose("Against", "versus", others, cohort if cohort in others else others[0])
        with columns[1]:
            view.chart(versus_chart(data, cohort, model, versus, image_id), pick)
    with columns[-1]:
        st.html(markup.section("The chosen photograph" if chosen else "The worst photograph"))
        st.html(markup.card(outline_cards(data, model, [image_id], view.case_link, with_whole=True)[0]))
        st.html(markup.caption(f"{OUTLINE_KEY} Click a point to see another."))

    st.html(markup.section("Worst first", OUTLINE_KEY))
    view.gallery(tested, lambda rows: outline_cards(data, model, rows["image_id"].tolist(), view.case_link))
    _crops(view)
    view.chart(subgroup_chart(data, SEGMENTATION, model, cohort, "iou"))
    view.table(table_views.comparisons(data, SEGMENTATION, test_cohort=cohort))
    view.table(table_views.metrics(data, SEGMENTATION, test_cohort=cohort))


def _crops(view: View) -> None:
    """What the classifiers were shown, failures first."""
    data = view.data
    rows = checked_photographs(data).drop_duplicates("image_id")
    if rows.empty:
        return
    view.table(disc_counts(data))
    st.html(markup.section("Crops for the classifiers", how_cropped(data)))

    def cards(page: Any) -> list[markup.Card]:
        lost = page["gradable"].isna() & (page["disc"] == Disc.NOT_FOUND)
        titles = (page["source"] + lost.map({True: "; no disc found", False: ""})).tolist()
        return crop_cards(data, page, titles, view.case_link, with_disc=True)

    view.gallery(rows, cards, name="crops")


if __name__ == "__main__":
    run_app()
