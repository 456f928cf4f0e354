"""How often 95% intervals hold the truth, and how often tests reject a true null, in simulation."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

from benchmarks.simulation import Scenario
from benchmarks.timing import Tables
from pipeline.core.seeds import seed_for
from pipeline.stats.auroc import auroc
from pipeline.stats.classification import classification_metrics
from pipeline.stats.comparisons import paired_auroc, paired_calls, unpaired
from pipeline.stats.estimate import Z_95, Difference, Estimate
from pipeline.stats.means import mean
from pipeline.stats.shift import wasserstein_test

AUROC_DRAWS = 4000
OTHER_DRAWS = 2000
SHIFT_DRAWS = 1000
SIZES = (30, 60, 150, 300)
AREAS = (0.7, 0.8, 0.9, 0.97)
VARIATIONS = {
    "correlation 0.2": {"correlation": 0.2},
    "correlation 0.9": {"correlation": 0.9},
    "one photograph a patient": {"most_photographs": 1},
    "15% glaucoma": {"prevalence": 0.15},
    "glaucoma scores twice as spread": {"case_spread": 2.0},
    "half of the second eyes labelled anew": {"other_eye_differs": 0.5},
}
VARIED_AT = (Scenario(30, 0.97), Scenario(60, 0.9), Scenario(150, 0.8))
RARE = {
    "150 patients": Scenario(150, 0.85, prevalence=0.1),
    "300 patients, one photograph each": Scenario(300, 0.95, prevalence=0.1, most_photographs=1),
}


def measure(study: Path | None) -> Tables:
    grid = [Scenario(size, area) for size in SIZES for area in AREAS]
    varied = [replace(base, **change) for change in VARIATIONS.values() for base in VARIED_AT]  # type: ignore[arg-type]
    middling = [Scenario(size, 0.85) for size in SIZES]
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        on_grid, on_varied = pool.map(auroc_coverage, grid), pool.map(auroc_coverage, varied)
        metrics, nulls = pool.map(metric_coverage, middling), pool.map(false_rejections, middling)
        rare = pool.map(metric_coverage, RARE.values())
        ious, shifts = pool.map(iou_coverage, SIZES), pool.map(false_shifts, SIZES[:3])
        by_metric = [each | {"iou": iou} for each, iou in zip(metrics, ious, strict=True)]
        by_test = [each | ({"shift": next(shifts)} if place < 3 else {}) for place, each in enumerate(nulls)]
        return {
            "AUROC: coverage in percent": [
                {"patients": each.patients, "AUROC": each.auroc} | _percent(next(on_grid)) for each in grid
            ],
            "AUROC: coverage in other populations": [
                {"population": name}
                | _percent({f"{base.patients} patients, {base.auroc}": next(on_varied)["ours"] for base in VARIED_AT})
                for name in VARIATIONS
            ],
            "Other metrics: coverage at AUROC 0.85": _by_size("metric", by_metric),
            "Other metrics: coverage with 10% glaucoma": [
                {"metric": name} | _percent({title: shares[name] for title, shares in by_case.items()})
                for by_case in [dict(zip(RARE, rare, strict=True))]
                for name in middling[0].truth()
            ],
            "False rejections at 5%": _by_size("test", by_test),
        }


def auroc_coverage(scenario: Scenario, draws: int = AUROC_DRAWS) -> dict[str, float]:
    """Ours; Wald's and the logit interval with the same variance by patient; and Wald's by photograph.

    Among the draws that gave an interval.
    """
    random, truth = _random(scenario), scenario.auroc
    held: Counter[str] = Counter()
    for _ in range(draws):
        glaucoma, scores, patients = scenario.draw(random)
        ours, naive = auroc(glaucoma, scores, patients), auroc(glaucoma, scores, np.arange(len(scores)))
        if ours.value is None or ours.std_error is None or naive.std_error is None:
            draws -= 1  # One label has too few patients for an interval.
            continue
        reach = Z_95 * ours.std_error / (ours.value * (1 - ours.value)) if 0 < ours.value < 1 else 0
        held["ours"] += _holds(ours, truth)
        held["naive"] += abs(ours.value - truth) <= Z_95 * naive.std_error
        held["Wald by patient"] += abs(ours.value - truth) <= Z_95 * ours.std_error
        held["logit by patient"] += expit(logit(ours.value) - reach) <= truth <= expit(logit(ours.value) + reach)
    return {name: hits / draws for name, hits in held.items()}


def metric_coverage(scenario: Scenario, draws: int = OTHER_DRAWS) -> dict[str, float]:
    """Among the draws that gave an interval."""
    random, truths = _random(scenario), scenario.truth()
    held: dict[str, list[bool]] = {name: [] for name in truths}
    for _ in range(draws):
        for name, estimate in classification_metrics(*scenario.draw(random), probabilities=True, threshold=0.5).items():
            if estimate.ci_low is not None:
                held[name].append(_holds(estimate, truths[name]))
    return {name: float(np.mean(hits)) for name, hits in held.items()}


def iou_coverage(size: int, draws: int = OTHER_DRAWS) -> float:
    """IoU is Beta(18, 2), with a mean of 0.9 and a tail of poor outlines; a patient's two eyes share half of it."""
    random, patients = _random(size), np.arange(2 * size) // 2
    ious = ((random.beta(18, 2, size)[patients] + random.beta(18, 2, 2 * size)) / 2 for _ in range(draws))
    return float(np.mean([_holds(mean(values, patients), 0.9) for values in ious]))


def false_rejections(scenario: Scenario, draws: int = AUROC_DRAWS) -> dict[str, float]:
    random = _random(scenario)
    rejected: Counter[str] = Counter()
    for _ in range(draws):
        glaucoma, a, b, patients = scenario.draw_equal_models(random)
        tests: dict[str, Difference] = {
            "paired AUROC": paired_auroc(glaucoma, a, b, patients),
            "paired AUROC, naive": paired_auroc(glaucoma, a, b, np.arange(len(a))),
            "paired accuracy": paired_calls(glaucoma, a >= 0.5, b >= 0.5, patients)["accuracy"],
            "AUROC gap": unpaired(auroc(glaucoma, a, patients), auroc(*scenario.draw(random))),
        }
        for name, test in tests.items():
            rejected[name] += test.p_value is not None and test.p_value <= 0.05
    return {name: times / draws for name, times in rejected.items()}


def false_shifts(size: int, draws: int = SHIFT_DRAWS) -> float:
    """Two halves of one cohort, in 16 dimensions, with one to three photographs a patient."""
    random, rejected = _random(size), 0
    for seed in range(draws):
        patients = np.repeat(np.arange(size), random.integers(1, 4, size))
        points = random.normal(size=(size, 16))[patients] + 0.6 * random.normal(size=(len(patients), 16))
        rejected += wasserstein_test(points, patients < size // 2, patients, 19, seed).p_value <= 0.05
    return rejected / draws


def _random(job: object) -> np.random.Generator:
    return np.random.default_rng(seed_for(0, repr(job)))


def _holds(estimate: Estimate, truth: float) -> bool:
    return estimate.ci_low is not None and estimate.ci_high is not None and estimate.ci_low <= truth <= estimate.ci_high


def _percent(shares: dict[str, float]) -> dict[str, object]:
    return {name: round(100 * float(share), 1) for name, share in shares.items()}


def _by_size(heading: str, columns: list[dict[str, float]]) -> list[dict[str, object]]:
    return [
        {heading: name}
        | {
            f"{size} patients": round(100 * column[name], 1) if name in column else "–"
            for size, column in zip(SIZES, columns, strict=True)
        }
        for name in columns[0]
    ]
