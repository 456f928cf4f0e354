"""Every setting of a run. The defaults are the `quick` profile; docs/settings.md explains each."""

from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

WEIGHT_FILE_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
COCO = "coco"
IMAGENET = "imagenet"
DINOV2 = "facebook/dinov2-small"
MOST_FOLDS = 20
CUP_STEPS = "cup_steps"

Share = Annotated[float, Field(ge=0, le=1)]
InputSize = Annotated[int, Field(ge=64, le=1024, multiple_of=32)]

# What a procedure never reads, and what no single training does.
UNUSED_BY = {
    "quick": {"epochs", "patience", "flips", "quarter_turns", "shifts", "shift_px", "pruning", "prune_after"},
    "published": {"steps", "myopia"},
}
READ_WHEN_FROZEN = {"frozen", "backbone", "size", "standardise", "grey", "clahe", "even_colour", "balance_sources"}
READ_WHEN_FROZEN |= {"penalty", "class_tokens", "sample", "validation_share", "test_share"}
_NEVER_SEARCHED = {"procedure", "size", "epochs", "backbone", "frozen", "cups", "network"}
_BEYOND_ONE_TRAINING = {"validation_share", "test_share", "sample", "trials", "search", "pruning", "prune_after"}


class Section(BaseModel):
    # Defaults are validated too, or 1 and 1.0 would hash differently in the cache.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    def changed(self, **values: Any) -> Self:
        return self.model_validate(self.model_dump() | values)


class Recipe(Section):
    """How one network is trained, on which photographs, and what is searched."""

    procedure: Literal["quick", "published"] = "quick"
    size: InputSize = 128
    batch_size: int = Field(ge=2)
    most_at_once: int | None = Field(default=None, ge=3)  # so that no part of a batch is one picture
    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(default=1e-4, ge=0)
    standardise: bool
    grey: bool = False
    colour_jitter: Share
    spoil: bool

    steps: int = Field(ge=1)

    epochs: int = Field(default=100, ge=1)
    patience: int = Field(default=0, ge=0)
    flips: bool = False
    quarter_turns: bool = False
    shifts: bool = False
    shift_px: int = Field(default=12, ge=0, le=1024)

    sample: int = Field(default=0, ge=0)
    validation_share: float = Field(gt=0, lt=1)
    test_share: float = Field(gt=0, lt=1)

    trials: int = Field(default=1, ge=1, le=1000)
    search: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    pruning: bool = False
    prune_after: int = Field(default=25, ge=1)

    @property
    def published(self) -> bool:
        return self.procedure == "published"

    @property
    def at_once(self) -> int:
        return min(self.batch_size, self.most_at_once or self.batch_size)

    def of_one_training(self) -> dict[str, Any]:
        return self.model_dump(exclude=UNUSED_BY[self.procedure] | _BEYOND_ONE_TRAINING)

    @model_validator(mode="after")
    def _leave_some_to_train_on(self) -> Self:
        if self.validation_share + self.test_share >= 1:
            raise ValueError("validation_share and test_share must add up to less than 1")
        return self

    @model_validator(mode="after")
    def _search_only_what_training_reads(self) -> Self:
        for key, values in self.search.items():
            if key not in self.of_one_training() or key in _NEVER_SEARCHED:
                raise ValueError(f"The search cannot vary {key}: remove it from search")
            for value in values:
                try:
                    self.changed(search={}, **{key: value})
                except ValidationError as error:
                    raise ValueError(f"The search has {key} = {value!r}: {error.errors()[0]['msg']}") from None
        return self


class SegmenterRecipe(Recipe):
    network: Literal["deeplab", "finder"] = "deeplab"
    myopia: Share = 0.2
    steps: int = Field(default=600, ge=1)
    batch_size: int = Field(default=8, ge=2)
    learning_rate: float = Field(default=3e-3, gt=0)
    standardise: bool = False
    colour_jitter: Share = 0.8
    spoil: bool = True
    validation_share: float = Field(default=1 / 7, gt=0, lt=1)
    test_share: float = Field(default=2 / 7, gt=0, lt=1)
    dropout: float = Field(default=0.0, ge=0, lt=1)
    output_stride: Literal[8, 16] = 16
    atrous_rates: tuple[Annotated[int, Field(ge=1)], ...] = Field(default=(1, 2, 3), min_length=3, max_length=3)
    cups: bool = False  # whether a second output is the cup, as in the cup segmenter's file


