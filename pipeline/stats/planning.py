"""How many patients a study needs, for the intervals and tests that it will be analysed with."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from pipeline.stats.estimate import FEWEST_PATIENTS, Z_95
from pipeline.stats.goals import PAIRED_CORRECTION, Contrast, paired_variance

MOST_PLANNED = 100_000_000
_LARGEST_EXACT = 2000


@dataclass(frozen=True)
class Population:
    """Sensitivity and specificity are of the gradable. With two `eyes` they are by photograph, one of each eye."""

    sensitivity: float
    specificity: float
    prevalence: float  # of patients
    eyes: int
    correlation: float  # between a model's errors on two eyes of one label
    bilateral: float  # of glaucoma patients, the share who have it in both eyes
    ungradable: float  # of patients

    def rates(self) -> dict[str, tuple[float, float]]:
        """Each rate with the ungradable referred, and the independent observations that one patient amounts to."""
        glaucoma, normal, gradable = self.prevalence, 1 - self.prevalence, 1 - self.ungradable
        if self.eyes == 2:
            one_eye = glaucoma * (1 - self.bilateral)
            both_eyes = glaucoma * self.bilateral
            glaucoma = self._amount(one_eye, both_eyes, 1 - self.sensitivity)
            normal = self._amount(one_eye, normal, self.specificity)
        return {
            "sensitivity": (1 - gradable * (1 - self.sensitivity), glaucoma),
            "specificity": (gradable * self.specificity, normal),
        }

    def _amount(self, with_one: float, with_two: float, passed: float) -> float:
        """The eyes, divided by their design effect. `passed` is the share of gradable eyes that are not referred."""
        eyes = with_one + 2 * with_two
        return eyes**2 / (eyes + 2 * with_two * self._with_ungradables(self.correlation, passed))

    def _with_ungradables(self, correlation: float, passed: float) -> float:
        """The correlation of a patient's two eyes, once both eyes of an ungradable patient are referred."""
        return (correlation * (1 - passed) + self.ungradable * passed) / (1 - (1 - self.ungradable) * passed)


def patients_for_width(population: Population, width: float) -> dict[str, int]:
    """For each rate, the fewest at which its 95% interval is on average no wider than `width`."""
    return {
        name: _fewest(population, lambda patients: expected_width(rate, patients * amount) <= width)  # noqa: B023
        for name, (rate, amount) in population.rates().items()
    }


def expected_width(rate: float, size: float) -> float:
    """The expected width of Wilson's interval, over the binomial, and interpolated between whole sizes."""

    def width(share: float | np.ndarray, whole: float) -> float | np.ndarray:
        return 2 * Z_95 * np.sqrt(share * (1 - share) * whole + Z_95**2 / 4) / (whole + Z_95**2)

    def exact(whole: int) -> float:
        hits = np.arange(whole + 1)
        ways = gammaln(whole + 1) - gammaln(hits + 1) - gammaln(whole - hits + 1)
        chances = np.exp(ways + xlogy(hits, rate) + xlog1py(whole - hits, -rate))
        return float(chances @ width(hits / max(whole, 1), whole))

    if size > _LARGEST_EXACT:
        return float(width(rate, size))
    return exact(int(size)) * (1 - size % 1) + exact(int(size) + 1) * (size % 1)


def patients_for_margin(population: Population, margin: float, shared_errors: float, power: float) -> int:
    """To show both rates non-inferior to those of an equally good comparator on the same patients.

    `shared_errors` is the correlation between the two's errors.
    """

    def of_one_patient(rate: float, amount: float) -> tuple[Contrast, float]:
        one_way = (1 - population.ungradable) * rate * (1 - rate) * (1 - shared_errors)

        def variance_at(difference: float) -> float:
            return paired_variance(one_way, one_way, difference) / amount

        return Contrast(0, variance_at, (-1, 1), 1, "", PAIRED_CORRECTION / amount), -margin

    # The two agree on the ungradable, whom both refer.
    gradable = replace(population, ungradable=0).rates()
    return _for_power(population, [of_one_patient(*rate_and_amount) for rate_and_amount in gradable.values()], power)


def patients_for_minimums(population: Population, minimums: dict[str, float], power: float) -> int:
    """The patients needed to show that every rate with a minimum lies above it."""

    def of_one_patient(rate: float, amount: float) -> Contrast:
        return Contrast(rate, lambda theta: theta * (1 - theta) / amount, (0, 1), 1, "")

    rates = population.rates()
    return _for_power(population, [(of_one_patient(*rates[name]), least) for name, least in minimums.items()], power)


def _for_power(population: Population, goals: list[tuple[Contrast, float]], power: float) -> int:
    return _fewest(
        population, lambda patients: math.prod(goal.power(bound, patients) for goal, bound in goals) >= power
    )


def _fewest(population: Population, enough: Callable[[int], bool]) -> int:
    """MOST_PLANNED if none is enough. Twice the patients that an interval needs are expected of each label."""
    rarer = min(population.prevalence, 1 - population.prevalence)
    least = min(math.ceil(2 * FEWEST_PATIENTS / rarer - 1e-9), MOST_PLANNED)
    return bisect_left(range(MOST_PLANNED), True, lo=least, key=enough)
