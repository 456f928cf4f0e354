"""How exact the results of a graded sample should be, by simulating its grades and analysing them."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from pipeline.core.arrays import Flags, Floats
from pipeline.stats.auroc import auroc
from pipeline.stats.design import Sampled
from pipeline.stats.estimate import Estimate
from pipeline.stats.means import proportion, rate
from pipeline.stats.planning import Population
from pipeline.stats.strata import (
    WorkingModel,
    allocate,
    fewest_drawn,
    priorities,
    stratify,
    variance_contributions,
)

SIMULATIONS_FOR_WIDTHS = 60
SIMULATIONS_FOR_PLANS = 200
PLANNED_IN_STEPS_OF = 10

Estimates = Sequence[dict[str, Estimate]]  # by simulation and metric


def expected_widths(risks: Floats, scores: Floats, referred: Flags, patients: Sampled) -> dict[str, float]:
    """The median whole width of each 95% interval, for drawn patients who have glaucoma with the chances `risks`.

    It is NaN where most simulations give no interval, as with too few cases.
    """
    scored, widths = ~np.isnan(scores), defaultdict(list)
    for glaucoma in _simulated_grades(risks, SIMULATIONS_FOR_WIDTHS):
        estimates = _rates(glaucoma, referred, patients)
        estimates["ppv"] = proportion(glaucoma[referred], patients[referred])
        estimates["auroc"] = auroc(glaucoma[scored], scores[scored], patients[scored])
        for name, estimate in estimates.items():
            widths[name].append(_width(estimate))
    medians = {name: float(np.median(found)) for name, found in widths.items()}
    return {name: median if math.isfinite(median) else math.nan for name, median in medians.items()}


def _rates(glaucoma: Flags, referred: Flags, patients: Sampled) -> dict[str, Estimate]:
    """Sensitivity and specificity, without the estimates' functions, which would keep each simulation's arrays in
    memory.
    """
    return {
        name: replace(rate(right, among, patients, "no such patient", possible=right), limits=None, influence=None)
        for name, right, among in (("sensitivity", referred, glaucoma), ("specificity", ~referred, ~glaucoma))
    }


def _simulated_grades(risks: Floats, simulations: int) -> Iterator[Flags]:
    """Simulated grades. They are the same every time, so that a prediction does not change when it is
    asked for again.
    """
    rng = np.random.default_rng(0)
    return (rng.random(len(risks)) < risks for _ in range(simulations))


def _width(estimate: Estimate) -> float:
    return math.inf if estimate.ci_low is None or estimate.ci_high is None else estimate.ci_high - estimate.ci_low


def implied_auroc(population: Population) -> float:
    """The AUROC of the equal-variance binormal curve through the population's sensitivity and specificity."""
    return float(ndtr((ndtri(population.sensitivity) + ndtri(population.specificity)) / math.sqrt(2)))


def is_narrow(metric: str, width: float) -> Callable[[Estimates], bool]:
    return lambda simulated: bool(np.mean([min(_width(estimates[metric]), 1) for estimates in simulated]) <= width)


def shows_minimums(minimums: dict[str, float], power: float) -> Callable[[Estimates], bool]:
    def shows(estimates: dict[str, Estimate]) -> bool:
        return all((estimates[metric].ci_low or 0) > least for metric, least in minimums.items())

    return lambda simulated: bool(np.mean([shows(estimates) for estimates in simulated]) >= power)


class PlannedArchive:
    """An archive that has just the expected rates, from which samples are drawn as `fundusgap sample` draws them."""

    def __init__(self, population: Population, size: int) -> None:
        gradable = max(1, round(size * (1 - population.ungradable)))
        scores = np.r_[np.arange(gradable), np.full(size - gradable, np.nan)]
        prevalence = population.prevalence
        share_referred = prevalence * population.sensitivity + (1 - prevalence) * (1 - population.specificity)
        self.risks = WorkingModel(prevalence, implied_auroc(population)).risks(scores)
        self.referred = ~(scores < gradable * (1 - share_referred))
        self._priority = priorities(variance_contributions(self.risks, self.referred[None]))
        self._simulated: dict[int, Estimates] = {}

    def fewest_to_grade(self, is_enough: Callable[[Estimates], bool]) -> int | None:
        """None if even all of the archive is not enough."""
        size, step = len(self.risks), PLANNED_IN_STEPS_OF
        too_few, enough = 2 * step, 4 * step
        while not is_enough(self._estimates(min(enough, size))):
            if enough >= size:
                return None
            too_few, enough = enough, 2 * enough
        candidates = range(too_few + step, enough + 1, step)
        place = bisect_left(candidates, True, key=lambda count: is_enough(self._estimates(min(count, size))))
        return min(candidates[min(place, len(candidates) - 1)], size)

    def drawn(self, count: int) -> tuple[Floats, Flags, Sampled]:
        """The risks, referrals and design of a typical sample: evenly spaced within each stratum."""
        strata = stratify(self.referred.astype(int), self.risks, self._priority, count)
        sizes = np.bincount(strata)
        counts = allocate(sizes, np.bincount(strata, self._priority).astype(float), count, fewest_drawn(sizes))
        chosen = np.concatenate(
            [
                np.flatnonzero(strata == stratum)[((np.arange(drawn) + 0.5) * size / drawn).astype(int)]
                for stratum, (size, drawn) in enumerate(zip(sizes, counts, strict=True))
            ]
        )
        design = Sampled.stratified(np.arange(len(chosen)), strata[chosen], sizes)
        return self.risks[chosen], self.referred[chosen], design

    def _estimates(self, count: int) -> Estimates:
        if count not in self._simulated:
            risks, referred, design = self.drawn(count)
            grades = _simulated_grades(risks, SIMULATIONS_FOR_PLANS)
            self._simulated[count] = [_rates(glaucoma, referred, design) for glaucoma in grades]
        return self._simulated[count]
