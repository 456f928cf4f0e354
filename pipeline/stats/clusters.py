"""Variances in which the patient, not the photograph, is the independent unit.

`patients` is always one integer per photograph, equal for the photographs of one patient.
"""

from collections.abc import Callable

import numpy as np

from pipeline.core.arrays import Floats, Integers
from pipeline.stats.estimate import is_compact, photographs_of_each


def patient_sums(patients: Integers, *columns: Floats) -> Floats:
    """One row per patient, one column per argument."""
    if is_compact(patients):
        present = np.bincount(patients) > 0
        return np.column_stack([np.bincount(patients, weights=column)[present] for column in columns])
    codes = np.unique(patients, return_inverse=True)[1]
    return np.column_stack([np.bincount(codes, weights=column) for column in columns])


def effective_patients(patients: Integers) -> float:
    """(Σn)² / Σn² over patients' numbers of photographs: the sample size if a patient's photographs always agree."""
    sizes = photographs_of_each(patients)
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def jackknife(statistic: Callable[..., Floats], patients: Integers, *columns: Floats) -> tuple[float, Floats]:
    """A function of column totals, and each patient's pull on it, from leaving that patient out.

    The squared pulls add up to the jackknife variance. They are NaN if the function needs some one patient.
    """
    sums = patient_sums(patients, *columns)
    totals = sums.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        value, without = statistic(*totals), statistic(*(totals - sums).T)
        return float(value), (without.mean() - without) * np.sqrt(1 - 1 / len(sums))


def variance_of(pulls: Floats) -> float:
    return float(np.square(pulls).sum())


def jackknife_mean(values: Floats, patients: Integers) -> tuple[float, Floats]:
    return jackknife(np.divide, patients, values, np.ones(len(values)))
