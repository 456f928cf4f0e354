"""Rows for a run's tables, as a value: each step returns those that it makes, and a workflow joins them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ParamSpec

import pandas as pd

from pipeline.core.arrays import Row
from pipeline.core.problems import Notice
from pipeline.core.warning_kinds import Kind
from pipeline.store.description import Description, meta_rows
from pipeline.store.schema import TABLES

_Fields = ParamSpec("_Fields")


class Tables:
    """Each keyword names a table of the schema. It never changes; `+` and `joined` give new ones."""

    def __init__(self, **tables: Iterable[Row]) -> None:
        self._rows = {name: tuple(rows) for name, rows in tables.items()}
        for name, rows in self._rows.items():
            if unknown := set().union(*rows) - TABLES[name].keys():
                raise KeyError(f"{name} has no column {sorted(unknown)}")

    @classmethod
    def joined(cls, parts: Iterable["Tables"]) -> "Tables":
        """A key of `meta` takes its last value, and a warning comes once."""
        rows: dict[str, list[Row]] = defaultdict(list)
        for part in parts:
            for name, part_rows in part._rows.items():
                rows[name] += part_rows
        rows["meta"] = list({row["key"]: row for row in rows["meta"]}.values())
        rows["warnings"] = list({(row["message"], row["examples"] or ""): row for row in rows["warnings"]}.values())
        whole = cls()
        whole._rows = {name: tuple(table_rows) for name, table_rows in rows.items() if table_rows}
        return whole

    def __add__(self, other: "Tables") -> "Tables":
        return Tables.joined([self, other])

    def __getitem__(self, name: str) -> Sequence[Row]:
        return self._rows.get(name, ())

    def without(self, *names: str) -> "Tables":
        return Tables(**{name: rows for name, rows in self._rows.items() if name not in names})

    def items(self) -> Iterable[tuple[str, Sequence[Row]]]:
        return self._rows.items()

    def frame(self, name: str) -> pd.DataFrame:
        return pd.DataFrame(list(self[name]), columns=list(TABLES[name]))


def _with_keywords_of(_: Callable[_Fields, Description]) -> Callable[_Fields, Tables]:
    def as_tables(*_: _Fields.args, **values: _Fields.kwargs) -> Tables:
        return Tables(meta=meta_rows(values))

    return as_tables


# Stores the fields of `Description` that it is given, and no others. The type checker holds callers to those fields.
meta = _with_keywords_of(Description)


def warnings(*messages: str | Notice, kind: Kind = Kind.UNRANKED, cohort: str | None = None) -> Tables:
    """`kind` and `cohort` are those of the messages that are plain text."""
    notices = (Notice(message, "", kind, cohort) if isinstance(message, str) else message for message in messages)
    return Tables(warnings=map(warning_row, notices))


def warning_row(notice: Notice) -> Row:
    kind = notice.kind
    ranking = {"kind": kind.name.lower(), "effect": kind.effect.value, "figure": kind.figure and kind.figure.value}
    return {"message": notice.message, "examples": notice.examples or None, "cohort": notice.cohort} | ranking


def notice_of(row: Row) -> Notice:
    return Notice(row["message"], row["examples"] or "", Kind.named(row["kind"]), row["cohort"])


def of_analysis(tables: Tables) -> Tables:
    """The same, with its warnings marked as ones that a later analysis of the run gives again if they still hold."""
    return tables.without("warnings") + Tables(warnings=({**row, "of_screening": True} for row in tables["warnings"]))


def timings(seconds: Mapping[str, float]) -> Tables:
    return Tables(timings=({"stage": name, "seconds": took} for name, took in seconds.items()))
