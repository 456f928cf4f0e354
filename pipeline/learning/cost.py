"""Time a few training steps on noise."""

import time
from dataclasses import dataclass

import psutil
import torch
from torch import Tensor

from pipeline.config.settings import Recipe
from pipeline.learning.augmentation import degrade
from pipeline.learning.compute import Compute, memory_guard
from pipeline.learning.networks import network_for
from pipeline.learning.training import Training, TrainingTask

COPIES_OF_WEIGHTS = 8  # their gradients, Adam's two moments, the best epoch's, and a checkpoint on its way to disk
PROCESSOR_PIXELS = 16 * 128**2


@dataclass(frozen=True)
class Cost:
    seconds: float  # for each picture
    fixed_bytes: int
    bytes_each: int

    def memory(self, pictures: int) -> int:
        return self.fixed_bytes + pictures * self.bytes_each

    def fitting(self, memory: float) -> int:
        return int((memory - self.fixed_bytes) / self.bytes_each)


class _Noise(TrainingTask):
    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        pictures = torch.rand(self.count, 3, self.recipe.size, self.recipe.size, device=self.compute.device)
        return degrade(pictures, self.recipe), pictures

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return logits.square().mean()

    def validate(self, network: object) -> None:
        return None


def measured_batch(recipe: Recipe, compute: Compute) -> int:
    """A GPU's pace depends on the batch. A processor's hardly does, so a large batch is not waited for."""
    enough = max(2, PROCESSOR_PIXELS // recipe.size**2)
    return recipe.at_once if compute.on_gpu else min(recipe.at_once, enough)


def measure_cost(recipe: Recipe, batch: int, compute: Compute) -> Cost:
    saved: dict[int, int] = {}  # the bytes of each activation, by its address

    def note(tensor: Tensor) -> Tensor:
        if tensor.dim() and (len(tensor) == batch or (tensor.dim() == 2 and not tensor.shape[0] % batch)):
            saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    recipe = recipe.changed(steps=10**6, epochs=10**6, patience=0, most_at_once=None)
    with memory_guard(recipe):
        training = Training(network_for(recipe), _Noise(recipe, batch, Compute(compute.device, compute.bf16), 0))
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            training.step()
        times = []
        for _ in range(10 if compute.on_gpu else 2):
            compute.synchronise()
            started = time.perf_counter()
            training.step()
            compute.synchronise()
            times.append(time.perf_counter() - started)
    weights = {parameter.untyped_storage().data_ptr(): parameter.nbytes for parameter in training.network.parameters()}
    activations = sum(size for place, size in saved.items() if place not in weights)
    # The backward pass needs about a third as much again.
    return Cost(min(times) / batch, COPIES_OF_WEIGHTS * sum(weights.values()), int(4 / 3 * activations / batch))


def memory_available(compute: Compute) -> int:
    if compute.device.type == "cuda":
        return torch.cuda.get_device_properties(compute.device).total_memory
    if compute.device.type == "mps":
        return int(torch.mps.recommended_max_memory())
    return psutil.virtual_memory().total
