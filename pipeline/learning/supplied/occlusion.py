"""Maps for a model without gradients (Zeiler and Fergus, ECCV 2014)."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import torch

from pipeline.core.arrays import Pixels
from pipeline.learning.heads import from_centres
from pipeline.learning.predictor import Prediction
from pipeline.learning.supplied.model import SuppliedModel

TILES_ACROSS = 7


def occlusion_map(model: SuppliedModel, pixels: Pixels) -> Prediction:
    """The prediction for a model's input, with a map of how far the logit moves, either way, as each tile is painted in
    the mean colour.
    """
    edges = (pairwise(np.linspace(0, side, TILES_ACROSS + 1).round().astype(int)) for side in pixels.shape[:2])
    covered, colour = [pixels], pixels.mean(axis=(0, 1))
    for rows, columns in product(*edges):
        covered.append(pixels.copy())
        covered[-1][slice(*rows), slice(*columns)] = colour
    predictions = model.predict_altered(covered)
    scores, logits = np.array([(prediction.score, prediction.logit) for prediction in predictions]).T
    whole, *others = scores if (scores < 0).any() or (scores > 1).any() else logits  # Other scales have none.
    moved = np.nan_to_num(np.abs(np.array(others) - whole)).reshape(1, TILES_ACROSS, TILES_ACROSS)
    return replace(predictions[0], map=from_centres(torch.tensor(moved))[0].numpy())
