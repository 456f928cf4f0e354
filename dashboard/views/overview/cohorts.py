"""How many photographs each cohort has, which were left out and why, and the run's warnings."""

from typing import Any

import pandas as pd

from dashboard.views.folds import fold_count
from dashboard.views.run_data import SEEN_IN_TRAINING, RunData
from dashboard.views.sentences import seen_by_some_models
from dashboard.views.sites.tables import sites
from dashboard.views.tables import Column, TableView
from pipeline.core.problems import counted
from pipeline.core.vocabulary import CLASSIFICATION, SPLITS, TASKS, TEST, TRAIN, VALIDATION, DiscOrigin, was_not_drawn

_TITLES = {
    "left_out": "Left out",
    "why_left_out": "Why left out",
    "train": "Training",
    "seen_in_training": "Patient seen in training",
    "no_label": "No label",
    "test_glaucoma": "Glaucoma in test",
    "no_disc_found": "No disc found",
}


def sample_of(data: RunData, task: str) -> str | None:
    """What each cohort was cut down to, if the study set a size."""
    size = data.run.description.settings.get(task, {}).get("sample")
    return (
        f"at most {counted(size, 'photograph')}{' of each label' if task == CLASSIFICATION else ''}" if size else None
    )


def why_left_out(data: RunData, task: str, reason: str) -> str:
    """From the stored reason, which is what the photograph has."""
    if was_not_drawn(reason):
        return f"not drawn for the random sample of {sample_of(data, task) or 'its cohort'}"
    return reason.replace("disc_mask", "disc mask")


def left_out(data: RunData) -> TableView:
    rows = data.table("left_out").join(data.images["path"], on="image_id")
    columns: dict[str, Column] = {"Photograph": "path", "Task": "task", "Cohort": "cohort"}
    columns["Why"] = lambda row: why_left_out(data, row["task"], row["reason"])
    line = "A photograph that is left out of one task can still serve the other."
    return TableView("left_out", "Left out", line, rows, columns)


def cohort_sizes(data: RunData) -> TableView:
    def make() -> TableView:
        order = {cohort: place for place, cohort in enumerate(data.cohorts)}
        rows = [
            _sizes(data, task, cohort, members)
            for task in TASKS
            for cohort, members in data.participants(task).join(data.crops(), on="image_id").groupby("cohort")
        ]
        table = pd.DataFrame(sorted(rows, key=lambda row: (row["task"], order[row["cohort"]])), dtype=object)
        optional = ("no_label", "why_left_out", "seen_in_training")
        table = table.drop(columns=[name for name in optional if not table[name].any()])
        line = "Photographs, by split." + (
            " Those with no disc found stay in, uncropped." if table["no_disc_found"].any() else ""
        )
        if fold_count(data):
            line += " For classification, each photograph is tested in one fold, and trains or validates in the others."
        line += seen_by_some_models(data)
        columns = {_TITLES.get(name, name.capitalize()): name for name in table}
        return TableView("cohorts", "Cohorts", line, table, columns)

    return sites(data) if data.combined else data.keep(("cohort sizes",), make)


def _sizes(data: RunData, task: str, cohort: str, own: pd.DataFrame) -> dict[str, Any]:
    reasons = data.table("left_out", task=task, cohort=cohort)["reason"].value_counts()
    why = "; ".join(f"{why_left_out(data, task, reason)} ({count:,})" for reason, count in reasons.items())
    classified, omitted = task == CLASSIFICATION, int(reasons.sum())
    description = data.run.description
    searched = classified and (description.cropper or description.finder or description.segmenter)
    return (
        {"task": task, "cohort": cohort, "listed": len(own) + omitted, "left_out": omitted, "why_left_out": why or None}
        | {split: int((own["split"] == split).sum()) for split in SPLITS}
        | dict.fromkeys([TRAIN, VALIDATION] if classified and fold_count(data) else [])
        | {"seen_in_training": int((own["split"] == SEEN_IN_TRAINING).sum())}
        | {"patients": own["patient_code"].nunique()}
        | {"no_label": int(own["label"].isna().sum()) if classified else None}
        | {"test_glaucoma": int(own["glaucoma"][own["split"] == TEST].sum()) if classified else None}
        | {"no_disc_found": int((own["disc_origin"] == DiscOrigin.NOT_FOUND).sum()) if searched else None}
    )
