"""The two ways to train: `quick`, for a fixed number of steps, and `published`, by the protocol's epochs."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipeline.config.settings import Recipe
from pipeline.core.arrays import Flags, Floats, Integers
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION
from pipeline.learning.augmentation import as_published, reframe, turn_and_mirror
from pipeline.stats.auroc import auroc

WARM_UP_SHARE = 0.15
CURVE_POINTS = 20


class Procedure(ABC):
    """For one recipe. `count` is always the number of training photographs."""

    optimiser: ClassVar[type[torch.optim.Adam]]
    criteria: ClassVar[dict[str, str]]  # what validation scores each task by
    balances_labels: ClassVar[bool]
    zooms: ClassVar[bool]  # whether its segmenter learns close views too, or the whole photograph alone
    by_epochs: ClassVar[bool]  # whether it validates after each, so that it can stop early, be pruned and keep the best

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    @abstractmethod
    def steps(self, count: int, epochs: int | None = None) -> int:
        """The number of steps to the end of training, or to the end of so many epochs."""

    @abstractmethod
    def steps_between_points(self, count: int) -> int:
        """The number of steps between two points of the training curve."""

    @abstractmethod
    def learning_rate(self, step: int) -> float: ...

    @abstractmethod
    def batch(self, step: int, count: int, seed: int) -> Integers:
        """DeepLab's pooling branch cannot train on a batch of one, so none is ever made."""

    @abstractmethod
    def moved(self, pictures: Tensor) -> Tensor:
        """Geometric augmentation of a classifier's crops."""

    @abstractmethod
    def moved_with_masks(self, layers: Tensor) -> Tensor: ...

    @abstractmethod
    def segmentation_loss(self, logits: Tensor, masks: Tensor) -> Tensor: ...

    @abstractmethod
    def classifier_score(self, glaucoma: Flags, logits: Floats) -> float | None: ...


class Quick(Procedure):
    """AdamW over one cycle of the learning rate. The last step's weights are the model."""

    optimiser = torch.optim.AdamW
    criteria: ClassVar[dict[str, str]] = {SEGMENTATION: "iou", CLASSIFICATION: "auroc"}
    balances_labels = zooms = True
    by_epochs = False

    def steps(self, count: int, epochs: int | None = None) -> int:
        return self.recipe.steps

    def steps_between_points(self, count: int) -> int:
        return max(1, self.recipe.steps // CURVE_POINTS)

    def learning_rate(self, step: int) -> float:
        """A linear rise, then half a cosine down to nothing."""
        steps, peak = self.recipe.steps, self.recipe.learning_rate
        rise = max(1, round(WARM_UP_SHARE * steps))
        if step < rise:
            return peak * ((step + 1) / rise)
        return peak * (float(1 + np.cos(np.pi * (step - rise + 1) / (steps - rise + 1))) / 2)

    def batch(self, step: int, count: int, seed: int) -> Integers:
        return shuffled_passes(count, step * self.recipe.batch_size, self.recipe.batch_size, seed)

    def moved(self, pictures: Tensor) -> Tensor:
        return reframe(pictures)

    def moved_with_masks(self, layers: Tensor) -> Tensor:
        return reframe(turn_and_mirror(layers))

    def segmentation_loss(self, logits: Tensor, masks: Tensor) -> Tensor:
        # Dice is taken per picture, so that a disc of a few pixels weighs as much as a zoomed one.
        chances = logits.sigmoid()
        smoothing = 0.001 * masks[0, 0].numel()
        dice = (2 * (chances * masks).sum((2, 3)) + smoothing) / ((chances + masks).sum((2, 3)) + smoothing)
        return functional.binary_cross_entropy_with_logits(logits, masks) + 1 - dice.mean()

    def classifier_score(self, glaucoma: Flags, logits: Floats) -> float | None:
        return auroc(glaucoma, logits, np.arange(len(logits))).value


class Published(Procedure):
    """Adam at a constant rate. The epoch with the best validation accuracy is the model."""

    optimiser = torch.optim.Adam
    criteria: ClassVar[dict[str, str]] = {SEGMENTATION: "pixel_accuracy", CLASSIFICATION: "accuracy"}
    balances_labels = zooms = False
    by_epochs = True

    def steps(self, count: int, epochs: int | None = None) -> int:
        return min(epochs or self.recipe.epochs, self.recipe.epochs) * self.steps_between_points(count)

    def steps_between_points(self, count: int) -> int:
        """The steps of one epoch. A last batch of one is dropped."""
        return max(1, math.ceil((count - 1) / self.recipe.batch_size))

    def learning_rate(self, step: int) -> float:
        return self.recipe.learning_rate

    def batch(self, step: int, count: int, seed: int) -> Integers:
        size = self.recipe.batch_size
        if count == 1:
            return np.zeros(size, int)
        epoch, start = divmod(step, self.steps_between_points(count))
        return shuffled_passes(count, epoch * count, count, seed)[start * size :][:size]

    def moved(self, pictures: Tensor) -> Tensor:
        return as_published(pictures, self.recipe)

    def moved_with_masks(self, layers: Tensor) -> Tensor:
        return self.moved(layers)

    def segmentation_loss(self, logits: Tensor, masks: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(logits, masks)

    def classifier_score(self, glaucoma: Flags, logits: Floats) -> float:
        return float(((logits >= 0) == glaucoma).mean())


def procedure_of(recipe: Recipe) -> Procedure:
    return Published(recipe) if recipe.published else Quick(recipe)


def shuffled_passes(count: int, start: int, length: int, *seed: int) -> Integers:
    """A stretch of the endless sequence in which each pass has every one of `count` positions once."""
    first, last = start // count, (start + length - 1) // count
    passes = [np.random.default_rng([*seed, number]).permutation(count) for number in range(first, last + 1)]
    return np.concatenate(passes)[start - first * count :][:length]
