"""The finding, the matrices, the warnings, and on request the gaps and the cohorts."""

import streamlit as st

from dashboard.figures.forest import gap_chart
from dashboard.ui import widgets
from dashboard.ui.widgets import View
from dashboard.views import markup, run_warnings, sentences
from dashboard.views.overview import cohorts, gaps, matrices, summary
from dashboard.views.screening import sampling
from dashboard.views.segmentation.discs import disc_counts
from dashboard.views.sites import tables as site_tables
from dashboard.views.tables import selection_name
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION
from pipeline.core.warning_kinds import Figure
from pipeline.core.wording import HEADLINE_METRIC, metric_name

METRIC_PARAMETER = {CLASSIFICATION: "metric", SEGMENTATION: "overlap"}
MATRIX_FIGURES = {
    CLASSIFICATION: (Figure.ACCURACY, Figure.BY_PHOTOGRAPH, Figure.SCREENING),
    SEGMENTATION: (Figure.SEGMENTATION,),
}


def show(view: View) -> None:
    data, link = view.data, view.address.link
    view.answer(*summary.main_finding(data))
    tasks = [task for task in HEADLINE_METRIC if data.tested_cohorts(task)]
    leads = "".join(
        markup.lead(lead.text, link(lead.page, **lead.selection), lead.words) for lead in summary.further_findings(data)
    )
    metrics = {task: _results(view, task, leads if task == tasks[0] else "") for task in tasks}
    if leads and not tasks:
        st.html(leads)
    if data.combined:
        view.tables(site_tables.meta_analysis(data))
        st.html(markup.links([(link("sites"), "See each site, the heterogeneity and the methods")]))
    shown = run_warnings.bearing_on(data, [figure for task in tasks for figure in MATRIX_FIGURES[task]])
    if warnings := run_warnings.listed(data, shown):
        st.html(warnings)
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
    if not data.models(CLASSIFICATION):
        widgets.note(sentences.missing(data, "classifiers"))
    st.html(markup.caption("fundusgap is a research tool, not a diagnostic device."))


def _results(view: View, task: str, below: str) -> str:
    """Returns the chosen metric. `below` is HTML to follow the matrix."""
    data = view.data
    across = min(len(data.tested_cohorts(task)), matrices.MOST_COHORTS_ACROSS)
    left, right = st.columns([1.25, 1], gap="large") if across <= 3 else (st.container(), st.container())
    with left:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.html(markup.section(matrices.TITLES[task]))
            options = data.table("metrics", task=task)["metric"].unique().tolist()
            metric = view.address.choose("Metric", METRIC_PARAMETER[task], options, HEADLINE_METRIC[task], metric_name)
            rows = matrices.matrix_rows(data, task, metric)
            view.download(selection_name(f"{task}_matrix", metric=metric), rows)
        st.html(
            matrices.matrix(data, rows, lambda model, cohort: view.address.link(task, model=model, cohort=cohort))
            + markup.caption(f"{matrices.matrix_line(data, task, metric)} Click a cell for its photographs.")
            + run_warnings.beside(data, MATRIX_FIGURES[task])
        )
        if below:
            st.html(below)
    with right:
        view.chart(gap_chart(data, task, metric))
    return metric
