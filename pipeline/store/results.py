"""A run's tables while they are being filled."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from pipeline.store.schema import TABLES

Row = Mapping[str, Any]


class Results:
    def __init__(self) -> None:
        self.rows: dict[str, list[Row]] = defaultdict(list)
        self.warnings: set[str] = set()  # their messages

    def add(self, table: str, rows: Iterable[Row]) -> None:
        columns = TABLES[table].keys()
        for row in rows:
            if not row.keys() <= columns:
                raise KeyError(f"{table} has no column {sorted(row.keys() - columns)}")
            self.rows[table].append(row)
            if table == "warnings":
                self.warnings.add(row["message"])

    @property
    def meta(self) -> dict[str, str]:
        return {row["key"]: row["value"] for row in self.rows["meta"]}

    def note(self, **meta: object) -> None:
        self.rows["meta"] = [{"key": key, "value": str(value)} for key, value in (self.meta | meta).items()]

    def warn(self, message: str, examples: str | None = None) -> None:
        if message not in self.warnings:
            self.add("warnings", [{"message": message, "examples": examples}])

    def table(self, name: str) -> pd.DataFrame:
        return pd.DataFrame(self.rows[name], columns=list(TABLES[name]))
