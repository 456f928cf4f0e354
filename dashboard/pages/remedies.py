"""What helps, what it needs, and how many local labels would do as much."""

import streamlit as st

from dashboard.figures.remedies import labels_chart, remedies_chart
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup, matrices, remedies, sentences
from pipeline.core.vocabulary import CLASSIFICATION


def show(view: View) -> None:
    data, asked = view.data, view.address.asked
    if not (pairs := remedies.remedy_pairs(data)):
        view.answer("This run tried no remedies.", "A study file names them in settings.remedies.")
        return
    if asked.get("model") in data.parents:  # A link to a remedied model shows its parent's remedies.
        asked["model"] = data.parents[asked["model"]]
    if not (pair := view.pick_pair(pairs, sentences.default_pair(data, CLASSIFICATION), "no remedy")):
        return
    parent, cohort = pair
    view.answer(*remedies.remedy_finding(data, parent, cohort))
    view.charts(remedies_chart(data, parent, cohort), labels_chart(data, parent, cohort))
    if data.parents:
        view.detail("remedies", "Each remedy, and what it needs", lambda: _each(view, parent, cohort))
    if len(data.table("label_draws")):
        view.tables_detail("labels", "What local labels add, in figures", lambda: [remedies.labels(data, cohort)])


def _each(view: View, parent: str, cohort: str) -> None:
    data = view.data
    table = remedies.remedies(data, parent=parent, target_cohort=cohort)
    view.tables(table)
    st.html(markup.findings((row.model, f"needs {row.needs}", row.description, "") for row in table.rows.itertuples()))
    st.html(markup.section("Each on every cohort", "AUROC, with 95% intervals. Click a cell for its photographs."))
    areas = data.table("metrics", task=CLASSIFICATION, metric="auroc")
    family = areas[areas["model"].map(lambda name: data.parents.get(name, name) == parent)]
    st.html(matrices.matrix(data, family, lambda name, on: view.address.link(CLASSIFICATION, model=name, cohort=on)))


if __name__ == "__main__":
    run_app()
