"""Whom a model would refer and miss at the viewer's prevalence, and whether that meets the goals."""

from functools import partial

import streamlit as st

from dashboard.figures.screening import decision_chart, fairness_chart, thousand_chart, trade_off_chart
from dashboard.ui.prevalence import pick_prevalence
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup, run_warnings, sentences
from dashboard.views.screening import sentences as screening_sentences
from dashboard.views.screening import tables as screening_tables
from dashboard.views.screening import targets
from dashboard.views.screening.fairness import fairness_finding
from dashboard.views.screening_data import ScreeningData, Selection, screening_of
from pipeline.core.screening_terms import Handling, Unit
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.core.warning_kinds import Figure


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
    chosen = Selection(*pair, pick_prevalence(view, sample), unit, handling)
    headline, paragraph = screening_sentences.answer(screening, chosen)
    view.answer(headline)
    # The shell shows the run's own warnings here too.
    warned = "".join(map(str, run_warnings.bearing_on(data, [Figure.SCREENING], [chosen.cohort])))
    caveats = screening_sentences.caveats(screening, chosen)
    view.opening.html(markup.warnings(text for text in caveats if text not in warned))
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


def _trade_off(view: View, screening: ScreeningData, chosen: Selection) -> None:
    chart = trade_off_chart(screening, chosen)
    view.chart(chart)
    st.html(markup.note(targets.HOW_TO_CHOOSE if chart else targets.NO_TRADE_OFF))


def _decision(view: View, screening: ScreeningData, chosen: Selection) -> None:
    if chart := decision_chart(screening, chosen):
        view.chart(chart)
        view.download(screening_tables.decision_curve(screening, chosen))
    else:
        st.html(markup.note("There is no decision curve: that takes a threshold, and enough patients of each label."))


def _fairness(view: View, screening: ScreeningData, chosen: Selection) -> None:
    st.html(markup.note(fairness_finding(screening, chosen)))
    view.chart(fairness_chart(screening, chosen))
    view.tables(screening_tables.fairness(screening, chosen))


if __name__ == "__main__":
    run_app()
