"""Where the networks run, and in which precision."""

import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from pipeline.config.settings import ClassifierRecipe, Recipe, SegmenterRecipe
from pipeline.core.arrays import Pixels
from pipeline.core.problems import InputError, Notice, Problem
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION
from pipeline.core.warning_kinds import Kind
from pipeline.learning.repeatability import deterministic_algorithms, without_tf32

LEAST_DRIVER = {"12": "525", "13": "580"}  # by the major version of CUDA
MOST_PINNED_BYTES = 2**27  # torch never returns pinned memory, so a whole training set is copied without it
_OUT_OF_MEMORY = re.compile(
    r"MPS backend out of memory|Invalid buffer size|CUDA (error: |failure 2: )?out of memory"
    r"|CU(BLAS|DNN)_STATUS_\w*ALLOC\w*_FAILED"
)


@dataclass(frozen=True)
class Compute:
    device: torch.device
    bf16: bool
    compile: bool = False
    notices: tuple[Notice, ...] = ()  # why a GPU that is there is not used

    def __str__(self) -> str:
        return f"{self.device} in {self.precision}"

    @property
    def precision(self) -> str:
        return "bf16" if self.bf16 else "float32"

    @property
    def on_gpu(self) -> bool:
        return self.device.type in ("cuda", "mps")

    @property
    def inference_batch(self) -> int:
        return 128 if self.device.type == "cuda" else 16

    def suited_to(self, recipe: Recipe) -> Self:
        """The disc finder's narrow convolutions are slower in bf16, and its verdicts must not hang on the machine."""
        return replace(self, bf16=False) if isinstance(recipe, SegmenterRecipe) and recipe.network == "finder" else self

    @contextmanager
    def repeatable(self, strict: bool = False) -> Iterator[None]:
        """Deterministic algorithms, and float32 that is no TF32. The caller gets back torch's state as it was.

        Training is `strict`: an operator without a deterministic algorithm raises. A user's model may need one, as
        Grad-CAM through adaptive pooling does on CUDA, and so may anything on a Mac's GPU.
        """
        if self.device.type == "cuda":  # cuBLAS reads it once, when it starts, so it cannot be put back.
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        gpus, kind = ([self.device], self.device.type) if self.on_gpu else ([], "cuda")
        try:
            with (
                deterministic_algorithms(strict and self.device.type != "mps"),
                without_tf32(),
                torch.random.fork_rng(gpus, device_type=kind),
            ):
                yield
        except RuntimeError as error:
            if strict or not is_out_of_memory(error):  # `memory_guard` says what to change in a training.
                raise
            raise GpuOutOfMemory.on_device() from None

    def compiled(self, network: torch.nn.Module, in_parts: bool = False) -> Callable[[torch.Tensor], torch.Tensor]:
        """On a GPU with CUDA graphs, unless a batch goes `in_parts`: each would overwrite the last one's gradients."""
        if not self.compile:
            return network
        torch.compiler.reset()  # Or the ninth trial would pass torch's limit on recompilations.
        graphs = self.device.type == "cuda" and not in_parts
        return torch.compile(network, mode="reduce-overhead" if graphs else None, dynamic=False)

    def release_memory(self) -> None:
        """Torch keeps a GPU's freed memory for itself, where Ray's workers may need it."""
        if self.device.type == "cuda":
            torch.cuda.empty_cache()
        elif self.device.type == "mps":
            torch.mps.empty_cache()

    def synchronise(self) -> None:
        """Wait until a GPU has done the work that it was given, as before reading a clock."""
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        elif self.device.type == "mps":
            torch.mps.synchronize()

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type if self.bf16 else "cpu", torch.bfloat16, enabled=self.bf16)

    def place(self, network: torch.nn.Module) -> None:
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def seed(self, seed: int) -> None:
        torch.manual_seed(seed)

    def hold(self, array: np.ndarray) -> torch.Tensor:
        return to_device(array, self.device)

    def batch(self, pictures: Pixels | torch.Tensor) -> torch.Tensor:
        """A stack of RGB pictures as floats from 0 to 1, channels-last in memory."""
        held = pictures if isinstance(pictures, torch.Tensor) else self.hold(pictures)
        return held.permute(0, 3, 1, 2) / 255


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """A batch goes to a card from pinned memory, so that the host need not wait for the work before it.

    A copy to a Mac's GPU does wait: one that did not could read the array after it has been freed.
    """
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    if device.type == "cuda" and array.nbytes <= MOST_PINNED_BYTES:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def choose_compute(device: str = "auto", precision: str = "auto", compile: bool = False) -> Compute:
    """CUDA, else Apple's GPU, else the CPU; bf16 only where the hardware has it, since emulation is far slower."""
    obstacle = None if device == "cpu" else _why_no_cuda(device)
    usable = not obstacle and device != "cpu" and torch.cuda.is_available()  # A card can be counted, yet not start.
    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if usable else []
    offered = [*(["cuda"] if cards else []), *(["mps"] if torch.backends.mps.is_available() else []), "cpu", *cards]
    if device not in ("auto", *offered):
        what = obstacle if obstacle and device.startswith("cuda") else f"this machine has no {device!r}"
        raise InputError(Problem("--device", what, f"Use auto, {', '.join(offered)}"))
    chosen = torch.device(offered[0] if device == "auto" else device)
    notices = (Notice(f"The GPU is not used: {obstacle}.", kind=Kind.DEVICE),) if obstacle else ()
    return Compute(chosen, precision == "auto" and _has_native_bf16(chosen), compile, notices)


