"""Scores from cross-validation: each fold's come from another model, and the models share training patients."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from pipeline.core.arrays import Flags, Floats, Integers
from pipeline.stats.auroc import share_below
from pipeline.stats.design import (
    Patients,
    numbers_of,
)
from pipeline.stats.estimate import Z_95, Difference, Estimate

LARGEST_FACTOR = 2.0  # of a model that has learnt nothing but its training patients' chance features


def dealt_into_folds(glaucoma: Flags, patients: Patients, count: int) -> Integers:
    """Each photograph's fold, from 0. Patients are dealt in turn, at random within those with and without glaucoma."""
    places = np.unique(numbers_of(patients), return_inverse=True)[1]
    has_glaucoma = np.bincount(places, glaucoma) > 0
    order = np.lexsort((np.random.default_rng(0).random(len(has_glaucoma)), has_glaucoma))
    return np.asarray(order.argsort() % count)[places]


def on_one_scale(glaucoma: Flags, scores: Floats, folds: Integers, weights: Floats | None = None) -> Floats:
    """Each score as its percentile among the normal photographs of its own fold.

    The ROC curve of these is the covariate-adjusted one (Janes and Pepe, Biometrika 2009;96:371), with the fold as the
    covariate. Its area is the folds' mean AUROC, weighted by their glaucoma photographs, to within rounding.
    Use nothing but that area: a fold has too few normal photographs to place a score among the highest of them all.
    """
    if len(np.unique(folds)) < 2 or glaucoma.all():
        return scores
    percentiles, weights = np.empty(len(scores)), np.ones(len(scores)) if weights is None else weights
    for in_fold in (folds == fold for fold in np.unique(folds)):
        normal = in_fold & ~glaucoma if (in_fold & ~glaucoma).any() else ~glaucoma
        percentiles[in_fold] = share_below(scores[in_fold], scores[normal], weights[normal])
    return percentiles


def variance_factor(glaucoma: Flags, logits: Floats, tested: Flags, trained: Flags) -> float:
    """How much the variance of a cross-validated estimate exceeds that of independent patients, from 1 to 2.

    The arrays have a row for each fold and a column for each photograph. A patient who sways the model of another fold
    is swayed by that fold's patients in turn, so the part of the scores' variance that comes from the choice of
    training patients counts twice (Bengio and Grandvalet, JMLR 2004;5:1089). That part is measured by how two folds'
    models disagree on photographs that neither trained on, allowing for the training photographs that they share.
    """
    standard = (logits - logits.mean(axis=1, keepdims=True)) / (logits.std(axis=1, keepdims=True) + 1e-12)
    own_fold = tested.argmax(axis=0)
    out_of_fold = standard[own_fold, np.arange(len(own_fold))]
    other_fold, photograph = np.nonzero(~tested & ~trained & ~np.isnan(logits))
    shared = (trained[:, None] & trained[None]).sum(axis=2) / np.maximum(trained.sum(axis=1), 1)
    within_label = sum(
        in_class.mean() * out_of_fold[in_class].var() for in_class in (glaucoma, ~glaucoma) if in_class.any()
    )
    if not len(photograph) or not within_label:
        return LARGEST_FACTOR
    apart = (standard[other_fold, photograph] - out_of_fold[photograph]) ** 2 / 2
    unshared = np.maximum(1 - shared[other_fold, own_fold[photograph]], 1e-9)
    return float(min(1 + apart.mean() / unshared.mean() / within_label, LARGEST_FACTOR))


def widened(estimate: Estimate, factor: float) -> Estimate:
    """The estimate with its variance multiplied by `factor`."""
    if factor == 1 or (before := estimate.limits) is None or estimate.std_error is None:
        return estimate

    def limits(z: float) -> tuple[float, float]:
        return before(z * factor**0.5)

    low, high = map(float, limits(Z_95))
    error, method = estimate.std_error * factor**0.5, _noted(estimate.method, factor)
    return replace(estimate, std_error=error, ci_low=low, ci_high=high, method=method, limits=limits)


def widened_difference(found: Difference, factor: float) -> Difference:
    if factor == 1 or found.p_value is None or found.ci_low is None:
        return found
    p_value = float(2 * ndtr(ndtri(found.p_value / 2) / factor**0.5))
    return replace(found.stretched(factor**0.5), p_value=p_value, method=_noted(found.method, factor))


def _noted(method: str, factor: float) -> str:
    return f"{method}; variance × {factor:.2f} for the folds' shared training patients"
