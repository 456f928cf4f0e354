"""Rows of `recommendations` and `local_updates` in words, for the command, the page and the report alike."""

from collections.abc import Mapping
from typing import Any

from pipeline.core.problems import counted
from pipeline.core.vocabulary import SIGNIFICANT, Update
from pipeline.core.wording import number, threshold_text, with_interval

Row = Mapping[str, Any]

HEADLINE_METRICS = ("auroc", "balanced_accuracy")
_CHANGES = {
    Update.SELF_TRAINING: "Self-training on the unlabelled photographs of {cohort}",
    Update.LAST_LAYER: "A last layer fitted to the labelled photographs of {cohort}",
    Update.THRESHOLD: "A threshold chosen on {cohort}",
}


def advice(row: Row) -> str:
    parent, cohort = f"the model trained on {row['parent']}", row["target_cohort"]
    if not row["model"]:
        return f"On {cohort}, keep {parent} as it is: no remedy was clearly better{_folds(row, ' in most folds')}."
    remedy = row["model"].removeprefix(f"{row['parent']}+").removesuffix(f"@{cohort}")
    found = f"On {cohort}, {remedy} is recommended for {parent}. "
    found += f"Choosing a remedy inside each of {row['n_folds']} folds" if row["n_folds"] > 1 else "It"
    found += f" took the test AUROC from {number(row['parent_auroc'])} to {number(row['auroc'])}"
    return f"{found}, a change of {with_interval(row, 'gain')}{_strength(row)}"


def local_update(row: Row) -> str:
    change = _CHANGES[Update(row["change"])].format(cohort=row["test_cohort"])
    metric = "AUROC" if row["metric"] == "auroc" else row["metric"].replace("_", " ")
    found = (
        f"{change} took the {metric} of {row['model']} from {number(row['before'])} to {number(row['after'])}, "
        f"a change of {with_interval(row, 'difference')}, cross-validated on {counted(row['n_patients'], 'patient')}."
    )
    if not is_clear_gain(row):
        return f"{found} That is {'a loss' if (row['ci_high'] or 0) < 0 else 'no clear gain'}."
    return found + (f" The threshold is {threshold_text(row['threshold'])}." if row["threshold"] is not None else "")


def is_clear_gain(row: Row) -> bool:
    """Of a row of `local_updates`. Sensitivity alone, or specificity, can always be raised."""
    significant = row["p_holm"] is not None and row["p_holm"] < SIGNIFICANT
    return row["metric"] in HEADLINE_METRICS and significant and (row["ci_low"] or 0) > 0


def _folds(row: Row, words: str) -> str:
    return words if row["n_folds"] > 1 and row["folds_with_remedy"] else ""


def _strength(row: Row) -> str:
    if row["share"] is not None:
        share = "all" if row["share"] >= 1 else f"{min(row['share'], 0.99):.0%}"
        return f". That is {share} of its gap of {number(row['gap'])}."
    if (row["ci_low"] or 0) > 0:
        return "."
    return f", so the test photographs {'contradict the choice' if (row['ci_high'] or 0) < 0 else 'do not confirm it'}."
