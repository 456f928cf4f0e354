"""Strata of the score, and how many patients to draw from each, before anyone's label is known.

A patient adds to the variance of a weighted sensitivity in proportion to p (1 − p) (R − Se)², where p is their risk of
glaucoma and R says whether they are referred. Neyman's allocation draws in proportion to the root of that. The risks
come from a working model. A wrong one costs precision, and biases nothing.
"""

import heapq
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from pipeline.core.arrays import Flags, Floats, Integers

ASSUMED_PREVALENCE = 0.05
ASSUMED_AUROC = 0.93
ASSUMED_SENSITIVITY = 0.75  # where a model has no threshold yet
PATIENTS_IN_A_STRATUM = 25  # drawn, on average, where that gives no more than MOST_STRATA
MOST_STRATA = 8  # for each cohort
FEWEST_DRAWN = 2  # from a stratum, for it to have a variance
LEAST_SHARE = 0.2  # of the mean priority, so that no patient's weight is far above five times a random sample's
_FOR_OTHER_METRICS = 0.03  # added to (R − Se)², since the AUROC and predictive values need referred patients too
_HIGHEST_RISK = 0.75  # beyond which the working model is not believed


@dataclass(frozen=True)
class WorkingModel:
    """Scores are binormal with equal variances on some scale, so only their ranks matter."""

    prevalence: float = ASSUMED_PREVALENCE
    auroc: float = ASSUMED_AUROC

    def risks(self, scores: Floats) -> Floats:
        """The chance of glaucoma at each score's rank. A score of NaN says nothing, and gets the prevalence."""
        risks, known = np.full(len(scores), self.prevalence), ~np.isnan(scores)
        separation = math.sqrt(2) * ndtri(self.auroc)
        grid = np.linspace(-7, 7 + separation, 4001)
        below = (1 - self.prevalence) * ndtr(grid) + self.prevalence * ndtr(grid - separation)
        _, tie, counts = np.unique(scores[known], return_inverse=True, return_counts=True)
        latent = np.interp((np.arange(known.sum()) + 0.5) / max(1, known.sum()), below, grid)
        by_rank = expit(logit(self.prevalence) + separation * latent - separation**2 / 2)
        risks[known] = (np.bincount(np.repeat(np.arange(len(counts)), counts), by_rank) / counts)[tie]
        return risks


def assumed_threshold(scores: Floats, risks: Floats) -> float:
    """The score from which the working model has ASSUMED_SENSITIVITY."""
    known = np.flatnonzero(~np.isnan(scores))
    falling = known[np.argsort(-scores[known], kind="stable")]
    found = np.cumsum(risks[falling])
    return float(scores[falling[np.searchsorted(found, ASSUMED_SENSITIVITY * found[-1])]])


def variance_contributions(risks: Floats, referred: Flags) -> Floats:
    """Each patient's part in the variance of the sensitivity. `referred` has a row for each model; they count alike."""
    sensitivities = np.clip(referred @ risks / risks.sum(), 0.2, 0.8)
    spread = ((referred - sensitivities[:, None]) ** 2).mean(axis=0) + _FOR_OTHER_METRICS
    believed = np.minimum(risks, _HIGHEST_RISK)
    return believed * (1 - believed) * spread / risks.sum() ** 2


def priorities(variances: Floats) -> Floats:
    """What each patient's chance of being drawn should be proportional to."""
    return np.maximum(np.sqrt(variances), LEAST_SHARE * np.sqrt(variances).mean())


def stratify(groups: Integers, risks: Floats, priority: Floats, n_drawn: int, n_cohorts: int = 1) -> Integers:
    """Each patient's stratum, from 0, rising with the group and then with the risk.

    Each of `groups` is cut into bands of risk that will have about as many patients drawn. Equal risks stay together.
    """
    n_strata = min(n_drawn / PATIENTS_IN_A_STRATUM, MOST_STRATA * n_cohorts)
    bands = np.zeros(len(groups), int)
    for group in np.unique(groups):
        members = groups == group
        tie = np.unique(risks[members], return_inverse=True)[1]
        masses = np.bincount(tie, priority[members])
        expected = min(members.sum(), n_drawn * masses.sum() / priority.sum())
        n_bands = max(1, round(n_strata * expected / n_drawn))
        bands[members] = (n_bands * (np.cumsum(masses) - masses / 2) / masses.sum()).astype(int)[tie]
    return np.unique(groups * (bands.max() + 1) + bands, return_inverse=True)[1]


def fewest_drawn(sizes: Integers) -> Integers:
    return np.minimum(sizes, FEWEST_DRAWN)


def allocate(sizes: Integers, weights: Floats, n_drawn: int, at_least: Integers) -> Integers:
    """The numbers to draw that minimise the sum of weight² / number, between `at_least` and `sizes`.

    Each further patient goes to the stratum where the sum falls most, which is exact as the sum is convex.
    """

    def entry(stratum: int) -> tuple[float, int]:
        return -weights[stratum] / math.sqrt(drawn[stratum] * (drawn[stratum] + 1)), stratum

    drawn = [int(least) for least in at_least]
    queue = sorted(entry(stratum) for stratum, size in enumerate(sizes) if drawn[stratum] < size)
    for _ in range(min(n_drawn, int(sizes.sum())) - sum(drawn)):
        stratum = heapq.heappop(queue)[1]
        drawn[stratum] += 1
        if drawn[stratum] < sizes[stratum]:
            heapq.heappush(queue, entry(stratum))
    return np.array(drawn)
