"""Differences, always a − b: paired on the same photographs, or between independent cohorts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, stdtr

from pipeline.core.arrays import Flags, Floats
from pipeline.stats.auroc import (
    FEW_OF_A_LABEL,
    ONE_CLASS,
    auroc,
    clustered_variance,
    has_both,
    has_enough_of_each,
    label_totals,
    placements,
)
from pipeline.stats.calls import jackknife_balanced_mean
from pipeline.stats.clusters import PAIRED_BY_PATIENT, correlation_between, jackknife_mean, patient_sums, variance_of
from pipeline.stats.design import (
    Patients,
    Sampled,
    lacking,
    weighting_in,
    weights_of,
    with_weighting,
)
from pipeline.stats.estimate import FEW_PATIENTS, FEWEST_PATIENTS, Z_95, Difference, Estimate, Limits, count
from pipeline.stats.intervals import t_limits
from pipeline.stats.shares import NO_PHOTOGRAPH, Share, weighted_sum

LARGEST_DEVIATE = 8.0  # p = 1.2e-15; nothing smaller is reported for a gap
_NO_VARIANCE = 1e-24


def undecided(reason: str, difference: float | None = None, patients: Patients | None = None) -> Difference:
    if lacking(patients) or difference is None:
        return Difference(None, None, None, None, f"not estimable: {lacking(patients) or reason}")
    return Difference(difference, None, None, None, with_weighting(f"no interval: {reason}", patients))


def paired_auroc(glaucoma: Flags, scores_a: Floats, scores_b: Floats, patients: Patients) -> Difference:
    """DeLong's test, in Obuchowski's form where patients have several photographs."""
    if lacking(patients) or not has_both(glaucoma):
        return undecided(ONE_CLASS, None, patients)
    weights = weights_of(patients)

    def placed_apart(taken_as: Flags) -> Floats:
        return placements(glaucoma, scores_a, weights, taken_as) - placements(glaucoma, scores_b, weights, taken_as)

    apart = placed_apart(glaucoma)
    difference = float(np.average(apart[glaucoma], weights=weights[glaucoma]))
    if not has_enough_of_each(glaucoma, patients):
        return undecided(FEW_OF_A_LABEL, difference, patients)
    if isinstance(patients, Sampled):
        pulls = patient_sums(patients, (apart - difference) / label_totals(glaucoma, weights))[:, 0]
        effects = (placed_apart(~glaucoma) - difference) / label_totals(glaucoma, weights, ~glaucoma)
        variance = variance_of(pulls, patients) + patients.unseen_variance(effects)
    else:
        variance = clustered_variance(glaucoma, apart, patients)
    if variance < _NO_VARIANCE:  # Two perfect models, say, which is no proof that they are equal.
        return unpaired(auroc(glaucoma, scores_a, patients), auroc(glaucoma, scores_b, patients))
    error = float(np.sqrt(variance))
    low, high = max(-1.0, difference - Z_95 * error), min(1.0, difference + Z_95 * error)
    method = with_weighting("paired DeLong test by patient", patients)
    return Difference(difference, low, high, float(2 * ndtr(-abs(difference) / error)), method)


def paired_means(a: Floats, b: Floats, patients: Patients) -> Difference:
    """Over the photographs on which neither is NaN."""
    known = ~np.isnan(a - b)
    if not known.any():
        return undecided(NO_PHOTOGRAPH)
    return _t_test(*jackknife_mean((a - b)[known], patients[known]), patients[known])


def paired_calls(glaucoma: Flags, called_a: Flags, called_b: Flags, patients: Patients) -> dict[str, Difference]:
    """McNemar's question by patient. One disagreeing patient's worth of variance is added, after Agresti and Min
    (Stat Med 2005;24:729), so that two callers who never disagree in a small sample still get an interval."""
    apart = (called_a == glaucoma).astype(float) - (called_b == glaucoma)

    def one_patient(counted: Flags) -> float:
        """How far a patient on whom the two disagree moves a difference among those `counted`."""
        if not isinstance(patients, Sampled):
            return 1 / count(patients[counted])
        could_disagree = (called_a != called_b) | (not patients.classified_by_score)
        weight = max(*patients.unseen_effects(could_disagree.astype(float)), patients.weights.min())
        return float(weight / patients.weights[counted].sum())

    def among(counted: Flags, if_empty: str) -> Difference:
        if not counted.any():
            return undecided(if_empty)
        return _t_test(*jackknife_mean(apart[counted], patients[counted]), patients[counted], one_patient(counted) ** 2)

    balanced = undecided(ONE_CLASS)
    if has_both(glaucoma):
        added = (max(one_patient(glaucoma), one_patient(~glaucoma)) / 2) ** 2
        balanced = _t_test(*jackknife_balanced_mean(glaucoma, apart, patients), patients, added)
        if not has_enough_of_each(glaucoma, patients):
            balanced = undecided(FEW_OF_A_LABEL, balanced.difference, patients)
    return {
        "accuracy": among(np.ones(len(glaucoma), bool), NO_PHOTOGRAPH),
        "balanced_accuracy": balanced,
        "sensitivity": among(glaucoma, "no glaucoma photograph"),
        "specificity": among(~glaucoma, "no normal photograph"),
    }


def between_samples(a: Estimate, b: Estimate) -> Difference:
    """As `unpaired`, for two samples whose patients are numbered alike, so that a patient in both is paired."""
    first, second = (estimate.influence() if estimate.influence and estimate.limits else None for estimate in (a, b))
    return unpaired(a, b, correlation_between(first, second))


def unpaired(a: Estimate, b: Estimate, correlation: float = 0) -> Difference:
    """Joins the two estimates' own intervals (MOVER; Zou and Donner, Stat Med 2008;27:1693).

    The p-value is the level at which the joined interval reaches zero, so the two never disagree.
    """
    if a.value is None or b.value is None:
        return undecided(_reason(a if a.value is None else b))
    value_a, value_b, limits_a, limits_b = a.value, b.value, a.limits, b.limits
    difference = value_a - value_b
    if limits_a is None or limits_b is None:
        reason = _reason(a if limits_a is None else b)
        return undecided(reason.removesuffix(weighting_in(reason)) + weighting_in(a.method, b.method), difference)

    def joined(from_a: float, from_b: float) -> float:
        return float(np.sqrt(max(0.0, from_a**2 + from_b**2 - 2 * correlation * from_a * from_b)))

    def limits(z: float) -> tuple[float, float]:
        (low_a, high_a), (low_b, high_b) = limits_a(z), limits_b(z)
        down, up = joined(value_a - low_a, high_b - value_b), joined(high_a - value_a, value_b - low_b)
        return difference - down, difference + up

    found = _tested_by_its_interval(difference, limits)
    method = f"{found.method}, {PAIRED_BY_PATIENT}" if correlation else found.method
    return replace(found, method=method + weighting_in(a.method, b.method))


def correlated(a: Share, b: Share) -> Difference:
    """As `unpaired`, for two shares in which a patient may count twice, as by right and left eye."""
    if a.estimate.limits is None or b.estimate.limits is None:
        return unpaired(a.estimate, b.estimate)
    difference, _, limits = weighted_sum(a, 1, b, -1)
    found = _tested_by_its_interval(difference, limits)
    return replace(found, method=with_weighting(found.method, a.design))


def _tested_by_its_interval(difference: float, limits: Limits) -> Difference:
    def clearance(z: float) -> float:
        low, high = limits(z)
        return low if difference > 0 else -high

    smallest = 1e-4
    if clearance(smallest) <= 0:
        deviate = 0.0
    elif clearance(LARGEST_DEVIATE) >= 0:
        deviate = LARGEST_DEVIATE
    else:
        deviate = brentq(clearance, smallest, LARGEST_DEVIATE, xtol=1e-8)
    return Difference(
        difference, *limits(Z_95), float(2 * ndtr(-deviate)), "the two intervals by patient, joined (MOVER)"
    )


def against(estimate: Estimate, value: float) -> Difference:
    """The estimate minus a fixed value, tested by the estimate's own interval."""
    found = unpaired(estimate, Estimate(value, 0, value, value, 0, 0, "fixed", lambda _: (value, value)))
    return found if found.p_value is None else replace(found, method=estimate.method)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down adjustment (Scand J Stat 1979;6:65). A test that could not be made is no part of the family."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        adjusted[index] = highest = min(1.0, max(highest, p * (len(ranked) - rank)))
    return adjusted


def _t_test(difference: float, pulls: Floats, patients: Patients, added: float = 0) -> Difference:
    if lacking(patients) or len(pulls) < FEWEST_PATIENTS:
        return undecided(FEW_PATIENTS, difference, patients)
    variance = variance_of(pulls, patients) + added
    if variance < _NO_VARIANCE:
        return undecided("every patient has the same difference", difference, patients)
    low, high = t_limits(difference, variance, len(pulls) - 1, (-1, 1) if added else (-np.inf, np.inf))(Z_95)
    p_value = 2 * stdtr(len(pulls) - 1, -abs(difference) / np.sqrt(variance))
    method = with_weighting("paired t test, patient jackknife", patients)
    return Difference(difference, float(low), float(high), float(p_value), method)


def _reason(estimate: Estimate) -> str:
    return estimate.method.partition(": ")[2]
