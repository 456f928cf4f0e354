"""The measured cup-to-disc ratio in words, the same on the terminal, on the dashboard and in reports."""

from collections.abc import Mapping
from enum import StrEnum

import pandas as pd

from pipeline.core.arrays import Row
from pipeline.core.problems import counted
from pipeline.core.vocabulary import SIGNIFICANT
from pipeline.core.wording import interval, number, stated_p

CROSS_VALIDATED = "The cup segmenter’s model card, docs/cup-segmenter.md, gives its cross-validated error."
NO_THRESHOLD = (
    "The cup-to-disc ratio has no default threshold, since no cut-off carries over between cameras. For sensitivity "
    "and specificity, give --threshold, --target-sensitivity or --max-referrals."
)


class ExpertReference(StrEnum):
    """Where an expert's ratio comes from."""

    COLUMN = "column"
    MASKS = "masks"


EXPERTS: dict[str, str] = {
    ExpertReference.COLUMN: "the ratios in your table",
    ExpertReference.MASKS: "your cup and disc masks",
}


def comparison_verdict(row: Row) -> str:
    """For a row of `baseline_comparisons`. Several models are compared, so the adjusted p-value decides."""
    if pd.isna(row["p_holm"]):
        return "cannot be told"
    if row["p_holm"] >= SIGNIFICANT:
        return "not shown"
    return "yes" if row["difference"] > 0 else "no, it is worse"


def comparison_sentence(row: Row, model: str, weighted: bool) -> str:
    """Whether a model beats measuring the cup, from its row of `baseline_comparisons`. `model` is what to call it."""
    cohort, reason = row["test_cohort"], row["method"].partition(": ")[2].partition(";")[0]
    if pd.isna(row["difference"]):
        card = f" {CROSS_VALIDATED}" if row["n_learnt_from"] else ""
        return f"Whether {model} beats measuring the cup on {cohort} cannot be told: {reason}.{card}"
    figures = (
        f"its {'weighted ' if weighted else ''}AUROC is {number(row['auroc'])}, against "
        f"{number(row['baseline_auroc'])} for the vertical cup-to-disc ratio alone on the same "
        f"{counted(int(row['n_images']), 'photograph')}"
    )
    if pd.isna(row["p_holm"]):
        sentence = f"Whether {model} beats measuring the cup on {cohort} cannot be told ({reason}): {figures}."
        return sentence + _left_out(row)
    if row["p_holm"] >= SIGNIFICANT:
        answer = "is not shown to beat measuring the cup, or to do worse"
    else:
        answer = "beats measuring the cup" if row["difference"] > 0 else "does worse than measuring the cup"
    adjusted = "Holm-adjusted " if row["p_holm"] > row["p_value"] else ""
    test = f"difference {number(row['difference'])}, 95% interval {interval(row)}, paired by patient"
    sentence = f"On {cohort}, {model} {answer}: {figures} ({test}; {adjusted}{stated_p(row['p_holm'])})."
    if row["p_value"] < SIGNIFICANT <= row["p_holm"]:
        sentence += " The verdict allows for the number of comparisons, and the interval does not."
    return sentence + _left_out(row)


def _left_out(row: Row) -> str:
    reasons = {"n_without_ratio": "without a ratio", "n_learnt_from": "that the cup segmenter learnt from"}
    counts = [
        f"{counted(int(row[column]), 'photograph')} {reason}" for column, reason in reasons.items() if row[column]
    ]
    card = f" {CROSS_VALIDATED}" if row["n_learnt_from"] else ""
    return f" That leaves out {' and '.join(counts)}.{card}" if counts else ""


def agreement_sentence(statistics: Mapping[str, Row]) -> str:
    """`statistics` are the rows of `ratio_agreement` for one cohort and one reference, by statistic."""
    bias, lower, upper = (statistics[name] for name in ("mean_error", "lower_limit", "upper_limit"))
    limits = (
        "too few patients for limits of agreement"
        if pd.isna(lower["value"])
        else f"95% limits of agreement of {number(lower['value'], 2)} to {number(upper['value'], 2)}"
    )
    return (
        f"Against {EXPERTS[bias['reference']]}, on {counted(int(bias['n_images']), 'photograph')} of {bias['cohort']}, "
        f"the measured cup-to-disc ratio has a mean absolute error of "
        f"{number(statistics['mean_absolute_error']['value'], 2)}, a bias of {number(bias['value'], 2)} (measured "
        f"minus expert), and {limits}."
    )
