"""The AUROC gap that is left among photographs that are alike in some measures, and the gap's split between them.

Each photograph is weighted by its chance of being the other cohort's, given its measures and its label. These overlap
weights (Li, Morgan and Zaslavsky, JASA 2018;113:390) give both cohorts the same mean of every measure within each
label. Variances are by the delta method, by patient, and allow for the weights having been fitted.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from scipy.special import expit, stdtr

from pipeline.core.arrays import Flags, Floats
from pipeline.stats.auroc import label_totals, placements
from pipeline.stats.clusters import patient_sums, variance_of
from pipeline.stats.comparisons import undecided
from pipeline.stats.design import Patients, lacking, numbers_of, weights_of, with_weighting
from pipeline.stats.estimate import FEWEST_PATIENTS, Z_95, Difference
from pipeline.stats.intervals import t_limits
from pipeline.stats.logistic import newton_logistic

RIDGE = 0.01  # only to keep the fit finite where the cohorts do not overlap
MOST_IMBALANCE = 0.25  # standard deviations
TOO_LITTLE_OVERLAP = "too few photographs of the two cohorts are alike"
_STEP = 1e-4  # of a measure's level, for a derivative


@dataclass(frozen=True)
class TwoCohorts:
    """One model's scores of the labelled photographs of its own cohort and of another."""

    glaucoma: Flags
    scores: Floats
    patients: Patients
    in_own: Flags
    variance_factors: Floats | float = 1  # for each photograph: above 1 where its score is cross-validated

    @cached_property
    def cells(self) -> list[Flags]:
        """The own cohort's glaucoma and normal photographs, and then the other's."""
        return [side & label for side in (self.in_own, ~self.in_own) for label in (self.glaucoma, ~self.glaucoma)]

    @cached_property
    def weights(self) -> Floats:
        """Those of the sampling design, with a mean of 1 in each cell."""
        weights = weights_of(self.patients).astype(float)
        for cell in self.cells:
            weights[cell] /= weights[cell].mean()
        return weights


class Factor(NamedTuple):
    """What photographs can be alike in."""

    measures: Floats  # a column for each
    # Whether they count only from the mean of their cohort's normal photographs, since a camera shifts them all.
    relative: bool = False


class Matched(NamedTuple):
    own: float | None
    other: float | None
    gap: Difference


class Split(NamedTuple):
    parts: dict[str, Difference]  # by factor
    rest: Matched


class _Gap(NamedTuple):
    own: float
    other: float
    pulls: Floats  # each photograph's influence on own − other
    fewest_patients: float  # the effective number in the smallest cell

    @property
    def value(self) -> float:
        return self.own - self.other


def matched_gap(cohorts: TwoCohorts, factor: Factor) -> Matched:
    gap = _gap_at_equal(cohorts, [factor])
    return _matched(cohorts, gap) if gap else Matched(None, None, undecided(TOO_LITTLE_OVERLAP, None, cohorts.patients))


def split_gap(cohorts: TwoCohorts, factors: Mapping[str, Factor]) -> Split | None:
    """A factor's part is what the gap loses when the cohorts are matched on it too, averaged over all orders of the
    factors (the Shapley value). The parts and the rest add up to the gap. None where the cohorts overlap too little.
    """
    gaps = {}
    for names in (names for size in range(len(factors) + 1) for names in combinations(factors, size)):
        if (gap := _gap_at_equal(cohorts, [factors[name] for name in names])) is None:
            return None
        gaps[frozenset(names)] = gap
    fewest = min(gap.fewest_patients for gap in gaps.values())
    parts = {}
    for name in factors:
        earlier = [frozenset(order[: order.index(name)]) for order in permutations(factors)]
        steps = [(gaps[names], gaps[names | {name}]) for names in earlier]
        part = float(np.mean([before.value - after.value for before, after in steps]))
        pulls = np.mean([before.pulls - after.pulls for before, after in steps], axis=0)
        parts[name] = _with_interval(cohorts, part, pulls, fewest)
    return Split(parts, _matched(cohorts, gaps[frozenset(factors)]))


def weighted_auroc(glaucoma: Flags, scores: Floats, weights: Floats) -> float:
    level = np.unique(scores, return_inverse=True)[1]
    cases, controls = (np.bincount(level, weights * in_class) for in_class in (glaucoma, ~glaucoma))
    return float(cases @ (controls.cumsum() - controls / 2) / (cases.sum() * controls.sum()))


