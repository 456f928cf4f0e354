"""Variances in which the patient, not the photograph, is the independent unit.

`patients` has an entry for each photograph. Where they were sampled (see `design`), every sum is weighted.
"""

from collections.abc import Callable

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.stats.design import (
    Patients,
    Sampled,
)
from pipeline.stats.estimate import Influence, is_compact

PAIRED_BY_PATIENT = "paired on the patients whom the cohorts share"


def patient_sums(patients: Patients, *columns: Floats) -> Floats:
    """One row per patient, one column per argument."""
    if isinstance(patients, Sampled):
        return patient_sums(patients.numbers, *(column * patients.weights for column in columns))
    if is_compact(patients):
        present = np.bincount(patients) > 0
        return np.column_stack([np.bincount(patients, weights=column)[present] for column in columns])
    codes = np.unique(patients, return_inverse=True)[1]
    return np.column_stack([np.bincount(codes, weights=column) for column in columns])


def effective_patients(patients: Patients) -> float:
    """(Σn)² / Σn² over patients' numbers of photographs: the sample size if a patient's photographs always agree."""
    sizes = patient_sums(patients, np.ones(len(patients)))[:, 0]
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def jackknife(statistic: Callable[..., Floats], patients: Patients, *columns: Floats) -> tuple[float, Floats]:
    """A function of column totals, and each patient's pull on it, from leaving that patient out.

    The squared pulls add up to the jackknife variance. They are NaN if the function needs some one patient.
    """
    sums = patient_sums(patients, *columns)
    totals = sums.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        value, without = statistic(*totals), statistic(*(totals - sums).T)
        return float(value), (without.mean() - without) * np.sqrt(1 - 1 / len(sums))


def variance_of(pulls: Floats, patients: Patients | None = None) -> float:
    if isinstance(patients, Sampled):
        return max(0.0, patients.covariance(pulls, pulls))
    return float(np.square(pulls).sum())


def correlation_between(first: Influence | None, second: Influence | None) -> float:
    """Of two estimates from samples that may share patients.

    Half the largest pull that one patient could have is taken off the covariance, as in Newcombe's paired interval
    (Stat Med 1998;17:2635), so that two samples which happen never to disagree still leave the difference uncertain.
    """
    if first is None or second is None:
        return 0.0
    (patients, pulls), (other_patients, other_pulls) = first, second
    _, here, there = np.intersect1d(patients, other_patients, assume_unique=True, return_indices=True)
    covariance = float(pulls[here] @ other_pulls[there])
    if covariance > 0:
        covariance = max(0.0, covariance - float(np.abs(pulls).max() * np.abs(other_pulls).max()) / 2)
    spread = (variance_of(pulls) * variance_of(other_pulls)) ** 0.5
    return covariance / spread if spread > 1e-18 else 0.0


def jackknife_mean(values: Floats, patients: Patients) -> tuple[float, Floats]:
    return jackknife(np.divide, patients, values, np.ones(len(values)))
