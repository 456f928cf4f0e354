"""Finished models on new photographs, a block at a time."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from pipeline.analysis.shift import Features
from pipeline.core.arrays import Floats, Row
from pipeline.core.screening_terms import UNGRADABLE
from pipeline.core.threads import one_ahead
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, SUSPECT
from pipeline.core.warning_kinds import Kind
from pipeline.learning.compute import Compute
from pipeline.learning.cores import on_each_core
from pipeline.learning.supplied.model import SuppliedModel
from pipeline.stats.shift import sample_patients
from pipeline.steps.classification import classifier_features
from pipeline.steps.context import RunContext
from pipeline.steps.cropping import crop, crop_warnings
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.features import untuned_features
from pipeline.steps.prediction import Predictions, map_rows, predict, score_rows
from pipeline.steps.segmentation import outline, outline_rows
from pipeline.steps.stored_run import StoredModels
from pipeline.steps.supplied import crops_for, refuse_failure_codes
from pipeline.steps.supplied_scoring import (
    map_by_occlusion,
    refuse_misread_outputs,
    score_and_map,
    to_occlude,
    to_rescore,
)
from pipeline.store.tables import Tables, warnings
from pipeline.study.files import decoded_once
from pipeline.study.photographs import Photograph
from pipeline.study.seen_in_training import Seen

PIXELS_FOR_EACH = 2**20  # photograph of a full block
WRITTEN_AT_ONCE = 128
_OPTIONAL_COLUMNS = ("eye", "visit", "stratum", "sampling_probability")  # of scores.csv


@dataclass(frozen=True)
class Scored:
    """Pixels and features are kept for a sample alone, so that memory does not grow with the cohort."""

    crops: dict[str, Crop]
    features: list[Features]
    tables: Tables


@dataclass(frozen=True)
class _Block:
    """A few photographs, each decoded only once, and what is known of them so far."""

    members: list[Photograph]
    crops: dict[str, Crop]
    rows: list[Tables]  # for the analysis
    pictures: list[Tables]  # for the draft
    predictions: dict[str, Predictions]  # by a user's model


def score_in_blocks(
    context: RunContext,
    photographs: Sequence[Photograph],
    groups: Mapping[str, str],
    models: StoredModels,
    write: Callable[[Tables], None],
) -> Scored:
    """`groups` are the patients. Each block's work is cached, so a command that was stopped goes on from there."""
    quiet, (sampled, notes) = context.quiet(), _sample(context, photographs, groups)
    occluded = to_occlude(context, photographs) if not all(model.mapped for model in models.supplied) else set()
    _note_hidden_states(quiet, models, photographs)
    crops: dict[str, Crop] = {}
    spaces: dict[str, tuple[Row, dict[str, Floats]]] = {}
    parts, unwritten = [notes], _Unwritten(models.supplied, write)
    blocks = list(_blocks(photographs, context.runtime.compute))
    with context.progress.task(f"Scoring on {context.runtime.compute}", len(blocks)) as tick:
        for block in _cropped_ahead(quiet, models, blocks):
            _run_supplied(quiet, [model for model in models.supplied if model.name not in block.predictions], block)
            with_features = _run_trained(quiet, models, block) | block.predictions
            chosen = [photograph for photograph in block.members if photograph.id in sampled]
            for space in _spaces(quiet, models, chosen, block.crops, with_features):
                _, vectors = spaces.setdefault(space.space["space"], (space.space, {}))
                vectors.update(deepcopy(space.vectors))  # Or they would hold the whole block's.
            crops |= {
                image_id: block_crop if image_id in sampled or image_id in occluded else _without_pictures(block_crop)
                for image_id, block_crop in block.crops.items()
            }
            parts += block.rows
            unwritten.add(block)
            context.runtime.measured.clear()
            tick()
        unwritten.flush()
    tables = Tables.joined([*parts, crop_warnings(context, photographs, crops, models.cropper)])
    refuse_failure_codes(models.supplied, tables)
    for model in (model for model in models.supplied if not model.mapped):
        to_map = occluded - {row["image_id"] for row in tables["refusals"] if row["model"] == model.name}
        members = [photograph for photograph in photographs if photograph.id in to_map]
        tables += map_by_occlusion(context, model, members, crops_for(context, model, members, crops), write)
    crops |= {image_id: _without_pictures(crops[image_id]) for image_id in occluded - sampled}
    return Scored(crops, [Features(*space) for space in spaces.values()], tables)


class _Unwritten:
    """The last few blocks' pictures. Each writing has a fixed cost, and one block has too few outputs to judge."""

    def __init__(self, models: Sequence[SuppliedModel], write: Callable[[Tables], None]) -> None:
        self._models, self._write, self._blocks = models, write, list[_Block]()

    def add(self, block: _Block) -> None:
        if sum(len(waiting.crops) for waiting in self._blocks) >= WRITTEN_AT_ONCE:
            self.flush()
        self._blocks.append(replace(block, members=[]))

    def flush(self) -> None:
        for model in self._models:
            refuse_misread_outputs(model, dict(ChainMap(*(block.predictions[model.name] for block in self._blocks))))
        self._write(Tables.joined(pictures for block in self._blocks for pictures in block.pictures))
        self._blocks = []


def _blocks(photographs: Sequence[Photograph], compute: Compute) -> Iterator[list[Photograph]]:
    """Each is a batch for the networks, or fewer photographs where they are large, since their pixels are held."""
    most_pixels, block, pixels = PIXELS_FOR_EACH * compute.inference_batch, list[Photograph](), 0
    for photograph in photographs:
        block.append(photograph)
        pixels += photograph.width * photograph.height
        if len(block) == compute.inference_batch or pixels >= most_pixels:
            yield block
            block, pixels = [], 0
    if block:
        yield block


