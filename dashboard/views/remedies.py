"""Remedies and label draws, joined with their test results."""

import pandas as pd

from dashboard.views.run_data import RunData
from pipeline.core.vocabulary import CLASSIFICATION, beats_parent


def remedy_rows(data: RunData) -> pd.DataFrame:
    """`remedies`, with each one's test AUROC on its target and its paired change from the parent's."""

    def make() -> pd.DataFrame:
        where, place = {"task": CLASSIFICATION, "metric": "auroc"}, {"test_cohort": "target_cohort"}
        areas = data.table("metrics", **where).rename(columns=place)[["model", "target_cohort", "value", "n_images"]]
        changes = data.table("comparisons", **where).rename(columns=place | {"model_a": "model", "model_b": "parent"})
        kept = ["model", "parent", "target_cohort", "difference", "ci_low", "ci_high", "p_value", "p_holm", "method"]
        rows = data.table("remedies").merge(areas.rename(columns={"value": "auroc"}), how="left")
        # A stored run may recommend a remedy that lost to its parent.
        rows["recommended"] = [bool(row["recommended"]) and beats_parent(row) for row in rows.to_dict("records")]
        return rows.merge(changes[kept], how="left").fillna({"method": "not tested"})

    return data.keep(("remedy rows",), make)


def label_curves(data: RunData) -> pd.DataFrame:
    """For each model, cohort and number of patients: the draws' mean, least and most."""
    grouped = data.table("label_draws").groupby(["model", "target_cohort", "patients"], sort=False)
    return grouped.agg(
        draws=("auroc", "size"),
        photographs=("n_images", "mean"),
        mean=("auroc", "mean"),
        least=("auroc", "min"),
        most=("auroc", "max"),
    ).reset_index()
