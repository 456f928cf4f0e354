"""A folder of photographs in place of a manifest."""

from pathlib import Path

from pipeline.core.problems import InputError, Problem
from pipeline.core.vocabulary import PICTURE_SUFFIXES
from pipeline.imaging.dicom import is_dicom, is_without_picture


def pictures_in(folder: Path) -> list[Path]:
    """In its subfolders too, in the order of their paths. Hidden files, such as macOS's `._` ones, are passed over."""
    files = (file for file in sorted(folder.absolute().rglob("*")) if file.is_file())
    shown = (file for file in files if not any(part[0] == "." for part in file.relative_to(folder.absolute()).parts))
    pictures = [
        file
        for file in shown
        if (not is_without_picture(file) if is_dicom(file) else file.suffix.casefold() in PICTURE_SUFFIXES)
    ]
    if not pictures:
        raise InputError(
            Problem(str(folder), "it holds no photograph", "Name a folder of JPEG, PNG, TIFF or DICOM files")
        )
    return pictures
