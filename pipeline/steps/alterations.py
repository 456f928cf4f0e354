"""Changes to a model's input, measured on the eye so that they mean the same for a crop and a whole photograph."""

import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from PIL import Image

from pipeline.analysis.why.evidence import BLANKED
from pipeline.core.arrays import Floats, Pixels
from pipeline.imaging.discs import enclosing_circle
from pipeline.imaging.quality import UNLIT, blanked, blurred, isolated, relit
from pipeline.imaging.regions import Region
from pipeline.imaging.windows import Circle, brightest
from pipeline.store.blobs import pixels_of

BLANKED_RADII = 1.15
CROP_RADII = 3.2  # across a crop with the default margin
USUAL_CROP_SHARE = 0.22  # of a 45° field

Change = Callable[[Region], Pixels | None]
Inputs = Callable[[str], Region | None]  # what a model receives of a photograph, by its id, if that is at hand


def unchanged(region: Region) -> Pixels:
    return region.pixels


def blur(region: Region, sigma: float) -> Pixels:
    """`sigma` is in pixels of a disc crop at the size at which quality is measured."""
    disc = None if region.disc is None else enclosing_circle(region.disc)
    share = 1 if region.close else CROP_RADII * disc.radius / len(region.pixels) if disc else USUAL_CROP_SHARE
    return blurred(region.pixels, sigma * share)


def relight(region: Region, gain: Floats | float = 1, contrast: float = 1) -> Pixels:
    """The black around the field stays as it is."""
    lit, pixels = brightest(region.pixels) > UNLIT, region.pixels.copy()
    if lit.any():
        pixels[lit] = relit(pixels[lit][None], gain, contrast)[0]
    return pixels


def without_disc(region: Region) -> Pixels | None:
    """None where there is no disc to trust: a guess would leave part of it showing, and pass for a cue outside it."""
    circle = _around_disc(region)
    return None if circle is None else blanked(region.pixels, circle)


def disc_alone(region: Region) -> Pixels | None:
    """Hides all that `without_disc` leaves."""
    circle = _around_disc(region)
    return None if circle is None else isolated(region.pixels, circle)


def _around_disc(region: Region) -> Circle | None:
    disc = None if region.disc is None else enclosing_circle(region.disc)
    return None if disc is None else replace(disc, radius=BLANKED_RADII * disc.radius)


def compress(region: Region, quality: int) -> Pixels:
    buffer = io.BytesIO()
    Image.fromarray(region.pixels).save(buffer, "JPEG", quality=quality)
    return pixels_of(buffer.getvalue())


def off_centre(region: Region, kept: float) -> Pixels:
    height, width = region.pixels.shape[:2]
    part = region.pixels[: round(kept * height), : round(kept * width)]
    return np.asarray(cv2.resize(part, (width, height), interpolation=cv2.INTER_CUBIC), np.uint8)


# `STRESS` in core/vocabulary.py says each in words.
STRESS_CHANGES: dict[str, Change] = {
    "blurred": partial(blur, sigma=2),
    "darkened": partial(relight, gain=0.5),
    "tinted": partial(relight, gain=np.array([0.85, 1, 1.3])),
    "compressed": partial(compress, quality=30),
    "off centre": partial(off_centre, kept=0.85),
    BLANKED: without_disc,
}
