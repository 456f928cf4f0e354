"""A segmenter's outlines, alone or against another's, and the crops that the classifiers saw."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.figures.segmentation import iou_chart, versus_chart
from dashboard.ui import subgroups
from dashboard.ui.address import Changes
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup, sentences
from dashboard.views.cards import outline_cards
from dashboard.views.classification import metric_tables
from dashboard.views.names import model_label
from dashboard.views.segmentation import discs, outlines
from dashboard.views.tables import selection_name
from pipeline.core.vocabulary import SEGMENTATION


def show(view: View) -> None:
    data = view.data
    if not (pairs := data.pairs("metrics", task=SEGMENTATION)):
        view.answer(*discs.disc_finding(data) or (sentences.missing(data, "segmenters"), ""))
        _crops(view)
        return
    resets = ["versus", *subgroups.PARAMETERS]
    if not (pair := view.pick_pair(pairs, sentences.default_pair(data, SEGMENTATION), "no outlines", resets)):
        return
    model, cohort = pair
    versus = None
    if others := [other for other, on in pairs if on == cohort and other != model]:
        versus = view.pick(
            "Against", "versus", others, cohort if cohort in others else None, partial(model_label, data)
        )
    view.answer(*outlines.outline_finding(data, model, cohort, versus))
    tested, key = outlines.beside(data, model, cohort, versus), outlines.outline_key(data, model, versus)
    chosen = view.chosen_image(tested["image_id"])
    image_id = chosen or tested["image_id"].iloc[0]

    def pick(selection: Mapping[str, Any]) -> Changes:
        picked, its_model = selection["points"][0]["customdata"]
        return {"image": picked, "model": its_model} | ({} if its_model == model else {"versus": model})

    def cards(rows: pd.DataFrame, with_whole: bool = False) -> list[markup.Card]:
        return outline_cards(data, model, rows["image_id"].tolist(), view.case_link, with_whole, versus)

    def against(other: str) -> None:
        view.chart(versus_chart(data, cohort, model, other, image_id), pick)
        view.tables(metric_tables.comparisons(data, SEGMENTATION, test_cohort=cohort))

    def metrics() -> None:
        subgroups.show_subgroups(view, SEGMENTATION, pair, "iou", tested, cards)
        view.tables(metric_tables.metrics(data, SEGMENTATION, test_cohort=cohort))

    left, right = st.columns(2, gap="large")
    with left:
        view.chart(iou_chart(data, cohort, (image_id, model)), pick)
    right.html(
        markup.section("The chosen photograph" if chosen else "Its worst outline")
        + markup.card(cards(tested[tested["image_id"] == image_id], with_whole=True)[0])
        + markup.caption(f"{key} Click a point to see another.")
    )
    st.html(markup.section("All its outlines, the worst first", key))
    models = f"{model}_against_{versus}" if versus else model
    view.gallery(selection_name("outlines", model=models, test_cohort=cohort), tested, cards)
    if versus:
        view.detail("against", "Model against model, photograph by photograph", partial(against, versus), ["versus"])
    view.detail("metrics", "Subgroups, and every metric", metrics, subgroups.PARAMETERS)
    if len(discs.checked_photographs(data)):
        view.detail("crops", "The crops that the classifiers saw", partial(_crops, view), ["crops_page"])


def _crops(view: View) -> None:
    data = view.data
    rows = discs.checked_photographs(data).drop_duplicates("image_id")
    if len(rows):
        st.html(markup.section("Crops for the classifiers", discs.how_cropped(data)))
        view.gallery(
            "crops", rows, lambda page: discs.checked_cards(data, page, view.case_link), turned_by="crops_page"
        )
        view.tables(discs.disc_counts(data))


if __name__ == "__main__":
    run_app()
