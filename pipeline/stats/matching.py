"""The AUROC gap that is left among photographs of like quality."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from pipeline.core.arrays import Flags, Floats
from pipeline.stats.clusters import patient_sums
from pipeline.stats.comparisons import undecided
from pipeline.stats.design import (
    Patients,
    lacking,
    numbers_of,
    weights_of,
    with_weighting,
)
from pipeline.stats.estimate import FEWEST_PATIENTS, Difference
from pipeline.stats.logistic import newton_logistic

RESAMPLES = 200
RIDGE = 0.01  # only to keep the fit finite where the cohorts do not overlap
MOST_IMBALANCE = 0.25  # standard deviations


@dataclass(frozen=True)
class Matched:
    own: float | None
    other: float | None
    gap: Difference


def matched_gap(
    glaucoma: Flags, scores: Floats, patients: Patients, in_own: Flags, measures: Floats, seed: int
) -> Matched:
    """Each photograph is weighted by its chance of being the other cohort's, given its measures and its label.

    These overlap weights (Li, Morgan and Zaslavsky, JASA 2018;113:390) give both cohorts the same mean of every
    measure within each label. The interval is from resampling patients within cohort and label, weights and all.
    """
    cells = [(in_own == own) & (glaucoma == case) for own in (True, False) for case in (True, False)]
    too_few = Matched(None, None, undecided("too few photographs of the two cohorts are of like quality"))
    if lacking(patients):
        return Matched(None, None, undecided(lacking(patients)))
    if not all(cell.any() for cell in cells):
        return too_few
    numbers, sampling = numbers_of(patients), np.empty(len(scores))
    for cell in cells:
        sampling[cell] = weights_of(patients)[cell] / weights_of(patients)[cell].mean()
    standard = (measures - measures.mean(axis=0)) / (measures.std(axis=0) + 1e-12)

    def overlap_weights(counts: Floats) -> Floats:
        weights = np.empty(len(scores))
        for label in (glaucoma, ~glaucoma):
            weights[label] = np.abs(in_own[label] - _propensity(standard[label], in_own[label], counts[label]))
        return weights * counts

    def areas(weights: Floats) -> list[float]:
        return [weighted_auroc(glaucoma[side], scores[side], weights[side]) for side in (in_own, ~in_own)]

    weights = overlap_weights(sampling)
    sums = [patient_sums(numbers[cell], weights[cell])[:, 0] for cell in cells]
    means = np.array([np.average(standard[cell], axis=0, weights=weights[cell] + 1e-300) for cell in cells])
    if min(min(totals.sum() ** 2 / (totals @ totals + 1e-300), 2 * totals.sum()) for totals in sums) < FEWEST_PATIENTS:
        return too_few
    if not np.abs(means[:2] - means[2:]).max() <= MOST_IMBALANCE:
        return too_few
    random, gaps = np.random.default_rng(seed), []
    for _ in range(RESAMPLES):
        counts = np.empty(len(scores))
        for cell in cells:
            codes = np.unique(numbers[cell], return_inverse=True)[1]
            size = codes.max() + 1
            counts[cell] = np.bincount(random.integers(size, size=size), minlength=size)[codes]
        own, other = areas(overlap_weights(counts * sampling))
        gaps.append(own - other)
    if np.isnan(gaps).any():
        return too_few
    own, other = areas(weights)
    if (error := float(np.std(gaps, ddof=1))) < 1e-9:
        return Matched(own, other, undecided("every resample gives the same gap", own - other, patients))
    low, high = np.clip(own - other + np.array([-2, 2]) * error, -1, 1).tolist()
    method = with_weighting("overlap weights, ± 2 bootstrap errors by patient", patients)
    return Matched(own, other, Difference(own - other, low, high, None, method))


def weighted_auroc(glaucoma: Flags, scores: Floats, weights: Floats) -> float:
    level = np.unique(scores, return_inverse=True)[1]
    cases, controls = (np.bincount(level, weights * in_class) for in_class in (glaucoma, ~glaucoma))
    return float(cases @ (controls.cumsum() - controls / 2) / (cases.sum() * controls.sum()))


def _propensity(measures: Floats, in_own: Flags, counts: Floats) -> Floats:
    """NaN where the cohorts overlap so little that the fit does not settle."""
    design = np.column_stack([measures, np.ones(len(measures))])
    coefficients = newton_logistic(design, in_own, counts, RIDGE)
    return np.full(len(design), np.nan) if coefficients is None else expit(design @ coefficients)
