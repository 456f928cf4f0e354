"""Which photographs stand for their cohort beside a cause."""

import pandas as pd

from pipeline.analysis.why.evidence import MEASURES
from pipeline.core.vocabulary import CUP_RATIO, Cause

_COMPARED = MEASURES | {Cause.COLOUR_SHORTCUT: MEASURES[Cause.COLOUR], Cause.CASE_MIX: [CUP_RATIO]}


def typical(photographs: pd.DataFrame, cause: Cause) -> pd.DataFrame:
    """Of each label, the one nearest the median in what the cause is measured by, or else in its `score`.

    Without labels, the two nearest.
    """
    measures = _COMPARED.get(cause, ["score"])
    labelled = photographs.dropna(subset="label")
    rows = (labelled if len(labelled) else photographs).sort_values("image_id")
    ranks = (rows.groupby("label", dropna=False)[measures].rank(pct=True) - 0.5).abs().sum(axis=1, skipna=False)
    rows = rows.loc[ranks.sort_values(kind="stable").index]
    return rows.drop_duplicates("label").sort_values("label") if len(labelled) else rows.head(2)
