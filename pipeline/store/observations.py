"""What a published run observed, read back so that its statistics can be computed again."""

import sys
from typing import Any

from pipeline.core.arrays import Row
from pipeline.core.vocabulary import Rule
from pipeline.store.reader import Run
from pipeline.store.schema import OBSERVATIONS, TABLES
from pipeline.store.tables import Tables
from pipeline.store.upgrades import warnings_with_kinds


def stored_settings(run: Run) -> Tables:
    """A run's meta, the thresholds that were frozen, and the warnings that the analysis does not give again."""
    frozen = [Rule.DEVELOPER, Rule.PROTOCOL, Rule.VALIDATION]
    return Tables(
        meta=(row for row in run.rows("meta") if row["key"] != "same_as"),
        thresholds=run.rows("thresholds", rule=frozen),
        warnings=(row for row in warnings_with_kinds(run) if not row["of_screening"]),
    )


def stored_observations(run: Run) -> Tables:
    """Every table of observations, without the pictures and features, which no statistic reads."""

    def rows(table: str) -> list[Row]:
        columns = [name for name, kind in TABLES[table].items() if kind != "BLOB" and name != "vector"]
        if len(columns) == len(TABLES[table]):
            return _sharing_text(run.rows(table), table)
        frame = run.table(table, columns)
        return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))

    return stored_settings(run) + Tables(**{table: rows(table) for table in OBSERVATIONS - {"meta", "warnings"}})


def _sharing_text(rows: list[dict[str, Any]], table: str) -> list[Row]:
    """The rows with one copy of each id and name, since a large archive repeats them millions of times."""
    for column in (name for name, kind in TABLES[table].items() if kind == "VARCHAR"):
        for row in rows:
            row[column] = row[column] and sys.intern(row[column])
    return list(rows)
