"""The ROC and precision-recall curves, and the figures read off them. A score at the threshold calls glaucoma."""

from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Flags, Floats, Integers
from pipeline.stats.auroc import FEW_OF_A_LABEL, ONE_CLASS, has_both, has_enough_of_each
from pipeline.stats.clusters import effective_patients, patient_sums, variance_of
from pipeline.stats.design import (
    Patients,
    Sampled,
    weights_of,
)
from pipeline.stats.estimate import Z_95, Estimate, estimated, not_estimable, without_interval
from pipeline.stats.intervals import BETA, beta_limits, cautious_ratio, wilson_limits
from pipeline.stats.means import share_among

_ROUNDING = 1e-9


@dataclass(frozen=True)
class RocCurve:
    """One point per distinct score, from the highest down, after a first point at which nothing is called."""

    thresholds: Floats
    false_positive_rate: Floats
    sensitivity: Floats

    def last_point_within(self, false_positive_rate: float) -> int:
        return int(self.false_positive_rate.searchsorted(false_positive_rate + _ROUNDING, "right")) - 1


def roc_curve(glaucoma: Flags, scores: Floats, weights: Floats | float = 1) -> RocCurve:
    levels, _, cases, controls = _tally(glaucoma, scores, weights)
    return RocCurve(
        np.r_[np.inf, levels], np.r_[0, controls.cumsum()] / controls.sum(), np.r_[0, cases.cumsum()] / cases.sum()
    )


def youden_threshold(glaucoma: Flags, scores: Floats, weights: Floats | float = 1) -> float | None:
    """Halfway between the two scores at which sensitivity + specificity peaks; of equal peaks, the middle one.

    None where no threshold does better than chance.
    """
    if not has_both(glaucoma):
        return None
    curve = roc_curve(glaucoma, scores, weights)
    index = curve.sensitivity - curve.false_positive_rate
    if index.max() < _ROUNDING:
        return None
    peaks = np.flatnonzero(index > index.max() - _ROUNDING)
    called, passed = curve.thresholds[peaks[len(peaks) // 2] :][:2]
    halfway = called / 2 + passed / 2
    return float(halfway if halfway > passed else called)


def sensitivity_at_specificity(glaucoma: Flags, scores: Floats, patients: Patients, specificity: float) -> Estimate:
    """The highest sensitivity of any threshold with at least this specificity: a point of the curve, not a test.

    The interval joins two uncertainties: the glaucoma patients' at the threshold, and the threshold's own,
    which the normal patients set and which the curve turns into sensitivity (Woodruff, JASA 1952;47:635).
    """
    if not has_both(glaucoma):
        return not_estimable(patients, ONE_CLASS)
    weights = weights_of(patients)
    curve, allowed = roc_curve(glaucoma, scores, weights), 1 - specificity
    point = curve.last_point_within(allowed)
    value = float(curve.sensitivity[point])
    if not has_enough_of_each(glaucoma, patients):
        return without_interval(value, patients, FEW_OF_A_LABEL)
    if specificity in (0, 1):
        return without_interval(value, patients, "no sample can place a threshold for a specificity of 0 or 1")
    normal = weights[~glaucoma].sum() / weights[~glaucoma].min()
    if min(allowed, specificity) * normal < 1 - _ROUNDING:
        return without_interval(value, patients, "too few normal photographs to place a threshold at this specificity")
    called = scores >= curve.thresholds[point]
    cases, controls = (share_among(called, label, patients, possible=called) for label in (glaucoma, ~glaucoma))
    at_threshold, rate_limits = cases.limits, wilson_limits(allowed, controls.sample_size)
    reachable = np.r_[np.flatnonzero(np.diff(curve.false_positive_rate)), len(curve.thresholds) - 1]
    # The k-th highest of n normal scores is exceeded by k / (n + 1) of normal photographs, on average.
    rates = np.r_[0, (curve.false_positive_rate[reachable] * normal + 1) / (normal + 1)]
    heights = np.r_[0, curve.sensitivity[reachable]]

    def limits(z: float) -> tuple[float, float]:
        low, high = at_threshold(z)
        lower, upper = np.interp(rate_limits(z), rates, heights)
        down, up = np.hypot(value - low, max(0, value - lower)), np.hypot(high - value, max(0, upper - value))
        return max(0.0, value - down), min(1.0, value + up)

    low, high = limits(Z_95)
    kind = "Wilson" if cases.design is None else "Beta"
    method = f"{kind} interval by patient, widened for the threshold's own uncertainty"
    return estimated(value, ((high - low) / (2 * Z_95)) ** 2, limits, patients, method)


def average_precision(glaucoma: Flags, scores: Floats, patients: Patients) -> Estimate:
    """The mean, over glaucoma photographs, of the precision at that photograph's score. No interpolation."""
    if not has_both(glaucoma):
        return not_estimable(patients, ONE_CLASS)
    _, level, cases, controls = _tally(glaucoma, scores, weights_of(patients))
    called = (cases + controls).cumsum()
    precision = cases.cumsum() / called
    value = min(1.0, float(precision @ cases / cases.sum()))
    if not has_enough_of_each(glaucoma, patients):
        return without_interval(value, patients, FEW_OF_A_LABEL)

    def from_here_down(terms: Floats) -> Floats:
        return terms[::-1].cumsum()[::-1][level]

    # The derivative by each photograph's weight: it has a precision of its own, and it changes those below it.
    as_normal = -from_here_down(cases * precision / called) / cases.sum()
    as_glaucoma = as_normal + (precision[level] - value + from_here_down(cases / called)) / cases.sum()
    pulls = patient_sums(patients, np.where(glaucoma, as_glaucoma, as_normal))[:, 0]
    if isinstance(patients, Sampled):
        variance, unseen = (
            variance_of(pulls, patients),
            patients.unseen_effects(np.where(glaucoma, as_normal, as_glaucoma)),
        )
        limits = beta_limits(value, variance, unseen, patients.weights.min() / cases.sum())
        return estimated(value, variance, limits, patients, BETA)
    variance = variance_of(pulls) * len(pulls) / (len(pulls) - 1)
    size = effective_patients(patients[glaucoma])
    ratio = cautious_ratio(variance, value * (1 - value) / size, 2 * size * min(value, 1 - value))
    return estimated(
        value, variance, wilson_limits(value, size / ratio), patients, "linearised by patient, score interval"
    )


def _tally(glaucoma: Flags, scores: Floats, weights: Floats | float) -> tuple[Floats, Integers, Floats, Floats]:
    """Distinct scores from the highest down, each photograph's place among them, and both labels' counts at each."""
    negated, level = np.unique(-scores, return_inverse=True)
    cases, controls = (np.bincount(level, label * weights).astype(float) for label in (glaucoma, ~glaucoma))
    return -negated, level, cases, controls
