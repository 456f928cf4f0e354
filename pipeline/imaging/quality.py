"""The quality of a disc crop, and the changes that give one crop another's."""

from dataclasses import dataclass

import cv2
import numpy as np

from pipeline.core.arrays import Flags, Floats, Pixels
from pipeline.imaging.windows import Circle, brightest, resized

SIDE = 128  # Every crop is measured at this size, whatever its camera's resolution.
UNLIT = 12


@dataclass(frozen=True)
class Quality:
    sharpness: float  # the strength of fine detail over that of coarse detail, so contrast cancels out
    exposure: float  # mean brightness, from 0 to 1
    contrast: float  # the strength of coarse detail over the mean brightness
    redness: float  # red's share of red, green and blue
    blueness: float


def measure_quality(crop: Pixels) -> Quality:
    """Black beyond the field's edge is left out, and so is the edge itself, which would pass for detail."""
    pixels = resized(crop, SIDE)
    lit = cv2.erode((brightest(pixels) > UNLIT).astype(np.uint8), np.ones((17, 17), np.uint8)) > 0
    if lit.mean() < 0.1:
        lit[:] = True
    values = pixels.astype(np.float32) / 255
    grey = cv2.cvtColor(values, cv2.COLOR_RGB2GRAY)
    finest, fine, coarse, coarsest = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (0.7, 1.4, 2.8, 5.6))
    detail, shapes = (float(band[lit].std()) for band in (finest - fine, coarse - coarsest))
    colour, brightness = values[lit].mean(axis=0, dtype=float), float(grey[lit].mean())
    red, _, blue = ((colour + 1e-6) / (colour + 1e-6).sum()).tolist()
    return Quality(detail / (shapes + 1e-6), brightness, shapes / (brightness + 1e-6), red, blue)


def blurred(crop: Pixels, sigma: float) -> Pixels:
    """`sigma` is in pixels of a crop of the measured size."""
    return np.asarray(cv2.GaussianBlur(crop, (0, 0), sigma * len(crop) / SIDE), np.uint8)


def relit(crop: Pixels, gain: Floats | float = 1, contrast: float = 1) -> Pixels:
    mean = crop.mean(axis=(0, 1))
    return ((mean + contrast * (crop - mean)) * gain).clip(0, 255).round().astype(np.uint8)


def blanked(crop: Pixels, disc: Circle) -> Pixels:
    """The disc painted over in the colour of the retina around it."""
    radii = _radii(crop, disc)
    return _painted(crop, radii <= 1, like=(radii > 1) & (radii < 2))


def isolated(crop: Pixels, disc: Circle) -> Pixels:
    """Everything outside the circle painted over in the colour of its edge, so that no outside pixel has a say."""
    radii = _radii(crop, disc)
    return _painted(crop, radii > 1, like=(radii > 0.9) & (radii <= 1))


def _radii(crop: Pixels, disc: Circle) -> Floats:
    rows, columns = np.indices(crop.shape[:2]) + 0.5
    return np.asarray(np.hypot(columns - disc.x, rows - disc.y) / disc.radius)


def _painted(crop: Pixels, hidden: Flags, like: Flags) -> Pixels:
    fill = np.median(crop[like], axis=0) if like.any() else 0
    return np.where(hidden[..., None], fill, crop).astype(np.uint8)


def colour_statistics(crop: Pixels) -> Floats:
    """Each channel's mean and spread: they say nothing of any shape."""
    return np.r_[crop.mean(axis=(0, 1)), crop.std(axis=(0, 1))]
