"""Maps for every classifier side by side, and how much of it lies on the disc."""

import pandas as pd
import streamlit as st

from dashboard.figures.forest import attention_chart
from dashboard.ui import widgets
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup, sentences, table_views
from dashboard.views.cards import attention_cards
from pipeline.core.vocabulary import CLASSIFICATION, OCCLUSION, PROTOCOL_THRESHOLD


def show(view: View) -> None:
    data = view.data
    if data.table("attention").empty:
        st.html(markup.heading("Attention"))
        unlabelled = "Maps are measured on labelled photographs, and there are none. The Case page shows those made."
        widgets.note(unlabelled if data.supplied else sentences.missing(data, "maps"))
        return
    title, *pickers = st.columns([4.4, 1.2, 1.2, 1, 1.2], vertical_alignment="bottom")
    cohort, model = view.choose_cohort_and_model(CLASSIFICATION, pickers)
    if data.table("attention", test_cohort=cohort, model=model).empty:
        title.html(markup.heading("Attention"))
        widgets.note(f"{model} has no maps on {cohort}. They are taken for the models without a remedy.")
        return
    with pickers[2]:
        verdict = view.address.choose("Its call", "verdict", ["any", "right", "wrong"])
    with pickers[3]:
        peak = view.address.choose("Its peak", "peak", ["anywhere", "inside", "outside", "unmeasured"])
    mass = data.table("attention", test_cohort=cohort, measure="mass_in_disc", model=model).iloc[0]
    share = "not measured" if pd.isna(mass["value"]) else f"{mass['value']:.0%} of the map is on the disc"
    chance = "" if pd.isna(mass["chance"]) else f"Chance gives {mass['chance']:.0%}. "
    interval = "" if pd.isna(mass["ci_low"]) else f"95% interval {mass['ci_low']:.0%} to {mass['ci_high']:.0%}. "
    left_out = f"Left out: {mass['n_no_disc']:,} with no disc to trust, {mass['n_no_map']:,} with no map."
    title.html(markup.heading(f"{model} on {cohort}: {share}", interval + chance + left_out))
    models = data.tested_models(CLASSIFICATION, cohort, remedied=False)
    width = 7.5 * (1 + len(models))

    def cards(page: pd.DataFrame) -> list[markup.Card]:
        return attention_cards(data, page["image_id"].tolist(), models, view.case_link)

    view.linked_photograph(data.tested("cams", model, cohort), cards, width)
    for column, measure in zip(st.columns(2, gap="large"), ("mass_in_disc", "peak_in_disc"), strict=True):
        with column:
            view.chart(attention_chart(data, cohort, measure))

    threshold = data.default_threshold(model) or PROTOCOL_THRESHOLD
    scores = data.tested("predictions", model, cohort).set_index("image_id")["score"]
    rows = data.tested("cams", model, cohort).join(scores, on="image_id")
    right, inside = (rows["score"] >= threshold) == rows["glaucoma"], rows["peak_in_disc"].astype(float)
    if verdict != "any":
        rows = rows[right == (verdict == "right")]
    if peak != "anywhere":
        rows = rows[{"inside": inside == 1, "outside": inside == 0, "unmeasured": inside.isna()}[peak][rows.index]]
    line = (
        "For the predicted class; yellow is where it weighs most. Below each: its glaucoma score. "
        "A white disc is given, a cyan one predicted."
    )
    if data.map_method(model) == OCCLUSION:
        line = f"{model} has no gradients, so a sample of photographs was mapped by covering each part in turn. "
        line += "Yellow is where that moves the score most, either way. A white disc is given, a cyan one predicted."
    st.html(markup.section(sentences.maps_title(data, models), line))
    view.gallery(rows, cards, per_page=6, width_rem=width)
    view.table(table_views.attention(data, test_cohort=cohort))


if __name__ == "__main__":
    run_app()
