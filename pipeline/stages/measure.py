"""Every statistic that follows from the per-photograph tables. `run` and `evaluate` share it; it needs no torch."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pipeline.progress import Progress
from pipeline.stages.attention import measure_attention
from pipeline.stages.compare import Paired, compare_cohorts, compare_models, paired_classifiers, paired_segmenters
from pipeline.stages.readers import measure_readers
from pipeline.stages.samples import Sample, Samples, gives_probabilities, samples_of
from pipeline.stages.seeds import measure_seeds
from pipeline.stages.subgroups import subgroup_levels, subgroup_rows
from pipeline.stages.thresholds import choose_thresholds, measure_at_thresholds, thresholds_of
from pipeline.stats.calibration import reliability_curve
from pipeline.stats.classification import classification_metrics
from pipeline.stats.estimate import Estimate
from pipeline.stats.means import mean
from pipeline.store.results import Results
from pipeline.vocabulary import CLASSIFICATION, SEGMENTATION

SEGMENTATION_BOUNDS = dict.fromkeys(["iou", "dice", "sensitivity", "precision"], (0.0, 1.0)) | {
    "boundary_distance": (0.0, np.inf)
}

Metrics = Callable[[str, Sample], dict[str, Estimate]]


def measure(results: Results, progress: Progress) -> None:
    probabilities = gives_probabilities(results)
    levels = subgroup_levels(results)

    def of_segmenter(model: str, sample: Sample) -> dict[str, Estimate]:
        return {
            name: mean(sample.columns[name], sample.patients, bounds, "no disc was found")
            for name, bounds in SEGMENTATION_BOUNDS.items()
        }

    def of_classifier(model: str, sample: Sample) -> dict[str, Estimate]:
        return classification_metrics(sample.glaucoma, sample.scores, sample.patients, model in probabilities)

    def measure_task(task: str, samples: Samples, metrics: Metrics, paired: Paired) -> None:
        if not samples:
            return
        estimates = {}
        with progress.task(f"Measuring {task}", len(samples)) as tick:
            for (model, cohort), sample in samples.items():
                place = {"task": task, "model": model, "test_cohort": cohort}
                whole = estimates[model, cohort] = metrics(model, sample)
                results.add("metrics", (place | {"metric": name} | each.row() for name, each in whole.items()))
                rows = subgroup_rows(sample, levels, whole, partial(metrics, model))
                results.add("subgroups", ({**place, **row} for row in rows))
                tick()
        compare_models(results, task, samples, paired)
        compare_cohorts(results, task, samples, estimates)
        measure_seeds(results, task, samples)

    outlines = samples_of(results, SEGMENTATION, "segmentations", list(SEGMENTATION_BOUNDS))
    measure_task(SEGMENTATION, outlines, of_segmenter, paired_segmenters)
    scored = samples_of(results, CLASSIFICATION, "predictions", ["score"])
    measure_task(CLASSIFICATION, scored, of_classifier, partial(paired_classifiers, probabilities))
    _add_reliability(results, {key: sample for key, sample in scored.items() if key[0] in probabilities})
    choose_thresholds(results)
    measure_at_thresholds(results, scored, thresholds_of(results))
    measure_readers(results, scored, thresholds_of(results))
    measure_attention(results)


def _add_reliability(results: Results, samples: Samples) -> None:
    for (model, cohort), sample in samples.items():
        for each in reliability_curve(sample.glaucoma, sample.scores, sample.patients):
            place = {"model": model, "test_cohort": cohort, "bin_low": each.low, "bin_high": each.high}
            results.add("reliability", [place | {"mean_score": each.mean_score} | each.glaucoma_share.row()])
