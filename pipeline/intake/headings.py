"""Guesses at what a user's own headings mean, for `fundusgap init` to write out."""

import re
from collections.abc import Callable, Collection
from itertools import islice
from pathlib import Path

from pipeline.core.problems import Findings, InputError, Problem
from pipeline.core.vocabulary import PICTURE_SUFFIXES
from pipeline.study.patient_ids import looks_like_patient
from pipeline.tables.both_eyes import side_of, without_side
from pipeline.tables.cells import as_column_name
from pipeline.tables.paths import Locator, is_file
from pipeline.tables.reading import HEADER_WITHIN_ROWS, MOST_COLUMNS
from pipeline.tables.sheets import open_sheets

_FILE = re.compile(r"((image|photo|dicom)_?)?(file|path)_?(name|path)?|(image|photo)_?name|photo(graph)?")
_MASK = re.compile(r"mask|seg|^(disc|cup|gt)$")
_IDENTIFIER = re.compile(
    r"((patients?|pat|pt|sur|fore|first|last|full|family|given)?name|dob|.*birth(date|day)?|.*(address|phone|email).*|ssn)"
)
names_label = re.compile(r"label|diagnosis(_code)?|dx|glaucoma|class|icd_?(9|10)?(_code)?").fullmatch
_LIKE: dict[str, Callable[[str], object]] = {
    "patient": looks_like_patient,
    "label": names_label,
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


def patient_heading(sheet: Path) -> str | None:
    """In the first row that has one."""
    with open_sheets(sheet) as sheets:
        rows = [
            list(map(as_column_name, cells)) for each in sheets for _, cells in islice(each.rows, HEADER_WITHIN_ROWS)
        ]
    names = [name for row in rows if sum(map(bool, row)) > 1 for name in row]
    return next(filter(looks_like_patient, names), "id" if "id" in names else None)


def image_heading(manifest: Path) -> str:
    """`image`; else the column whose files exist; else one with pictures' suffixes; else one that sounds like it."""
    if manifest.suffix.casefold() in PICTURE_SUFFIXES:
        raise InputError(
            Problem(str(manifest), "it is a single photograph", "Name its folder, or a table that lists it")
        )
    found: list[tuple[tuple[int, ...], str]] = []
    finder = PictureFinder(manifest.parent)
    with open_sheets(manifest) as sheets:
        for sheet in sheets:
            rows = [cells for _, cells in islice(sheet.rows, HEADER_WITHIN_ROWS) if any(cells)]
            if any(as_column_name(cell) == "image" for cells in rows for cell in cells):
                return "image"
            # The header is the first row that is about as full as any: a title has a cell or two.
            filled = [sum(map(bool, cells)) for cells in rows]
            least = max(max(filled, default=0) - 1, min(2, max(filled, default=0)))
            start = next((index for index, count in enumerate(filled) if count >= least), 0)
            header, *body = rows[start:] or [[]]
            for column, heading in enumerate(map(as_column_name, header[:MOST_COLUMNS])):
                names = list(dict.fromkeys(cell for cells in body for cell in cells[column : column + 1] if cell))
                exist = any(finder.folder_of(name) for name in names[:3])
                suffixes = any(name.casefold().endswith(PICTURE_SUFFIXES) for name in names)
                sounds = bool(_FILE.fullmatch(heading))
                if heading and not heading.endswith(PICTURE_SUFFIXES) and (exist or suffixes or sounds):
                    photographs = not _MASK.search(heading)
                    found.append(((len(header), photographs, exist, suffixes, sounds, len(names)), heading))
    if not found:
        cure = "List them in a column named image. If this is a sheet of patients, give it with --labels"
        raise InputError(Problem(str(manifest), "no column holds the names of picture files", cure))
    return max(found, key=lambda each: each[0])[1]


def for_each_eye(heading: str, headings: Collection[str]) -> list[str]:
    """With its fellow, if it is about one eye and the table has the same column for the other."""
    fellows = [each for each in headings if side_of(each) and without_side(each) == without_side(heading)]
    return (
        fellows if len({side_of(each) for each in fellows}) == len(fellows) == 2 and heading in fellows else [heading]
    )


class PictureFinder:
    def __init__(self, folder: Path) -> None:
        self._folder, self._subfolders = folder, sorted(folder.glob("*/"))
        self._locate = Locator(Findings()).locate

    def folder_of(self, name: str) -> Path | None:
        """The table's own folder if the picture lies there, else the one subfolder in which it does."""
        if is_file(self._locate(self._folder, name)):
            return self._folder
        holders = [each for each in self._subfolders if is_file(self._locate(each, name))]
        photographs = [each for each in holders if not _MASK.search(each.name.casefold())] or holders
        return photographs[0] if len(photographs) == 1 else None
