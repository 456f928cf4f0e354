"""Maps for every classifier side by side, and how much of them lies on the disc."""

import pandas as pd
import streamlit as st

from dashboard.figures.forest import attention_chart
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import attention, markup, sentences
from dashboard.views.attention import CALLS, MEASURE_NAMES, PEAKS
from dashboard.views.cards import attention_cards
from dashboard.views.tables import selection_name
from pipeline.core.vocabulary import CLASSIFICATION

PICTURE_REM = 8


def show(view: View) -> None:
    data = view.data
    if not (pairs := data.pairs("attention")):
        view.answer(*attention.no_maps(data))
        return
    lacking = "no maps, which are made only for models without a remedy"
    if not (pair := view.pick_pair(pairs, sentences.default_pair(data, CLASSIFICATION), lacking)):
        return
    model, cohort = pair
    call = "any"
    if threshold := data.threshold_in_use(model):
        call = view.pick(f"Its call at {threshold} is", "verdict", CALLS, shown=CALLS.__getitem__)
    peak = view.pick("Its map peaks", "peak", PEAKS, shown=PEAKS.__getitem__)
    view.answer(*attention.attention_finding(data, model, cohort))
    models = list(dict.fromkeys([model, *(candidate for candidate, on in pairs if on == cohort)]))
    width = PICTURE_REM * (1 + len(models))

    def cards(page: pd.DataFrame) -> list[markup.Card]:
        return attention_cards(data, page["image_id"].tolist(), models, view.case_link)

    def measures() -> None:
        view.charts(*(attention_chart(data, cohort, measure) for measure in MEASURE_NAMES))
        view.tables(attention.attention(data, test_cohort=cohort))

    view.linked_photograph(data.tested("cams", model, cohort), cards, width)
    st.html(markup.section(attention.maps_title(data, models), attention.maps_line(data, models)))
    name = selection_name("maps", model=model, test_cohort=cohort, call=f"{call}_call", peak=f"peak_{peak}")
    view.gallery(name, attention.mapped_photographs(data, model, cohort, call, peak), cards, 6, width)
    view.detail("measures", "Every classifier’s share on the disc, beside chance", measures)


if __name__ == "__main__":
    run_app()
