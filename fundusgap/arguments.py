"""The forms in which the functions take their arguments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from pipeline.config.screening import ScreeningSettings, screening_from_options
from pipeline.core.problems import InputError, Problem

if TYPE_CHECKING:
    import pandas as pd

Location: TypeAlias = str | PathLike[str]
Table: TypeAlias = "Location | pd.DataFrame"
Names: TypeAlias = str | Iterable[str]
Pairs: TypeAlias = Names | Mapping[str, object]  # ["a=x", "a=y"], as on the command line, or {"a": ["x", "y"]}
Data: TypeAlias = "Table | Iterable[Table] | Mapping[str, Table]"  # a mapping names the cohorts
Summaries: TypeAlias = Location | Iterable[Location] | Mapping[str, Location]  # a mapping names the sites
Thresholds: TypeAlias = float | Pairs | None  # one for all models, or by model


def as_path(location: object, wanted: str = "a path") -> Path:
    if not isinstance(location, str | PathLike):
        raise InputError(Problem("fundusgap", f"it was given a {type(location).__name__}", f"Give {wanted} there"))
    return Path(location).expanduser()


def as_table(table: Table) -> Path | pd.DataFrame:
    import pandas as pd

    return table if isinstance(table, pd.DataFrame) else as_path(table, "a DataFrame or a path")


def as_sources(data: Data) -> list[str | pd.DataFrame | tuple[str, pd.DataFrame]]:
    import pandas as pd

    if isinstance(data, Mapping):
        tables = ((str(name), as_table(each)) for name, each in data.items())
        return [f"{name}={table}" if isinstance(table, Path) else (name, table) for name, table in tables]
    listed = [data] if isinstance(data, pd.DataFrame) else as_values(data)
    return [each if isinstance(each, pd.DataFrame) else str(as_path(each, "a DataFrame or a path")) for each in listed]


def as_named_paths(given: Summaries) -> list[tuple[str | None, Path]]:
    """Each is FILE or NAME=FILE, unless a file has that whole name."""
    if isinstance(given, Mapping):
        return [(str(name), as_path(file)) for name, file in given.items()]
    named: list[tuple[str | None, Path]] = []
    for entry in as_values(given):
        name, _, file = entry.partition("=") if isinstance(entry, str) and not Path(entry).exists() else ("", "", "")
        named.append((name, as_path(file)) if file else (None, as_path(entry)))
    return named


def as_values(given: object) -> list[object]:
    """One value, or several."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def as_list(given: object) -> list[str]:
    """As a table's cells would be read."""
    values = [] if given is None else as_values(given)
    return [str(each).removesuffix(".0") if isinstance(each, float) else str(each) for each in values]


def as_pairs(given: object) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{key}={value}" for key, values in given.items() for value in as_list(values)]
    return as_list(given)


def as_screening(
    threshold: Thresholds,
    prevalence: float | None,
    min_sensitivity: float | None,
    min_specificity: float | None,
    margin: float | None,
    against: Names | None,
    bands: Pairs | None,
    prespecified: bool,
    attribute: Names | None,
) -> ScreeningSettings:
    shares = {"min_sensitivity": min_sensitivity, "min_specificity": min_specificity, "margin": margin}
    return screening_from_options(
        as_pairs(threshold),
        as_list(against),
        as_pairs(bands),
        bool(prespecified),
        as_list(attribute),
        prevalence=prevalence,
        **shares,
    )


def require_between(flag: str, value: float, least: int, most: int) -> None:
    if not least <= value <= most:
        raise InputError(Problem(flag, f"{value:g} is out of range", f"Give a number from {least:,} to {most:,}"))
