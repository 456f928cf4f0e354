"""A cup segmenter, where cup masks exist, and the vertical cup-to-disc ratios that it measures."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit

from pipeline.arrays import Floats, Pixels
from pipeline.imaging.discs import resize_mask
from pipeline.imaging.windows import cut
from pipeline.learning.inference import outline_logits
from pipeline.learning.trials import Lessons
from pipeline.settings import SegmenterRecipe
from pipeline.stages.crop import Crop, crops_at, frame
from pipeline.stages.segment import Cropper, example
from pipeline.stages.train import Order, Trainer
from pipeline.stages.workshop import CROPS_AT_ONCE, Model, Workshop
from pipeline.store.schema import WEIGHTS
from pipeline.study.files import cup_of, disc_of, photograph_of
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study
from pipeline.vocabulary import CLASSIFICATION, CUPS, SEGMENTATION, TEST, TRAIN, VALIDATION, Framing

CUP_WEIGHTS = f"{WEIGHTS}/cups.safetensors"
FEWEST_MASKS = 4
SIDE = 96
SHARPENING = 3


def cup_examples(study: Study) -> list[Photograph]:
    """Empty where the study is to have no cup segmenter."""
    masked = [member for member in study.members(SEGMENTATION, splits=(TRAIN,)) if member.cup_mask]
    wanted = study.settings.why.cup_steps and study.models(CLASSIFICATION) and len(masked) >= FEWEST_MASKS
    return masked if wanted else []


def cup_recipe(study: Study) -> SegmenterRecipe:
    """The disc segmenter's network, which it starts from, on crops."""
    own = study.settings.segmentation
    shape = own.model_dump(include={"output_stride", "atrous_rates", "most_at_once"})
    return SegmenterRecipe(
        cups=True, size=min(SIDE, own.size), steps=study.settings.why.cup_steps, learning_rate=1.5e-3, **shape
    )


def measure_cups(
    shop: Workshop, study: Study, trainer: Trainer, cropper: Cropper | None, crops: Mapping[str, Crop]
) -> Model | None:
    members = cup_examples(study)
    if not members or not cropper:
        return None
    recipe = cup_recipe(study)

    def layers(member: Photograph) -> Pixels:
        pixels = photograph_of(member)
        masks = [resize_mask(mask, pixels.shape) for mask in (disc_of(member), cup_of(member))]
        window, _ = frame(shop, member, pixels, masks[0])
        return np.dstack(
            [cut(layer, window, recipe.size) for layer in (pixels, *(mask * np.uint8(255) for mask in masks))]
        )

    examples = [example(shop, member, (CUPS, recipe.size, shop.settings.crop), layers) for member in members]
    cohorts = [
        name
        for name in study.cohorts(SEGMENTATION)
        if any(each.cup_mask for each in study.members(SEGMENTATION, [name], (TRAIN,)))
    ]
    order = Order(recipe, Lessons(examples, [], cropper.model.weights), cohorts, CUPS)
    model = trainer.train(CUPS, {CUPS: order}, "Training the cup segmenter")[CUPS]
    shop.draft.add_file(model.weights, CUP_WEIGHTS)
    shop.results.note(cup_masks=len(members))
    unseen = held_out_from_segmenters(study)
    ratios = cup_ratios(shop, model, unseen, crops)
    shop.results.add(
        "cup_ratios", ({"image_id": each.id, "ratio": ratio} for each, ratio in zip(unseen, ratios, strict=True))
    )
    return model


def seen_by_segmenters(study: Study) -> set[str]:
    """Patient groups."""
    return {study.groups[member.id] for member in study.members(SEGMENTATION, splits=(TRAIN,))}


def held_out_from_segmenters(study: Study) -> list[Photograph]:
    """The validation and test photographs, of either task, whose patients no segmenter trained on."""
    seen = seen_by_segmenters(study)
    tasks = CLASSIFICATION, SEGMENTATION
    held_out = {each.id: each for task in tasks for each in study.members(task, splits=(VALIDATION, TEST))}
    return [each for each in held_out.values() if study.groups[each.id] not in seen]


def cup_ratios(shop: Workshop, model: Model, members: Sequence[Photograph], crops: Mapping[str, Crop]) -> Floats:
    """NaN for a photograph that could not be cropped."""

    def work(chunk: Sequence[Photograph]) -> list[float]:
        network = shop.segmenter(model)
        views = np.stack(crops_at(network.recipe.size, chunk, crops))
        return list(vertical_ratios(outline_logits(network, views, shop.compute)))

    known = shop.measured.setdefault(model.digest, {})
    new = [each for each in members if each.id not in known and crops[each.id].framing != Framing.WHOLE]
    found = shop.each(
        "Measuring cups", "cups", new, model.digest, work, lambda each: crops[each.id].identity, CROPS_AT_ONCE
    )
    known.update((member.id, ratio) for member, ratio in found)
    return np.array([known.get(member.id, np.nan) for member in members], float)


def vertical_ratios(logits: Floats) -> Floats:
    """The cup's greatest height over the disc's. Soft edges measure to less than a pixel, so ratios do not tie."""
    disc, cup = expit(SHARPENING * logits).sum(axis=2).max(axis=2).T
    return np.where(disc > 0.1 * logits.shape[2], np.minimum(cup / np.maximum(disc, 1), 1), np.nan)
