"""What the cup segmenter learns from: the surroundings of discs, all at one scale, with their masks."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import pandas as pd

from pipeline.core.arrays import Flags, Floats, Pixels
from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import CLINIC, STUDIO, photograph
from pipeline.imaging.discs import enclosing_circle
from pipeline.imaging.reading import read_mask, read_photograph
from pipeline.imaging.windows import Circle, cut

RADIUS = 48  # of every example's disc, in pixels
SIDE = 224
DISC = Circle(SIDE / 2, SIDE / 2, RADIUS)
ANGLES = 64


@dataclass(frozen=True)
class Example:
    picture: Pixels
    masks: Pixels  # the disc's and the cup's, from 0 to 255
    drawn_cup: bool = False

    @property
    def disc(self) -> Flags:
        return self.masks[..., 0] > 127

    def with_cup(self, cup: Flags) -> Self:
        return replace(self, masks=np.dstack([self.masks[..., 0], self.masks[..., 0] * cup]))

    @cached_property
    def ground_and_vessels(self) -> tuple[Floats, Floats]:
        """The picture without its vessels, from 0 to 1, and the factor by which they darken it."""
        picture = (self.picture.astype(np.float32) + 1) / 256
        closed = cv2.morphologyEx(picture, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (17, 17)))
        ground = np.asarray(cv2.GaussianBlur(closed, (0, 0), 1.5), np.float32)
        return ground, picture / ground

    @cached_property
    def cup_centre(self) -> Floats:
        rows, columns = np.nonzero(self.masks[..., 1] > 127)
        return np.array([columns.mean(), rows.mean()], np.float32)

    @cached_property
    def disc_radii(self) -> Floats:
        """From the cup's centre to the disc's edge, at angles from 0 to a full turn."""
        centre, disc = tuple(self.cup_centre.tolist()), self.masks[..., 0].copy()
        rays = cv2.warpPolar(disc, (2 * RADIUS, ANGLES), centre, 2 * RADIUS, cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS)
        return np.asarray(rays.sum(axis=1) / 255, np.float32)

    @cached_property
    def ratio(self) -> float:
        disc_height, cup_height = (self.masks.max(axis=1) > 127).sum(axis=0)
        return float(cup_height / disc_height)


def example(pixels: Pixels, disc: Flags, cup: Flags) -> Example:
    circle = enclosing_circle(disc)
    assert circle is not None
    window = circle.window(SIDE / 2 / RADIUS)
    masks = [cut(mask * np.uint8(255), window, SIDE) for mask in (disc, cup & disc)]
    return Example(cut(pixels, window, SIDE), np.dstack(masks))


def outlined(folder: Path) -> list[Example]:
    """The photographs of `folder/manifest.csv`, with their experts' masks. No label is read."""
    examples = []
    for row in pd.read_csv(folder / "manifest.csv", dtype=str).to_dict("records"):
        image = folder / row["image"]
        disc = read_mask(folder / row["disc_mask"], image)
        cup = read_mask(folder / row["cup_mask"], image) if "cup_mask" in row else np.zeros_like(disc)
        examples.append(example(read_photograph(image), disc, cup))
    return examples


def drawn_eyes(count: int) -> list[Example]:
    random, examples = np.random.default_rng(0), []
    for _ in range(count):
        eye = paint_eye(random.uniform(0.15, 0.92), random.random() < 0.5, random.random(), random, random.random())
        shot = photograph(eye, random.random() < 0.5, STUDIO if random.random() < 0.5 else CLINIC, random)
        examples.append(example(shot.pixels, shot.disc, shot.cup))
    return examples
