"""What Excel shows in an .xlsx file and python-calamine does not give: leading zeros, and failed formulas."""

import re
import zlib
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import ParseError, fromstring, iterparse
from zipfile import BadZipFile, ZipFile

from pipeline.tables.cells import UNSAVED_FORMULA

ERRORS = (BadZipFile, ParseError, KeyError, zlib.error)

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
    with ZipFile(path) as archive:
        links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.get("Id"): "xl/" + re.sub("^/?(xl/)?", "", link.attrib["Target"]) for link in links}
        digits = _digits_by_style(archive.read("xl/styles.xml")) if "xl/styles.xml" in archive.namelist() else {}
        return {
            sheet.attrib["name"]: _details(archive.open(parts[link]), digits)
            for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
            for name, link in sheet.items()
            if name.endswith("}id")
        }


def _digits_by_style(content: bytes) -> dict[str | None, int]:
    styles = fromstring(content)
    formats = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
    codes = (formats.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/*"))
    return {str(number): len(code) for number, code in enumerate(codes) if set(code) == {"0"}}


def _details(sheet: IO[bytes], digits: dict[str | None, int]) -> Details:
    details, row = Details(), -1
    for _, element in iterparse(sheet):
        if not element.tag.endswith("}row"):
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element:
            letters = cell.get("r", "").rstrip("0123456789")
            column = (
                reduce(lambda sum_, letter: 26 * sum_ + ord(letter) - 64, letters, 0) - 1 if letters else column + 1
            )
            content = {part.tag.rpartition("}")[2]: part.text for part in cell}
            if content:
                details.rows, details.columns = max(details.rows, row + 1), max(details.columns, column + 1)
            if cell.get("t") == "e":
                details.errors[row, column] = content.get("v") or "#VALUE!"
            elif "f" in content and not content.get("v") and cell.get("t") != "str":  # That one's value is "".
                details.errors[row, column] = UNSAVED_FORMULA
            elif cell.get("s") in digits:
                details.digits[row, column] = digits[cell.get("s")]
        element.clear()
    return details
