"""How well one measure follows another, how far scores have moved as a whole, and how far apart the labels lie."""

import numpy as np

from pipeline.core.arrays import Flags, Floats
from pipeline.stats.auroc import FEW_OF_A_LABEL, has_enough_of_each, label_totals, share_below
from pipeline.stats.calls import jackknife_balanced_mean
from pipeline.stats.clusters import effective_patients, jackknife, variance_of
from pipeline.stats.design import (
    Patients,
    Sampled,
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
from pipeline.stats.intervals import mapped, t_limits


def spearman(a: Floats, b: Floats, patients: Patients) -> Estimate:
    """The correlation of ranks. Its interval is a patient jackknife on Fisher's scale, with the ranks held fixed."""
    if count(patients) < FEWEST_PATIENTS or not np.ptp(a) or not np.ptp(b):
        return not_estimable(patients, f"{FEW_PATIENTS}, or a measure that never varies")
    x, y = (share_below(values, values, weights_of(patients)) for values in (a, b))

    def fisher(n: Floats, sx: Floats, sy: Floats, sxx: Floats, syy: Floats, sxy: Floats) -> Floats:
        return np.arctanh((n * sxy - sx * sy) / np.sqrt((n * sxx - sx**2) * (n * syy - sy**2)))

    value, pulls = jackknife(fisher, patients, np.ones(len(x)), x, y, x * x, y * y, x * y)
    if not np.isfinite(pulls).all():
        return without_interval(
            np.nan_to_num(np.tanh(value), nan=np.corrcoef(x, y)[0, 1]), patients, "the ranks agree all but wholly"
        )
    limits = mapped(t_limits(value, variance_of(pulls, patients), len(pulls) - 1), np.tanh)
    variance = variance_of(pulls, patients) / np.cosh(value) ** 4
    return estimated(np.tanh(value), variance, limits, patients, "patient jackknife on Fisher's scale")


def midpoint(glaucoma: Flags, logits: Floats, patients: Patients) -> Estimate:
    """Halfway between the two labels' mean logits. Lost ranking draws the means together, but leaves this alone."""
    if not has_enough_of_each(glaucoma, patients):
        return not_estimable(patients, FEW_OF_A_LABEL)
    value, pulls = jackknife_balanced_mean(glaucoma, logits, patients)
    unseen = 0.0
    if isinstance(patients, Sampled):
        weights = patients.weights
        of_glaucoma, of_normal = (np.average(logits[label], weights=weights[label]) for label in (glaucoma, ~glaucoma))
        apart = logits - np.where(glaucoma, of_normal, of_glaucoma)
        unseen = patients.unseen_variance(apart / label_totals(glaucoma, weights, ~glaucoma) / 2)
    limits = t_limits(value, variance_of(pulls, patients) + unseen, len(pulls) - 2)
    return estimated(value, variance_of(pulls, patients), limits, patients, "patient jackknife")


def separation(glaucoma: Flags, values: Floats, patients: Patients, standardised: bool = False) -> Estimate:
    """The glaucoma photographs' mean less the normal ones'. No shift of all the values changes it.

    If `standardised`, it is in standard deviations (the root mean square of the two labels'), and no change of scale
    changes it either.
    """
    if not has_enough_of_each(glaucoma, patients):
        return not_estimable(patients, FEW_OF_A_LABEL)

    def distance(*totals: Floats) -> Floats:
        counts, sums, squares = np.array(totals).reshape(3, 2, *np.shape(totals[0]))
        means = sums / counts
        spread = np.sqrt((squares / counts - means**2).mean(axis=0)) if standardised else 1
        return (means[0] - means[1]) / spread

    columns = (values**power * label for power in range(3) for label in (glaucoma, ~glaucoma))
    value, pulls = jackknife(distance, patients, *columns)
    if not np.isfinite(pulls).all() or not (variance := variance_of(pulls, patients)) > 1e-24:
        return not_estimable(patients, "the measure never varies within a label")
    degrees = min(effective_patients(patients[label]) for label in (glaucoma, ~glaucoma)) - 1
    return estimated(value, variance, t_limits(value, variance, max(degrees, 1)), patients, "patient jackknife", pulls)
