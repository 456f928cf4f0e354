"""A validation's decision, or a study's finding and matrices; the warnings; and on request the gaps and the cohorts."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import streamlit as st

from dashboard.figures.forest import gap_chart
from dashboard.ui import widgets
from dashboard.ui.prevalence import pick_prevalence
from dashboard.ui.widgets import View
from dashboard.views import markup, run_warnings, sentences
from dashboard.views.classification import metric_tables
from dashboard.views.overview import cohorts, gaps, matrices, summary
from dashboard.views.overview.decision import sheet, wording
from dashboard.views.overview.decision.choice import choice_for, decided_cohorts
from dashboard.views.screening import sampling
from dashboard.views.segmentation.discs import disc_counts
from dashboard.views.sites import tables as site_tables
from dashboard.views.tables import file_name, selection_name
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION
from pipeline.core.warning_kinds import Figure
from pipeline.core.wording import HEADLINE_METRIC, metric_name

METRIC_PARAMETER = {CLASSIFICATION: "metric", SEGMENTATION: "overlap"}
MATRIX_FIGURES = {
    CLASSIFICATION: (Figure.ACCURACY, Figure.BY_PHOTOGRAPH, Figure.SCREENING),
    SEGMENTATION: (Figure.SEGMENTATION,),
}


def show(view: View) -> None:
    data, cohorts_decided = view.data, decided_cohorts(view.data)
    if cohorts_decided and view.address.asked.get("cohort", cohorts_decided[0]) in cohorts_decided:
        _decision(view, cohorts_decided)
    else:
        _finding(view)
    _details(view)
    if not data.models(CLASSIFICATION):
        widgets.note(sentences.missing(data, "classifiers"))
    st.html(markup.caption("fundusgap is a research tool, not a diagnostic device."))


def _decision(view: View, offered: list[str]) -> None:
    data, address = view.data, view.address
    cohort = view.pick("Tested on", "cohort", offered) if len(offered) > 1 else address.read("cohort", offered)
    choice = choice_for(data, cohort)
    address.selected["model"] = choice.leader  # The other pages then open on it.
    prevalence = pick_prevalence(view, choice.prevalence)
    view.answer(*wording.opening(choice, prevalence))
    with view.pickers:
        st.download_button(
            "Sheet to print",
            partial(sheet.document, data, cohort, prevalence),
            f"{file_name(f'decision_{cohort}')}.html",
            "text/html",
            icon=":material/print:",
            on_click="ignore",
        )
    st.html(sheet.evidence(choice, prevalence, lambda model: address.link("screening", model=model, cohort=cohort)))
    if leads := _leads(view, summary.findings_on(choice)):
        st.html(markup.section(f"More on {cohort}") + leads)
    if warnings := run_warnings.listed(data, sheet.warnings_on(choice)):
        st.html(warnings)
    if leads := _leads(view, summary.findings_on_other_cohorts(data)):
        st.html(markup.section("Other cohorts") + leads)
    view.detail("matrix", "Every model on every cohort", partial(_matrices, view), list(METRIC_PARAMETER.values()))


def _matrices(view: View) -> None:
    for task in filter(view.data.tested_cohorts, HEADLINE_METRIC):
        _results(view, task)


def _finding(view: View) -> None:
    data = view.data
    view.answer(*summary.main_finding(data))
    tasks = [task for task in HEADLINE_METRIC if data.tested_cohorts(task)]
    leads = _leads(view, summary.further_findings(data))
    for task in tasks:
        _results(view, task, run_warnings.beside(data, MATRIX_FIGURES[task]) + (leads if task == tasks[0] else ""))
    if leads and not tasks:
        st.html(leads)
    if data.combined:
        view.tables(site_tables.meta_analysis(data))
        st.html(markup.links([(view.address.link("sites"), "See each site, the heterogeneity and the methods")]))
    shown = run_warnings.bearing_on(data, [figure for task in tasks for figure in MATRIX_FIGURES[task]])
    if warnings := run_warnings.listed(data, shown):
        st.html(warnings)


def _leads(view: View, leads: Iterable[summary.Lead]) -> str:
    link = view.address.link
    return "".join(markup.lead(lead.text, link(lead.page, **lead.selection), lead.words) for lead in leads)


def _details(view: View) -> None:
    data = view.data
    metrics = {
        task: view.address.selected.get(METRIC_PARAMETER[task], metric)
        for task, metric in HEADLINE_METRIC.items()
        if data.tested_cohorts(task)
    }
    if len(data.table("gaps")):
        view.tables_detail(
            "gaps",
            "Every gap, with its test",
            lambda: [
                *(gaps.gaps(data, task, metric=metric) for task, metric in metrics.items()),
                gaps.threshold_gaps(data),
                gaps.seed_gaps(data),
            ],
        )
    if not data.combined:
        view.tables_detail(
            "cohorts", "The cohorts, and who was left out", lambda: [cohorts.cohort_sizes(data), disc_counts(data)]
        )
    if data.phases or len(data.table("label_accuracy")):
        view.tables_detail("sampling", "Who was graded", lambda: [sampling.strata(data), sampling.label_accuracy(data)])


def _results(view: View, task: str, below: str = "") -> None:
    """`below` is HTML to follow the matrix."""
    data = view.data
    across = min(len(data.tested_cohorts(task)), matrices.MOST_COHORTS_ACROSS)
    left, right = st.columns([1.25, 1], gap="large") if across <= 3 else (st.container(), st.container())
    with left:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.html(markup.section(matrices.TITLES[task]))
            options = data.table("metrics", task=task)["metric"].unique().tolist()
            metric = view.address.choose("Metric", METRIC_PARAMETER[task], options, HEADLINE_METRIC[task], metric_name)
            rows = matrices.matrix_rows(data, task, metric)
            cells = metric_tables.metrics(data, task)
            view.download(replace(cells, name=selection_name(f"{task}_matrix", metric=metric), rows=rows))
        st.html(
            matrices.matrix(data, rows, lambda model, cohort: view.address.link(task, model=model, cohort=cohort))
            + markup.caption(f"{matrices.matrix_line(data, task, metric)} Click a cell for its photographs.")
        )
        if below:
            st.html(below)
    with right:
        view.chart(gap_chart(data, task, metric))
