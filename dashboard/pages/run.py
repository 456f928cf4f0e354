"""How the run was made, and how it differs from another."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.figures.training import training_chart
from dashboard.ui import widgets
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup, table_views
from dashboard.views.run_data import RunData
from dashboard.views.table_views import Column, TableView
from pipeline.core.vocabulary import TASKS, TEST
from pipeline.core.wording import HEADLINE_METRIC, metric_name, number, with_interval

NONE = "none"


def show(view: View) -> None:
    data = view.data
    meta = data.run.meta
    title, picker = st.columns([3, 1], vertical_alignment="bottom")
    made = (
        "from scores alone"
        if meta["profile"] == "evaluate"
        else f"by validating finished models, on {meta['device']}"
        if meta["profile"] == "validate"
        else f"with the {meta['profile']} profile and seed {meta['seed']}, on {meta['device']}"
    )
    for key, words in (("same_as", "repeats"), ("scored_from", "adds a cohort to")):
        made += f". It {words} run {meta[key]}" if key in meta else ""
    title.html(markup.heading(f"Run {meta['run']}", f"Published {meta['published']}, {made}."))
    with picker:
        earlier = next((run for run in view.other_runs if run < view.address.selected["run"]), NONE)
        against = view.address.choose("Beside", "against", [NONE, *view.other_runs], earlier)
    if against != NONE:
        _beside(view, view.open_run(against))
    charts = [chart for task in TASKS if (chart := training_chart(data, task))]
    if not charts:
        widgets.note("This run trained nothing, so it has no training curves or trials.")
    for chart, column in zip(charts, st.columns(2, gap="large"), strict=False):
        with column:
            view.chart(chart)
    view.table(table_views.trials(data))
    left, right = st.columns(2, gap="large")
    with left:
        view.table(table_views.timings(data))
        view.table(table_views.seed_metrics(data))
    with right:
        view.table(table_views.provenance(data))


def _beside(view: View, other: RunData) -> None:
    data = view.data
    if other.run.synthetic and not data.run.synthetic:
        widgets.note("The other run is on synthetic data.", warning=True)
    keys, suffixes = ["task", "model", "test_cohort", "metric"], ("", "_other")
    ours, theirs = (
        rows[rows["metric"] == rows["task"].map(HEADLINE_METRIC)]
        for rows in (data.table("metrics"), other.table("metrics"))
    )
    rows = ours.merge(theirs, on=keys, how="outer", suffixes=suffixes)
    same = {
        (task, cohort): _same_test_set(data, other, task, cohort)
        for task, cohort in set(zip(rows["task"], rows["test_cohort"], strict=True))
    }
    rows = rows.assign(same_test_set=[same[pair] for pair in zip(rows["task"], rows["test_cohort"], strict=True)])

    def side(suffix: str) -> Column:
        def shown(row: Mapping[str, Any]) -> str | None:
            estimate = {name: row[name + suffix] for name in ("value", "ci_low", "ci_high")}
            return None if pd.isna(row["method" + suffix]) else with_interval(estimate)

        return shown

    columns: dict[str, Column] = {
        "Metric": lambda row: metric_name(row["metric"]),
        "Model": "model",
        "Tested on": "test_cohort",
        "This run": side(""),
        "The other": side("_other"),
        "Change": lambda row: number(row["value"] - row["value_other"]),
        "Test photographs": lambda row: {True: "the same", False: "differ", None: "unknown"}[row["same_test_set"]],
    }
    line = "With 95% intervals. Where the test photographs differ, so does the question."
    view.table(TableView("runs", f"Beside {other.run.meta['run']}", line, rows, columns))
    settings = table_views.provenance(data).rows.merge(
        table_views.provenance(other).rows, on="key", how="outer", suffixes=suffixes
    )
    changed = settings[(settings["value"] != settings["value_other"]) & ~settings["key"].isin(["run", "published"])]
    view.table(
        TableView(
            "changes", "What differs", "", changed, {"Name": "key", "This run": "value", "The other": "value_other"}
        )
    )


def _same_test_set(data: RunData, other: RunData, task: str, cohort: str) -> bool | None:
    if data.run.pseudonymised or other.run.pseudonymised:
        return None  # Pseudonyms hold within one run only.
    return _test_set(data, task, cohort) == _test_set(other, task, cohort)


def _test_set(data: RunData, task: str, cohort: str) -> set[str]:
    members = data.members(task)
    return set(members.loc[(members["cohort"] == cohort) & (members["split"] == TEST), "image_id"].tolist())


if __name__ == "__main__":
    run_app()
