"""Where the networks run, and in which precision."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from pipeline.config.settings import ClassifierRecipe, Recipe
from pipeline.core.arrays import Pixels
from pipeline.core.problems import InputError, Problem
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION


@dataclass(frozen=True)
class Compute:
    device: torch.device
    bf16: bool
    compile: bool = False

    def __str__(self) -> str:
        return f"{self.device} in {self.precision}"

    @property
    def precision(self) -> str:
        return "bf16" if self.bf16 else "float32"

    @property
    def native_bf16_processor(self) -> bool:
        return self.bf16 and self.device.type == "cpu" and _has_native_bf16(self.device)

    @property
    def inference_batch(self) -> int:
        return 128 if self.device.type == "cuda" else 16

    @contextmanager
    def repeatable(self) -> Iterator[None]:
        """Deterministic algorithms. The caller gets back torch's settings and random state as they were."""
        flags: Any = torch.utils.deterministic
        was_on = torch.are_deterministic_algorithms_enabled()
        warned, filled = torch.is_deterministic_algorithms_warn_only_enabled(), flags.fill_uninitialized_memory
        cards = [self.device] if self.device.type == "cuda" else []
        if cards:  # cuBLAS reads it once, when it starts, so it cannot be put back.
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
        flags.fill_uninitialized_memory = False
        try:
            with torch.random.fork_rng(cards):
                yield
        finally:
            torch.use_deterministic_algorithms(was_on, warn_only=warned)
            flags.fill_uninitialized_memory = filled

    def compiled(self, network: torch.nn.Module) -> Callable[[torch.Tensor], torch.Tensor]:
        """On a GPU, with CUDA graphs."""
        if not self.compile:
            return network
        return torch.compile(network, mode="reduce-overhead" if self.device.type == "cuda" else None, dynamic=False)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def place(self, network: torch.nn.Module) -> None:
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def seed(self, seed: int) -> None:
        torch.manual_seed(seed)

    def hold(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(self.device)

    def batch(self, pictures: Pixels | torch.Tensor) -> torch.Tensor:
        """A stack of RGB pictures as floats from 0 to 1, channels-last in memory."""
        held = pictures if isinstance(pictures, torch.Tensor) else self.hold(pictures)
        return held.permute(0, 3, 1, 2) / 255


def choose_compute(device: str = "auto", precision: str = "auto", compile: bool = False) -> Compute:
    """CUDA if there is one, else the CPU; bf16 only where the hardware has it, since emulation is far slower."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    offered = ["cpu", *(["cuda", *cards] if cards else [])]
    if device not in offered:
        raise InputError(Problem("--device", f"this machine has no {device!r}", f"Use auto, {', '.join(offered)}"))
    chosen = torch.device(device)
    return Compute(chosen, bf16=precision == "auto" and _has_native_bf16(chosen), compile=compile)


@contextmanager
def memory_guard(recipe: Recipe) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise too_little_memory(recipe, "the GPU ran out of memory") from None


def too_little_memory(recipe: Recipe, what: str, fitting: int | None = None) -> InputError:
    task = CLASSIFICATION if isinstance(recipe, ClassifierRecipe) else SEGMENTATION
    cure = (
        f"Set settings.{task}.most_at_once = {max(3, fitting or recipe.at_once // 2)}, which adds up each batch's "
        "gradients in parts, or run fewer trials at once"
    )
    return InputError(Problem("settings", f"{what} for {recipe.at_once} photographs at {recipe.size} px", cure))


def _has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
