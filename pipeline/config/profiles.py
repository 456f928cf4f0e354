"""The named sets of settings, and how a study file is laid over one."""

from collections.abc import Iterator
from typing import Any

from pipeline.config.settings import COCO, DINOV2, READ_WHEN_FROZEN, UNUSED_BY, Settings
from pipeline.core.vocabulary import CLASSIFICATION, TASKS

DEFAULT_PROFILE = "quick"  # of a study file that names none
FAST = "fast"  # of the demo, and of a study file that `init` writes

_EITHER = [False, True]
_PUBLISHED = {"procedure": "published", "colour_jitter": 0, "spoil": False, "standardise": False}
_BOTH_SEARCHES = {
    "learning_rate": [1e-2, 1e-3, 1e-4],
    "batch_size": [16, 32, 64, 128],
    "weight_decay": [0.0, 1e-5, 1e-4],
    "flips": _EITHER,
    "quarter_turns": _EITHER,
    "shifts": _EITHER,
    "grey": _EITHER,
}
_ON_PRETRAINED_FEATURES = ["regularise", "regularise+self_training", "regularise+self_training+cup_ratio"]

PROFILES: dict[str, dict[str, Any]] = {
    "smoke": {
        "segmentation": {"size": 64, "steps": 30},
        "classification": {"size": 64, "steps": 10},
        "shift": {"whole_size": 64, "permutations": 39},
        "labels": {"draws": 3},
    },
    FAST: {
        "segmentation": {"network": "finder", "steps": 60, "learning_rate": 5e-4},
        "classification": {"frozen": True, "backbone": "vit_small_patch14_dinov2", "size": 112, "penalty": 0.1},
        "crop": {"by": "finder"},
        "weights": {"backbone": DINOV2},
        "shift": {"permutations": 99},
        "remedies": ["cup_ratio", *_ON_PRETRAINED_FEATURES],
    },
    "quick": {"remedies": ["cup_ratio", *(f"dinov2+{name}" for name in _ON_PRETRAINED_FEATURES)]},
    "paper": {
        "segmentation": _PUBLISHED
        | {"size": 256, "output_stride": 8, "atrous_rates": [12, 24, 36], "dropout": 0.5}
        | {"sample": 350, "trials": 6, "epochs": 2000, "shift_px": 50, "prune_after": 100}
        | {"search": _BOTH_SEARCHES | {"standardise": _EITHER}},
        "classification": _PUBLISHED
        | {"size": 128, "sample": 361, "trials": 20, "epochs": 3000, "patience": 200, "shift_px": 12}
        | {"search": _BOTH_SEARCHES | {"clahe": _EITHER}},
        "crop": {"by": "segmenter", "margin_px": 40},
        "weights": {"segmenter": COCO},
    },
}


def resolve_settings(profile: str, overrides: dict[str, Any]) -> Settings:
    """A profile with a study file's `[settings]` laid over it, key by key."""
    return Settings.model_validate(_laid_over(PROFILES[profile], overrides))


def idle_keys(settings: Settings, overrides: dict[str, Any]) -> Iterator[str]:
    """The keys that a study file sets, but that its procedure never reads."""
    for task in TASKS:
        unused = UNUSED_BY[getattr(settings, task).procedure]
        yield from (f"settings.{task}.{key}" for key in overrides.get(task, {}) if key in unused)


def keys_of_training(settings: Settings, overrides: dict[str, Any]) -> list[str]:
    """The keys of training that a study file sets for a classifier whose backbone is frozen, and so is not trained."""
    given = overrides.get(CLASSIFICATION, {}) if settings.classification.frozen else {}
    return [f"settings.{CLASSIFICATION}.{key}" for key in given if key not in READ_WHEN_FROZEN]


def _laid_over(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    if "search" in base:  # A value that the study file fixes is no longer searched.
        merged["search"] = {key: values for key, values in base["search"].items() if key not in overrides}
    if "margin" in overrides:
        merged.pop("margin_px", None)
    for key, value in overrides.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _laid_over(merged[key], value) if both_tables else value
    return merged
