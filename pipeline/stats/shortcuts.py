"""Scores that show how well one attribute alone predicts the label."""

import numpy as np

from pipeline.core.arrays import Flags, Floats, Integers
from pipeline.stats.auroc import has_both, placements

FOLDS = 5


def area_under_roc(glaucoma: Flags, scores: Floats) -> float:
    """The AUROC without its interval, which takes far longer. It is 0.5 where a label is lacking."""
    return float(placements(glaucoma, scores)[glaucoma].mean()) if has_both(glaucoma) else 0.5


def scores_by_number(glaucoma: Flags, values: Floats) -> Floats:
    """The values, in whichever direction predicts: a shortcut serves a model either way."""
    return -values if area_under_roc(glaucoma, values) < 0.5 else values


def scores_by_level(glaucoma: Flags, levels: Integers, patients: Integers) -> Floats:
    """Each level's share of glaucoma among other patients, so that many small levels cannot memorise the labels."""
    folds = np.unique(patients, return_inverse=True)[1] % FOLDS
    scores = np.zeros(len(levels))
    for held_out in (folds == fold for fold in range(FOLDS)):
        if not held_out.all():
            seen, excess = levels[~held_out], glaucoma[~held_out] - glaucoma[~held_out].mean()
            lean = np.bincount(seen, excess, levels.max() + 1) / (np.bincount(seen, minlength=levels.max() + 1) + 1)
            scores[held_out] = lean[levels[held_out]]
    return scores
