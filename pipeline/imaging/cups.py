"""The ratios between a disc and its cup. Each outline is a map that is positive inside, such as a network's logits."""

import cv2
import numpy as np
from scipy.special import expit

from pipeline.core.arrays import Floats, Pixels
from pipeline.imaging.discs import largest_blob
from pipeline.imaging.windows import brightest

SHARPENING = 3
RAYS = 72
SAMPLES_PER_PIXEL = 4
FAR_OUTSIDE = -5
DARKEST = 0.25  # the least brightness of retina, as a share of a view's mean


def vertical_ratio(disc: Floats, cup: Floats) -> float:
    """The cup's vertical diameter over the disc's. Soft edges measure to less than a pixel, so ratios do not tie."""
    disc_height, cup_height = (expit(SHARPENING * outline.max(axis=1)).sum() for outline in (disc, cup))
    return float(min(1, cup_height / max(disc_height, 1)))


def rim_to_disc_ratio(disc: Floats, cup: Floats) -> float:
    """The rim's width over the disc's diameter along the same line, where that is least (Spaeth et al. 2002).

    It runs from 0, where the cup reaches the disc's edge, to 0.5, where there is no cup.
    """
    rows, columns = np.nonzero(disc > 0)
    centre, reach = (float(columns.mean()), float(rows.mean())), max(np.ptp(rows), np.ptp(columns)) + 2
    disc_radii, cup_radii = (_outermost(outline, centre, int(reach)) for outline in (disc, cup))
    diameters = np.maximum(disc_radii + np.roll(disc_radii, RAYS // 2), 1)
    return float(np.clip(((disc_radii - cup_radii) / diameters).min(), 0, 0.5))


def without_specks(outline: Floats) -> Floats:
    """The map with its largest region alone, which keeps its soft edge."""
    if not (outline > 0).any():
        return outline
    near = cv2.dilate(largest_blob(outline > 0).astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    return np.where(near, outline, np.minimum(outline, FAR_OUTSIDE))


def without_black(view: Pixels) -> Pixels:
    """What lies past a crop's edge or the lit field takes the colour of the retina around the disc.

    The network standardises each view's colours, which a black border would distort.
    """
    brightness = brightest(view)
    black = cv2.dilate((brightness < DARKEST * brightness.mean()).astype(np.uint8), np.ones((3, 3), np.uint8))
    if not black.any() or black.all():
        return view
    beside = cv2.dilate(black, np.ones((7, 7), np.uint8)) - black
    return np.where(black[..., None] > 0, np.array(cv2.mean(view, beside)[:3], np.uint8), view)


def _outermost(outline: Floats, centre: tuple[float, float], reach: int) -> Floats:
    """How far the outline reaches along each ray from `centre`, in pixels."""
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False, dtype=np.float32)[:, None]
    radii = np.arange(SAMPLES_PER_PIXEL * reach, dtype=np.float32) / SAMPLES_PER_PIXEL
    x, y = centre[0] + radii * np.cos(angles), centre[1] + radii * np.sin(angles)
    inside = cv2.remap(outline.astype(np.float32), x, y, cv2.INTER_LINEAR, borderValue=(FAR_OUTSIDE,)) > 0
    return np.asarray((inside * radii).max(axis=1), float)
