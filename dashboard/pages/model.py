"""A user's own model: the stress test, and the pictures that it received."""

import streamlit as st

from dashboard.figures.stress import stress_chart
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup, supplied


def show(view: View) -> None:
    data = view.data
    if not data.supplied:
        view.answer("This run tested no model of your own.", "“fundusgap validate” does, and adds a stress test.")
        return
    pairs = data.pairs("stress") or [(model, cohort) for model in data.supplied for cohort in data.cohorts]
    away = next((pair for pair in pairs if pair[1] not in data.trained_on[pair[0]]), pairs[0])
    if not (pair := view.pick_pair(pairs, away, "no stress test, which is made only for a model of your own")):
        return
    model, cohort = pair
    view.answer(*supplied.stress_finding(data, model, cohort))
    checked, was_checked = supplied.reference_check(data, model)
    view.opening.html(markup.note(checked, warning=not was_checked))
    received, changed = supplied.input_cards(data, model, cohort, view.case_link)
    left, right = st.columns([1, 1.1], gap="large")
    with left:
        view.chart(stress_chart(data, model, cohort))
    if changed:
        right.html(markup.section("One photograph after each change") + markup.gallery(changed, most_across=3))
    finding = supplied.guess_finding(data, model, cohort)
    if finding and (guesses := supplied.guess_table(data, model=model, test_cohort=cohort)):
        st.html(markup.note(" ".join(finding), warning=True))
        view.tables(guesses)
    exact = " These are its exact pictures, before their values were scaled." if received else ""
    st.html(markup.section("What it received", supplied.how_fed(data, model) + exact) + markup.gallery(received))
    view.tables_detail(
        "stress", "The stress test in figures", lambda: [supplied.stress_table(data, model=model, test_cohort=cohort)]
    )


if __name__ == "__main__":
    run_app()
