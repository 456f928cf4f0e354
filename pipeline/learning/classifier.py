"""Train a glaucoma classifier on disc crops."""

import numpy as np
import torch
from torch.nn import functional

from pipeline.arrays import Flags, Pixels
from pipeline.learning.augmentation import recolour, reframe
from pipeline.learning.compute import Compute
from pipeline.learning.networks import Classifier
from pipeline.learning.training import History, Tick, endless, fit, seeded
from pipeline.learning.weights import Pretrained
from pipeline.settings import ClassifierRecipe


def train_classifier(
    crops: Pixels,
    glaucoma: Flags,
    recipe: ClassifierRecipe,
    pretrained: Pretrained,
    compute: Compute,
    seed: int,
    tick: Tick,
) -> tuple[Classifier, History]:
    """Batches hold both labels equally, as the protocol's cohorts do, so a score of 0.5 favours neither."""
    random = seeded(seed)
    network = Classifier(recipe.standardise)
    network.backbone.load_state_dict(pretrained.backbone)
    compute.place(network)
    by_label = (endless(np.flatnonzero(~glaucoma), random), endless(np.flatnonzero(glaucoma), random))
    alternating = (index for pair in zip(*by_label, strict=True) for index in pair)

    def next_loss() -> torch.Tensor:
        chosen = [next(alternating) for _ in range(recipe.batch_size)]
        pictures = recolour(reframe(compute.batch(crops[chosen])), recipe.colour_jitter)
        with compute.autocast():
            logits = network(pictures.contiguous(memory_format=torch.channels_last))
        labels = torch.tensor(glaucoma[chosen], dtype=torch.long, device=compute.device)
        return functional.cross_entropy(logits.float(), labels)

    return network, fit(network, next_loss, recipe, tick)
