"""Guesses at what a user's own headings mean, for `fundusgap init` to write out."""

import re
from collections.abc import Callable, Collection
from itertools import islice
from pathlib import Path

from pipeline.cells import as_column_name
from pipeline.imaging.reading import SUFFIXES
from pipeline.problems import InputError, Problem
from pipeline.study.patients import looks_like_patient
from pipeline.study.sheets import open_sheets
from pipeline.study.tables import HEADER_WITHIN_ROWS

_FILE = re.compile(r"((image|photo|dicom)_?)?(file|path)_?(name|path)?|(image|photo)_?name|photo(graph)?")
_IDENTIFIER = re.compile(
    r"((patients?|pat|pt|sur|fore|first|last|full|family|given)?name|dob|.*birth(date|day)?|.*(address|phone|email).*|ssn)"
)
_LIKE: dict[str, Callable[[str], object]] = {
    "patient": looks_like_patient,
    "label": re.compile(r"diagnosis(_code)?|dx|glaucoma|class|icd_?(9|10)?(_code)?").fullmatch,
    "eye": re.compile(r"laterality|side").fullmatch,
    "disc_mask": re.compile(r"mask|disc").fullmatch,
}


def guessed(headings: Collection[str]) -> dict[str, str]:
    """The user's likely heading for each of our columns that the table lacks."""
    found = {ours: next(filter(fits, headings), None) for ours, fits in _LIKE.items() if ours not in headings}
    return {ours: theirs for ours, theirs in found.items() if theirs}


def identifies(heading: str) -> bool:
    """Whether a column names a person: their name, birth date or address, or a second kind of id."""
    return bool(_IDENTIFIER.fullmatch(re.sub(r"[\W_]", "", heading))) or (
        heading != "patient" and looks_like_patient(heading)
    )


def image_heading(manifest: Path) -> str:
    """`image`; else the heading above the names of pictures; else one that sounds like it, as DICOM has no suffix."""
    found: list[tuple[int, int, str]] = []
    with open_sheets(manifest) as sheets:
        for sheet in sheets:
            rows = [cells for _, cells in islice(sheet.rows, HEADER_WITHIN_ROWS) if any(cells)]
            if any(as_column_name(cell) == "image" for cells in rows for cell in cells):
                return "image"
            # The header is the first row that is about as full as any: a title has a cell or two.
            filled = [sum(map(bool, cells)) for cells in rows]
            least = max(max(filled, default=0) - 1, min(2, max(filled, default=0)))
            header = next((cells for cells, count in zip(rows, filled, strict=True) if count >= least), [])
            for column, heading in enumerate(map(as_column_name, header)):
                pictures = any(
                    cell.casefold().endswith(SUFFIXES) for cells in rows for cell in cells[column : column + 1]
                )
                if evidence := 2 * pictures + bool(_FILE.fullmatch(heading)):
                    found.append((len(header), evidence, heading))
    heading = max(found, key=lambda each: each[:2], default=(0, 0, ""))[2]
    if not heading or heading.endswith(SUFFIXES):
        raise InputError(Problem(str(manifest), "no headed column holds the names of picture files", "Head it image"))
    return heading
