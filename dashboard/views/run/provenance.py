"""How a run was made: its training, its time, its settings and its versions."""

import json
from collections.abc import Callable

import pandas as pd

from dashboard.views.folds import first_fold_only
from dashboard.views.run_data import RunData
from dashboard.views.tables import ESTIMATE, METRIC, PLACE, Column, TableView, table_view
from pipeline.core.arrays import Row
from pipeline.core.progress import clock
from pipeline.core.wording import metric_name, number

_META_TYPES: dict[str, Callable[[str], object]] = {
    "settings": json.loads,
    "versions": json.loads,
    "screening": json.loads,
    "cropper_validation_iou": float,
    "cropper_crop_iou": float,
}


def run_finding(data: RunData) -> tuple[str, str]:
    meta = data.run.meta
    if data.combined:
        how = "from sites’ summaries"
    elif meta["profile"] == "evaluate":
        how = "from scores alone"
    elif meta["profile"] == "validate":
        how = f"by testing finished models, on {meta['device']}"
    else:
        how = f"with the {meta['profile']} profile and seed {meta['seed']}, on {meta['device']}"
    stems = {"same_as": "repeats", "scored_from": "adds a cohort to"}
    said = (f" It {words} run {meta[key]}." for key, words in stems.items() if key in meta)
    return f"Run {meta['run']} was made {how}.", f"It was published on {meta['published']}.{''.join(said)}"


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
    searched = json.loads(data.run.meta["settings"]).get(trial["task"], {}).get("search", {})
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


def provenance(data: RunData) -> TableView:
    """Everything that `meta` records, with settings and versions one to a row."""
    meta = {
        key: _META_TYPES.get(key, json.loads if key.startswith(("model_", "reference_of_")) else str)(value)
        for key, value in data.run.meta.items()
    }
    flat = pd.json_normalize(meta).iloc[0].map(lambda value: f"{value:.4g}" if isinstance(value, float) else str(value))
    rows = pd.DataFrame({"key": flat.index, "value": flat.to_numpy()})
    return TableView(
        "settings",
        "Settings and versions",
        "What it takes to repeat this run.",
        rows,
        {"Name": "key", "Value": "value"},
    )
