"""Ophthalmic DICOM: the pixels, and of all its tags only the patient id, the eye and the camera."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile, get_sampling

from pipeline.core.arrays import Pixels
from pipeline.imaging.depth import to_eight_bits

if TYPE_CHECKING:
    from pydicom import Dataset


@dataclass(frozen=True)
class Tags:
    patient: str | None
    eye: str | None
    camera: str | None


def is_dicom(path: Path) -> bool:
    """Some archives leave out the 128-byte preamble, and the file then starts at a tag of group 2 or 8."""
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or start.startswith((b"\x02\x00", b"\x08\x00"))


def read_header(path: Path) -> "Dataset":
    import pydicom  # Slow to import, and most studies have no DICOM.

    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def is_without_picture(path: Path) -> bool:
    """True of sound DICOM of another kind, such as a DICOMDIR index or a report."""
    try:
        header = read_header(path)
        kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
        return bool(kind) and "Rows" not in header and "Image" not in kind.name
    except Exception:  # pydicom has no common error. Reading it as a photograph will say what is wrong.
        return False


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
    from pydicom import uid

    dataset = pydicom.dcmread(path, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    if dataset.file_meta.TransferSyntaxUID == uid.JPEGBaseline8Bit and dataset.PhotometricInterpretation == "RGB":
        jpeg = JpegImageFile(io.BytesIO(pydicom.encaps.get_frame(dataset.PixelData, 0, number_of_frames=1)))
        # Only YCbCr is ever subsampled or marked JFIF, whatever the header says.
        if "jfif" in jpeg.info or get_sampling(jpeg) > 0:
            return np.asarray(jpeg.convert("RGB"))
    values, bits = dataset.pixel_array, int(dataset.BitsStored)  # pydicom turns YBR into RGB.
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        values, bits = pydicom.pixels.apply_color_lut(values, dataset), dataset.RedPaletteColorLookupTableDescriptor[2]
    pixels = to_eight_bits(values) if bits >= 16 else (values.clip(0) >> max(0, bits - 8)).astype(np.uint8)
    return 255 - pixels if dataset.PhotometricInterpretation == "MONOCHROME1" else pixels
