"""Diagnosis codes as labels. ICD-10 H40.0 and ICD-9 365.0 are suspects, whom many archives file under glaucoma."""

import re

from pipeline.core.vocabulary import GLAUCOMA, NORMAL, SUSPECT

_CODE = re.compile(r"[A-Z]\d\d(?:\.?[0-9A-Z]{1,4})?|\d{3}(?:[.,]?\d{1,2})?")
_CODES = re.compile(rf"(?<![\w.])({_CODE.pattern})(?!\w|\.\d)")
_SUSPECT = ("H400", "3650")
_GLAUCOMA = ("H40", "H42", "Q150", "365", "7432")
_UNDECIDED = ("H40", "365")  # The family alone, which is also what a spreadsheet makes of 365.00.


def label_of_codes(cell: str) -> str | None:
    """Glaucoma if any code says so, else suspect if any does, else normal.

    None if the cell does not start with a code, or has one too short to tell.
    """
    if not _CODES.match(cell.upper()):
        return None
    codes = [re.sub(r"[.,]", "", code) for code in _CODES.findall(cell.upper())]
    if any(code.startswith(_GLAUCOMA) and not code.startswith(_SUSPECT) and code not in _UNDECIDED for code in codes):
        return GLAUCOMA
    if any(code in _UNDECIDED for code in codes):
        return None
    return SUSPECT if any(code.startswith(_SUSPECT) for code in codes) else NORMAL
