"""A segmenter's training tasks: to find a disc and outline it on a zoomed window, or to outline fixed views."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pipeline.config.settings import SegmenterRecipe
from pipeline.core.arrays import Flags, Pixels
from pipeline.imaging.discs import enclosing_circle, resize_mask
from pipeline.imaging.training_views import draw_view
from pipeline.imaging.windows import Circle, Window, cut, lit_window, shrink
from pipeline.learning.augmentation import degrade, turn_and_mirror
from pipeline.learning.compute import Compute
from pipeline.learning.disc_finding import find_discs
from pipeline.learning.inference import for_inference
from pipeline.learning.networks import Segmenter
from pipeline.learning.procedures import procedure_of
from pipeline.learning.training import TrainingTask
from pipeline.stats.overlap import overlap

WORKING_SIDE_IN_INPUTS = 6


@dataclass(frozen=True)
class Example:
    file: Path  # of its layers, as NumPy saves them: on disk, so that memory does not grow with the study
    cropped: bool

    def layers(self) -> Pixels:
        """Red, green, blue, and then each mask."""
        return np.asarray(np.load(self.file, mmap_mode="r"))


def working_layers(photograph: Pixels, mask: Flags, recipe: SegmenterRecipe) -> Pixels:
    layers = np.dstack([photograph, resize_mask(mask, photograph.shape).astype(np.uint8) * 255])
    if not procedure_of(recipe).zooms:
        return cut(layers, Window.whole(layers.shape), recipe.size)
    return shrink(layers, WORKING_SIDE_IN_INPUTS * recipe.size)


class ZoomingTask(TrainingTask):
    """Whole fields and close views together."""

    recipe: SegmenterRecipe

    def __init__(
        self,
        train: Sequence[Example],
        validation: Sequence[Example],
        recipe: SegmenterRecipe,
        compute: Compute,
        seed: int,
    ) -> None:
        super().__init__(recipe, len(train), compute, seed)
        self._train, self._validation = train, validation
        self._geometry: dict[int, tuple[Window, Circle | None]] = {}

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        random = np.random.default_rng([step, self.seed, 0, 1])
        views = [self._view(int(index), random) for index in self.chosen(step)]
        layers = turn_and_mirror(self.compute.batch(np.stack(views)))
        return degrade(layers[:, :3], self.recipe), layers[:, 3:]

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return self.procedure.segmentation_loss(logits, targets)

    def validate(self, network: Segmenter) -> float:
        """The mean IoU."""
        network, ious = for_inference(network, self.compute), []
        for start in range(0, len(self._validation), self.compute.inference_batch):
            examples = self._validation[start : start + self.compute.inference_batch]
            stacks = [example.layers() for example in examples]
            photographs = [(layers[..., :3], example.cropped) for layers, example in zip(stacks, examples, strict=True)]
            for layers, outline in zip(stacks, find_discs(network, photographs, self.compute), strict=True):
                ious.append(overlap(layers[..., 3] > 127, outline.mask(layers.shape[:2])).iou if outline else 0.0)
        return float(np.mean(ious))

    def _view(self, index: int, random: np.random.Generator) -> Pixels:
        layers = self._train[index].layers()
        if index not in self._geometry:
            self._geometry[index] = lit_window(layers[..., :3]), enclosing_circle(layers[..., 3] > 0)
        return draw_view(layers, *self._geometry[index], self.recipe.size, self.recipe.myopia, random)


class FixedViewTask(TrainingTask):
    """Views that are cut once and stay on the device: whole photographs, as published."""

    def __init__(
        self,
        train: Sequence[Example],
        validation: Sequence[Example],
        recipe: SegmenterRecipe,
        compute: Compute,
        seed: int,
    ) -> None:
        super().__init__(recipe, len(train), compute, seed)
        self._views = compute.hold(np.stack([example.layers() for example in train]))
        self._held_out = compute.hold(np.stack([example.layers() for example in validation])) if validation else None

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        layers = self.compute.batch(self._views[self.compute.hold(self.chosen(step))])
        layers = self.procedure.moved_with_masks(layers)
        return degrade(layers[:, :3], self.recipe), layers[:, 3:]

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return self.procedure.segmentation_loss(logits, targets)

    @torch.no_grad()
    def validate(self, network: Segmenter) -> float | None:
        """The share of pixels that are called rightly."""
        if self._held_out is None:
            return None
        right = []
        for part in self._held_out.split(self.recipe.most_at_once or self.compute.inference_batch):
            layers = self.compute.batch(part)
            with self.compute.autocast():
                right.append(((network(layers[:, :3]) > 0) == (layers[:, 3:] > 0.5)).float().mean(dim=(1, 2, 3)))
        return torch.cat(right).cpu().double().mean().item()
