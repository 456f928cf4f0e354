"""Is a rate above its goal, or within a margin of another? Each is a one-sided score test at 2.5%.

A Wald interval would be narrowest just where a small sample happens to hold no error, and so pass too many models.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from pipeline.core.arrays import Flags
from pipeline.core.screening_terms import POWER, GoalVerdict
from pipeline.stats.clusters import PAIRED_BY_PATIENT, variance_of
from pipeline.stats.comparisons import unpaired
from pipeline.stats.design import (
    weighting_in,
    with_weighting,
)
from pipeline.stats.estimate import FEW_PATIENTS, FEWEST_PATIENTS, Z_95
from pipeline.stats.intervals import BETA, cautious_ratio
from pipeline.stats.screening import Referrals
from pipeline.stats.shares import WILSON, Share, weighted_sum

MOST_PATIENTS = 1_000_000
# Continuity corrections, in observations. With less, some small samples pass an inferior model over 3% of the time.
PAIRED_CORRECTION = 1 / 8
INDEPENDENT_CORRECTION = 1 / 3
NONE_IN_COMMON = "the two have no photograph of this label in common"
_EDGE = 1e-12


@dataclass(frozen=True)
class Contrast:
    """A rate, or a difference of two, with the variance that its estimate would have at each true value."""

    value: float
    variance_at: Callable[[float], float]
    bounds: tuple[float, float]
    patients: int  # in the smaller of its samples
    method: str
    correction: float = 0  # for continuity, on the scale of `value`

    def limits(self) -> tuple[float, float]:
        def excess(theta: float) -> float:
            return abs(self.value - theta) - self.correction - Z_95 * math.sqrt(self.variance_at(theta))

        least, most = self.bounds
        inner = min(max(self.value, least + _EDGE), most - _EDGE)
        low, high = (bound if excess(bound) <= 0 else float(brentq(excess, bound, inner)) for bound in self.bounds)
        return low, high

    def power(self, bound: float, growth: float) -> float:
        """The chance that a sample `growth` times as large tells it from `bound`, if the truth is `value`."""
        gap = abs(self.value - bound) - self.correction / growth
        clearance = gap * math.sqrt(growth) - Z_95 * math.sqrt(self.variance_at(bound))
        return float(ndtr(clearance / math.sqrt(max(self.variance_at(self.value), 1e-300))))

    def growth_needed(self, bound: float) -> float:
        """The `growth` at which that chance is POWER."""
        at_bound, at_value = (math.sqrt(self.variance_at(value)) for value in (bound, self.value))
        gap, reach = abs(self.value - bound), Z_95 * at_bound + float(ndtri(POWER)) * at_value
        if gap < _EDGE:
            return math.inf
        return ((reach + math.sqrt(reach**2 + 4 * gap * self.correction)) / (2 * gap)) ** 2


@dataclass(frozen=True)
class Judgement:
    value: float | None
    ci_low: float | None
    ci_high: float | None
    verdict: str
    patients_needed: int | None
    method: str


def judge(contrast: Contrast | str, bound: float, screened: int) -> Judgement:
    """Met if the 95% interval lies above `bound`, and not met if below. Text says why there is nothing to judge.

    `screened` is the number of patients in the test set, whose mix of labels `patients_needed` keeps.
    """
    if isinstance(contrast, str):
        return Judgement(None, None, None, GoalVerdict.TOO_FEW.value, None, f"not estimable: {contrast}")
    if contrast.patients < FEWEST_PATIENTS:
        method = f"no interval: {FEW_PATIENTS}, which are also too few to say how many would tell"
        method += weighting_in(contrast.method)
        return Judgement(contrast.value, None, None, GoalVerdict.TOO_FEW.value, None, method)
    low, high = contrast.limits()
    if low > bound or high < bound:
        verdict = GoalVerdict.MET if low > bound else GoalVerdict.NOT_MET
        return Judgement(contrast.value, low, high, verdict.value, None, contrast.method)
    needed = screened * contrast.growth_needed(bound)
    if needed > MOST_PATIENTS:
        method = f"{contrast.method}; it lies so near the goal that {MOST_PATIENTS:,} patients might not tell"
        return Judgement(contrast.value, low, high, GoalVerdict.TOO_FEW.value, None, method)
    return Judgement(contrast.value, low, high, GoalVerdict.TOO_FEW.value, math.ceil(needed), contrast.method)


def alone(rate: Share) -> Contrast | str:
    if rate.unknown:
        return rate.unknown
    if rate.design is not None:
        method = with_weighting(BETA, rate.design)
        return _from_interval(rate.value, rate.variance, rate.limits(Z_95), (0, 1), rate.patients, method)
    return Contrast(rate.value, lambda theta: theta * (1 - theta) / rate.sample_size, (0, 1), rate.patients, WILSON)


def paired(ours: Referrals, theirs: Referrals, either: Referrals, among: Flags) -> Contrast | str:
    """Of those `among`, who have one label, the share that only `ours` gets right, minus that which only `theirs` does.

    `either` refers whatever one of the two refers, which tells how often they disagree on the same photographs.
    """
    only_ours, only_theirs = ((either.referred - other.referred).round(12) for other in (theirs, ours))
    only_right = (only_ours, only_theirs) if ours.glaucoma[among].any() else (only_theirs, only_ours)
    wins, losses = (ours.rate(chance, among, NONE_IN_COMMON) for chance in only_right)
    if wins.unknown:
        return wins.unknown
    if wins.design is not None:
        difference, variance, limits = weighted_sum(wins, 1, losses, -1)
        method = with_weighting("the intervals of the two kinds of disagreement, joined (MOVER)", wins.design)
        return _from_interval(difference, variance, limits(Z_95), (-1, 1), wins.patients, method)
    size = _paired_sample_size(wins, losses)
    return Contrast(
        wins.value - losses.value,
        lambda theta: paired_variance(wins.value, losses.value, theta) / size,
        (-1, 1),
        wins.patients,
        "Tango's paired score interval at the sample size that patients amount to",
        PAIRED_CORRECTION / size,
    )


def paired_variance(wins: float, losses: float, difference: float) -> float:
    """The variance of one pair, with the likeliest shares of disagreement that have this difference (Tango 1998)."""
    slope = -wins - losses + (2 - wins + losses) * difference
    likeliest_losses = (math.sqrt(max(0.0, slope**2 + 8 * losses * difference * (1 - difference))) - slope) / 4
    return max(0.0, 2 * likeliest_losses + difference * (1 - difference))


def between_cohorts(a: Share, b: Share, correlation: float = 0) -> Contrast | str:
    """a − b (Miettinen and Nurminen 1985). The two have a `correlation` where the cohorts share patients."""
    if unknown := a.unknown or b.unknown:
        return unknown
    if a.design is not None or b.design is not None:
        joined, patients = unpaired(a.estimate, b.estimate, correlation), min(a.patients, b.patients)
        variance = a.variance + b.variance - 2 * correlation * math.sqrt(a.variance * b.variance)
        interval = (-1, 1) if joined.ci_low is None or joined.ci_high is None else (joined.ci_low, joined.ci_high)
        return _from_interval(a.value - b.value, variance, interval, (-1, 1), patients, joined.method)
    size_a, size_b = a.sample_size, b.sample_size

    def variance_at(difference: float) -> float:
        rate_a = _likeliest_rate(a.value, b.value, size_b / size_a, difference)
        rate_b, both = rate_a - difference, size_a + size_b
        of_a, of_b = max(0.0, rate_a * (1 - rate_a) / size_a), max(0.0, rate_b * (1 - rate_b) / size_b)
        # However alike the two samples look, a true difference means that at least that share of patients disagree.
        least = abs(difference) * (1 - abs(difference)) / max(size_a, size_b)
        return max(least, (of_a + of_b - 2 * correlation * math.sqrt(of_a * of_b)) * both / max(both - 1, 1))

    method = "Miettinen and Nurminen's score interval at the sample sizes that patients amount to"
    if correlation:
        method += f", {PAIRED_BY_PATIENT}"
    correction = INDEPENDENT_CORRECTION / min(size_a, size_b)
    return Contrast(a.value - b.value, variance_at, (-1, 1), min(a.patients, b.patients), method, correction)


def _from_interval(
    value: float,
    variance: float,
    interval: tuple[float, float],
    bounds: tuple[float, float],
    patients: int,
    method: str,
) -> Contrast:
    """For sampled patients. The variance runs from the observed one to that which puts each limit where it is."""
    low, high = interval
    variances = [((value - low) / Z_95) ** 2, max(variance, _EDGE), ((high - value) / Z_95) ** 2]
    return Contrast(
        value, lambda theta: float(np.interp(theta, [low, value, high], variances)), bounds, patients, method
    )


def _likeliest_rate(a: float, b: float, ratio: float, difference: float) -> float:
    """The first sample's likeliest rate, given the difference: the root of a cubic. The second sample is `ratio` times
    as large.
    """
    cubic = 1 + ratio
    square = -(1 + ratio + a + ratio * b + difference * (ratio + 2))
    linear = difference**2 + difference * (2 * a + ratio + 1) + a + ratio * b
    constant = -a * difference * (1 + difference)
    v = (square / (3 * cubic)) ** 3 - square * linear / (6 * cubic**2) + constant / (2 * cubic)
    u = math.copysign(math.sqrt(max(0.0, (square / (3 * cubic)) ** 2 - linear / (3 * cubic))), v)
    angle = (math.pi + math.acos(min(1.0, max(-1.0, v / u**3)))) / 3 if abs(u) > _EDGE else 0
    return min(max(2 * u * math.cos(angle) - square / (3 * cubic), 0.0, difference), 1.0, 1 + difference)


def _paired_sample_size(wins: Share, losses: Share) -> float:
    """As `Share.sample_size`: the patients' number counts where few of them show a disagreement."""
    fewest, difference = wins.effective_patients, wins.value - losses.value
    if wins.patients < 2:
        return fewest
    observed = variance_of((wins.hits - losses.hits - difference * wins.sizes) / wins.total) / (1 - 1 / wins.patients)
    cautious = (wins.value + losses.value - difference**2) / fewest
    ratio = cautious_ratio(observed, cautious, int(np.count_nonzero(wins.hits + losses.hits)))
    return min(max(fewest / ratio, fewest), max(wins.total, wins.photographs))
