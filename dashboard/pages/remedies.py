"""What helps, what it needs, and how many local labels would do as much."""

import streamlit as st

from dashboard.figures.remedies import labels_chart, remedies_chart
from dashboard.ui import widgets
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup, sentences, why_views
from dashboard.views.remedies import remedy_rows
from pipeline.core.vocabulary import CLASSIFICATION


def show(view: View) -> None:
    data, address = view.data, view.address
    rows, draws = remedy_rows(data), data.table("label_draws")
    if rows.empty and draws.empty:
        st.html(markup.heading("Remedies"))
        widgets.note("This run tried no remedies. A study file names them in settings.remedies.")
        return
    title, *pickers = st.columns([5.3, 1.3, 1.3], vertical_alignment="bottom")
    model, cohort = sentences.default_pair(data, CLASSIFICATION)
    if len(draws) and not ((draws["model"] == model) & (draws["target_cohort"] == cohort)).any():
        model, cohort = draws.iloc[0][["model", "target_cohort"]]
    with pickers[0]:
        cohort = address.choose("For", "cohort", data.tested_cohorts(CLASSIFICATION), cohort)
    with pickers[1]:
        model = address.choose("Model", "model", list(data.models(CLASSIFICATION)), model)
    parent = data.parents.get(model, model)
    title.html(markup.heading(*why_views.remedy_finding(data, parent, cohort)))
    charts = remedies_chart(data, parent, cohort), labels_chart(data, parent, cohort)
    for column, chart in zip(st.columns(2, gap="large"), filter(None, charts), strict=False):
        with column:
            view.chart(chart)
    table = why_views.remedies(data, parent=parent, target_cohort=cohort)
    view.table(table)
    st.html(markup.findings((row.model, f"needs {row.needs}", row.description, "") for row in table.rows.itertuples()))
    if len(rows):
        st.html(
            markup.section(
                "Every model on every cohort", "AUROC, with 95% intervals. Click a cell for its photographs."
            )
        )
        areas = data.table("metrics", task=CLASSIFICATION, metric="auroc")
        family = areas[areas["model"].map(lambda name: data.parents.get(name, name) == parent)]
        st.html(
            markup.matrix(
                family,
                data.models(CLASSIFICATION),
                data.colours,
                lambda name, on: address.link(CLASSIFICATION, model=name, cohort=on),
            )
        )
    view.table(why_views.labels(data, cohort))


if __name__ == "__main__":
    run_app()
