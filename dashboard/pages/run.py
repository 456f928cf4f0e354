"""How the run was made, and how it differs from another."""

import streamlit as st

from dashboard.figures.training import training_chart
from dashboard.ui import widgets
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup
from dashboard.views.run import changes as run_changes
from dashboard.views.run import provenance
from dashboard.views.run_data import RunData
from pipeline.core.vocabulary import TASKS

NONE = "none"


def show(view: View) -> None:
    data = view.data
    # No other run is the default, since which ones exist changes, and a link must not.
    against = NONE
    if view.other_runs or "against" in view.address.asked:
        against = view.pick("Compare with run", "against", [NONE, *view.other_runs])
    if against == NONE:
        view.answer(*provenance.run_finding(data))
    else:
        _compare(view, view.open_run(against))
    if any(charts := [training_chart(data, task) for task in TASKS]):
        view.charts(*charts)
    elif against == NONE:
        st.html(markup.caption("There are no training curves: no network was trained step by step in this run."))
    if len(data.table("trials")):
        view.tables_detail("trials", "Training", lambda: [provenance.trials(data), provenance.seed_metrics(data)])
    view.tables_detail(
        "settings", "Settings, versions and times", lambda: [provenance.provenance(data), provenance.timings(data)]
    )


def _compare(view: View, other: RunData) -> None:
    data = view.data
    headline, detail = run_changes.changes_finding(data, other)
    view.answer(headline, f"{detail} {provenance.run_finding(data)[0]}")
    if other.run.synthetic and not data.run.synthetic:
        widgets.note("The other run is on synthetic data.", warning=True)
    view.tables(
        run_changes.result_changes(data, other),
        run_changes.input_changes(data, other),
        run_changes.settings_changes(data, other),
    )


if __name__ == "__main__":
    run_app()
