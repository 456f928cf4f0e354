"""A part of a photograph with its disc, and the ways in which models' developers bring one to an input's size."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from pipeline.config.model_file import ModelFile
from pipeline.core.arrays import Flags, Pixels
from pipeline.imaging.colours import clahe, even_colour
from pipeline.imaging.windows import Window, cut

_PILLOW = {
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "nearest": Image.Resampling.NEAREST,
    "lanczos": Image.Resampling.LANCZOS,
}
_ENHANCEMENTS = {"even_colour": even_colour, "clahe": clahe}


@dataclass(frozen=True)
class Region:
    pixels: Pixels
    disc: Flags | None  # of the same region, at any scale; None where there is no disc to trust
    close: bool = True  # whether it is a crop around the disc
    sized: bool = False  # whether it is a model's input already


def sized(pixels: Pixels, model: ModelFile) -> Pixels:
    """By default as torchvision's Resize to a height and a width does it."""
    if model.size is None:
        return pixels
    (height, width), rows, columns = model.size, *pixels.shape[:2]
    if model.resize == "centre crop":  # as Resize to the shorter side, and then CenterCrop
        short = int(max(height, width) / model.crop_share)
        rows, columns = (int(short * side / min(rows, columns)) for side in (rows, columns))
        top, left = round((rows - height) / 2), round((columns - width) / 2)
        return _resampled(pixels, rows, columns, model.interpolation)[top : top + height, left : left + width]
    if model.resize == "pad":
        pixels = cut(pixels, Window.whole(pixels.shape), max(rows, columns))
    return _resampled(pixels, height, width, model.interpolation)


def enhanced(pixels: Pixels, model: ModelFile) -> Pixels:
    for name in model.enhance:
        pixels = _ENHANCEMENTS[name](pixels)
    return pixels


def _resampled(pixels: Pixels, height: int, width: int, interpolation: str | None) -> Pixels:
    if (interpolation or "bilinear") in _PILLOW:
        return np.asarray(Image.fromarray(pixels).resize((width, height), _PILLOW[interpolation or "bilinear"]))
    by_area = interpolation == "opencv area" and len(pixels) > height
    return np.asarray(
        cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if by_area else cv2.INTER_LINEAR)
    )