def _why_no_cuda(device: str) -> str | None:
    """For an NVIDIA card that is there, and is too old for this build of torch."""
    if torch.version.cuda is None:
        return None
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        usable = torch.cuda.is_available()
        cards = [
            index
            for index in range(torch.cuda.device_count())
            if usable and device in ("auto", "cuda", f"cuda:{index}")
        ]
        capability = torch.cuda.get_device_capability(cards[0]) if cards else None
    built = [
        int(number) for architecture in torch.cuda.get_arch_list() for number in re.findall(r"sm_(\d+)", architecture)
    ]
    least = divmod(min(built, default=0), 10)
    if capability and capability < least:
        found = "this one has {}.{}".format(*capability)
    elif not usable and any("driver" in str(warning.message) and "too old" in str(warning.message) for warning in said):
        found = "this driver is older"
    else:
        return None
    driver = LEAST_DRIVER.get(torch.version.cuda.partition(".")[0], f"for CUDA {torch.version.cuda}")
    return (
        f"this build of torch needs a GPU of compute capability {least[0]}.{least[1]} and NVIDIA's driver {driver}, or "
        f"later, and {found}. A build for an older CUDA, from pytorch.org, may run on it"
    )


class GpuOutOfMemory(InputError):
    """Outside a training. It is no fault of a model or of a picture."""

    @classmethod
    def on_device(cls) -> Self:
        fix = "Close other programs that use it, or give --device cpu"
        return cls(Problem("--device", "the GPU ran out of memory", fix))


def is_out_of_memory(error: Exception) -> bool:
    """Only torch's allocator for CUDA raises OutOfMemoryError. The others are known by their messages."""
    return isinstance(error, torch.OutOfMemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


@contextmanager
def memory_guard(recipe: Recipe) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise too_little_memory(recipe, "the GPU ran out of memory") from None


def too_little_memory(recipe: Recipe, what: str, fitting: int | None = None) -> InputError:
    task = CLASSIFICATION if isinstance(recipe, ClassifierRecipe) else SEGMENTATION
    fix = (
        f"Set settings.{task}.most_at_once = {max(3, fitting or recipe.at_once // 2)}, which adds up each batch's "
        "gradients in parts, or run fewer trials at once"
    )
    return InputError(Problem("settings", f"{what} for {recipe.at_once} photographs at {recipe.size} px", fix))


def _has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