def _gap_at_equal(cohorts: TwoCohorts, factors: Collection[Factor]) -> _Gap | None:
    if lacking(cohorts.patients) or not all(cell.any() for cell in cohorts.cells):
        return None
    columns = [column.astype(float) for factor in factors for column in factor.measures.T]
    is_relative = [factor.relative for factor in factors for _ in factor.measures.T]
    in_own, normal, level_pulls = cohorts.in_own, ~cohorts.glaucoma, {}
    for place in np.flatnonzero(is_relative):
        level_pulls[place] = np.zeros(len(in_own))
        for side, sign in ((in_own, 1), (~in_own, -1)):
            shares = cohorts.weights * (side & normal) / cohorts.weights[side & normal].sum()
            columns[place][side] -= shares @ columns[place]
            level_pulls[place] += sign * shares * columns[place]
    if (gap := _weighted_gap(cohorts, columns)) is None:
        return None
    # The normal photographs' means are estimates too, and the gap moves with their difference.
    for place, pulls in level_pulls.items():
        shifted = [column + _STEP * ~in_own if other == place else column for other, column in enumerate(columns)]
        if (moved := _weighted_gap(cohorts, shifted)) is None:
            return None
        gap = gap._replace(pulls=gap.pulls + pulls * (moved.value - gap.value) / _STEP)
    return gap


def _weighted_gap(cohorts: TwoCohorts, columns: list[Floats]) -> _Gap | None:
    glaucoma, in_own, sampling = cohorts.glaucoma, cohorts.in_own, cohorts.weights
    standard = [(column - column.mean()) / (column.std() + 1e-12) for column in columns]
    design, propensity = np.column_stack([*standard, np.ones(len(in_own))]), np.empty(len(in_own))
    for label in (glaucoma, ~glaucoma):
        if (coefficients := newton_logistic(design[label], in_own[label], sampling[label], RIDGE)) is None:
            return None
        propensity[label] = expit(design[label] @ coefficients)
    weights = sampling * np.abs(in_own - propensity) if columns else sampling

    sums = [patient_sums(numbers_of(cohorts.patients)[cell], weights[cell])[:, 0] for cell in cohorts.cells]
    fewest = min(totals.sum() ** 2 / (totals @ totals + 1e-300) for totals in sums)
    if min(fewest, *(2 * totals.sum() for totals in sums)) < FEWEST_PATIENTS:
        return None
    means = np.array([np.average(design[cell], axis=0, weights=weights[cell]) for cell in cohorts.cells])
    if np.abs(means[:2] - means[2:]).max() > MOST_IMBALANCE:
        return None

    areas, pulls = [], np.empty(len(in_own))
    for side, sign in ((in_own, 1), (~in_own, -1)):
        placed = placements(glaucoma[side], cohorts.scores[side], weights[side])
        areas.append(float(np.average(placed, weights=weights[side] * glaucoma[side])))
        pulls[side] = sign * weights[side] * (placed - areas[-1]) / label_totals(glaucoma[side], weights[side])
    # A photograph also moves the gap through the coefficients, which set the weights of all the others.
    for label in (glaucoma, ~glaucoma):
        rows, chance, residuals = design[label], propensity[label], (in_own - propensity)[label]
        information = (rows.T * sampling[label] * chance * (1 - chance)) @ rows + RIDGE * np.eye(rows.shape[1])
        gradient = rows.T @ (pulls[label] * (~in_own[label] - chance))
        pulls[label] += sampling[label] * residuals * (rows @ np.linalg.solve(information, gradient))
    return _Gap(areas[0], areas[1], pulls, fewest)


def _matched(cohorts: TwoCohorts, gap: _Gap) -> Matched:
    return Matched(gap.own, gap.other, _with_interval(cohorts, gap.value, gap.pulls, gap.fewest_patients))


def _with_interval(cohorts: TwoCohorts, value: float, pulls: Floats, fewest_patients: float) -> Difference:
    patients, degrees = cohorts.patients, fewest_patients - 1
    unweighted = pulls * np.sqrt(cohorts.variance_factors) / weights_of(patients)  # `patient_sums` weighs them.
    variance = variance_of(patient_sums(patients, unweighted)[:, 0], patients) * fewest_patients / degrees
    if variance < 1e-18:
        return undecided("no patient changes it", value, patients)
    low, high = map(float, t_limits(value, variance, degrees, (-1, 1))(Z_95))
    p_value = float(2 * stdtr(degrees, -abs(value) / np.sqrt(variance)))
    return Difference(value, low, high, p_value, with_weighting("overlap weights, delta method by patient", patients))
