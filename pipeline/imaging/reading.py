"""Photographs and masks from disk, upright and in one coding, whatever the file holds."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile

from pipeline.core.arrays import Flags, Integers, Pixels
from pipeline.imaging import dicom
from pipeline.imaging.depth import to_eight_bits
from pipeline.imaging.dicom_pixels import read_pixels

MOST_PIXELS = 80_000_000
SHORTEST_SIDE = 32
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
ASPECT_TOLERANCE = 0.01
MARGIN_SHARE = 0.03  # of a mask's shorter side
LEAST_MARGIN = 5

_EXPORT_AGAIN = "Export it again, remove the row, or set leave_out_unreadable = true in the study file"
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class PictureError(Exception):
    def __init__(self, what: str, cure: str) -> None:
        super().__init__(what)
        self.what, self.cure = what, cure


def read_photograph(path: Path) -> Pixels:
    with _opened(path) as file:
        return _pixels(file, path)


def read_reduced(path: Path, least_side: int) -> tuple[Pixels, tuple[int, int]]:
    """Reduced pixels, and the photograph's full height and width. A JPEG decodes several times as fast at a half,
    quarter or eighth.
    """
    with _opened(path) as file:
        width, height = file.size
        scale = min(1, least_side / max(width, height))
        file.draft(None, (math.ceil(width * scale), math.ceil(height * scale)))
        decoded = file.size
        pixels = _pixels(file, path)
    if decoded == (width, height):
        return pixels, (pixels.shape[0], pixels.shape[1])
    return pixels, (height, width) if pixels.shape[1::-1] == decoded else (width, height)


def check_header(path: Path) -> None:
    """But for DICOM, in a fraction of the time that decoding takes."""
    with _opened(path):
        pass


def _pixels(file: Image.Image, path: Path) -> Pixels:
    picture = _upright(file, path)
    if picture.mode[0] == "I":
        picture = Image.fromarray(to_eight_bits(np.asarray(picture)))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture.convert("RGBA"))
    return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))


def read_mask(path: Path, photograph: Path) -> Flags:
    """The marked pixels at the mask's own resolution, turned as `read_photograph` turns its photograph."""
    with _opened(photograph) as file:
        turn = _turn_of(file)
        size = ImageOps.exif_transpose(file).size if turn is not None else file.size
    with _opened(path) as file:
        carries_turn, says_upright = _turn_of(file) is not None, file.getexif().get(ExifTags.Base.Orientation) == 1
        mask = _upright(file, path)
        if turn is not None and not carries_turn and not (says_upright and _same_shape(mask.size, size)):
            mask = _follow_turn(mask, turn, size)
        if not _same_shape(mask.size, size):
            raise PictureError(
                f"is {mask.width} × {mask.height} px, another shape than its photograph's {size[0]} × {size[1]}",
                "Use a mask that covers the whole photograph, at any scale",
            )
        return _marked(mask)


def write_mask(path: Path, mask: Flags) -> None:
    """Write a mask with a tag that says it is upright, which its shape cannot tell beside a photograph that is upside
    down.
    """
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 1
    Image.fromarray(mask).save(path, "PNG", exif=exif, compress_level=1)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with _from_dicom(path) if dicom.is_dicom(path) else Image.open(path, formats=FORMATS) as file:
            _check_size(*file.size)
            yield file
    except Image.DecompressionBombError:
        raise _too_large() from None
    except FileNotFoundError:
        fix = (
            "Correct the path, which is relative to the manifest. In a study file, folder names another place, "
            "whose subfolders are searched too"
        )
        raise PictureError("does not exist", fix) from None
    except PermissionError:
        raise PictureError("may not be read", "Give yourself permission to read it") from None
    except (OSError, SyntaxError, ValueError, cv2.error):
        raise PictureError("is damaged, or is not a JPEG, PNG, TIFF, BMP or DICOM picture", _EXPORT_AGAIN) from None


