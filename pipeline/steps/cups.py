"""A cup segmenter, where cup masks exist, and the vertical cup-to-disc ratios that it measures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.config.settings import SegmenterRecipe
from pipeline.core.arrays import Pixels
from pipeline.core.vocabulary import CLASSIFICATION, CUPS, SEGMENTATION, TEST, TRAIN, VALIDATION
from pipeline.imaging.discs import resize_mask
from pipeline.imaging.windows import cut
from pipeline.learning.models import CupSegmenter, DiscSegmenter
from pipeline.learning.predictor import Picture
from pipeline.learning.trials import TrainingData
from pipeline.steps.context import PICTURES_AT_ONCE, RunContext
from pipeline.steps.crops import Crop, frame, pictures_of
from pipeline.steps.segmentation import example
from pipeline.steps.training import Trainer, TrainingRequest
from pipeline.store.tables import Tables, meta
from pipeline.study.files import cup_of, disc_of, photograph_of
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study

FEWEST_MASKS = 4
SIDE = 96


@dataclass(frozen=True)
class Cups:
    model: CupSegmenter | None
    trained_on: list[str]
    tables: Tables


def cup_examples(study: Study) -> list[Photograph]:
    """Empty where the study is to have no cup segmenter."""
    masked = [member for member in study.members(SEGMENTATION, splits=(TRAIN,)) if member.cup_mask]
    wanted = study.settings.why.cup_steps and study.models(CLASSIFICATION) and len(masked) >= FEWEST_MASKS
    return masked if wanted else []


def cup_recipe(study: Study) -> SegmenterRecipe:
    """The disc segmenter's network, which it starts from, on crops."""
    settings = study.settings.segmentation
    shape = settings.model_dump(include={"output_stride", "atrous_rates", "most_at_once", "network"})
    return SegmenterRecipe(
        cups=True, size=min(SIDE, settings.size), steps=study.settings.why.cup_steps, learning_rate=1.5e-3, **shape
    )


def measure_cups(
    context: RunContext, trainer: Trainer, study: Study, segmenter: DiscSegmenter | None, crops: Mapping[str, Crop]
) -> Cups:
    members = cup_examples(study)
    if not members or not segmenter:
        return Cups(None, [], Tables())
    recipe = cup_recipe(study)

    def layers(member: Photograph) -> Pixels:
        pixels = photograph_of(member)
        masks = [resize_mask(mask, pixels.shape) for mask in (disc_of(member), cup_of(member))]
        window, _ = frame(member, pixels, masks[0], study.settings.crop)
        return np.dstack(
            [cut(layer, window, recipe.size) for layer in (pixels, *(mask * np.uint8(255) for mask in masks))]
        )

    examples = [example(context.cache, member, (CUPS, recipe.size, study.settings.crop), layers) for member in members]
    cohorts = [
        name
        for name in study.cohorts(SEGMENTATION)
        if any(member.cup_mask for member in study.members(SEGMENTATION, [name], (TRAIN,)))
    ]
    request = TrainingRequest(recipe, TrainingData(examples, [], segmenter.weights), CUPS)
    winners, trials = trainer.train(CUPS, {CUPS: request}, "Training the cup segmenter")
    model = CupSegmenter(CUPS, winners[CUPS].weights, context.runtime)
    ratios = cup_ratio_rows(context, model, pictures_of(held_out_from_segmenters(study), crops))
    return Cups(model, cohorts, trials + meta(cup_masks=len(members)) + ratios)


def seen_by_segmenters(study: Study) -> set[str]:
    """Patient groups."""
    return {study.groups[member.id] for member in study.members(SEGMENTATION, splits=(TRAIN,))}


def held_out_from_segmenters(study: Study) -> list[Photograph]:
    """The validation and test photographs, of either task, whose patients no segmenter trained on."""
    seen = seen_by_segmenters(study)
    tasks = CLASSIFICATION, SEGMENTATION
    held_out = {member.id: member for task in tasks for member in study.members(task, splits=(VALIDATION, TEST))}
    return [member for member in held_out.values() if study.groups[member.id] not in seen]


def cup_ratio_rows(context: RunContext, model: CupSegmenter, pictures: Sequence[Picture]) -> Tables:
    def work(chunk: Sequence[Picture]) -> list[float]:
        return list(model.ratios(chunk))

    found = context.in_chunks("Measuring cups", "cups", pictures, model.digest, work, at_once=PICTURES_AT_ONCE)
    ratios = {picture.id: ratio for picture, ratio in found}
    return Tables(cup_ratios=({"image_id": picture.id, "ratio": ratios[picture.id]} for picture in pictures))
