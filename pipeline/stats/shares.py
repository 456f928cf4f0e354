"""A share, from each patient's counts, and functions of two shares of the same patients."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.stats.estimate import FEW_PATIENTS, FEWEST_PATIENTS, Z_95, Estimate, Influence, Limits
from pipeline.stats.intervals import cautious_ratio, wilson_limits

NO_PHOTOGRAPH = "no photograph"
WILSON = "Wilson interval at the sample size that patients amount to"


@dataclass(frozen=True)
class Share:
    """Σ hits / Σ sizes, with an entry for each patient. A size of 0 keeps two shares' patients in step."""

    hits: Floats
    sizes: Floats
    photographs: int
    if_empty: str = NO_PHOTOGRAPH

    @cached_property
    def patients(self) -> int:
        return int(np.count_nonzero(self.sizes))

    @cached_property
    def total(self) -> float:
        return float(self.sizes.sum())

    @cached_property
    def value(self) -> float:
        return float(self.hits.sum()) / self.total

    @cached_property
    def variance(self) -> float:
        """The patient jackknife's. NaN for one patient."""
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
        informative = int(min(np.count_nonzero(self.hits), np.count_nonzero(self.sizes - self.hits)))
        ratio = cautious_ratio(self.variance, self.value * (1 - self.value) / fewest, informative)
        return fewest if self.patients < 2 else min(max(fewest / ratio, fewest), max(self.total, self.photographs))

    @cached_property
    def limits(self) -> Limits:
        return wilson_limits(self.value, self.sample_size)

    @cached_property
    def estimate(self) -> Estimate:
        counts = self.photographs, self.patients
        if not self.patients:
            return Estimate(None, None, None, None, *counts, f"not estimable: {self.if_empty}")
        if self.patients < FEWEST_PATIENTS:
            return Estimate(self.value, None, None, None, *counts, f"no interval: {FEW_PATIENTS}")
        return Estimate(self.value, math.sqrt(self.variance), *self.limits(Z_95), *counts, WILSON, self.limits)


def correlation(a: Share, b: Share) -> float:
    """Of the two estimates. It is 0 unless some patient counts in both."""
    of_a, of_b = a.residuals, b.residuals
    spread = math.sqrt(float(of_a @ of_a) * float(of_b @ of_b))
    return min(1.0, max(-1.0, float(of_a @ of_b) / spread)) if spread > 1e-12 else 0.0


def weighted_sum(a: Share, weight_a: float, b: Share, weight_b: float) -> tuple[float, float, Limits]:
    """Its value, variance and interval: the two intervals joined by MOVER (Zou and Donner, Stat Med 2008;27:1693)."""
    value = weight_a * a.value + weight_b * b.value
    together = correlation(a, b) * math.copysign(1, weight_a * weight_b)

    def joined(x: float, y: float) -> float:
        return math.sqrt(max(0.0, x * x + y * y + 2 * together * x * y))

    def limits(z: float) -> tuple[float, float]:
        (down_a, up_a), (down_b, up_b) = (
            sorted(weight * (limit - each.value) for limit in each.limits(z))
            for each, weight in ((a, weight_a), (b, weight_b))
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
