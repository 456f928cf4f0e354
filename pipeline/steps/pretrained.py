"""The weights that trainings start from, fetched before anything is trained."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.settings import IMAGENET, ClassifierRecipe, WeightSettings
from pipeline.core.cache import Cache, is_intact
from pipeline.core.problems import InputError, some_of
from pipeline.core.vocabulary import SEGMENTATION
from pipeline.core.warning_kinds import Kind
from pipeline.learning.finder import FINDER, FINDER_FILE
from pipeline.learning.pretrained import Pretrained, pretrained_deeplab, pretrained_resnet, pretrained_timm
from pipeline.learning.weights import load_state, save_weights, state_digest
from pipeline.remedies.planning import Remedies
from pipeline.steps.remedy_plans import planned
from pipeline.store.tables import Tables, meta, warnings
from pipeline.study.study import Study


@dataclass(frozen=True)
class StartingWeights:
    classifier: Path
    segmenter: Path
    remedies: dict[str, Path]  # One whose weights could not be had is missing.
    description: str
    complete: bool
    tables: Tables


def fetch_weights(study: Study, remedies: Remedies, cache: Cache) -> StartingWeights:
    """A remedy that the study file names must run; one of the profile's may be left out."""
    names, recipe = study.settings.weights, study.settings.classification
    notes: list[str] = []
    untested: list[str] = []

    def saved(pretrained: Pretrained) -> Path:
        notes.extend(filter(None, [pretrained.warning]))
        file = cache.folder / "pretrained" / f"{state_digest(pretrained.state)[:24]}.safetensors"
        if not is_intact(file):
            save_weights(pretrained.state, file)
        return file

    fetched: dict[tuple[str, str | None, int], tuple[Path, str]] = {}

    def backbone(name: str, recipe: ClassifierRecipe) -> tuple[Path, str]:
        """The backbone's file and its description."""
        key = name, recipe.backbone, recipe.size if recipe.backbone else 0
        if key not in fetched:
            found = (
                pretrained_timm(name, recipe, study.path) if recipe.backbone else pretrained_resnet(name, study.path)
            )
            fetched[key] = saved(found), found.description
        return fetched[key]

    def for_segmenters() -> tuple[Path, str]:
        if study.settings.segmentation.network == "finder":
            found = Pretrained(
                load_state(FINDER_FILE), FINDER, hashlib.sha256(FINDER_FILE.read_bytes()).hexdigest(), {}
            )
        elif names.segmenter and names.segmenter != IMAGENET:
            found = pretrained_deeplab(names.segmenter, study.path)
        else:
            return backbone(WeightSettings().backbone if recipe.backbone else names.backbone, ClassifierRecipe())
        return saved(found), found.description

    classifier, description = backbone(names.backbone, recipe)
    segmenter, other = for_segmenters() if study.models(SEGMENTATION) else (classifier, description)
    weights = "; ".join(dict.fromkeys([description, other]))
    remedy_weights = {}
    named, files, failed = "remedies" in study.file.settings, {}, set()
    for remedy_plan in planned(study, remedies):
        if remedy_plan.remedy in files or remedy_plan.remedy in failed:
            continue
        try:
            file, other = backbone(remedy_plan.plan.weights or names.backbone, remedy_plan.plan.recipe)
        except InputError:
            if named:
                raise
            failed.add(remedy_plan.remedy)
            untested.append(
                f"The remedy {remedy_plan.remedy} is left out, because its weights could not be downloaded."
            )
        else:
            files[remedy_plan.remedy] = file
            if other != description:
                remedy_weights[remedy_plan.remedy] = other
    if named and (idle := [name for name in remedies if name not in files]):
        untested.append(
            f"No model comes of {some_of(idle)} in this study. Some remedies need a second cohort that trains, "
            "some a network that trains in full, and some one that does not."
        )
    tables = meta(weights=weights, remedy_weights=remedy_weights) + warnings(*notes, kind=Kind.SETTING_UNUSED)
    tables += warnings(*untested, kind=Kind.REMEDY_NOT_TESTED)
    return StartingWeights(classifier, segmenter, files, weights, not failed, tables)
