"""A share, from each patient's counts, and functions of two shares of the same patients."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.stats.clusters import patient_sums, variance_of
from pipeline.stats.design import (
    Sampled,
    lacking,
    with_weighting,
)
from pipeline.stats.estimate import FEW_PATIENTS, FEWEST_PATIENTS, Z_95, Estimate, Influence, Limits
from pipeline.stats.intervals import BETA, beta_limits, cautious_ratio, wilson_limits

NO_PHOTOGRAPH = "no photograph"
WILSON = "Wilson interval at the sample size that patients amount to"


@dataclass(frozen=True)
class Share:
    """Σ hits / Σ sizes, with an entry for each patient. A size of 0 keeps two shares' patients in step."""

    hits: Floats
    sizes: Floats
    photographs: int
    if_empty: str = NO_PHOTOGRAPH
    design: Sampled | None = None  # of those patients, if they were sampled; the counts are then weighted
    unseen: tuple[float, float] = (0, 0)  # as `Sampled.unseen_effects` gives it

    @classmethod
    def of_sampled(
        cls, hits: Floats, sizes: Floats, design: Sampled, photographs: int, if_empty: str, possible: Floats | None
    ) -> Self:
        """From a hit and a size for each entry of `design`.

        `possible` has the hit that each entry would be if it counted, as a classification is whatever the label.
        Without it, each entry that counts could as well have been a hit as not.
        """
        weighted_hits, weighted_sizes = patient_sums(design, hits * sizes, sizes).T
        share = cls(weighted_hits, weighted_sizes, photographs, if_empty, design.distinct)
        if not share.patients:
            return share
        if possible is None or not design.classified_by_score:
            counting = (sizes > 0) | (possible is not None)
            possible = np.where(counting, [[0], [1]], share.value)
        return replace(share, unseen=design.unseen_effects((possible - share.value) / share.total))

    @cached_property
    def patients(self) -> int:
        return int(np.count_nonzero(self.sizes))

    @cached_property
    def total(self) -> float:
        return float(self.sizes.sum())

    @cached_property
    def value(self) -> float:
        return min(float(self.hits.sum()) / self.total, 1.0)

    @cached_property
    def variance(self) -> float:
        """The patient jackknife's, which is NaN for one patient, or the design's."""
        if self.design is not None:
            return variance_of(self.residuals / self.total, self.design)
        if self.patients < 2:
            return math.nan
        present = self.sizes > 0
        without = (self.hits.sum() - self.hits[present]) / (self.total - self.sizes[present])
        return float(without.var() * (self.patients - 1))

    @property
    def residuals(self) -> Floats:
        return self.hits - self.value * self.sizes

    def influence(self) -> Influence:
        """The patients are numbered by their place in `hits`."""
        present = np.flatnonzero(self.sizes)
        return present, self.residuals[present] / self.total

    @cached_property
    def effective_patients(self) -> float:
        """The sample size if each patient's photographs always agree. It is never more than the total."""
        return min(self.total**2 / float(self.sizes @ self.sizes), self.total)

    @cached_property
    def sample_size(self) -> float:
        """Between the effective number of patients and the number of photographs, as the patient jackknife finds."""
        fewest = self.effective_patients
        if self.design is not None:
            return min(self.value * (1 - self.value) / self.variance, self.total) if self.variance > 1e-18 else fewest
        informative = int(min(np.count_nonzero(self.hits), np.count_nonzero(self.sizes - self.hits)))
        ratio = cautious_ratio(self.variance, self.value * (1 - self.value) / fewest, informative)
        return fewest if self.patients < 2 else min(max(fewest / ratio, fewest), max(self.total, self.photographs))

    @cached_property
    def limits(self) -> Limits:
        if self.design is not None:
            return beta_limits(self.value, self.variance, self.unseen, self.design.weights.min() / self.total)
        return wilson_limits(self.value, self.sample_size)

    @property
    def unknown(self) -> str:
        """Why the share has no value, or an empty text if it has one."""
        return lacking(self.design) or ("" if self.patients else self.if_empty)

    @cached_property
    def estimate(self) -> Estimate:
        counts = self.photographs, self.patients
        if self.unknown:
            return Estimate(None, None, None, None, *counts, f"not estimable: {self.unknown}")
        if self.patients < FEWEST_PATIENTS:
            method = with_weighting(f"no interval: {FEW_PATIENTS}", self.design)
            return Estimate(self.value, None, None, None, *counts, method)
        method = WILSON if self.design is None else with_weighting(BETA, self.design)
        return Estimate(self.value, math.sqrt(self.variance), *self.limits(Z_95), *counts, method, self.limits)


def correlation(a: Share, b: Share) -> float:
    """The correlation of the two estimates. It is 0 unless some patient counts in both."""
    of_a, of_b = a.residuals, b.residuals
    covariance = np.dot if a.design is None else a.design.covariance
    spread = math.sqrt(max(0.0, covariance(of_a, of_a) * covariance(of_b, of_b)))
    return min(1.0, max(-1.0, float(covariance(of_a, of_b)) / spread)) if spread > 1e-12 else 0.0


def weighted_sum(a: Share, weight_a: float, b: Share, weight_b: float) -> tuple[float, float, Limits]:
    """The weighted sum's value, variance and interval: the two intervals joined by MOVER (Zou and Donner, Stat Med
    2008;27:1693).
    """
    value = weight_a * a.value + weight_b * b.value
    together = correlation(a, b) * math.copysign(1, weight_a * weight_b)

    def joined(x: float, y: float) -> float:
        return math.sqrt(max(0.0, x * x + y * y + 2 * together * x * y))

    def limits(z: float) -> tuple[float, float]:
        (down_a, up_a), (down_b, up_b) = (
            sorted(weight * (limit - share.value) for limit in share.limits(z))
            for share, weight in ((a, weight_a), (b, weight_b))
        )
        return value - joined(down_a, down_b), value + joined(up_a, up_b)

    error = joined(abs(weight_a) * math.sqrt(a.variance), abs(weight_b) * math.sqrt(b.variance))
    return value, error**2, limits


def weighted_part(a: Share, weight_a: float, b: Share, weight_b: float) -> tuple[float, float, Limits]:
    """The same for the first term's part of that sum, which rises with a / b.

    The limits of that ratio are the R at which MOVER's interval for a − Rb reaches 0, so they exist where a or b is 0.
    """
    whole, together = weight_a * a.value + weight_b * b.value, correlation(a, b)

    def least_ratio(top: Share, bottom: Share, z: float) -> float:
        down, up = top.value - top.limits(z)[0], bottom.limits(z)[1] - bottom.value
        middle, constant = top.value * bottom.value - together * down * up, top.value**2 - down**2
        if constant <= 0:
            return 0.0
        return constant / (middle + math.sqrt(max(0.0, middle**2 - constant * (bottom.value**2 - up**2))))

    def limits(z: float) -> tuple[float, float]:
        low, inverse_high = weight_a * least_ratio(a, b, z), weight_b * least_ratio(b, a, z)
        return low / (low + weight_b), weight_a / (weight_a + inverse_high)

    from_a, from_b = b.value * math.sqrt(a.variance), a.value * math.sqrt(b.variance)
    variance = (weight_a * weight_b / whole**2) ** 2 * max(0.0, from_a**2 + from_b**2 - 2 * together * from_a * from_b)
    return weight_a * a.value / whole, variance, limits
