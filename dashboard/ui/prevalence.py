"""The slider for the prevalence at which referrals and misses are counted."""

from functools import partial

import streamlit as st

from dashboard.ui.address import Gone
from dashboard.ui.widgets import View
from pipeline.core.screening_terms import percent, stated_percent
from pipeline.tables.cells import as_number

SAMPLE = "sample"
# Finer where screening happens. A slider in even steps would crowd that range into its first tenth.
PREVALENCES = [step / 1000 for step in (1, 2, *range(5, 100, 5), *range(100, 200, 10), *range(200, 901, 50))]


def pick_prevalence(view: View, sample: float | None) -> float | None:
    """None for the selected cohort's own, which is `sample`."""
    stated = view.data.run.description.screening.prevalence
    default = SAMPLE if stated is None else str(stated)
    asked = view.address.asked.get("prevalence", default)
    prevalence = as_number(asked)
    if asked != SAMPLE and (prevalence is None or not 0 < prevalence < 1):
        raise Gone("prevalence", asked)
    view.address.selected["prevalence"] = selected = SAMPLE if prevalence is None else str(prevalence)
    stops = {str(share): share for share in (*PREVALENCES, stated, prevalence) if share} | {SAMPLE: sample or 0}
    st.session_state["prevalence"] = selected
    whose = "cohort’s" if view.address.selected["cohort"] in view.data.phases else "sample’s"
    with view.pickers:
        st.select_slider(
            "Prevalence",
            sorted(stops, key=stops.__getitem__),
            format_func=lambda stop: f"{whose} {percent(sample)}" if stop == SAMPLE else stated_percent(stops[stop]),
            key="prevalence",
            on_change=lambda: view.address.change({"prevalence": st.session_state["prevalence"]}),
        )
        st.button("Reset", disabled=selected == default, on_click=partial(view.address.change, {"prevalence": default}))
    return prevalence
