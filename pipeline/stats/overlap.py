"""One predicted disc against the true one."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from pipeline.core.arrays import Flags


@dataclass(frozen=True)
class Overlap:
    """An empty prediction scores 0, except that it has no precision and no boundary."""

    iou: float
    dice: float
    sensitivity: float
    precision: float | None
    boundary_distance: float | None
    true_pixels: int
    predicted_pixels: int
    shared_pixels: int


def overlap(truth: Flags, predicted: Flags) -> Overlap:
    true, found, shared = (int(np.count_nonzero(mask)) for mask in (truth, predicted, truth & predicted))
    return Overlap(
        iou=shared / (true + found - shared),
        dice=2 * shared / (true + found),
        sensitivity=shared / true,
        precision=shared / found if found else None,
        boundary_distance=boundary_distance(truth, predicted) if found else None,
        true_pixels=true,
        predicted_pixels=found,
        shared_pixels=shared,
    )


def boundary_distance(truth: Flags, predicted: Flags) -> float:
    """The mean distance from each outline's pixels to the other outline, in radii of a circle of the true area."""
    (box,) = ndimage.find_objects((truth | predicted).astype(np.uint8))
    a, b = (mask[box] & ~ndimage.binary_erosion(mask[box]) for mask in (truth, predicted))
    distances = np.concatenate([ndimage.distance_transform_edt(~a)[b], ndimage.distance_transform_edt(~b)[a]])
    return float(distances.mean() / np.sqrt(truth.sum() / np.pi))
