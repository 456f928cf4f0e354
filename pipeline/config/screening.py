"""What the user states about screening: threshold, prevalence, goals and bands.

A plain dataclass, since a hosted dashboard reads it back from a run, and has no pydantic.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from pipeline.core.problems import InputError, Problem
from pipeline.tables.cells import as_column_name, as_number

META_KEY = "screening"
_SHARES = {
    "prevalence": "3% is 0.03",
    "margin": "5 percentage points are 0.05",
    "min_sensitivity": "85% is 0.85",
    "min_specificity": "95% is 0.95",
}


@dataclass(frozen=True)
class ScreeningSettings:
    threshold: float | None = None
    thresholds: dict[str, float] = field(default_factory=dict)  # by model; these win over `threshold`
    prevalence: float | None = None
    min_sensitivity: float | None = None
    min_specificity: float | None = None
    margin: float | None = None
    against: list[str] = field(default_factory=list)  # empty for every comparator that there is
    bands: dict[str, list[float]] = field(default_factory=dict)  # by attribute, where each new band starts
    attributes: list[str] = field(default_factory=list)  # columns to store, though they may identify a patient
    prespecified: bool = False  # The user says that the thresholds and goals were fixed before any result was seen.

    @classmethod
    def from_meta(cls, meta: Mapping[str, str]) -> Self:
        return cls(**json.loads(meta.get(META_KEY, "{}")))

    def as_json(self) -> str:
        return json.dumps(self.given())

    def given(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value not in (None, [], {}) and value is not False}

    def threshold_of(self, model: str) -> float | None:
        return self.thresholds.get(model, self.threshold)

    def overridden_by(self, newer: Self) -> Self:
        thresholds = newer.thresholds if newer.threshold is not None else self.thresholds | newer.thresholds
        merged = replace(replace(self, **newer.given()), thresholds=thresholds, bands=self.bands | newer.bands)
        merged = replace(merged, attributes=list(dict.fromkeys([*self.attributes, *newer.attributes])))
        # A threshold or goal that is changed later is not the one that was said to be prespecified.
        changed = replace(merged, prevalence=self.prevalence, bands=self.bands, attributes=self.attributes) != self
        return replace(merged, prespecified=newer.prespecified) if changed else merged

    def faults(self) -> Iterator[tuple[str, str, str]]:
        """Those that need no data to be seen: each a key, what is wrong, and the cure."""
        for key, example in _SHARES.items():
            if (value := getattr(self, key)) is not None and not 0 < value < 1:
                yield key, f"{value:g} is out of range", f"Give a share above 0 and below 1: {example}"
        for name, edges in self.bands.items():
            if not edges or edges != sorted(set(edges)):
                yield "bands", f"those of {name} do not rise", "List where each band starts, as in 40, 60, 80"


def flag_of(key: str) -> str:
    return {"thresholds": "--threshold", "attributes": "--attribute"}.get(key, f"--{key.replace('_', '-')}")


def screening_from_options(
    thresholds: Sequence[str],
    against: Sequence[str],
    bands: Sequence[str],
    prespecified: bool = False,
    attributes: Sequence[str] = (),
    **shares: object,
) -> ScreeningSettings:
    """Each of `thresholds` is a number or MODEL=number, and each of `bands` ATTRIBUTE=number,number."""
    by_model: dict[str, float] = {}
    for model, _, text in (option.rpartition("=") for option in thresholds):
        value = number_of("--threshold", text)
        if by_model.setdefault(model, value) != value:
            raise InputError(Problem("--threshold", "it is given twice", "Give one, or one a model as in NAME=0.4"))
    edges: dict[str, list[float]] = {}
    for name, _, numbers in (option.rpartition("=") for option in bands):
        if not name:
            raise InputError(Problem("--bands", f"{numbers!r} names no column", "Write it as in age=40,60,80"))
        edges.setdefault(as_column_name(name), []).extend(number_of("--bands", each) for each in numbers.split(","))
    stated: dict[str, Any] = {key: number_of(flag_of(key), each) for key, each in shares.items() if each is not None}
    settings = ScreeningSettings(
        by_model.pop("", None),
        by_model,
        against=list(against),
        bands=edges,
        attributes=list(attributes),
        prespecified=prespecified,
        **stated,
    )
    if problems := [Problem(flag_of(key), what, cure) for key, what, cure in settings.faults()]:
        raise InputError(*problems)
    return settings


def number_of(flag: str, given: object) -> float:
    value = as_number(str(given).strip())
    if value is None:
        raise InputError(Problem(flag, f"{str(given)!r} is not a number", "Write one such as 0.4, without a unit"))
    return value
