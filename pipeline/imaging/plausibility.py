"""What no fundus photograph, and no disc, could look like. Most often, the file is misread or is another kind."""

import cv2
import numpy as np

from pipeline.core.arrays import Flags, Pixels
from pipeline.imaging.colours import BLACK
from pipeline.imaging.discs import enclosing_circle, resize_mask
from pipeline.imaging.windows import brightest, shrink_quickly

SIDE = 256
MOST_MASK_COLOURS = 2  # besides black
MOST_BLUE_OVER_RED = 1.25
MOST_DISC_SHARE = {False: 0.3, True: 0.9}  # of a whole photograph, and of a crop
LEAST_DISC_RADIUS = 0.0075  # of the longer side; in an ultra-widefield photograph, a disc's is about 0.02
LEAST_ROUNDNESS = 0.3  # the share of its enclosing circle that it fills; the frame may cut off half of a disc


def photograph_fault(photograph: Pixels) -> str | None:
    stride = max(1, 2 * max(photograph.shape) // SIDE)
    pixels = photograph[::stride, ::stride].reshape(-1, 3)
    lit = pixels.compress(brightest(pixels) > BLACK, axis=0)
    if len(lit) < 0.01 * len(pixels):
        return "almost black"
    means, spreads = cv2.meanStdDev(lit[None])
    colours = np.sort(lit @ np.array([1, 256, 256**2], np.float32))
    if 1 + np.count_nonzero(np.diff(colours)) <= MOST_MASK_COLOURS or spreads.max() < 2:
        return "blank, or in one or two flat colours, as a mask is"
    if np.median(brightest(255 - lit)) < 10:
        return "mostly white"
    red, _, blue = means.ravel()
    return "blue, as when red and blue are swapped" if blue > MOST_BLUE_OVER_RED * red else None


def disc_fault(disc: Flags, cup: Flags | None, photograph: Pixels, cropped: bool) -> str | None:
    circle, area = enclosing_circle(disc), np.count_nonzero(disc)
    assert circle is not None, "an empty mask is an error"
    if area > MOST_DISC_SHARE[cropped] * disc.size:
        return "too large, as a field of view or an inverted mask is" + (
            " (if they are crops, set view)" if not cropped else ""
        )
    if circle.radius < LEAST_DISC_RADIUS * max(disc.shape):
        return "too small"
    if not LEAST_ROUNDNESS <= area / (np.pi * circle.radius**2) <= 1.5:
        return "not one filled, round region"
    if cup is not None and np.count_nonzero(cup) / cup.size > 1.1 * area / disc.size:
        return "smaller than their cups, as when disc_mask and cup_mask are swapped"
    brightness = brightest(shrink_quickly(photograph, SIDE))
    under = brightness[resize_mask(disc, brightness.shape)]
    unlit = len(under) and np.median(under) <= BLACK < np.percentile(brightness, 75)
    return "on a black part of the photograph" if unlit else None
