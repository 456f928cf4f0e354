"""The area under the ROC curve. An area under 0.5 is a finding, and is never flipped."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, stdtrit

from pipeline.core.arrays import Flags, Floats, Integers
from pipeline.stats.clusters import effective_patients, jackknife_mean, patient_sums, variance_of
from pipeline.stats.design import (
    JEFFREYS,
    Patients,
    Sampled,
    weights_of,
)
from pipeline.stats.estimate import (
    FEW_PATIENTS,
    FEWEST_PATIENTS,
    Estimate,
    Limits,
    count,
    estimated,
    not_estimable,
    without_interval,
)
from pipeline.stats.intervals import beta_limits, cautious_ratio, score_limits, skewed_limit

ONE_CLASS = "the photographs all have one label"
FEW_OF_A_LABEL = f"one of the labels has {FEW_PATIENTS}"


def auroc(glaucoma: Flags, scores: Floats, patients: Patients) -> Estimate:
    """P(a glaucoma photograph scores above a normal one), a tie counting half.

    The standard error is Obuchowski's (Biometrics 1997;53:567), which with one photograph a patient is
    DeLong's (Biometrics 1988;44:837). The interval is Newcombe's score interval (Stat Med 2006;25:559),
    with his variance scaled to the observed one and Student's t in place of z. It is never narrower than for
    independent photographs. For sampled patients, each pair counts by the product of its weights.
    """
    if not has_both(glaucoma):
        return not_estimable(patients, ONE_CLASS)
    weights = weights_of(patients)
    placed = placements(glaucoma, scores, weights)
    area = float(np.average(placed[glaucoma], weights=weights[glaucoma]))
    if not has_enough_of_each(glaucoma, patients):
        return without_interval(area, patients, FEW_OF_A_LABEL)
    pulls = patient_sums(patients, (placed - area) / label_totals(glaucoma, weights))[:, 0]
    if isinstance(patients, Sampled):
        method = "two-phase variance by patient, Beta lower limit and skewness-corrected upper limit"
        by_design = _limits_by_design(area, pulls, glaucoma, scores, patients)
        return estimated(area, variance_of(pulls, patients), by_design, patients, method, pulls)
    units = [patients] if count(patients) == len(patients) else [patients, np.arange(len(patients))]
    variances = [_variance_at(glaucoma, scores, placed, unit) for unit in units]
    at_deviate = score_limits(area, lambda theta: max(variance_at(theta) for variance_at in variances))
    degrees = _degrees_of_freedom(glaucoma, patients, area)

    def limits(z: float) -> tuple[float, float]:
        return at_deviate(float(-stdtrit(degrees, ndtr(-z))) if degrees < np.inf else z)

    name = "DeLong" if len(units) == 1 else "DeLong by patient (Obuchowski)"
    variance = clustered_variance(glaucoma, placed, patients)
    return estimated(area, variance, limits, patients, f"{name} variance, score interval", pulls)


def _limits_by_design(area: float, pulls: Floats, glaucoma: Flags, scores: Floats, patients: Sampled) -> Limits:
    """The lower limit allows for a low-scoring case that the sample missed by chance.

    Where the sample holds one, it makes most of the variance, yet without it the AUROC would rise only by its own pull.
    So the upper limit follows the skewness of the pulls, as the Bayesian bootstrap does.
    """
    weights, variance = patients.weights, variance_of(pulls, patients)
    effects = (placements(glaucoma, scores, weights, ~glaucoma) - area) / label_totals(glaucoma, weights, ~glaucoma)
    (fall, rise), least = patients.unseen_effects(effects), weights.min() / weights.sum()
    beta, rise = beta_limits(area, variance, (fall, rise), least), max(rise, least)
    spread = variance + JEFFREYS * rise**2
    skewness = 2 * ((pulls**3).sum() + JEFFREYS * rise**3) / (variance_of(pulls) + JEFFREYS * rise**2) ** 1.5

    def limits(z: float) -> tuple[float, float]:
        return beta(z)[0], min(max(skewed_limit(area, spread, skewness, z), area), 1.0)

    return limits


def _variance_at(glaucoma: Flags, scores: Floats, placed: Floats, patients: Integers) -> Callable[[float], float]:
    """The variance that the estimate would have at each true AUROC."""
    area, variance = float(placed[glaucoma].mean()), clustered_variance(glaucoma, placed, patients)
    cases, controls = (
        _independent_photographs(scores[in_class], patients[in_class]) for in_class in (glaucoma, ~glaucoma)
    )

    def cautious(theta: float) -> float:
        shape = (1 - theta) / (2 - theta) + theta / (1 + theta)
        return theta * (1 - theta) * (1 + ((cases + controls) / 2 - 1) * shape) / (cases * controls)

    # However many their photographs, a few patients say little about the variance.
    degrees = 2 * (min(count(patients[glaucoma]), count(patients[~glaucoma])) - 1)
    ratio = cautious_ratio(variance, cautious(area), min(degrees, 4 * min(cases, controls) * min(area, 1 - area)))
    return lambda theta: ratio * cautious(theta)


def _degrees_of_freedom(glaucoma: Flags, patients: Integers, area: float) -> float:
    """Satterthwaite's, so that a rare label's few patients widen the interval.

    They grow without bound as errors vanish, since the variance is then a formula's and not the sample's.
    """
    cases, controls = (max(effective_patients(patients[in_class]), 2) for in_class in (glaucoma, ~glaucoma))
    degrees = (1 / cases + 1 / controls) ** 2 / sum(1 / (count**2 * (count - 1)) for count in (cases, controls))
    errors = 4 * min(cases, controls) * min(area, 1 - area)
    return degrees * (1 + 1 / errors) if errors > 0 else np.inf


def placements(glaucoma: Flags, scores: Floats, weights: Floats | None = None, taken_as: Flags | None = None) -> Floats:
    """For each photograph, the share of the other label's photographs that it is ranked rightly against.

    With `taken_as`, it is placed as if it had that label.
    """
    weights = np.ones(len(scores)) if weights is None else weights
    placed, is_case = np.empty(len(scores)), glaucoma if taken_as is None else taken_as
    placed[is_case] = share_below(scores[is_case], scores[~glaucoma], weights[~glaucoma])
    placed[~is_case] = share_below(-scores[~is_case], -scores[glaucoma], weights[glaucoma])
    return placed


def share_below(scores: Floats, others: Floats, weights: Floats) -> Floats:
    """For each score, the share of the others' weight that lies below it, a tie counting half."""
    order = np.argsort(others)
    ordered, running = others[order], np.r_[0, weights[order].cumsum()]
    twice_below = running[ordered.searchsorted(scores, "left")] + running[ordered.searchsorted(scores, "right")]
    return twice_below / (2 * running[-1])


