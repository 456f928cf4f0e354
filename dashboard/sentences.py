"""Findings in words."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dashboard.run_data import RunData
from pipeline.problems import counted
from pipeline.vocabulary import CLASSIFICATION, FEWEST_PATIENTS_IN_A_LEVEL, SEGMENTATION
from pipeline.wording import HEADLINE_METRIC, interval, metric_name, number, p_value

NOUN = {CLASSIFICATION: "classifier", SEGMENTATION: "segmenter"}


def main_task(data: RunData) -> str:
    return CLASSIFICATION if data.models(CLASSIFICATION) else SEGMENTATION


def largest_gap(data: RunData, task: str) -> Mapping[str, Any] | None:
    gaps = data.plain(data.table("gaps", task=task, metric=HEADLINE_METRIC[task])).dropna(subset="difference")
    return None if gaps.empty else gaps.loc[gaps["difference"].idxmax()]


def default_pair(data: RunData, task: str) -> tuple[str, str]:
    """The model and cohort that a page opens on: those of the finding."""
    if (gap := largest_gap(data, task)) is not None:
        return gap["model"], gap["other_cohort"]
    first = data.table("metrics", task=task).iloc[0]
    return first["model"], first["test_cohort"]


def finding(data: RunData, task: str) -> tuple[str, str]:
    """A headline and its small print."""
    metric = HEADLINE_METRIC[task]
    name = metric_name(metric)
    gap = largest_gap(data, task)
    if gap is None:
        model, cohort = default_pair(data, task)
        row = data.metrics(task, model, cohort).loc[metric]
        if pd.isna(row["value"]):
            return f"The {model} {NOUN[task]} has no {name} on {cohort}.", f"It is {row['method']}."
        return (
            f"The {model} {NOUN[task]} has an {name} of {number(row['value'])} on {cohort}.",
            f"95% interval: {interval(row)}, from {sample_size(row)}. No gap is measured: that takes a model with "
            f"an {name} both on a cohort that it trained on and on another.",
        )
    own, other = (
        data.metrics(task, gap["model"], gap[side]).at[metric, "value"] for side in ("own_cohort", "other_cohort")
    )
    # The largest of several gaps is picked, so its own interval would overstate it.
    verb = ("falls" if gap["difference"] > 0 else "rises") if gap["p_holm"] < 0.05 else "goes"
    headline = (
        f"The {gap['model']} {NOUN[task]}’s {name} {verb} from {number(own)} on {gap['own_cohort']} "
        f"to {number(other)} on {gap['other_cohort']}."
    )
    if pd.isna(gap["ci_low"]):
        return headline, f"A gap of {number(gap['difference'])}, with {gap['method']}."
    gaps = len(data.plain(data.table("gaps", task=task, metric=metric)).dropna(subset="p_value"))
    among = f", the largest of {gaps}" if gaps > 1 else ""
    doubt = " These data cannot tell it from no gap." if gap["p_holm"] >= 0.05 else ""
    return headline, (
        f"A gap of {number(gap['difference'])} (95% interval {interval(gap)}){among}; "
        f"Holm-adjusted {stated_p(gap['p_holm'])}.{doubt}"
    )


def stated_p(value: float) -> str:
    shown = p_value(value)
    return f"p < {shown[1:]}" if shown.startswith("<") else f"p = {shown}"


def sample_size(row: Mapping[str, Any]) -> str:
    return f"{counted(int(row['n_images']), 'photograph')} of {counted(int(row['n_patients']), 'patient')}"


def size_of(photographs: pd.DataFrame) -> str:
    return sample_size({"n_images": len(photographs), "n_patients": photographs["patient_code"].nunique()})


def missing(data: RunData, what: str) -> str:
    if data.run.meta["profile"] == "evaluate":
        return f"This run has no {what}: it was made by “fundusgap evaluate”, from scores alone."
    return f"This run has no {what}: its study does not have that task."


def withheld_levels(data: RunData) -> str:
    return f" Levels of fewer than {FEWEST_PATIENTS_IN_A_LEVEL} patients are withheld." * data.run.pseudonymised


def shift_finding(data: RunData, space: str) -> tuple[str, str]:
    rows = data.table("shift", space=space, contrast="cohorts", statistic="wasserstein_features").dropna(subset="value")
    rows = rows[rows["null_mean"] > 0]
    if rows.empty:
        return "Shift", "These features have no two cohorts to compare."
    row = rows.loc[(rows["value"] / rows["null_mean"]).idxmax()]
    furthest = f", the most of {len(rows)} pairs" if len(rows) > 1 else ""
    return (
        f"{row['group_a']} and {row['group_b']} lie {row['value'] / row['null_mean']:.2f} times "
        "as far apart as by chance.",
        f"Wasserstein distance {number(row['value'], 2)} in feature space, against {number(row['null_mean'], 2)} with "
        f"patients dealt at random (unadjusted {stated_p(row['p_value'])}){furthest}.",
    )
