"""A table's `visit` column. A label belongs to its visit, so an eye may have another label at a later one."""

import re
from functools import cache

from pipeline.tables.cells import MISSING_WORDS
from pipeline.tables.reading import Table

VISIT = "visit"
_OF_A_DAY = r"(date|day|datetime|dt)"
_OCCASION = r"(exam|examination|study|acquisition|capture|imaging|image|photo|photograph|scan|screening|appointment)"
# In order of preference, without separators.
_HEADINGS = (
    rf"(visit|encounter)(id|no|nr|num|number|{_OF_A_DAY})?|dateofvisit",
    rf"{_OCCASION}{_OF_A_DAY}|dateof{_OCCASION}|datetaken",
    r"date|timepoint|session(id|no|number)?|followup(no|number|visit)|(visit|exam)year",
)
# After a date, or as the fraction of a spreadsheet's day number.
_TIME_OF_DAY = re.compile(
    r"(?<=\d{2})[ T]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m|z|[+-]\d\d:?\d\d)?$|(?<=^[34]\d{4})[.,]\d+$", re.IGNORECASE
)


def with_visit_heading(table: Table) -> Table:
    """The table with its visit column named `visit`, if it has one of the usual headings."""
    return table.with_usual_heading(VISIT, _HEADINGS)


def visits_of(table: Table) -> list[str | None]:
    """Each row's visit. A time of day is dropped, or the two eyes would be photographed at two visits."""
    visit_of = cache(lambda cell: None if cell.casefold() in MISSING_WORDS else _TIME_OF_DAY.sub("", cell))
    return list(map(visit_of, table.text(VISIT)))
