"""The model file: where a user's own model is, and how to feed it and read it. docs/validate.md explains each key."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomlkit
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from pipeline.config.settings import Section
from pipeline.config.study_file import LONGEST_NAME, parse_toml, report_faults
from pipeline.core.problems import Findings, InputError, Problem

Resize = Literal["stretch", "pad", "centre crop"]
Interpolation = Literal["bilinear", "bicubic", "nearest", "lanczos", "opencv linear", "opencv area"]
Pooling = Literal["avg", "max", "avgmax", "catavgmax", "token", "map"]
Side = Annotated[int, Field(ge=8, le=4096)]
SOURCE_KEYS = ("file", "function", "huggingface")


def _repeated(count: int) -> BeforeValidator:
    return BeforeValidator(lambda given: [given] * count if isinstance(given, int | float) else given)


def _by_channel(given: Any) -> Any:
    one = given[0] if isinstance(given, list) and len(given) == 1 else given
    return [one] * 3 if isinstance(one, int | float) else one


Positive = Annotated[float, Field(gt=0)]


class ModelFile(Section):
    """A key that is None takes the model's own value, or else the default that docs/validate.md gives."""

    name: str = Field(default="", max_length=LONGEST_NAME)
    file: str | None = None
    architecture: str | None = None
    weights: str | None = None  # which set, in a checkpoint that holds several
    pooling: Pooling | None = None
    function: str | None = Field(default=None, pattern=r"^[\w.]+:[\w.]+$")
    huggingface: str | None = None

    view: Literal["full", "field", "crop"]
    margin: float | None = Field(default=None, ge=0, le=10)
    margin_px: int | None = Field(default=None, ge=0, le=10_000)
    segmenter: str | None = None
    size: Annotated[tuple[Side, Side], _repeated(2)] | None = None  # height and width
    resize: Resize | None = None
    crop_share: float = Field(default=1, gt=0, le=1)
    interpolation: Interpolation | None = None
    enhance: list[Literal["even_colour", "clahe"]] = Field(default_factory=list)

    channels: Literal["rgb", "bgr", "grey"] | None = None
    layout: Literal["nchw", "nhwc"] | None = None
    mean: Annotated[tuple[float, float, float], BeforeValidator(_by_channel)] | None = None
    std: Annotated[tuple[Positive, Positive, Positive], BeforeValidator(_by_channel)] | None = None
    scale: Positive = 1

    output: Literal["logits", "probabilities", "multi-label logits", "scores"] | None = None
    output_name: str | None = None
    positive: Annotated[list[Annotated[int, Field(ge=0)]], _repeated(1), Field(min_length=1)] | None = None
    invert: bool = False

    threshold: float | None = Field(default=None, allow_inf_nan=False)
    trained_on: Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)] = (
        Field(default_factory=list)
    )
    reference: str | None = None
    tolerance: float = Field(default=0.01, gt=0, lt=1)
    synthetic: bool = False  # whether it learnt from drawn eyes

    @model_validator(mode="after")
    def _make_sense(self) -> Self:
        if sum(getattr(self, key) is not None for key in SOURCE_KEYS) != 1:
            raise ValueError("Give exactly one of file, function and huggingface")
        if (self.architecture or self.weights or self.pooling) and not self.file:
            raise ValueError("architecture, weights and pooling go with a file of weights")
        if self.view != "crop" and (self.margin is not None or self.margin_px is not None):
            raise ValueError('A margin goes with view = "crop"')
        if self.crop_share < 1 and self.resize != "centre crop":
            raise ValueError('crop_share goes with resize = "centre crop"')
        if max(*self.mean or (0,), *self.std or (0,)) > 1.5:
            raise ValueError("mean and std are of values from 0 to 1: divide those of values up to 255 by 255")
        if self.threshold is not None and not 0 <= self.threshold <= 1 and not self.may_have_any_scale:
            raise ValueError('threshold is on the probability, from 0 to 1. For another scale, set output = "scores"')
        return self

    @property
    def may_have_any_scale(self) -> bool:
        """Whether its scores need not lie between 0 and 1."""
        return self.output == "scores" or (self.function is not None and self.output in (None, "probabilities"))

    def feeding(self) -> dict[str, Any]:
        """The keys that decide the scores, beside the model itself."""
        beside = {"name", "file", "huggingface", "segmenter", "threshold", "trained_on", "reference", "tolerance"}
        beside |= {"synthetic"}
        return self.model_dump(mode="json", exclude=beside, exclude_defaults=True)


def read_model_file(path: Path) -> ModelFile:
    if path.suffix.lower() != ".toml":
        fix = f"Draft one with: fundusgap init --model {path.name}"
        raise InputError(
            Problem(str(path), "it is no model file, which ends in .toml and says how to feed a model", fix)
        )
    findings = Findings()
    try:
        found = ModelFile.model_validate(parse_toml(path))
    except ValidationError as error:
        report_faults(error, (), path, findings)
        raise InputError(*findings.errors) from None
    if "+" in (name := found.name.strip() or path.stem):
        raise InputError(
            Problem(str(path), f"a model cannot be named {name!r}", "Leave out the +, which marks a remedy")
        )
    return ModelFile.model_validate(found.model_dump(exclude_unset=True) | {"name": name})


def as_toml(value: Any) -> str:
    single = isinstance(value, list | tuple) and len(set(value)) == 1 and not isinstance(value[0], str)
    return tomlkit.item(value[0] if single else value).as_string()
