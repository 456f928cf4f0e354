"""Disc and cup masks from the forms in which public sets ship them."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from pipeline.core.arrays import Flags, Floats, Pixels
from pipeline.imaging.reading import read_photograph

PEN_CONTRAST = 30
SPECK_PIXELS = 100


def grey_levels(path: Path) -> Pixels:
    return read_photograph(path).max(axis=2)


def disc_and_cup(path: Path) -> tuple[Flags, Flags | None]:
    """From one picture of background, rim and cup: numbered 0, 1 and 2, or as three greys on white or on black."""
    with Image.open(path) as file:
        levels = np.atleast_3d(np.asarray(file))[..., 0]
    if levels.max() <= 2:
        return levels > 0, levels > 1
    greys = grey_levels(path)
    depth = 255 - greys if np.median(greys) > 127 else greys
    disc, cup = depth >= 64, depth >= 192
    return disc, cup if cup.sum() < 0.95 * disc.sum() else None  # Two levels alone mark no cup.


def filled_polygon(points: Floats, shape: tuple[int, ...]) -> Flags:
    """`points` are x and y, in pixels."""
    mask = np.zeros(shape[:2], np.uint8)
    cv2.fillPoly(mask, [np.round(np.asarray(points, float).reshape(-1, 2) * 16).astype(np.int32)], (1,), shift=4)
    return mask > 0


def consensus(masks: Sequence[Flags]) -> Flags | None:
    """Where more than half of them agree; for two, that is where both do."""
    return np.stack(masks).sum(axis=0, dtype=np.uint8) > len(masks) / 2 if masks else None


def pen_outlines(clean: Pixels, marked: Pixels) -> tuple[Flags | None, Flags | None]:
    """The disc and the cup that a reader drew on a copy of a photograph.

    Each is the convex hull of its stroke, which closes the gaps that a faint pen leaves.
    """
    if clean.shape != marked.shape:
        return None, None
    drawn = (np.asarray(cv2.absdiff(clean, marked)).max(axis=2) > PEN_CONTRAST).astype(np.uint8)
    count, pieces, boxes, centres = cv2.connectedComponentsWithStats(drawn)
    if count < 2:
        return None, None
    areas = boxes[:, cv2.CC_STAT_AREA]
    largest = 1 + areas[1:].argmax()
    near = np.hypot(*(centres - centres[largest]).T) <= 1.5 * boxes[largest, 2:4].max()
    kept = near & (areas >= min(SPECK_PIXELS, areas[largest] / 8)) & (np.arange(count) > 0)
    strokes = kept[pieces]
    disc = _hull(strokes)
    if disc is None or strokes.sum() > 0.8 * disc.sum():  # A blot, not an outline.
        return None, None
    pen_width = 2 * np.percentile(_depth(strokes)[strokes], 90)
    return disc, _hull(strokes & (_depth(disc) > 1.5 * pen_width))


def _depth(mask: Flags) -> Floats:
    return np.asarray(cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3), np.float32)


def _hull(mask: Flags) -> Flags | None:
    if mask.sum() < 8:
        return None
    return filled_polygon(np.asarray(cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))), float), mask.shape)
