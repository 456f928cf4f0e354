"""An attribute's values as a few levels to slice results by."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from pipeline.tables.cells import MISSING_WORDS, as_number, in_one_spelling

MISSING = "(missing)"
OTHER = "(other)"
MOST_NUMBERS_AS_LEVELS = 6
MOST_LEVELS = 20
BANDS = 4
GROUPED_FROM_AGE = 90  # So few people are older that their exact age can identify them.

_AGE = re.compile(
    r"(?<![^\W\d_])((patients?|pat|pt|subject)?ages?(at.*|in.*|group|band|range|years?|yrs|months|days)?|years?_?old"
    r"|(patienten)?alter(sgruppe)?|âge|edad|idade|et[aà]|leeftijd|[aå]lder|wiek|yaş|возраст)(?![^\W\d_])|年龄|年齢|나이"
)
_PER_YEAR = {"month": 12, "week": 52, "day": 365}


def oldest_group(attribute: str) -> int | None:
    """Where the last group of an attribute that is an age starts, in its unit. None for any other attribute."""
    if not _AGE.search(attribute):
        return None
    units = [count for unit, count in _PER_YEAR.items() if re.search(rf"(?<!birth){unit}s", attribute)]
    return GROUPED_FROM_AGE * max(units, default=1)


def with_oldest_grouped(attribute: str, values: pd.Series) -> pd.Series:
    """Every age over 89 as `90+`."""
    if (start := oldest_group(attribute)) is None:
        return values
    oldest = [cell for cell in values.dropna().unique() if (number_or_bound(cell) or 0) >= start]
    return values.mask(values.isin(oldest), f"{start}+")


def levels_of(values: pd.Series, as_text: bool = False) -> pd.Categorical | None:
    """Numbers fall into quartiles of all photographs, so that every cohort has the same bands.

    Text keeps its commonest values, or all of them with `as_text`. None for text that names single photographs.
    """
    if as_text:
        return pd.Categorical(values)
    values = values.map(in_one_spelling(values.dropna()))
    distinct = [value for value in values.dropna().unique() if value.casefold() not in MISSING_WORDS]
    numbers = {value: number for value in distinct if (number := as_number(value)) is not None}
    bounds = {value: number for value in distinct if (number := _as_bound(value)) is not None}
    if len(bounds) < len(numbers) and len(numbers) + len(bounds) == len(distinct):
        return _numeric_levels(
            values.map(numbers | bounds).astype(float), {edge: text for text, edge in bounds.items()}
        )
    distinct += [value for value in values.dropna().unique() if value.casefold() == "none"]  # As in None, Mild, Severe.
    counts = values[values.isin(distinct)].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    if len(counts) > max(MOST_LEVELS, counts.sum() / 2):
        return None
    kept = sorted(counts.index[:MOST_LEVELS])
    levels = values.map(dict.fromkeys(distinct, OTHER) | {value: value for value in kept})
    return pd.Categorical(levels, categories=list(dict.fromkeys([*kept, OTHER])))


def named_bands(values: pd.Series, edges: Sequence[float]) -> pd.Categorical:
    """A band starts at each edge. `90+` is in no band if one starts above 90, since it could lie on either side."""

    def band(cell: str) -> int:
        if (number := as_number(cell)) is not None:
            return int(np.searchsorted(edges, number, "right"))
        if (bound := _as_bound(cell)) is None:
            return -1
        upper = cell[0] in "<≤"
        at_most = upper and (cell[0] == "≤" or cell[1] == "=")
        place = int(np.searchsorted(edges, np.nextafter(bound, np.inf) if at_most else bound, "right"))
        return place if place == (0 if upper else len(edges)) else -1

    codes = values.map({cell: band(cell) for cell in values.dropna().unique()})
    return pd.Categorical.from_codes(codes.fillna(-1).to_numpy(int), band_names(edges))


def band_names(edges: Sequence[float]) -> list[str]:
    texts = [f"{edge:.15g}" for edge in edges]
    return [f"under {texts[0]}", *(f"{a} to under {b}" for a, b in pairwise(texts)), f"{texts[-1]} and over"]


def not_numbers(cells: Iterable[str]) -> list[str]:
    known = (cell for cell in cells if cell.casefold() not in MISSING_WORDS)
    return [cell for cell in known if number_or_bound(cell) is None]


def number_or_bound(cell: str) -> float | None:
    number = as_number(cell)
    return _as_bound(cell) if number is None else number


def _as_bound(cell: str) -> float | None:
    """Just beyond the number, for ages such as `90+` and `<18`."""
    number = as_number(cell.removesuffix("+").lstrip("<>=≤≥ "))
    if number is None or as_number(cell) is not None:
        return None
    return float(np.nextafter(number, -np.inf if cell[0] in "<≤" else np.inf))


def _numeric_levels(numbers: pd.Series, bounds: dict[float, str]) -> pd.Categorical:
    def written(number: float, digits: int) -> str:
        return bounds.get(number) or (f"{number:.0f}" if float(number).is_integer() else f"{number:.{digits}g}")

    known = np.sort(numbers.dropna().to_numpy())
    tops = np.unique(known)
    if len(tops) > MOST_NUMBERS_AS_LEVELS:
        tops = np.unique(np.quantile(known, np.arange(1, BANDS + 1) / BANDS, method="inverted_cdf"))
    bottoms = known[np.r_[0, known.searchsorted(tops[:-1], "right")]]
    for digits in (4, 8, 17):
        names = [
            " to ".join(dict.fromkeys(written(edge, digits) for edge in band))
            for band in zip(bottoms, tops, strict=True)
        ]
        if len({written(edge, digits) for edge in (*bottoms, *tops)}) == len({*bottoms, *tops}):
            break
    return pd.Categorical.from_codes(np.where(numbers.isna(), -1, tops.searchsorted(numbers)), names)
