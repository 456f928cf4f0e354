"""What every check has: drawn eyes, a comparison with the processor, and a timing beside plain PyTorch."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import nn
from torchvision import models

from benchmarks.contenders import disc_crop, drawn_eyes
from pipeline.core.arrays import Pixels
from pipeline.datasets.demo.cameras import Shot
from pipeline.learning.compute import Compute

PROCESSOR = Compute(torch.device("cpu"), bf16=False)
FLOAT32_TOLERANCE, BF16_TOLERANCE = 1e-3, 0.15  # of the largest value
PLAIN_BATCH = 32

Outputs = Callable[[Compute], Sequence[np.ndarray]]


class NotChecked(Exception):
    """The check cannot run on this machine. The argument says why."""


class Failed(Exception):
    """The argument says what went wrong."""


@dataclass(frozen=True)
class Scale:
    """How much work the checks do."""

    eyes: int = 8  # that are compared with the processor
    timed: int = 512  # pictures in one timed round
    rounds: int = 3  # after one to warm up
    size: int | None = None  # of every random network's input, in place of its usual one
    loaders: int = 2
    transformer: str = "vit_small_patch14_dinov2"
    users_architecture: str = "resnet18"
    users_network: Callable[[], nn.Module] = lambda: models.resnet18(num_classes=2)

    @classmethod
    def for_device(cls, compute: Compute) -> Self:
        return cls() if compute.device.type == "cuda" else cls(timed=64 if compute.on_gpu else 16, rounds=1)


@dataclass(frozen=True)
class Finding:
    difference: float | None = None  # from the processor's result, in float32
    in_bf16: float | None = None
    plain_rate: float | None = None  # pictures a second
    rate: float | None = None
    note: str = ""


@dataclass(frozen=True)
class Bench:
    """The device under test, and the folder for the checks' files."""

    compute: Compute
    scale: Scale
    folder: Path

    @cached_property
    def eyes(self) -> list[Shot]:
        return drawn_eyes(self.scale.eyes)

    @property
    def in_float32(self) -> Compute:
        return replace(self.compute, bf16=False)

    def crops(self, size: int, count: int | None = None) -> Pixels:
        crops = np.stack([disc_crop(eye, size) for eye in self.eyes])
        return crops[np.arange(count or len(crops)) % len(crops)]

    def compared(self, outputs: Outputs, tolerance: float = FLOAT32_TOLERANCE, bf16: bool = False) -> Finding:
        """With `bf16`, also in that precision if the device has it."""

        def on(compute: Compute) -> Sequence[np.ndarray]:
            with compute.repeatable():
                return outputs(compute)

        expected = on(PROCESSOR)
        exact = difference(on(self.in_float32), expected, tolerance)
        coarse = difference(on(self.compute), expected, BF16_TOLERANCE) if bf16 and self.compute.bf16 else None
        return Finding(exact, coarse)

    def timed(
        self, finding: Finding, ours: Callable[[], object], plain: Callable[[], object] | None, count: int = 0
    ) -> Finding:
        """Plain PyTorch has torch's defaults, TF32 included, and cuDNN's autotuner."""
        count = count or self.scale.timed
        with self.compute.repeatable():
            rate = count / self._seconds(ours)
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            return replace(finding, rate=rate, plain_rate=plain and count / self._seconds(plain))

    def _seconds(self, work: Callable[[], object]) -> float:
        seconds = []
        for _ in range(1 + self.scale.rounds):
            self.compute.synchronise()
            started = time.perf_counter()
            work()
            self.compute.synchronise()
            seconds.append(time.perf_counter() - started)
        return float(np.median(seconds[1:]))

    def plain_inference(self, network: nn.Module, pictures: Pixels) -> Callable[[], object]:
        """From the same pixels in memory as ours, to outputs on the host."""
        device = self.compute.device
        network = network.eval().to(device)

        @torch.no_grad()
        def work() -> object:
            batches = torch.from_numpy(pictures).permute(0, 3, 1, 2).split(PLAIN_BATCH)
            return [network(batch.to(device).contiguous() / 255).cpu() for batch in batches]

        return work


def difference(found: Sequence[np.ndarray], expected: Sequence[np.ndarray], tolerance: float) -> float:
    """The largest difference in any of the arrays, over that array's largest value. Raises if it is too large."""
    shares = []
    for array, reference in zip(found, expected, strict=True):
        if np.shape(array) != np.shape(reference) or not np.any(reference):
            raise Failed("an output has another shape than the processor's, or is all zero")
        shares.append(np.abs(np.subtract(array, reference)).max() / np.abs(reference).max())
    if not (largest := float(np.max(shares))) <= tolerance:
        raise Failed(f"it differs by {largest:.1e}, where {tolerance:.0e} passes")
    return largest


def require_packages(*names: str) -> None:
    if missing := [name for name in names if not find_spec(name)]:
        raise NotChecked(f"{missing[0]} is not installed")
