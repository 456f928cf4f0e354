"""Which way each metric is better, and which photographs it is taken over."""

import pandas as pd

from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION

# The best value, and one that is plainly poor, of those that are not best at 1 and poor at 0.5.
_SCALES = {"brier": (0, 0.25), "boundary_distance": (0, 0.5), "calibration_slope": (1, 0)}
_SCALES |= {"calibration_intercept": (0, 2)}
_IDEALS = {"calibration_slope": 1, "calibration_intercept": 0}
_COUNTED = {
    (CLASSIFICATION, "sensitivity"): "the photographs with glaucoma",
    (CLASSIFICATION, "specificity"): "the normal photographs",
    (CLASSIFICATION, "precision"): "the photographs that the model called glaucoma",
    (SEGMENTATION, "precision"): "the photographs on which the model found a disc",
    (SEGMENTATION, "boundary_distance"): "the photographs on which the model found a disc",
}


def lower_is_better(metric: str) -> bool:
    return metric in _SCALES and metric not in _IDEALS


def has_ideal(metric: str) -> bool:
    """Whether the metric has an ideal value, so that it can be too high as well as too low."""
    return metric in _IDEALS


def direction(metric: str) -> str:
    if has_ideal(metric):
        return f"Nearer to {_IDEALS[metric]} is better."
    return f"{'Lower' if lower_is_better(metric) else 'Higher'} is better."


def shortfall(metric: str, value: pd.Series) -> pd.Series:
    """0 at the best value and 1 at a poor one, on a fixed scale, so that a trifling difference never looks large."""
    best, poor = _SCALES.get(metric, (1, 0.5))
    return abs(value - best) / abs(poor - best)


def how_taken(task: str, metric: str) -> str:
    return f"n counts {_COUNTED.get((task, metric), 'test photographs')}."
