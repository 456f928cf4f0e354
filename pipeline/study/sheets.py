"""A CSV, TSV or Excel file as numbered rows of text, in each way that it could be meant."""

import csv
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from pipeline.problems import InputError, Problem

MOST_BYTES = 500_000_000
MOST_ROWS = 2_000_000
DELIMITERS = ",;\t|"
EXCEL_SUFFIXES = (".xlsx", ".xlsm")

NumberedRows = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Sheet:
    """A workbook's sheet, or a text file cut at one delimiter. Rows count as a spreadsheet shows them."""

    rows: NumberedRows
    title: str = ""
    delimiter: str = ""


@contextmanager
def open_sheets(path: Path) -> Iterator[list[Sheet]]:
    file = str(path)
    try:
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise InputError(Problem(file, f"{path.suffix} files are not read", "Save it as .xlsx or as CSV UTF-8"))
        _refuse_past_limit(path, path.stat().st_size, MOST_BYTES, "bytes")
        yield _workbook(path) if path.suffix.lower() in EXCEL_SUFFIXES else _text(path)
        return
    except FileNotFoundError:
        problem = Problem(file, "there is no such file", "Correct the path")
    except UnicodeDecodeError as error:
        row = error.object.count(b"\n", 0, error.start) + 1
        problem = Problem(file, "the text is not UTF-8", "Save it as CSV UTF-8 or as .xlsx", row)
    except OSError as error:
        problem = Problem(file, f"it cannot be read ({error.strerror or error})", "Name a table that you may read")
    except (zipfile.BadZipFile, ParseError, KeyError):
        problem = Problem(file, "it is not an Excel workbook", "Save it again, as .xlsx or as CSV UTF-8")
    raise InputError(problem)


def _text(path: Path) -> list[Sheet]:
    text = path.read_text(encoding="utf-8-sig")
    _refuse_past_limit(path, text.count("\n") - 1, MOST_ROWS, "rows")

    def rows(delimiter: str) -> NumberedRows:
        number = 0
        try:
            for number, cells in enumerate(
                csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1
            ):
                yield number, [cell.strip() for cell in cells]
        except csv.Error:
            raise InputError(Problem(str(path), "a quote opens and never closes", "Close it", number + 1)) from None

    return [Sheet(rows(delimiter), delimiter=delimiter) for delimiter in DELIMITERS]


def _workbook(path: Path) -> list[Sheet]:
    from openpyxl import load_workbook  # Slow to import, and most tables are text.

    with zipfile.ZipFile(path) as archive:
        _refuse_past_limit(path, sum(part.file_size for part in archive.infolist()), MOST_BYTES, "bytes unpacked")
        merged = any(b"mergeCell" in archive.read(name) for name in archive.namelist() if "worksheets/" in name)

    def rows(sheet: Any) -> NumberedRows:
        if merged:
            _fill_merged_cells(sheet)
        else:
            sheet.reset_dimensions()  # Some programs write wrong ones.
        for number, row in enumerate(sheet.iter_rows(), 1):
            yield number, [_as_shown(cell.value, cell.number_format) for cell in row]

    # The quick, read-only mode knows nothing of merged cells.
    workbook = load_workbook(io.BytesIO(path.read_bytes()), read_only=not merged, data_only=True)
    return [Sheet(rows(sheet), title=sheet.title) for sheet in workbook.worksheets]


def _fill_merged_cells(sheet: Any) -> None:
    """A patient id that is merged over both eyes' rows belongs to both."""
    for span in list(sheet.merged_cells.ranges):
        sheet.unmerge_cells(span.coord)
        top = sheet.cell(span.min_row, span.min_col)
        for row in range(span.min_row + 1, span.max_row + 1):
            sheet.cell(row, span.min_col, top.value).number_format = top.number_format


def _as_shown(value: object, number_format: str | None) -> str:
    """Excel stores the id 007 as the number 7 with the format 000."""
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        return str(int(value)).zfill(len(number_format) if number_format and set(number_format) == {"0"} else 0)
    return "" if value is None else str(value).strip()


def _refuse_past_limit(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(
            Problem(str(path), f"it has more than {limit:,} {unit}", "Split it, or check that it is the table")
        )
