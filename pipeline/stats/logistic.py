"""Logistic regression on a few columns. scikit-learn's would double the time of a small `evaluate` by its import."""

import numpy as np
from scipy.special import expit

from pipeline.core.arrays import Flags, Floats


def newton_logistic(design: Floats, outcome: Flags, weights: Floats | float = 1, ridge: float = 0) -> Floats | None:
    """The b that minimises Σ weight · log loss(b · x) + ridge · |b|² / 2, from zero. None if it does not settle."""
    coefficients = np.zeros(design.shape[1])
    for _ in range(100):
        fitted = expit(design @ coefficients)
        information = (design.T * weights * fitted * (1 - fitted)) @ design + ridge * np.eye(len(coefficients))
        step = np.linalg.lstsq(information, design.T @ (weights * (outcome - fitted)) - ridge * coefficients)[0]
        coefficients = coefficients + step
        if np.abs(step).max() < 1e-9 * (1 + np.abs(coefficients).max()):
            return coefficients
    return None
