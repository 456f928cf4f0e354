"""Shares and means over photographs, with intervals by patient."""

from dataclasses import replace

import numpy as np

from pipeline.core.arrays import Flags, Floats
from pipeline.stats.clusters import jackknife_mean, patient_sums, variance_of
from pipeline.stats.design import (
    Patients,
    Sampled,
    numbers_of,
    weights_of,
)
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


def proportion(hits: Flags, patients: Patients, if_empty: str = NO_PHOTOGRAPH) -> Estimate:
    """The share of hits. With one photograph a patient, the interval is exactly Wilson's."""
    return rate(hits, np.ones(len(hits), bool), patients, if_empty)


def rate(hits: Flags, among: Flags, patients: Patients, if_empty: str, possible: Flags | None = None) -> Estimate:
    """The share of hits `among` some photographs. `possible` is as in `Share.of_sampled`."""
    share = share_among(hits, among, patients, if_empty, possible)
    return replace(share.estimate, influence=lambda: (np.unique(numbers_of(patients)[among]), share.influence()[1]))


def share_among(
    hits: Flags, among: Flags, patients: Patients, if_empty: str = NO_PHOTOGRAPH, possible: Flags | None = None
) -> Share:
    photographs = int(among.sum())
    if isinstance(patients, Sampled):
        outcomes = None if possible is None else possible.astype(float)
        return Share.of_sampled(hits.astype(float), among.astype(float), patients, photographs, if_empty, outcomes)
    of_hits, sizes = patient_sums(patients[among], hits[among].astype(float), np.ones(photographs)).T
    return Share(of_hits, sizes, photographs, if_empty)


def mean(
    values: Floats, patients: Patients, bounds: tuple[float, float] = (0, 1), if_empty: str = NO_PHOTOGRAPH
) -> Estimate:
    """The mean of the values that are not NaN. The interval leans with the skew: a few failures stretch IoU's down."""
    known = ~np.isnan(values)
    values, patients = values[known], patients[known]
    if not len(values):
        return not_estimable(patients, if_empty)
    if count(patients) < FEWEST_PATIENTS:
        return without_interval(float(np.average(values, weights=weights_of(patients))), patients, FEW_PATIENTS)
    value, pulls = jackknife_mean(values, patients)
    variance = variance_of(pulls, patients)
    if variance < 1e-24:
        return without_interval(value, patients, "every patient has the same value")
    limits = t_limits(value, variance, len(pulls) - 1, bounds, (pulls**3).sum() / variance_of(pulls))
    return estimated(value, variance, limits, patients, "patient jackknife, t interval adjusted for skew", pulls)
