"""Read patient ids so that none is misread, which would let one person into both training and test."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from decimal import Decimal
from pathlib import Path
from statistics import median

from pipeline.core.problems import Findings, counted
from pipeline.core.warning_kinds import Kind
from pipeline.study.photographs import Photograph
from pipeline.tables.cells import folded
from pipeline.tables.reading import Table

# What stands in for a missing id, with its separators taken out. The first kind is never an id; the second can be one.
_PLACEHOLDER = re.compile(
    r"|n[ad]|nat|nan|null|none|nil|unk(nown)?(id|patient)?|unbekannt|inconnu|desconocido|missing|blank|empty|undefined"
    r"|unassigned|unidentified|pending|tb[acd]|anon(ym(ous|i[sz]ed)?)?|deidentified|redacted|removed|xx+"
    r"|no(id|mrn|patient(id)?)|not(available|applicable|known|recorded|given|provided|specified)"
)
_PLACEHOLDER_CODE = re.compile(r"0+|-\d+|9{3,}|x|test|dummy|default|patient|123456?7?8?9?")
CODE_TIMES_TYPICAL = 2

_PATIENT_HEADING = re.compile(
    r"(id)?(patient|subject|participant)s?(id|no|nr|num|number|code)?|(pat|pt|person)(id|no|nr)"
    r"|(hospital|chart|medicalrecord)(no|number)|mrn|pid"
)
_AS_DECIMAL = re.compile(r"(\d+)[.,](?!000$)0+")  # 3.000 may be three thousand.
_AS_POWER = re.compile(r"\d(?:[.,](\d+))?e\+(\d{1,2})", re.IGNORECASE)
_EXCEL_ROUNDS_FROM = 11  # the exponent; below it, only R writes 100000 as 1e+05, which is exact


def looks_like_patient(heading: str) -> bool:
    return bool(_PATIENT_HEADING.fullmatch(re.sub(r"[\W_]", "", heading)))


def patient_ids(table: Table, findings: Findings, naming: str) -> list[str]:
    """Each row's patient id, as it was before a spreadsheet or pandas took it for a number."""
    file = "/".join(Path(table.file).resolve().parts[-2:])
    row_ids = [f"{file}, row {row}" if table.row_is_patient else "" for row in table.rows]
    if "patient" not in table.columns:
        for name in filter(looks_like_patient, table.columns):
            what = f"the column {name} looks like patient ids, but would not be read so"
            findings.error(table.file, what, f"Rename it patient, or name it {naming}")
        return row_ids
    cells = table.columns["patient"]
    ids = {cell: _as_written(cell) for cell in set(cells)}
    for row, cell in zip(table.rows, cells, strict=True):
        if ids[cell] is None:
            what = f"a spreadsheet has rounded the patient id to {cell}, which merges different patients"
            findings.error(table.file, what, "Export the table again from its source, with this column as text", row)
    return [ids[cell] or cell or row_id for cell, row_id in zip(cells, row_ids, strict=True)]


def _as_written(cell: str) -> str | None:
    """The id without the number format that a spreadsheet gave it, or None if digits were lost."""
    if found := _AS_DECIMAL.fullmatch(cell):
        return found[1]
    if found := _AS_POWER.fullmatch(cell):
        decimals, exponent = len(found[1] or ""), int(found[2])
        exact = decimals == exponent or (not decimals and exponent < _EXCEL_ROUNDS_FROM)
        return f"{Decimal(cell.replace(',', '.')):f}" if exact else None
    return cell


def is_placeholder(patient: str) -> bool:
    """Whether the id is a word for a missing id, such as NA or unknown."""
    return bool(_PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", folded(patient))))


def drop_placeholder_ids(photographs: Collection[Photograph], findings: Findings) -> None:
    """Take the id from photographs whose id stands for a missing one, so that they do not become one patient.

    A code such as 0 or 99999 does so where it has more photographs than any other id, and over twice the typical.
    """
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for photograph in photographs:
        if photograph.patient is not None:
            counts[photograph.source][photograph.patient] += 1
    placeholders: set[tuple[str, str | None]] = set()
    for source, of_source in counts.items():
        words = set(filter(is_placeholder, of_source))
        codes = {patient for patient in of_source if _PLACEHOLDER_CODE.fullmatch(patient.casefold())}
        others = [count for patient, count in of_source.items() if patient not in words and patient not in codes] or [2]
        most = max(*others, CODE_TIMES_TYPICAL * median(others))
        placeholders |= {(source, patient) for patient in words | {code for code in codes if of_source[code] > most}}
    if dropped := [photograph for photograph in photographs if (photograph.source, photograph.patient) in placeholders]:
        findings.warn(
            f"The patient id of {counted(len(dropped), 'photograph')} stands for a missing one, and is not used.",
            sorted({f"the id {patient}" for _, patient in placeholders}),
            kind=Kind.PATIENT_IDS,
        )
    for photograph in dropped:
        photograph.patient = None
