"""Every setting of a run. The defaults are the `quick` profile; docs/settings.md explains each."""

from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

WEIGHT_FILE_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")

Share = Annotated[float, Field(ge=0, le=1)]
InputSize = Annotated[int, Field(ge=64, le=1024, multiple_of=32)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Recipe(Section):
    """How one network is trained."""

    size: InputSize = 128
    steps: int = Field(ge=1)
    batch_size: int = Field(ge=2)
    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(default=1e-4, ge=0)
    standardise: bool
    colour_jitter: Share
    validation_share: float = Field(gt=0, lt=1)
    test_share: float = Field(gt=0, lt=1)

    @model_validator(mode="after")
    def _leave_some_to_train_on(self) -> Self:
        if self.validation_share + self.test_share >= 1:
            raise ValueError("validation_share and test_share must add up to less than 1")
        return self


class SegmenterRecipe(Recipe):
    steps: int = Field(default=600, ge=1)
    batch_size: int = Field(default=8, ge=2)
    learning_rate: float = Field(default=3e-3, gt=0)
    standardise: bool = False
    colour_jitter: Share = 0.8
    validation_share: float = Field(default=1 / 7, gt=0, lt=1)
    test_share: float = Field(default=2 / 7, gt=0, lt=1)
    dropout: float = Field(default=0.0, ge=0, lt=1)
    output_stride: Literal[8, 16] = 16
    atrous_rates: tuple[Annotated[int, Field(ge=1)], ...] = Field(default=(1, 2, 3), min_length=3, max_length=3)


class ClassifierRecipe(Recipe):
    steps: int = Field(default=500, ge=1)
    batch_size: int = Field(default=16, ge=2)
    learning_rate: float = Field(default=5e-3, gt=0)
    standardise: bool = True
    colour_jitter: Share = 0.3
    validation_share: float = Field(default=0.1, gt=0, lt=1)
    test_share: float = Field(default=0.2, gt=0, lt=1)


class CropSettings(Section):
    margin: float = Field(default=0.6, ge=0, le=10)
    margin_px: int | None = Field(default=None, ge=0, le=10_000)
    trusted_iou: Share = 0.8


class WeightSettings(Section):
    backbone: str = "timm/resnet50.a1_in1k"
    segmenter: str | None = None

    def shareable(self) -> Self:
        """Local files by their names alone: results hold no path of the machine that made them."""
        files = {key: name for key, name in self if name and name.lower().endswith(WEIGHT_FILE_SUFFIXES)}
        return self.model_copy(update={key: PureWindowsPath(name).name for key, name in files.items()})


class ShiftSettings(Section):
    whole_size: InputSize = 224
    perplexity: float = Field(default=30, gt=0)
    permutations: int = Field(default=199, ge=19)
    most_photographs: int = Field(default=1000, ge=10)


class Settings(Section):
    precision: Literal["auto", "float32"] = "auto"
    segmentation: SegmenterRecipe = SegmenterRecipe()
    classification: ClassifierRecipe = ClassifierRecipe()
    crop: CropSettings = CropSettings()
    weights: WeightSettings = WeightSettings()
    shift: ShiftSettings = ShiftSettings()


DEFAULT_PROFILE = "quick"
PROFILES: dict[str, dict[str, Any]] = {
    "smoke": {
        "segmentation": {"size": 64, "steps": 30},
        "classification": {"size": 64, "steps": 10},
        "shift": {"whole_size": 64, "permutations": 39},
    },
    "quick": {},
}


def resolve_settings(profile: str, overrides: dict[str, Any]) -> Settings:
    """A profile with a study file's `[settings]` laid over it, key by key."""
    merged = dict(PROFILES[profile])
    for key, value in overrides.items():
        merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
    return Settings.model_validate(merged)
