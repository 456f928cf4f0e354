"""The header of a DICOM file: what kind of picture it holds, and its patient, eye, date and camera."""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.core.dicom_kinds import DicomKind
from pipeline.imaging.dicom_classes import kind_of, text_of

if TYPE_CHECKING:
    from pydicom import Dataset

DICOM_SUFFIXES = (".dcm", ".dicom")
LONGEST_VALUE = 4096  # in bytes. Longer ones, such as a PDF or a vendor's raw scan, are not read with the header.
EARLIEST_YEAR = 1971  # Anonymisers write 0001, 1900 or 1970 for a date that they removed.
_DATES = ("StudyDate", "AcquisitionDateTime", "AcquisitionDate", "SeriesDate", "ContentDate")
_DATE = re.compile(r"(\d{4})[.-]?(\d\d)[.-]?(\d\d)")
_EYES = {"R": "right", "OD": "right", "RIGHT": "right", "L": "left", "OS": "left", "LEFT": "left"}


@dataclass(frozen=True)
class Tags:
    patient: str | None = None
    eye: str | None = None
    camera: str | None = None
    visit: str | None = None  # the date, as 2024-01-31
    issuer: str | None = None  # of the patient id
    burned_in: bool = False  # whether text in the pixels identifies the patient
    kind: DicomKind | None = None  # None for a colour fundus photograph


def is_dicom(path: Path) -> bool:
    """Some archives leave out the 128-byte preamble, and the file then starts at a tag of group 2 or 8."""
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or start.startswith((b"\x02\x00", b"\x08\x00"))


def read_header(path: Path) -> "Dataset":
    import pydicom  # Slow to import, and most studies have no DICOM.

    return pydicom.dcmread(path, defer_size=LONGEST_VALUE, stop_before_pixels=True, force=True)


def read_tags(path: Path) -> Tags | None:
    """None for a file that is not DICOM or cannot be opened. No pixel is read, and no header twice."""
    try:
        status = path.stat()
        return _tags(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except (OSError, ValueError):
        return None


@lru_cache(maxsize=2**19)
def _tags(path: Path, *_version: int) -> Tags | None:
    if not is_dicom(path):
        return None
    with path.open("rb") as file:
        declared = file.read(132)[128:] == b"DICM" or path.suffix.casefold() in DICOM_SUFFIXES
    try:
        header = read_header(path)
        if not declared and "SOPClassUID" not in header and "Rows" not in header:
            return None  # Some other file that happens to start with the same two bytes.
        return _tags_of(header)
    except Exception:  # pydicom has no common error. Reading it as a photograph will say what is wrong.
        return Tags(burned_in=True) if declared else None  # It may say so in a part that cannot be read.


def _tags_of(header: "Dataset") -> Tags:
    maker, model = text_of(header, "Manufacturer"), text_of(header, "ManufacturerModelName")
    return Tags(
        patient=text_of(header, "PatientID") or None,
        eye=_EYES.get((text_of(header, "ImageLaterality") or text_of(header, "Laterality")).upper()),
        camera=f"{maker} {model}".strip() or None,
        visit=next(filter(None, (_date(text_of(header, keyword)) for keyword in _DATES)), None),
        issuer=text_of(header, "IssuerOfPatientID") or None,
        burned_in=text_of(header, "BurnedInAnnotation").upper() not in ("", "NO", "N"),
        kind=kind_of(header),
    )


def _date(text: str) -> str | None:
    if not (found := _DATE.match(text)) or int(found[1]) < EARLIEST_YEAR:
        return None
    try:
        return date(int(found[1]), int(found[2]), int(found[3])).isoformat()
    except ValueError:
        return None
