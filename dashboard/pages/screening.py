"""Whom a model would refer and miss at the viewer's prevalence, and whether that meets the goals."""

from functools import partial

import streamlit as st

from dashboard.figures.screening import decision_chart, fairness_chart, thousand_chart
from dashboard.ui import widgets
from dashboard.ui.address import Gone
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup, screening_sentences, screening_tables, sentences
from dashboard.views.screening_data import ScreeningData, Selection, screening_of
from pipeline.core.screening_terms import Handling, Unit, percent, stated_percent
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.tables.cells import as_number

SAMPLE = "sample"
# Finer where screening happens. A slider in even steps would crowd that range into its first tenth.
PREVALENCES = [step / 1000 for step in (1, 2, *range(5, 100, 5), *range(100, 200, 10), *range(200, 901, 50))]


def show(view: View) -> None:
    data = view.data
    if not data.tested_cohorts(CLASSIFICATION):
        st.html(markup.heading("Screening"))
        unlabelled = "No test photograph has a label, so nobody can be counted as found or missed."
        widgets.note(unlabelled if data.models(CLASSIFICATION) else sentences.missing(data, "classifiers"))
        return
    opening, controls = st.container(gap="xsmall"), st.columns([1.2, 1.2, 1, 1.1, 3], vertical_alignment="bottom")
    cohort, model = view.choose_cohort_and_model(CLASSIFICATION, controls[:2])
    screening = screening_of(data)
    if (model, cohort) not in screening.screened:
        opening.html(markup.heading("Screening", f"{model} was not tested on {cohort}."))
        return
    with controls[2]:
        unit = Unit(view.address.choose("By", "unit", [each.value for each in Unit]))
    with controls[3]:
        handling = Handling(view.address.choose("Ungradables", "ungradable", [each.value for each in Handling]))
    with controls[4]:
        sample = screening.screened[model, cohort].referrals(unit, handling).prevalence.estimate.value
        chosen = Selection(model, cohort, _prevalence(view, screening, sample), unit, handling)
    headline, paragraph = screening_sentences.answer(screening, chosen)
    opening.html(markup.heading(headline) + markup.note(paragraph))
    for caveat in screening_sentences.caveats(screening, chosen):
        widgets.note(caveat, warning=True)

    left, right = st.columns(2, gap="large")
    with left:
        if chart := thousand_chart(screening, chosen):
            view.chart(chart)
    with right:
        if chart := decision_chart(screening, chosen):
            view.chart(chart)
            view.download("decision_curve", screening.decision_curve(chosen))
    has_threshold = screening.screened[model, cohort].threshold is not None
    if has_threshold:
        _goals(screening, chosen)
    for table in (screening_tables.accuracy, screening_tables.at_prevalence, screening_tables.verdicts):
        view.table(table(screening, chosen))
    left, right = st.columns(2, gap="large")
    with left:
        view.table(screening_tables.two_by_two(screening, chosen))
    with right:
        view.table(screening_tables.ungradable_rates(screening, chosen))
    if has_threshold:
        st.html(markup.section("Fairness") + markup.note(screening_sentences.fairness_finding(screening, chosen)))
    if chart := fairness_chart(screening, chosen):
        view.chart(chart)
    view.table(screening_tables.fairness(screening, chosen))


def _prevalence(view: View, screening: ScreeningData, sample: float | None) -> float | None:
    """None for the sample's."""
    stated = screening.settings.prevalence
    own = SAMPLE if stated is None else str(stated)
    asked = view.address.asked.get("prevalence", own)
    prevalence = as_number(asked)
    if asked != SAMPLE and (prevalence is None or not 0 < prevalence < 1):
        raise Gone("prevalence", asked)
    view.address.selected["prevalence"] = selected = SAMPLE if prevalence is None else str(prevalence)
    stops = {str(each): each for each in (*PREVALENCES, stated, prevalence) if each} | {SAMPLE: sample or 0}
    st.session_state["prevalence"] = selected
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.select_slider(
            "Prevalence",
            sorted(stops, key=stops.__getitem__),
            format_func=lambda stop: f"sample’s {percent(sample)}" if stop == SAMPLE else stated_percent(stops[stop]),
            key="prevalence",
            on_change=lambda: view.address.change({"prevalence": st.session_state["prevalence"]}),
        )
        st.button("Reset", disabled=selected == own, on_click=partial(view.address.change, {"prevalence": own}))
    return prevalence


def _goals(screening: ScreeningData, chosen: Selection) -> None:
    if findings := list(screening_sentences.goal_findings(screening, chosen)):
        primary = (chosen.unit, chosen.handling) == (Unit.PATIENT, Handling.REFERRED)
        line = "" if primary else "This is a second analysis. The primary one is by patient, with ungradables referred."
        st.html(markup.section("Is it good enough?", line) + markup.findings(findings))
    else:
        line = (
            "No goal applies to this model on this cohort. Set goals before you see results, with --min-sensitivity, "
            "--min-specificity or --margin."
        )
        st.html(markup.section("Is it good enough?", line))


if __name__ == "__main__":
    run_app()
