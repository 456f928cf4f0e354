"""Model against model on one cohort, and each model's gap between its own cohort and the others."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, product

import numpy as np

from pipeline.analysis.observations import Observations, Sample, Samples, by_model
from pipeline.core.arrays import Row
from pipeline.core.problems import counted
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION
from pipeline.core.warning_kinds import Kind
from pipeline.stats.classification import NOT_PROBABILITIES
from pipeline.stats.comparisons import (
    between_samples,
    holm,
    paired_auroc,
    paired_calls,
    paired_means,
    undecided,
    unpaired,
)
from pipeline.stats.estimate import Difference, Estimate
from pipeline.stats.folds import widened_difference
from pipeline.store.tables import Tables, warnings

COMPARED_AT_THRESHOLD = ("accuracy", "balanced_accuracy", "sensitivity", "specificity")
COMPARED = {
    SEGMENTATION: ("iou", "dice", "boundary_distance"),
    CLASSIFICATION: ("auroc", *COMPARED_AT_THRESHOLD, "brier"),
}
WITHOUT_THRESHOLD = "the scores are not probabilities, and no threshold was given or chosen for them"
MOST_MODELS_IN_PAIRS = 30  # Pairs grow with the square of the models.

Paired = Callable[[str, Sample, str, Sample], dict[str, Difference]]
Estimates = Mapping[tuple[str, str], Mapping[str, Estimate]]  # by model and cohort, and then by metric


def paired_segmenters(model_a: str, a: Sample, model_b: str, b: Sample) -> dict[str, Difference]:
    return {name: paired_means(a.columns[name], b.columns[name], a.patients) for name in COMPARED[SEGMENTATION]}


def paired_ranking(a: Sample, b: Sample) -> Difference:
    found = paired_auroc(a.glaucoma, a.ranking, b.ranking, a.patients)
    return widened_difference(found, max(a.variance_factor, b.variance_factor))


def paired_at(
    thresholds: Mapping[str, float | None], model_a: str, a: Sample, model_b: str, b: Sample
) -> dict[str, Difference]:
    """The metrics that depend on a threshold, with each model at its threshold in `thresholds`."""
    threshold_a, threshold_b = thresholds[model_a], thresholds[model_b]
    if threshold_a is None or threshold_b is None:
        return dict.fromkeys(COMPARED_AT_THRESHOLD, undecided(WITHOUT_THRESHOLD))
    differences = paired_calls(a.glaucoma, a.scores >= threshold_a, b.scores >= threshold_b, a.patients)
    factor = max(a.variance_factor, b.variance_factor)
    return {name: widened_difference(difference, factor) for name, difference in differences.items()}


def paired_classifiers(
    probabilities: Collection[str], threshold: float, model_a: str, a: Sample, model_b: str, b: Sample
) -> dict[str, Difference]:
    ranking = {"auroc": paired_ranking(a, b)}
    if model_a not in probabilities or model_b not in probabilities:
        return dict.fromkeys(COMPARED[CLASSIFICATION], undecided(NOT_PROBABILITIES)) | ranking
    at_threshold = paired_at({model_a: threshold, model_b: threshold}, model_a, a, model_b, b)
    brier = paired_means((a.scores - a.glaucoma) ** 2, (b.scores - b.glaucoma) ** 2, a.patients)
    return ranking | at_threshold | {"brier": widened_difference(brier, max(a.variance_factor, b.variance_factor))}


def compare_models(
    observed: Observations, task: str, samples: Samples, paired: Paired, metrics: Sequence[str]
) -> Tables:
    """`metrics` names the differences that `paired` gives."""
    by_cohort: dict[str, dict[str, Sample]] = defaultdict(dict)
    for (model, cohort), sample in samples.items():
        by_cohort[cohort][model] = sample
    parents, rows, notes = observed.parents, [], []
    for cohort, models in by_cohort.items():
        plain = [model for model in models if model not in parents]
        pairs = list(combinations(plain, 2) if len(plain) <= MOST_MODELS_IN_PAIRS else product(plain[:1], plain[1:]))
        if len(plain) > MOST_MODELS_IN_PAIRS:
            notes.append(
                f"With more than {MOST_MODELS_IN_PAIRS} models, each is compared with the first alone, {plain[0]}. "
                "To compare them with another, list that one first."
            )
        for model_a, model_b in pairs + [(model, parents[model]) for model in models if model in parents]:
            a, b = _both_scored(models[model_a], models[model_b])
            place = {"task": task, "test_cohort": cohort, "model_a": model_a, "model_b": model_b}
            apart = dict.fromkeys(metrics, undecided("the two scored no photograph in common"))
            differences = paired(model_a, a, model_b, b) if len(a) else apart
            if "auroc" in metrics and model_a in parents and _rank_alike(a, b):
                differences["auroc"] = undecided(
                    "the remedy changes no photograph's rank", differences["auroc"].difference, a.patients
                )
            fewer = len(a) < max(len(models[model_a]), len(models[model_b]))
            note = f", on the {counted(len(a), 'photograph')} that both scored" if fewer and len(a) else ""
            rows += [
                place | {"metric": name} | estimate.row() | {"method": estimate.method + note}
                for name, estimate in differences.items()
            ]

    def family(row: Row) -> str:
        pairs = "all remedies against their parents" if row["model_a"] in parents else "all pairs of models"
        return f"{task} {row['metric']}: {pairs} on all cohorts"

    return Tables(comparisons=with_holm(rows, family)) + warnings(*notes, kind=Kind.NOT_COMPARED)


def _both_scored(a: Sample, b: Sample) -> tuple[Sample, Sample]:
    """A model may refuse a photograph as ungradable."""
    rows_a, rows_b = a.columns["image_row"], b.columns["image_row"]
    if np.array_equal(rows_a, rows_b):
        return a, b
    return a.where(np.isin(rows_a, rows_b)), b.where(np.isin(rows_b, rows_a))


def _rank_alike(a: Sample, b: Sample) -> bool:
    ranks_a, ranks_b = (np.unique(sample.ranking, return_inverse=True)[1] for sample in (a, b))
    return np.array_equal(ranks_a, ranks_b)


def compare_cohorts(
    observed: Observations, task: str, samples: Samples, estimates: Estimates, metrics: Sequence[str]
) -> Tables:
    rows = ({"task": task, **row} for row in gap_rows(observed, task, samples, estimates, metrics))
    return Tables(gaps=with_gap_families(observed, rows, lambda row: f"{task} {row['metric']}"))


def gap_rows(
    observed: Observations, task: str, samples: Samples, estimates: Estimates, metrics: Sequence[str]
) -> Iterator[Row]:
    """Only a model's own cohorts are set against the rest, so the work does not grow with every pair of cohorts."""
    tested = by_model({key: samples[key] for key in estimates})
    for model, own_cohorts in observed.trained_on(task).items():
        others = [cohort for cohort in tested[model] if cohort not in own_cohorts]
        for own, other in product((own for own in own_cohorts if own in tested[model]), others):
            overlapping = np.isin(samples[model, own].patient_codes, samples[model, other].patient_codes).any()
            compare = between_samples if overlapping else unpaired
            for name in metrics:
                gap = compare(estimates[model, own][name], estimates[model, other][name])
                yield {"model": model, "metric": name, "own_cohort": own, "other_cohort": other} | gap.row()


def with_gap_families(observed: Observations, rows: Iterable[Row], subject: Callable[[Row], str]) -> Iterator[Row]:
    kinds = dict.fromkeys(observed.parents, "remedied models")
    return with_holm(rows, lambda row: f"{subject(row)}: all gaps of all {kinds.get(row['model'], 'models')}")


def with_holm(rows: Iterable[Row], family_of: Callable[[Row], str]) -> Iterator[Row]:
    families = defaultdict(list)
    for row in rows:
        families[family_of(row)].append(row)
    for family, members in families.items():
        adjusted = holm([row["p_value"] for row in members])
        size = sum(p is not None for p in adjusted)
        for row, p_holm in zip(members, adjusted, strict=True):
            yield {**row, "p_holm": p_holm, "family": f"{family} (tests: {size})"}
