"""A classifier's training task: glaucoma or normal, from disc crops."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipeline.config.settings import ClassifierRecipe
from pipeline.core.arrays import Flags, Integers, Pixels
from pipeline.imaging.colours import prepared
from pipeline.learning.augmentation import degrade
from pipeline.learning.compute import Compute
from pipeline.learning.networks import Classifier
from pipeline.learning.procedures import shuffled_passes
from pipeline.learning.training import TrainingTask


@dataclass(frozen=True)
class Crops:
    pixels: Sequence[Pixels]
    glaucoma: Flags
    sources: Sequence[str]

    def __len__(self) -> int:
        return len(self.glaucoma)


class ClassifierTask(TrainingTask):
    recipe: ClassifierRecipe

    def __init__(self, train: Crops, validation: Crops, recipe: ClassifierRecipe, compute: Compute, seed: int) -> None:
        super().__init__(recipe, len(train), compute, seed)
        self._crops, self._held_out = (
            compute.hold(prepared(np.stack(crops.pixels), recipe)) for crops in (train, validation)
        )
        self._labels, self._truth = compute.hold(train.glaucoma).long(), validation.glaucoma
        sources = np.array(train.sources if recipe.balance_sources else [""] * len(train))
        self._pools = [
            [np.flatnonzero(in_class & (sources == source)) for source in np.unique(sources[in_class])]
            for in_class in (~train.glaucoma, train.glaucoma)
        ]

    def chosen(self, step: int) -> Integers:
        """Both labels in turn, so that a score of 0.5 favours neither; within a label, each source in turn."""
        if not self.procedure.balances_labels and not self.recipe.balance_sources:
            return super().chosen(step)
        chosen = []
        for position in range(step * self.recipe.batch_size, (step + 1) * self.recipe.batch_size):
            turn, label = divmod(position, 2)
            drawn, source = divmod(turn, len(self._pools[label]))
            pool = self._pools[label][source]
            chosen.append(pool[shuffled_passes(len(pool), drawn, 1, self.seed, label, source)[0]])
        return np.array(chosen)

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        chosen = self.compute.hold(self.chosen(step))
        pictures = self.compute.batch(self._crops[chosen])
        return degrade(self.procedure.moved(pictures), self.recipe), self._labels[chosen]

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return functional.cross_entropy(logits, targets)

    @torch.no_grad()
    def validate(self, network: Classifier) -> float | None:
        with self.compute.autocast():
            parts = self._held_out.split(self.recipe.most_at_once or self.compute.inference_batch)
            maps = [network.backbone(self.compute.batch(part)) for part in parts]
        logits = network.head(torch.cat(maps).float().mean(dim=(2, 3)))
        leads = (logits[:, 1] - logits[:, 0]).cpu().numpy()
        return self.procedure.classifier_score(self._truth, leads) if np.isfinite(leads).all() else None
