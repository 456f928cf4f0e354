"""Who is referred and who is missed, in the sample or at another prevalence."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pipeline.core.arrays import Flags, Integers
from pipeline.core.screening_terms import Outcome
from pipeline.stats.auroc import FEW_OF_A_LABEL
from pipeline.stats.estimate import FEW_PATIENTS, FEWEST_PATIENTS, Z_95, Estimate, Limits
from pipeline.stats.intervals import mapped
from pipeline.stats.shares import Share, weighted_part, weighted_sum

SCREENING_METRICS = ("sensitivity", "specificity", "ppv", "npv", "referred", "net_benefit")
NO_GLAUCOMA = "no glaucoma in the sample"
NO_NORMAL = "nobody without glaucoma in the sample"
AT_PREVALENCE = "from sensitivity and specificity at the stated prevalence; their intervals by patient, joined (MOVER)"
_CELLS = {
    Outcome.TRUE_POSITIVE: (True, True),
    Outcome.FALSE_NEGATIVE: (True, False),
    Outcome.FALSE_POSITIVE: (False, True),
    Outcome.TRUE_NEGATIVE: (False, False),
}


@dataclass(frozen=True)
class Referrals:
    """An entry for each photograph, or for each patient. One with no `photographs` is left out.

    `patients` are numbered from 0. Wherever a `prevalence` is None, it is the sample's, whose own uncertainty then
    counts; a stated one is taken as exact.
    """

    glaucoma: Flags
    referred: Flags
    patients: Integers
    photographs: Integers

    def by_patient(self) -> Self:
        """A patient whose glaucomatous eye is left out still has glaucoma."""
        glaucoma, referred, photographs = (
            np.bincount(self.patients, each) for each in (self.glaucoma, self.referred & self.counted, self.photographs)
        )
        return type(self)(glaucoma > 0, referred > 0, np.arange(len(glaucoma)), photographs.astype(int))

    @cached_property
    def counted(self) -> Flags:
        return self.photographs > 0

    def share(self, hits: Flags, among: Flags | bool = True, if_empty: str = "no gradable photograph") -> Share:
        among = self.counted & among
        of_hits, sizes = (np.bincount(self.patients, each).astype(float) for each in (hits & among, among))
        return Share(of_hits, sizes, int(self.photographs @ among), if_empty)

    @cached_property
    def prevalence(self) -> Share:
        return self.share(self.glaucoma)

    @cached_property
    def sensitivity(self) -> Share:
        return self.share(self.referred, self.glaucoma, NO_GLAUCOMA)

    @cached_property
    def specificity(self) -> Share:
        return self.share(~self.referred, ~self.glaucoma, NO_NORMAL)

    @cached_property
    def miss_rate(self) -> Share:
        return self.share(~self.referred, self.glaucoma, NO_GLAUCOMA)

    @cached_property
    def false_positive_rate(self) -> Share:
        return self.share(self.referred, ~self.glaucoma, NO_NORMAL)

    def cell(self, outcome: Outcome) -> Flags:
        glaucoma, referred = _CELLS[outcome]
        return self.counted & (self.glaucoma == glaucoma) & (self.referred == referred)

    def outcome(self, outcome: Outcome, prevalence: float | None) -> Estimate:
        """The share of all who are screened that falls in one cell of the 2 × 2 table."""
        if prevalence is None:
            return self.share(self.cell(outcome)).estimate
        rate, weight = {
            Outcome.TRUE_POSITIVE: (self.sensitivity, prevalence),
            Outcome.FALSE_NEGATIVE: (self.miss_rate, prevalence),
            Outcome.FALSE_POSITIVE: (self.false_positive_rate, 1 - prevalence),
            Outcome.TRUE_NEGATIVE: (self.specificity, 1 - prevalence),
        }[outcome]
        if not rate.patients:
            return rate.estimate
        found = weight * rate.value, weight**2 * rate.variance, mapped(rate.limits, lambda share: weight * share)
        return _estimate(found, rate, rate.patients, FEW_PATIENTS, "a rate by patient, times the stated prevalence")

    def metrics(self, prevalence: float | None) -> dict[str, Estimate]:
        """All but net benefit."""
        rates = {"sensitivity": self.sensitivity.estimate, "specificity": self.specificity.estimate}
        referred = (
            self.share(self.referred).estimate
            if prevalence is None
            else self._of_both(weighted_sum, self.sensitivity, prevalence, self.false_positive_rate, 1 - prevalence)
        )
        return rates | {
            "ppv": self._predictive_value(True, prevalence),
            "npv": self._predictive_value(False, prevalence),
            "referred": referred,
        }

    def net_benefit(self, threshold_probability: float, prevalence: float | None) -> Estimate:
        """True positives, less false ones weighted by the odds of the threshold probability, for each one screened."""
        odds = threshold_probability / (1 - threshold_probability)
        if prevalence is not None:
            harm = -odds * (1 - prevalence)
            return self._of_both(weighted_sum, self.sensitivity, prevalence, self.false_positive_rate, harm)
        if lacking := self._lacking_label():
            return self.not_estimable(lacking)
        found, false = (self.share(self.cell(each)) for each in (Outcome.TRUE_POSITIVE, Outcome.FALSE_POSITIVE))
        method = "the intervals of true and false positives by patient, joined (MOVER)"
        return _estimate(weighted_sum(found, 1, false, -odds), found, self._rarer(), FEW_OF_A_LABEL, method)

    def not_estimable(self, reason: str) -> Estimate:
        everyone = self.prevalence
        return Estimate(None, None, None, None, everyone.photographs, everyone.patients, f"not estimable: {reason}")

    def _predictive_value(self, referred: bool, prevalence: float | None) -> Estimate:
        called = self.counted & (self.referred == referred)
        if reason := self._lacking_label() or (
            "" if called.any() else f"{'nobody' if referred else 'everyone'} is referred"
        ):
            return self.not_estimable(reason)
        if prevalence is None:
            return self.share(self.glaucoma == referred, called).estimate
        if referred:
            return self._of_both(weighted_part, self.sensitivity, prevalence, self.false_positive_rate, 1 - prevalence)
        return self._of_both(weighted_part, self.specificity, 1 - prevalence, self.miss_rate, prevalence)

    def _of_both(
        self,
        joined: Callable[[Share, float, Share, float], tuple[float, float, Limits]],
        a: Share,
        weight_a: float,
        b: Share,
        weight_b: float,
    ) -> Estimate:
        if lacking := self._lacking_label():
            return self.not_estimable(lacking)
        return _estimate(
            joined(a, weight_a, b, weight_b), self.prevalence, self._rarer(), FEW_OF_A_LABEL, AT_PREVALENCE
        )

    def _lacking_label(self) -> str:
        return next((rate.if_empty for rate in (self.sensitivity, self.specificity) if not rate.patients), "")

    def _rarer(self) -> int:
        return min(self.sensitivity.patients, self.specificity.patients)


def _estimate(found: tuple[float, float, Limits], over: Share, patients: int, if_few: str, method: str) -> Estimate:
    """With an interval only if `patients` are enough."""
    (value, variance, limits), counts = found, (over.photographs, over.patients)
    if patients < FEWEST_PATIENTS:
        return Estimate(value, None, None, None, *counts, f"no interval: {if_few}")
    low, high = limits(Z_95)
    return Estimate(value, math.sqrt(variance), min(low, value), max(high, value), *counts, method, limits)
