"""How a run was made: its training, its time, its settings and its versions."""

import json

import pandas as pd

from dashboard.views.folds import first_fold_only
from dashboard.views.run_data import RunData
from dashboard.views.tables import ESTIMATE, METRIC, PLACE, Column, TableView, table_view
from pipeline.core.arrays import Row
from pipeline.core.progress import clock
from pipeline.core.wording import metric_name, number
from pipeline.store.description import nested_values


def run_finding(data: RunData) -> tuple[str, str]:
    description = data.run.description
    if data.combined:
        how = "from sites’ summaries"
    elif description.from_scores:
        how = "from scores alone"
    elif description.tests_cup_ratio:
        how = f"by measuring the cup-to-disc ratio, on {description.device}"
    elif description.validated:
        how = f"by testing finished models, on {description.device}"
    else:
        how = f"with the {description.profile} profile and seed {description.seed}, on {description.device}"
    stems = {"repeats": description.same_as, "adds a cohort to": description.scored_from}
    details = [f"It was published on {description.published}."]
    details += [f"It {words} run {earlier}." for words, earlier in stems.items() if earlier]
    devices = description.model_devices.items()
    details += [f"{model} ran on {device}." for model, device in devices if device != description.device]
    return f"Run {description.run} was made {how}.", " ".join(details)


def trials(data: RunData) -> TableView:
    columns: dict[str, Column] = {
        "Task": "task",
        "Model": "model",
        "Trial": "trial",
        "Settings tried": lambda row: _drawn(data, row),
        "Validation score": lambda row: number(row["validation_score"], 4),
        "By": lambda row: None if pd.isna(row["criterion"]) else metric_name(row["criterion"]),
        "Steps": lambda row: None if pd.isna(row["steps"]) else int(row["steps"]),
        "Ending": "ending",
        "Time": lambda row: clock(row["seconds"]),
        "Selected": lambda row: "yes" if row["selected"] else "no",
    }
    line = "A trial is one training, with one choice of settings. It is scored on the model’s validation photographs."
    return table_view(data, "trials", "Training trials", line, data.table("trials"), columns)


def _drawn(data: RunData, trial: Row) -> str | None:
    searched = data.run.description.settings.get(trial["task"], {}).get("search", {})
    values = {key: value for key, value in json.loads(trial["settings"]).items() if key in searched}
    return (
        ", ".join(key if value is True else f"{key} {value}" for key, value in values.items() if value is not False)
        or None
    )


def seed_metrics(data: RunData) -> TableView:
    columns, line = PLACE | METRIC | {"Seed": "seed"} | ESTIMATE, "Seed 0 is the model that the run keeps."
    line += first_fold_only(data, "These are on the test patients")
    return table_view(data, "seed_metrics", "Each seed", line, data.table("seed_metrics"), columns)


def timings(data: RunData) -> TableView:
    columns: dict[str, Column] = {"Stage": "stage", "Time": lambda row: clock(row["seconds"])}
    return TableView("timings", "Time per stage", "Minutes and seconds.", data.table("timings"), columns)


def recorded_values(data: RunData) -> pd.Series:
    """Everything that `meta` records, with each setting and version under a key of its own."""
    return pd.json_normalize(nested_values(data.run.meta)).iloc[0]


def provenance(data: RunData) -> TableView:
    flat = recorded_values(data).map(lambda value: f"{value:.4g}" if isinstance(value, float) else str(value))
    rows = pd.DataFrame({"key": flat.index, "value": flat.to_numpy()})
    return TableView(
        "settings",
        "Settings and versions",
        "What it takes to repeat this run.",
        rows,
        {"Name": "key", "Value": "value"},
    )
