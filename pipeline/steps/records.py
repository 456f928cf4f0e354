"""What a run stores of its models, for `score` to load them again."""

import hashlib
import json
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pipeline.config.settings import SegmenterRecipe, weights_name
from pipeline.core.cache import Cache
from pipeline.core.vocabulary import BY_REGRESSION, CLASSIFICATION
from pipeline.learning.cup_measuring import CUP_SEGMENTER_FILE
from pipeline.learning.finder import FINDER_FILE
from pipeline.learning.weights import ClassifierWeights, save_head
from pipeline.remedies import Blend, Plan
from pipeline.store.schema import WEIGHTS
from pipeline.store.tables import Tables, meta
from pipeline.store.writer import Draft

FINDER_WEIGHTS = f"{WEIGHTS}/finder.safetensors"
CUP_SEGMENTER_WEIGHTS = f"{WEIGHTS}/cup_segmenter.safetensors"
SEGMENTER_WEIGHTS = f"{WEIGHTS}/segmenter.safetensors"  # that came with a user's model


@dataclass(frozen=True)
class ModelRecord:
    task: str
    name: str
    weights: Path | ClassifierWeights
    trained_on: list[str]
    kind: str
    parent: str | None = None
    blends: tuple[Blend, ...] = ()
    on_parents_scale: bool | None = None


def segmenter_kind(recipe: SegmenterRecipe) -> str:
    return "the built-in disc finder, tuned on masks" if recipe.network == "finder" else "DeepLabv3-ResNet50"


def classifier_kind(plan: Plan) -> str:
    network = weights_name(plan.weights) if plan.weights and plan.recipe.backbone else "ResNet-50"
    return f"{network}, {BY_REGRESSION}" if plan.recipe.frozen else f"{network}, trained in full"


def describe_models(
    models: Sequence[ModelRecord], others: Mapping[str, Path], cache: Cache
) -> tuple[Tables, dict[str, Path]]:
    """The models' rows, and all weights by the names that they have in a run. No backbone is stored twice."""
    rows, files = [], dict(others)

    def name_of(file: Path, if_new: str) -> str:
        name = next((name for name, other_file in files.items() if other_file == file), if_new)
        files[name] = file
        return name

    for place, model in enumerate(models):
        # The number keeps apart two cohorts whose names differ only in what a file name cannot hold.
        number = 1 + sum(earlier.task == model.task for earlier in models[:place])
        name = f"{WEIGHTS}/{model.task}-{number}-{re.sub(r'[^A-Za-z0-9]+', '_', model.name)[:120]}.safetensors"
        weights = model.weights
        if isinstance(weights, ClassifierWeights) and weights.head:
            backbone = PurePosixPath(name_of(weights.file, f"{WEIGHTS}/backbone-{number}.safetensors")).name
            files[name] = cache.place("heads", weights.head.digest, weights.recipe, backbone)
            save_head(weights, backbone, files[name])
        else:
            name = name_of(weights if isinstance(weights, Path) else weights.file, name)
        rows.append(
            {
                "task": model.task,
                "model": model.name,
                "kind": model.kind,
                "weights": name,
                "trained_on": model.trained_on,
                "probabilities": model.task == CLASSIFICATION or None,
                "parent": model.parent,
                "blends": json.dumps([vars(blend) for blend in model.blends]) if model.blends else None,
                "on_parents_scale": model.on_parents_scale,
            }
        )
    return Tables(models=rows), files


def keep_finder(draft: Draft) -> Tables:
    """A copy, so that a later cohort is cropped by the same weights, even after an upgrade."""
    return meta(finder=_kept(draft, FINDER_WEIGHTS, FINDER_FILE))


def keep_cup_segmenter(draft: Draft) -> Tables:
    """Copy the built-in cup segmenter, and the finder that places it, so that later cohorts are measured alike."""
    _kept(draft, FINDER_WEIGHTS, FINDER_FILE)
    return meta(cup_segmenter=_kept(draft, CUP_SEGMENTER_WEIGHTS, CUP_SEGMENTER_FILE))


def _kept(draft: Draft, name: str, packaged: Path) -> str:
    """Copy a file of the package into the run, unless the run has its copy already. Returns that copy's checksum."""
    (draft.folder / WEIGHTS).mkdir(exist_ok=True)
    if not (draft.folder / name).exists():
        shutil.copyfile(packaged, draft.folder / name)
    return f"sha256 {hashlib.sha256((draft.folder / name).read_bytes()).hexdigest()}"
