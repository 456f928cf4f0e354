"""One photograph's crop, and the pictures that models are shown of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from pipeline.config.settings import CropSettings, Settings
from pipeline.core.arrays import Flags, Pixels, Row
from pipeline.core.cache import digest
from pipeline.core.vocabulary import Disc, DiscOrigin, Framing
from pipeline.imaging.discs import crop_window, enclosing_circle
from pipeline.imaging.quality import measure_quality
from pipeline.imaging.regions import Region
from pipeline.imaging.windows import Circle, Window, cut, cut_mask, lit_window, paste, resized
from pipeline.learning.predictor import Picture, View
from pipeline.steps.discs import DiscCheck
from pipeline.store.blobs import jpeg, mask_of, pixels_of, png
from pipeline.study.files import photograph_of, reduced_photograph_of
from pipeline.study.photographs import Photograph

DISPLAY_SIDE = 256
MASK_SIDE = 448
FIELD_OVERSAMPLING = 4  # A JPEG is decoded at no less than so many times the size of a view of its field.
_ORIGINS = {
    Disc.GIVEN: DiscOrigin.GIVEN,
    Disc.FOUND: DiscOrigin.PREDICTED,
    Disc.DOUBTFUL: DiscOrigin.UNTRUSTED,
    Disc.NOT_FOUND: DiscOrigin.NOT_FOUND,
}


@dataclass(frozen=True)
class CupOutlines:
    """The masks of a measured disc and its cup, as PNG, in a window on the photograph."""

    window: Window
    disc: bytes
    cup: bytes

    def row(self, image_id: str) -> Row:
        return {"image_id": image_id, "disc": self.disc, "cup": self.cup} | _place(self.window)


@dataclass(frozen=True)
class Cup:
    """Model-labelled. A cup segmenter that an earlier release trained gives only the vertical ratio."""

    ratio: float
    rim_to_disc: float | None = None
    doubtful: bool | None = None
    outlines: CupOutlines | None = None
    learnt_from: bool = False  # whether the cup segmenter trained on this photograph

    def row(self, image_id: str) -> Row:
        return {"image_id": image_id} | {name: value for name, value in vars(self).items() if name != "outlines"}


@dataclass(frozen=True)
class Crop:
    pixels: Pixels  # at the classifier's input size
    picture: bytes  # as it is shown
    disc_png: bytes | None  # None where there is no disc to trust
    framing: Framing
    origin: DiscOrigin
    window: Window
    field_of_view: float | None  # in disc diameters
    check: DiscCheck | None = None  # None where no disc was looked for
    circle: Circle | None = None
    cup: Cup | None = None  # None where there is no disc to measure

    @property
    def cup_ratio(self) -> float:
        """The ratio that a model may use: NaN without a disc, and where the cup segmenter has learnt the answer."""
        return self.cup.ratio if self.cup and not self.cup.learnt_from else np.nan

    @property
    def disc(self) -> Flags | None:
        return None if self.disc_png is None else mask_of(self.disc_png)

    @classmethod
    def stored(cls, row: Row) -> Self:
        """From an earlier run's `crops` table."""
        window, framing_and_origin = (
            Window(row["x"], row["y"], row["side"]),
            (Framing(row["framing"]), DiscOrigin(row["disc_origin"])),
        )
        return cls(np.empty((0, 0, 3), np.uint8), row["picture"], row["disc"], *framing_and_origin, window, None)

    def shown(self, size: int) -> Pixels:
        """From the display JPEG, which is for measuring quality and colour, and not for a network."""
        return resized(pixels_of(self.picture), size)

    def row(self, image_id: str) -> Row:
        details = {"image_id": image_id, "framing": self.framing.value, "disc_origin": self.origin.value}
        return details | _place(self.window) | {"picture": self.picture, "disc": self.disc_png}

    def quality(self, image_id: str) -> Row:
        """A whole field is nothing like a crop, so it is not measured, and a crop does not show its field."""
        measured = {} if self.framing == Framing.WHOLE else vars(measure_quality(pixels_of(self.picture)))
        return {
            "image_id": image_id,
            "field_of_view": self.field_of_view if self.framing == Framing.DISC else None,
        } | measured


