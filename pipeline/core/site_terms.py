"""The fixed words and limits of the analysis of several sites, and how its figures are put to a reader."""

from typing import Any

import pandas as pd

from pipeline.core.arrays import Row
from pipeline.core.screening_terms import percent, points
from pipeline.core.vocabulary import THRESHOLD_METRICS
from pipeline.core.wording import number

LOGIT_METRICS = ("auroc", *THRESHOLD_METRICS)  # pooled as logits
CALIBRATION_METRICS = ("calibration_slope", "calibration_intercept")  # pooled as they are
POOLED_METRICS = (*LOGIT_METRICS, *CALIBRATION_METRICS)

FEWEST_SITES_TO_PREDICT = 3
FEWEST_PATIENTS_IN_A_SUMMARY = 10

NOT_SAMPLED = "none"
PARTLY_GRADED = "partly graded"
ONE_SITE = "the one site’s own estimate"
HARTUNG_KNAPP = "REML, Hartung–Knapp interval"
NORMAL_INTERVAL = "REML, normal interval, since Hartung–Knapp’s would be narrower"


def figure_text(row: Row, column: str = "value") -> str:
    """A rate in percent, and a difference of rates in percentage points."""
    value: Any = row[column]
    if row["metric"] in THRESHOLD_METRICS:
        return percent(value) if pd.isna(row.get("comparator")) else points(value)
    return number(value, 2 if row["metric"] in CALIBRATION_METRICS else 3)


def interval_text(row: Row, interval: str = "ci") -> str:
    """`interval` is "ci" or "prediction"."""
    if pd.isna(row[f"{interval}_low"]):
        return f"none: fewer than {FEWEST_SITES_TO_PREDICT} sites"
    return f"{figure_text(row, f'{interval}_low')} to {figure_text(row, f'{interval}_high')}"


def estimate_text(row: Row) -> str:
    return f"{figure_text(row)} ({interval_text(row)})"


def chance_text(chance: float) -> str:
    """A few sites say little of the tails, so no chance is given as nearer to certain than 95%."""
    if chance > 0.95:
        return "over 95%"
    return "under 5%" if chance < 0.05 else f"about {percent(chance, 0)}"
