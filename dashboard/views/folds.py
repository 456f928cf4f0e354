"""What differs where classifiers were cross-validated, and a model's result on all of a cohort that it never saw."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dashboard.views.run_data import RunData
from dashboard.views.tables import ESTIMATE, METRIC, PLACE, TableView, table_view
from pipeline.core.problems import counted
from pipeline.core.vocabulary import FIRST_FOLD
from pipeline.core.wording import interval, number
from pipeline.stats.folds import on_one_scale


def fold_count(data: RunData) -> int:
    """0 for a run with one split."""
    return data.keep(("fold count",), lambda: int(data.table("folds")["fold"].nunique()))


def fold_of(data: RunData) -> pd.Series:
    """By image id, for the photographs that have one."""
    return data.keep(("fold of",), lambda: data.table("folds").groupby("image_id")["fold"].first())


def variance_factor(data: RunData, model: str, cohort: str) -> float | None:
    """None unless its scores there come from several folds' models."""
    return next(iter(data.table("fold_variances", model=model, cohort=cohort)["factor"]), None)


def ranking(data: RunData, model: str, cohort: str) -> np.ndarray:
    """For the rows of `data.tested`: what its stored AUROC ranks them by."""
    rows = data.tested("predictions", model, cohort)
    glaucoma, scores = rows["glaucoma"].to_numpy(), rows["score"].to_numpy()
    if variance_factor(data, model, cohort) is None:
        return np.asarray(scores)
    return on_one_scale(glaucoma, scores, rows["image_id"].map(fold_of(data)).fillna(FIRST_FOLD).to_numpy())


def first_fold_only(data: RunData, what: str) -> str:
    return f" {what} of the first fold only, since the run keeps only that fold’s models." * bool(fold_count(data))


def fold_methods(data: RunData) -> Iterator[str]:
    if count := fold_count(data):
        yield (
            f"Classifiers were cross-validated in {count} folds by patient: each patient was tested once, by models "
            "that were trained on the other folds and calibrated there, before any remedy adapted them. Calls were "
            "made at a calibrated score of 0.5. "
            "ROC curves and the AUROC were adjusted for the fold. On a cohort that a model learnt from, variances were "
            "enlarged for the training patients that folds share, except those of a single sensitivity or specificity "
            "and of the screening results. Attention maps and altered photographs are of the first fold."
        )
    if len(data.table("whole_cohort_metrics")):
        yield "A classifier that used no photograph of a cohort was also tested on all of that cohort."


def on_whole_cohort(data: RunData, model: str, cohort: str) -> str:
    """To follow its result on the test set."""
    rows = data.table("whole_cohort_metrics", model=model, test_cohort=cohort, metric="auroc").dropna(subset="ci_low")
    return "".join(
        f" On all {counted(row['n_images'], 'photograph')} of {cohort} that it never saw, test or not, its AUROC is "
        f"{number(row['value'])} (95% interval {interval(row)})."
        for row in rows.to_dict("records")
    )


def whole_cohort_metrics(data: RunData, **where: str) -> TableView:
    line = (
        "A model that used nothing of a cohort can be tested on all of it, which narrows the interval. To compare it "
        "with a model that was trained there, use the test set instead. Calls are made at 0.5."
    )
    rows, title = data.table("whole_cohort_metrics", **where), "Metrics on whole cohorts"
    return table_view(data, "whole_cohort_metrics", title, line, rows, PLACE | METRIC | ESTIMATE, **where)
