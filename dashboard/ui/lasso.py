"""A lasso as an address parameter. Its outline, not its points, is kept, so any number of photographs fit a link."""

import numpy as np

from dashboard.ui.address import Gone
from pipeline.core.arrays import Flags, Floats

MOST_CORNERS = 60


def lasso_text(x: list[float], y: list[float]) -> str:
    kept = np.unique(np.linspace(0, len(x) - 1, MOST_CORNERS).round().astype(int))
    return "_".join(f"{x[corner]:.3f}_{y[corner]:.3f}" for corner in kept)


def lasso_polygon(text: str) -> Floats:
    try:
        polygon = np.array(text.split("_"), float).reshape(-1, 2)
    except ValueError:
        raise Gone("lasso", text) from None
    if len(polygon) > MOST_CORNERS or not np.isfinite(polygon).all():
        raise Gone("lasso", text)
    return polygon


def inside(polygon: Floats, x: Floats, y: Floats) -> Flags:
    """By the even-odd rule, as Plotly selects."""
    crossings = np.zeros(len(x), bool)
    for (x0, y0), (x1, y1) in zip(polygon, np.roll(polygon, 1, axis=0), strict=True):
        if y0 != y1:
            crossings ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return crossings
