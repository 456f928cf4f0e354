"""Drawn pictures that show no fundus, so that the finder learns to outline nothing on them."""

import cv2
import numpy as np

from pipeline.core.arrays import Floats, Pixels
from pipeline.imaging.textures import texture

SIDE = 512


def without_fundus(random: np.random.Generator) -> Pixels:
    """Clutter, the front of an eye, a page of text, or a featureless frame."""
    picture = (_clutter, _clutter, _front_of_eye, _page, _veil)[random.integers(5)](random)
    picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.5, 4))
    if random.random() < 0.5:
        rows, columns = np.indices((SIDE, SIDE)) - SIDE / 2
        picture[np.hypot(rows, columns) > random.uniform(0.45, 0.58) * SIDE] = 0
    return (255 * picture.clip(0, 1)).astype(np.uint8)


def _ground(colour: Floats, random: np.random.Generator) -> Floats:
    mottling = sum(random.uniform(0, 0.25) * texture(random, cells, SIDE) / cells**0.3 for cells in (3, 9, 30, 120))
    return np.asarray(colour * (1 + np.asarray(mottling)[..., None]), np.float32)


def _clutter(random: np.random.Generator) -> Floats:
    picture = _ground(random.random(3), random)
    for _ in range(random.integers(3, 40)):
        start, end = random.integers(SIDE, size=(2, 2)).tolist()
        colour, kind = random.random(3).tolist(), random.integers(3)
        if kind == 0:
            cv2.ellipse(picture, start, random.integers(5, 90, 2).tolist(), random.uniform(0, 180), 0, 360, colour, -1)
        elif kind == 1:
            cv2.rectangle(picture, start, (start + random.integers(5, 150, 2)).tolist(), colour, -1)
        else:
            cv2.line(picture, start, end, colour, int(random.integers(1, 9)))
    return _ground(picture, random)


def _front_of_eye(random: np.random.Generator) -> Floats:
    """Cameras save one beside the fundus. Its red reflex and its flash are round and bright, as a disc is."""
    picture = _ground(np.array([0.8, 0.55, 0.42]) * random.uniform(0.4, 1.15), random)
    middle, iris = (SIDE / 2 + random.normal(0, 30, 2)).astype(int), int(random.integers(60, 190))
    cv2.ellipse(picture, middle.tolist(), (round(2.3 * iris), iris), random.normal(0, 8), 0, 360, (0.9, 0.82, 0.76), -1)
    cv2.circle(picture, middle.tolist(), iris, (random.uniform(0.1, 0.5, 3) * (1, 0.8, 0.7)).tolist(), -1)
    reflex = np.array([0.95, 0.45, 0.2]) * random.random()
    cv2.circle(picture, middle.tolist(), round(iris * random.uniform(0.25, 0.7)), reflex.tolist(), -1)
    for _ in range(random.integers(4)):
        flash = (middle + random.normal(0, iris / 3, 2)).astype(int)
        cv2.circle(picture, flash.tolist(), int(random.integers(4, 22)), (1, 1, 0.95), -1)
    return _ground(picture, random)


def _page(random: np.random.Generator) -> Floats:
    paper = random.choice([0.1, 0.95])
    picture = np.full((SIDE, SIDE, 3), 255 * paper, np.uint8)
    for row in range(20, SIDE, int(random.integers(14, 50))):
        text = "".join(map(chr, random.integers(32, 123, 40)))
        cv2.putText(picture, text, (10, row), cv2.FONT_HERSHEY_SIMPLEX, random.uniform(0.4, 1), [255 * (1 - paper)] * 3)
    return picture.astype(np.float32) / 255


def _veil(random: np.random.Generator) -> Floats:
    """A blink or a dense cataract: the retina's colour, and nothing of the retina."""
    colour = np.array([0.8, random.uniform(0.3, 0.6), random.uniform(0.1, 0.5)]) * random.uniform(0.2, 1.2)
    return np.asarray(colour * (1 + 0.2 * texture(random, 3, SIDE)[..., None]), np.float32)
