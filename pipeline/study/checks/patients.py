"""Guards against patient ids that would be misread, which would let one person into both training and test."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from decimal import Decimal
from pathlib import Path
from statistics import median

from pipeline.core.problems import Findings, counted
from pipeline.core.vocabulary import FEWEST_PATIENTS_IN_A_LEVEL
from pipeline.study.photographs import Photograph, comparable_id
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
# One id is doubted when it has so many times the photographs of a typical patient, and this share of its source's.
TIMES_TYPICAL = 10
MOST_SHARE = 0.2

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
    """Each row's, as it was before a spreadsheet or pandas took it for a number."""
    file = "/".join(Path(table.file).resolve().parts[-2:])
    row_ids = [f"{file}, row {row}" * table.row_is_patient for row in table.rows]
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
    """None where digits are lost."""
    if found := _AS_DECIMAL.fullmatch(cell):
        return found[1]
    if found := _AS_POWER.fullmatch(cell):
        decimals, exponent = len(found[1] or ""), int(found[2])
        exact = decimals == exponent or (not decimals and exponent < _EXCEL_ROUNDS_FROM)
        return f"{Decimal(cell.replace(',', '.')):f}" if exact else None
    return cell


def is_placeholder(patient: str) -> bool:
    """Whether it is a word for a missing id, such as NA or unknown."""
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
        )
    for photograph in dropped:
        photograph.patient = None


def warn_of_doubtful_ids(photographs: Collection[Photograph], findings: Findings) -> None:
    identified = [photograph for photograph in photographs if photograph.patient is not None]
    _warn_of_spellings(identified, findings)
    _warn_of_divided_ids(identified, findings)
    _warn_of_eyes_with_both_labels(identified, findings)
    _warn_of_a_source_for_each(photographs, findings)
    by_source = defaultdict(list)
    for each in identified:
        by_source[each.source].append(each)
    for source, own in by_source.items():
        _warn_of_merged_patients(source, own, findings)


def _warn_of_divided_ids(photographs: Iterable[Photograph], findings: Findings) -> None:
    """Within one table and cohort, where an id that comes twice is most likely one person."""
    keys = defaultdict(set)
    for each in photographs:
        keys[each.listed_in, each.cohort, comparable_id(each.patient or "")].add(each.patient_key)
    if divided := [patient for (*_, patient), found in keys.items() if len(found) > 1]:
        findings.warn(
            f"Taken for different patients: {counted(len(divided), 'id')} that one table gives under several sources. "
            "A source is a site that numbers its own patients: name a column of cameras camera, not source.",
            divided,
        )


def _warn_of_spellings(photographs: Iterable[Photograph], findings: Findings) -> None:
    spellings = defaultdict(set)
    for photograph in photographs:
        spellings[photograph.source, photograph.patient_key].add(photograph.patient or "")
    if merged := [" and ".join(sorted(found)) for found in spellings.values() if len(found) > 1]:
        findings.warn(
            f"Taken for one patient each: {counted(len(merged), 'id')} written in several letter cases, or with and "
            "without leading zeros. If they are different people, give them different ids.",
            merged,
        )


def _warn_of_a_source_for_each(photographs: Iterable[Photograph], findings: Findings) -> None:
    patients = Counter(source for source, _ in {(each.source, each.patient_key) for each in photographs})
    if (alone := sum(count == 1 for count in patients.values())) >= FEWEST_PATIENTS_IN_A_LEVEL:
        findings.warn(
            f"{alone:,} sources have one patient each. A source is a site or data set, and its name leaves with every "
            "export. If that column holds anything else, such as a file or a person, rename it or add it to "
            "ignore_columns."
        )


def _warn_of_eyes_with_both_labels(photographs: Iterable[Photograph], findings: Findings) -> None:
    """As where glaucoma/ and normal/ each number their patients from 1."""
    labels = defaultdict(set)
    for each in photographs:
        if each.label and each.eye in ("right", "left"):
            labels[each.patient_key, each.eye, each.visit].add(each.label)
    if torn := sorted({f"the {eye} eye of {key[-1]}" for (key, eye, _), found in labels.items() if len(found) > 1}):
        findings.warn(
            f"Labelled glaucoma in one photograph and normal in another: {counted(len(torn), 'eye')}. If different "
            "people share an id, the figures by patient are wrong: give each their own. If the label changed "
            "over time, add a visit column.",
            torn,
        )


def _warn_of_merged_patients(source: str, photographs: Collection[Photograph], findings: Findings) -> None:
    counts = Counter(each.patient or "" for each in photographs)
    largest, *others = (count for _, count in counts.most_common())
    outsized = largest >= max(TIMES_TYPICAL * median(others or [1]), MOST_SHARE * counts.total())
    for patient, count in counts.items():
        if count == largest and outsized:
            tagged = any(each.patient_from_tag for each in photographs if each.patient == patient)
            findings.warn(
                f"One patient id holds {count:,} of the {counts.total():,} photographs with an id in {source}, so they "
                "count as one patient. If it stands for a missing id, "
                + ("add a patient column, which wins over DICOM's PatientID tag." if tagged else "empty those cells."),
                [f"the id {patient}"],
            )
