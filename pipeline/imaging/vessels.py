"""A photograph's vessel pattern: it survives resizing, recompression and brightening, and no two eyes share it."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from pipeline.core.arrays import Floats, Pixels

SIDE = 128
SKETCH_SIDE = 32
TILES_ACROSS = 4
MARGIN = 16
LEAST_SKETCH_LIKENESS = 0.55
LEAST_LIKENESS = 0.72  # In the public sets, different eyes reach 0.32 and two takes of one eye 0.70.
LEAST_STRENGTH = 8
MOST_CANDIDATES = 12
_ROWS_AT_ONCE = 1024

Pattern = NDArray[np.int8]


def vessel_pattern(photograph: Pixels) -> Pattern:
    """Thin dark lines, at the same strength in every part of the frame. JPEG keeps grey better than any one colour."""
    grey = cv2.cvtColor(photograph, cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = cv2.GaussianBlur(cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA), (0, 0), 0.7)
    lines = cv2.morphologyEx(small, cv2.MORPH_BLACKHAT, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9)))
    lines = lines - cv2.GaussianBlur(lines, (0, 0), 3)
    # Half a grey level in the divisor keeps the noise of a featureless patch faint.
    evened = lines / (np.sqrt(cv2.GaussianBlur(lines * lines, (0, 0), 8)) + 0.5)
    return (32 * evened[MARGIN:-MARGIN, MARGIN:-MARGIN]).clip(-127, 127).round().astype(np.int8)


def likeness(a: Pattern, b: Pattern) -> float:
    """The median correlation over tiles, so that shared dust, lettering or glare in a few of them proves nothing."""
    return float(np.median((_unit_rows(_tiles(a)) * _unit_rows(_tiles(b))).sum(axis=1)))


def has_few_vessels(pattern: Pattern) -> bool:
    """Whether its lines are so faint that saving it again could change them past recognition."""
    return bool(np.median(_tiles(pattern).std(axis=1)) < LEAST_STRENGTH)


def _tiles(pattern: Pattern) -> Pattern:
    side = len(pattern) // TILES_ACROSS
    return pattern.reshape(TILES_ACROSS, side, TILES_ACROSS, side).swapaxes(1, 2).reshape(TILES_ACROSS**2, -1)


def candidate_pairs(patterns: Sequence[Pattern]) -> Iterator[tuple[int, int]]:
    """Pairs of positions whose coarse sketches agree. `likeness` has the last word on each."""
    if len(patterns) < 2:
        return
    size = (SKETCH_SIDE, SKETCH_SIDE)
    sketches = _unit_rows(
        np.stack(
            [cv2.resize(pattern.astype(np.float32), size, interpolation=cv2.INTER_AREA).ravel() for pattern in patterns]
        )
    )
    for start in range(0, len(patterns), _ROWS_AT_ONCE):
        alike = sketches[start : start + _ROWS_AT_ONCE] @ sketches[start:].T
        for offset, row in enumerate(alike):
            later = offset + 1 + np.flatnonzero(row[offset + 1 :] > LEAST_SKETCH_LIKENESS)
            for other in later[np.argsort(-row[later])[:MOST_CANDIDATES]]:
                yield start + offset, start + int(other)


def _unit_rows(rows: NDArray[np.number]) -> Floats:
    centred = rows.astype(np.float32)
    centred -= centred.mean(axis=1, keepdims=True)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6
    return centred
