"""Whether a photograph shows its disc well enough to judge it for glaucoma."""

from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np

from pipeline.core.arrays import Pixels
from pipeline.imaging.colours import BLACK
from pipeline.imaging.windows import Circle, brightest, cut

SIDE = 96
VIEW_RADII = 1.5
LEAST_BRIGHTNESS = 45  # of 255, in the disc's brightest channel
MOST_WHITE = 0.5  # of the disc
LEAST_CONFIDENCE = 0.7  # for a disc to count as found; docs/finder.md says how these limits were set
HARDLY_A_DISC = 0.45
LEAST_VESSEL_CONTRAST = {True: 0.035, False: 0.05}  # on a disc that is found, and on a doubtful one
LEAST_IN_FRAME = 0.6  # of the disc's circle


class Ungradable(StrEnum):
    NO_DISC = "no disc to be seen"
    CUT_OFF = "disc cut off"
    DARK = "too dark"
    OVEREXPOSED = "overexposed"
    BLURRED = "blurred or hazy"


@dataclass(frozen=True)
class Visibility:
    in_frame: float
    brightness: float
    white: float
    vessel_contrast: float  # how much darker than their surroundings the clearest thin lines on the disc are


def why_ungradable(photograph: Pixels, disc: Circle | None, confidence: float = 1) -> Ungradable | None:
    """A picture of no fundus, or of a fundus beside its disc, has no disc. Cataract counts as haze."""
    if disc is None:
        return Ungradable.NO_DISC
    seen = visibility(photograph, disc)
    faults = {
        Ungradable.DARK: seen.brightness < LEAST_BRIGHTNESS,
        Ungradable.CUT_OFF: seen.in_frame < LEAST_IN_FRAME,
        Ungradable.OVEREXPOSED: seen.white > MOST_WHITE,
        Ungradable.NO_DISC: confidence < HARDLY_A_DISC,
        Ungradable.BLURRED: seen.vessel_contrast < LEAST_VESSEL_CONTRAST[confidence >= LEAST_CONFIDENCE],
    }
    return next((reason for reason, present in faults.items() if present), None)


def visibility(photograph: Pixels, disc: Circle) -> Visibility:
    """Measured in disc radii, so that the camera's resolution and field do not matter."""
    view = cut(photograph, disc.window(VIEW_RADII), SIDE)
    rows, columns = np.indices((SIDE, SIDE)) + 0.5 - SIDE / 2
    radii, brightness = np.hypot(rows, columns) * 2 * VIEW_RADII / SIDE, brightest(view)
    lit = brightness > BLACK / 2
    inside = (radii < 1) & lit
    judged = (radii < 1.1) & (cv2.erode(lit.astype(np.uint8), np.ones((7, 7), np.uint8)) > 0)
    if not judged.any() or not inside.any():
        return Visibility(0, 0, 0, 0)
    green = cv2.GaussianBlur(view[..., 1].astype(np.float32), (0, 0), 0.8)
    ground = cv2.morphologyEx(green, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7)))
    depth = ((ground - green) / (ground + BLACK))[judged]
    return Visibility(
        float(inside.sum() / (radii < 1).sum()),
        float(np.percentile(brightness[inside], 75)),
        float((view[..., :2].min(axis=2)[inside] >= 250).mean()),
        float(np.percentile(depth, 95) - np.median(depth)),  # Noise darkens every pixel alike.
    )
