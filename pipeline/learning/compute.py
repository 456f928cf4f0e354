"""Where the networks run, and in which precision."""

import ctypes
import os
import platform
from dataclasses import dataclass

import torch

from pipeline.arrays import Pixels
from pipeline.problems import InputError, Problem


@dataclass(frozen=True)
class Compute:
    device: torch.device
    bf16: bool

    def __str__(self) -> str:
        return f"{self.device} in {self.precision}"

    @property
    def precision(self) -> str:
        return "bf16" if self.bf16 else "float32"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def place(self, network: torch.nn.Module) -> None:
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def batch(self, pictures: Pixels) -> torch.Tensor:
        """A stack of RGB pictures as floats from 0 to 1, channels-last in memory."""
        return torch.tensor(pictures, device=self.device).permute(0, 3, 1, 2) / 255


def choose_compute(device: str = "auto", precision: str = "auto") -> Compute:
    """CUDA if there is one, else the CPU; bf16 only where the hardware has it, since emulation is far slower."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    offered = ["cpu", *(["cuda", *cards] if cards else [])]
    if device not in offered:
        raise InputError(Problem("--device", f"this machine has no {device!r}", f"Use auto, {', '.join(offered)}"))
    chosen = torch.device(device)
    _make_repeatable()
    _reuse_freed_memory()
    return Compute(chosen, bf16=precision == "auto" and _has_native_bf16(chosen))


def _has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def _make_repeatable() -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]


def _reuse_freed_memory() -> None:
    """glibc maps and unmaps every large tensor anew, and the page faults take up to a third of a training step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)
