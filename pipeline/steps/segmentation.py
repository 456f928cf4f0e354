"""Train the segmenters, test each on every cohort, and pick the one that crops."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.config.settings import CropSettings
from pipeline.core.arrays import Pixels, Row
from pipeline.core.cache import Cache, digest, is_intact, load, store, write_whole
from pipeline.core.threads import in_threads
from pipeline.core.vocabulary import SEGMENTATION, TEST, TRAIN, VALIDATION
from pipeline.imaging.discs import resize_mask
from pipeline.imaging.windows import cut, cut_mask
from pipeline.learning.disc_finding import Outline
from pipeline.learning.models import DiscSegmenter
from pipeline.learning.segmenter import Example, working_layers
from pipeline.learning.trials import TrainingData
from pipeline.stats.overlap import overlap
from pipeline.steps.context import RunContext
from pipeline.steps.crops import frame
from pipeline.steps.records import ModelRecord, segmenter_kind
from pipeline.steps.training import Trainer, TrainingRequest
from pipeline.store.blobs import png
from pipeline.store.tables import Tables, meta
from pipeline.study.files import disc_of, photograph_of
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study


@dataclass(frozen=True)
class Cropper:
    """The segmenter that crops, with its IoU on validation. The built-in finder is judged disc by disc alone."""

    model: DiscSegmenter
    whole_iou: float = 1
    crop_iou: float = 1

    def iou(self, cropped: bool) -> float:
        return self.crop_iou if cropped else self.whole_iou

    def is_trusted(self, cropped: bool, settings: CropSettings) -> bool:
        """Whether its discs on such photographs are good enough to judge attention by, and to blank out."""
        return self.iou(cropped) >= settings.trusted_iou


@dataclass(frozen=True)
class Segmentation:
    records: list[ModelRecord]
    cropper: Cropper | None  # None where the built-in finder crops, or nothing does
    tables: Tables


def train_and_test_segmenters(context: RunContext, trainer: Trainer, study: Study, start: Path) -> Segmentation:
    """The best has the highest validation IoU, averaged over the cohorts so that each counts the same."""
    recipe, trained_on = context.settings.segmentation, study.models(SEGMENTATION)
    if not trained_on:
        return Segmentation([], None, Tables())

    def layers(member: Photograph) -> Pixels:
        return working_layers(photograph_of(member), disc_of(member), recipe)

    learnt = study.members(SEGMENTATION, splits=(TRAIN, VALIDATION))
    built = in_threads(lambda member: example(context.cache, member, (recipe.size, recipe.procedure), layers), learnt)
    kept = {member.id: member_example for member, member_example in zip(learnt, built, strict=True)}

    def examples(cohorts: list[str], split: str) -> list[Example]:
        members = study.members(SEGMENTATION, cohorts, (split,))
        return [kept[member.id] for member in members]

    requests = {
        name: TrainingRequest(
            recipe, TrainingData(examples(cohorts, TRAIN), examples(cohorts, VALIDATION), start), name
        )
        for name, cohorts in trained_on.items()
    }
    winners, tables = trainer.train(SEGMENTATION, requests, "Training segmenters")
    models = [DiscSegmenter(name, trial.weights, context.runtime) for name, trial in winners.items()]
    validation = [study.members(SEGMENTATION, [cohort], (VALIDATION,)) for cohort in study.cohorts(SEGMENTATION)]
    ious = []
    for model in models:
        rows = outline(context, model, study.members(SEGMENTATION, splits=(VALIDATION, TEST)))
        tables += outline_rows(model.name, rows)
        ious.append(
            float(
                np.mean(
                    [
                        np.mean([rows[member.id]["iou"] for member in cohort_members])
                        for cohort_members in validation
                        if cohort_members
                    ]
                )
            )
        )
    seeds, notes = trainer.further_seeds(SEGMENTATION, winners)
    for (name, seed), weights in seeds.items():
        model = DiscSegmenter(f"{name}, seed {seed}", weights, context.runtime)
        rows = outline(context, model, study.members(SEGMENTATION, splits=(TEST,)))
        place = {"task": SEGMENTATION, "model": name, "seed": seed}
        tables += Tables(seed_results=(place | {"image_id": key, "value": row["iou"]} for key, row in rows.items()))
    best = models[int(np.argmax(ious))]
    cropper, checks = (None, Tables()) if study.crops_by_finder else _tested_on_crops(context, study, best, max(ious))
    kind = segmenter_kind(recipe)
    records = [ModelRecord(SEGMENTATION, model.name, model.weights, trained_on[model.name], kind) for model in models]
    return Segmentation(records, cropper, tables + notes + checks)


def outline(context: RunContext, model: DiscSegmenter, members: Sequence[Photograph]) -> dict[str, Row]:
    """Each photograph's predicted mask and its overlap with the true one."""

    def work(chunk: Sequence[Photograph]) -> list[Row]:
        photographs = list(in_threads(lambda member: (photograph_of(member), member.cropped), chunk))
        return list(in_threads(compared, zip(chunk, model.outline(photographs, careful=True), strict=True)))

    def compared(outlined: tuple[Photograph, Outline | None]) -> Row:
        truth, found = disc_of(outlined[0]), outlined[1]
        predicted = np.zeros_like(truth) if found is None else found.mask(truth.shape)
        return {"mask": png(predicted)} | vars(overlap(truth, predicted))

    answers = context.in_chunks(
        f"Testing segmenter {model.name}", "outlines", members, model.digest, work, side_by_side=True
    )
    return {member.id: row for member, row in answers}


