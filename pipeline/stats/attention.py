"""Whether a Grad-CAM map lies on the disc, beside what a map that ignores the photograph would give."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from pipeline.arrays import Flags, Floats


@dataclass(frozen=True)
class Attention:
    """All None without a disc. An all-zero map is no map, not a map outside the disc, and has only the chances."""

    peak_in_disc: bool | None = None
    mass_in_disc: float | None = None
    peak_chance: float | None = None
    disc_share: float | None = None


def attention(cam: Floats, disc: Flags | None) -> Attention:
    """A coarse map can peak only at the middle of a cell, so chance for the peak is the share of those on the disc."""
    if disc is None:
        return Attention()
    rows, columns = (
        ((np.arange(cells) + 0.5) * side / cells).astype(int) for cells, side in zip(cam.shape, disc.shape, strict=True)
    )
    cell_on_disc = disc[np.ix_(rows, columns)]
    peak_chance, disc_share = float(cell_on_disc.mean()), float(disc.mean())
    if not cam.any():
        return Attention(None, None, peak_chance, disc_share)
    enlarged = enlarge(cam, disc.shape)
    mass = float(enlarged[disc].sum() / enlarged.sum())
    return Attention(bool(cell_on_disc.flat[cam.argmax()]), mass, peak_chance, disc_share)


def enlarge(cam: Floats, shape: tuple[int, ...]) -> Floats:
    """Bilinear, with each value at the middle of its cell."""
    return ndimage.zoom(cam.astype(float), np.divide(shape[:2], cam.shape), order=1, mode="nearest", grid_mode=True)
