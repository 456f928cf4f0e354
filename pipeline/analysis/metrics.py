"""Every statistic that follows from the per-photograph tables."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from pipeline.analysis.attention import measure_attention
from pipeline.analysis.cautions import score_cautions
from pipeline.analysis.comparisons import (
    COMPARED,
    Paired,
    compare_cohorts,
    compare_models,
    paired_classifiers,
    paired_segmenters,
)
from pipeline.analysis.gradings import measure_gradings
from pipeline.analysis.in_use import measure_in_use
from pipeline.analysis.local_updates import move_thresholds
from pipeline.analysis.observations import Observations, Sample, Samples
from pipeline.analysis.readers import measure_readers
from pipeline.analysis.recommendations import measure_recommendations
from pipeline.analysis.screening.measure import measure_screening
from pipeline.analysis.screening.screened import screen
from pipeline.analysis.seeds import measure_seeds
from pipeline.analysis.sites.pooling import measure_sites
from pipeline.analysis.subgroups import subgroup_levels, subgroup_rows
from pipeline.analysis.thresholds import choose_thresholds, measure_at_thresholds, thresholds_in
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION, PROTOCOL_THRESHOLD, SEGMENTATION
from pipeline.stats.calibration import reliability_curve
from pipeline.stats.classification import classification_metrics
from pipeline.stats.estimate import Estimate
from pipeline.stats.means import mean
from pipeline.store.tables import Tables, of_analysis

SEGMENTATION_BOUNDS = dict.fromkeys(["iou", "dice", "sensitivity", "precision"], (0.0, 1.0)) | {
    "boundary_distance": (0.0, np.inf)
}

Metrics = Callable[[str, Sample], dict[str, Estimate]]


def measure(observed: Observations, progress: Progress) -> Tables:
    levels, banding = subgroup_levels(observed)

    def of_segmenter(model: str, sample: Sample) -> dict[str, Estimate]:
        return {
            name: mean(sample.columns[name], sample.patients, bounds, "no disc was found")
            for name, bounds in SEGMENTATION_BOUNDS.items()
        }

    def of_classifier(model: str, sample: Sample) -> dict[str, Estimate]:
        probabilities = model in observed.probabilities
        return sample.widened(
            classification_metrics(
                sample.glaucoma, sample.scores, sample.patients, probabilities, PROTOCOL_THRESHOLD, sample.ranking
            )
        )

    def measure_task(task: str, samples: Samples, metrics: Metrics, paired: Paired) -> Iterator[Tables]:
        if not samples:
            return
        estimates = {}
        with progress.task(f"Measuring {task}", len(samples)) as tick:
            for (model, cohort), sample in samples.items():
                place = {"task": task, "model": model, "test_cohort": cohort}
                whole = estimates[model, cohort] = metrics(model, sample)
                yield Tables(
                    metrics=(place | {"metric": name} | each.row() for name, each in whole.items()),
                    subgroups=(
                        {**place, **row} for row in subgroup_rows(sample, levels, whole, partial(metrics, model))
                    ),
                )
                tick()
        yield compare_models(observed, task, samples, paired, COMPARED[task])
        yield compare_cohorts(observed, task, samples, estimates)
        yield measure_seeds(observed, task, samples)

    outlines = observed.samples(SEGMENTATION, "segmentations", list(SEGMENTATION_BOUNDS))
    scored = observed.samples(CLASSIFICATION, "predictions", ["score"])
    chosen = choose_thresholds(observed)
    thresholds = thresholds_in([*observed.rows("thresholds"), *chosen["thresholds"]])
    paired = partial(paired_classifiers, observed.probabilities, PROTOCOL_THRESHOLD)
    classified = Tables.joined(measure_task(CLASSIFICATION, scored, of_classifier, paired))
    unseen = observed.samples(CLASSIFICATION, "unseen_predictions", ["score"], None)
    whole_cohorts = (
        {"model": model, "test_cohort": cohort, "metric": name} | each.row()
        for (model, cohort), sample in unseen.items()
        for name, each in of_classifier(model, sample).items()
    )
    screened = screen(observed, scored, thresholds)
    statistics = Tables.joined(
        [
            observed.sampling_tables,
            banding,
            *measure_task(SEGMENTATION, outlines, of_segmenter, paired_segmenters),
            classified,
            score_cautions(observed, scored, classified),
            Tables(whole_cohort_metrics=whole_cohorts),
            _reliability({key: sample for key, sample in scored.items() if key[0] in observed.probabilities}),
            measure_in_use(observed, scored, unseen, levels, thresholds),
            measure_at_thresholds(observed, scored, thresholds),
            measure_screening(observed, screened, levels),
            measure_readers(observed, scored, thresholds),
            measure_attention(observed),
            measure_recommendations(observed, scored, thresholds, classified),
            move_thresholds(observed, scored, thresholds),
            measure_gradings(observed),
        ]
    )
    statistics += measure_sites(observed, statistics, screened)
    return chosen + of_analysis(statistics)  # A frozen threshold is chosen once, so its warnings must stay.


def _reliability(samples: Samples) -> Tables:
    return Tables(
        reliability=(
            {"model": model, "test_cohort": cohort, "bin_low": each.low, "bin_high": each.high}
            | {"mean_score": each.mean_score}
            | each.glaucoma_share.row()
            for (model, cohort), sample in samples.items()
            for each in reliability_curve(sample.glaucoma, sample.scores, sample.patients)
        )
    )
