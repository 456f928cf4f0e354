"""Train the classifiers, or fit their last layers, and take each one's scores, maps and features."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.analysis.shift import Features
from pipeline.core.vocabulary import CLASSIFICATION, SPLITS, TEST, TRAIN, VALIDATION
from pipeline.learning.classifier import Crops
from pipeline.learning.models import TrainedClassifier
from pipeline.learning.predictor import View
from pipeline.learning.trials import TrainingData
from pipeline.learning.weights import classifier_weights
from pipeline.remedies import Plan
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.last_layers import frozen_features, with_last_layer
from pipeline.steps.prediction import Predictions, glaucoma_of, map_rows, predict, score_rows, vectors_of
from pipeline.steps.records import ModelRecord, classifier_kind
from pipeline.steps.remedy_plans import parent_plans
from pipeline.steps.training import Trainer, TrainingRequest
from pipeline.store.tables import Tables, meta, warnings
from pipeline.study.study import Study


@dataclass(frozen=True)
class Classification:
    """All but `tables` by the model's name."""

    models: dict[str, TrainedClassifier]
    records: dict[str, ModelRecord]
    predictions: dict[str, Predictions]  # on every photograph, those of training too
    tables: Tables

    @property
    def features(self) -> list[Features]:
        """Those of a frozen backbone are the untuned network's, and are not measured twice."""
        tuned = (name for name, model in self.models.items() if not model.recipe.frozen)
        return [classifier_features(name, self.predictions[name]) for name in tuned]


_Made = tuple[dict[str, TrainedClassifier], dict[str, Predictions], Tables]


def train_and_test_classifiers(
    context: RunContext, trainer: Trainer, study: Study, start: Path, crops: Mapping[str, Crop]
) -> Classification:
    plans = parent_plans(study)
    if context.settings.classification.frozen:
        models, predictions, tables = _fitted(context, study, plans, start, crops)
    else:
        models, predictions, tables = _trained(context, trainer, study, plans, start, crops)
    held_out, tested = (study.members(CLASSIFICATION, splits=splits) for splits in ((VALIDATION, TEST), (TEST,)))
    for name, own in predictions.items():  # A score on a training photograph would mean nothing.
        tables += score_rows(name, own, held_out) + map_rows(name, own, tested, crops)
    records = {
        name: ModelRecord(CLASSIFICATION, name, models[name].weights, list(plan.cohorts), classifier_kind(plan))
        for name, plan in plans.items()
    }
    return Classification(models, records, predictions, tables)


def _trained(
    context: RunContext,
    trainer: Trainer,
    study: Study,
    plans: Mapping[str, Plan],
    start: Path,
    crops: Mapping[str, Crop],
) -> _Made:
    def model(name: str, file: Path) -> TrainedClassifier:
        return TrainedClassifier(name, classifier_weights(file), context.runtime)

    recipe = context.settings.classification
    requests = {
        name: TrainingRequest(recipe, training_data(study, list(plan.cohorts), crops, recipe.size, start), name)
        for name, plan in plans.items()
    }
    winners, tables = trainer.train(CLASSIFICATION, requests, "Training classifiers")
    models = {name: model(name, trial.weights) for name, trial in winners.items()}
    everyone, tested = (pictures_of(study.members(CLASSIFICATION, splits=each), crops) for each in (SPLITS, (TEST,)))
    predictions = {name: predict(context, each, everyone) for name, each in models.items()}
    seeds, notes = trainer.further_seeds(CLASSIFICATION, winners)
    for (name, seed), weights in seeds.items():
        found = predict(context, model(f"{name}, seed {seed}", weights), tested)
        place = {"task": CLASSIFICATION, "model": name, "seed": seed}
        tables += Tables(seed_results=(place | {"image_id": key, "value": each.score} for key, each in found.items()))
    return models, predictions, tables + notes


def _fitted(
    context: RunContext, study: Study, plans: Mapping[str, Plan], start: Path, crops: Mapping[str, Crop]
) -> _Made:
    """All last layers are fitted first, so that one pass over the test photographs gives each its maps."""
    if not plans:
        return {}, {}, Tables()
    seen = frozen_features(context, study, crops, max(plans.values(), key=lambda plan: len(plan.cohorts)), start)
    models = {
        name: TrainedClassifier(name, with_last_layer(context, study, plan, start, seen), context.runtime)
        for name, plan in plans.items()
    }
    features = np.stack(list(vectors_of(seen).values()))
    tested = pictures_of(study.members(CLASSIFICATION, splits=(TEST,)), crops)
    predictions = {
        name: dict(zip(seen, model.from_features(features), strict=True)) | predict(context, model, tested)
        for name, model in models.items()
    }
    note = "Fitting a last layer involves no chance, so the classifiers have no further seeds."
    maps = meta(**{f"maps_of_{name}": "class activation" for name in models})
    return models, predictions, maps + (warnings(note) if context.settings.seeds > 1 else Tables())


def training_data(study: Study, cohorts: list[str], crops: Mapping[str, Crop], size: int, start: Path) -> TrainingData:
    def of(split: str) -> Crops:
        members = study.members(CLASSIFICATION, cohorts, (split,))
        pixels = [picture.at(View.CROP, size) for picture in pictures_of(members, crops)]
        return Crops(pixels, glaucoma_of(members), [each.source for each in members])

    return TrainingData(of(TRAIN), of(VALIDATION), start)


def classifier_features(model: str, predictions: Predictions) -> Features:
    space = {"space": f"classifier:{model}", "task": CLASSIFICATION, "model": model, "title": f"Classifier {model}"}
    return Features(space, vectors_of(predictions))