def label_totals(glaucoma: Flags, weights: Floats, taken_as: Flags | None = None) -> Floats:
    """For each photograph, the weight of all photographs of its label, or of the label that it is `taken_as`."""
    return np.where(glaucoma if taken_as is None else taken_as, weights[glaucoma].sum(), weights[~glaucoma].sum())


def clustered_variance(glaucoma: Flags, placed: Floats, patients: Integers) -> float:
    """Obuchowski's variance of the mean placement. Given two models' differences, it is that of their difference."""
    deviations = placed - placed[glaucoma].mean()
    cases, controls = patient_sums(
        patients, deviations * glaucoma / glaucoma.sum(), deviations * ~glaucoma / (~glaucoma).sum()
    ).T

    def unbiased(among: Integers) -> float:
        return 1 / (1 - 1 / count(among))

    variances = unbiased(patients[glaucoma]) * (cases @ cases) + unbiased(patients[~glaucoma]) * (controls @ controls)
    return max(0.0, float(variances + 2 * unbiased(patients) * (cases @ controls)))


def _independent_photographs(scores: Floats, patients: Integers) -> float:
    """What one label's photographs amount to, judged by their ranks, which vary even when the AUROC is 1."""
    ranks = midranks(scores)
    _, pulls = jackknife_mean(ranks, patients)
    fewest = effective_patients(patients)
    if scores.min() == scores.max():
        return fewest
    return float(np.clip(ranks.var() / max(variance_of(pulls), 1e-24), fewest, len(scores)))


def midranks(values: Floats) -> Floats:
    """Importing scipy.stats for this would add a second to `evaluate`."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2


def has_both(glaucoma: Flags) -> bool:
    return bool(glaucoma.any() and not glaucoma.all())


def has_enough_of_each(glaucoma: Flags, patients: Patients) -> bool:
    return min(count(patients[glaucoma]), count(patients[~glaucoma])) >= FEWEST_PATIENTS
