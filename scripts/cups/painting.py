"""Drawn cups on real discs. Few eyes with experts' masks have a small cup, and most eyes in a clinic do."""

import cv2
import numpy as np

from pipeline.core.arrays import Flags, Floats
from pipeline.imaging.textures import texture
from scripts.cups.examples import RADIUS, SIDE, Example

_ROWS, _COLUMNS = np.indices((SIDE, SIDE), np.float32)


def with_drawn_cup(example: Example, ratio: float, random: np.random.Generator) -> Example:
    """The disc's own pallor is replaced by its rim's colour, and a cup is painted under its own vessels."""
    ground, vessels = example.ground_and_vessels
    disc = example.disc
    depth = cv2.distanceTransform(disc.astype(np.uint8), cv2.DIST_L2, 5)
    depth /= depth.max()
    pallor = np.where(depth > 0.3, cv2.GaussianBlur(ground[..., 1], (0, 0), 3), 0)
    palest = pallor >= np.percentile(pallor[depth > 0.3], 90)
    rim = _spread(ground, (depth > 0.1) & (depth < 0.32), random.uniform(0.25, 0.5) * RADIUS)
    contrast = np.log(ground[palest].mean(axis=0) / rim[palest].mean(axis=0)).clip(0, None)
    contrast = np.maximum(contrast, np.array([0.02, 0.13, 0.2])) * random.uniform(0.5, 1.5)

    distance = _distance_in_cup_radii(disc, palest, ratio, random)
    softness = random.uniform(0.12, 0.45)
    # Experts draw a cup where its slope begins, which is outside its palest part.
    paleness = (1 - np.tanh((distance - 1 + softness / 2) / softness)) / 2
    mottling = 1 + 0.012 * texture(random, 20, SIDE) + 0.01 * texture(random, 50, SIDE)
    painted = rim * np.exp(paleness[..., None] * contrast) * mottling[..., None]
    opacity = ((depth - 0.08) / 0.2).clip(0, 1)[..., None]
    picture = (255 * (ground + opacity * (painted - ground)) * vessels).clip(0, 255).astype(np.uint8)
    cup = (distance < 1) & (depth > 0.05)
    return Example(picture, example.masks, drawn_cup=True).with_cup(cup)


def _distance_in_cup_radii(disc: Flags, palest: Flags, ratio: float, random: np.random.Generator) -> Floats:
    """The cup has the disc's shape, roughly, and leans towards where the disc was palest."""
    rows, columns = np.nonzero(disc)
    lean = min(1, 1.1 * (1 - ratio)) * random.uniform(0.3, 1)
    x, y = (
        axis - (inside.mean() + lean * (axis[palest].mean() - inside.mean()) + random.normal(0, 0.03 * RADIUS))
        for axis, inside in ((_COLUMNS, columns), (_ROWS, rows))
    )
    width, height = np.ptp(columns) / 2 * np.exp(random.normal(0.03, 0.08)), np.ptp(rows) / 2
    return np.asarray(np.hypot(x / width, y / height) / ratio * (1 + 0.04 * texture(random, 8, SIDE)), np.float32)


def _spread(picture: Floats, known: Flags, reach: float) -> Floats:
    """Each pixel takes the weighted mean colour of the known pixels near it."""
    weights = known.astype(np.float32)[..., None]
    small = cv2.resize(np.dstack([picture * weights, weights]), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    blurred = cv2.resize(cv2.GaussianBlur(small, (0, 0), reach / 4), (SIDE, SIDE))
    return np.asarray((blurred[..., :3] + 1e-9) / (blurred[..., 3:] + 1e-9), np.float32)
