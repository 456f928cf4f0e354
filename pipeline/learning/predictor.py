"""What every model that gives glaucoma scores is to the steps that test it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol, Self

import numpy as np

from pipeline.config.settings import CropSettings
from pipeline.core.arrays import Floats, Pixels
from pipeline.core.cache import digest
from pipeline.core.threads import in_threads
from pipeline.imaging.regions import Region
from pipeline.imaging.windows import resized


class View(StrEnum):
    FULL = "full"  # the photograph as it was saved
    FIELD = "field"  # trimmed to the lit circle
    CROP = "crop"  # around the disc


@dataclass(frozen=True)
class Picture:
    """One photograph, from which each model takes the view and size that it wants."""

    id: str
    cohort: str
    digest: str  # equal only where every view and the ratio are
    at: Callable[[View, int], Pixels]
    region: Callable[[View, CropSettings | None], Region]  # in its own pixels, for a model that sizes them itself
    cropped: bool = True  # False where, for want of a disc, the crop is the whole field
    cup_ratio: float = np.nan  # the measured vertical cup-to-disc ratio, where there is one to use

    @classmethod
    def of_crop(cls, image_id: str, pixels: Pixels) -> Self:
        """A picture that exists only as these pixels, as an altered crop does."""
        return cls(
            image_id,
            "",
            digest(pixels),
            lambda _, size: resized(pixels, size),
            lambda *_: Region(pixels, None, sized=True),
        )


@dataclass(frozen=True)
class Prediction:
    score: float  # the probability of glaucoma; NaN where the model refused the picture as ungradable
    logit: float  # the same, where the score is too near 0 or 1 to tell photographs apart
    features: Floats | None = None
    map: Floats | None = None  # where in the view the model looked


class Predictor(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def view(self) -> View: ...

    @property
    def size(self) -> int:
        """The side of its input, in pixels; 0 for a model that takes any."""

    @property
    def digest(self) -> str:
        """A digest of all that decides the model's predictions, which are cached under it."""

    def predict(self, pictures: Sequence[Picture]) -> list[Prediction]: ...


def cup_ratios(pictures: Sequence[Picture]) -> Floats:
    return np.array([picture.cup_ratio for picture in pictures], float)


def stacked(pictures: Sequence[Picture], view: View, size: int) -> Pixels:
    return np.stack(list(in_threads(lambda picture: picture.at(view, size), pictures)))
