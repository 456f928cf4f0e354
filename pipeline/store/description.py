"""What a run records about itself. Only this module knows the keys of the `meta` table, and how values are stored."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

from pipeline.config.screening import ScreeningSettings
from pipeline.core.arrays import Row

# The profiles of runs that train nothing.
EVALUATE, VALIDATE, COMBINE = "evaluate", "validate", "combine"
NONE = "none"  # stored where a run has no seed, device or weights
_NAME = "NAME"


def _stored(default: Any, parse: Callable[[str], Any] = str, key: str | None = None) -> Any:
    """A field with one row in `meta`. `key` is the row's key, if that is not the field's name."""
    return field(default=default, metadata={"parse": parse, "key": key})


def _stored_by_name(key: str, parse: Callable[[str], Any] = str) -> Any:
    """A dictionary with a row in `meta` for each of its names, which takes the place of NAME in `key`."""
    return field(default_factory=dict, metadata={"parse": parse, "key": key})


@dataclass(frozen=True, kw_only=True)
class Description:
    """A field that the run did not store has its default. `tables.meta` writes these fields."""

    format_version: int = _stored(0, int)
    run: str = ""
    published: str = ""
    study: str = ""
    profile: str = ""
    synthetic: bool = _stored(False, json.loads)
    pseudonymised: bool = _stored(False, json.loads, "pseudonyms")

    # How it was made.
    settings_json: str = _stored("{}", key="settings")
    screening: ScreeningSettings = field(
        default_factory=ScreeningSettings, metadata={"parse": lambda text: ScreeningSettings(**json.loads(text))}
    )
    versions: Mapping[str, str] = field(default_factory=dict, metadata={"parse": json.loads})
    seed: int | None = _stored(None, lambda text: None if text == NONE else int(text))
    device: str = NONE
    precision: str = ""
    weights: str = NONE  # the pretrained weights that its networks started from
    folds: int | None = _stored(None, int)
    rows_read: int | None = _stored(None, int)  # of a table of scores

    # The id of the run that it stems from.
    same_as: str | None = None
    scored_from: str | None = None
    analysed_from: str | None = None

    # What found the discs and the cups.
    finder: str | None = None  # the checksum of the built-in disc finder
    segmenter: str | None = None  # that came with a user's model
    cropper: str | None = None  # the run's segmenter that was best on validation
    cropper_validation_iou: float = _stored(float("nan"), float)
    cropper_crop_iou: float = _stored(float("nan"), float)
    cup_segmenter: str | None = None  # the checksum of the built-in one
    cup_masks: int | None = _stored(None, int)  # on which a run of an earlier release trained its own

    # By a user's model: its checksum and preprocessing, its scores of the test patterns, and its reference check.
    supplied_models: Mapping[str, Mapping[str, Any]] = _stored_by_name("model_NAME", json.loads)
    test_scores: Mapping[str, list[float | None]] = _stored_by_name("test_scores_of_NAME", json.loads)
    reference_checks: Mapping[str, Mapping[str, Any]] = _stored_by_name("reference_of_NAME", json.loads)

    map_methods: Mapping[str, str] = _stored_by_name("maps_of_NAME")  # by model, unless it is Grad-CAM
    model_devices: Mapping[str, str] = _stored_by_name("device_of_NAME")  # by a user's model, unless it is a function
    checksums: Mapping[str, str] = _stored_by_name("sha256_of_NAME")  # by model of a combined run
    remedy_weights: Mapping[str, str] = _stored_by_name("weights_of_NAME")  # by remedy, where they are not `weights`
    added_cohorts: Mapping[str, str] = _stored_by_name("scored_NAME_on")  # the device that scored each

    @classmethod
    def from_rows(cls, rows: Iterable[Row]) -> Self:
        stored = {row["key"]: row["value"] for row in rows}
        values: dict[str, Any] = {}
        for name, key in _KEYS.items():
            prefix, by_name, suffix = key.partition(_NAME)
            if by_name:
                values[name] = {
                    stored_key.removeprefix(prefix).removesuffix(suffix): _PARSERS[name](text)
                    for stored_key, text in stored.items()
                    if stored_key.startswith(prefix) and stored_key.endswith(suffix)
                }
            elif key in stored:
                values[name] = _PARSERS[name](stored[key])
        return cls(**values)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The study's settings as plain values, since a hosted dashboard has no pydantic. Empty without a study."""
        return dict(json.loads(self.settings_json))

    @property
    def from_scores(self) -> bool:
        """Whether `evaluate` made it from a table of scores, without photographs."""
        return self.profile == EVALUATE

    @property
    def validated(self) -> bool:
        """Whether `validate` made the run, by testing finished models."""
        return self.profile == VALIDATE

    @property
    def tests_cup_ratio(self) -> bool:
        """Whether `validate` was given no model, so that the run's one model is the measured cup-to-disc ratio."""
        return self.validated and not self.supplied_models

    @property
    def combined(self) -> bool:
        """Whether `combine` made it from sites' summaries, without a row for any photograph."""
        return self.profile == COMBINE


_KEYS = {declared.name: declared.metadata.get("key") or declared.name for declared in fields(Description)}
_PARSERS = {declared.name: declared.metadata.get("parse", str) for declared in fields(Description)}


def meta_rows(values: Mapping[str, Any]) -> Iterator[Row]:
    """The rows of `meta` for some fields of a `Description`."""
    for name, value in values.items():
        key = _KEYS[name]
        if _NAME in key:
            yield from ({"key": key.replace(_NAME, owner), "value": _as_text(item)} for owner, item in value.items())
        else:
            yield {"key": key, "value": _as_text(value)}


def _as_text(value: object) -> str:
    if isinstance(value, ScreeningSettings):
        return value.as_json()
    if isinstance(value, bool | dict | list):
        return json.dumps(value)
    return NONE if value is None else str(value)


def nested_values(stored: Mapping[str, str]) -> dict[str, object]:
    """All of a run's `meta` by stored key, for listing. JSON objects are dictionaries, and measurements are floats."""
    parsers: dict[str, Callable[[str], object]] = {
        "cropper_validation_iou": float,
        "cropper_crop_iou": float,
        **{key: json.loads for key in stored if key.startswith(("model_", "reference_of_"))},
        **dict.fromkeys(["settings", "versions", "screening"], json.loads),
    }
    return {key: parsers.get(key, str)(text) for key, text in stored.items()}
