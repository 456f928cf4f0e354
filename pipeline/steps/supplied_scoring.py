"""A user's model on photographs: its scores, and its maps by Grad-CAM or by occlusion."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from pipeline.core.arrays import Pixels
from pipeline.core.problems import InputError, Problem
from pipeline.core.threads import in_threads
from pipeline.core.vocabulary import OCCLUSION
from pipeline.imaging.regions import Region
from pipeline.imaging.windows import shrink
from pipeline.learning.predictor import Picture, Prediction
from pipeline.learning.supplied.loading import loading
from pipeline.learning.supplied.model import SuppliedModel, are_percentages
from pipeline.learning.supplied.occlusion import occlusion_map
from pipeline.learning.supplied.reading_outputs import require_probabilities
from pipeline.stats.attention import Attention, attention
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.prediction import Predictions, predict
from pipeline.steps.probes import AT_ONCE
from pipeline.store.blobs import jpeg, png
from pipeline.store.tables import Tables
from pipeline.study.photographs import Photograph

MOST_OCCLUDED = 20  # photographs of a cohort
MOST_RESCORED = 16  # photographs, to tell whether a function has changed
SHOWN_SIDE = 256

Write = Callable[[Tables], None]


@dataclass(frozen=True)
class Mapped:
    """A prediction that has a map, with the model's input and its disc as they are shown."""

    prediction: Prediction
    attention: Attention
    picture: bytes
    disc: bytes | None


def to_rescore(members: Sequence[Photograph]) -> Sequence[Photograph]:
    """The few whose fresh scores tell whether a function's cached ones still hold."""
    return members[:: max(10, len(members) // MOST_RESCORED)]


def score_and_map(
    context: RunContext,
    model: SuppliedModel,
    members: Sequence[Photograph],
    crops: Mapping[str, Crop],
    mapped: Collection[str],
    write: Write,
) -> tuple[Predictions, Tables]:
    """Score `members`, and if the model has Grad-CAM, keep the maps of those in `mapped`. Pictures go to `write`."""
    if not model.mapped:  # Bringing a disc to the model's size takes as long as the picture itself.
        without_discs = {member.id: replace(crops[member.id], disc_png=None) for member in members}
        return predict(context, model, pictures_of(members, without_discs), AT_ONCE), Tables()
    found = dict(_mapped(context, model, members, crops, lambda inputs: model.predict_pixels(inputs, with_maps=True)))
    rows = _map_rows(model, {image_id: found[image_id] for image_id in found if image_id in mapped}, write)
    return {image_id: with_map.prediction for image_id, with_map in found.items()}, rows


def map_by_occlusion(
    context: RunContext, model: SuppliedModel, members: Sequence[Photograph], crops: Mapping[str, Crop], write: Write
) -> Tables:
    """For a model without Grad-CAM. Each photograph costs fifty passes."""
    found = _mapped(context, model, members, crops, lambda inputs: [occlusion_map(model, pixels) for pixels in inputs])
    return _map_rows(model, dict(found), write)


def _mapped(
    context: RunContext,
    model: SuppliedModel,
    members: Sequence[Photograph],
    crops: Mapping[str, Crop],
    predict_with_maps: Callable[[Sequence[Pixels]], list[Prediction]],
) -> Iterator[tuple[str, Mapped]]:
    def shown(found: tuple[Region, Prediction]) -> Mapped:
        region, prediction = found
        assert prediction.map is not None
        picture, disc = jpeg(shrink(region.pixels, SHOWN_SIDE)), None if region.disc is None else png(region.disc)
        return Mapped(prediction, attention(prediction.map, region.disc), picture, disc)

    def work(chunk: Sequence[Picture]) -> list[Mapped]:
        regions = list(in_threads(model.received, chunk))
        predictions = predict_with_maps([region.pixels for region in regions])
        return list(in_threads(shown, zip(regions, predictions, strict=True)))

    def key(picture: Picture) -> object:
        return picture.digest, picture.cropped, crops[picture.id].disc_png  # Attention also depends on the disc.

    pictures = pictures_of(members, crops)
    title, at_once = (f"Running {model.name}", AT_ONCE) if model.mapped else (f"Covering tiles for {model.name}", 1)
    found = context.in_chunks(title, "maps", pictures, (model.digest, model.mapped), work, key, at_once)
    return ((picture.id, with_map) for picture, with_map in found)


def _map_rows(model: SuppliedModel, maps: Mapping[str, Mapped], write: Write) -> Tables:
    cams, inputs = [], []
    for image_id, mapped in maps.items():
        place = {"model": model.name, "image_id": image_id}
        inputs.append(place | {"picture": mapped.picture, "disc": mapped.disc})
        # Rows of an array take a sixth of the memory of lists of numbers.
        cams.append(place | {"map": list(np.asarray(mapped.prediction.map, np.float32))} | vars(mapped.attention))
    write(Tables(mapped_inputs=inputs))
    return Tables(cams=cams)


def to_occlude(context: RunContext, members: Sequence[Photograph]) -> set[str]:
    """Draw a few photographs of each cohort, taking the labels in turn, and one a patient where that leaves enough."""
    chosen: set[str] = set()
    for cohort in {member.cohort for member in members}:
        in_order = sorted((member for member in members if member.cohort == cohort), key=lambda member: member.id)
        order = np.random.default_rng(context.seed(OCCLUSION, cohort)).permutation(len(in_order))
        shuffled = [in_order[place] for place in order]
        one_of_patient = {member.patient_key: member.id for member in shuffled}
        shuffled.sort(key=lambda member: one_of_patient[member.patient_key] != member.id)
        labels = sorted({member.label for member in shuffled}, key=str)
        in_turn = zip_longest(*([member.id for member in shuffled if member.label == label] for label in labels))
        chosen.update([key for keys in in_turn for key in keys if key][:MOST_OCCLUDED])
    return chosen


def refuse_misread_outputs(model: SuppliedModel, found: Predictions) -> None:
    """Stop where real photographs contradict the kind of output, though the test patterns did not."""
    file = model.file
    if found and file.output == "probabilities" and not file.function:
        with loading(model.path):
            require_probabilities(np.array([prediction.score for prediction in found.values()]))
    if found and model.output_assumed and file.output == "logits" and model.width == 1:
        outputs = np.array([[prediction.logit] for prediction in found.values()]) * (-1 if file.invert else 1)
        if are_percentages(np.r_[outputs, model.test_outputs]):  # A sigmoid would make most of them tie at 1.
            what = f"its outputs run from {outputs.min():.3g} to {outputs.max():.3g}, which is unlike logits"
            fix = 'Set output = "scores". If they are logits, set output = "logits", without a GUESS mark'
            raise InputError(Problem(str(model.path), what, fix))
