"""Each model's metrics on each cohort and subgroup, its differences from other models, and its gaps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from pipeline.analysis.comparisons import (
    COMPARED,
    Paired,
    compare_cohorts,
    compare_models,
    paired_classifiers,
    paired_segmenters,
)
from pipeline.analysis.observations import Observations, Sample, Samples
from pipeline.analysis.seeds import measure_seeds
from pipeline.analysis.subgroups import subgroup_rows
from pipeline.core.arrays import Row
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION, PROTOCOL_THRESHOLD, SEGMENTATION
from pipeline.stats.calibration import reliability_curve
from pipeline.stats.classification import classification_metrics
from pipeline.stats.estimate import Estimate
from pipeline.stats.means import mean
from pipeline.store.tables import Tables

SEGMENTATION_BOUNDS = dict.fromkeys(["iou", "dice", "sensitivity", "precision"], (0.0, 1.0)) | {
    "boundary_distance": (0.0, np.inf)
}
Levels = Mapping[str, pd.Categorical]


@dataclass(frozen=True)
class Measures:
    """What to measure of one task's models. A classifier's threshold is bound into the two functions."""

    task: str
    estimates: Callable[[str, Sample], dict[str, Estimate]]  # of a model on some photographs, by metric
    paired: Paired
    compared: Sequence[str]  # the metrics that get differences between models, and gaps between cohorts


def measure_models(
    observed: Observations, samples: Samples, levels: Levels, measures: Measures, tick: Callable[[], None] | None = None
) -> Tables:
    """`metrics`, `subgroups`, `whole_cohort_metrics`, `comparisons` and `gaps`. `tick` is called for each sample."""
    task, estimates = measures.task, {}
    metrics: list[Row] = []
    subgroups: list[Row] = []
    for (model, cohort), sample in samples.items():
        place = {"task": task, "model": model, "test_cohort": cohort}
        whole = estimates[model, cohort] = measures.estimates(model, sample)
        metrics += _metric_rows(place, whole)
        by_subgroup = subgroup_rows(sample, levels, whole, partial(measures.estimates, model))
        subgroups += ({**place, **row} for row in by_subgroup)
        if tick:
            tick()
    unseen = observed.samples(task, "unseen_predictions", ["score"], None) if task == CLASSIFICATION else {}
    whole_cohorts = (
        row
        for (model, cohort), sample in unseen.items()
        for row in _metric_rows({"model": model, "test_cohort": cohort}, measures.estimates(model, sample))
    )
    return (
        Tables(metrics=metrics, subgroups=subgroups, whole_cohort_metrics=whole_cohorts)
        + compare_models(observed, task, samples, measures.paired, measures.compared)
        + compare_cohorts(observed, task, samples, estimates, measures.compared)
    )


def measure_segmenters(observed: Observations, levels: Levels, progress: Progress) -> Tables:
    def estimates(model: str, sample: Sample) -> dict[str, Estimate]:
        return {
            name: mean(sample.columns[name], sample.patients, bounds, "no disc was found")
            for name, bounds in SEGMENTATION_BOUNDS.items()
        }

    outlines = observed.samples(SEGMENTATION, "segmentations", list(SEGMENTATION_BOUNDS))
    measures = Measures(SEGMENTATION, estimates, paired_segmenters, COMPARED[SEGMENTATION])
    return _measure_task(observed, outlines, levels, measures, progress)


def measure_classifiers(observed: Observations, samples: Samples, levels: Levels, progress: Progress) -> Tables:
    """Every metric, at the protocol's threshold. `in_use.py` repeats those that depend on a threshold."""

    def estimates(model: str, sample: Sample) -> dict[str, Estimate]:
        probabilities = model in observed.probabilities
        return sample.widened(
            classification_metrics(
                sample.glaucoma, sample.scores, sample.patients, probabilities, PROTOCOL_THRESHOLD, sample.ranking
            )
        )

    paired = partial(paired_classifiers, observed.probabilities, PROTOCOL_THRESHOLD)
    measures = Measures(CLASSIFICATION, estimates, paired, COMPARED[CLASSIFICATION])
    return _measure_task(observed, samples, levels, measures, progress)


def measure_reliability(observed: Observations, samples: Samples) -> Tables:
    return Tables(
        reliability=(
            {"model": model, "test_cohort": cohort, "bin_low": score_bin.low, "bin_high": score_bin.high}
            | {"mean_score": score_bin.mean_score}
            | score_bin.glaucoma_share.row()
            for (model, cohort), sample in samples.items()
            if model in observed.probabilities
            for score_bin in reliability_curve(sample.glaucoma, sample.scores, sample.patients)
        )
    )


def _measure_task(
    observed: Observations, samples: Samples, levels: Levels, measures: Measures, progress: Progress
) -> Tables:
    if not samples:
        return Tables()
    with progress.task(f"Measuring {measures.task}", len(samples)) as tick:
        measured = measure_models(observed, samples, levels, measures, tick)
    return measured + measure_seeds(observed, measures.task, samples)


def _metric_rows(place: Row, estimates: Mapping[str, Estimate]) -> Iterator[Row]:
    return ({**place, "metric": name, **estimate.row()} for name, estimate in estimates.items())
