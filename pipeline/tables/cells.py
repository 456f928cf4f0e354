"""What one cell of a table means."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"})
UNSAVED_FORMULA = "#UNSAVED_FORMULA!"
# As Excel writes them in its various languages, and as LibreOffice does. #N/A counts as missing.
SPREADSHEET_ERROR = re.compile(r"#[^\s#]{3,20}[!?]|#{3,}|Err:\d{3}")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
# A spreadsheet runs text that starts so, unless an apostrophe comes first.
_FORMULA_START = re.compile(r"'*[=+\-@\t\r]")

# Control characters but for tab and line breaks, and whatever else XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """The text with a space for each character that would break a figure, a document or a spreadsheet."""
    return _UNPRINTABLE.sub(" ", text)


def as_number(cell: str) -> float | None:
    """A cell's number, with a decimal point or comma. None for anything but one finite number."""
    cell = cell.replace("−", "-")
    value = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else math.nan
    return value if math.isfinite(value) else None


def escaped_formula(cell: str) -> str:
    return f"'{cell}" if _FORMULA_START.match(cell) else cell


def unescaped_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA_START.match(cell) else cell


def as_word(cell: str) -> str:
    """In lower case, with single spaces for separators, so that `Non_Glaucoma` is `non glaucoma`."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", folded(cell))


def folded(cell: str) -> str:
    """The same for spellings that differ only in letter case, in kinds of space, or in how accents are coded."""
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split())


def in_one_spelling(cells: Iterable[str]) -> dict[str, str]:
    """From each spelling to the commonest of those that fold alike."""
    counts = Counter(cells)
    commonest = {folded(cell): cell for cell in sorted(counts, key=lambda cell: (counts[cell], cell))}
    return {cell: commonest[folded(cell)] for cell in counts}


def as_column_name(cell: str) -> str:
    """Empty for the index column that pandas writes."""
    name = re.sub(r"[\s-]+", "_", cell.strip().casefold())
    return "" if name.startswith("unnamed:") else name
