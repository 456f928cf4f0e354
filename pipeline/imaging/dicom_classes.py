"""Tell a colour fundus photograph from the rest of an eye clinic's DICOM files, by the header alone.

Fundus cameras write the classes Ophthalmic Photography, VL Photographic or Secondary Capture. With the last two the
modality is often XC or OT, so "external-camera photography" does not mean an external photograph.
"""

import re
from collections.abc import Iterator, MutableSequence
from functools import cache
from typing import TYPE_CHECKING

from pipeline.core.dicom_kinds import DicomKind

if TYPE_CHECKING:
    from pydicom import Dataset
    from pydicom.tag import BaseTag

_PHOTOGRAPHIC_CLASS = re.compile("Ophthalmic Photography|VL Photographic|Secondary Capture|VL Image")
_REPORT_CLASS = re.compile(r"Encapsulated|\bSR\b|Report|Document")
_MODALITIES = {
    **dict.fromkeys(("OPT", "OCT", "OPTENF", "OPTBSV"), DicomKind.OCT),
    **dict.fromkeys(("FA", "XA"), DicomKind.ANGIOGRAM),
    **dict.fromkeys(("DOC", "SR"), DicomKind.REPORT),
    **dict.fromkeys(("OPM", "OPV", "OAM", "IOL", "KER", "AR", "US", "CT", "MR", "PT", "NM"), DicomKind.OTHER),
}

# Each concept has its SNOMED CT code, and the one that editions of DICOM before 2019 gave it.
_FRONT_OF_THE_EYE = {
    *("409903006", "R-1021B", "397247004", "A-2B201"),  # external camera, slit lamp
    *("397522002", "A-00FCA", "409899004", "R-1021C"),  # keratoscope, specular microscope
    *("28726007", "T-AA200", "41296002", "T-AA500", "78076003", "T-AA700"),  # cornea, iris, lens
    *("80243003", "T-AA810", "29445007", "T-AA860"),  # eyelid, conjunctiva
    *("31636006", "T-AA050", "18619003", "T-AA110"),  # anterior chamber, sclera
}
_FUNDUS = {"5665001", "T-AA610", "81016008", "T-AA630", "67046006", "T-AA621"}  # retina, optic nerve head, fovea


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Z])({pattern})(?![A-Z])")


# The standard's values of ImageType are COLOR, REDFREE, RED, BLUE, FA and ICG. Vendors add the others.
_COLOUR = _words("COLOU?R|CFP|VISIBLE|FARBE?|COULEUR")
_LIGHTS = {
    DicomKind.AUTOFLUORESCENCE: _words(r"[BFG]AF|AF|FAF(BLUE|GREEN)|AUTO.?FLUO\w*"),
    DicomKind.ANGIOGRAM: _words(r"F?FA|IVFA|FAG|ICGA?|ANGIO\w*|FLUORESCEIN\w*|INDOCYANIN\w*"),
    DicomKind.RED_FREE: _words("RED.?FREE|ROTFREI"),
    DicomKind.GREY: _words("N?IR|INFRA.?RED"),
}
_ONE_COLOUR = {"RED": DicomKind.GREY, "BLUE": DicomKind.GREY, "GREEN": DicomKind.RED_FREE}
_EXTERNAL = _words(r"EXTERNAL(?!.?FIX)|ANTERIOR|SLIT.?LAMP|GONIO\w*")
_REPORT = _words("REPORT|PRINTOUT|SCREEN.?(SHOT|SAVE|CAPTURE)")
_OCT = _words(r"OCTA?(?![ -]?\d{2})|B.?SCAN")  # but not the month
_FUNDUS_WORD = _words(r"FUNDUS|RETINA\w*")


def kind_of(header: "Dataset") -> DicomKind | None:
    """None for a colour fundus photograph, and for a damaged file that could be one."""
    uid = text_of(header, "SOPClassUID") or text_of(header.file_meta, "MediaStorageSOPClassUID")
    storage_class = _name_of_class(uid)
    if "Tomography" in storage_class:
        return DicomKind.OCT
    if _REPORT_CLASS.search(storage_class):
        return DicomKind.REPORT
    if "Rows" not in header and "Image" not in storage_class:
        return DicomKind.NO_PICTURE if uid else None
    if kind := _MODALITIES.get(text_of(header, "Modality").upper()):
        return kind
    if storage_class and not _PHOTOGRAPHIC_CLASS.search(storage_class):
        return DicomKind.OTHER
    if kind := _subject_of(header, "Ophthalmic" in storage_class) or _light_of(header):
        return kind
    if int(text_of(header, "NumberOfFrames") or 1) > 1:
        return DicomKind.OTHER
    return DicomKind.GREY if text_of(header, "PhotometricInterpretation").startswith("MONOCHROME") else None


def text_of(header: "Dataset", keyword: str) -> str:
    """An element's value without its padding. Several values are joined with backslashes, as in the file."""
    element = header.get_item(_tag(keyword))
    value = element.value if element is not None else None
    if isinstance(value, bytes) and value.isascii() and b"\x1b" not in value:  # An escape changes the character set.
        parts = value.decode().split("\\")  # pydicom's own conversion takes half the time of listing an export.
    else:
        value = (value and header[keyword].value) or ""
        parts = list(value) if isinstance(value, MutableSequence) else [value]
    return "\\".join(str(part).strip(" \0") for part in parts)


@cache
def _tag(keyword: str) -> "BaseTag":
    from pydicom.tag import Tag

    return Tag(keyword)


@cache
def _name_of_class(uid: str) -> str:
    """Empty for a vendor's private class."""
    from pydicom.uid import UID

    name = UID(uid).name
    return "" if name == uid else name


def _subject_of(header: "Dataset", ophthalmic_class: bool) -> DicomKind | None:
    """The kind of a picture that shows something else than the fundus."""
    words = f"{text_of(header, 'ImageType')} {text_of(header, 'SeriesDescription')}".upper()
    if _REPORT.search(words) or text_of(header, "ConversionType") == "SD":  # a scanned document
        return DicomKind.REPORT
    # An OCT device that also takes photographs may name their series after its scan.
    if not ophthalmic_class and _OCT.search(words) and not _FUNDUS_WORD.search(words):
        return DicomKind.OCT
    codes = {*_codes(header, "AcquisitionDeviceTypeCodeSequence"), *_codes(header, "AnatomicRegionSequence")}
    if _EXTERNAL.search(words) or (codes & _FRONT_OF_THE_EYE and not codes & _FUNDUS):
        return DicomKind.EXTERNAL
    return None


def _light_of(header: "Dataset") -> DicomKind | None:
    """The kind of a picture that is not taken in white light.

    ImageType is about this one picture. It wins over the series, in which colour photographs can precede an angiogram.
    """
    image_type = text_of(header, "ImageType").upper()
    for words in image_type, text_of(header, "SeriesDescription").upper():
        if _COLOUR.search(words):
            return None
        if kind := next((kind for kind, pattern in _LIGHTS.items() if pattern.search(words)), None):
            return kind
    if any(_codes(header, "ContrastBolusAgentSequence")):
        return DicomKind.ANGIOGRAM
    return next((_ONE_COLOUR[value] for value in image_type.split("\\") if value in _ONE_COLOUR), None)


def _codes(header: "Dataset", keyword: str) -> Iterator[str]:
    items = header[_tag(keyword)].value if _tag(keyword) in header else ()
    return (text_of(item, "CodeValue") for item in items or ())
