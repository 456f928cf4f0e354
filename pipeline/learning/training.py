"""The training loop that both networks share."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from pipeline.arrays import Integers
from pipeline.problems import InputError, Problem
from pipeline.settings import Recipe

WARM_UP_SHARE = 0.15
CURVE_POINTS = 20

Tick = Callable[[], None]


@dataclass(frozen=True)
class History:
    losses: list[tuple[int, float]]  # the step, and the mean training loss since the previous point
    seconds: float


def fit(network: torch.nn.Module, next_loss: Callable[[], torch.Tensor], recipe: Recipe, tick: Tick) -> History:
    """Adam over one cycle of the learning rate. The last step's weights are the model: no checkpoint is picked."""
    started = time.perf_counter()
    optimiser = torch.optim.AdamW(
        network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: one_cycle(step, recipe.steps))
    every = max(1, recipe.steps // CURVE_POINTS)
    losses: list[tuple[int, float]] = []
    recent: list[torch.Tensor] = []
    network.train()
    for step in range(1, recipe.steps + 1):
        loss = next_loss()
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        recent.append(loss.detach())
        if step % every == 0 or step == recipe.steps:
            losses.append((step, torch.stack(recent).mean().item()))
            recent.clear()
            if not np.isfinite(losses[-1][1]):
                raise InputError(Problem("settings", f"training diverged by step {step}", "Lower the learning_rate"))
        tick()
    network.eval()
    return History(losses, time.perf_counter() - started)


def one_cycle(step: int, steps: int) -> float:
    """The share of the peak learning rate: a linear rise, then half a cosine down to nothing."""
    rise = max(1, round(WARM_UP_SHARE * steps))
    if step < rise:
        return (step + 1) / rise
    return float(1 + np.cos(np.pi * (step - rise + 1) / (steps - rise + 1))) / 2


def endless(indices: Integers, random: np.random.Generator) -> Iterator[int]:
    """Shuffled passes, back to back. Every batch is full, so DeepLab's pooling branch never meets a batch of one."""
    while True:
        yield from random.permutation(indices).tolist()


def seeded(seed: int) -> np.random.Generator:
    torch.manual_seed(seed)
    return np.random.default_rng(seed)
