"""What the user states about screening: threshold, prevalence, targets, goals and bands.

A field of `ScreeningSettings` with a `Flag` is a flag of the commands, a keyword of their functions and a key of
the study file. It is a plain dataclass, since a hosted dashboard reads it back from a run, and has no pydantic.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Annotated, Any, Self, TypeAlias, TypedDict, get_args

from pipeline.core.problems import InputError, Problem
from pipeline.tables.cells import as_column_name, as_number

Names: TypeAlias = str | Iterable[str]
Pairs: TypeAlias = Names | Mapping[str, object]  # ["a=x", "a=y"], as on the command line, or {"a": ["x", "y"]}


def _number(flag: str, text: str) -> float:
    value = as_number(text.strip())
    if value is None:
        raise InputError(Problem(flag, f"{text!r} is not a number", "Write one such as 0.4, without a unit"))
    return value


def _read_number(flag: str, texts: Sequence[str]) -> float:
    return _number(flag, ", ".join(texts))


def _read_names(_flag: str, texts: Sequence[str]) -> list[str]:
    return list(texts)


def _read_thresholds(flag: str, texts: Sequence[str]) -> dict[str, float]:
    """Each text is MODEL=number, or a number for all models, whose key is then empty."""
    by_model: dict[str, float] = {}
    for model, _, number in (text.rpartition("=") for text in texts):
        value = _number(flag, number)
        if by_model.setdefault(model, value) != value:
            raise InputError(Problem(flag, "it is given twice", "Give one, or one for each model, as in NAME=0.4"))
    return by_model


def _read_bands(flag: str, texts: Sequence[str]) -> dict[str, list[float]]:
    """Each text is ATTRIBUTE=number,number."""
    edges: dict[str, list[float]] = {}
    for name, _, numbers in (text.rpartition("=") for text in texts):
        if not name:
            raise InputError(Problem(flag, f"{numbers!r} names no column", "Write it as in age=40,60,80"))
        edges.setdefault(as_column_name(name), []).extend(_number(flag, number) for number in numbers.split(","))
    return edges


@dataclass(frozen=True)
class Flag:
    help: str
    read: Callable[[str, Sequence[str]], object] | None = _read_number  # from the flag's texts; None for a switch
    metavar: str | None = None  # only for a flag that can be repeated
    keyword: str = ""  # where it is not the field's name
    share_example: str = ""  # for a number that must lie between 0 and 1
    can_be_prespecified: bool = True


@dataclass(frozen=True)
class ScreeningSettings:
    threshold: float | None = None  # for the models that are not in `thresholds`, whose flag also sets this
    thresholds: Annotated[
        dict[str, float],
        Flag(
            "Refer at this score or above. Default: a model file’s, or one chosen on validation, or 0.5.",
            _read_thresholds,
            "[MODEL=]T",
            keyword="threshold",
        ),
    ] = field(default_factory=dict)
    prevalence: Annotated[
        float | None,
        Flag(
            "Of glaucoma among those whom you screen, as 0.03. Default: the sample's.",
            share_example="3% is 0.03",
            can_be_prespecified=False,
        ),
    ] = None
    target_sensitivity: Annotated[
        float | None,
        Flag(
            "Choose a threshold for new patients that catches this share of glaucoma, as 0.9.",
            share_example="90% is 0.9",
            can_be_prespecified=False,
        ),
    ] = None
    max_referrals: Annotated[
        float | None,
        Flag(
            "Choose a threshold for new patients that refers at most this share of them, as 0.05.",
            share_example="50 in 1,000 is 0.05",
            can_be_prespecified=False,
        ),
    ] = None
    min_sensitivity: Annotated[
        float | None, Flag("A goal: the least sensitivity that will do, as 0.85.", share_example="85% is 0.85")
    ] = None
    min_specificity: Annotated[
        float | None, Flag("A goal: the least specificity that will do, as 0.95.", share_example="95% is 0.95")
    ] = None
    margin: Annotated[
        float | None,
        Flag(
            "A goal: sensitivity and specificity at most this far below a comparator's.",
            share_example="5 percentage points are 0.05",
        ),
    ] = None
    against: Annotated[
        list[str], Flag("The comparator: a reader, a model or 'own cohort'. Default: all of them.", _read_names, "NAME")
    ] = field(default_factory=list)
    bands: Annotated[
        dict[str, list[float]],
        Flag("Where an attribute's bands start: age=40,60,80.", _read_bands, "COLUMN=A,B", can_be_prespecified=False),
    ] = field(default_factory=dict)
    prespecified: Annotated[
        bool, Flag("State that the threshold and goals were fixed before you saw any result.", read=None)
    ] = False
    attributes: Annotated[
        list[str],
        Flag(
            "Store this column, though it looks as if it could identify a patient.",
            _read_names,
            "NAME",
            keyword="attribute",
            can_be_prespecified=False,
        ),
    ] = field(default_factory=list)

    @classmethod
    def from_flags(cls, given: Mapping[str, Sequence[str]]) -> Self:
        """`given` has the texts of each flag that is given, by its key in `FLAGS`."""
        values: dict[str, Any] = {}
        for key, texts in given.items():
            read = FLAGS[key].read
            values[key] = read(flag_of(key), texts) if read else True
        settings = cls(values.get("thresholds", {}).pop("", None), **values)
        if problems := [Problem(flag_of(key), fault, fix) for key, fault, fix in settings.faults()]:
            raise InputError(*problems)
        return settings

    def as_json(self) -> str:
        return json.dumps(self.given())

    def given(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value not in (None, [], {}) and value is not False}

    def threshold_of(self, model: str) -> float | None:
        return self.thresholds.get(model, self.threshold)

    def overridden_by(self, newer: Self) -> Self:
        merged = replace(
            replace(self, **newer.given()),
            thresholds=newer.thresholds if newer.threshold is not None else self.thresholds | newer.thresholds,
            bands=self.bands | newer.bands,
            attributes=list(dict.fromkeys([*self.attributes, *newer.attributes])),
        )
        # A threshold or goal that is changed later is not the one that was said to be prespecified.
        free_to_change = {key: getattr(self, key) for key, flag in FLAGS.items() if not flag.can_be_prespecified}
        return merged if replace(merged, **free_to_change) == self else replace(merged, prespecified=newer.prespecified)

    def faults(self) -> Iterator[tuple[str, str, str]]:
        """The faults that can be found without data: each is a key, what is wrong, and the fix."""
        for key, flag in FLAGS.items():
            if flag.share_example and (value := getattr(self, key)) is not None and not 0 < value < 1:
                yield key, f"{value:g} is out of range", f"Give a share above 0 and below 1: {flag.share_example}"
        for name, edges in self.bands.items():
            if not edges or edges != sorted(set(edges)):
                yield "bands", f"those of {name} do not rise", "List where each band starts, as in 40, 60, 80"


class ScreeningKeywords(TypedDict, total=False):
    """The forms in which the functions take each flag. Type checkers cannot derive these from the fields above."""

    threshold: float | Pairs | None
    prevalence: float | None
    target_sensitivity: float | None
    max_referrals: float | None
    min_sensitivity: float | None
    min_specificity: float | None
    margin: float | None
    against: Names | None
    bands: Pairs | None
    prespecified: bool
    attribute: Names | None


FLAGS: dict[str, Flag] = {  # by the field's name, which is the key in a study file
    setting.name: replace(flag, keyword=flag.keyword or setting.name)
    for setting in fields(ScreeningSettings)
    for flag in get_args(setting.type)
    if isinstance(flag, Flag)
}


def flag_of(key: str) -> str:
    return "--" + (FLAGS[key].keyword if key in FLAGS else key).replace("_", "-")
