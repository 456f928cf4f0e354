"""Shares and means over photographs, with intervals by patient."""

import numpy as np

from pipeline.core.arrays import Flags, Floats, Integers
from pipeline.stats.clusters import effective_patients, jackknife_mean, variance_of
from pipeline.stats.estimate import (
    FEW_PATIENTS,
    FEWEST_PATIENTS,
    Estimate,
    count,
    estimated,
    not_estimable,
    without_interval,
)
from pipeline.stats.intervals import cautious_ratio, t_limits, wilson_limits

NO_PHOTOGRAPH = "no photograph"


def proportion(hits: Flags, patients: Integers, if_empty: str = NO_PHOTOGRAPH) -> Estimate:
    """The share of hits. With one photograph a patient, the interval is exactly Wilson's."""
    if not len(hits):
        return not_estimable(patients, if_empty)
    if count(patients) < FEWEST_PATIENTS:
        return without_interval(hits.mean(), patients, FEW_PATIENTS)
    rate, pulls = jackknife_mean(hits.astype(float), patients)
    variance = variance_of(pulls)
    limits = wilson_limits(rate, _sample_size(hits, patients, rate, variance))
    return estimated(rate, variance, limits, patients, "Wilson interval at the sample size that patients amount to")


def effective_sample_size(hits: Flags, patients: Integers) -> float:
    """Between the effective number of patients and the number of photographs, as the patient jackknife finds."""
    rate, pulls = jackknife_mean(hits.astype(float), patients)
    return _sample_size(hits, patients, rate, variance_of(pulls))


def _sample_size(hits: Flags, patients: Integers, rate: float, variance: float) -> float:
    fewest = effective_patients(patients)
    informative = min(count(patients[hits]), count(patients[~hits]))
    ratio = cautious_ratio(variance, rate * (1 - rate) / fewest, informative)
    return float(np.clip(fewest / ratio, fewest, len(hits)))


def mean(
    values: Floats, patients: Integers, bounds: tuple[float, float] = (0, 1), if_empty: str = NO_PHOTOGRAPH
) -> Estimate:
    """The mean of the values that are not NaN. The interval leans with the skew: a few failures stretch IoU's down."""
    known = ~np.isnan(values)
    values, patients = values[known], patients[known]
    if not len(values):
        return not_estimable(patients, if_empty)
    if count(patients) < FEWEST_PATIENTS:
        return without_interval(values.mean(), patients, FEW_PATIENTS)
    value, pulls = jackknife_mean(values, patients)
    variance = variance_of(pulls)
    if variance < 1e-24:
        return without_interval(value, patients, "every patient has the same value")
    limits = t_limits(value, variance, len(pulls) - 1, bounds, (pulls**3).sum() / variance)
    return estimated(value, variance, limits, patients, "patient jackknife, t interval adjusted for skew")