def outline_rows(model: str, outlines: dict[str, Row]) -> Tables:
    return Tables(segmentations=({"model": model, "image_id": key, **row} for key, row in outlines.items()))


def _tested_on_crops(
    context: RunContext, study: Study, model: DiscSegmenter, whole_iou: float
) -> tuple[Cropper, Tables]:
    """Crop by the true mask, and hand the segmenter that crop alone, as if it had arrived so.

    Validation photographs decide whether to trust it there. The test photographs' crops are only reported.
    """

    def work(chunk: Sequence[Photograph]) -> list[float]:
        views, truths = [], []
        for member in chunk:
            pixels = photograph_of(member)
            mask = resize_mask(disc_of(member), pixels.shape)
            window, _ = frame(member, pixels, mask, context.settings.crop)
            views.append((cut(pixels, window, window.side), True))
            truths.append(cut_mask(mask, window, window.side))
        pairs = zip(truths, model.outline(views, careful=False), strict=True)
        return [overlap(truth, found.mask(truth.shape)).iou if found else 0.0 for truth, found in pairs]

    held_out, inputs = study.members(SEGMENTATION, splits=(VALIDATION, TEST)), (model.digest, context.settings.crop)
    ious = {
        member.id: iou for member, iou in context.in_chunks("Testing on crops", "crop checks", held_out, inputs, work)
    }
    crop_iou = float(np.mean([ious[member.id] for member in study.members(SEGMENTATION, splits=(VALIDATION,))]))
    checks = Tables(crop_checks=({"model": model.name, "image_id": key, "iou": iou} for key, iou in ious.items()))
    meta_rows = meta(cropper=model.name, cropper_validation_iou=whole_iou, cropper_crop_iou=crop_iou)
    return Cropper(model, whole_iou, crop_iou), checks + meta_rows


def example(cache: Cache, member: Photograph, inputs: object, layers: Callable[[Photograph], Pixels]) -> Example:
    """Decoded once, for every model and trial.

    The file is named by its content, and trainings by its name, so they are repeated exactly when their data changes.
    """
    memo, folder = (
        cache.place("example names", member.digest, member.cropped, inputs),
        cache.folder / "examples",
    )
    if not is_intact(memo) or not is_intact(folder / load(memo)):
        buffer = io.BytesIO()
        np.save(buffer, layers(member))
        name = digest(buffer.getvalue())
        write_whole(folder / name, buffer.getbuffer())
        store(memo, name)
    return Example(folder / load(memo), member.cropped)
