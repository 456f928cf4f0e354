"""Guesses at what a user's own headings mean, for `fundusgap init` to write out."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from itertools import islice
from pathlib import Path

from pipeline.core.problems import Findings, InputError, Problem
from pipeline.core.vocabulary import PICTURE_SUFFIXES
from pipeline.study.patient_ids import looks_like_patient
from pipeline.tables.both_eyes import side_of, without_side
from pipeline.tables.cells import as_column_name
from pipeline.tables.paths import MASK_NAME, Locator, is_file
from pipeline.tables.reading import HEADER_WITHIN_ROWS, MOST_COLUMNS
from pipeline.tables.sheets import open_sheets

_FILE = re.compile(r"((image|photo|dicom)_?)?(file|path)_?(name|path)?|(image|photo)_?name|photo(graph)?")
_IDENTIFIER = re.compile(
    r"((patients?|pat|pt|sur|fore|first|last|full|family|given)?name|dob|.*birth(date|day)?|.*(address|phone|email).*|ssn)"
)
names_label = re.compile(r"(final_)?(label|diagnosis)|diagnosis_code|dx|glaucoma|class|icd_?(9|10)?(_code)?").fullmatch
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
    """The heading of the patient ids, in the first row that has such a heading."""
    with open_sheets(sheet) as sheets:
        rows = [
            list(map(as_column_name, cells)) for sheet in sheets for _, cells in islice(sheet.rows, HEADER_WITHIN_ROWS)
        ]
    names = [name for row in rows if sum(map(bool, row)) > 1 for name in row]
    return next(filter(looks_like_patient, names), "id" if "id" in names else None)


def names_files(heading: str) -> bool:
    return heading == "image" or bool(_FILE.fullmatch(heading))


def image_heading(manifest: Path, folder: Path | None = None) -> str:
    """`image`; else the column whose files exist; else one with pictures' suffixes; else one that sounds like it.

    `folder` is where the photographs are, if the user has said so.
    """
    if manifest.suffix.casefold() in PICTURE_SUFFIXES:
        raise InputError(
            Problem(str(manifest), "it is a single photograph", "Name its folder, or a table that lists it")
        )
    found: list[tuple[tuple[int, ...], str]] = []
    others: dict[str, list[str]] = {}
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
                    photographs = not MASK_NAME.search(heading)
                    found.append(((len(header), photographs, exist, suffixes, sounds, len(names)), heading))
                elif heading and names:
                    others[heading] = names
    if not found:  # Only now, since it walks through every subfolder.
        finder = PictureFinder(folder or manifest.parent)
        for heading, names in others.items():
            if 2 * sum(bool(finder.holder_of(name)) for name in names) > max(len(names), 3):
                found.append(((len(names),), heading))
    if not found:
        fix = "List them in a column named image. If this is a sheet of patients, give it with --labels"
        raise InputError(Problem(str(manifest), "no column holds the names of picture files", fix))
    return max(found, key=lambda candidate: candidate[0])[1]


def for_each_eye(heading: str, headings: Collection[str]) -> list[str]:
    """The heading, together with the other eye's if it is about one eye and the table has the same column for the
    other.
    """
    fellows = [other for other in headings if side_of(other) and without_side(other) == without_side(heading)]
    return (
        fellows
        if len({side_of(fellow) for fellow in fellows}) == len(fellows) == 2 and heading in fellows
        else [heading]
    )


class PictureFinder:
    def __init__(self, folder: Path) -> None:
        self._folder, self._subfolders = folder, sorted(folder.glob("*/"))
        self._locator = Locator(Findings())
        self._locate = self._locator.locate

    def folder_of(self, name: str) -> Path | None:
        """The table's own folder if the picture lies there, else the one subfolder in which it does."""
        if is_file(self._locate(self._folder, name)):
            return self._folder
        holders = [subfolder for subfolder in self._subfolders if is_file(self._locate(subfolder, name))]
        photographs = [subfolder for subfolder in holders if not MASK_NAME.search(subfolder.name.casefold())] or holders
        return photographs[0] if len(photographs) == 1 else None

    def holder_of(self, name: str) -> Path | None:
        """The folder, at any depth, that holds every picture of that name."""
        files = self._locator.in_subfolders(self._folder, name)
        return Path(os.path.commonpath([file.parent for file in files])) if files else None

    def common_folder(self, names: Sequence[str]) -> Path | None:
        """The folder to name in a study file, or None where the names need none.

        It is the first picture's, unless others are missing there and lie in other subfolders.
        """
        first = self.folder_of(next(iter(names), ""))
        missing = [name for name in names if not first or not is_file(self._locate(first, name))]
        # A few names that fit nothing beside their table are missing files, and no sign of subfolders.
        searched = missing if first != self._folder or 2 * len(missing) > len(names) else []
        if holders := set(filter(None, map(self.holder_of, searched))):
            return Path(os.path.commonpath([*holders, *filter(None, [first])]))
        return None if first == self._folder else first
