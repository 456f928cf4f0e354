"""Random-effects meta-analysis of one estimate from each of several sites.

The method is that of Debray et al. (Stat Methods Med Res 2019;28:2768): REML for the variance between sites, and
Hartung–Knapp intervals. Everything here is on the scale of the analysis, which for a rate or an AUROC is the logit.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, chdtri, logit, ndtr, stdtr, stdtrit

from pipeline.core.arrays import Floats
from pipeline.stats.estimate import Z_95

CONTINUITY_CORRECTION = 0.5
_GRID = np.r_[0, np.geomspace(1e-7, 1, 57)]


@dataclass(frozen=True)
class RandomEffects:
    """A fit to two or more sites.

    Sites that agree by chance shrink the Hartung–Knapp variance, down to 0 where they agree exactly. So each interval
    is the wider of the Hartung–Knapp and the normal one (Jackson et al., Stat Med 2017;36:3923).
    """

    mean: float
    tau2: float  # the variance between sites
    variance: float  # of the mean, were tau2 known
    hartung_knapp_variance: float
    weights: Floats  # They sum to 1.

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.weights) - 1

    @property
    def is_hartung_knapp(self) -> bool:
        """Whether the confidence interval is Hartung and Knapp's, and not the normal one."""
        hartung_knapp, normal = self._half_widths(0)
        return hartung_knapp >= normal

    def confidence_interval(self) -> tuple[float, float]:
        """For the mean over sites."""
        return self._interval(0)

    def prediction_interval(self) -> tuple[float, float]:
        """For the true value at a new site."""
        return self._interval(self.tau2)

    def chance_above(self, bound: float) -> float:
        """The probability that a new site's true value exceeds `bound`. At the prediction limits, it is 2.5% off."""
        by_t = stdtr(self.degrees_of_freedom, (self.mean - bound) / self._errors(self.tau2)[0])
        by_normal = ndtr((self.mean - bound) / self._errors(self.tau2)[1])
        return float(min(by_t, by_normal, key=lambda chance: abs(chance - 0.5)))

    def _interval(self, added_variance: float) -> tuple[float, float]:
        half_width = max(self._half_widths(added_variance))
        return self.mean - half_width, self.mean + half_width

    def _half_widths(self, added_variance: float) -> tuple[float, float]:
        hartung_knapp, normal = self._errors(added_variance)
        return float(stdtrit(self.degrees_of_freedom, 0.975)) * hartung_knapp, Z_95 * normal

    def _errors(self, added_variance: float) -> tuple[float, float]:
        hartung_knapp = max(self.hartung_knapp_variance, 1e-12 * self.variance)
        return math.sqrt(hartung_knapp + added_variance), math.sqrt(self.variance + added_variance)


@dataclass(frozen=True)
class Heterogeneity:
    i2: float  # the share of the variation between the estimates that is more than sampling error
    i2_low: float | None  # None where the sites agree so closely that the interval is empty
    i2_high: float | None
    q: float  # Cochran's
    q_p_value: float


def random_effects(effects: Floats, variances: Floats) -> RandomEffects:
    tau2 = _reml_tau2(effects, variances)
    weights = 1 / (variances + tau2)
    variance = float(1 / weights.sum())
    dispersion = _generalised_q(effects, variances, tau2) / (len(effects) - 1)
    return RandomEffects(float(weights @ effects) * variance, tau2, variance, dispersion * variance, weights * variance)


def heterogeneity(effects: Floats, variances: Floats, tau2: float) -> Heterogeneity:
    """I² = τ² / (τ² + a typical sampling variance), with the Q-profile interval (Viechtbauer, Stat Med 2007;26:37)."""
    degrees, weights = len(effects) - 1, 1 / variances
    typical_variance = degrees * weights.sum() / (weights @ (weights.sum() - weights))
    q = _generalised_q(effects, variances, 0)

    def tau2_at(tail: float) -> float:
        quantile = chdtri(degrees, tail)
        if q <= quantile:
            return 0.0
        ceiling = 2 * degrees * effects.var(ddof=1) / quantile
        return float(brentq(lambda value: _generalised_q(effects, variances, value) - quantile, 0, ceiling, xtol=1e-15))

    limits = min(tau2, tau2_at(0.025)), max(tau2, tau2_at(0.975))
    i2, i2_low, i2_high = (float(value / (value + typical_variance)) for value in (tau2, *limits))
    low, high = (i2_low, i2_high) if i2_high > 0 else (None, None)
    return Heterogeneity(i2, low, high, q, float(chdtrc(degrees, q)))


def logit_of_rate(rate: float, ci_low: float, ci_high: float) -> tuple[float, float]:
    """The logit of a rate and its variance, 1 / (n p (1 − p)).

    n is the sample size at which Wilson's interval is as wide as the given one. For independent patients that is their
    number, and it stays right where they are weighted or have several visits. A rate of 0 or 1 has no logit, so half a
    patient is added to each outcome.
    """
    overlap = (math.sqrt(ci_low * ci_high) + math.sqrt((1 - ci_low) * (1 - ci_high))) ** 2
    size = Z_95**2 * overlap / (1 - overlap)
    correction = 0 if 0 < rate < 1 else CONTINUITY_CORRECTION
    hits, misses = size * rate + correction, size * (1 - rate) + correction
    return math.log(hits / misses), 1 / hits + 1 / misses


def logit_of_auroc(area: float, std_error: float, ci_low: float, ci_high: float) -> tuple[float, float]:
    """By the delta method. A perfect AUROC has no standard error, and is treated as a rate with that interval."""
    if 0 < area < 1 and std_error > 0:
        return float(logit(area)), (std_error / (area * (1 - area))) ** 2
    return logit_of_rate(area, ci_low, ci_high)


def _generalised_q(effects: Floats, variances: Floats, tau2: float) -> float:
    weights = 1 / (variances + tau2)
    return float(weights @ (effects - weights @ effects / weights.sum()) ** 2)


def _reml_tau2(effects: Floats, variances: Floats) -> float:
    """The restricted likelihood can have several maxima, so a grid brackets them all and the highest is taken."""

    def slope(tau2: Floats | float) -> Floats:
        weights = 1 / (variances + np.asarray(tau2)[..., None])
        total = weights.sum(axis=-1)
        residuals = effects - (weights @ effects / total)[..., None]
        return np.asarray(((weights * residuals) ** 2).sum(axis=-1) - total + (weights**2).sum(axis=-1) / total)

    def deviance(tau2: float) -> float:
        weights = 1 / (variances + tau2)
        return float(np.log(weights.sum()) - np.log(weights).sum()) + _generalised_q(effects, variances, tau2)

    grid = _GRID * 4 * (np.ptp(effects) ** 2 + variances.max())
    slopes = slope(grid)
    brackets = np.flatnonzero((slopes[:-1] > 0) & (slopes[1:] <= 0))
    maxima = [brentq(slope, grid[index], grid[index + 1], xtol=1e-15) for index in brackets]
    return float(min([0.0, *maxima], key=deviance))
