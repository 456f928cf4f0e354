"""Which subgroups may leave in an export, and under which names."""

import math
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

import pandas as pd

from pipeline.core.vocabulary import FEWEST_PATIENTS_IN_A_LEVEL
from pipeline.stats.bands import band_names, number_or_bound, oldest_group
from pipeline.tables import spellings
from pipeline.tables.cells import as_word

SOURCE = "source"
# These leave unnamed, like the source. A user's column of that name may hold anything, so only our own words leave.
OWN_WORDS = {"eye": spellings.EYE, "view": spellings.VIEW, "gradable": spellings.GRADABILITY}
ONE_BAND = "any"


def shared_levels(rows: pd.DataFrame, named: Collection[str], bands: Mapping[str, Sequence[float]]) -> pd.DataFrame:
    """Each `attribute` and `level` that may leave, with its `name` and `rank` there. Merged levels share a name.

    `rows` has a photograph's attribute, level, rank, value and patient_group. `named` are the attributes that the user
    shares, and `bands` the edges that the user stated.
    """
    shared = []
    for attribute, photographs in rows.groupby("attribute", sort=False):
        patients = photographs.groupby("level")["patient_group"].transform("nunique")
        large = photographs[patients >= FEWEST_PATIENTS_IN_A_LEVEL].sort_values("rank")
        if attribute == SOURCE:
            names = {level: level for level in photographs["level"].unique()}
        elif attribute in named:
            names = _names(attribute, large, bands.get(attribute))
        else:
            own_words = OWN_WORDS.get(attribute, {})
            names = {level: level for level in large["level"].unique() if as_word(level) in own_words}
        ranks = photographs.groupby("level")["rank"].first()
        shared += [(attribute, level, name, ranks[level]) for level, name in names.items()]
    levels = pd.DataFrame(shared, columns=["attribute", "level", "name", "rank"])
    of_name = levels.groupby(["attribute", "name"])["rank"]
    return levels.assign(rank=of_name.transform("min"), merged=of_name.transform("size") > 1)


def shared_edges(attribute: str, stated_edges: Sequence[float]) -> list[float]:
    """The stated edges, less those that divide the oldest group."""
    return [edge for edge in stated_edges if edge <= (oldest_group(attribute) or math.inf)]


def _names(attribute: str, rows: pd.DataFrame, stated_edges: Sequence[float] | None) -> dict[str, str]:
    """From each stored level to a name that shows neither one patient's number nor an age over 89."""
    if stated_edges:
        kept = shared_edges(attribute, stated_edges)
        names = band_names(kept) if kept else [ONE_BAND]
        return {level: names[min(rank, len(kept))] for level, rank in rows.groupby("level")["rank"].first().items()}
    oldest, values = oldest_group(attribute) or math.inf, rows["value"].fillna("")
    numbers = values.map({value: number_or_bound(value) for value in values.unique()}).astype(float)
    if rows.empty or numbers.isna().any():
        return {level: _text_name(level, oldest) for level in rows["level"].unique()}
    return _numeric_names(rows.assign(number=numbers), oldest)


def _text_name(level: str, oldest: float) -> str:
    """Ages written as `95-99` or `103Y` join the oldest group."""
    ages = [int(age) for age in re.findall(r"(?<![\d.,])\d+", level)]
    if max(ages, default=0) < oldest:
        return level
    return f"{min(*ages, oldest):g} and over"


def _numeric_names(rows: pd.DataFrame, oldest: float) -> dict[str, str]:
    """A stored band runs from its least value to its greatest. Where those could identify, it gets others."""
    patients = rows.groupby("number")["patient_group"].nunique()
    rare = set(patients.index[patients < FEWEST_PATIENTS_IN_A_LEVEL])
    ends = rows.groupby("level", sort=False)["number"].agg(["min", "max"])
    if rare.isdisjoint(ends.to_numpy().flat) and ends["max"].max() < oldest:
        return {level: level for level in ends.index}
    edges = [
        oldest if above >= oldest else _edge_between(below, above, rare)
        for (_, below), (above, _) in pairwise(ends.to_numpy().tolist())
        if below < oldest
    ]
    if not edges:
        return dict.fromkeys(ends.index, f"{oldest:g} and over" if ends["min"].min() >= oldest else ONE_BAND)
    names = band_names(edges)
    return {level: names[min(place, len(edges))] for place, level in enumerate(ends.index)}


def _edge_between(below: float, above: float, rare: Collection[float]) -> float:
    """The roundest number over `below` and up to `above` that is not `rare`."""
    for digits in range(-math.ceil(math.log10(max(abs(below), abs(above)))), sys.float_info.dig):
        for step in (10.0**-digits, 10.0**-digits / 2):
            for multiple in range(math.floor(below / step), math.floor(below / step) + 3):
                edge = round(multiple * step, digits + 1)
                if below < edge <= above and edge not in rare:
                    return edge
    return (below + above) / 2
