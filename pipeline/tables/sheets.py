"""A text file, a workbook or a DataFrame as numbered rows of text, in each way that it could be meant."""

import csv
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import charset_normalizer
import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from pipeline.core.problems import InputError, Problem
from pipeline.tables import xlsx

MOST_BYTES = 500_000_000
MOST_ROWS = 2_000_000
MOST_SHEET_CELLS = 30_000_000  # from A1 to the last row and column in use
DELIMITERS = ",;\t|"
# With a free choice, a short file's ô or ü is taken for another code page's letter.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
XLSX_SUFFIXES = (".xlsx", ".xlsm")
WORKBOOK_SUFFIXES = (*XLSX_SUFFIXES, ".xls", ".xlsb", ".ods")
EXACT_WHOLE_NUMBERS = 10**15  # A spreadsheet keeps 15 digits.

TableSource: TypeAlias = Path | pd.DataFrame
NumberedRows = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Sheet:
    """A workbook's sheet, or a text file cut at one delimiter. Rows count as a spreadsheet shows them."""

    rows: NumberedRows
    title: str = ""
    delimiter: str = ""


@contextmanager
def open_sheets(path: TableSource) -> Iterator[list[Sheet]]:
    if not isinstance(path, Path):
        yield [Sheet(_frame_rows(path))]
        return
    file = str(path)
    usual_limit = csv.field_size_limit(MOST_BYTES)  # Cut at the wrong delimiter, a whole line is one cell.
    try:
        if path.suffix.lower() == ".numbers":
            raise InputError(Problem(file, ".numbers files are not read", "Export it as .xlsx or as CSV"))
        _refuse_past_limit(path, path.stat().st_size, MOST_BYTES, "bytes")
        yield _workbook(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else _text(path)
        return
    except FileNotFoundError:
        problem = Problem(file, "there is no such file", "Correct the path")
    except (CalamineError, *xlsx.ERRORS) as error:
        what = f"it cannot be read as a workbook ({str(error).rstrip('.')})"
        problem = Problem(file, what, "Save it again, without a password, as .xlsx or as CSV UTF-8")
    except OSError as error:
        problem = Problem(file, f"it cannot be read ({error.strerror or error})", "Name a table that you may read")
    finally:
        csv.field_size_limit(usual_limit)
    raise InputError(problem)


def location_of(source: TableSource) -> Path:
    """For messages, and for paths in it to start from: a DataFrame's are relative to the working folder."""
    return source if isinstance(source, Path) else Path("DataFrame")


def _frame_rows(frame: pd.DataFrame) -> NumberedRows:
    """Numbered by position, from 0. An index with a name is a column."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    yield 0, [str(name).strip() for name in frame.columns]
    single = [str(kind).lower() == "float32" for kind in frame.dtypes]
    for position, values in enumerate(frame.astype(object).where(frame.notna(), "").to_numpy().tolist()):
        yield position, list(map(_frame_cell, values, single))


def _frame_cell(value: object, single_precision: bool) -> str:
    """A number that has lost digits is written as a spreadsheet writes one, so that it is refused as an id."""
    if single_precision and isinstance(value, float):
        if abs(value) >= 2**24:
            return f"{value:.6E}"
        value = float(str(np.float32(value)))  # Or 0.7 would lie below a threshold of 0.7.
    return str(value) if type(value) is int else _as_shown(value, 0)


def read_text(path: Path) -> str:
    """Only one byte is judged for looking like language, or “≥60” in UTF-8 would pass for Windows-1252."""
    content = path.read_bytes()
    match = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=ENCODINGS
    ).best()
    if match is None:
        raise InputError(Problem(str(path), "the text is not UTF-8, UTF-16 or Windows-1252", "Save it as UTF-8"))
    return str(match)


def _text(path: Path) -> list[Sheet]:
    text = io.StringIO(read_text(path), newline=None).read()
    _refuse_past_limit(path, text.count("\n") - 1, MOST_ROWS, "rows")

    def rows(delimiter: str) -> NumberedRows:
        for number, cells in enumerate(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1):
            yield number, list(map(str.strip, cells))

    return [Sheet(rows(delimiter), delimiter=delimiter) for delimiter in DELIMITERS]


def _workbook(path: Path) -> list[Sheet]:
    details: dict[str, xlsx.Details] = {}
    if path.suffix.lower() in XLSX_SUFFIXES:
        _refuse_past_limit(path, xlsx.unpacked_size(path), MOST_BYTES, "bytes unpacked")
        details = xlsx.read_details(path)
    for title, sheet in details.items():
        if sheet.rows * sheet.columns > MOST_SHEET_CELLS:
            what = f"the sheet {title} spans {sheet.rows:,} rows and {sheet.columns:,} columns"
            fix = f"Delete any cell that lies far from the table: the limit is {MOST_SHEET_CELLS:,} cells"
            raise InputError(Problem(str(path), what, fix))
    with CalamineWorkbook.from_path(path) as book:
        return [
            Sheet(_rows(book.get_sheet_by_name(title), details.get(title, xlsx.Details())), title)
            for title in book.sheet_names
        ]


def _rows(sheet: CalamineSheet, details: xlsx.Details) -> NumberedRows:
    rows = sheet.to_python(skip_empty_area=False)
    shown = {
        row: [_as_shown(value, details.digits.get((row, column), 0)) for column, value in enumerate(values)]
        for row, values in enumerate(rows)
        if values.count("") < len(values)
    }

    def put(row: int, column: int, text: str) -> None:
        cells = shown.setdefault(row, [])
        cells += [""] * (column + 1 - len(cells))
        cells[column] = text

    for (row, column), error in details.errors.items():
        put(row, column, error)
    # A patient id that is merged over both eyes' rows belongs to both.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for text in shown.get(top, [])[column : column + 1]:
            for row in range(top + 1, min(bottom + 1, len(rows))):
                put(row, column, text)
    yield from ((row + 1, shown[row]) for row in sorted(shown))


def _as_shown(value: object, digits: int) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float) or not float(value).is_integer():
        return str(value).strip()
    return str(int(value)).zfill(digits) if abs(value) < EXACT_WHOLE_NUMBERS else f"{value:.14E}"


def _refuse_past_limit(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(
            Problem(str(path), f"it has more than {limit:,} {unit}", "Split it, or check that it is the table")
        )
