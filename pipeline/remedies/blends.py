"""Blends that read no label, and change which photographs a model refers but not how many."""

from dataclasses import replace

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.remedies.interface import Blend, Outputs

RATIO_SHARE = 0.7
FEWEST_RATIOS = 10  # photographs, to measure the spreads on
QUANTILES = np.linspace(0, 1, 201)


def mostly_measured(cup_ratios: Floats) -> bool:
    """Whether at least half of a cohort has a ratio. With fewer, its figures would say little of the ratio."""
    return bool(np.isfinite(cup_ratios).sum() >= len(cup_ratios) / 2)


def with_cup_ratio(reference: Outputs, share: float = RATIO_SHARE) -> Blend:
    """share · z(ratio) + (1 − share) · z(logit), mapped back to the distribution of the model's logits.

    z is in standard deviations among the reference photographs that have a ratio. The shares are fixed: fitted on the
    model's own cohort, they would leave the ratio none. Where either does not vary, nothing changes.
    """
    measured = np.isfinite(reference.cup_ratios)
    logits, ratios = reference.logits[measured], reference.cup_ratios[measured]
    if len(ratios) < FEWEST_RATIOS or not np.ptp(ratios) or not np.ptp(logits):
        return Blend()
    linear = Blend(1 - share, 0, float(share * logits.std() / ratios.std()), float(ratios.mean()))
    weights = None if reference.weights is None else reference.weights[measured]
    return replace(linear, quantiles=_quantile_pairs(linear(logits, ratios), logits, weights))


def distributed_like(parent_logits: Floats, reference: Outputs) -> Blend:
    """Gives the reference photographs the distribution of the parent's logits on them, and keeps their order."""
    return Blend(quantiles=_quantile_pairs(reference.logits, parent_logits, reference.weights))


def _quantile_pairs(logits: Floats, wanted: Floats, weights: Floats | None) -> tuple[list[float], list[float]]:
    def quantiles(values: Floats) -> list[float]:
        if weights is None or not np.ptp(weights):
            return list(np.quantile(values, QUANTILES).tolist())
        return list(np.quantile(values, QUANTILES, weights=weights, method="inverted_cdf").tolist())

    return quantiles(logits), quantiles(wanted)
