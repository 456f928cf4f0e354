"""How a figure says at which threshold it stands, and which photographs it counts."""

from collections.abc import Iterable

import pandas as pd

from dashboard.views.run_data import RunData
from dashboard.views.tables import Column
from pipeline.core.arrays import Row
from pipeline.core.thresholds import Threshold
from pipeline.core.vocabulary import CLASSIFICATION


def threshold_of_row(data: RunData, row: Row) -> Threshold | None:
    """From the columns `threshold` and `rule`."""
    return None if pd.isna(row["threshold"]) else Threshold(row["threshold"], row["rule"], data.prespecified)


def threshold_column(data: RunData, task: str = CLASSIFICATION) -> dict[str, Column]:
    return {"Threshold": lambda row: threshold_of_row(data, row)} if task == CLASSIFICATION else {}


def by_photograph(data: RunData, models: Iterable[str]) -> str:
    """What sets these figures apart from the screening results, which are by patient and refer the ungradable."""
    ungradable = []
    if data.table("refusals")["model"].isin(list(models)).any():
        ungradable.append("refused photographs left out")
    if data.images["gradable"].isin([False]).any():
        ungradable.append("those marked ungradable at their scores")
    return f"by photograph, with {' and '.join(ungradable)}" if ungradable else "by photograph"


def counted_at(data: RunData, rows: pd.DataFrame, threshold: str = "the threshold shown") -> str:
    """A sentence for the caption of rows that depend on a threshold, and nothing for other rows."""
    rows = rows[rows.filter(regex="^threshold").notna().any(axis="columns")]
    if rows.empty:
        return ""
    models = set(rows.filter(regex="^model").to_numpy().ravel())
    subject = "Counted" if rows["metric"].nunique() == 1 else "Metrics that need a threshold are counted"
    return f"{subject} {by_photograph(data, models)}, at {threshold}. "
