"""Whom a model would refer and miss at the viewer's prevalence, and whether that meets the goals."""

from functools import partial

import streamlit as st

from dashboard.figures.screening import decision_chart, fairness_chart, thousand_chart, trade_off_chart
from dashboard.ui.address import Gone
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup, sentences
from dashboard.views.screening import sentences as screening_sentences
from dashboard.views.screening import tables as screening_tables
from dashboard.views.screening import targets
from dashboard.views.screening.fairness import fairness_finding
from dashboard.views.screening_data import ScreeningData, Selection, screening_of
from pipeline.core.screening_terms import Handling, Unit, percent, stated_percent
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.tables.cells import as_number

SAMPLE = "sample"
# Finer where screening happens. A slider in even steps would crowd that range into its first tenth.
PREVALENCES = [step / 1000 for step in (1, 2, *range(5, 100, 5), *range(100, 200, 10), *range(200, 901, 50))]


def show(view: View) -> None:
    data = view.data
    if not (pairs := data.pairs("metrics", task=CLASSIFICATION)):
        view.answer(*sentences.nothing_classified(data))
        return
    if not (pair := view.pick_pair(pairs, sentences.default_pair(data, CLASSIFICATION), "no test result")):
        return
    screening = screening_of(data)
    phases = data.phases.get(pair[1])
    primary = Unit.PHOTOGRAPH if phases and phases.by_photograph else Unit.PATIENT
    unit = Unit(view.pick("Counted by", "unit", [choice.value for choice in Unit], primary.value))
    handling = Handling(view.pick("Ungradables are", "ungradable", [way.value for way in screening.handlings(*pair)]))
    sample = screening.screened[pair].referrals(unit, handling).prevalence.estimate.value
    chosen = Selection(*pair, _prevalence(view, screening, sample), unit, handling)
    headline, paragraph = screening_sentences.answer(screening, chosen)
    view.answer(headline)
    view.opening.html(markup.warnings(screening_sentences.caveats(screening, chosen)))
    left, right = st.columns([1.15, 1], gap="large")
    if chart := thousand_chart(screening, chosen):
        with left:
            view.chart(chart)
    (right if chart else left).html(markup.section("Where these figures come from") + markup.paragraph(paragraph))
    if findings := targets.findings(screening, chosen):
        paragraphs = "".join(markup.paragraph(" ".join(finding)) for finding in findings)
        st.html(markup.section("Which threshold suits this clinic?") + paragraphs)
        view.chart(trade_off_chart(screening, chosen))
        view.tables(targets.chosen_table(screening, chosen))
    if screening.screened[pair].threshold is not None:
        st.html(
            markup.section("Is it good enough?", screening_sentences.goals_line(screening, chosen))
            + markup.findings(screening_sentences.goal_findings(screening, chosen))
        )
        view.detail("fairness", "Does it serve subgroups alike?", partial(_fairness, view, screening, chosen))
    if not findings:
        view.detail("trade_off", "What would another threshold do?", partial(_trade_off, view, screening, chosen))
    view.detail("decision", "The decision curve", partial(_decision, view, screening, chosen))
    view.tables_detail(
        "tables",
        "The counts and rates as tables",
        lambda: [table(screening, chosen) for table in screening_tables.RESULTS],
    )


def _prevalence(view: View, screening: ScreeningData, sample: float | None) -> float | None:
    """None for the sample's."""
    stated = screening.settings.prevalence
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


def _trade_off(view: View, screening: ScreeningData, chosen: Selection) -> None:
    chart = trade_off_chart(screening, chosen)
    view.chart(chart)
    st.html(markup.note(targets.HOW_TO_CHOOSE if chart else targets.NO_TRADE_OFF))


def _decision(view: View, screening: ScreeningData, chosen: Selection) -> None:
    if chart := decision_chart(screening, chosen):
        view.chart(chart)
        view.download(chart.name, screening.decision_curve(chosen))
    else:
        st.html(markup.note("There is no decision curve: that takes a threshold, and enough patients of each label."))


def _fairness(view: View, screening: ScreeningData, chosen: Selection) -> None:
    st.html(markup.note(fairness_finding(screening, chosen)))
    view.chart(fairness_chart(screening, chosen))
    view.tables(screening_tables.fairness(screening, chosen))


if __name__ == "__main__":
    run_app()
