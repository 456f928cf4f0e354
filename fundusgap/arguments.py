"""The forms in which the functions take their arguments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from pipeline.core.problems import InputError, Problem

if TYPE_CHECKING:
    import pandas as pd

    from pipeline.intake import data as intake

Location: TypeAlias = str | PathLike[str]
Table: TypeAlias = "Location | pd.DataFrame"
Data: TypeAlias = "Table | Iterable[Table] | Mapping[str, Table]"  # a mapping names the cohorts
Summaries: TypeAlias = Location | Iterable[Location] | Mapping[str, Location]  # a mapping names the sites


def as_path(location: object, wanted: str = "a path") -> Path:
    if not isinstance(location, str | PathLike):
        raise InputError(Problem("fundusgap", f"it was given a {type(location).__name__}", f"Give {wanted} there"))
    return Path(location).expanduser()


def as_optional_path(location: object) -> Path | None:
    return as_path(location) if location else None


def as_table(table: object) -> Path | pd.DataFrame:
    import pandas as pd

    return table if isinstance(table, pd.DataFrame) else as_path(table, "a DataFrame or a path")


def as_data(data: Data, labels: Location | None = None, pattern: str | None = None) -> intake.Data:
    import pandas as pd

    from pipeline.intake import data as intake
    from pipeline.intake.drafting import Naming

    sources: list[intake.Source]
    if isinstance(data, Mapping):
        named = ((str(name), as_table(table)) for name, table in data.items())
        sources = [f"{name}={table}" if isinstance(table, Path) else (name, table) for name, table in named]
    else:
        tables = map(as_table, [data] if isinstance(data, pd.DataFrame) else as_values(data))
        sources = [str(table) if isinstance(table, Path) else table for table in tables]
    return intake.Data(sources, Naming(pattern, as_optional_path(labels)))


def as_named_paths(given: Summaries) -> list[tuple[str | None, Path]]:
    """Each entry is FILE or NAME=FILE, unless a file has that whole name."""
    if isinstance(given, Mapping):
        return [(str(name), as_path(file)) for name, file in given.items()]
    named: list[tuple[str | None, Path]] = []
    for entry in as_values(given):
        name, _, file = entry.partition("=") if isinstance(entry, str) and not Path(entry).exists() else ("", "", "")
        named.append((name, as_path(file)) if file else (None, as_path(entry)))
    return named


def as_values(given: object) -> list[object]:
    """A list, from one value or from several."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def as_list(given: object) -> list[str]:
    """The values as text, as a table's cells would be read."""
    values = [] if given is None else as_values(given)
    return [str(value).removesuffix(".0") if isinstance(value, float) else str(value) for value in values]


def as_pairs(given: object) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{key}={value}" for key, values in given.items() for value in as_list(values)]
    return as_list(given)


def require_between(flag: str, value: float, least: int, most: int) -> None:
    if not least <= value <= most:
        raise InputError(Problem(flag, f"{value:g} is out of range", f"Give a number from {least:,} to {most:,}"))
