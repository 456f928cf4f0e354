"""Tables as people save them, read into rows of text. Every table that the product reads comes through here."""

import csv
import io
import math
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pipeline.problems import Findings, InputError, Problem, one_of

MOST_BYTES = 500_000_000
HEADER_WITHIN_ROWS = 20
DELIMITERS = ",;\t|"
EXCEL_SUFFIXES = (".xlsx", ".xlsm")
MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"})

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")

NumberedRows = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Table:
    """Cells are stripped text, so `007`, `7` and `NA` stay three values. Rows count as a spreadsheet shows them."""

    file: str
    rows: list[int]
    columns: dict[str, list[str]]
    decimal_commas: bool

    def text(self, column: str) -> list[str]:
        return self.columns.get(column) or [""] * len(self.rows)

    def filled(self, column: str, findings: Findings) -> list[str]:
        for row, cell in zip(self.rows, self.columns[column], strict=True):
            if not cell:
                findings.error(self.file, f"{column} is empty", "Fill it in, or remove the row", row)
        return self.columns[column]

    def choices(self, column: str, spellings: Mapping[str, str], findings: Findings) -> list[str | None]:
        """Each cell's meaning, whatever its case and separators; None where it is missing or unknown."""
        cells = self.text(column)
        words = {cell: re.sub(r"[\s_-]+", " ", cell.casefold()).strip() for cell in set(cells)}
        unknown = {cell for cell, word in words.items() if word not in spellings and word not in MISSING_WORDS}
        cure = f"Write {one_of(list(dict.fromkeys(spellings.values())))}"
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
        return {name: cells for name, cells in self.columns.items() if name not in known}


def as_number(cell: str) -> float | None:
    cell = cell.replace("−", "-")
    value = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else math.nan
    return value if math.isfinite(value) else None


def read_table(path: Path, required: Sequence[str], findings: Findings) -> Table:
    """Raises InputError if there is no table to read; faults of single rows go to `findings`."""
    file = str(path)
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(Problem(file, f"it is larger than {MOST_BYTES:,} bytes", "Check that it is the table"))
        readings = _sheets(path) if path.suffix.lower() in EXCEL_SUFFIXES else _dialects(path)
        return _first_table(file, readings, required, findings)
    except FileNotFoundError:
        problem = Problem(file, "there is no such file", "Correct the path")
    except UnicodeDecodeError as error:
        row = error.object.count(b"\n", 0, error.start) + 1
        problem = Problem(file, "the text is not UTF-8", "Save it as CSV UTF-8 or as .xlsx", row)
    except OSError as error:
        problem = Problem(file, f"it cannot be read ({error.strerror})", "Name a table that you may read")
    except (zipfile.BadZipFile, KeyError):
        problem = Problem(file, "it is not an Excel workbook", "Save it again, as .xlsx or as CSV UTF-8")
    raise InputError(problem)


def _dialects(path: Path) -> Iterator[tuple[str, NumberedRows]]:
    text = path.read_text(encoding="utf-8-sig")

    def rows(delimiter: str) -> NumberedRows:
        number = 0
        try:
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            for number, cells in enumerate(reader, 1):
                yield number, cells
        except csv.Error:
            raise InputError(Problem(str(path), "a quote opens and never closes", "Close it", number + 1)) from None

    return ((delimiter, rows(delimiter)) for delimiter in DELIMITERS)


def _sheets(path: Path) -> Iterator[tuple[str, NumberedRows]]:
    from openpyxl import load_workbook  # Slow to import, and most tables are text.

    workbook = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()
        cells = (["" if value is None else str(value) for value in row] for row in sheet.iter_rows(values_only=True))
        yield f"sheet {sheet.title}", enumerate(cells, 1)


def _first_table(
    file: str, readings: Iterable[tuple[str, NumberedRows]], required: Sequence[str], findings: Findings
) -> Table:
    """The header is the first row that holds the required names, which also settles the delimiter or the sheet."""
    nearest: list[str] = []
    found: list[tuple[str, int, list[str], NumberedRows]] = []
    for reading, rows in readings:
        for number, cells in islice(rows, HEADER_WITHIN_ROWS):
            names = [_column_name(cell) for cell in cells]
            nearest = max(nearest, names, key=lambda row: (len(set(required) & set(row)), len(row)))
            if set(required) <= set(names):
                found.append((reading, number, names, rows))
                break
    if not found:
        missing = ", ".join(name for name in required if name not in nearest)
        raise InputError(Problem(file, f"no column is named {missing}", f"Head the columns {', '.join(required)}", 1))
    if len(found) > 1 and found[0][0] not in DELIMITERS:
        sheets = " and ".join(reading for reading, *_ in found)
        raise InputError(Problem(file, f"{sheets} each hold such a table", "Keep one sheet per file"))
    reading, number, names, rows = found[0]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(Problem(file, f"two columns are named {repeated[0]}", "Rename or remove one", number))
    return _body(file, names, rows, findings, decimal_commas=reading == ";")


def _body(file: str, names: list[str], rows: NumberedRows, findings: Findings, decimal_commas: bool) -> Table:
    numbers, kept = [], []
    width = max(index for index, name in enumerate(names) if name) + 1
    for number, raw in rows:
        cells = [cell.strip() for cell in raw]
        if not any(cells):
            continue
        if any(cells[width:]):
            cure = "Put quotes around a value that holds the delimiter, or name the extra column"
            findings.error(file, "it has more cells than the header", cure, number)
        elif any("\n" in cell and cell.count(",") + cell.count(";") + cell.count("\t") >= width - 1 for cell in cells):
            findings.error(file, "a quote opens and swallows the rows below", "Close or remove the quote", number)
        else:
            numbers.append(number)
            kept.append(cells + [""] * (width - len(cells)))
    if not kept:
        raise InputError(Problem(file, "it has no usable row below its header", "Add a row for each photograph"))
    columns = {name: [cells[index] for cells in kept] for index, name in enumerate(names) if name}
    return Table(file, numbers, columns, decimal_commas)


def _column_name(cell: str) -> str:
    name = re.sub(r"[\s-]+", "_", cell.strip().casefold())
    return "" if name.startswith("unnamed:") else name
