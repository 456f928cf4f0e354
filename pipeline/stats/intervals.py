"""Intervals that invert a test, as Wilson's does: the variance is that at the limit, not at the estimate."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincinv, gammainccinv, gammaincinv, ndtr, stdtrit

from pipeline.stats.design import JEFFREYS
from pipeline.stats.estimate import Limits

PRIOR_PATIENTS = 1.0
_STEP = 1e-12
BETA = "two-phase variance by patient, Beta interval"


def cautious_ratio(observed: float, cautious: float, informative_patients: float) -> float:
    """The factor on a cautious variance formula: observed over cautious, drawn towards 1 where errors are few.

    A sample with hardly any errors also has hardly any observed variance, which is no sign of certainty.
    """
    if informative_patients <= 0 or cautious <= 0:
        return 1.0
    return (informative_patients * observed / cautious + PRIOR_PATIENTS) / (informative_patients + PRIOR_PATIENTS)


def wilson_limits(rate: float, sample_size: float) -> Limits:
    """Wilson (1927): the θ with (rate − θ)² ≤ z² θ(1 − θ) / n."""

    def limits(z: float) -> tuple[float, float]:
        pull = z * z / sample_size
        reach = math.sqrt(pull * rate * (1 - rate) + pull * pull / 4)
        low, high = (rate + pull / 2 - reach) / (1 + pull), (rate + pull / 2 + reach) / (1 + pull)
        return float(min(max(low, 0), rate)), float(min(max(high, rate), 1))

    return limits


def score_limits(rate: float, variance_at: Callable[[float], float]) -> Limits:
    """The θ with (rate − θ)² ≤ z² variance_at(θ), for a variance that vanishes at 0 and 1."""

    def limits(z: float) -> tuple[float, float]:
        def excess(theta: float) -> float:
            return (rate - theta) ** 2 - z * z * variance_at(theta)

        inner = min(max(rate, _STEP), 1 - _STEP)
        if excess(inner) >= 0:
            return rate, rate
        low = brentq(excess, 0, inner) if rate > _STEP else 0.0
        high = brentq(excess, inner, 1) if rate < 1 - _STEP else 1.0
        return low, high

    return limits


def t_limits(
    value: float, variance: float, degrees: float, bounds: tuple[float, float] = (-np.inf, np.inf), slope: float = 0
) -> Limits:
    """The θ with (value − θ)² ≤ t² (variance + slope (θ − value)). With no slope this is Student's interval."""

    def limits(z: float) -> tuple[float, float]:
        t = -stdtrit(degrees, ndtr(-z))
        shift = t * t * slope / 2
        reach = np.sqrt(t * t * variance + shift * shift)
        return max(bounds[0], value + shift - reach), min(bounds[1], value + shift + reach)

    return limits


def beta_limits(value: float, variance: float, unseen: tuple[float, float], least: float) -> Limits:
    """For a weighted estimate within 0 to 1: Jeffreys's interval, carried over to unequal weights.

    `unseen` is how far one more patient would lower and raise the estimate, and `least` is the smallest part of the
    total weight that such a patient has. Half a patient is added in each direction, and the limits are the quantiles
    of the Beta distribution with the resulting mean and variance. The lower one, which decides whether a goal is met,
    has a continuity correction of half of `least`.
    """
    lowering = max(unseen[0] / max(value, _STEP), least)
    raising = max(unseen[1] / max(1 - value, _STEP), least)
    total = 1 + JEFFREYS * (lowering + raising)
    mean = (value + JEFFREYS * raising) / total
    spread = (variance + JEFFREYS * ((lowering * mean) ** 2 + (raising * (1 - mean)) ** 2)) / total**2
    size = mean * (1 - mean) / spread

    def limits(z: float) -> tuple[float, float]:
        low = betaincinv(mean * size, (1 - mean) * size, ndtr(-z))
        high = 1 - betaincinv((1 - mean) * size, mean * size, ndtr(-z))
        return min(max(float(low) - least / 2, 0.0), value), max(float(high), value)

    return limits


def skewed_limit(value: float, variance: float, skewness: float, z: float) -> float:
    """The upper limit of the shifted gamma distribution (Pearson's type III) with that mean, variance and skewness."""
    if abs(skewness) < 1e-3:
        return value + z * math.sqrt(variance)
    shape = 4 / skewness**2
    quantile = gammainccinv(shape, ndtr(-z)) if skewness > 0 else gammaincinv(shape, ndtr(-z))
    return value + math.sqrt(variance) * float(quantile - shape) * skewness / 2


def mapped(limits: Limits, increasing: Callable[[float], float]) -> Limits:
    def on_new_scale(z: float) -> tuple[float, float]:
        low, high = limits(z)
        return increasing(low), increasing(high)

    return on_new_scale
