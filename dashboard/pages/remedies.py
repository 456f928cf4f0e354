"""What helps, what it needs, and how many local labels would do as much."""

from functools import partial

import streamlit as st

from dashboard.figures.remedies import labels_chart, remedies_chart, updates_chart
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup, remedies, sentences
from dashboard.views.names import capitalised
from dashboard.views.overview import matrices
from pipeline.core.remedy_names import remedy_name
from pipeline.core.vocabulary import CLASSIFICATION


def show(view: View) -> None:
    data, asked = view.data, view.address.asked
    if not (pairs := remedies.remedy_pairs(data)):
        how = "A study file names them in settings.remedies."
        if data.run.description.tests_cup_ratio:
            how = "A remedy changes a classifier, and this run only measures the cup. To test one, add --model."
        view.answer("This run tried no remedies.", how)
        return
    if asked.get("model") in data.parents:  # A link to a remedied model shows its parent's remedies.
        asked["model"] = data.parents[asked["model"]]
    if not (pair := view.pick_pair(pairs, sentences.default_pair(data, CLASSIFICATION), "no remedy")):
        return
    parent, cohort = pair
    headline, evidence = remedies.remedy_finding(data, parent, cohort)
    view.answer(f"{headline}.", evidence)
    view.charts(
        remedies_chart(data, parent, cohort), labels_chart(data, parent, cohort) or updates_chart(data, parent, cohort)
    )
    for sentence in remedies.further_findings(data, parent, cohort):
        st.html(markup.paragraph(sentence))
    if len(remedies.remedies(data, parent=parent, target_cohort=cohort).rows):
        view.detail("remedies", "Each remedy, and what it needs", lambda: _each(view, parent, cohort))
    for name, title, table in (
        ("labels", "What local labels add, in figures", remedies.labels(data, pair)),
        ("updates", "Fitted to the cohort, in figures", remedies.local_updates(data, model=parent, test_cohort=cohort)),
    ):
        if len(table.rows):
            view.detail(name, title, partial(view.tables, table))
    if len(data.table("combined_scores", model=parent, cohort=cohort)):
        title = "Each photograph’s score, combined with the cup-to-disc ratio"
        view.tables_detail("combined", title, lambda: [remedies.combined_scores(data, parent, cohort)])


def _each(view: View, parent: str, cohort: str) -> None:
    data = view.data
    table = remedies.remedies(data, parent=parent, target_cohort=cohort)
    view.tables(table)
    described = (
        (capitalised(remedy_name(row.model, parent)), f"needs {remedies.NEEDS[row.needs]}", row.description, "")
        for row in table.rows.itertuples()
    )
    st.html(markup.findings(described))
    st.html(markup.section("Each on every cohort", "AUROC, with 95% intervals. Click a cell for its photographs."))
    areas = data.table("metrics", task=CLASSIFICATION, metric="auroc")
    family = areas[areas["model"].map(lambda name: data.parents.get(name, name) == parent)]
    st.html(matrices.matrix(data, family, lambda name, on: view.address.link(CLASSIFICATION, model=name, cohort=on)))


if __name__ == "__main__":
    run_app()
