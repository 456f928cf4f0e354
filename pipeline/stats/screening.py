"""Who is referred and who is missed, in the sample or at another prevalence."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pipeline.core.arrays import Flags, Floats, Integers
from pipeline.core.screening_terms import Outcome
from pipeline.stats.auroc import FEW_OF_A_LABEL
from pipeline.stats.design import (
    Sampled,
    referred_at,
    with_weighting,
)
from pipeline.stats.estimate import FEW_PATIENTS, FEWEST_PATIENTS, Z_95, Estimate, Limits
from pipeline.stats.intervals import mapped
from pipeline.stats.shares import Share, weighted_part, weighted_sum
from pipeline.stats.visits import Visits

SCREENING_METRICS = ("sensitivity", "specificity", "ppv", "npv", "referred", "net_benefit")
NO_GLAUCOMA = "no glaucoma in the sample"
NO_GRADABLE = "no gradable photograph"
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
    """An entry for each photograph, or for each patient and label (see `Visits`). One of no weight is left out.

    `patients` are numbered from 0. Wherever a `prevalence` is None, it is the sample's, whose own uncertainty then
    counts; a stated one is taken as exact.
    """

    glaucoma: Flags
    referred: Floats  # the chance of it, which is 0 or 1 unless a patient has several visits or photographs of an eye
    patients: Integers
    photographs: Integers
    weights: Floats
    design: Sampled | None = None  # of the entries, if the patients were sampled

    @classmethod
    def of_photographs(
        cls, glaucoma: Flags, referred: Flags, patients: Integers, kept: Flags, design: Sampled | None = None
    ) -> Self:
        return cls(glaucoma, referred.astype(float), patients, kept.astype(int), kept.astype(float), design)

    @classmethod
    def of_patients(cls, visits: Visits, referred: Flags, kept: Flags, design: Sampled | None = None) -> Self:
        """A screening counts if any of its photographs is `kept`. The labels are those of all its photographs."""
        counted = visits.chance(kept)
        chance = np.divide(visits.chance(referred & kept), counted, out=np.zeros(len(counted)), where=counted > 0)
        of_entries = None if design is None else design.distinct[visits.patients]
        weights = visits.weights * counted
        return cls(visits.glaucoma, chance.clip(0, 1), visits.patients, visits.count(kept), weights, of_entries)

    def share(
        self,
        hits: Floats | Flags,
        among: Floats | Flags | bool = True,
        if_empty: str = NO_GRADABLE,
        possible: Floats | None = None,
    ) -> Share:
        """`hits` and `among` are flags or chances, but not both chances. `possible` is as in `Share.of_sampled`."""
        weights = self.weights * among
        photographs = int(self.photographs @ (weights > 0))
        if self.design is not None:
            return Share.of_sampled(hits.astype(float), weights, self.design, photographs, if_empty, possible)
        of_hits, sizes = (np.bincount(self.patients, column).astype(float) for column in (hits * weights, weights))
        return Share(of_hits, sizes, photographs, if_empty)

    def rate(self, classified: Floats, among: Flags | bool = True, if_empty: str = NO_GRADABLE) -> Share:
        """The share of a classification, which an entry has whatever its label."""
        return self.share(classified, among, if_empty, classified)

    @cached_property
    def prevalence(self) -> Share:
        return self.share(self.glaucoma)

    @cached_property
    def sensitivity(self) -> Share:
        return self.rate(self.referred, self.glaucoma, NO_GLAUCOMA)

    @cached_property
    def specificity(self) -> Share:
        return self.rate(1 - self.referred, ~self.glaucoma, NO_NORMAL)

    @cached_property
    def miss_rate(self) -> Share:
        return self.rate(1 - self.referred, self.glaucoma, NO_GLAUCOMA)

    @cached_property
    def false_positive_rate(self) -> Share:
        return self.rate(self.referred, ~self.glaucoma, NO_NORMAL)

    def of_the_referred(self, threshold: float) -> Self:
        """For figures that need no label below the threshold; see `referred_at`."""
        return replace(self, design=referred_at(self.design, threshold))

    def cell(self, outcome: Outcome) -> Floats:
        """Each entry's chance to fall in one cell of the 2 × 2 table."""
        glaucoma, referred = _CELLS[outcome]
        return np.where(self.glaucoma == glaucoma, self.referred if referred else 1 - self.referred, 0.0)

    def cell_share(self, outcome: Outcome) -> Share:
        classified = self.referred if _CELLS[outcome][1] else 1 - self.referred
        return self.share(self.cell(outcome), possible=np.stack([classified, np.zeros(len(classified))]))

    def count(self, outcome: Outcome) -> float:
        return float(self.cell(outcome) @ self.weights)

    def outcome(self, outcome: Outcome, prevalence: float | None) -> Estimate:
        """The share of all who are screened that falls in one cell of the 2 × 2 table."""
        if prevalence is None:
            return self.cell_share(outcome).estimate
        rate, weight = {
            Outcome.TRUE_POSITIVE: (self.sensitivity, prevalence),
            Outcome.FALSE_NEGATIVE: (self.miss_rate, prevalence),
            Outcome.FALSE_POSITIVE: (self.false_positive_rate, 1 - prevalence),
            Outcome.TRUE_NEGATIVE: (self.specificity, 1 - prevalence),
        }[outcome]
        if rate.unknown:
            return rate.estimate
        found = weight * rate.value, weight**2 * rate.variance, mapped(rate.limits, lambda share: weight * share)
        return _estimate(found, rate, rate.patients, FEW_PATIENTS, "a rate by patient, times the stated prevalence")

    def metrics(self, prevalence: float | None) -> dict[str, Estimate]:
        """All screening metrics but net benefit."""
        rates = {"sensitivity": self.sensitivity.estimate, "specificity": self.specificity.estimate}
        referred = (
            self.rate(self.referred).estimate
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
        found, false = (self.cell_share(cell) for cell in (Outcome.TRUE_POSITIVE, Outcome.FALSE_POSITIVE))
        method = "the intervals of true and false positives by patient, joined (MOVER)"
        return _estimate(weighted_sum(found, 1, false, -odds), found, self._rarer(), FEW_OF_A_LABEL, method)

    def not_estimable(self, reason: str) -> Estimate:
        everyone = self.prevalence
        return Estimate(None, None, None, None, everyone.photographs, everyone.patients, f"not estimable: {reason}")

    def _predictive_value(self, referred: bool, prevalence: float | None) -> Estimate:
        called = self.referred if referred else 1 - self.referred
        if lacking := self._lacking_label():
            return self.not_estimable(lacking)
        if not called @ self.weights:
            return self.not_estimable(f"{'nobody' if referred else 'everyone'} is referred")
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
        return self.sensitivity.unknown or self.specificity.unknown

    def _rarer(self) -> int:
        return min(self.sensitivity.patients, self.specificity.patients)


def _estimate(found: tuple[float, float, Limits], over: Share, patients: int, if_few: str, method: str) -> Estimate:
    """An estimate, with an interval only if `patients` are enough."""
    (value, variance, limits), counts = found, (over.photographs, over.patients)
    if patients < FEWEST_PATIENTS:
        return Estimate(value, None, None, None, *counts, with_weighting(f"no interval: {if_few}", over.design))
    (low, high), method = limits(Z_95), with_weighting(method, over.design)
    return Estimate(value, math.sqrt(variance), min(low, value), max(high, value), *counts, method, limits)
