"""summary.json: one site's results, with nothing about any one patient. docs/sites.md explains each key.

Summaries are users' stored data, so every later release must read version 1. A new key needs a new version.
"""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from pipeline.config.settings import Section
from pipeline.core.problems import InputError, Problem, some_of
from pipeline.core.site_terms import FEWEST_PATIENTS_IN_A_SUMMARY, LOGIT_METRICS
from pipeline.tables.cells import printable

SUMMARY_FILE = "summary.json"
FORMAT = "fundusgap summary"
VERSION = 1
DESCRIPTION = (
    "Estimates and counts for whole cohorts, and for subgroups of at least "
    f"{FEWEST_PATIENTS_IN_A_SUMMARY} patients. It has no row, id, date, score or curve of any one patient."
)
MOST_BYTES = 20_000_000
LONGEST_TEXT = 200
_ASK_AGAIN = "Ask that site for the file as `fundusgap export --only summary` wrote it"

Metric = Literal["auroc", "sensitivity", "specificity", "calibration_slope", "calibration_intercept"]
Name = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(ge=0, le=10**10, strict=True)]
Number = Annotated[float, Field(strict=True)]
Goal = Annotated[float, Field(gt=0, lt=1, strict=True)]


class SiteEstimate(Section):
    value: Number
    std_error: Annotated[Number, Field(ge=0)]
    ci_low: Number
    ci_high: Number

    @model_validator(mode="after")
    def _lie_within_interval(self) -> Self:
        if not self.ci_low <= self.value <= self.ci_high:
            raise ValueError("The value lies outside its interval")
        return self


class Estimates(Section):
    estimates: dict[Metric, SiteEstimate]

    @model_validator(mode="after")
    def _lie_within_range(self) -> Self:
        lowest = -1 if isinstance(self, ModelDifference) else 0
        for metric, estimate in self.estimates.items():
            if metric in LOGIT_METRICS and not lowest <= estimate.ci_low <= estimate.ci_high <= 1:
                raise ValueError(f"The {metric} lies outside {lowest} to 1")
        return self


class SubgroupResult(Estimates):
    attribute: Name
    level: Name
    with_glaucoma: Count
    without_glaucoma: Count


class ModelResult(Estimates):
    name: Name
    sha256: str | None = None  # None for a model that came as scores
    preprocessing: str | None = None  # the keys of its model file that decide its scores
    threshold: Number | None = None
    threshold_rule: str | None = None
    subgroups: list[SubgroupResult] = Field(default_factory=list)

    @model_validator(mode="after")
    def _name_subgroups_once(self) -> Self:
        _require_distinct("subgroup", [f"{group.attribute}: {group.level}" for group in self.subgroups])
        return self


class ModelDifference(Estimates):
    """Model a minus model b, on the same photographs."""

    model_a: Name
    model_b: Name


class CohortResult(Section):
    """The counts with and without glaucoma are of its `unit`. A count is None where it is withheld."""

    cohort: Name
    unit: Name
    ungradable: Name
    labels: str
    sampling: str
    photographs: Count | None
    with_glaucoma: Count | None
    without_glaucoma: Count | None
    models: list[ModelResult] = Field(min_length=1)
    differences: list[ModelDifference] = Field(default_factory=list)

    @model_validator(mode="after")
    def _name_models_once(self) -> Self:
        names = [model.name for model in self.models]
        pairs = [sorted({pair.model_a, pair.model_b}) for pair in self.differences]
        _require_distinct("model", names)
        _require_distinct("difference", [" and ".join(pair) for pair in pairs])
        if any(len(pair) < 2 or not set(pair) <= set(names) for pair in pairs):
            raise ValueError("A difference is not between two of its models")
        return self


class Summary(Section):
    format: str = FORMAT
    version: int = VERSION
    description: str = DESCRIPTION
    synthetic: bool = Field(strict=True)
    fundusgap: str  # the release that wrote it
    run: str
    warnings: Count  # The messages stay at the site, since they can count single patients.
    min_sensitivity: Goal | None = None
    min_specificity: Goal | None = None
    withheld: list[str] = Field(default_factory=list)
    cohorts: list[CohortResult] = Field(min_length=1)

    @model_validator(mode="after")
    def _name_cohorts_once(self) -> Self:
        _require_distinct("cohort", [cohort.cohort for cohort in self.cohorts])
        return self

    @property
    def attributes(self) -> list[str]:
        """Those that it has subgroups by."""
        groups = (group for cohort in self.cohorts for model in cohort.models for group in model.subgroups)
        return list(dict.fromkeys(group.attribute for group in groups))

    def as_json(self) -> str:
        """To be read by eye: an estimate takes one line, and follows the names that say what it is of."""
        content = json.loads(self.model_dump_json(), object_pairs_hook=lambda pairs: dict(sorted(pairs, key=_order)))
        text = json.dumps(content, indent=2, ensure_ascii=False)
        return re.sub(r'\{\n +"value":[^}]*\}', lambda estimate: " ".join(estimate[0].split()), text) + "\n"


def read_summary(path: Path, site: str) -> Summary:
    def refusal(what: str, fix: str = _ASK_AGAIN) -> InputError:
        return InputError(Problem(f"{site} ({path})", what, fix))

    try:
        if path.stat().st_size > MOST_BYTES:
            raise refusal(f"it is larger than {MOST_BYTES // 10**6} MB, which no summary is")
        content = json.loads(path.read_bytes(), object_pairs_hook=_object_with_safe_text)
    except OSError as error:
        raise refusal(f"it cannot be read ({error.strerror})", "Check the file's name") from None
    except (ValueError, RecursionError) as error:
        raise refusal(f"it is damaged, or is not JSON ({error})") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise refusal("it is not a fundusgap summary")
    if type(version := content.get("version")) is not int or version < 1:
        raise refusal("it is damaged: it has no valid version")
    if version > VERSION:
        what = f"a later fundusgap wrote it, in version {version} of the format, and this one reads version {VERSION}"
        raise refusal(what, "Upgrade fundusgap")
    try:
        return Summary.model_validate(content)
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, fault['loc'])) or 'the file'} ({fault['msg'].removeprefix('Value error, ')})"
            for fault in error.errors()
        )
        raise refusal(f"it is damaged at {some_of(faults)}") from None


def safe_text(text: str) -> str:
    """Text from outside, without the control characters that a terminal would obey, and short enough to show."""
    shown = " ".join(printable(text[:LONGEST_TEXT]).split())
    return shown + "…" if len(text) > LONGEST_TEXT else shown


def _object_with_safe_text(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    def cleaned(key: str, value: Any) -> Any:
        # The preprocessing is compared whole, and never shown.
        return safe_text(value) if isinstance(value, str) and key != "preprocessing" else value

    _require_distinct("key", [safe_text(key) for key, _ in pairs])
    return {safe_text(key): cleaned(key, value) for key, value in pairs}


def _order(pair: tuple[str, Any]) -> tuple[bool, bool]:
    return pair[0] == "subgroups", pair[0] == "estimates"


def _require_distinct(noun: str, names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"The {noun} {repeated[0]!r} is given twice")
