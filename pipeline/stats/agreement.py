"""Readers against each other. `calls` has a row per photograph and a column per reader: 1, 0, or NaN for no call."""

from collections.abc import Callable

import numpy as np

from pipeline.core.arrays import Flags, Floats
from pipeline.stats.clusters import effective_patients, jackknife, variance_of
from pipeline.stats.design import (
    Patients,
    weights_of,
)
from pipeline.stats.estimate import Estimate, count, estimated, not_estimable, without_interval
from pipeline.stats.intervals import cautious_ratio, mapped, wilson_limits


def majority(calls: Floats) -> tuple[Floats, Flags]:
    """The call of most of those who made one, NaN on a tie or with no call; and which photographs were ties."""
    lead = np.nansum(2 * calls - 1, axis=1)
    return np.where(lead == 0, np.nan, lead > 0), (lead == 0) & ~np.isnan(calls).all(axis=1)


def cohen_kappa(a: Floats, b: Floats, patients: Patients) -> Estimate:
    """Cohen (Educ Psychol Meas 1960;20:37), on the photographs that both readers called."""
    both = ~np.isnan(a + b)
    a, b = a[both], b[both]

    def by_chance(photographs: Floats, yes_a: Floats, yes_b: Floats) -> Floats:
        return (yes_a * (photographs - yes_b) + yes_b * (photographs - yes_a)) / photographs**2

    return _kappa(np.abs(a - b), by_chance, (a, b), patients[both])


def fleiss_kappa(calls: Floats, patients: Patients) -> Estimate:
    """Fleiss (Psychol Bull 1971;76:378), on photographs with two calls or more, each photograph weighing the same."""
    readers = (~np.isnan(calls)).sum(axis=1)
    kept = readers >= 2
    readers, yes = readers[kept], np.nansum(calls[kept], axis=1)

    def by_chance(photographs: Floats, shares: Floats) -> Floats:
        return 2 * shares / photographs * (1 - shares / photographs)

    return _kappa(2 * yes * (readers - yes) / (readers * (readers - 1)), by_chance, (yes / readers,), patients[kept])


def _kappa(
    disagreement: Floats, by_chance: Callable[..., Floats], margins: tuple[Floats, ...], patients: Patients
) -> Estimate:
    """1 − observed disagreement / disagreement by chance, with a score interval on (1 + κ) / 2."""
    if not len(patients):
        return not_estimable(patients, "no photograph was called by two of these readers")
    weights = weights_of(patients)
    chance = float(by_chance(weights.sum(), *((weights * margin).sum() for margin in margins)))
    if chance == 0:
        return not_estimable(patients, "the readers gave every photograph the same call")
    kappa, pulls = jackknife(
        lambda apart, photographs, *totals: 1 - apart / photographs / by_chance(photographs, *totals),
        patients,
        *(disagreement, np.ones(len(patients)), *margins),
    )
    if not np.isfinite(pulls).all():
        return without_interval(kappa, patients, "it rests on one patient")
    share = float(np.clip((1 + kappa) / 2, 0, 1))
    size = 2 * chance * effective_patients(patients)
    variance = variance_of(pulls, patients)
    ratio = cautious_ratio(variance / 4, share * (1 - share) / size, count(patients[disagreement > 0]))
    limits = mapped(wilson_limits(share, size / ratio), lambda limit: 2 * limit - 1)
    return estimated(kappa, variance, limits, patients, "patient jackknife, score interval")