class ClassifierRecipe(Recipe):
    size: int = Field(default=128, ge=64, le=1024)
    steps: int = Field(default=500, ge=1)
    batch_size: int = Field(default=16, ge=2)
    learning_rate: float = Field(default=5e-3, gt=0)
    standardise: bool = True
    colour_jitter: Share = 0.3
    spoil: bool = False
    validation_share: float = Field(default=0.1, gt=0, lt=1)
    test_share: float = Field(default=0.2, gt=0, lt=1)
    clahe: bool = False
    even_colour: bool = False
    balance_sources: bool = False
    backbone: str | None = None  # timm's name for a network in place of ResNet-50
    frozen: bool = False  # only the last layer is fitted
    penalty: float = Field(default=2.5, gt=0)  # on that layer's weights, for each feature
    class_tokens: bool = False  # whether that layer reads only those of a vision transformer
    head_boost: float = Field(default=1, gt=0)
    gradient_limit: float | None = Field(default=None, gt=0)


class CropSettings(Section):
    by: Literal["auto", "finder", "segmenter"] = "auto"
    margin: float = Field(default=0.6, ge=0, le=10)
    margin_px: int | None = Field(default=None, ge=0, le=10_000)
    trusted_iou: Share = 0.8


class WeightSettings(Section):
    backbone: str = "timm/resnet50.a1_in1k"
    segmenter: str | None = None


class ShiftSettings(Section):
    whole_size: InputSize = 224
    perplexity: float = Field(default=30, gt=0)
    permutations: int = Field(default=199, ge=19)
    most_photographs: int = Field(default=1000, ge=10)


class WhySettings(Section):
    most_photographs: int = Field(default=300, ge=10)

    @model_validator(mode="before")
    @classmethod
    def _pass_over_cup_steps(cls, given: Any) -> Any:
        """Study files and runs of earlier releases name it. They trained a cup segmenter, which is now built in."""
        return {key: given[key] for key in given if key != CUP_STEPS} if isinstance(given, dict) else given


class LabelSettings(Section):
    patients: tuple[Annotated[int, Field(ge=2)], ...] = (10, 25, 50, 100)
    draws: int = Field(default=10, ge=2, le=1000)


class Settings(Section):
    precision: Literal["auto", "float32"] = "auto"
    compile: bool = False
    checkpoint_seconds: float = Field(default=120, ge=0)
    seeds: int = Field(default=1, ge=1, le=100)
    folds: int = Field(default=1, ge=1, le=MOST_FOLDS)
    segmenters: Literal["all", "pooled"] = "all"
    segmentation: SegmenterRecipe = SegmenterRecipe()
    classification: ClassifierRecipe = ClassifierRecipe()
    crop: CropSettings = CropSettings()
    weights: WeightSettings = WeightSettings()
    shift: ShiftSettings = ShiftSettings()
    why: WhySettings = WhySettings()
    remedies: tuple[str, ...] = ()
    remedy: dict[str, dict[str, Any]] = Field(default_factory=dict)
    labels: LabelSettings = LabelSettings()

    @model_validator(mode="after")
    def _keep_the_published_networks(self) -> Self:
        if (self.classification.backbone and not self.classification.frozen) or self.segmentation.cups:
            raise ValueError("To train another backbone is a remedy, and the cup segmenter is built in")
        if self.classification.size % 32 and not self.classification.backbone:
            raise ValueError("classification.size should be a multiple of 32")
        return self

    def shareable(self) -> Self:
        """Local files by their names alone: results hold no path of the machine that made them."""

        def scrubbed(section: dict[str, Any]) -> dict[str, Any]:
            return {key: weights_name(value) if isinstance(value, str) else value for key, value in section.items()}

        remedy_options = {name: scrubbed(options) for name, options in self.remedy.items()}
        return self.changed(weights=scrubbed(self.weights.model_dump()), remedy=remedy_options)


@dataclass(frozen=True)
class Hardware:
    """Where a run works. The command says so, and not the study file."""

    device: str = "auto"
    ray: str | None = None
    trials_at_once: int = 1


def is_weights_file(name: str) -> bool:
    return name.lower().endswith(WEIGHT_FILE_SUFFIXES)


def weights_name(name: str) -> str:
    return PureWindowsPath(name).name if is_weights_file(name) else name
