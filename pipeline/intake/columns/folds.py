"""The `fold` column of a score table, whose scores then come from a different model in each fold."""

from pipeline.core.problems import Findings
from pipeline.stats.folds import LARGEST_FACTOR
from pipeline.tables.cells import MISSING_WORDS, as_number
from pipeline.tables.reading import Table

FOLD, VARIANCE_FACTOR = "fold", "fold_variance_factor"


def folds_of(table: Table) -> list[str | None]:
    return [None if name.casefold() in MISSING_WORDS else name for name in table.names(FOLD)]


def variance_factors(table: Table, findings: Findings) -> dict[tuple[str, str], float]:
    """By model and cohort, as the export of a cross-validated run states them."""
    factors: dict[tuple[str, str], float] = {}
    if VARIANCE_FACTOR not in table.columns:
        return factors
    places = zip(table.names("model"), table.names("cohort"), strict=True)
    for row, place, cell in zip(table.rows, places, table.columns[VARIANCE_FACTOR], strict=True):
        if cell.casefold() not in MISSING_WORDS:
            factor = as_number(cell) or 0
            if not 1 <= factor <= LARGEST_FACTOR or factors.setdefault(place, factor) != factor:
                fix = "Give one number from 1 to 2 for each model and cohort, or remove the column"
                findings.error(table.file, f"{VARIANCE_FACTOR} is {cell!r}", fix, row)
    return factors
