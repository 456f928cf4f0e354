"""Train the segmenters, test each on every cohort, and pick the one that crops."""

from dataclasses import dataclass

import numpy as np

from pipeline.imaging.reading import read_mask, read_photograph
from pipeline.learning.disc_finding import find_disc
from pipeline.learning.networks import Segmenter
from pipeline.learning.segmenter import Example, train_segmenter
from pipeline.stages.workshop import Workshop
from pipeline.stats.overlap import overlap
from pipeline.store.blobs import png
from pipeline.study.photographs import Photograph
from pipeline.vocabulary import SEGMENTATION, TEST, TRAIN, VALIDATION


@dataclass(frozen=True)
class Cropper:
    model: str
    network: Segmenter
    validation_iou: float


def segment(shop: Workshop) -> Cropper | None:
    """Returns the segmenter with the best validation IoU, averaged over the cohorts so that each counts the same."""
    study = shop.study
    models = study.models(SEGMENTATION)
    best: Cropper | None = None
    for model, cohorts in models.items():
        recipe = study.settings.segmentation
        with shop.progress.task(f"Training segmenter {model}", recipe.steps) as tick:
            examples = [_example(member, recipe.size) for member in study.members(SEGMENTATION, cohorts, (TRAIN,))]
            seed = shop.seed(SEGMENTATION, model)
            network, history = train_segmenter(examples, recipe, shop.pretrained, shop.compute, seed, tick)
        ious = _test(shop, model, network)

        def validation_iou(among: list[str], ious: dict[str, float] = ious) -> float:
            sets = (study.members(SEGMENTATION, [cohort], (VALIDATION,)) for cohort in among)
            return float(np.mean([np.mean([ious[member.id] for member in members]) for members in sets if members]))

        shop.keep_model(SEGMENTATION, model, network, history, validation_iou(cohorts))
        candidate = Cropper(model, network, validation_iou(study.cohorts(SEGMENTATION)))
        if best is None or candidate.validation_iou > best.validation_iou:
            best = candidate
    return best


def _example(member: Photograph, size: int) -> Example:
    assert member.disc_mask is not None
    return Example.of(read_photograph(member.file), read_mask(member.disc_mask, member.file), size)


def _test(shop: Workshop, model: str, network: Segmenter) -> dict[str, float]:
    held_out = shop.study.members(SEGMENTATION, splits=(VALIDATION, TEST))
    ious = {}
    with shop.progress.task(f"Testing segmenter {model}", len(held_out)) as tick:
        for member in held_out:
            assert member.disc_mask is not None
            truth = read_mask(member.disc_mask, member.file)
            outline = find_disc(network, read_photograph(member.file), shop.compute, member.cropped)
            predicted = np.zeros_like(truth) if outline is None else outline.mask(truth.shape)
            scores = overlap(truth, predicted)
            shop.results.add(
                "segmentations", [{"model": model, "image_id": member.id, "mask": png(predicted)} | vars(scores)]
            )
            ious[member.id] = scores.iou
            tick()
    return ious
