"""A finished run's models on a new cohort, a block of photographs at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from pipeline.analysis.shift import Features
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION
from pipeline.stats.shift import sample_patients
from pipeline.steps.classification import classifier_features
from pipeline.steps.context import RunContext
from pipeline.steps.cropping import crop, crop_warnings
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.cups import cup_ratio_rows
from pipeline.steps.features import untuned_features
from pipeline.steps.prediction import Predictions, map_rows, predict, score_rows
from pipeline.steps.segmentation import outline, outline_rows
from pipeline.steps.stored_run import StoredModels
from pipeline.store.tables import Tables, warnings
from pipeline.study.external_cohort import ExternalCohort
from pipeline.study.photographs import Photograph

BLOCK = 128


@dataclass(frozen=True)
class Scored:
    """Pixels and features are kept for a sample alone, so that memory does not grow with the cohort."""

    crops: dict[str, Crop]
    features: list[Features]
    tables: Tables


def score_in_blocks(
    context: RunContext, external: ExternalCohort, models: StoredModels, write: Callable[[Tables], None]
) -> Scored:
    photographs, quiet = external.photographs, context.quiet()
    sample, notes = _sample(context, external)
    sampled, starts = {each.id for each in sample}, range(0, len(photographs), BLOCK)
    crops: dict[str, Crop] = {}
    frozen = context.settings.classification.frozen  # Its features are the untuned network's.
    kept: dict[str, Predictions] = {} if frozen else {name: {} for name in models.classifiers}
    untuned: list[Features] = []
    parts = [notes]
    with context.progress.task(f"Scoring {external.name} on {context.runtime.compute}", len(starts)) as tick:
        for block in (photographs[start : start + BLOCK] for start in starts):
            own, quality = crop(quiet, block, {each.id for each in block}, models.cropper, write)
            parts += [quality, *_segment(quiet, external, models, block, own)]
            for name, model in (models.classifiers | models.remedied).items():
                found = predict(quiet, model, pictures_of(block, own))
                parts += [score_rows(name, found, block), map_rows(name, found, block, own)]
                if name in kept:  # Copied, or each would hold its whole block's features in memory.
                    kept[name] |= {key: deepcopy(found[key]) for key in sampled & found.keys()}
            if models.untuned:
                chosen = [each for each in block if each.id in sampled]
                masked = [each for each in chosen if each.disc_mask and models.segmenters]
                members = {CLASSIFICATION: chosen, SEGMENTATION: masked}
                untuned += deepcopy(list(untuned_features(quiet, models.untuned, members, own)))
            crops |= {key: each if key in sampled else _without_pictures(each) for key, each in own.items()}
            context.runtime.measured.clear()
            tick()
    parts.append(crop_warnings(context, photographs, crops, models.cropper))
    features = [classifier_features(name, own) for name, own in kept.items()]
    for name, space in {each.space["space"]: each.space for each in untuned}.items():
        own_parts = (each.vectors for each in untuned if each.space["space"] == name)
        features.append(Features(space, {key: row for part in own_parts for key, row in part.items()}))
    if not models.untuned:
        parts.append(
            warnings("The run holds no untuned weights, so shift is measured only in its classifiers' features.")
        )
    return Scored(crops, features, Tables.joined(parts))


def scores_table(external: ExternalCohort, scored: Scored) -> pd.DataFrame:
    """A row for each photograph and model, in the columns that `evaluate` reads."""
    about = pd.DataFrame(
        {"image_id": each.id, "image": each.path, "cohort": external.name, "patient": each.patient, "label": each.label}
        | {"disc": crop.origin.value, "gradable": crop.check and str(not crop.check.ungradable).lower()}
        for each in external.photographs
        for crop in [scored.crops[each.id]]
    )
    rows = about.merge(scored.tables.frame("predictions"), on="image_id")
    met = [external.classifier_trained_on(row.model, row.image_id) for row in rows.itertuples()]
    columns = ["image", "cohort", "patient", "label", "model", "score", "disc", "seen_in_training", "gradable"]
    return rows.assign(seen_in_training=met)[columns]


def _sample(context: RunContext, external: ExternalCohort) -> tuple[list[Photograph], Tables]:
    patients = np.unique([external.groups[each.id] for each in external.photographs], return_inverse=True)[1]
    chosen = sample_patients(patients, context.settings.shift.most_photographs, context.seed("sample", external.name))
    note = f"Shift and altered crops are measured on a random {chosen.sum():,} photographs of {external.name}."
    return list(compress(external.photographs, chosen)), Tables() if chosen.all() else warnings(note)


def _segment(
    context: RunContext,
    external: ExternalCohort,
    models: StoredModels,
    block: Sequence[Photograph],
    crops: Mapping[str, Crop],
) -> Iterator[Tables]:
    for name, model in models.segmenters.items():
        yield outline_rows(name, outline(context, model, [each for each in block if each.disc_mask]))
    if models.cups:
        yield cup_ratio_rows(context, models.cups, pictures_of(external.unseen_by_segmenters(block), crops))


def _without_pictures(whole: Crop) -> Crop:
    return replace(whole, pixels=np.empty((0, 0, 3), np.uint8), picture=b"", disc_png=None)
