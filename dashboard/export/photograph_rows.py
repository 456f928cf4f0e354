"""The tables with a row for each photograph, from which every metric can be recomputed."""

from collections.abc import Iterator

import pandas as pd

from dashboard.views.folds import fold_count, fold_of
from dashboard.views.run_data import PER_IMAGE, RunData
from pipeline.core.screening_terms import GRADABLE, GRADED_WITHOUT_LABEL, SUSPECTS_DIAGNOSIS, UNGRADABLE
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, SUSPECT, TEST

_OPTIONAL_COLUMNS = ["eye", "visit", "stratum", "sampling_probability"]


def photograph_rows(data: RunData) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each table that has rows, with its name. `evaluate` reads the predictions as they are."""
    patients = data.images["patient_group"].map(data.images["patient"]).rename("patient")

    def in_cohorts(task: str, results: pd.DataFrame) -> pd.DataFrame:
        members = data.members(task)[["image_id", "cohort", "split", "label"]]
        if task == CLASSIFICATION and data.phases:
            members = pd.concat([members, _graded_without_label(data)])
        rows = members.join(patients, on="image_id").merge(results, on="image_id")
        trained_on = {model: "+".join(cohorts) for model, cohorts in data.models(task).items()}
        return rows.assign(trained_on=rows["model"].map(trained_on))

    outlines = data.run.table("segmentations", ["image_id", "model", *PER_IMAGE["segmentations"][1]])
    unseen = data.run.table("unseen_predictions").join(data.images["label"], on="image_id")
    tables = {
        "predictions": _with_design(data, in_cohorts(CLASSIFICATION, _scores(data))),
        "segmentations": in_cohorts(SEGMENTATION, outlines),
        "unseen_predictions": unseen.join(patients, on="image_id"),
    }
    yield from ((name, rows.rename(columns={"image_id": "image"})) for name, rows in tables.items() if len(rows))


def _graded_without_label(data: RunData) -> pd.DataFrame:
    """The photographs of sampled cohorts that were graded but have no label. They are in no figure, but the weights
    count them among the graded.
    """
    rows = data.table("left_out", task=CLASSIFICATION)
    rows = rows[rows["cohort"].isin(list(data.phases)) & rows["image_id"].map(data.images["label"]).isna()]
    labels = rows["reason"].map({SUSPECTS_DIAGNOSIS: SUSPECT} | {reason: reason for reason in GRADED_WITHOUT_LABEL})
    return rows[["image_id", "cohort"]].assign(split=TEST, label=labels)


def _scores(data: RunData) -> pd.DataFrame:
    """The scores, including the photographs that a model refused and those of patients whom it trained on."""
    rows = data.run.table("predictions", ["image_id", "model", "score"])
    if len(seen := data.table("seen_in_training", task=CLASSIFICATION)):
        rows = pd.concat([rows.assign(seen_in_training=False), seen[rows.columns].assign(seen_in_training=True)])
    refusals = data.table("refusals").assign(refused=True)
    rows = rows.merge(refusals, how="outer", on=["image_id", "model"])
    rows = rows.sort_values("model", key=lambda names: names.map(data.all_models.index), kind="stable")
    ungradable = rows.pop("refused").notna() | rows["image_id"].map(data.images[GRADABLE]).isin([False])
    rows = rows.assign(score=rows["score"].astype(object).fillna(UNGRADABLE)) if rows["score"].hasnans else rows
    return rows.assign(gradable=~ungradable) if ungradable.any() else rows


def _with_design(data: RunData, rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.join(data.images[_OPTIONAL_COLUMNS].dropna(axis="columns", how="all"), on="image_id")
    if (rows.groupby("patient")["cohort"].nunique() > 1).any():  # Without one source, ids hold within a cohort only.
        rows = rows.assign(source="all cohorts")
    if not fold_count(data):
        return rows
    factors = data.table("fold_variances").rename(columns={"factor": "fold_variance_factor"})
    return rows.assign(fold=rows["image_id"].map(fold_of(data)).astype("Int64")).merge(factors, how="left")
