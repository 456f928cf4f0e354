"""Finished models on new photographs, a block at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from pipeline.analysis.shift import Features
from pipeline.core.screening_terms import UNGRADABLE
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, SUSPECT
from pipeline.core.warning_kinds import Kind
from pipeline.stats.shift import sample_patients
from pipeline.steps.classification import classifier_features
from pipeline.steps.context import RunContext
from pipeline.steps.cropping import crop, crop_warnings
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.features import untuned_features
from pipeline.steps.prediction import Predictions, map_rows, predict, score_rows
from pipeline.steps.segmentation import outline, outline_rows
from pipeline.steps.stored_run import StoredModels
from pipeline.steps.supplied import refuse_failure_codes, score_and_map, to_occlude
from pipeline.store.tables import Tables, warnings
from pipeline.study.photographs import Photograph
from pipeline.study.seen_in_training import Seen

BLOCK = 128
_OPTIONAL_COLUMNS = ("eye", "visit", "stratum", "sampling_probability")  # of scores.csv


@dataclass(frozen=True)
class Scored:
    """Pixels and features are kept for a sample alone, so that memory does not grow with the cohort."""

    crops: dict[str, Crop]
    features: list[Features]
    tables: Tables


def score_in_blocks(
    context: RunContext,
    photographs: Sequence[Photograph],
    groups: Mapping[str, str],
    models: StoredModels,
    write: Callable[[Tables], None],
) -> Scored:
    """`groups` are the patients."""
    quiet, (sampled, notes) = context.quiet(), _sample(context, photographs, groups)
    occluded, starts = to_occlude(context, photographs), range(0, len(photographs), BLOCK)
    crops: dict[str, Crop] = {}
    spaces: list[Features] = []
    parts = [notes]
    with context.progress.task(f"Scoring on {context.runtime.compute}", len(starts)) as tick:
        for block in (photographs[start : start + BLOCK] for start in starts):
            ids = {photograph.id for photograph in block}
            block_crops, measures = crop(quiet, block, ids, models.cropper, write, models.cups)
            parts += [measures, *_segment(quiet, models, block)]
            with_features: dict[str, Predictions] = {}
            for name, model in (models.classifiers | models.remedied).items():
                found = predict(quiet, model, pictures_of(block, block_crops))
                parts += [score_rows(name, found, block), map_rows(name, found, block, block_crops)]
                if name in models.classifiers and not context.settings.classification.frozen:
                    with_features[name] = found  # A frozen backbone's are the untuned network's.
            for supplied_model in models.supplied:
                with_features[supplied_model.name], rows = score_and_map(
                    quiet, supplied_model, block, block_crops, block_crops, occluded, write
                )
                parts.append(rows)
            chosen = [photograph for photograph in block if photograph.id in sampled]
            spaces += deepcopy(
                list(_spaces(quiet, models, chosen, block_crops, with_features))
            )  # Or they would hold the block's.
            crops |= {
                key: block_crop if key in sampled else _without_pictures(block_crop)
                for key, block_crop in block_crops.items()
            }
            context.runtime.measured.clear()
            tick()
    parts.append(crop_warnings(context, photographs, crops, models.cropper))
    features: dict[str, Features] = {}
    for part in spaces:
        name = part.space["space"]
        features[name] = Features(part.space, {**features.get(name, part).vectors, **part.vectors})
    tables = Tables.joined(parts)
    refuse_failure_codes(models.supplied, tables)
    return Scored(crops, list(features.values()), tables)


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