def _cropped_ahead(context: RunContext, models: StoredModels, blocks: Sequence[list[Photograph]]) -> Iterator[_Block]:
    """On a processor, each core crops a block, and also scores it with the user's models that allow it."""

    def cropped(photographs: list[Photograph]) -> _Block:
        members, pictures = list(map(decoded_once, photographs)), list[Tables]()
        ids = {member.id for member in members}
        crops, measures = crop(context, members, ids, models.cropper, pictures.append, models.cups)
        block = _Block(members, crops, [measures], pictures, {})
        _run_supplied(context, [model for model in models.supplied if model.form.thread_safe], block)
        return block

    compute = context.runtime.compute
    # A Mac's GPU takes work from only one thread.
    return one_ahead(cropped, blocks) if compute.device.type == "cuda" else on_each_core(cropped, blocks, compute)


def _note_hidden_states(context: RunContext, models: StoredModels, photographs: Sequence[Photograph]) -> None:
    if functions := [model for model in models.supplied if model.form.hidden_state is None]:
        members = to_rescore(photographs[:WRITTEN_AT_ONCE])
        ids = {member.id for member in members}
        crops, _ = crop(context, members, ids, models.cropper, lambda _: None)
        for model in functions:
            model.note_hidden_state(pictures_of(members, crops_for(context, model, members, crops)))


def _run_supplied(context: RunContext, models: Sequence[SuppliedModel], block: _Block) -> None:
    for model in models:
        crops = crops_for(context, model, block.members, block.crops)
        found, maps = score_and_map(context, model, block.members, crops, crops, block.pictures.append)
        block.predictions[model.name] = found
        block.rows.extend([score_rows(model.name, found, block.members), maps])


def _run_trained(context: RunContext, models: StoredModels, block: _Block) -> dict[str, Predictions]:
    """Returns the predictions of the classifiers whose features are their own."""
    block.rows.extend(_segment(context, models, block.members))
    with_features = {}
    for name, model in (models.classifiers | models.remedied).items():
        found = predict(context, model, pictures_of(block.members, block.crops))
        block.rows.extend([score_rows(name, found, block.members), map_rows(name, found, block.members, block.crops)])
        if name in models.classifiers and not context.settings.classification.frozen:
            with_features[name] = found  # A frozen backbone's are the untuned network's.
    return with_features


def scores_table(photographs: Sequence[Photograph], scored: Scored, seen: Seen) -> pd.DataFrame:
    """A row for each photograph and model, in the columns that `evaluate` reads."""
    details = pd.DataFrame(
        {
            "image_id": photograph.id,
            "image": photograph.path,
            "cohort": photograph.cohort,
            "patient": photograph.patient,
        }
        | {"label": photograph.label or (SUSPECT if photograph.suspect else photograph.why_no_label)}
        | {"source": photograph.id_scope or photograph.given_source}
        | {name: getattr(photograph, name) for name in _OPTIONAL_COLUMNS}
        | {"disc": crop.origin.value, "gradable": _flag(photograph.gradable)}
        | {"finder_gradable": _flag(not crop.check.ungradable if crop.check else None)}
        for photograph in photographs
        for crop in [scored.crops[photograph.id]]
    )
    refused = scored.tables.frame("refusals").assign(score=UNGRADABLE)
    rows = details.merge(pd.concat([scored.tables.frame("predictions").astype(object), refused]), on="image_id")
    met = [(CLASSIFICATION, row.model, row.image_id) in seen for row in rows.itertuples()]
    columns = ["image", "cohort", "patient", "label", "model", "score", "disc", "seen_in_training", "gradable"]
    columns += ["finder_gradable", *(name for name in ("source", *_OPTIONAL_COLUMNS) if rows[name].notna().any())]
    return rows.assign(seen_in_training=met)[columns]


def _flag(value: bool | None) -> str | None:
    return None if value is None else str(value).lower()


def _sample(
    context: RunContext, photographs: Sequence[Photograph], groups: Mapping[str, str]
) -> tuple[set[str], Tables]:
    sampled, notes = set(), []
    for cohort in dict.fromkeys(photograph.cohort for photograph in photographs):
        ids = [photograph.id for photograph in photographs if photograph.cohort == cohort]
        patients = np.unique([groups[key] for key in ids], return_inverse=True)[1]
        chosen = sample_patients(patients, context.settings.shift.most_photographs, context.seed("sample", cohort))
        sampled |= set(compress(ids, chosen))
        notes += (
            [f"Shift and altered crops are measured on a random {chosen.sum():,} photographs of {cohort}."]
            if not chosen.all()
            else []
        )
    return sampled, warnings(*notes, kind=Kind.SHIFT_LIMITED)


def _spaces(
    context: RunContext,
    models: StoredModels,
    members: Sequence[Photograph],
    crops: Mapping[str, Crop],
    predictions: Mapping[str, Predictions],
) -> Iterator[Features]:
    for name, found in predictions.items():
        yield classifier_features(name, {member.id: found[member.id] for member in members if member.id in found})
    if models.untuned:
        masked = [member for member in members if member.disc_mask and models.segmenters]
        yield from untuned_features(context, models.untuned, {CLASSIFICATION: members, SEGMENTATION: masked}, crops)


def _segment(context: RunContext, models: StoredModels, block: Sequence[Photograph]) -> Iterator[Tables]:
    for name, model in models.segmenters.items():
        yield outline_rows(name, outline(context, model, [member for member in block if member.disc_mask]))


def _without_pictures(whole: Crop) -> Crop:
    return replace(whole, pixels=np.empty((0, 0, 3), np.uint8), picture=b"", disc_png=None)
