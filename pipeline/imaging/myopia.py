"""Paint the signs of myopia on a training view, so that a segmenter learns that the brightest patch may be no disc."""

import cv2
import numpy as np

from pipeline.core.arrays import Floats, Pixels
from pipeline.imaging.colours import BLACK
from pipeline.imaging.textures import texture
from pipeline.imaging.windows import Circle

# Bare sclera looks white, yellow, grey or pale orange. A myopic disc is pink or orange, and often darker.
SCLERA = np.array([[1, 0.95, 0.85], [1, 0.85, 0.55], [0.85, 0.8, 0.68], [1, 0.72, 0.45], [0.9, 0.85, 0.55]], np.float32)
RIM = np.array([[1, 0.55, 0.35], [1, 0.66, 0.42], [1, 0.5, 0.22], [1, 0.75, 0.55]], np.float32)
CHOROIDAL_VESSEL = np.array([1, 0.62, 0.45], np.float32)
PIGMENT = np.array([0.4, 0.36, 0.36], np.float32)


def with_myopia(layers: Pixels, disc: Circle, random: np.random.Generator) -> Pixels:
    """A tessellated fundus, and atrophy around the disc and in patches. The retina's own vessels stay on top.

    `layers` is a square view with its disc mask as a fourth channel. `disc` may lie outside it.
    """
    side, picture = len(layers), layers[..., :3].astype(np.float32) / 255
    across = side / disc.radius
    reach = 2 * int(np.clip(0.13 * disc.radius, 1, 7)) + 1
    closed = cv2.morphologyEx(picture, cv2.MORPH_CLOSE, np.ones((reach, reach), np.uint8))
    ground = np.asarray(cv2.blur(closed, (3, 3)), np.float32)
    vessels = ((picture + 0.02) / (ground + 0.02)).clip(0, 1.1) ** random.uniform(0.7, 1.2)
    lit = ((picture.max(axis=2) * 255 - BLACK / 2) / BLACK).clip(0, 1)
    light = cv2.blur(ground[..., 0], (side // 4, side // 4)) / (cv2.blur(lit, (side // 4, side // 4)) + 1e-3)
    light = (light * random.uniform(1.0, 1.6) + random.uniform(0, 0.2)).clip(0, 1)[..., None]
    on_disc = cv2.GaussianBlur(
        layers[..., 3].astype(np.float32) / 255, (0, 0), random.uniform(0.02, 0.08) * disc.radius
    )

    choroid = _winding_lines(random, across * random.uniform(0.9, 2.2), side)
    ground *= 1 - (random.uniform(0, 0.4) * (1 - choroid) * (1 - on_disc))[..., None]
    depth = _atrophy(disc, side, random)
    sclera = _mix(SCLERA, random) * light * (1 + 0.06 * texture(random, 1.5 * across, side))[..., None]
    bared = choroid * (texture(random, 0.7 * across, side) + random.uniform(-0.5, 0.8)).clip(0, 1)
    _wash(sclera, sclera * CHOROIDAL_VESSEL, bared)
    opacity = (depth / random.uniform(0.03, 0.3)).clip(0, 1) * random.uniform(0.45, 1)
    _wash(ground, sclera, opacity * (1 - on_disc))
    clumps = (texture(random, 3 * across, side) + texture(random, across, side) - random.uniform(0.3, 2.5)).clip(0, 1)
    _wash(ground, ground * PIGMENT, clumps * (np.exp(-((depth / 0.15) ** 2)) + 0.4 * (depth > 0)) * (1 - on_disc) * 0.7)
    if random.random() < 0.7:
        _wash(ground, _mix(RIM, random) * light * random.uniform(0.75, 1.05), on_disc * random.uniform(0.2, 0.85))
    _wash(picture, ground * vessels, lit)
    return np.dstack([(255 * picture.clip(0, 1)).astype(np.uint8), layers[..., 3:]])


def _atrophy(disc: Circle, side: int, random: np.random.Generator) -> Floats:
    """How far each pixel lies within it, in disc radii: a crescent or a ring, and patches with lobed borders."""
    rows, columns = np.indices((side, side), np.float32) + 0.5
    x, y = (columns - disc.x) / disc.radius, (rows - disc.y) / disc.radius
    extent, towards = float(np.exp(random.uniform(np.log(1.05), np.log(3.6)))), random.uniform(0, 2 * np.pi)
    offset = (extent - random.uniform(0.6, 1)) * random.uniform(0.3, 1)
    depth = extent - np.hypot(x - float(offset * np.cos(towards)), y - float(offset * np.sin(towards)))
    for _ in range(random.integers(4 if side < 8 * disc.radius else 7) * (random.random() < 0.6)):
        row, column = random.integers(side, size=2)
        depth = np.maximum(depth, random.uniform(0.3, 0.9 + extent / 2) - np.hypot(x - x[0, column], y - y[row, 0]))
    across, rough = side / disc.radius, random.uniform(0.03, 0.14) * extent
    return depth + rough * (texture(random, 0.6 * across, side) + 0.3 * texture(random, 2 * across, side))


def _winding_lines(random: np.random.Generator, cells: float, side: int) -> Floats:
    return np.exp(-random.uniform(2, 12) * texture(random, cells, side) ** 2)


def _mix(colours: Floats, random: np.random.Generator) -> Floats:
    return random.dirichlet(np.full(len(colours), 0.4)).astype(np.float32) @ colours


def _wash(picture: Floats, colour: Floats, opacity: Floats) -> None:
    picture += opacity[..., None] * (colour - picture)
