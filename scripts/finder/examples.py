"""What the finder learns from, and what is held out to set its limits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.config.settings import SegmenterRecipe
from pipeline.core.arrays import Flags, Pixels
from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import CLINIC, STUDIO, photograph
from pipeline.imaging.reading import read_mask, read_photograph
from pipeline.learning.segmenter import Example, working_layers
from scripts.finder.negatives import without_fundus

HELD_OUT = 7  # every seventh photograph, or patient


@dataclass(frozen=True)
class Listed:
    image: Path
    mask: Path | None
    cropped: bool
    held_out: bool


def listed(data: Path, name: str) -> list[Listed]:
    """The photographs of `data/name/manifest.csv`."""
    rows = pd.read_csv(data / name / "manifest.csv", dtype=str)
    numbers = rows.groupby("patient").ngroup() if "patient" in rows else rows.index
    return [
        Listed(
            data / name / row["image"],
            data / name / row["disc_mask"] if "disc_mask" in row else None,
            row.get("view") == "crop",
            number % HELD_OUT == 0,
        )
        for row, number in zip(rows.to_dict("records"), numbers, strict=True)
    ]


@dataclass(frozen=True)
class Examples:
    """They are kept in `folder`, so a second run does not make them again."""

    folder: Path
    recipe: SegmenterRecipe

    def outlined(self, photographs: Sequence[Listed]) -> Iterator[Example]:
        for each in photographs:
            yield self._kept(each.image.stem, False, lambda each=each: _with_mask(each))  # type: ignore[misc]

    def model_labelled(self, each: Listed, pixels: Pixels, mask: Flags) -> Example:
        return self._kept(f"{each.image.parents[1].name} {each.image.stem}", each.cropped, lambda: (pixels, mask))

    def drawn_eyes(self, count: int) -> list[Example]:
        return [self._drawn("eye", number, _drawn_eye) for number in range(count)]

    def negatives(self, count: int) -> list[Example]:
        def draw(random: np.random.Generator) -> tuple[Pixels, Flags]:
            picture = without_fundus(random)
            return picture, np.zeros(picture.shape[:2], bool)

        return [self._drawn("negative", number, draw) for number in range(count)]

    def _drawn(self, kind: str, number: int, draw: Callable[[np.random.Generator], tuple[Pixels, Flags]]) -> Example:
        return self._kept(f"{kind} {number}", False, lambda: draw(np.random.default_rng([len(kind), number])))

    def _kept(self, name: str, cropped: bool, make: Callable[[], tuple[Pixels, Flags]]) -> Example:
        file = self.folder / f"{name}.npy"
        if not file.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            np.save(file, working_layers(*make(), self.recipe))
        return Example(file, cropped)


def _with_mask(each: Listed) -> tuple[Pixels, Flags]:
    assert each.mask is not None
    return read_photograph(each.image), read_mask(each.mask, each.image)


def _drawn_eye(random: np.random.Generator) -> tuple[Pixels, Flags]:
    eye = paint_eye(random.uniform(0.15, 0.9), random.random() < 0.5, random.random(), random)
    shot = photograph(eye, random.random() < 0.5, STUDIO if random.random() < 0.5 else CLINIC, random)
    return shot.pixels, shot.disc
