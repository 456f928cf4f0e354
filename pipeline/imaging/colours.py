"""What is done to a crop's colours before a classifier sees it, in training and in testing alike."""

import cv2
import numpy as np

from pipeline.arrays import Pixels
from pipeline.settings import ClassifierRecipe

CLAHE_LIMIT = 2.0
CLAHE_TILES = (8, 8)


def prepared(crops: Pixels, recipe: ClassifierRecipe) -> Pixels:
    for wanted, change in ((recipe.even_colour, even_colour), (recipe.clahe, clahe)):
        if wanted:
            crops = np.stack([change(crop) for crop in crops])
    return crops


def clahe(crop: Pixels) -> Pixels:
    """On lightness alone, so that hues stay."""
    lab = cv2.cvtColor(crop, cv2.COLOR_RGB2LAB)
    lab[..., 0] = cv2.createCLAHE(CLAHE_LIMIT, CLAHE_TILES).apply(np.ascontiguousarray(lab[..., 0]))
    return np.asarray(cv2.cvtColor(lab, cv2.COLOR_LAB2RGB), np.uint8)


def even_colour(crop: Pixels) -> Pixels:
    """Each channel against its own broad surroundings, at one contrast: no cast, shading or haze is left."""
    values = crop.astype(np.float32)
    detail = values - cv2.GaussianBlur(values, (0, 0), len(crop) / 5)
    return (128 + 40 * detail / (detail.std(axis=(0, 1)) + 1)).clip(0, 255).round().astype(np.uint8)
