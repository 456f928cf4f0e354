"""The finding, the matrices, the cohorts and the warnings."""

from functools import partial

import streamlit as st

from dashboard.figures.forest import gap_chart
from dashboard.ui import widgets
from dashboard.ui.widgets import View
from dashboard.views import markup, sentences, table_views
from dashboard.views.discs import disc_counts
from pipeline.core.problems import counted
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION
from pipeline.core.wording import HEADLINE_METRIC, metric_name

METRIC_PARAMETER = {CLASSIFICATION: "metric", SEGMENTATION: "overlap"}


def show(view: View) -> None:
    data = view.data
    warnings = table_views.warnings(data)
    headline, detail = sentences.finding(data, sentences.main_task(data))
    st.html(
        markup.heading(headline, detail + (f" See the {counted(len(warnings), 'warning')} below." if warnings else ""))
    )
    tasks = [task for task in HEADLINE_METRIC if data.tested_cohorts(task)]
    widths = [1 + min(len(data.tested_cohorts(task)), 3) for task in tasks]
    metrics, columns = {}, partial(st.columns, widths, gap="large") if tasks else list
    for task, column in zip(tasks, columns(), strict=True):
        with column:
            metrics[task] = _matrix(view, task)
    if tasks:
        line = "A framed cell is a cohort that the model trained on. Click a cell for its photographs."
        st.html(markup.caption(f"With 95% intervals by patient. {line}"))
    for cohort in data.members(CLASSIFICATION).groupby("cohort")["label"].count().loc[lambda counts: counts == 0].index:
        page, words = ("model", "its stress test") if data.supplied else ("why", "how its photographs differ")
        note = markup.note(f"{cohort} has no labels, so it has no AUROC. See {words}.")
        st.html(markup.anchor(view.address.link(page, cohort=cohort), note))
    for task, column in zip(tasks, columns(), strict=True):
        if chart := gap_chart(data, task, metrics[task]):
            with column:
                view.chart(chart)
    for task in (task for task in HEADLINE_METRIC if not data.models(task)):
        widgets.note(sentences.missing(data, task))
    view.table(data.keep(("cohort sizes",), lambda: table_views.cohort_sizes(data)))
    view.table(disc_counts(data))
    if warnings:
        st.html(markup.section("Warnings"))
        st.html("".join(markup.note(warning, warning=True) for warning in warnings))
    for task in tasks:
        view.table(table_views.gaps(data, task, metric=metrics[task]))
    view.table(table_views.threshold_gaps(data))
    view.table(table_views.seed_gaps(data))
    st.html(markup.caption("fundusgap is a research tool, not a diagnostic device."))


def _matrix(view: View, task: str) -> str:
    data = view.data
    rows = data.plain(data.table("metrics", task=task))
    title, picker, button = st.columns([5, 4, 1.6], vertical_alignment="bottom")
    title.html(markup.section("Glaucoma classification" if task == CLASSIFICATION else "Disc segmentation"))
    with picker:
        options = rows["metric"].unique().tolist()
        metric = view.address.choose("Metric", METRIC_PARAMETER[task], options, HEADLINE_METRIC[task], metric_name)
    rows = rows[rows["metric"] == metric]
    with button:
        view.download(f"{task}_matrix", rows)
    st.html(
        markup.matrix(
            rows,
            data.models(task),
            data.colours,
            lambda model, cohort: view.address.link(task, model=model, cohort=cohort),
        )
    )
    return metric
