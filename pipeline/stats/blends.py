"""Maps of a model's logit. Those made here read no label, and change which photographs are referred, not how many."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.core.arrays import Flags, Floats

RATIO_SHARE = 0.6  # the best on ACRIMA, which alone had a say
FEWEST_RATIOS = 10  # photographs, to measure the spreads on
QUANTILES = np.linspace(0, 1, 201)
_LEAST_SLOPE = 1e-5  # so that quantiles which are tied do not tie the new logits


@dataclass(frozen=True)
class Outputs:
    logits: Floats
    cup_ratios: Floats  # NaN where there is no disc, or the cup segmenter learnt from the photograph
    glaucoma: Flags | None
    weights: Floats | None = None  # the inverse of each one's sampling probability


@dataclass(frozen=True)
class Blend:
    """The new logit is slope · logit + cup_slope · (cup-to-disc ratio − usual_ratio) + intercept.

    With `quantiles`, that is then mapped from the first list to the second, by straight lines that keep its order. If
    such a blend uses the ratio, a photograph without one keeps its logit.
    """

    slope: float = 1
    intercept: float = 0
    cup_slope: float = 0
    usual_ratio: float = 0
    quantiles: tuple[list[float], list[float]] | None = None

    def __call__(self, logits: Floats, cup_ratios: Floats) -> Floats:
        linear = self.slope * logits + self.cup_slope * np.nan_to_num(cup_ratios - self.usual_ratio) + self.intercept
        if self.quantiles is None:
            return linear
        before, after = self.quantiles
        beyond_the_ends = linear - np.clip(linear, before[0], before[-1])
        mapped = np.interp(linear, before, after) + beyond_the_ends + _LEAST_SLOPE * (linear - before[0])
        return np.asarray(np.where(np.isnan(cup_ratios), logits, mapped) if self.cup_slope else mapped)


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
