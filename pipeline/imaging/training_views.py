"""The random views that a segmenter learns from: the whole field, the disc from close by, and places without it."""

import cv2
import numpy as np

from pipeline.core.arrays import Pixels
from pipeline.imaging.myopia import with_myopia
from pipeline.imaging.windows import Circle, Window, cut

WHOLE_SHARE = 0.3
ZOOM_RADII = (1.2, 2.4)
TYPICAL_RADIUS = 0.07  # of the lit field's width
ROOM_TO_TURN = 1.5


def draw_view(
    layers: Pixels, field: Window, disc: Circle | None, size: int, myopia: float, random: np.random.Generator
) -> Pixels:
    """`layers` is a photograph with its mask as a fourth channel. `myopia` is the share of views painted with it."""
    myopic = disc is not None and random.random() < myopia
    if disc is None:
        x, y = field.centre + random.uniform(-0.3, 0.3, 2) * field.side
        disc = Circle(x, y, TYPICAL_RADIUS * field.side)
    window = _draw_window(field, disc, 0.04 + myopia / 4, myopic, random)
    squeeze = random.uniform(0.55 if myopic else 0.88, 1)  # A myopic disc is often tilted, and so looks oval.
    axis, angle = random.uniform(-np.pi, np.pi, 2)
    turn = _rotation(angle) @ np.diag([squeeze, 1]) @ _rotation(axis)
    wide = round(ROOM_TO_TURN * size)
    surroundings = cut(layers, Window.around(*window.centre, ROOM_TO_TURN * window.side / 2), wide)
    matrix = np.c_[turn, (size - 1) / 2 - turn @ np.full(2, (wide - 1) / 2)]
    view = np.asarray(cv2.warpAffine(surroundings, matrix, (size, size)), np.uint8)
    scale = size / window.side
    if myopic:
        x, y = size / 2 + scale * turn @ (np.array([disc.x, disc.y]) - window.centre)
        view = with_myopia(view, Circle(float(x), float(y), float(scale * disc.radius * squeeze**0.5)), random)
    if window.side > 6 * disc.radius and random.random() < 0.3:  # as a camera with a narrower field would show it
        rows, columns = np.indices((size, size)) - (size - 1) / 2
        view[np.hypot(rows, columns) > random.uniform(0.48, 0.6) * size] = 0
    return view


def _draw_window(field: Window, disc: Circle, elsewhere: float, myopic: bool, random: np.random.Generator) -> Window:
    kind = random.random()
    if kind < WHOLE_SHARE:
        x, y = field.centre + random.uniform(-0.2, 0.2, 2) * field.side
        return Window.around(x, y, field.side / 2 * np.exp(random.uniform(-0.55, 0.35)))
    if kind < WHOLE_SHARE + elsewhere:
        x, y = field.centre + random.uniform(-0.45, 0.45, 2) * field.side
    else:
        x, y = (disc.x, disc.y) + random.normal(0, 0.32, 2) * disc.radius
    # A first guess often takes in the atrophy, so myopic discs are seen from further away too.
    nearest, furthest = np.log(ZOOM_RADII)
    return Window.around(x, y, disc.radius * np.exp(random.uniform(nearest, furthest + 0.4 * myopic)))


def _rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
