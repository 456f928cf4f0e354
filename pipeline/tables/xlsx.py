"""What Excel shows in an .xlsx file and python-calamine does not give: leading zeros, and failed formulas."""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from pipeline.tables.cells import UNSAVED_FORMULA

ERRORS = (BadZipFile, SyntaxError, KeyError, zlib.error)  # An XML parser's errors are SyntaxErrors.

Place = tuple[int, int]  # row and column, from 0


@dataclass
class Details:
    rows: int = 0
    columns: int = 0
    digits: dict[Place, int] = field(default_factory=dict)  # Excel stores the id 007 as 7 with the format 000.
    errors: dict[Place, str] = field(default_factory=dict)


def unpacked_size(path: Path) -> int:
    with ZipFile(path) as archive:
        return sum(part.file_size for part in archive.infolist())


def read_details(path: Path) -> dict[str, Details]:
    """By the sheet's title."""
    sheets: dict[str, Details] = {}
    without_value = set()
    with warnings.catch_warnings(action="ignore"):  # openpyxl warns of each feature that it could not save again.
        for title, place, cell in _cells(path, saved_values=True):
            details = sheets.setdefault(title, Details())
            if cell.value is None:
                if cell.data_type == "n":
                    without_value.add((title, place))
                continue
            details.rows, details.columns = max(details.rows, cell.row), max(details.columns, cell.column)
            if cell.data_type == "e":
                details.errors[place] = cell.value
            elif set(cell.number_format) == {"0"}:
                details.digits[place] = len(cell.number_format)
        for title, place, cell in _cells(path, saved_values=False) if without_value else ():
            if cell.data_type == "f" and (title, place) in without_value:
                sheets[title].errors[place] = UNSAVED_FORMULA
    return sheets


def _cells(path: Path, saved_values: bool) -> Iterator[tuple[str, Place, Any]]:
    """Each cell that the file lists, with its sheet's title. A formula's cell has its saved value, or the formula."""
    from openpyxl import load_workbook
    from openpyxl.cell.read_only import EMPTY_CELL

    with closing(load_workbook(path, read_only=True, data_only=saved_values, keep_links=False)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs state them wrongly.
            for row in sheet.iter_rows():
                yield from (
                    (sheet.title, (cell.row - 1, cell.column - 1), cell) for cell in row if cell is not EMPTY_CELL
                )
