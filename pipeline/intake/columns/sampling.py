"""The `sampling_probability` and `stratum` columns: how the patients with a label were drawn from their cohort."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache

from pipeline.core.problems import Findings
from pipeline.core.vocabulary import CLASSIFICATION, TEST
from pipeline.study.photographs import Photograph, Use
from pipeline.tables.cells import MISSING_WORDS, as_number
from pipeline.tables.reading import Table

PROBABILITY, STRATUM = "sampling_probability", "stratum"
_PROBABILITY_HEADINGS = (r"(sampling|sample|inclusion|selection)(probability|prob|fraction)",)
_STRATUM_HEADINGS = (r"(sampling|sample)?strat(um|a)",)
_WEIGHT_HEADINGS = ("sampling_weight", "sample_weight", "survey_weight", "design_weight")


def with_sampling_headings(table: Table) -> Table:
    return table.with_usual_heading(PROBABILITY, _PROBABILITY_HEADINGS).with_usual_heading(STRATUM, _STRATUM_HEADINGS)


def probabilities_of(table: Table, findings: Findings) -> list[float | None]:
    """Each row's sampling probability; None where it is empty or faulty."""
    if PROBABILITY not in table.columns:
        for name in filter(table.columns.__contains__, _WEIGHT_HEADINGS):
            fix = f"Add a column {PROBABILITY} that holds 1 divided by the weight, or remove {name}"
            findings.error(table.file, f"the column {name} looks like sampling weights, which are not read", fix)
        return [None] * len(table.rows)
    cells = table.columns[PROBABILITY]
    numbers = {cell: as_number(cell) for cell in set(cells) if cell.casefold() not in MISSING_WORDS}
    valid = {cell: number for cell, number in numbers.items() if number is not None and 0 < number <= 1}
    fix = (
        "Write the patient's chance of being drawn for grading, above 0 and at most 1: 0.1 for one in ten, "
        "not a weight or a percentage"
    )
    for row, cell in zip(table.rows, cells, strict=True):
        if cell in numbers and cell not in valid:
            findings.error(table.file, f"{PROBABILITY} is {cell!r}", fix, row)
    return list(map(valid.get, cells))


def strata_of(table: Table) -> list[str | None]:
    return list(map(cache(lambda name: None if name.casefold() in MISSING_WORDS else name), table.names(STRATUM)))


def settle_sampling(uses: Iterable[Use], photographs: Mapping[str, Photograph], findings: Findings) -> None:
    """Check that each patient has one probability and stratum, and give them to all of the patient's photographs."""
    if all(photo.sampling_probability is None and photo.stratum is None for photo in photographs.values()):
        return
    cohorts: dict[str, dict[tuple[str, ...], list[Photograph]]] = defaultdict(lambda: defaultdict(list))
    for use in uses:
        if use.task == CLASSIFICATION and use.given_split in (None, TEST):
            photograph = photographs[use.image_id]
            cohorts[use.cohort][photograph.patient_key].append(photograph)
    for cohort, patients in cohorts.items():
        for of_patient in patients.values():
            for column in (PROBABILITY, STRATUM):
                _share_within_patient(of_patient, column, findings)
        _require_every_probability(cohort, list(patients.values()), findings)


def _share_within_patient(photographs: list[Photograph], column: str, findings: Findings) -> None:
    first = next((photograph for photograph in photographs if getattr(photograph, column) is not None), None)
    if first is None:
        return
    stated = getattr(first, column)
    for photograph in photographs:
        if (value := getattr(photograph, column)) is None:
            setattr(photograph, column, stated)
        elif value != stated:
            what = f"the patient {photograph.patient} has the {column} {value!r}, but {stated!r} in row {first.row}"
            fix = f"Patients are sampled, not photographs: give all rows of a patient the same {column}"
            findings.error(photograph.listed_in, what, fix, photograph.row)


def _require_every_probability(cohort: str, patients: list[list[Photograph]], findings: Findings) -> None:
    labelled = [photographs[0] for photographs in patients if any(photograph.label for photograph in photographs)]
    lacking = [photograph for photograph in labelled if photograph.sampling_probability is None]
    if lacking and len(lacking) < len(labelled):
        what = f"{PROBABILITY} is empty for {len(lacking):,} of the {len(labelled):,} labelled patients of {cohort}"
        fix = "Give it for every labelled patient, with 1 for those who were sure to be graded"
        findings.error(lacking[0].listed_in, what, fix, lacking[0].row)
