"""How well one attribute alone predicts the label."""

import numpy as np

from pipeline.core.arrays import Flags, Floats, Integers
from pipeline.stats.auroc import auroc
from pipeline.stats.estimate import Estimate

FOLDS = 5


def by_number(glaucoma: Flags, values: Floats, patients: Integers) -> Estimate:
    """The AUROC of the value, in whichever direction predicts: a shortcut serves a model either way."""
    rising = auroc(glaucoma, values, patients)
    return auroc(glaucoma, -values, patients) if rising.value is not None and rising.value < 0.5 else rising


def by_level(glaucoma: Flags, levels: Integers, patients: Integers) -> Estimate:
    """The AUROC of each level's share of glaucoma among other patients, so that many small levels cannot memorise."""
    folds = np.unique(patients, return_inverse=True)[1] % FOLDS
    scores = np.zeros(len(levels))
    for held_out in (folds == fold for fold in range(FOLDS)):
        if not held_out.all():
            seen, excess = levels[~held_out], glaucoma[~held_out] - glaucoma[~held_out].mean()
            lean = np.bincount(seen, excess, levels.max() + 1) / (np.bincount(seen, minlength=levels.max() + 1) + 1)
            scores[held_out] = lean[levels[held_out]]
    return auroc(glaucoma, scores, patients)
