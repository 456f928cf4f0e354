"""What is done to a picture's colours before a network sees it."""

import cv2
import numpy as np

from pipeline.config.settings import ClassifierRecipe
from pipeline.core.arrays import Pixels
from pipeline.imaging.windows import brightest, shrink

BLACK = 20  # of 255; in the public sets, the middle of every disc is above 80
RETINA = np.array([150, 75, 40], np.float32)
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


def even_lighting(photograph: Pixels) -> Pixels:
    """A whole photograph's detail, at twice the contrast, on an evenly lit retina of the usual colour."""
    small = shrink(photograph, 128).astype(np.float32)
    lit = (small.max(axis=2) > BLACK).astype(np.float32)
    light = cv2.GaussianBlur(small * lit[..., None], (0, 0), 10) / (cv2.GaussianBlur(lit, (0, 0), 10)[..., None] + 1e-3)
    light = cv2.resize(light, photograph.shape[1::-1])
    evened = RETINA + 2 * (photograph - light) * RETINA.mean() / (light.mean(axis=2, keepdims=True) + 10)
    return (evened.clip(0, 255) * (brightest(photograph)[..., None] > BLACK)).astype(np.uint8)
