"""Train the classifiers, or fit their last layers, and take each one's scores, maps and features."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pipeline.analysis.shift import Features
from pipeline.core.vocabulary import CLASSIFICATION, TEST, TRAIN, VALIDATION
from pipeline.core.warning_kinds import Kind
from pipeline.learning.classifier import Crops
from pipeline.learning.models import TrainedClassifier
from pipeline.learning.predictor import View
from pipeline.learning.trials import TrainingData
from pipeline.learning.weights import ClassifierWeights, classifier_weights
from pipeline.remedies import Plan
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.last_layers import (
    class_activation_maps,
    on_the_folds_scale,
    remember,
    shared_features,
    with_last_layer,
)
from pipeline.steps.prediction import Predictions, glaucoma_of, map_rows, predict, vectors_of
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
        """The tuned classifiers' features. Those of a frozen backbone are the untuned network's, and are not measured
        twice.
        """
        tuned = (name for name, model in self.models.items() if not model.recipe.frozen)
        return [classifier_features(name, self.predictions[name]) for name in tuned]


_Made = tuple[dict[str, TrainedClassifier], dict[str, Predictions], Tables]


def train_and_test_classifiers(
    context: RunContext,
    trainer: Trainer,
    study: Study,
    start: Path,
    crops: Mapping[str, Crop],
    stored: bool,
    mapped: bool,
) -> Classification:
    """Only models that are to be `stored` get further seeds. `mapped` ones need `cells_for_maps` around the call."""
    plans = parent_plans(study)
    if context.settings.classification.frozen:
        models, predictions, tables = _fitted(context, study, plans, start, crops, mapped)
    else:
        models, predictions, tables = _trained(context, trainer, study, plans, start, crops, stored)
    tested = study.members(CLASSIFICATION, splits=(TEST,)) if mapped else []
    tables = Tables.joined(
        [tables, *(map_rows(name, by_image, tested, crops) for name, by_image in predictions.items())]
    )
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
    stored: bool,
) -> _Made:
    recipe = context.settings.classification
    requests = {
        name: TrainingRequest(recipe, training_data(study, list(plan.cohorts), crops, recipe.size, start), name)
        for name, plan in plans.items()
    }
    winners, tables = trainer.train(CLASSIFICATION, requests, "Training classifiers")
    everyone = pictures_of(study.members(CLASSIFICATION), crops)
    tested = pictures_of(study.members(CLASSIFICATION, splits=(TEST,)), crops)
    models, predictions = {}, {}
    for name, trial in winners.items():
        weights = on_the_folds_scale(context, study, crops, plans[name], classifier_weights(trial.weights))
        models[name] = TrainedClassifier(name, weights, context.runtime)
        predictions[name] = predict(context, models[name], everyone)
        remember(models[name], everyone, predictions[name])
    seeds, notes = trainer.further_seeds(CLASSIFICATION, winners if stored else {})
    for (name, seed), file in seeds.items():
        model = TrainedClassifier(f"{name}, seed {seed}", classifier_weights(file), context.runtime)
        place, found = {"task": CLASSIFICATION, "model": name, "seed": seed}, predict(context, model, tested)
        tables += Tables(
            seed_results=(place | {"image_id": key, "value": prediction.score} for key, prediction in found.items())
        )
    return models, predictions, tables + notes


def _fitted(
    context: RunContext, study: Study, plans: Mapping[str, Plan], start: Path, crops: Mapping[str, Crop], mapped: bool
) -> _Made:
    """One pass of the backbone serves every last layer and its maps."""
    everyone = pictures_of(study.members(CLASSIFICATION), crops) if plans else []
    tested = pictures_of(study.members(CLASSIFICATION, splits=(TEST,)), crops) if mapped else []
    features = shared_features(context, ClassifierWeights(start, context.settings.classification), everyone)
    models, predictions = {}, {}
    for name, plan in plans.items():
        weights = with_last_layer(context, study, crops, plan, start, mapped)
        model = models[name] = TrainedClassifier(name, weights, context.runtime)
        maps = class_activation_maps(context.quiet(), model, tested)
        found = model.from_features(features, [maps.get(picture.id) for picture in everyone])
        predictions[name] = {picture.id: prediction for picture, prediction in zip(everyone, found, strict=True)}
    note = "These classifiers are logistic regressions, which involve no chance, so they have no further seeds."
    tables = meta(map_methods=dict.fromkeys(models, "class activation"))
    if plans and context.settings.seeds > 1:
        tables += warnings(note, kind=Kind.SETTING_UNUSED)
    return models, predictions, tables


def training_data(study: Study, cohorts: list[str], crops: Mapping[str, Crop], size: int, start: Path) -> TrainingData:
    def of(split: str) -> Crops:
        members = study.members(CLASSIFICATION, cohorts, (split,))
        pixels = [picture.at(View.CROP, size) for picture in pictures_of(members, crops)]
        return Crops(pixels, glaucoma_of(members), [member.source for member in members])

    return TrainingData(of(TRAIN), of(VALIDATION), start)


def classifier_features(model: str, predictions: Predictions) -> Features:
    space = {"space": f"classifier:{model}", "task": CLASSIFICATION, "model": model, "title": f"Classifier {model}"}
    return Features(space, vectors_of(predictions))