def _from_dicom(path: Path) -> Image.Image:
    try:
        header = dicom.read_header(path)
        _check_size(header.Columns, header.Rows)
        if int(header.get("NumberOfFrames") or 1) > 1:
            raise PictureError("holds several frames, so it is not one photograph", _EXPORT_AGAIN)
        return Image.fromarray(read_pixels(path))
    except PictureError:
        raise
    except Exception as error:  # pydicom and its decoders have no common error.
        reason = " ".join(str(error).split())[:200].rstrip(".")
        raise PictureError(f"is DICOM without pixels that can be decoded ({reason})", _EXPORT_AGAIN) from None


def _check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise _too_large()
    if min(width, height) < SHORTEST_SIDE:
        raise PictureError(f"is only {width} × {height} px", "Use the full-size picture")


def _too_large() -> PictureError:
    return PictureError(f"has more than {MOST_PIXELS:,} pixels", "Scale it down")


def _upright(file: Image.Image, path: Path) -> Image.Image:
    """The upright picture, with eight bits a channel, but for whole grey numbers: those of a mask are codes."""
    deep = isinstance(file, PngImageFile | TiffImageFile) and re.search(r"RGB\w?;16", str(file.tile))
    picture = file if _turn_of(file) is None else ImageOps.exif_transpose(file)  # That would copy it.
    if deep:
        return Image.merge(picture.mode, (*_deep_colour(path).split(), *picture.split()[3:]))
    return Image.fromarray(to_eight_bits(np.asarray(picture))) if picture.mode == "F" else picture


def _deep_colour(path: Path) -> Image.Image:
    """Pillow keeps only the upper eight of sixteen bits, which are black where the camera filled twelve."""
    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if values is None:
        raise ValueError(path)
    return Image.fromarray(to_eight_bits(values[..., ::-1]))


def _turn_of(file: Image.Image) -> Image.Transpose | None:
    return _UPRIGHT.get(file.getexif().get(ExifTags.Base.Orientation, 1))


def _same_shape(a: tuple[int, int], b: tuple[int, int]) -> bool:
    return abs(a[0] / a[1] / (b[0] / b[1]) - 1) <= ASPECT_TOLERANCE + 1 / min(*a, *b)


def _follow_turn(mask: Image.Image, turn: Image.Transpose, upright_size: tuple[int, int]) -> Image.Image:
    """A mask without its photograph's EXIF tag was drawn on the stored or the upright pixels: its shape tells which."""
    turned = mask.transpose(turn)
    if not _same_shape(turned.size, upright_size):
        return mask
    if _same_shape(mask.size, upright_size):
        raise PictureError(
            "lacks its photograph's EXIF rotation, and its shape does not tell whether it was drawn before or after it",
            "Save the photograph without the rotation tag, turned the same way as the mask",
        )
    return turned


def _marked(mask: Image.Image) -> Flags:
    """Whatever differs from the margin: 0/1, 0/255, 0/1/2, palettes and a white background all read alike."""
    if mask.mode in ("CMYK", "YCbCr"):
        mask = mask.convert("RGB")
    width = max(LEAST_MARGIN, round(MARGIN_SHARE * min(mask.size)))
    values = np.atleast_3d(np.asarray(mask))
    distance = reduce(np.maximum, (_from_margin(values[..., channel], width) for channel in range(values.shape[2])))
    _erase_frame(distance, width)
    present = distance[distance > 0]
    if len(np.unique(present)) <= 2:
        return distance > 0
    # JPEG ringing and smoothed edges: cut halfway up to the weakest level that was drawn.
    drawn = present[present > present.max() / 4]
    return distance > np.percentile(drawn, 10) / 2


def _from_margin(values: Integers, width: int) -> Integers:
    """How far each value of one channel lies from the median of the margin."""
    values = values.astype(np.int16 if values.itemsize == 1 else np.int32)
    sides = values[:width], values[-width:], values[width:-width, :width], values[width:-width, -width:]
    values -= int(np.median(np.concatenate([side.ravel() for side in sides])))
    return np.abs(values, out=values)


def _erase_frame(distance: Integers, width: int) -> None:
    """Drawing programs leave lines along the edges. No disc fills a whole row or column there."""
    for lines in (distance, distance[::-1], distance.T, distance.T[::-1]):
        filled = (lines[:width, width:-width] > 0).all(axis=1)
        lines[: np.logical_and.accumulate(filled).sum()] = 0
