"""Dates as people and spreadsheets write them."""

import re
from datetime import date, timedelta
from enum import StrEnum

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR_FIRST = re.compile(r"(\d{4})(?:\D{1,2}(\d\d?)\D{1,2}(\d\d?)\D?|(\d\d)(\d\d)(?:\d{6})?(?:\.\d+)?)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d\d|\d{4})\.?")
_MONTH_NAME = re.compile(f"({'|'.join(_MONTHS)})[a-z]*")
_DAY_NUMBER = re.compile(r"[34]\d{4}")  # 1982 to 2036
_SPREADSHEET_EPOCH = date(1899, 12, 30)


class DateOrder(StrEnum):
    DAY_FIRST = "day first"
    MONTH_FIRST = "month first"


def as_date(cell: str, order: DateOrder = DateOrder.DAY_FIRST) -> str | None:
    """As 2024-01-31, or None for anything but a date. `order` only says how to read one such as 01/02/2024."""
    cell = cell.casefold()
    numbers = re.findall(r"\d+", cell)
    if found := _YEAR_FIRST.fullmatch(cell):
        year, month, day = filter(None, found.groups())
    elif found := _YEAR_LAST.fullmatch(cell):
        day, month, year = found.groups() if order == DateOrder.DAY_FIRST else (found[2], found[1], found[3])
    elif (found := _MONTH_NAME.search(cell)) and len(numbers) == 2:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        month = str(_MONTHS.index(found[1]) + 1)
    elif _DAY_NUMBER.fullmatch(cell):
        return (_SPREADSHEET_EPOCH + timedelta(int(cell))).isoformat()
    else:
        return None
    century = 0 if len(year) > 2 else 2000 if int(year) < 70 else 1900
    try:
        return date(century + int(year), int(month), int(day)).isoformat()
    except (ValueError, OverflowError):
        return None
