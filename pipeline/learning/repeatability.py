"""The switches of torch that decide whether a network gives the same numbers twice, and on every machine."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

Setting = TypeVar("Setting")


@contextmanager
def deterministic_algorithms(strict: bool) -> Iterator[None]:
    """An operator that has no deterministic algorithm raises if `strict`, and otherwise runs as it is."""
    flags: Any = torch.utils.deterministic
    was_on, warned = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    filled = flags.fill_uninitialized_memory
    # The first also sets the compiler's mode, which only training uses, and imports the compiler to do so.
    switch = torch.use_deterministic_algorithms if strict else _set_mode
    switch(True, warn_only=not strict)
    flags.fill_uninitialized_memory = False
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*(have a deterministic implementation|non-deterministic algorithm)")
            yield
    finally:
        switch(was_on, warn_only=warned)
        flags.fill_uninitialized_memory = filled


def _set_mode(mode: bool, *, warn_only: bool = False) -> None:
    torch.set_deterministic_debug_mode(("warn" if warn_only else "error") if mode else "default")


@contextmanager
def without_tf32() -> Iterator[None]:
    """Whole float32 in convolutions and matrix products.

    torch has an older switch for each backend and a newer one for each operator. Reading the older raises unless all
    agree, and a user's model may read it, as `cudnn.flags()` does. So both are set, the older first.
    """
    backends: Any = torch.backends
    operators = backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul
    precisions = [operator.fp32_precision for operator in operators]
    in_cudnn = _read(lambda: backends.cudnn.allow_tf32, default=True)
    in_products = _read(torch.get_float32_matmul_precision, default="highest")

    def switch(cudnn: bool, products: str, by_operator: list[str]) -> None:
        backends.cudnn.allow_tf32 = cudnn
        torch.set_float32_matmul_precision(products)
        for operator, precision in zip(operators, by_operator, strict=True):
            operator.fp32_precision = precision

    switch(False, "highest", ["ieee"] * len(operators))
    try:
        yield
    finally:
        switch(in_cudnn, in_products, precisions)


def _read(switch: Callable[[], Setting], default: Setting) -> Setting:
    try:
        return switch()
    except RuntimeError:  # The caller has set only the newer switches.
        return default
