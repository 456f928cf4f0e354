"""The geometry of disc masks."""

import cv2
import numpy as np

from pipeline.config.settings import CropSettings
from pipeline.core.arrays import Flags
from pipeline.imaging.windows import Circle, Window


def largest_blob(mask: Flags) -> Flags:
    """The largest connected region, with its holes filled. An eye has one disc."""
    blob = np.zeros(mask.shape, np.uint8)
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if contours:
        cv2.drawContours(blob, [max(contours, key=cv2.contourArea)], -1, (1,), cv2.FILLED)
    return blob > 0


def enclosing_circle(mask: Flags) -> Circle | None:
    """The smallest circle around the largest region; None for an empty mask.

    Unlike a centroid and an area, it stays true when the frame cuts off up to half of the disc.
    """
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    (x, y), radius = cv2.minEnclosingCircle(max(contours, key=cv2.contourArea))
    return Circle(x + 0.5, y + 0.5, radius + 0.5)


def crop_window(disc: Circle, settings: CropSettings) -> Window:
    margin = settings.margin * disc.radius if settings.margin_px is None else settings.margin_px
    return Window.around(disc.x, disc.y, disc.radius + margin)


def resize_mask(mask: Flags, shape: tuple[int, ...]) -> Flags:
    if mask.shape == shape[:2]:
        return mask
    interpolation = cv2.INTER_AREA if shape[0] < mask.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(mask.astype(np.uint8) * 255, (shape[1], shape[0]), interpolation=interpolation) > 127
