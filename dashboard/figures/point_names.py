"""Where to write the name of each point of a plot, so that it covers no other point or name."""

from collections.abc import Sequence

import numpy as np

from pipeline.core.arrays import Floats

# As shares of the plot's side, where it is drawn smallest.
LETTER_WIDTH = 0.024
LINE_HEIGHT = 0.042
MARKER_RADIUS = 0.02
_DIRECTIONS = {
    "bottom right": (1, -1),
    "top right": (1, 1),
    "middle right": (1, 0),
    "bottom center": (0, -1),
    "top center": (0, 1),
    "bottom left": (-1, -1),
    "top left": (-1, 1),
}


def name_positions(names: Sequence[str], points: Floats) -> list[str]:
    """Plotly's `textposition` for each point, whose x and y are shares of the plot's side."""
    taken = [(point, np.full(2, MARKER_RADIUS)) for point in points]
    positions = []
    for name, point in zip(names, points, strict=True):
        half_size = np.array([LETTER_WIDTH * len(name), LINE_HEIGHT]) / 2
        centres = {position: point + (half_size + MARKER_RADIUS) * way for position, way in _DIRECTIONS.items()}
        hidden = {position: _hidden_area(centre, half_size, taken) for position, centre in centres.items()}
        positions.append(min(hidden, key=hidden.__getitem__))
        taken.append((centres[positions[-1]], half_size))
    return positions


def _hidden_area(centre: Floats, half_size: Floats, taken: Sequence[tuple[Floats, Floats]]) -> float:
    """How much of a box lies outside the plot or over other boxes. Each box is a centre and half of its size."""

    def shared(other: Floats, other_half_size: Floats) -> float:
        low = np.maximum(centre - half_size, other - other_half_size)
        high = np.minimum(centre + half_size, other + other_half_size)
        return float((high - low).clip(0).prod())

    outside = 4 * half_size.prod() - shared(np.full(2, 0.5), np.full(2, 0.525))
    return round(outside + np.nansum([shared(*box) for box in taken]), 6)
