"""Ophthalmic DICOM: the pixels, and of all its tags only the patient id, the eye and the camera."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pipeline.arrays import Pixels

if TYPE_CHECKING:
    from pydicom import Dataset


@dataclass(frozen=True)
class Tags:
    patient: str | None
    eye: str | None
    camera: str | None


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def read_header(path: Path) -> "Dataset":
    import pydicom  # Slow to import, and most studies have no DICOM.

    return pydicom.dcmread(path, stop_before_pixels=True)


def read_tags(path: Path) -> Tags:
    header = read_header(path)

    def text(keyword: str) -> str:
        return str(header.get(keyword) or "").strip()

    eye = {"R": "right", "L": "left"}.get(text("ImageLaterality") or text("Laterality"))
    return Tags(
        text("PatientID") or None, eye, f"{text('Manufacturer')} {text('ManufacturerModelName')}".strip() or None
    )


def read_pixels(path: Path) -> Pixels:
    import pydicom

    dataset = pydicom.dcmread(path)
    values, bits = dataset.pixel_array, int(dataset.BitsStored)  # pydicom turns YBR into RGB.
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        values, bits = pydicom.pixels.apply_color_lut(values, dataset), dataset.RedPaletteColorLookupTableDescriptor[2]
    pixels = (values.clip(0) >> max(0, bits - 8)).astype(np.uint8)
    return 255 - pixels if dataset.PhotometricInterpretation == "MONOCHROME1" else pixels
