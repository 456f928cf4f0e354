"""Small logistic regressions: a last layer, a recalibration, and a model updated with a few local patients."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.linalg import lsqr
from scipy.special import expit, log_expit

from pipeline.core.arrays import Flags, Floats, Integers
from pipeline.stats.auroc import has_both

# For each feature, so that they mean the same for a backbone of any width.
SELF_TRAINING_PENALTY = 0.015  # and for each photograph
LOCAL_PENALTY = 0.1
LEAST_SLOPE = 1e-3


def ridge_logistic(
    features: Floats, glaucoma: Flags, penalty: float, weights: Floats | None = None, offset: Floats | float = 0
) -> tuple[Floats, float]:
    """The w and b that minimise Σ weight · log loss(offset + w · x + b) + penalty · |w|² / 2."""
    signs, row_weights = np.where(glaucoma, 1.0, -1.0), np.ones(len(glaucoma)) if weights is None else weights

    def loss(parameters: Floats) -> tuple[float, Floats]:
        slopes, margins = parameters[:-1], signs * (offset + features @ parameters[:-1] + parameters[-1])
        pull = -row_weights * signs * expit(-margins)
        value = penalty * (slopes @ slopes) / 2 - row_weights @ log_expit(margins)
        return value, np.r_[pull @ features + penalty * slopes, pull.sum()]

    found = minimize(loss, np.zeros(features.shape[1] + 1), jac=True, method="L-BFGS-B").x
    return found[:-1], float(found[-1])


def balancing(glaucoma: Flags, sources: Sequence[str] | None = None) -> Floats:
    """Weights with a mean of 1, the same in all for each label and, within a label, for each source."""
    weights, names = np.empty(len(glaucoma)), np.array(sources or [""] * len(glaucoma))
    for in_class in (glaucoma, ~glaucoma):
        _, codes, counts = np.unique(names[in_class], return_inverse=True, return_counts=True)
        weights[in_class] = 1 / (counts[codes] * len(counts))
    return weights / weights.mean()


def platt(glaucoma: Flags, logits: Floats, balanced: bool) -> tuple[float, float]:
    """A slope and an intercept (Platt 1999). The slope stays positive: a ranking is never turned round."""
    if not has_both(glaucoma) or not logits.std():
        return 1, 0
    weights = balancing(glaucoma) if balanced else None
    (slope,), _ = ridge_logistic(((logits - logits.mean()) / logits.std())[:, None], glaucoma, 0.1, weights)
    slope = max(slope, LEAST_SLOPE) / logits.std()
    return float(slope), ridge_logistic(np.empty((len(logits), 0)), glaucoma, 0, weights, slope * logits)[1]


def last_layer(
    features: Floats, glaucoma: Flags, weights: Floats, held_out: Floats, held_out_glaucoma: Flags, penalty: float
) -> tuple[Floats, float]:
    """Calibrated on the held-out photographs. They are too few to pick the penalty, which is for each feature."""
    slopes = _direction(features, glaucoma, penalty, weights)
    scale, intercept = platt(held_out_glaucoma, held_out @ slopes, balanced=True)
    if not has_both(held_out_glaucoma):
        scale, intercept = platt(glaucoma, features @ slopes, balanced=True)
    return scale * slopes, intercept


def self_trained(
    features: Floats, logits: Floats, rounds: int, prevalence: float | None = None
) -> tuple[Floats, float] | None:
    """A last layer that is fitted, by ridge regression, to pseudo-labels from its own scores on these photographs.

    A strong penalty lets it follow only the main ways in which they vary, and so drop cues that belong to another
    camera. Its logits keep their mean and spread. None where they do not vary.
    """
    spread, current = _spread(features), logits
    standard = (features - features.mean(axis=0, dtype=float)) / spread
    for _ in range(rounds):
        if not current.std() or not (labels := pseudo_labels(current, prevalence)).std():
            return None
        slopes = lsqr(standard, labels - labels.mean(), damp=np.sqrt(SELF_TRAINING_PENALTY * standard.size))[0] / spread
        current = features @ slopes
    if not current.std():
        return None
    scale = logits.std() / current.std()
    return scale * slopes, float(logits.mean() - scale * current.mean())


def pseudo_labels(scores: Floats, prevalence: float | None) -> Floats:
    """With a prevalence, that share of the highest scores. Without, a soft label that rises most in the upper tail.

    The highest scores are the likeliest to be glaucoma at any prevalence. A split at the median would mostly divide
    normal eyes where glaucoma is rare.
    """
    if prevalence is not None:
        return (scores > np.quantile(scores, 1 - prevalence)).astype(float)
    return np.asarray(expit(2 * ((scores - scores.mean()) / scores.std() - 1)))


def _direction(features: Floats, glaucoma: Flags, penalty: float, weights: Floats | None) -> Floats:
    spread = _spread(features)
    standard = (features - features.mean(axis=0, dtype=float)) / spread
    return ridge_logistic(standard, glaucoma, penalty * features.shape[1], weights)[0] / spread


def _spread(features: Floats) -> Floats:
    """Each feature's standard deviation, with a floor, so that a feature that hardly varies here cannot run wild
    elsewhere.
    """
    spread = features.std(axis=0, dtype=float)
    return spread + 0.05 * spread.mean() + 1e-12


def with_local_patients(
    features: Floats,
    logits: Floats,
    glaucoma: Flags,
    patients: Integers,
    pool: Flags,
    sizes: Sequence[int],
    draws: int,
    seed: int,
) -> Iterator[tuple[int, int, int, Floats]]:
    """Each size and draw of patients from the pool, their number of photographs, and the new logits outside it."""
    corrected = local_correction(features, logits, glaucoma, pool)
    for size, draw in product(sizes, range(draws)):
        drawn = np.random.default_rng([seed, draw]).permutation(np.unique(patients[pool]))[:size]
        chosen = pool & np.isin(patients, drawn)
        yield size, draw, int(chosen.sum()), corrected(chosen)[~pool]


def local_correction(features: Floats, logits: Floats, glaucoma: Flags, pool: Flags) -> Callable[[Flags], Floats]:
    """Gives every photograph's new logit, for some of the pool whose labels may be read.

    The model's own logit is kept, and a correction is fitted to its features, which are scaled by the pool alone.
    Photographs of one label change nothing.
    """
    standard = (features - features[pool].mean(axis=0)) / _spread(features[pool])
    offset = (logits - logits[pool].mean()) / (logits[pool].std() + 1e-9)

    def corrected(chosen: Flags) -> Floats:
        if not has_both(glaucoma[chosen]):
            return logits
        penalty, weights = LOCAL_PENALTY * features.shape[1], balancing(glaucoma[chosen])
        slopes, intercept = ridge_logistic(standard[chosen], glaucoma[chosen], penalty, weights, offset[chosen])
        return offset + standard @ slopes + intercept

    return corrected
