"""How far two measurements of one quantity agree (Bland and Altman, Lancet 1986;327:307)."""

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.stats.clusters import jackknife, variance_of
from pipeline.stats.design import Patients
from pipeline.stats.estimate import FEW_PATIENTS, FEWEST_PATIENTS, Z_95, Estimate, count, estimated, not_estimable
from pipeline.stats.intervals import t_limits
from pipeline.stats.means import mean


def errors(differences: Floats, patients: Patients) -> dict[str, Estimate]:
    """The mean absolute error, and the mean error, which is the bias."""
    return {
        "mean_absolute_error": mean(np.abs(differences), patients, (0, np.inf)),
        "mean_error": mean(differences, patients, (-np.inf, np.inf)),
    }


def limits_of_agreement(differences: Floats, patients: Patients) -> dict[str, Estimate]:
    """The bias ∓ 1.96 standard deviations of single photographs' differences, with intervals by patient."""
    if count(patients) < FEWEST_PATIENTS:
        return dict.fromkeys(("lower_limit", "upper_limit"), not_estimable(patients, FEW_PATIENTS))
    bessel = len(differences) / (len(differences) - 1)

    def limit(deviations: float) -> Estimate:
        def of_totals(photographs: Floats, total: Floats, squares: Floats) -> Floats:
            bias = total / photographs
            return bias + deviations * np.sqrt(bessel * np.maximum(squares / photographs - bias**2, 0))

        value, pulls = jackknife(of_totals, patients, np.ones(len(differences)), differences, differences**2)
        variance = variance_of(pulls, patients)
        interval = t_limits(value, variance, len(pulls) - 1)
        return estimated(value, variance, interval, patients, "patient jackknife, t interval")

    return {"lower_limit": limit(-Z_95), "upper_limit": limit(Z_95)}
