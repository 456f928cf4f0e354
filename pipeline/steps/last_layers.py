"""Classifiers that share a backbone, whose features are computed once for all, and differ in their last layer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.core.cache import is_intact
from pipeline.core.vocabulary import CLASSIFICATION, TRAIN, VALIDATION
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


def shared_features(context: RunContext, weights: ClassifierWeights, pictures: Sequence[Picture]) -> list[Floats]:
    """The pictures' features. They are cached under the backbone, and not once more for each model on it."""
    backbone = Backbone("the backbone", replace(weights, head=None), context.runtime)
    new = backbone.unmeasured(pictures)
    remember(backbone, new, predict(context, backbone, new))
    return backbone.features(pictures)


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
