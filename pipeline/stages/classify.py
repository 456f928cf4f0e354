"""Train the classifiers, and take each one's scores, Grad-CAM maps and features."""

from collections.abc import Mapping, Sequence

import numpy as np

from pipeline.arrays import Flags, Floats, Pixels
from pipeline.learning.classifier import train_classifier
from pipeline.learning.inference import BATCH_SIZE, classify
from pipeline.learning.networks import Classifier
from pipeline.stages.crop import Crop
from pipeline.stages.embed import add_space, batches
from pipeline.stages.workshop import Workshop
from pipeline.stats.attention import attention
from pipeline.stats.auroc import auroc
from pipeline.study.photographs import Photograph
from pipeline.vocabulary import CLASSIFICATION, GLAUCOMA, TEST, TRAIN, VALIDATION


def train_and_test_classifiers(shop: Workshop, crops: Mapping[str, Crop]) -> None:
    study, recipe = shop.study, shop.study.settings.classification
    for model, cohorts in study.models(CLASSIFICATION).items():
        training = study.members(CLASSIFICATION, cohorts, (TRAIN,))
        with shop.progress.task(f"Training classifier {model}", recipe.steps) as tick:
            pixels, seed = _pixels(training, crops), shop.seed(CLASSIFICATION, model)
            network, history = train_classifier(
                pixels, _glaucoma(training), recipe, shop.pretrained, shop.compute, seed, tick
            )
        scores = _test(shop, model, network, crops)
        validation = study.members(CLASSIFICATION, cohorts, (VALIDATION,))
        own_scores = np.array([scores[member.id] for member in validation])
        validation_auroc = auroc(_glaucoma(validation), own_scores, np.arange(len(validation))).value
        shop.keep_model(CLASSIFICATION, model, network, history, validation_auroc)


def _test(shop: Workshop, model: str, network: Classifier, crops: Mapping[str, Crop]) -> dict[str, float]:
    """Training photographs give features only: a score on them would mean nothing."""
    members = shop.study.members(CLASSIFICATION)
    tested = {member.id for member in shop.study.members(CLASSIFICATION, splits=(TEST,))}
    held_out = tested | {member.id for member in shop.study.members(CLASSIFICATION, splits=(VALIDATION,))}
    scores: dict[str, float] = {}
    features: list[Floats] = []
    for batch in batches(shop, f"Testing classifier {model}", members, BATCH_SIZE):
        verdicts = classify(network, _pixels(batch, crops), shop.compute)
        features.append(verdicts.features)
        for member, score, cam in zip(batch, verdicts.scores, verdicts.cams, strict=True):
            if member.id in held_out:
                scores[member.id] = float(score)
            if member.id in tested:
                measures = vars(attention(cam, crops[member.id].disc))
                shop.results.add("cams", [{"model": model, "image_id": member.id, "map": cam.tolist()} | measures])
    shop.results.add(
        "predictions", ({"model": model, "image_id": key, "score": score} for key, score in scores.items())
    )
    space = {"space": f"classifier:{model}", "task": CLASSIFICATION, "model": model, "title": f"Classifier {model}"}
    add_space(shop, space, members, np.concatenate(features))
    return scores


def _pixels(members: Sequence[Photograph], crops: Mapping[str, Crop]) -> Pixels:
    return np.stack([crops[member.id].pixels for member in members])


def _glaucoma(members: Sequence[Photograph]) -> Flags:
    return np.array([member.label == GLAUCOMA for member in members])
