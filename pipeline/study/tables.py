"""Tables as people save them, read into columns of text. Every table that the product reads comes through here."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pipeline.cells import MISSING_WORDS, as_column_name, as_number, as_word, in_one_spelling
from pipeline.problems import Findings, InputError, Problem, one_of
from pipeline.study.sheets import Sheet, open_sheets

HEADER_WITHIN_ROWS = 20
_GROUPED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Table:
    """Cells are stripped text, so `007`, `7` and `NA` stay three values."""

    file: str
    rows: list[int]
    columns: dict[str, list[str]]
    headings: set[str]  # before any renaming
    decimal_commas: bool

    def text(self, column: str) -> list[str]:
        return self.columns.get(column) or [""] * len(self.rows)

    def names(self, column: str) -> list[str]:
        """For names of cohorts, models, readers and sources: `Dr A` and `dr a` are one."""
        spelling = in_one_spelling(self.text(column))
        return [spelling[cell] for cell in self.text(column)]

    def filled(self, column: str, findings: Findings) -> list[str]:
        for row, cell in zip(self.rows, self.columns[column], strict=True):
            if not cell:
                findings.error(self.file, f"{column} is empty", "Fill it in, or remove the row", row)
        return self.columns[column] if column == "image" else self.names(column)

    def choices(
        self, column: str, spellings: Mapping[str, str], findings: Findings, or_else: str = ""
    ) -> list[str | None]:
        """Each cell's meaning; None where it is missing or unknown. `or_else` is a second cure for an unknown one."""
        cells = self.text(column)
        words = {cell: as_word(cell) for cell in set(cells)}
        unknown = {cell for cell, word in words.items() if word not in spellings and word not in MISSING_WORDS}
        cure = f"Write {one_of(list(dict.fromkeys(spellings.values())))}{or_else}"
        for row, cell in zip(self.rows, cells, strict=True):
            if cell in unknown:
                findings.error(self.file, f"{column} is {cell!r}", cure, row)
        return [spellings.get(words[cell]) for cell in cells]

    def numbers(self, column: str, findings: Findings) -> list[float]:
        """NaN, with an error, wherever a cell is not one finite number."""
        values = []
        for row, cell in zip(self.rows, self.columns[column], strict=True):
            value = as_number(cell)
            if cell.casefold() in MISSING_WORDS:
                findings.error(self.file, f"{column} is missing", "Fill it in, or remove the row", row)
            elif value is None:
                cure = "Write a finite number such as 0.85, without a unit or a thousands separator"
                findings.error(self.file, f"{column} is {cell!r}", cure, row)
            elif _GROUPED_THOUSANDS.fullmatch(cell) and not self.decimal_commas:
                what = f"the comma in the {column} {cell!r} could mark decimals or thousands"
                findings.error(self.file, what, "Write a decimal point and no thousands separator", row)
            values.append(math.nan if value is None else value)
        return values

    def attributes(self, known: Iterable[str]) -> dict[str, list[str]]:
        """The other columns, less one that only numbers the rows."""
        numbering = [[str(start + place) for place in range(len(self.rows))] for start in (0, 1)]
        return {name: cells for name, cells in self.columns.items() if name not in known and cells not in numbering}


def read_table(
    path: Path, required: Sequence[str], findings: Findings, own_names: Mapping[str, str] | None = None
) -> Table:
    """`own_names` gives the user's heading for any of our columns.

    Raises InputError if there is no table to read; faults of single rows go to `findings`.
    """
    file = str(path)
    renames = {as_column_name(theirs): ours for ours, theirs in (own_names or {}).items()}
    nearest: list[str] = []
    found: list[tuple[Sheet, int, list[str]]] = []
    with open_sheets(path) as sheets:
        # The header is the first row with the required names, which also settles the delimiter or the sheet.
        for sheet in sheets:
            for number, cells in islice(sheet.rows, HEADER_WITHIN_ROWS):
                headings = [as_column_name(cell) for cell in cells]
                names = _renamed(headings, renames)
                nearest = max(nearest, names, key=lambda row: (len(set(required) & set(row)), len(row)))
                if set(required) <= set(names):
                    found.append((sheet, number, headings))
                    break
        if not found:
            missing = ", ".join(name for name in required if name not in nearest)
            cure = (
                "Head a column so"
                if own_names is None
                else "Head a column so, or name yours under the cohort's columns"
            )
            raise InputError(Problem(file, f"no column is named {missing}", cure, 1))
        if len(found) > 1 and found[0][0].title:
            titles = " and ".join(sheet.title for sheet, *_ in found)
            raise InputError(Problem(file, f"the sheets {titles} each hold such a table", "Keep one sheet per file"))
        sheet, number, headings = found[0]
        names = _renamed(headings, renames)
        if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
            raise InputError(Problem(file, f"two columns are named {repeated[0]}", "Rename or remove one", number))
        rows, columns = _body(file, names, sheet, findings)
    return Table(file, rows, columns, set(headings), decimal_commas=sheet.delimiter == ";")


def _renamed(headings: list[str], renames: Mapping[str, str]) -> list[str]:
    """A column that has one of our names, while the user maps another column to it, becomes an attribute."""
    taken = {renames[heading] for heading in headings if heading in renames}
    return [renames.get(heading, f"other_{heading}" if heading in taken else heading) for heading in headings]


def _body(file: str, names: list[str], sheet: Sheet, findings: Findings) -> tuple[list[int], dict[str, list[str]]]:
    numbers, kept = [], []
    width = max(index for index, name in enumerate(names) if name) + 1
    for number, cells in sheet.rows:
        if not any(cells):
            continue
        if sheet.delimiter and any(cells[width:]):
            cure = "Put quotes around a value that holds the delimiter, or name the extra column"
            findings.error(file, "it has more cells than the header", cure, number)
        elif sheet.delimiter and any("\n" in cell and cell.count(sheet.delimiter) >= width - 1 for cell in cells):
            findings.error(file, "a quote opens and swallows the rows below", "Close or remove the quote", number)
        else:
            numbers.append(number)
            kept.append(cells + [""] * (width - len(cells)))
    if not kept:
        raise InputError(Problem(file, "it has no usable row below its header", "Add a row for each photograph"))
    return numbers, {name: [cells[index] for cells in kept] for index, name in enumerate(names) if name}
