"""Whether scores can be read as probabilities (Van Calster et al., BMC Medicine 2019;17:230)."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from pipeline.core.arrays import Flags, Floats
from pipeline.stats.auroc import FEW_OF_A_LABEL, ONE_CLASS, has_both, has_enough_of_each
from pipeline.stats.clusters import jackknife_mean, patient_sums, variance_of
from pipeline.stats.design import (
    Patients,
    Sampled,
    referred_at,
    weights_of,
)
from pipeline.stats.estimate import Estimate, estimated, not_estimable, without_interval
from pipeline.stats.intervals import BETA, beta_limits, t_limits
from pipeline.stats.logistic import newton_logistic
from pipeline.stats.means import mean, proportion

NEAREST_TO_CERTAIN = 1e-7  # a float32 score can come no nearer to 1
COARSEST_ROUNDING = 0.01
RELIABILITY_BINS = 10


@dataclass(frozen=True)
class ReliabilityBin:
    low: float
    high: float
    mean_score: float
    glaucoma_share: Estimate


def brier(glaucoma: Flags, scores: Floats, patients: Patients) -> Estimate:
    errors = (scores - glaucoma) ** 2
    if not isinstance(patients, Sampled) or not len(patients):
        return mean(errors, patients)
    (value, pulls), total = jackknife_mean(errors, patients), patients.weights.sum()
    variance, unseen = (
        variance_of(pulls, patients),
        patients.unseen_effects(((scores - ~glaucoma) ** 2 - value) / total),
    )
    limits = beta_limits(value, variance, unseen, patients.weights.min() / total)
    return estimated(value, variance, limits, patients, BETA, pulls)


def calibration_intercept(glaucoma: Flags, scores: Floats, patients: Patients) -> Estimate:
    """a in logit P(glaucoma) = a + logit(score). Ideally 0; above it, the scores are too low."""
    if not has_both(glaucoma):
        return not_estimable(patients, ONE_CLASS)
    logits, weights = logits_of(scores), weights_of(patients)
    intercept = brentq(lambda a: (weights * (expit(a + logits) - glaucoma)).sum(), -60, 60)
    return _coefficient(intercept, np.ones((len(scores), 1)), expit(intercept + logits), glaucoma, patients)


def calibration_slope(glaucoma: Flags, scores: Floats, patients: Patients) -> Estimate:
    """b in logit P(glaucoma) = a + b logit(score). Ideally 1; below it, the scores are too extreme."""
    if not has_both(glaucoma):
        return not_estimable(patients, ONE_CLASS)
    logits = logits_of(scores)
    if logits[glaucoma].min() >= logits[~glaucoma].max() or logits[glaucoma].max() <= logits[~glaucoma].min():
        return not_estimable(patients, "the two labels' scores do not overlap")
    design = np.column_stack([np.ones(len(scores)), logits - logits.mean()])
    coefficients = newton_logistic(design, glaucoma, weights_of(patients))
    if coefficients is None:
        return not_estimable(patients, "the logistic regression did not converge")
    return _coefficient(coefficients[1], design, expit(design @ coefficients), glaucoma, patients)


def reliability_curve(glaucoma: Flags, scores: Floats, patients: Patients) -> list[ReliabilityBin]:
    """The share of glaucoma in each tenth of the score's range that holds a photograph."""
    edges = np.arange(RELIABILITY_BINS + 1) / RELIABILITY_BINS
    bins = edges[1:-1].searchsorted(scores, "right")
    found = []
    for index in np.unique(bins):
        inside = bins == index
        mean_score = np.average(scores[inside], weights=weights_of(patients)[inside])
        share = proportion(glaucoma[inside], referred_at(patients, edges[index])[inside])
        found.append(ReliabilityBin(edges[index], edges[index + 1], mean_score, share))
    return found


def logits_of(scores: Floats) -> Floats:
    """A score of exactly 0 or 1 was rounded, so it lies within half a step of the finest that the others show."""
    from_certain = np.minimum(scores, 1 - scores)
    nearest = max(NEAREST_TO_CERTAIN, from_certain[from_certain > 0].min(initial=COARSEST_ROUNDING) / 2)
    return logit(scores.clip(nearest, 1 - nearest))


def _coefficient(value: float, design: Floats, fitted: Floats, glaucoma: Flags, patients: Patients) -> Estimate:
    """The last coefficient's variance, from one Newton step with each patient left out in turn."""
    if not has_enough_of_each(glaucoma, patients):
        return without_interval(value, patients, FEW_OF_A_LABEL)
    width = design.shape[1]
    gradients = patient_sums(patients, *(design.T * (glaucoma - fitted)))
    products = (a * b * fitted * (1 - fitted) for a in design.T for b in design.T)
    per_patient = patient_sums(patients, *products).reshape(-1, width, width)
    rest = per_patient.sum(axis=0) - per_patient
    if np.linalg.det(rest).min() <= 1e-12 * np.linalg.det(per_patient.sum(axis=0)):
        return without_interval(value, patients, "it rests on one patient")
    pulls = np.linalg.solve(rest, gradients[..., None])[:, -1, 0]
    variance, unseen = variance_of(pulls, patients), 0.0
    if isinstance(patients, Sampled):
        unseen = patients.unseen_variance(np.linalg.solve(per_patient.sum(axis=0), design.T * (~glaucoma - fitted))[-1])
    limits = t_limits(value, variance + unseen, len(pulls) - width)
    return estimated(value, variance, limits, patients, "logistic regression, one-step patient jackknife")
