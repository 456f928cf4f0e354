"""Pictures as the database holds them: photographs as JPEG; masks, and what a network is shown, as PNG."""

import io

import numpy as np
from PIL import Image

from pipeline.core.arrays import Flags, Pixels


def jpeg(pixels: Pixels) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=88)
    return buffer.getvalue()


def png(picture: Flags | Pixels) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "PNG")
    return buffer.getvalue()


def opened(blob: bytes) -> Image.Image:
    return Image.open(io.BytesIO(blob))


def pixels_of(blob: bytes) -> Pixels:
    return np.asarray(opened(blob).convert("RGB"))


def mask_of(blob: bytes) -> Flags:
    return np.asarray(opened(blob)) > 0
