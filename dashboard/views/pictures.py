"""Stored pictures, with outlines and maps drawn on them."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from pipeline.core.arrays import Row
from pipeline.core.vocabulary import Framing
from pipeline.stats.attention import enlarge
from pipeline.store.blobs import opened
from pipeline.store.reader import Run

TRUE_OUTLINE = "#FFFFFF"
PREDICTED_OUTLINE = "#00D5FF"
SECOND_OUTLINE = "#7CFF00"
OUTLINE_KEY = "White is the true outline and cyan the predicted one."
_HEAT = np.array([(0, 0, 0), (40, 20, 130), (0, 150, 200), (110, 230, 110), (255, 255, 60)])


class Pictures:
    """Those of a few photographs. Each method gives None where the run holds no picture."""

    def __init__(self, run: Run, image_ids: Iterable[str]) -> None:
        self._run, self._ids = run, list(image_ids)
        self._crops = self.rows("crops")

    def rows(self, table: str, columns: Sequence[str] | None = None, **where: str) -> dict[str, Row]:
        found = self._run.table(table, columns, image_id=self._ids, **where).astype(object)
        return {row["image_id"]: row for row in found.where(found.notna(), None).to_dict("records")}

    def crop(self, image_id: str, side: int = 256) -> Image.Image | None:
        blob = self._crops.get(image_id, {}).get("picture")
        if blob is None:
            return None
        picture = opened(blob)
        picture.draft("RGB", (side, side))
        return picture.resize((side, side))

    def whole(self, image_id: str, side: int = 320) -> Image.Image | None:
        blob = next(iter(self._run.table("pictures", ["photograph"], image_id=image_id)["photograph"].dropna()), None)
        if blob is None:
            return None
        picture = opened(blob)
        picture.thumbnail((side, side), Image.Resampling.BILINEAR, reducing_gap=1)  # The JPEG is decoded small.
        return picture.convert("RGB")

    def attended(self, image_id: str, cam: Any = None, side: int = 192) -> Image.Image | None:
        """The crop with the disc that attention is judged by, under a map if one is given."""
        picture = self.crop(image_id, side)
        if picture is None:
            return None
        if cam is not None:
            picture = _heated(picture, np.array(list(cam), np.float32))
        row = self._crops[image_id]
        if row["disc"] is not None:
            _trace(picture, opened(row["disc"]), TRUE_OUTLINE if row["disc_origin"] == "given" else PREDICTED_OUTLINE)
        return picture

    def own_input(self, image_id: str, row: Row, cam: Any, side: int = 192) -> Image.Image | None:
        """A map on what its model received, which is a row of `mapped_inputs`, and need be no crop."""
        if row["picture"] is None:
            return None
        picture = _heated(opened(row["picture"]).resize((side, side)), np.array(list(cam), np.float32))
        if row["disc"] is not None:
            given = self._crops[image_id]["disc_origin"] == "given"
            _trace(picture, opened(row["disc"]), TRUE_OUTLINE if given else PREDICTED_OUTLINE)
        return picture

    def outlined_crop(self, image_id: str, size: tuple[int, int], *masks: bytes | None) -> Image.Image | None:
        """`size` is the photograph's, in which the crop's place is measured. `masks` are as for `outlined`."""
        picture = self.crop(image_id)
        if picture is None:
            return None
        row = self._crops[image_id]
        for mask, colour in _outlines(masks):
            across, down = mask.width / size[0], mask.height / size[1]
            box = (
                row["x"] * across,
                row["y"] * down,
                (row["x"] + row["side"]) * across,
                (row["y"] + row["side"]) * down,
            )
            _trace(
                picture, mask.transform(picture.size, Image.Transform.EXTENT, box, Image.Resampling.BILINEAR), colour
            )
        return picture

    def measured_cup(self, image_id: str, width: int, side: int = 384) -> list[Image.Image]:
        """A close view of the disc, without and with the outlines that were measured. `width` is the photograph's."""
        outlines = self.rows("cup_outlines").get(image_id)
        if not outlines or outlines["cup"] is None:
            return []
        crop, half = self._crops[image_id], outlines["side"] / 2
        holds_disc = all(abs(outlines[axis] + half - crop[axis] - crop["side"] / 2) < half / 2 for axis in "xy")
        if holds_disc and crop["framing"] != Framing.WHOLE:  # The stored crop has finer detail than the photograph.
            source, left, top = opened(crop["picture"]), crop["x"], crop["y"]
            scale = source.width / crop["side"]
        else:
            source, left, top = opened(self.rows("pictures")[image_id]["photograph"]), 0, 0
            scale = source.width / width
        x, y, extent = (outlines["x"] - left) * scale, (outlines["y"] - top) * scale, outlines["side"] * scale
        box = x, y, x + extent, y + extent
        plain = source.convert("RGB").transform((side, side), Image.Transform.EXTENT, box, Image.Resampling.BICUBIC)
        traced = plain.copy()
        for name, colour in (("disc", PREDICTED_OUTLINE), ("cup", SECOND_OUTLINE)):
            _trace(traced, opened(outlines[name]), colour)
        return [plain, traced]


def outlined(photograph: bytes | None, *masks: bytes | None) -> Image.Image | None:
    """`masks` are the true one, then a model's, then another model's."""
    if photograph is None:
        return None
    picture = opened(photograph).convert("RGB")
    for mask, colour in _outlines(masks):
        _trace(picture, mask, colour)
    return picture


def encoded(*captioned: tuple[Image.Image | None, str]) -> list[tuple[bytes, str]]:
    return [(as_jpeg(picture), caption) for picture, caption in captioned if picture is not None]


def as_jpeg(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=88, subsampling=0)  # Subsampled colour would smear the outlines.
    return buffer.getvalue()


def _outlines(masks: Sequence[bytes | None]) -> list[tuple[Image.Image, str]]:
    """In the order to draw them, with the first model's on top."""
    pairs = list(zip(masks, (TRUE_OUTLINE, PREDICTED_OUTLINE, SECOND_OUTLINE), strict=False))
    pairs[1:] = reversed(pairs[1:])
    return [(opened(mask).convert("L"), colour) for mask, colour in pairs if mask is not None]


def _trace(picture: Image.Image, mask: Image.Image, colour: str) -> None:
    inside = mask.convert("L").resize(picture.size, Image.Resampling.BILINEAR).filter(ImageFilter.BoxBlur(1))
    edge = ImageChops.darker(inside, ImageChops.invert(inside)).point(lambda value: min(255, 3 * value))
    picture.paste(colour, mask=edge)


def _heated(picture: Image.Image, cam: np.ndarray) -> Image.Image:
    """Over grey, since a colour scale cannot be read on orange. An all-zero map leaves the grey alone."""
    grey = picture.convert("L").convert("RGB")
    if not cam.any():
        return grey
    heat = enlarge(cam / cam.max(), (picture.height, picture.width))
    colours = np.dstack([np.interp(heat, np.linspace(0, 1, len(_HEAT)), channel) for channel in _HEAT.T])
    return Image.blend(grey, Image.fromarray(colours.astype(np.uint8)), 0.5)
