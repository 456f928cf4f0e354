"""The weights that trainings start from, fetched before anything is trained."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.config.settings import IMAGENET
from pipeline.core.cache import Cache, is_intact
from pipeline.core.problems import InputError, some_of
from pipeline.core.vocabulary import SEGMENTATION
from pipeline.learning.weights import (
    Pretrained,
    pretrained_deeplab,
    pretrained_resnet,
    pretrained_timm,
    save_weights,
    state_digest,
)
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
    names = study.settings.weights
    notes: list[str] = []

    def saved(pretrained: Pretrained) -> Path:
        notes.extend(filter(None, [pretrained.warning]))
        file = cache.folder / "pretrained" / f"{state_digest(pretrained.state)[:24]}.safetensors"
        if not is_intact(file):
            save_weights(pretrained.state, file)
        return file

    resnet = deeplab = pretrained_resnet(names.backbone, study.path)
    if study.models(SEGMENTATION) and names.segmenter and names.segmenter != IMAGENET:
        deeplab = pretrained_deeplab(names.segmenter, study.path)
    classifier = saved(resnet)
    segmenter = classifier if deeplab is resnet else saved(deeplab)
    about = {"weights": "; ".join(dict.fromkeys([resnet.description, deeplab.description]))}
    named, files, failed = "remedies" in study.file.settings, {}, set()
    for each in planned(study, remedies):
        if each.remedy in files or each.remedy in failed:
            continue
        try:
            other = each.plan.weights and pretrained_timm(each.plan.weights, each.plan.recipe, study.path)
        except InputError:
            if named:
                raise
            failed.add(each.remedy)
            notes.append(f"The remedy {each.remedy} is left out, because its weights could not be downloaded.")
        else:
            files[each.remedy] = saved(other) if other else classifier
            about |= {f"weights_of_{each.remedy}": other.description} if other else {}
    if named and (idle := [name for name in remedies if name not in files]):
        notes.append(
            f"No model comes of {some_of(idle)} in this study. Some remedies need a second cohort that trains, "
            "cup_ratio needs cup masks, and a frozen backbone cannot be augmented."
        )
    return StartingWeights(classifier, segmenter, files, about["weights"], not failed, meta(**about) + warnings(*notes))
