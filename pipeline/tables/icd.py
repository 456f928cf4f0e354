"""ICD-10 and ICD-9 codes as the label of one eye, with the certainty and side that clinics write after them."""

import re
from dataclasses import dataclass

from pipeline.core.vocabulary import GLAUCOMA, NORMAL, SUSPECT

NO_LABEL = ""  # of an eye whose only codes for glaucoma or a suspect are its fellow's
BOTH = "both"

# German records add G, V, A or Z for the certainty and R, L or B for the side, with or without a space.
_CODE = re.compile(
    r"(?<![\w.])(H4[0247](?:[.,]?\d[\dX]{0,3})?(?=[GVAZRLB]{1,2}\b)"
    r"|(?:[A-Z]\d\d(?:\.?[0-9][0-9A-Z]{0,3})?|\d{3}(?:[.,]?\d{1,2})?)(?!\w|\.\d))"
)
_SUSPECT = ("H400", "3650")
_GLAUCOMA = ("H40", "H42", "H4451", "H4723", "Q150", "365", "36042", "37714", "7432")
# Families that hold glaucoma and something else. A spreadsheet also makes 365 of 365.00.
_UNDECIDED = ("H40", "H44", "H445", "365", "3604")
# Three digits alone are a code only in ICD-9's chapter on the eye. Others, such as 999, stand for "unknown".
_NO_DIAGNOSIS = re.compile(r"(?!3[67])\d{3}|0+|9+|R69|R99")
_SIDE_DIGIT = re.compile(r"(?:H40[3-6]|H40[0128]\d|H4451|H4723)([123])")
_SIDES = {
    "right": ("1", "R", "RIGHT", "OD", "RE", "RA", "RECHTS"),
    "left": ("2", "L", "LEFT", "OS", "LE", "LA", "LINKS"),
    BOTH: ("3", "B", "BOTH", "OU", "BE", "BILATERAL", "BDS"),
}
_CERTAINTY_AND_SIDE = re.compile(r"[\s(]*([GVAZ])(?=[RLB]?\b)(?!\.?\s?[A-Z]\.)")
_DOUBT = re.compile(
    r"\?|\b(R/O|V\. ?A|Z\. ?N|S/P|H/O|F/H|F?HX|NO|NOT|NON|RULED?|VS|VERSUS|HISTORY|FAMILY|RISK|QUERY|RESOLVED|NEG)\b"
    r"|\b(SUSP|POSS|PROB|EXCLU|UNLIKELY|LIKELY|UNCONFIRMED|UNCERTAIN|NEGATIV|VERDACHT|AUSSCHL|AUSGESCHL|KEIN)"
)
_EXCLUDED = re.compile(r"\b(RULED OUT|EXCLUDED|AUSGESCHLOSSEN)\b")
_NAMES_GLAUCOMA = re.compile(r"\bGLA[UW][CK]|GLAUKOM|\b(?!DRUG|LONG|[A-Z]?ING)[A-Z]{2,3}G\b|\b(GON|OHT|PACS?)\b")


@dataclass(frozen=True)
class _Diagnosis:
    label: str
    side: str


def label_of_codes(cell: str, eye: str | None = BOTH) -> str | None:
    """Glaucoma if any code for that eye says so, else suspect if any does, else normal.

    None where the cell cannot be read: it has text that is no code, a code too short to tell, words of doubt, or a code
    for one eye while `eye` is unknown.
    """
    diagnoses = [found for entry in re.split(r"[;|\n]", cell.upper()) if entry.strip() for found in _diagnoses(entry)]
    known = [diagnosis for diagnosis in diagnoses if diagnosis]
    positive = [diagnosis for diagnosis in known if diagnosis.label != NORMAL]
    of_eye = {diagnosis.label for diagnosis in positive if eye == BOTH or diagnosis.side in (eye, BOTH)}
    if GLAUCOMA in of_eye and len(known) == len(diagnoses):
        return GLAUCOMA
    if not known or len(known) < len(diagnoses) or (eye is None and any(found.side != BOTH for found in positive)):
        return None
    if of_eye:
        return SUSPECT
    excluded = any(diagnosis.label == NORMAL and diagnosis.side == eye for diagnosis in known)
    return NO_LABEL if positive and not excluded else NORMAL


def _diagnoses(entry: str) -> list[_Diagnosis | None]:
    before, *parts = _CODE.split(entry)
    if before.strip() or not parts:
        return [None]
    return [_diagnosis(re.sub(r"[.,]", "", code), text) for code, text in zip(parts[::2], parts[1::2], strict=True)]


def _diagnosis(code: str, text: str) -> _Diagnosis | None:
    """`text` follows the code, up to the next one."""
    if code in _UNDECIDED or _NO_DIAGNOSIS.fullmatch(code):
        return None
    if not code.startswith(_GLAUCOMA):
        family_history_or_screening = code.startswith(("Z83", "Z135", "V191", "V801"))
        return None if _NAMES_GLAUCOMA.search(text) and not family_history_or_screening else _Diagnosis(NORMAL, BOTH)
    marked = _CERTAINTY_AND_SIDE.match(text)
    certainty, text = (marked[1], text[marked.end() :]) if marked else ("G", text)
    stated = {*re.findall(r"[A-Z]+", text), *_SIDE_DIGIT.findall(code)}
    sides = {side for side, spellings in _SIDES.items() if stated.intersection(spellings)}
    suspect = code.startswith(_SUSPECT)
    if certainty == "Z" or len(sides) > 1 or (_EXCLUDED if suspect else _DOUBT).search(text):
        return None
    label = NORMAL if certainty == "A" else SUSPECT if suspect or certainty == "V" else GLAUCOMA
    return _Diagnosis(label, sides.pop() if sides else BOTH)
