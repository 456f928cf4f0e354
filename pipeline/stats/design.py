"""Patients who were drawn for grading with unequal probabilities: their weights, and the variance of that design.

Every estimator takes `Patients`. That is one number for each entry, equal within a patient, or else a `Sampled`, which
holds those numbers and the design. Estimates are then weighted by the inverse of the probability (Alonzo and Pepe,
doi:10.1111/j.1467-9876.2005.00477.x).
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from pipeline.core.arrays import Flags, Floats, Integers

WEIGHTED = "weighted by"
BY_STATED = f"{WEIGHTED} the stated sampling probabilities"
BY_ESTIMATED = f"{WEIGHTED} sampling probabilities estimated from the scores"
JEFFREYS = 0.5  # the patients of each outcome that his prior adds


@dataclass(frozen=True)
class Sampled:
    """It is indexed like an array of patients. A part keeps the sizes of the whole strata, as a subgroup must."""

    numbers: Integers
    weights: Floats
    strata: Integers
    # By stratum: its graded patients, and their share of it. The share is 1 where their number was left to chance.
    stratum_sizes: Integers
    stratum_fractions: Floats
    weighting: str = BY_STATED
    lacking: str = ""  # why nothing can be estimated: some patients had no chance to be graded
    highest_lacking_score: float = np.inf  # of those patients
    # A model's classifications are alike within a stratum of its score. A reader's can be anything in any stratum.
    classified_by_score: bool = True

    @classmethod
    def stratified(cls, numbers: Integers, strata: Integers, populations: Integers) -> Self:
        """A fixed number of patients was drawn from each stratum, of the sizes `populations`."""
        sizes = np.bincount(strata[np.unique(numbers, return_index=True)[1]], minlength=len(populations))
        fractions = sizes / np.maximum(populations, 1)
        return cls(numbers, 1 / fractions[strata], strata, sizes, fractions)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, kept: Flags | Integers) -> Self:
        return replace(self, numbers=self.numbers[kept], weights=self.weights[kept], strata=self.strata[kept])

    @cached_property
    def distinct(self) -> Self:
        """One entry for each patient, in the order of their numbers."""
        return self[np.unique(self.numbers, return_index=True)[1]]

    def covariance(self, pulls: Floats, other_pulls: Floats) -> float:
        """Of two estimates, from each distinct patient's weighted influence u on them.

        Both phases count: the archive as a sample of patients, and the draw from it. With n of a stratum graded, a
        share f, the stratum adds f Σ u² + (1 − f) n / (n − 1) Σ (u − ū)² to the variance.
        """
        sizes = self.stratum_sizes
        sums, other_sums, products = (
            np.bincount(self.distinct.strata, column, len(sizes))
            for column in (pulls, other_pulls, pulls * other_pulls)
        )
        within = (sizes * products - sums * other_sums) / np.maximum(sizes - 1, 1)
        fractions = np.where(sizes > 1, self.stratum_fractions, 1)
        return float(fractions @ products + (1 - fractions) @ within)

    def unseen_effects(self, effects: Floats) -> tuple[float, float]:
        """How far one more graded patient would typically lower an estimate, and how far one would raise it.

        `effects` has a column for each entry: the change in the estimate from one more such entry, of weight 1, with
        an outcome that it could have had. A heavily weighted stratum often holds no glaucoma by chance, and the
        observed variance then knows nothing of it. The average is over the archive's patients, not the sample's.
        """
        weights = np.broadcast_to(self.weights, effects.shape)
        weighted = effects * weights * len(self) / len(self.distinct)

        def typical(among: Flags) -> float:
            return abs(float(np.average(weighted[among], weights=weights[among]))) if among.any() else 0.0

        return typical(effects < 0), typical(effects > 0)

    def unseen_variance(self, effects: Floats) -> float:
        """What such a patient adds to the variance of a symmetric interval."""
        return JEFFREYS * max(self.unseen_effects(effects)) ** 2


Patients = Integers | Sampled
_Either = TypeVar("_Either", bound=Patients | None)


def drawn_independently(numbers: Integers, probabilities: Iterable[float | None]) -> Patients:
    """Patients who were each drawn with a probability of their own. None means that it was certain."""
    weights = 1 / np.array([probability or 1 for probability in probabilities], float)
    if (weights == 1).all():
        return numbers
    return Sampled(numbers, weights, np.zeros(len(numbers), int), np.array([len(numbers)]), np.ones(1))


def numbers_of(patients: Patients) -> Integers:
    return patients.numbers if isinstance(patients, Sampled) else patients


def weights_of(patients: Patients) -> Floats:
    return patients.weights if isinstance(patients, Sampled) else np.ones(len(patients))


def weighted_quantiles(values: Floats, levels: Floats, patients: Patients) -> Floats:
    if isinstance(patients, Sampled):
        return np.quantile(values, levels, weights=patients.weights, method="inverted_cdf")
    return np.quantile(values, levels)


def lacking(patients: Patients | None) -> str:
    """Why nothing can be estimated from these patients, if so."""
    return patients.lacking if isinstance(patients, Sampled) else ""


def with_weighting(method: str, patients: Patients | None) -> str:
    return f"{method}; {patients.weighting}" if isinstance(patients, Sampled) else method


def weighting_in(*methods: str) -> str:
    """The clause that `with_weighting` added to any of them, for the method of a figure that joins theirs."""
    return "".join(f"; {clause}" for clause in (BY_STATED, BY_ESTIMATED) if any(clause in text for text in methods))


def referred_at(patients: _Either, threshold: float) -> _Either:
    """For figures of the referred alone, which lack nothing if all who had no chance to be graded score lower."""
    if isinstance(patients, Sampled) and threshold > patients.highest_lacking_score:
        return replace(patients, lacking="")
    return patients


def as_read(patients: _Either) -> _Either:
    """For figures that depend on a reader's classifications."""
    return replace(patients, classified_by_score=False) if isinstance(patients, Sampled) else patients
