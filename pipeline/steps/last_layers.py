"""Classifiers that share a backbone, whose features are computed once for all, and differ in their last layer."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.core.cache import is_intact
from pipeline.core.vocabulary import CLASSIFICATION, TEST, TRAIN, VALIDATION
from pipeline.learning.heads import Head
from pipeline.learning.models import Backbone, TrainedClassifier
from pipeline.learning.predictor import Picture
from pipeline.learning.weights import ClassifierWeights, save_rescaled
from pipeline.remedies import Plan
from pipeline.stats.refitting import balancing, last_layer, platt
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.prediction import Predictions, glaucoma_of, predict
from pipeline.study.study import Study

MAPS_AT_ONCE = 32


def shared_features(context: RunContext, weights: ClassifierWeights, pictures: Sequence[Picture]) -> list[Floats]:
    """The pictures' features. They are cached under the backbone, and not once more for each model on it."""
    backbone = Backbone("the backbone", replace(weights, head=None), context.runtime)
    new = backbone.unmeasured(pictures)
    remember(backbone, new, predict(context, backbone, new))
    return backbone.features(pictures)


def cells_for_maps(
    context: RunContext, study: Study, crops: Mapping[str, Crop], start: Path
) -> AbstractContextManager[None]:
    """With folds, every photograph has had its pass before the last layer that tests it is fitted."""
    recipe = context.settings.classification
    if not recipe.frozen:
        return nullcontext()
    folds = map(study.in_fold, study.fold_numbers)
    tested = pictures_of((member for fold in folds for member in fold.members(CLASSIFICATION, splits=(TEST,))), crops)
    return Backbone("", ClassifierWeights(start, recipe), context.runtime).keeping_cells(tested, context.cache.folder)


def class_activation_maps(
    context: RunContext, model: TrainedClassifier, pictures: Sequence[Picture]
) -> dict[str, Floats | None]:
    """By image id, within `cells_for_maps`."""
    work = partial(Backbone("", replace(model.weights, head=None), context.runtime).maps, model.head)
    maps = context.in_chunks(
        f"Mapping {model.name}", "activation maps", pictures, model.digest, work, at_once=MAPS_AT_ONCE
    )
    return {picture.id: activation_map for picture, activation_map in maps}


def remember(model: TrainedClassifier, pictures: Sequence[Picture], found: Predictions) -> None:
    """Predictions that came from the cache bring features that the model has not measured."""
    model.remember(pictures, [found[picture.id].features for picture in pictures])


def with_last_layer(
    context: RunContext, study: Study, crops: Mapping[str, Crop], plan: Plan, start: Path, mapped: bool = False
) -> ClassifierWeights:
    """Fitted on the training photographs, and calibrated on the validation ones."""
    backbone = ClassifierWeights(start, plan.recipe)
    train, validation = (study.members(CLASSIFICATION, list(plan.cohorts), (split,)) for split in (TRAIN, VALIDATION))
    seen, held_out = (
        np.stack(shared_features(context, backbone, pictures_of(members, crops))) for members in (train, validation)
    )
    weights = balancing(
        glaucoma_of(train), [member.source for member in train] if plan.recipe.balance_sources else None
    )
    used = Backbone("", backbone, context.runtime).class_tokens() if plan.recipe.class_tokens else slice(None)
    inputs = seen[:, used], glaucoma_of(train), weights, held_out[:, used], glaucoma_of(validation), plan.recipe.penalty
    head = Head.on_some(seen.shape[1], used, *context.cache.keep("last layers", inputs, lambda: last_layer(*inputs)))
    return replace(backbone, head=replace(head, centre=weights @ seen / len(train)) if mapped else head)


def on_the_folds_scale(
    context: RunContext, study: Study, crops: Mapping[str, Crop], plan: Plan, weights: ClassifierWeights
) -> ClassifierWeights:
    """With folds, a network that was trained in full is calibrated too, so that one threshold serves every fold."""
    if not study.folds:
        return weights
    validation = study.members(CLASSIFICATION, list(plan.cohorts), (VALIDATION,))
    model = TrainedClassifier("", weights, context.runtime)
    logits = model.logits(shared_features(context, weights, pictures_of(validation, crops)))
    slope, intercept = platt(glaucoma_of(validation), logits, balanced=True)
    if not is_intact(file := context.cache.place("calibrated", model.digest, weights.recipe, slope, intercept)):
        save_rescaled(weights, slope, intercept, file)
    return ClassifierWeights(file, weights.recipe)
