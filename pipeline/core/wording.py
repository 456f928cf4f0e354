"""Figures in words, the same on the terminal, on the dashboard and in reports."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from pipeline.core.vocabulary import CLASSIFICATION, LARGE_FALL, SEGMENTATION, SIGNIFICANT, Rule

SYNTHETIC = "Synthetic data: these results say nothing about real eyes."
NEVER_FLIPPED = (
    "It is reported as it is, and never flipped. Check that the score is that of glaucoma and not of normal, and that "
    "the labels are the right way round."
)
HEADLINE_METRIC = {CLASSIFICATION: "auroc", SEGMENTATION: "iou"}
_METRIC_NAMES = {
    "auroc": "AUROC",
    "iou": "IoU",
    "f1": "F1",
    "brier": "Brier score",
    "sensitivity_at_90_specificity": "Sensitivity at 90% specificity",
    "sensitivity_at_95_specificity": "Sensitivity at 95% specificity",
    "sensitivity_at_reader_specificity": "Sensitivity at the reader's specificity",
    "boundary_distance": "Boundary distance (disc radii)",
    "wasserstein_tsne": "Wasserstein, t-SNE plane",
    "wasserstein_features": "Wasserstein, feature space",
    "classifier_auroc": "AUROC of telling them apart",
    "cup_ratio": "Cup-to-disc ratio",
    "spearman": "Spearman's correlation",
    "made_alike": "AUROC when made alike",
    "predicted_discs": "AUROC with predicted discs",
    "cohen_kappa": "Cohen's kappa",
    "fleiss_kappa": "Fleiss's kappa",
}


def metric_name(metric: str) -> str:
    return _METRIC_NAMES.get(metric, metric.replace("_", " ").capitalize())


def number(value: Any, digits: int = 3) -> str:
    """A rate short of 1 is never rounded up to look perfect."""
    if pd.isna(value):
        return "–"
    text = f"{value:z.{digits}f}"
    return f">{1 - 10**-digits:.{digits}f}" if value < 1 - 1e-9 and float(text) == 1 else text.replace("-", "−")


def threshold_text(value: float) -> str:
    """Four digits beyond any leading nines: a confident model's threshold can lie very near 1."""
    nines = int(-math.log10(1 - value)) if 0 < value < 1 else 0
    return f"{value:.{4 + nines}g}"


def is_notable_fall(gap: Mapping[str, Any]) -> bool:
    """At a threshold. Shared patients leave a gap without a p-value, which must not hide a collapse."""
    if pd.isna(gap["p_holm"]):
        return bool(gap["difference"] >= LARGE_FALL)
    return bool(gap["difference"] > 0 and gap["p_holm"] < SIGNIFICANT)


def is_below_chance(row: Mapping[str, Any]) -> bool:
    """Whether a row of `metrics` is an AUROC whose whole interval is under 0.5."""
    return row["metric"] == "auroc" and not pd.isna(row["ci_high"]) and bool(row["ci_high"] < 0.5)


def below_chance(row: Mapping[str, Any]) -> str:
    return (
        f"The AUROC of {row['model']} on {row['test_cohort']} is {with_interval(row)}, clearly under 0.5: it ranks "
        f"normal above glaucoma. {NEVER_FLIPPED}"
    )


def threshold_name(rule: str, value: float) -> str:
    """For the middle of a sentence, as in “at the validation threshold of 0.31”."""
    whose: dict[str, str] = {
        Rule.STATED: "the given",
        Rule.DEVELOPER: "its developer’s",
        Rule.VALIDATION: "the validation",
        Rule.PROTOCOL: "the default",
    }
    return f"{whose.get(rule, 'the')} threshold of {threshold_text(value)}"


def interval(row: Any, digits: int = 3) -> str:
    if pd.isna(row["ci_low"]):
        return "no interval"
    return f"{number(row['ci_low'], digits)} to {number(row['ci_high'], digits)}"


def with_interval(row: Any, column: str = "value", digits: int = 3) -> str:
    return "not estimable" if pd.isna(row[column]) else f"{number(row[column], digits)} ({interval(row, digits)})"


def with_reason(row: Any, column: str = "value") -> str:
    """The estimate with its interval, or the reason why there is none."""
    if pd.isna(row[column]):
        return str(row["method"])
    return f"{number(row[column])} ({row['method']})" if pd.isna(row["ci_low"]) else with_interval(row, column)


def p_value(value: Any) -> str:
    return "–" if pd.isna(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def stated_p(value: float) -> str:
    shown = p_value(value)
    return f"p < {shown[1:]}" if shown.startswith("<") else f"p = {shown}"
