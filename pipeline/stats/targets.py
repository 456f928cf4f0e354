"""The threshold that reaches a target by patient, and what it should give on new patients.

A target allows a certain weight of patients to be missed, or to be referred. The threshold is chosen again without
each patient in turn, with that allowance unchanged, and the patient is classified by it (leave-one-out
cross-validation). Rounding the allowance anew for one patient fewer would return the optimistic in-sample figure.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context, Decimal
from itertools import count
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincinv, ndtr

from pipeline.core.arrays import Flags, Floats, Integers
from pipeline.core.screening_terms import Outcome, Target, percent, stated_percent
from pipeline.stats.design import Sampled, lacking
from pipeline.stats.estimate import Z_95, Estimate, Limits
from pipeline.stats.intervals import beta_limits
from pipeline.stats.screening import Referrals
from pipeline.stats.visits import Visits

FEWEST_OF_A_LABEL = 10
CROSS_VALIDATED = "leave-one-patient-out cross-validation"
ORDER_STATISTIC = "Beta interval of an order statistic, at the sample size that patients amount to"
_ROUNDING = 1e-9
_FURTHEST_DEVIATE = 6.0


class CannotChoose(Exception):
    """The message gives the reason."""


@dataclass(frozen=True)
class Choice:
    threshold: float
    estimates: dict[str, Estimate]  # on new patients: sensitivity, specificity, ppv, referred and missed
    miss_chance: float  # that the threshold misses its target on new patients


@dataclass(frozen=True)
class TradeOff:
    """A cohort's screenings, each of which is referred up to its highest score."""

    visits: Visits
    scores: Floats  # by photograph; infinite where it is ungradable, and so referred at any threshold
    patients: Integers  # by photograph, numbered from 0
    design: Sampled | None
    prevalence: float | None
    thresholds: Floats  # the screenings' distinct highest scores, falling from infinity
    # For each highest score that a patient's screening can have: the patient, the score's place in `thresholds`,
    # and its share of all glaucoma and of all who are screened.
    _patient: Integers
    _level: Integers
    _share_of_glaucoma: Floats
    _share_of_screened: Floats

    @classmethod
    def of(
        cls, visits: Visits, scores: Floats, patients: Integers, design: Sampled | None, prevalence: float | None
    ) -> Self:
        if reason := lacking(design):
            raise CannotChoose(reason)
        if visits.glaucoma.all() or not visits.glaucoma.any():
            raise CannotChoose("the cohort needs patients both with and without glaucoma")
        entries, highest, chances = _highest_scores(visits, scores, patients)
        glaucoma, patient = visits.glaucoma[entries], visits.patients[entries]
        weights = chances * visits.weights[entries] * (1 if design is None else design.distinct.weights[patient])
        of_glaucoma, of_normal = (weights * label / (weights @ label) for label in (glaucoma, ~glaucoma))
        share = weights @ glaucoma / weights.sum() if prevalence is None else prevalence
        negated, level = np.unique(np.r_[-np.inf, -highest], return_inverse=True)
        of_screened = share * of_glaucoma + (1 - share) * of_normal
        return cls(visits, scores, patients, design, prevalence, -negated, patient, level[1:], of_glaucoma, of_screened)

    def curve(self) -> tuple[Floats, Floats]:
        """The sensitivity and the share referred at each of `thresholds`, among these patients."""
        return self._cumulative(self._share_of_glaucoma), self._cumulative(self._share_of_screened)

    def choose(self, target: Target, value: float) -> Choice:
        """The highest threshold with a sensitivity of `value` or more, or the lowest that refers no larger a share."""
        self._require_enough_patients(target, value)
        levels = self._for_sensitivity(value) if target == Target.SENSITIVITY else self._for_referrals(value)
        level = int(levels[-1])
        self._require_usable(level, target, value)
        held_out = self.referrals(self.scores >= self.thresholds[levels[self.patients]])
        estimates = held_out.metrics(self.prevalence) | {
            "missed": held_out.outcome(Outcome.FALSE_NEGATIVE, self.prevalence)
        }
        # Where scores tie, no one patient sets the threshold, and the usual interval holds.
        sets_threshold = held_out.referred < self.referrals(self.scores >= self.thresholds[level]).referred - _ROUNDING
        if target == Target.SENSITIVITY and (sets_threshold & held_out.glaucoma).any():
            estimates |= _at_order_statistic(estimates, held_out, sets_threshold & held_out.glaucoma, self.prevalence)
        limits = estimates[target].limits
        assert limits is not None
        below = _chance_below(limits, value)
        next_lower = self.thresholds[level + 1] if level + 1 < len(self.thresholds) else -np.inf
        return Choice(
            _rounded_down(float(self.thresholds[level]), next_lower),
            {name: replace(found, method=f"{CROSS_VALIDATED}; {found.method}") for name, found in estimates.items()},
            below if target == Target.SENSITIVITY else 1 - below,
        )

    def referrals(self, referred: Flags) -> Referrals:
        return Referrals.of_patients(self.visits, referred, np.ones(len(referred), bool), self.design)

    def _require_enough_patients(self, target: Target, value: float) -> None:
        """A target must allow at least one patient to be missed, or one without glaucoma to be referred."""
        cases, controls = int(self.visits.glaucoma.sum()), int((~self.visits.glaucoma).sum())
        cases_needed = controls_needed = FEWEST_OF_A_LABEL
        if target == Target.SENSITIVITY:
            cases_needed = max(cases_needed, math.ceil(1 / (1 - value) - _ROUNDING))
        elif self.design is None:  # A sample is drawn mostly from the highest scores, where this threshold lies.
            controls_needed = max(controls_needed, math.ceil(1 / value - _ROUNDING))
        for label, found, needed in (("with", cases, cases_needed), ("without", controls, controls_needed)):
            if found < needed:
                raise CannotChoose(
                    f"there are too few patients {label} glaucoma ({found:,}, and this target needs {needed:,} or more)"
                )

    def _require_usable(self, level: int, target: Target, value: float) -> None:
        sensitivity, referred = self.curve()
        if target == Target.SENSITIVITY and level == len(self.thresholds) - 1:
            raise CannotChoose("the target can be reached only by referring every patient")
        if level > 0:
            return
        if target == Target.SENSITIVITY:
            raise CannotChoose(f"ungradable photographs alone refer {percent(sensitivity[0])} of those with glaucoma")
        if referred[0] > value:
            raise CannotChoose(
                f"the target cannot be reached, since ungradable photographs alone refer {percent(referred[0])} of "
                "patients"
            )
        raise CannotChoose(
            f"the target cannot be reached, since even the highest score refers {percent(referred[1])} of patients, "
            f"which is more than {stated_percent(value)}"
        )

    def _for_sensitivity(self, least: float) -> Integers:
        """Each patient's level as the other patients choose it, and last the level that all choose."""
        caught = self._without_each_patient(self._share_of_glaucoma)
        total = caught(np.full(self.patients.max() + 2, len(self.thresholds) - 1))
        return self._first_level(lambda levels: total - caught(levels) <= 1 - least + _ROUNDING)

    def _for_referrals(self, most: float) -> Integers:
        """As `_for_sensitivity`. The threshold is the score of the last of the other patients who is referred."""
        referred = self._without_each_patient(self._share_of_screened)
        too_many = self._first_level(lambda levels: referred(levels) > most + _ROUNDING)
        reached = referred(np.maximum(too_many - 1, 0))
        return self._first_level(lambda levels: referred(levels) >= reached - _ROUNDING**1.5)

    def _cumulative(self, shares: Floats) -> Floats:
        return np.bincount(self._level, shares, len(self.thresholds)).cumsum()

    def _without_each_patient(self, shares: Floats) -> Callable[[Integers], Floats]:
        """For a level for each patient, the share that it refers among the other patients. The last is of all."""
        cumulative = self._cumulative(shares)

        def referred(levels: Integers) -> Floats:
            of_patient = np.bincount(self._patient, shares * (self._level <= levels[self._patient]), len(levels))
            return cumulative[levels] - of_patient

        return referred

    def _first_level(self, holds: Callable[[Integers], Flags]) -> Integers:
        """Bisects for all patients at once. Where the condition never holds, the result is one past the last level."""
        size, last = self.patients.max() + 2, len(self.thresholds) - 1
        low, high = np.zeros(size, int), np.full(size, last + 1)
        while (searching := low < high).any():
            middle = (low + high) // 2
            found = holds(np.minimum(middle, last))
            low, high = np.where(searching & ~found, middle + 1, low), np.where(searching & found, middle, high)
        return low


