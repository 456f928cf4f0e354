"""Any `Predictor` on any pictures, and its predictions as rows."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pipeline.core.arrays import Flags, Floats
from pipeline.core.vocabulary import CLASSIFICATION, GLAUCOMA, TRAIN, VALIDATION
from pipeline.learning.predictor import Picture, Prediction, Predictor
from pipeline.stats.attention import attention
from pipeline.steps.context import PICTURES_AT_ONCE, RunContext
from pipeline.steps.crops import Crop
from pipeline.store.tables import Tables
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study

Predictions = dict[str, Prediction]  # by image id


def predict(
    context: RunContext, model: Predictor, pictures: Sequence[Picture], at_once: int = PICTURES_AT_ONCE
) -> Predictions:
    """The model's predictions, without the pictures that it refused."""
    inputs = type(model).__name__, model.digest
    found = context.in_chunks(f"Running {model.name}", "predictions", pictures, inputs, model.predict, at_once=at_once)
    return {picture.id: prediction for picture, prediction in found if not np.isnan(prediction.score)}


def score_rows(model: str, predictions: Predictions, members: Sequence[Photograph]) -> Tables:
    rows = [{"model": model, "image_id": member.id} for member in members]
    return Tables(
        predictions=(row | {"score": found.score} for row in rows if (found := predictions.get(row["image_id"]))),
        refusals=(row for row in rows if row["image_id"] not in predictions),
    )


def unseen_rows(study: Study, model: str, predictions: Predictions, cohorts: Sequence[str], used: list[str]) -> Tables:
    """On all of each cohort that the model used nothing of, where that is more than its test set."""
    known = {study.groups[member.id] for member in study.members(CLASSIFICATION, used, (TRAIN, VALIDATION))}
    return Tables(
        unseen_predictions=(
            {"model": model, "cohort": cohort, "image_id": member.id, "score": predictions[member.id].score}
            for cohort in cohorts
            if cohort not in used and study.members(CLASSIFICATION, [cohort], (TRAIN, VALIDATION))
            for member in study.members(CLASSIFICATION, [cohort])
            if member.id in predictions and study.groups[member.id] not in known
        )
    )


def map_rows(model: str, predictions: Predictions, members: Iterable[Photograph], crops: Mapping[str, Crop]) -> Tables:
    return Tables(
        cams=(
            {"model": model, "image_id": member.id, "map": found.tolist()}
            | vars(attention(found, crops[member.id].disc))
            for member in members
            if (found := predictions[member.id].map) is not None
        )
    )


def vectors_of(predictions: Predictions) -> dict[str, Floats]:
    return {key: prediction.features for key, prediction in predictions.items() if prediction.features is not None}


def features_of(predictions: Predictions, members: Sequence[Photograph]) -> Floats:
    vectors = vectors_of(predictions)
    return np.stack([vectors[member.id] for member in members])


def logits_of(predictions: Predictions, members: Sequence[Photograph]) -> Floats:
    return np.array([predictions[member.id].logit for member in members], float)


def glaucoma_of(members: Sequence[Photograph]) -> Flags:
    return np.array([member.label == GLAUCOMA for member in members], bool)
