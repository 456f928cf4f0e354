"""What differs where classifiers were cross-validated, and a model's result on all of a cohort that it never saw."""

from collections.abc import Iterator

import pandas as pd

from dashboard.views.run_data import RunData
from dashboard.views.tables import ESTIMATE, METRIC, PLACE, TableView, table_view
from dashboard.views.thresholds import counted_at, threshold_column
from pipeline.core.problems import counted, some_of
from pipeline.core.vocabulary import CLASSIFICATION, FIRST_FOLD, was_not_drawn
from pipeline.core.wording import interval, number


def fold_count(data: RunData) -> int:
    """0 for a run with one split."""
    return data.keep(("fold count",), lambda: int(data.table("folds")["fold"].nunique()))


def fold_of(data: RunData) -> pd.Series:
    """The fold by image id, for the photographs that have a fold."""
    return data.keep(("fold of",), lambda: data.table("folds").groupby("image_id")["fold"].first())


def variance_factor(data: RunData, model: str, cohort: str) -> float | None:
    """The variance factor: None unless the model's scores on the cohort come from several folds' models."""
    return next(iter(data.table("fold_variances", model=model, cohort=cohort)["factor"]), None)


def first_fold_only(data: RunData, what: str) -> str:
    return f" {what} of the first fold only, since the run keeps only that fold’s models." if fold_count(data) else ""


def maps_of_later_folds(data: RunData) -> bool:
    """Whether every model with maps has some beyond the first fold."""

    def has_them() -> bool:
        cams = data.run.table("cams", ["model", "image_id"])
        return bool((cams["image_id"].map(fold_of(data)) > FIRST_FOLD).groupby(cams["model"]).any().all())

    return data.keep(("maps of later folds",), has_them)


def folds_of_maps(data: RunData) -> str:
    if fold_count(data) and maps_of_later_folds(data):
        return " Each map comes from the model of the fold that tested that photograph."
    return first_fold_only(data, "Maps are")


def fold_methods(data: RunData) -> Iterator[str]:
    if count := fold_count(data):
        before_remedies = ", before any remedy adapted them" if data.parents else ""
        if data.run.description.from_scores:
            yield f"The scores came from cross-validation in {count} folds, and one threshold was applied to them all."
        else:
            yield (
                f"Classifiers were cross-validated in {count} folds by patient: each patient was tested once, by "
                f"models that were trained on the other folds and calibrated there{before_remedies}, so that one "
                "threshold on the calibrated score serves every fold."
            )
        yield "The AUROC was adjusted for the fold."
        if (data.table("fold_variances")["factor"] > 1).any():
            yield (
                "On a cohort that a model learnt from, variances were enlarged for the training patients that folds "
                "share, except those of a single sensitivity or specificity and of the screening results."
            )
        if len(data.table("attention")):
            of_all = "Each attention map came from the model of the fold that tested the photograph."
            yield of_all if maps_of_later_folds(data) else "Attention maps are of the first fold."
        if len(data.run.table("probes", ["probe"])):
            yield "Only the first fold’s photographs were altered and scored again."
        folded = set(data.table("folds")["cohort"])
        others = [name for name in data.members(CLASSIFICATION)["cohort"].unique() if name not in folded]
        if others and not data.run.description.from_scores:
            yield f"On {some_of(others, 8)}, only the first fold’s classifiers were tested."
    if len(data.table("whole_cohort_metrics")):
        yield f"A classifier that used no photograph of a cohort was also tested on all of that cohort{_drawn(data)}."


def _drawn(data: RunData, **where: str) -> str:
    reasons = data.table("left_out", task=CLASSIFICATION, **where)["reason"].unique()
    return "’s sample" if any(map(was_not_drawn, reasons)) else ""


def on_whole_cohort(data: RunData, model: str, cohort: str) -> str:
    """A sentence on the whole cohort, to follow the model's result on the test set."""
    rows = data.table("whole_cohort_metrics", model=model, test_cohort=cohort, metric="auroc").dropna(subset="ci_low")
    return "".join(
        f" On all {counted(row['n_images'], 'photograph')} of {cohort}{_drawn(data, cohort=cohort)} that it never saw, "
        f"test or not, its AUROC is {number(row['value'])} (95% interval {interval(row)})."
        for row in rows.to_dict("records")
    )


def whole_cohort_metrics(data: RunData, **where: str) -> TableView:
    line = (
        "A model that used nothing of a cohort can be tested on all of it, which narrows the interval. To compare it "
        "with a model that was trained there, use the test set instead. "
    )
    rows, title = data.table("whole_cohort_metrics", **where), "Metrics on whole cohorts"
    columns = PLACE | METRIC | threshold_column(data) | ESTIMATE
    return table_view(data, "whole_cohort_metrics", title, line + counted_at(data, rows), rows, columns, **where)
