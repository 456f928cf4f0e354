"""Coverage of cross-validated intervals, with the `fast` profile's last layer on simulated features.

The features are normal, so each fold's model has a true AUROC, sensitivity and specificity in closed form. The target
is their mean over the folds.
"""

import os
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import ndtr, ndtri

from benchmarks.timing import Tables
from pipeline.core.arrays import Flags, Floats
from pipeline.stats.auroc import auroc
from pipeline.stats.calls import call_metrics
from pipeline.stats.comparisons import paired_auroc
from pipeline.stats.curves import sensitivity_at_specificity
from pipeline.stats.estimate import Difference, Estimate
from pipeline.stats.folds import on_one_scale, variance_factor, widened, widened_difference
from pipeline.stats.refitting import balancing, last_layer

FOLDS = 5
SPREADS = 1 / np.arange(1, 41) ** 0.5  # of the features' principal components
CORRELATION = 0.6
PENALTIES = 0.1, 25


@dataclass(frozen=True)
class Population:
    patients: int
    prevalence: float
    best_auroc: float

    @property
    def shift(self) -> Floats:
        return SPREADS * np.sqrt(2 / len(SPREADS)) * ndtri(self.best_auroc)


@dataclass(frozen=True)
class CrossValidated:
    logits: Floats  # out of fold
    factor: float
    truth: dict[str, float]


def measure(study: Path | None) -> Tables:
    draws, rows = int(os.environ.get("DRAWS", "1000")), []
    for (patients, prevalence), area in product(((100, 0.4), (300, 0.4), (300, 0.1)), (0.5, 0.8, 0.97)):
        held = coverage(Population(patients, prevalence, area), draws)
        about = {"patients": patients, "glaucoma": prevalence, "best AUROC": area}
        rows.append(about | {name: round(100 * share, 1) for name, share in held.items()})
    return {"Coverage with five folds": rows}


def coverage(population: Population, draws: int) -> dict[str, float]:
    random = np.random.default_rng([population.patients, round(100 * population.best_auroc)])
    found = [_one_study(population, random) for _ in range(draws)]
    return {name: float(np.nanmean([each[name] for each in found])) for name in found[0]}


def _one_study(population: Population, random: np.random.Generator) -> dict[str, float]:
    count = population.patients
    patients = np.repeat(np.arange(count), random.integers(1, 4, count))
    glaucoma, folds = patients < population.prevalence * count, patients % FOLDS
    shared, own = (random.normal(size=(rows, len(SPREADS))) for rows in (count, len(patients)))
    noise = np.sqrt(CORRELATION) * shared[patients] + np.sqrt(1 - CORRELATION) * own
    features = SPREADS * noise + np.outer(glaucoma, population.shift)
    tested = folds == np.arange(FOLDS)[:, None]
    validated = ~tested & ((patients // FOLDS + np.arange(FOLDS)[:, None]) % 8 == 0)
    a, b = (_cross_validated(population, features, glaucoma, tested, validated, penalty) for penalty in PENALTIES)
    ranks_a, ranks_b = (on_one_scale(glaucoma, each.logits, folds) for each in (a, b))
    area, calls = auroc(glaucoma, ranks_a, patients), call_metrics(glaucoma, a.logits >= 0, patients)
    paired = widened_difference(paired_auroc(glaucoma, ranks_a, ranks_b, patients), max(a.factor, b.factor))
    return {
        "AUROC": _holds(widened(area, a.factor), a.truth["auroc"]),
        "not widened": _holds(area, a.truth["auroc"]),
        "pooled, not widened": _holds(auroc(glaucoma, a.logits, patients), a.truth["auroc"]),
        "sensitivity": _holds(calls["sensitivity"], a.truth["sensitivity"]),
        "specificity": _holds(calls["specificity"], a.truth["specificity"]),
        "at 95% specificity": _holds(
            widened(sensitivity_at_specificity(glaucoma, a.logits, patients, 0.95), a.factor), a.truth["at 95%"]
        ),
        "balanced accuracy": _holds(
            widened(calls["balanced_accuracy"], a.factor), (a.truth["sensitivity"] + a.truth["specificity"]) / 2
        ),
        "difference in AUROC": _holds(paired, a.truth["auroc"] - b.truth["auroc"]),
    }


def _cross_validated(
    population: Population, features: Floats, glaucoma: Flags, tested: Flags, validated: Flags, penalty: float
) -> CrossValidated:
    trained, logits, truths = ~tested & ~validated, [], []
    for train, validation in zip(trained, validated, strict=True):
        seen = features[train], glaucoma[train], balancing(glaucoma[train])
        weights, intercept = last_layer(*seen, features[validation], glaucoma[validation], penalty)
        logits.append(features @ weights + intercept)
        signal, spread = weights @ population.shift, np.linalg.norm(weights * SPREADS)
        truths.append(
            ndtr(
                [
                    signal / spread / np.sqrt(2),
                    (signal + intercept) / spread,
                    -intercept / spread,
                    signal / spread - ndtri(0.95),
                ]
            )
        )
    by_fold = np.array(logits)
    cases, controls = (np.average(truths, axis=0, weights=tested[:, own].sum(axis=1)) for own in (glaucoma, ~glaucoma))
    truth = {"auroc": cases[0], "sensitivity": cases[1], "specificity": controls[2], "at 95%": cases[3]}
    return CrossValidated(by_fold.T[tested.T], variance_factor(glaucoma, by_fold, tested, trained), truth)


def _holds(interval: Estimate | Difference, truth: float) -> float:
    low, high = interval.ci_low, interval.ci_high
    return np.nan if low is None or high is None else float(low <= truth <= high)
