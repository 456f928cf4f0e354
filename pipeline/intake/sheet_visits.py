"""Match the visits in a sheet of labels with the photographs', however each side writes its dates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from pipeline.core.problems import InputError, Problem
from pipeline.intake.columns.visits import VISIT, visits_of
from pipeline.tables.dates import DateOrder, as_date
from pipeline.tables.reading import Table

Visits = Sequence[str | None]


@dataclass(frozen=True)
class MatchedVisits:
    """Both sides' visits in one spelling."""

    column: str
    of_rows: Visits
    of_photographs: Visits
    pairs: set[tuple[int, int]]  # the place of a row, and of the first photograph of its patient and visit


def matched_visits(
    sheet: Table, columns: Sequence[str], listed: Sequence[str], photographed: Sequence[str], visits: Visits
) -> MatchedVisits | None:
    """By the first of `columns` in which a row has the visit of one of its patient's photographs.

    `listed` has each row's patient, and `photographed` and `visits` have each photograph's patient and visit.
    """
    for column in columns if any(visits) else ():
        cells = visits_of(replace(sheet, columns={VISIT: sheet.text(column)}))
        readings = []
        for order in DateOrder:
            of_rows, of_photographs = _spelt_alike(cells, order), _spelt_alike(visits, order)
            first: dict[tuple[str, str | None], int] = {}
            for place, key in enumerate(zip(photographed, of_photographs, strict=True)):
                first.setdefault(key, place)
            keys = enumerate(zip(listed, of_rows, strict=True))
            pairs = {(place, first[key]) for place, key in keys if all(key) and key in first}
            readings.append(MatchedVisits(column, of_rows, of_photographs, pairs))
        worse, better = sorted(readings, key=lambda reading: len(reading.pairs))
        if unclear := worse.pairs - better.pairs:
            place = min(unclear)[0]
            what = f"the date {cells[place]} could have the day or the month first, and the photographs do not tell"
            raise InputError(Problem(sheet.file, what, "Write every date as in 2024-01-31", sheet.rows[place]))
        if better.pairs:
            return better
    return None


def _spelt_alike(visits: Visits, order: DateOrder) -> Visits:
    """Dates as 2024-01-31. `order` holds unless a date such as 31/01/2024 shows that all have the other."""
    distinct = set(filter(None, visits))
    readable = {order: {visit for visit in distinct if as_date(visit, order)} for order in DateOrder}
    (other,) = set(DateOrder) - {order}
    if readable[order] < readable[other]:
        order = other
    spelt = cache(lambda visit: visit and (as_date(visit, order) or as_date(visit, other) or visit))
    return list(map(spelt, visits))
