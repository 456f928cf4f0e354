"""A classifier made of a frozen backbone, whose features are computed once for all, and a fitted last layer."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pipeline.core.vocabulary import CLASSIFICATION, TRAIN, VALIDATION
from pipeline.learning.heads import Head
from pipeline.learning.models import Backbone
from pipeline.learning.weights import ClassifierWeights
from pipeline.remedies import Plan
from pipeline.stats.refitting import balancing, last_layer
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.prediction import Predictions, features_of, glaucoma_of, predict
from pipeline.study.study import Study


def frozen_features(
    context: RunContext, study: Study, crops: Mapping[str, Crop], plan: Plan, start: Path
) -> Predictions:
    """Of the plan's training and validation photographs."""
    backbone = Backbone("the frozen backbone", ClassifierWeights(start, plan.recipe), context.runtime)
    members = study.members(CLASSIFICATION, list(plan.cohorts), (TRAIN, VALIDATION))
    return predict(context, backbone, pictures_of(members, crops))


def with_last_layer(context: RunContext, study: Study, plan: Plan, start: Path, seen: Predictions) -> ClassifierWeights:
    """Fitted on the training photographs, and calibrated on the validation ones. `seen` has their features."""
    train, validation = (study.members(CLASSIFICATION, list(plan.cohorts), (each,)) for each in (TRAIN, VALIDATION))
    weights = balancing(glaucoma_of(train), [each.source for each in train] if plan.recipe.balance_sources else None)
    features = features_of(seen, train)
    inputs = features, glaucoma_of(train), weights, features_of(seen, validation), glaucoma_of(validation), plan.recipe.penalty
    head = context.cache.keep("last layers", inputs, lambda: Head(*last_layer(*inputs)))
    return ClassifierWeights(start, plan.recipe, replace(head, centre=weights @ features / len(train)))
