"""The forms in which the functions take their arguments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from pipeline.core.problems import InputError, Problem

if TYPE_CHECKING:
    import pandas as pd

Location: TypeAlias = str | PathLike[str]
Table: TypeAlias = "Location | pd.DataFrame"
Names: TypeAlias = str | Iterable[str]
Pairs: TypeAlias = Names | Mapping[str, object]  # ["a=x", "a=y"], as on the command line, or {"a": ["x", "y"]}


def as_path(location: Location) -> Path:
    return Path(location).expanduser()


def as_table(table: Table) -> Path | pd.DataFrame:
    return as_path(table) if isinstance(table, str | PathLike) else table


def as_list(given: object) -> list[str]:
    return list(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]


def as_pairs(given: object) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{key}={value}" for key, values in given.items() for value in as_list(values)]
    return as_list(given)


def require_between(flag: str, value: float, least: int, most: int) -> None:
    if not least <= value <= most:
        raise InputError(Problem(flag, f"{value:g} is out of range", f"Give a number from {least:,} to {most:,}"))
