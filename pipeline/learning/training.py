"""The training loop that every network shares. Each step's random numbers follow from the seed and the step alone,
so a training that is stopped and taken up again ends with the very same weights."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.config.settings import ClassifierRecipe, Recipe
from pipeline.core.arrays import Integers
from pipeline.learning.compute import Compute
from pipeline.learning.networks import Classifier, Segmenter, State
from pipeline.learning.procedures import procedure_of


class TrainingTask(ABC):
    """A network's batches, its loss and its validation score."""

    def __init__(self, recipe: Recipe, count: int, compute: Compute, seed: int) -> None:
        self.recipe, self.count, self.compute, self.seed = recipe, count, compute.suited_to(recipe), seed
        self.procedure = procedure_of(recipe)

    @abstractmethod
    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """Augmented pictures and their targets."""

    @abstractmethod
    def loss(self, logits: Tensor, targets: Tensor) -> Tensor: ...

    @abstractmethod
    def validate(self, network: Any) -> float | None:
        """Higher is better."""

    def chosen(self, step: int) -> Integers:
        """The positions of a step's training photographs."""
        return self.procedure.batch(step, self.count, self.seed)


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
    def __init__(self, network: Segmenter | Classifier, task: TrainingTask) -> None:
        self.network, self.task, self.recipe = network, task, task.recipe
        self.record = Record()
        self._best: State = {}
        self._losses: list[Tensor] = []
        task.compute.place(network)
        self._forward = task.compute.compiled(network, self.recipe.at_once < self.recipe.batch_size)
        head = list(network.head.parameters()) if isinstance(network, Classifier) else []
        body = [parameter for parameter in network.parameters() if all(parameter is not other for other in head)]
        boost = self.recipe.head_boost if isinstance(self.recipe, ClassifierRecipe) else 1
        groups: list[dict[str, Any]] = [{"params": body, "boost": 1}, {"params": head, "boost": boost}]
        self._optimiser = task.procedure.optimiser(groups, weight_decay=self.recipe.weight_decay, fused=True)

    def step(self) -> None:
        recipe, step = self.recipe, self.record.step
        torch.manual_seed(np.random.SeedSequence([self.task.seed, step]).generate_state(1)[0])
        for group in self._optimiser.param_groups:
            group["lr"] = self.task.procedure.learning_rate(step) * group["boost"]
        pictures, targets = self.task.batch(step)
        parts = min(math.ceil(len(targets) / recipe.at_once), len(targets) // 2)
        total = pictures.new_zeros(())
        for some_pictures, some_targets in zip(pictures.tensor_split(parts), targets.tensor_split(parts), strict=True):
            with self.task.compute.autocast():
                logits = self._forward(some_pictures)
            loss = self.task.loss(logits.float(), some_targets) * (len(some_targets) / len(targets))
            loss.backward()
            total += loss.detach()
        if isinstance(recipe, ClassifierRecipe) and recipe.gradient_limit:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), recipe.gradient_limit)
        self._optimiser.step()
        self._optimiser.zero_grad()
        self._losses.append(total)  # Reading it now would make the host wait for a GPU.
        self.record.step += 1
        self._review()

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

    def _review(self) -> None:
        """At each point of the curve: validates, keeps the best epoch, and decides whether training has ended."""
        record, procedure, count = self.record, self.task.procedure, self.task.count
        point, rest = divmod(record.step, procedure.steps_between_points(count))
        last = record.step == procedure.steps(count)
        if rest and not last:
            return
        score = self._add_point(validate=last or procedure.by_epochs)
        record.ended |= last
        if not procedure.by_epochs:
            record.score = score
            return
        if score is not None and (record.score is None or score > record.score):
            record.score, record.best_epoch = score, point
            self._best = {key: tensor.clone() for key, tensor in self.network.state_dict().items()}
        record.ended |= 0 < self.recipe.patience <= point - record.best_epoch

    def _add_point(self, validate: bool) -> float | None:
        loss, score = torch.stack(self._losses).mean().item(), None
        self._losses = []
        if not math.isfinite(loss):
            self.record.ended = self.record.diverged = True
            return None
        if validate:
            score = self.task.validate(self.network.eval())
            self.network.train()
        self.record.curve.append((self.record.step, loss, score))
        return score