def _place(window: Window) -> dict[str, int]:
    return {"x": window.left, "y": window.top, "side": window.side}


def cut_crop(
    photograph: Photograph, pixels: Pixels, mask: Flags | None, check: DiscCheck | None, settings: Settings
) -> Crop:
    size, origin = settings.classification.size, _ORIGINS[check.disc] if check else DiscOrigin.NO_SEGMENTER
    window, framing = frame(photograph, pixels, mask, settings.crop)
    disc = None if mask is None else enclosing_circle(mask)
    return Crop(
        cut(pixels, window, size),
        jpeg(cut(pixels, window, DISPLAY_SIDE)),
        None if mask is None or origin == DiscOrigin.UNTRUSTED else png(cut_mask(mask, window, size)),
        framing,
        origin,
        window,
        lit_window(pixels).side / (2 * disc.radius) if disc else None,
        check,
        disc,
    )


def frame(photograph: Photograph, pixels: Pixels, mask: Flags | None, settings: CropSettings) -> tuple[Window, Framing]:
    if photograph.cropped:
        return Window.whole(pixels.shape), Framing.AS_GIVEN
    disc = None if mask is None else enclosing_circle(mask)
    if disc is None:
        return lit_window(pixels), Framing.WHOLE
    return crop_window(disc, settings), Framing.DISC


def pictures_of(members: Iterable[Photograph], crops: Mapping[str, Crop]) -> list[Picture]:
    return [
        Picture(
            member.id,
            member.cohort,
            digest(member.digest, crop.window, crop.circle, crop.cup_ratio),
            partial(_view, member, crop),
            partial(_region, member, crop),
            crop.framing != Framing.WHOLE,
            crop.cup_ratio,
        )
        for member in members
        for crop in [crops[member.id]]
    ]


def _view(photograph: Photograph, crop: Crop, view: View, size: int) -> Pixels:
    """Always of the photograph's own pixels. Only the classifiers' crop is held in memory."""
    if view == View.CROP and size == len(crop.pixels):
        return crop.pixels
    if view == View.FIELD:
        pixels = reduced_photograph_of(photograph, FIELD_OVERSAMPLING * size)
        return cut(pixels, lit_window(pixels), size)
    pixels = photograph_of(photograph)
    return cut(pixels, crop.window if view == View.CROP else Window.whole(pixels.shape), size)


def _region(photograph: Photograph, crop: Crop, view: View, margin: CropSettings | None) -> Region:
    """The region of a photograph that `view` shows. A photograph that arrived cropped is every view of itself."""
    pixels = photograph_of(photograph)
    left, top, (height, width) = 0, 0, pixels.shape[:2]
    if view != View.FULL and not photograph.cropped:
        window = crop.window if view == View.CROP else lit_window(pixels)
        window = crop_window(crop.circle, margin) if view == View.CROP and margin and crop.circle else window
        pixels, left, top, height, width = cut(pixels, window, window.side), window.left, window.top, *[window.side] * 2
    disc = crop.disc
    if disc is not None:
        place, scale = (
            Window(crop.window.left - left, crop.window.top - top, crop.window.side),
            MASK_SIDE / max(height, width),
        )
        disc = (
            paste(disc.astype(np.float32), place, (height, width), (round(height * scale), round(width * scale)), 0)
            > 0.5
        )
    return Region(pixels, disc, photograph.cropped or (view == View.CROP and crop.framing != Framing.WHOLE))


def disc_origins(crops: Mapping[str, Crop]) -> dict[str, DiscOrigin]:
    """Where each crop's window came from. That of a photograph which arrived cropped was given."""
    return {key: DiscOrigin.GIVEN if crop.framing == Framing.AS_GIVEN else crop.origin for key, crop in crops.items()}
