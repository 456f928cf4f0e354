"""Train the classifiers, and take each one's scores, Grad-CAM maps and features."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pipeline.analysis.shift import Features
from pipeline.config.settings import Recipe
from pipeline.core.vocabulary import CLASSIFICATION, TEST, TRAIN, VALIDATION
from pipeline.learning.classifier import Crops
from pipeline.learning.models import TrainedClassifier
from pipeline.learning.predictor import Predictor, View
from pipeline.learning.trials import TrainingData
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.prediction import Predictions, glaucoma_of, map_rows, predict, score_rows, vectors_of
from pipeline.steps.training import ModelRecord, Trainer, TrainingRequest
from pipeline.store.tables import Tables
from pipeline.study.study import Study


@dataclass(frozen=True)
class Classification:
    """All but `tables` by the model's name."""

    models: dict[str, Predictor]
    records: dict[str, ModelRecord]
    recipes: dict[str, Recipe]  # those that won their searches
    predictions: dict[str, Predictions]  # on every photograph, those of training too
    tables: Tables

    @property
    def features(self) -> list[Features]:
        return [classifier_features(name, own) for name, own in self.predictions.items()]


def train_and_test_classifiers(
    context: RunContext, trainer: Trainer, study: Study, start: Path, crops: Mapping[str, Crop]
) -> Classification:
    recipe, trained_on = context.settings.classification, study.models(CLASSIFICATION)
    requests = {
        name: TrainingRequest(recipe, training_data(study, cohorts, crops, recipe.size, start), name)
        for name, cohorts in trained_on.items()
    }
    winners, tables = trainer.train(CLASSIFICATION, requests, "Training classifiers")
    models: dict[str, Predictor] = {
        name: TrainedClassifier(name, trial.weights, context.runtime) for name, trial in winners.items()
    }
    pictures = pictures_of(study.members(CLASSIFICATION), crops)
    predictions = {name: predict(context, model, pictures) for name, model in models.items()}
    held_out, tested = (study.members(CLASSIFICATION, splits=splits) for splits in ((VALIDATION, TEST), (TEST,)))
    for name, own in predictions.items():  # A score on a training photograph would mean nothing.
        tables += score_rows(name, own, held_out) + map_rows(name, own, tested, crops)
    seeds, notes = trainer.further_seeds(CLASSIFICATION, winners)
    for (name, seed), weights in seeds.items():
        found = predict(
            context, TrainedClassifier(f"{name}, seed {seed}", weights, context.runtime), pictures_of(tested, crops)
        )
        place = {"task": CLASSIFICATION, "model": name, "seed": seed}
        tables += Tables(seed_results=(place | {"image_id": key, "value": each.score} for key, each in found.items()))
    records = {
        name: ModelRecord(CLASSIFICATION, name, trial.weights, trained_on[name]) for name, trial in winners.items()
    }
    recipes = {name: trial.recipe for name, trial in winners.items()}
    return Classification(models, records, recipes, predictions, tables + notes)


def training_data(study: Study, cohorts: list[str], crops: Mapping[str, Crop], size: int, start: Path) -> TrainingData:
    def of(split: str) -> Crops:
        members = study.members(CLASSIFICATION, cohorts, (split,))
        pixels = [picture.at(View.CROP, size) for picture in pictures_of(members, crops)]
        return Crops(pixels, glaucoma_of(members), [each.source for each in members])

    return TrainingData(of(TRAIN), of(VALIDATION), start)


def classifier_features(model: str, predictions: Predictions) -> Features:
    space = {"space": f"classifier:{model}", "task": CLASSIFICATION, "model": model, "title": f"Classifier {model}"}
    return Features(space, vectors_of(predictions))
