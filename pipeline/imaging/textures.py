"""Smooth noise, to paint with."""

import cv2
import numpy as np

from pipeline.core.arrays import Floats


def texture(random: np.random.Generator, cells: float, side: int) -> Floats:
    """A random texture with about `cells` bumps across, and a standard deviation near 1."""
    count = int(np.clip(cells, 2, side))
    noise = random.standard_normal((count, count), np.float32)
    return np.asarray(cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC), np.float32)
