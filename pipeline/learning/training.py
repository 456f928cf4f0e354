"""The training loop that every network shares. Each step's random numbers follow from the seed and the step alone,
so a training that is stopped and taken up again ends with the very same weights."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.arrays import Integers
from pipeline.learning.compute import Compute
from pipeline.learning.networks import Classifier, Segmenter, State
from pipeline.settings import ClassifierRecipe, Recipe

WARM_UP_SHARE = 0.15
CURVE_POINTS = 20


class Course(ABC):
    """What a network is taught with, and judged by."""

    def __init__(self, recipe: Recipe, count: int, compute: Compute, seed: int) -> None:
        self.recipe, self.count, self.compute, self.seed = recipe, count, compute, seed

    @abstractmethod
    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """Augmented pictures and their targets."""

    @abstractmethod
    def loss(self, logits: Tensor, targets: Tensor) -> Tensor: ...

    @abstractmethod
    def validate(self, network: Any) -> float | None:
        """Higher is better."""

    def chosen(self, step: int) -> Integers:
        """DeepLab's pooling branch cannot train on a batch of one, so none is ever made."""
        size = self.recipe.batch_size
        if not self.recipe.published or self.count == 1:
            return shuffled_passes(self.count, step * size, size, self.seed)
        epoch, start = divmod(step, steps_per_epoch(self.count, size))
        return shuffled_passes(self.count, epoch * self.count, self.count, self.seed)[start * size :][:size]


@dataclass
class Record:
    step: int = 0
    seconds: float = 0
    curve: list[tuple[int, float, float | None]] = field(default_factory=list)  # step, loss, validation score
    score: float | None = None
    best_epoch: int = 0
    ended: bool = False
    diverged: bool = False


class Training:
    def __init__(self, network: Segmenter | Classifier, course: Course) -> None:
        self.network, self.course, self.recipe = network, course, course.recipe
        self.record = Record()
        self.steps_per_epoch = steps_per_epoch(course.count, self.recipe.batch_size)
        self._best: State = {}
        self._losses: list[Tensor] = []
        course.compute.place(network)
        self._forward = course.compute.compiled(network)
        kind = torch.optim.Adam if self.recipe.published else torch.optim.AdamW
        head = list(network.head.parameters()) if isinstance(network, Classifier) else []
        body = [each for each in network.parameters() if all(each is not other for other in head)]
        boost = self.recipe.head_boost if isinstance(self.recipe, ClassifierRecipe) else 1
        groups: list[dict[str, Any]] = [{"params": body, "boost": 1}, {"params": head, "boost": boost}]
        self._optimiser = kind(groups, weight_decay=self.recipe.weight_decay, fused=True)

    def step(self) -> None:
        recipe, step = self.recipe, self.record.step
        torch.manual_seed(np.random.SeedSequence([self.course.seed, step]).generate_state(1)[0])
        for group in self._optimiser.param_groups:
            share = 1 if recipe.published else one_cycle(step, recipe.steps)
            group["lr"] = recipe.learning_rate * share * group["boost"]
        pictures, targets = self.course.batch(step)
        parts = min(math.ceil(len(targets) / recipe.at_once), len(targets) // 2)
        total = pictures.new_zeros(())
        for some_pictures, some_targets in zip(pictures.tensor_split(parts), targets.tensor_split(parts), strict=True):
            with self.course.compute.autocast():
                logits = self._forward(some_pictures)
            loss = self.course.loss(logits.float(), some_targets) * (len(some_targets) / len(targets))
            loss.backward()
            total += loss.detach()
        if isinstance(recipe, ClassifierRecipe) and recipe.gradient_limit:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), recipe.gradient_limit)
        self._optimiser.step()
        self._optimiser.zero_grad()
        self._losses.append(total)  # Reading it now would make the host wait for a GPU.
        self.record.step += 1
        (self._after_published_step if recipe.published else self._after_quick_step)()

    def result(self) -> State:
        """The best epoch's weights by the published procedure, and the last step's by the quick one."""
        return self._best or self.network.state_dict()

    def state(self) -> dict[str, Any]:
        parts = {"network": self.network.state_dict(), "optimiser": self._optimiser.state_dict()}
        return parts | {"record": vars(self.record), "best": self._best, "losses": self._losses}

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self._optimiser.load_state_dict(state["optimiser"])
        self.record, self._best, self._losses = Record(**state["record"]), state["best"], state["losses"]

    def _after_quick_step(self) -> None:
        record = self.record
        record.ended = record.step == self.recipe.steps
        if record.ended or record.step % max(1, self.recipe.steps // CURVE_POINTS) == 0:
            record.score = self._add_point(validate=record.ended)

    def _after_published_step(self) -> None:
        record = self.record
        epoch, rest = divmod(record.step, self.steps_per_epoch)
        if rest:
            return
        score = self._add_point(validate=True)
        if score is not None and (record.score is None or score > record.score):
            record.score, record.best_epoch = score, epoch
            self._best = {key: tensor.clone() for key, tensor in self.network.state_dict().items()}
        record.ended |= epoch == self.recipe.epochs or 0 < self.recipe.patience <= epoch - record.best_epoch

    def _add_point(self, validate: bool) -> float | None:
        loss, score = torch.stack(self._losses).mean().item(), None
        self._losses = []
        if not math.isfinite(loss):
            self.record.ended = self.record.diverged = True
            return None
        if validate:
            score = self.course.validate(self.network.eval())
            self.network.train()
        self.record.curve.append((self.record.step, loss, score))
        return score


def steps_per_epoch(count: int, batch_size: int) -> int:
    """A last batch of one is dropped."""
    return max(1, math.ceil((count - 1) / batch_size))


def planned_steps(recipe: Recipe, count: int, epochs: int | None = None) -> int:
    if not recipe.published:
        return recipe.steps
    return min(epochs or recipe.epochs, recipe.epochs) * steps_per_epoch(count, recipe.batch_size)


def one_cycle(step: int, steps: int) -> float:
    """The share of the peak learning rate: a linear rise, then half a cosine down to nothing."""
    rise = max(1, round(WARM_UP_SHARE * steps))
    if step < rise:
        return (step + 1) / rise
    return float(1 + np.cos(np.pi * (step - rise + 1) / (steps - rise + 1))) / 2


def shuffled_passes(count: int, start: int, length: int, *seed: int) -> Integers:
    """A stretch of the endless sequence in which each pass has every one of `count` positions once."""
    first, last = start // count, (start + length - 1) // count
    passes = [np.random.default_rng([*seed, number]).permutation(count) for number in range(first, last + 1)]
    return np.concatenate(passes)[start - first * count :][:length]
