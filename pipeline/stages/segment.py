"""Train the segmenters, test each on every cohort, and pick the one that crops."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.arrays import Pixels
from pipeline.cache import digest, is_intact, load, store, write_whole
from pipeline.learning.disc_finding import find_discs
from pipeline.learning.segmenter import Example, working_layers
from pipeline.learning.trials import Lessons
from pipeline.stages.train import Order, Trainer
from pipeline.stages.workshop import Model, Workshop
from pipeline.stats.overlap import overlap
from pipeline.store.blobs import png
from pipeline.store.results import Row
from pipeline.study.files import disc_of, photograph_of
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study
from pipeline.vocabulary import SEGMENTATION, TEST, TRAIN, VALIDATION


@dataclass(frozen=True)
class Cropper:
    model: Model
    validation_iou: float


def segment(shop: Workshop, study: Study, trainer: Trainer, start: Path) -> Cropper | None:
    """Returns the segmenter with the best validation IoU, averaged over the cohorts so that each counts the same."""
    recipe = shop.settings.segmentation

    def layers(member: Photograph) -> Pixels:
        return working_layers(photograph_of(member), disc_of(member), recipe)

    def examples(cohorts: list[str], split: str) -> list[Example]:
        members = study.members(SEGMENTATION, cohorts, (split,))
        return [example(shop, member, (recipe.size, recipe.procedure), layers) for member in members]

    orders = {
        name: Order(recipe, Lessons(examples(cohorts, TRAIN), examples(cohorts, VALIDATION), start), cohorts, name)
        for name, cohorts in study.models(SEGMENTATION).items()
    }
    models = trainer.train(SEGMENTATION, orders, "Training segmenters")
    validation = [study.members(SEGMENTATION, [cohort], (VALIDATION,)) for cohort in study.cohorts(SEGMENTATION)]
    candidates = []
    for name, model in models.items():
        trainer.enrol(SEGMENTATION, model)
        rows = outline(shop, model, study.members(SEGMENTATION, splits=(VALIDATION, TEST)))
        shop.results.add("segmentations", ({"model": name, "image_id": key, **row} for key, row in rows.items()))
        means = [np.mean([rows[member.id]["iou"] for member in members]) for members in validation if members]
        candidates.append(Cropper(model, float(np.mean(means))))
    for (name, seed), model in trainer.further_seeds(SEGMENTATION, models).items():
        rows = outline(shop, model, study.members(SEGMENTATION, splits=(TEST,)))
        place = {"task": SEGMENTATION, "model": name, "seed": seed}
        shop.results.add("seed_results", (place | {"image_id": key, "value": row["iou"]} for key, row in rows.items()))
    return max(candidates, key=lambda candidate: candidate.validation_iou, default=None)


def outline(shop: Workshop, model: Model, members: Sequence[Photograph]) -> dict[str, Row]:
    """Each photograph's predicted mask and its overlap with the true one."""

    def work(chunk: Sequence[Photograph]) -> list[Row]:
        photographs = [(photograph_of(member), member.cropped) for member in chunk]
        rows: list[Row] = []
        for member, found in zip(chunk, find_discs(shop.segmenter(model), photographs, shop.compute), strict=True):
            truth = disc_of(member)
            predicted = np.zeros_like(truth) if found is None else found.mask(truth.shape)
            rows.append({"mask": png(predicted)} | vars(overlap(truth, predicted)))
        return rows

    answers = shop.each(f"Testing segmenter {model.name}", "outlines", members, model.digest, work)
    return {member.id: row for member, row in answers}


def example(shop: Workshop, member: Photograph, inputs: object, layers: Callable[[Photograph], Pixels]) -> Example:
    """Decoded once, for every model and trial.

    The file is named by its content, and trainings by its name, so they are repeated exactly when their data changes.
    """
    memo, folder = (
        shop.cache.place("example names", member.digest, member.cropped, inputs),
        shop.cache.folder / "examples",
    )
    if not is_intact(memo) or not is_intact(folder / load(memo)):
        buffer = io.BytesIO()
        np.save(buffer, layers(member))
        name = digest(buffer.getvalue())
        write_whole(folder / name, buffer.getbuffer())
        store(memo, name)
    return Example(folder / load(memo), member.cropped)
