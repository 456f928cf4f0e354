"""Pictures of more than eight bits a channel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.core.arrays import Pixels

DEPTHS = (8, 10, 12, 14, 16)


def to_eight_bits(values: NDArray[Any]) -> Pixels:
    """By the least depth that holds the brightest pixel, since cameras put 8 to 14 bits in a 16-bit file."""
    values = np.nan_to_num(values)
    if values.dtype.kind == "f" and values.max() < 2:  # From 0 to 1, give or take what resampling adds.
        return (values.clip(0, 1) * 255).round().astype(np.uint8)
    whole = values.clip(0).astype(np.uint32).clip(max=2**16 - 1)
    depth = next(bits for bits in DEPTHS if whole.max() < 2**bits)
    return (whole >> (depth - 8)).astype(np.uint8)
