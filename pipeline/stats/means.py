"""Shares and means over photographs, with intervals by patient."""

from dataclasses import replace

import numpy as np

from pipeline.core.arrays import Flags, Floats, Integers
from pipeline.stats.clusters import jackknife_mean, patient_sums, variance_of
from pipeline.stats.estimate import (
    FEW_PATIENTS,
    FEWEST_PATIENTS,
    Estimate,
    count,
    estimated,
    not_estimable,
    without_interval,
)
from pipeline.stats.intervals import t_limits
from pipeline.stats.shares import NO_PHOTOGRAPH, Share


def proportion(hits: Flags, patients: Integers, if_empty: str = NO_PHOTOGRAPH) -> Estimate:
    """The share of hits. With one photograph a patient, the interval is exactly Wilson's."""
    share = _share(hits, patients, if_empty)
    return replace(share.estimate, influence=lambda: (np.unique(patients), share.influence()[1]))


def effective_sample_size(hits: Flags, patients: Integers) -> float:
    return _share(hits, patients).sample_size


def _share(hits: Flags, patients: Integers, if_empty: str = NO_PHOTOGRAPH) -> Share:
    of_hits, sizes = patient_sums(patients, hits.astype(float), np.ones(len(hits))).T
    return Share(of_hits, sizes, len(hits), if_empty)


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
    return estimated(value, variance, limits, patients, "patient jackknife, t interval adjusted for skew", pulls)
