"""Train the classifiers, and take each one's scores, Grad-CAM maps and features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.arrays import Flags, Floats
from pipeline.learning.classifier import Crops
from pipeline.learning.inference import Verdicts, classify
from pipeline.learning.trials import Lessons
from pipeline.stages.crop import Crop, crops_at
from pipeline.stages.embed import add_space
from pipeline.stages.train import Order, Trainer
from pipeline.stages.workshop import CROPS_AT_ONCE, Model, Workshop
from pipeline.stats.attention import attention
from pipeline.store.results import Row
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study
from pipeline.vocabulary import CLASSIFICATION, GLAUCOMA, TEST, TRAIN, VALIDATION


@dataclass(frozen=True)
class Verdict:
    score: float
    features: Floats
    cam: Floats


def train_and_test_classifiers(
    shop: Workshop, study: Study, trainer: Trainer, start: Path, crops: Mapping[str, Crop]
) -> dict[str, Model]:
    recipe = shop.settings.classification
    orders = {
        name: Order(recipe, lessons_of(study, cohorts, crops, recipe.size, start), cohorts, name)
        for name, cohorts in study.models(CLASSIFICATION).items()
    }
    models = trainer.train(CLASSIFICATION, orders, "Training classifiers")
    members, tested = study.members(CLASSIFICATION), study.members(CLASSIFICATION, splits=(TEST,))
    for name, model in models.items():
        trainer.enrol(CLASSIFICATION, model)
        verdicts = verdicts_of(shop, model, members, crops)
        add_predictions(shop, study, name, {key: verdict.score for key, verdict in verdicts.items()})
        shop.results.add("cams", (cam_row(name, each.id, verdicts[each.id].cam, crops[each.id]) for each in tested))
        space = {"space": f"classifier:{name}", "task": CLASSIFICATION, "model": name, "title": f"Classifier {name}"}
        shop.measured[model.body] = {key: verdict.features for key, verdict in verdicts.items()}
        add_space(shop, space, shop.measured[model.body])
    for (name, seed), model in trainer.further_seeds(CLASSIFICATION, models).items():
        place = {"task": CLASSIFICATION, "model": name, "seed": seed}
        verdicts = verdicts_of(shop, model, tested, crops)
        shop.results.add(
            "seed_results", (place | {"image_id": key, "value": each.score} for key, each in verdicts.items())
        )
    return models


def lessons_of(study: Study, cohorts: list[str], crops: Mapping[str, Crop], size: int, start: Path) -> Lessons:
    def of(split: str) -> Crops:
        members = study.members(CLASSIFICATION, cohorts, (split,))
        return Crops(crops_at(size, members, crops), glaucoma_of(members), [each.source for each in members])

    return Lessons(of(TRAIN), of(VALIDATION), start)


def verdicts_of(
    shop: Workshop, model: Model, members: Sequence[Photograph], crops: Mapping[str, Crop]
) -> dict[str, Verdict]:
    def work(chunk: Sequence[Photograph]) -> list[Verdict]:
        found = classify_chunk(shop, model, chunk, crops)
        return list(map(Verdict, found.scores.tolist(), found.features, found.cams))

    title = f"Testing classifier {model.name}"
    answers = shop.each(
        title, "verdicts", members, model.digest, work, lambda each: crops[each.id].identity, CROPS_AT_ONCE
    )
    return {member.id: verdict for member, verdict in answers}


def classify_chunk(shop: Workshop, model: Model, chunk: Sequence[Photograph], crops: Mapping[str, Crop]) -> Verdicts:
    network = shop.classifier(model)
    return classify(network, np.stack(crops_at(network.recipe.size, chunk, crops)), shop.compute)


def add_predictions(shop: Workshop, study: Study, model: str, scores: Mapping[str, float]) -> None:
    """Training photographs are left out: a score on them would mean nothing."""
    held_out = study.members(CLASSIFICATION, splits=(VALIDATION, TEST))
    shop.results.add(
        "predictions", ({"model": model, "image_id": each.id, "score": scores[each.id]} for each in held_out)
    )


def cam_row(model: str, image_id: str, cam: Floats, crop: Crop) -> Row:
    return {"model": model, "image_id": image_id, "map": cam.tolist()} | vars(attention(cam, crop.disc))


def glaucoma_of(members: Sequence[Photograph]) -> Flags:
    return np.array([member.label == GLAUCOMA for member in members], bool)
