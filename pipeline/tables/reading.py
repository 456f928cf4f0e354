"""Tables as people save them, read into columns of text. Every table that the product reads comes through here."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from operator import itemgetter

from pipeline.core.problems import Findings, InputError, Problem, counted, one_of
from pipeline.core.warning_kinds import Kind
from pipeline.tables.cells import (
    MISSING_WORDS,
    SPREADSHEET_ERROR,
    UNSAVED_FORMULA,
    as_column_name,
    as_number,
    as_word,
    in_one_spelling,
    unescaped_formula,
)
from pipeline.tables.sheets import Sheet, TableSource, location_of, open_sheets
from pipeline.tables.writing import SYNTHETIC, SYNTHETIC_COLUMN

HEADER_WITHIN_ROWS = 20
MOST_COLUMNS = 1000
LONGEST_CELL = 131_072
_CURES = {
    True: "Open the workbook in a spreadsheet and save it, which stores the values",
    False: "Correct the formula, or write the value in its place",
}
_GROUPED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Table:
    """Cells are stripped text, so `007`, `7` and `NA` stay three values."""

    file: str
    rows: list[int]
    columns: dict[str, list[str]]
    headings: dict[str, str]  # before any renaming, each with its spelling in the file
    decimal_commas: bool
    row_is_patient: bool = False

    def text(self, column: str) -> list[str]:
        return self.columns.get(column) or [""] * len(self.rows)

    def with_usual_heading(self, column: str, patterns: Sequence[str]) -> "Table":
        """If it lacks `column`, the first one whose heading, without separators, fits a pattern takes that name."""
        fitting = (
            name for pattern in patterns for name in self.columns if re.fullmatch(pattern, re.sub(r"[\W_]", "", name))
        )
        if column in self.columns or (heading := next(fitting, None)) is None:
            return self
        return replace(
            self, columns={column if name == heading else name: cells for name, cells in self.columns.items()}
        )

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
        fix = f"Write {one_of(list(dict.fromkeys(spellings.values())))}{or_else}"
        for row, cell in zip(self.rows, cells, strict=True):
            if cell in unknown:
                findings.error(self.file, f"{column} is {cell!r}", fix, row)
        return [spellings.get(words[cell]) for cell in cells]

    def numbers(self, column: str, findings: Findings, excused: Sequence[bool] = (), or_else: str = "") -> list[float]:
        """NaN wherever a cell is not one finite number, with an error unless its row is `excused`."""
        values = []
        for row, cell, is_excused in zip_longest(self.rows, self.columns[column], excused):
            value = as_number(cell)
            if is_excused:
                value = None
            elif cell.casefold() in MISSING_WORDS:
                findings.error(self.file, f"{column} is missing", f"Fill it in{or_else or ', or remove the row'}", row)
            elif value is None:
                fix = f"Write a finite number such as 0.85, without a unit or a thousands separator{or_else}"
                findings.error(self.file, f"{column} is {cell!r}", fix, row)
            elif "," in cell and _GROUPED_THOUSANDS.fullmatch(cell) and not self.decimal_commas:
                what = f"the comma in the {column} {cell!r} could mark decimals or thousands"
                findings.error(self.file, what, "Write a decimal point and no thousands separator", row)
            values.append(math.nan if value is None else value)
        return values

    @property
    def synthetic(self) -> bool:
        return SYNTHETIC in map(as_word, set(self.columns.get(SYNTHETIC_COLUMN, ())))

    def attributes(self, known: Iterable[str]) -> dict[str, list[str]]:
        """The other columns, less one that only numbers the rows or marks them as synthetic."""
        known = {*known, SYNTHETIC_COLUMN} if self.synthetic else set(known)
        numbering = [[str(start + place) for place in range(len(self.rows))] for start in (0, 1)]
        return {name: cells for name, cells in self.columns.items() if name not in known and cells not in numbering}


def read_table(
    source: TableSource,
    required: Sequence[str],
    findings: Findings,
    optional: Collection[str] = (),
    own_names: Mapping[str, str] | None = None,
    ignored: Collection[str] = (),
    naming: Callable[[str], str] | None = None,
) -> Table:
    """`own_names` gives the user's heading for any of our columns, and `naming` says how they can give one.

    Raises InputError if there is no table to read; faults of single rows go to `findings`.
    """
    file = str(location_of(source))
    renames = {as_column_name(theirs): ours for ours, theirs in (own_names or {}).items()}
    with open_sheets(source) as sheets:
        sheet, number, written = _header(file, sheets, required, renames, naming)
        headings = list(map(as_column_name, written))
        dropped = set(map(as_column_name, ignored)) - set(required)
        names = _renamed(headings, renames)
        if sum(map(bool, names)) > MOST_COLUMNS:
            what = f"it has {sum(map(bool, names)):,} columns, and the limit is {MOST_COLUMNS:,}"
            raise InputError(Problem(file, what, "Keep only those that you want results by", number))
        if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
            raise InputError(Problem(file, f"two columns are named {repeated[0]}", "Rename or remove one", number))
        rows, columns = _body(file, names, sheet, findings)
    columns = {name: cells for name, cells in columns.items() if name not in dropped}
    table = Table(file, rows, columns, dict(zip(headings, written, strict=True)), decimal_commas=sheet.delimiter == ";")
    _deal_with_failed_cells(table, {*required, *optional}, findings)
    return table


def _header(
    file: str,
    sheets: list[Sheet],
    required: Sequence[str],
    renames: Mapping[str, str],
    naming: Callable[[str], str] | None,
) -> tuple[Sheet, int, list[str]]:
    """The first row with the required names, which also settles the delimiter or the sheet."""
    nearest: list[str] = []
    found: list[tuple[Sheet, int, list[str]]] = []
    for sheet in sheets:
        for number, cells in islice(sheet.rows, HEADER_WITHIN_ROWS):
            written = list(map(unescaped_formula, cells))
            names = _renamed(list(map(as_column_name, written)), renames)
            nearest = max(nearest, names, key=lambda row: (len(set(required) & set(row)), len(row)))
            if set(required) <= set(names):
                found.append((sheet, number, written))
                break
    if not found:
        missing = [name for name in required if name not in nearest]
        own_heading = naming and naming(missing[0])
        fix = "Add or rename a column" + (f", or give your own heading {own_heading}" if own_heading else "")
        raise InputError(Problem(file, f"no column is named {', '.join(missing)}", fix, 1))
    if len(found) > 1 and found[0][0].title:
        titles = " and ".join(sheet.title for sheet, *_ in found)
        raise InputError(Problem(file, f"the sheets {titles} each hold such a table", "Keep one sheet per file"))
    return found[0]


def _renamed(headings: list[str], renames: Mapping[str, str]) -> list[str]:
    """A column that has one of our names, while the user maps another column to it, becomes an attribute."""
    taken = {renames[heading] for heading in headings if heading in renames}
    return [renames.get(heading, f"other_{heading}" if heading in taken else heading) for heading in headings]


def _body(file: str, names: list[str], sheet: Sheet, findings: Findings) -> tuple[list[int], dict[str, list[str]]]:
    numbers, kept, problems = [], [], []
    width = max(index for index, name in enumerate(names) if name) + 1
    for number, cells in sheet.rows:
        if not sheet.delimiter:
            cells = cells[:width]  # Notes beside a workbook's table are no part of it.
        if not (joined := "".join(cells)):
            continue
        if any(cells[width:]):
            fix = "Put quotes around a value that holds the delimiter, or name the extra column"
            problems.append(Problem(file, "it has more cells than the header", fix, number))
        elif "\n" in joined and sheet.delimiter and any(_holds_a_row(cell, sheet.delimiter, width) for cell in cells):
            what = "a quote opens and swallows the rows below"
            problems.append(Problem(file, what, "Close or remove the quote", number))
        elif len(joined) > LONGEST_CELL and (longest := max(map(len, cells))) > LONGEST_CELL:
            what = f"a cell is too long: it has {longest:,} characters, and the limit is {LONGEST_CELL:,}"
            problems.append(Problem(file, what, "Shorten it, or remove its column", number))
        else:
            numbers.append(number)
            kept.append(cells + [""] * (width - len(cells)))
    if not kept:
        empty = Problem(file, "it has no usable row below its header", "Add a row for each photograph")
        raise InputError(*problems or [empty])
    findings.errors += problems
    return numbers, {name: _unescaped(map(itemgetter(index), kept)) for index, name in enumerate(names) if name}


def _holds_a_row(cell: str, delimiter: str, width: int) -> bool:
    return "\n" in cell and cell.count(delimiter) >= width - 1


def _unescaped(cells: Iterable[str]) -> list[str]:
    return [unescaped_formula(cell) if cell[:1] == "'" else cell for cell in cells]


def _deal_with_failed_cells(table: Table, needed: Collection[str], findings: Findings) -> None:
    """`#REF!` would otherwise pass for a patient or a cohort. In an attribute, it counts as missing."""
    problems = []
    for name, cells in table.columns.items():
        failed = {cell for cell in set(cells) if SPREADSHEET_ERROR.fullmatch(cell)}
        if failed and name in needed:
            problems += [
                Problem(table.file, f"{name} holds {_failure(cell)}", _CURES[cell == UNSAVED_FORMULA], row)
                for row, cell in zip(table.rows, cells, strict=True)
                if cell in failed
            ]
        elif failed:
            count, kinds = sum(cell in failed for cell in cells), one_of(sorted(map(_failure, failed)))
            findings.warn(
                f"The column {name} holds {kinds} in {counted(count, 'row')}, where it counts as missing.",
                kind=Kind.HOW_READ,
            )
            cells[:] = ["" if cell in failed else cell for cell in cells]
    if problems:
        raise InputError(*problems)


def _failure(cell: str) -> str:
    return "a formula with no saved value" if cell == UNSAVED_FORMULA else f"the spreadsheet error {cell}"
