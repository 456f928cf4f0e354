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
from dashboard.views.pictures import OUTLINE_KEY
from pipeline.core.problems import counted
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, TEST, VALIDATION, DiscOrigin
from pipeline.core.wording import number


def show(view: View) -> None:
    data = view.data
    if not data.models(SEGMENTATION):
        st.html(markup.heading("Disc segmentation"))
        widgets.note(sentences.missing(data, "segmenters"))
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
    """What the classifiers were shown where no mask was given, failures first."""
    data = view.data
    rows = data.members(CLASSIFICATION).drop_duplicates("image_id").join(data.crops(), on="image_id")
    rows = rows[rows["disc_origin"] != DiscOrigin.GIVEN]
    if rows.empty:
        return
    lost = rows["disc_origin"] == DiscOrigin.NOT_FOUND
    checks = data.table("crop_checks").merge(data.members(SEGMENTATION).drop_duplicates("image_id"), on="image_id")
    by_split = checks.groupby("split")["iou"].mean()
    line = (
        f"The {data.run.meta['cropper']} segmenter was best on validation, and outlined the "
        f"{counted(len(rows), 'photograph')} without a mask. It found no disc on {lost.sum():,}, which come first. "
        "Given only the crop of a held-out photograph, its IoU is "
        f"{number(by_split.get(VALIDATION))} on validation and {number(by_split.get(TEST))} on test."
    )
    st.html(markup.section("Crops for the classifiers", line))

    def cards(page: Any) -> list[markup.Card]:
        titles = [f"{row.source}: disc {row.disc_origin}" for row in page.itertuples()]
        return crop_cards(data, page, titles, view.case_link, with_disc=True)

    view.gallery(rows.iloc[(~lost).argsort(kind="stable")], cards, name="crops")


if __name__ == "__main__":
    run_app()
