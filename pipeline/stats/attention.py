"""Whether a Grad-CAM map lies on the disc, beside what a map that ignores the photograph would give."""

from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Flags, Floats


@dataclass(frozen=True)
class Attention:
    """All None without a disc. An all-zero map is no map, not a map outside the disc, and has only the chances."""

    peak_in_disc: bool | None = None
    mass_in_disc: float | None = None
    peak_chance: float | None = None
    disc_share: float | None = None


def attention(cam: Floats, disc: Flags | None) -> Attention:
    """A coarse map can peak only at a cell's centre, so chance for the peak is the share of those on the disc."""
    if disc is None:
        return Attention()
    rows, columns = (_centres(cells, side).astype(int) for cells, side in zip(cam.shape, disc.shape, strict=True))
    cell_on_disc = disc[np.ix_(rows, columns)]
    peak_chance, disc_share = float(cell_on_disc.mean()), float(disc.mean())
    if not cam.any():
        return Attention(None, None, peak_chance, disc_share)
    enlarged = enlarge(cam, disc.shape)
    mass = float(enlarged[disc].sum() / enlarged.sum())
    return Attention(bool(cell_on_disc.flat[cam.argmax()]), mass, peak_chance, disc_share)


def enlarge(cam: Floats, shape: tuple[int, ...]) -> Floats:
    """Bilinear between the cells' centres, and level beyond the last."""
    down, across = (
        np.array([np.interp(np.arange(side), _centres(cells, side), alone) for alone in np.eye(cells)])
        for cells, side in zip(cam.shape, shape, strict=True)
    )
    return down.T @ cam @ across


def _centres(cells: int, side: int) -> Floats:
    """The pixels on which ResNet's cells look: 0, 32, 64 and so on, since each strided layer keeps its first pixel.

    Plain resizing puts them at 16, 48, 80, and so moves every map half a cell down and to the right.
    """
    return np.arange(cells) * side / cells
