"""What a DICOM export holds besides colour fundus photographs."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from pipeline.core.problems import counted


class DicomKind(StrEnum):
    """As a study file's `keep_dicom` names them."""

    OCT = "oct"
    ANGIOGRAM = "angiogram"
    AUTOFLUORESCENCE = "autofluorescence"
    RED_FREE = "red-free"
    GREY = "grey"
    EXTERNAL = "external"
    REPORT = "report"
    OTHER = "other"
    NO_PICTURE = "no picture"


_NOUNS = {
    DicomKind.OCT: "OCT scan",
    DicomKind.ANGIOGRAM: "angiogram",
    DicomKind.AUTOFLUORESCENCE: "autofluorescence image",
    DicomKind.RED_FREE: "red-free image",
    DicomKind.GREY: "infrared or other grey image",
    DicomKind.EXTERNAL: "external or slit-lamp photograph",
    DicomKind.REPORT: "report",
    DicomKind.OTHER: "video or other device's image",
    DicomKind.NO_PICTURE: "index or data file",
}


def counted_kinds(kinds: Iterable[DicomKind]) -> str:
    """As in "6 OCT scans, 1 report"."""
    counts = Counter(kinds)
    return ", ".join(counted(counts[kind], _NOUNS[kind]) for kind in DicomKind if kind in counts)
