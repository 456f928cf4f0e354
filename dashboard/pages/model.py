"""A user's own model: the pictures that it received, and the stress test."""

import streamlit as st

from dashboard.figures.stress import stress_chart
from dashboard.ui import widgets
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup, supplied


def show(view: View) -> None:
    data, address = view.data, view.address
    if not data.supplied:
        st.html(markup.heading("Your own model"))
        widgets.note("This run tested no model of your own. “fundusgap validate” does, and adds a stress test.")
        return
    title, *pickers = st.columns([5.3, 1.3, 1.3], vertical_alignment="bottom")
    with pickers[0]:
        cohort = address.choose("Tested on", "cohort", data.cohorts)
    with pickers[1]:
        model = address.choose("Model", "model", data.supplied)
    title.html(markup.heading(*supplied.stress_finding(data, model, cohort)))
    checked, was_checked = supplied.reference_check(data, model)
    widgets.note(checked, warning=not was_checked)
    received, changed = supplied.input_cards(data, model, cohort, view.case_link)
    line = f"{supplied.how_fed(data, model)} These are its exact pictures, before their values were scaled."
    st.html(markup.section("What it received", line if received else supplied.how_fed(data, model)))
    st.html(markup.gallery(received))
    if chart := stress_chart(data, model, cohort):
        view.chart(chart)
    st.html(markup.gallery(changed))
    view.table(supplied.stress_table(data, model=model, test_cohort=cohort))


if __name__ == "__main__":
    run_app()