def _highest_scores(visits: Visits, scores: Floats, patients: Integers) -> tuple[Integers, Floats, Floats]:
    """Entries of `visits`, each score that can be the highest of one of their screenings, and the chance that it is."""
    order = np.lexsort((-scores, patients))
    first = np.searchsorted(patients[order], np.arange(patients.max() + 1))
    ranks = np.empty(len(scores), int)
    ranks[order] = np.arange(len(scores)) - first[patients[order]]
    parts = []
    before: Floats = np.zeros(len(visits.patients))
    for rank in range(ranks.max() + 1):
        chance = visits.chance(ranks <= rank)
        entries = np.flatnonzero(chance - before > _ROUNDING)
        parts.append((entries, scores[order[first[visits.patients[entries]] + rank]], (chance - before)[entries]))
        before = chance
    entries, highest, chances = map(np.concatenate, zip(*parts, strict=True))
    return entries, highest, chances


def _at_order_statistic(
    estimates: dict[str, Estimate], held_out: Referrals, sets_threshold: Flags, prevalence: float | None
) -> dict[str, Estimate]:
    """At the k-th highest of n glaucoma scores, the true sensitivity is Beta(k, n − k + 1), for any distribution.

    Cross-validation finds k − 1 of them, since it misses the patient who sets the threshold. In a sample, that patient
    takes the place of the unseen one whom `beta_limits` allows for, up to their weight.
    """
    share, design = held_out.sensitivity, held_out.design

    def order_statistic_limits(z: float) -> tuple[float, float]:
        found, missed = share.value * share.sample_size, (1 - share.value) * share.sample_size
        low, high = betaincinv(found + 1, missed, ndtr([-z, z]))
        return float(low), float(high)

    limits: Limits = order_statistic_limits
    method = ORDER_STATISTIC
    if design is not None:
        lowering, raising = share.unseen
        seen = share.value * design.weights[sets_threshold].max() / share.total
        limits = beta_limits(share.value, share.variance, (max(lowering - seen, 0), raising), _ROUNDING)
        method = estimates["sensitivity"].method
    low, high = limits(Z_95)
    changed = {"sensitivity": replace(estimates["sensitivity"], ci_low=low, ci_high=high, method=method, limits=limits)}
    if prevalence is not None:
        changed["missed"] = replace(estimates["missed"], ci_low=prevalence * (1 - high), ci_high=prevalence * (1 - low))
    return changed


def _chance_below(limits: Limits, value: float) -> float:
    """The level of the one-sided interval that ends at `value` (the confidence distribution)."""

    def distance(z: float) -> float:
        return limits(abs(z))[int(z > 0)] - value

    if distance(-_FURTHEST_DEVIATE) >= 0 or distance(_FURTHEST_DEVIATE) <= 0:
        return float(distance(_FURTHEST_DEVIATE) <= 0)
    if distance(-_ROUNDING) <= 0 <= distance(_ROUNDING):
        return 0.5
    return float(ndtr(brentq(distance, -_FURTHEST_DEVIATE, _FURTHEST_DEVIATE, xtol=1e-4)))


def _rounded_down(score: float, next_lower: float) -> float:
    """To four digits, or as many more as keep the next lower score out, so that the printed threshold is exact."""
    rounded = (float(Context(digits, ROUND_FLOOR).create_decimal(Decimal(repr(score)))) for digits in count(4))
    return next(threshold for threshold in rounded if threshold > next_lower)
