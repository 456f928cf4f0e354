"""A photograph's vessel pattern: it survives resizing, recompression and brightening, and no two eyes share it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Protocol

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


class PatternLike(Protocol):
    """A pattern, or what reads one from a file when it is needed."""

    def __array__(self) -> Pattern: ...


def vessel_pattern(photograph: Pixels) -> Pattern:
    """Thin dark lines, at the same strength in every part of the frame. JPEG keeps grey better than any one colour."""
    grey = cv2.cvtColor(photograph, cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = cv2.GaussianBlur(cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA), (0, 0), 0.7)
    lines = cv2.morphologyEx(small, cv2.MORPH_BLACKHAT, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9)))
    lines = lines - cv2.GaussianBlur(lines, (0, 0), 3)
    # Half a grey level in the divisor keeps the noise of a featureless patch faint.
    evened = lines / (np.sqrt(cv2.GaussianBlur(lines * lines, (0, 0), 8)) + 0.5)
    return (32 * evened[MARGIN:-MARGIN, MARGIN:-MARGIN]).clip(-127, 127).round().astype(np.int8)


def likeness(a: PatternLike, b: PatternLike) -> float:
    """The median correlation over tiles, so that shared dust, lettering or glare in a few of them proves nothing."""
    return float(np.median((_unit_rows(_tiles(a)) * _unit_rows(_tiles(b))).sum(axis=1)))


def has_few_vessels(pattern: Pattern) -> bool:
    """Whether its lines are so faint that saving it again could change them past recognition."""
    return bool(np.median(_tiles(pattern).std(axis=1)) < LEAST_STRENGTH)


def _tiles(given: PatternLike) -> Pattern:
    pattern = np.asarray(given)
    side = len(pattern) // TILES_ACROSS
    return pattern.reshape(TILES_ACROSS, side, TILES_ACROSS, side).swapaxes(1, 2).reshape(TILES_ACROSS**2, -1)


def candidate_pairs(patterns: Sequence[PatternLike]) -> Iterator[tuple[int, int]]:
    """Pairs of positions whose coarse sketches agree. `likeness` has the last word on each.

    Every pair is compared, a tile at a time, so that memory grows only by a sketch for each pattern.
    """
    sketches = np.empty((len(patterns), SKETCH_SIDE**2), np.int8)
    for sketch, pattern in zip(sketches, patterns, strict=True):
        coarse = cv2.resize(np.asarray(pattern, np.float32), (SKETCH_SIDE, SKETCH_SIDE), interpolation=cv2.INTER_AREA)
        sketch[:] = np.rint(coarse.ravel() * (127 / (np.abs(coarse).max() + 1e-6)))
    for start in range(0, len(patterns), _ROWS_AT_ONCE):
        rows = _unit_rows(sketches[start : start + _ROWS_AT_ONCE])
        closest: dict[int, list[tuple[float, int]]] = defaultdict(list)  # by row: likeness, and the other's position
        for others in range(start, len(patterns), _ROWS_AT_ONCE):
            alike = rows @ _unit_rows(sketches[others : others + _ROWS_AT_ONCE]).T
            alike = np.triu(alike, 1) if others == start else alike
            for row in np.flatnonzero(alike.max(axis=1) > LEAST_SKETCH_LIKENESS).tolist():
                columns = np.flatnonzero(alike[row] > LEAST_SKETCH_LIKENESS)
                columns = columns[np.argsort(-alike[row, columns])[:MOST_CANDIDATES]]
                found = zip(alike[row, columns].tolist(), (others + columns).tolist(), strict=True)
                closest[row] = sorted([*closest[row], *found], reverse=True)[:MOST_CANDIDATES]
        yield from ((start + row, other) for row in sorted(closest) for _, other in closest[row])


def _unit_rows(rows: NDArray[np.number]) -> Floats:
    centred = rows.astype(np.float32)
    centred -= centred.mean(axis=1, keepdims=True)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6
    return centred
