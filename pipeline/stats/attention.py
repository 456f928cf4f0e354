"""Whether a map lies on the disc, and whether it does so more than other photographs' maps would."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pipeline.core.arrays import Flags, Floats, Integers

FINE_PIXELS_PER_CELL = 64


@dataclass(frozen=True)
class Attention:
    """All None without a disc. An all-zero map is no map, not a map outside the disc, and has only the disc's values.

    The last two have a value for each cell, row by row, so that any other map can be laid on this disc.
    """

    peak_in_disc: bool | None = None
    mass_in_disc: float | None = None
    peak_chance: float | None = None
    disc_share: float | None = None
    cell_shares: Floats | None = None  # of each enlarged cell's mass, that lies on the disc
    centres_in_disc: Flags | None = None


def attention(cam: Floats, disc: Flags | None) -> Attention:
    """A coarse map can peak only at a cell's centre, so `peak_chance` is the share of those on the disc."""
    if disc is None:
        return Attention()
    rows, columns = (_centres(cells, side).astype(int) for cells, side in zip(cam.shape, disc.shape, strict=True))
    centres_in_disc = disc[np.ix_(rows, columns)].ravel()
    down, across = _interpolation(cam.shape, disc.shape)
    on_disc, everywhere = down @ disc @ across.T, np.outer(down.sum(axis=1), across.sum(axis=1))
    cell_shares = np.divide(on_disc, everywhere, out=np.zeros(cam.shape), where=everywhere > 0)
    of_disc = float(centres_in_disc.mean()), float(disc.mean()), cell_shares.astype(np.float32).ravel(), centres_in_disc
    if not cam.any():
        return Attention(None, None, *of_disc)
    mass = float((cam * on_disc).sum() / (cam * everywhere).sum())
    return Attention(bool(centres_in_disc[cam.argmax()]), mass, *of_disc)


def mass_by_cell(cams: Floats) -> Floats:
    """For maps of one shape: the share of each enlarged map's mass that comes from each cell, row by row."""
    shape = cams.shape[1:]
    down, across = _interpolation(shape, tuple(FINE_PIXELS_PER_CELL * cells for cells in shape))
    mass = (cams * np.outer(down.sum(axis=1), across.sum(axis=1))).reshape(len(cams), -1)
    return np.asarray(mass / mass.sum(axis=1, keepdims=True))


def peak_by_cell(cams: Floats) -> Floats:
    """For maps of one shape: 1 in each map's strongest cell and 0 in the rest, row by row."""
    cells = cams.reshape(len(cams), -1)
    return (np.arange(cells.shape[1]) == cells.argmax(axis=1)[:, None]).astype(float)


def excess_over_other_maps(maps: Floats, discs: Floats, patients: Integers) -> Floats:
    """Each photograph's part in how much more a map lies on its own disc than other patients' maps do.

    Both have a row for each photograph and a column for each cell. The part is (map − other patients' mean map) ·
    (disc − mean disc), so that the parts' spread allows for the error of both means. With one photograph a patient,
    their mean is exactly the mean over own pairs of map and disc less that over all other pairs.
    A lone patient has NaN.
    """
    codes = np.unique(patients, return_inverse=True)[1]
    if not codes.any():
        return np.full(len(maps), np.nan)
    by_patient = np.zeros((codes.max() + 1, maps.shape[1]))
    np.add.at(by_patient, codes, maps)
    others = (maps.sum(axis=0) - by_patient[codes]) / (len(maps) - np.bincount(codes)[codes])[:, None]
    parts = ((maps - others) * (discs - discs.mean(axis=0))).sum(axis=1)
    return np.asarray(parts.round(6))  # Maps are stored in single precision, whose rounding is no excess.


def enlarge(cam: Floats, shape: tuple[int, ...]) -> Floats:
    down, across = _interpolation(cam.shape, shape)
    return down.T @ cam @ across


@lru_cache(maxsize=32)
def _interpolation(grid: tuple[int, ...], shape: tuple[int, ...]) -> list[Floats]:
    """For each axis, each cell's weight in each pixel: linear between the cells' centres, and level beyond the last."""
    return [
        np.array([np.interp(np.arange(side), _centres(cells, side), alone) for alone in np.eye(cells)])
        for cells, side in zip(grid, shape, strict=True)
    ]


def _centres(cells: int, side: int) -> Floats:
    """The pixels on which ResNet's cells look: 0, 32, 64 and so on, since each strided layer keeps its first pixel.

    Plain resizing puts them at 16, 48, 80, and so moves every map half a cell down and to the right.
    """
    return np.arange(cells) * side / cells
