"""What a finished run means for a new cohort: how it is cropped, and which of its patients the models have seen."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from pipeline.core.progress import Progress
from pipeline.core.threads import in_threads
from pipeline.core.vocabulary import CLASSIFICATION, TEST, TRAIN, DiscOrigin, Framing
from pipeline.imaging.vessels import LEAST_LIKENESS, Pattern, candidate_pairs, likeness, vessel_pattern
from pipeline.store.blobs import pixels_of
from pipeline.store.reader import Run
from pipeline.study.groups import Place
from pipeline.study.photographs import comparable_id
from pipeline.study.study import Study

PICTURES_AT_ONCE = 256


def crops_by_finder(run: Run) -> bool:
    """Whether the built-in finder crops a new cohort for the run.

    It does if the study asked for that, or if no segmenter crops, unless a classifier learnt from whole photographs.
    """
    if run.description.segmenter:  # It came with a validated model, whatever the settings of the profile.
        return False
    if run.description.settings.get("crop", {}).get("by") == "finder":
        return True
    if run.description.cropper or run.description.profile == "paper":
        return False
    crops = training_crops(run)
    return not ((crops["framing"] == Framing.WHOLE) & (crops["disc_origin"] == DiscOrigin.NO_SEGMENTER)).any()


def training_crops(run: Run) -> pd.DataFrame:
    """How the classifiers' training photographs were framed, by cohort."""
    rows = run.stored_models_splits().merge(run.table("crops", ["image_id", "framing", "disc_origin"]))
    return rows[(rows["task"] == CLASSIFICATION) & (rows["split"] == TRAIN)]


def patient_ids_of(run: Run) -> dict[Place, set[str]]:
    return {Place(*place): set(rows["patient"]) for place, rows in _identified(run).groupby(["cohort", "source"])}


def with_known_patients(study: Study, run: Run, progress: Progress) -> Study:
    """A patient whom the run knows keeps that run's group, and counts as seen by the models that learnt from them."""
    known = defaultdict(set)
    for image_id, old_group in (*_same_ids(study, run), *_same_vessels(study, run, progress)):
        known[study.groups[image_id]].add(old_group)
    trained = _trained_groups(run)
    seen = {
        (task, model, image_id)
        for image_id, group in study.groups.items()
        for old_group in known.get(group, ())
        for task, model in trained[old_group]
    }
    groups = {image_id: min(known.get(group, [group])) for image_id, group in study.groups.items()}
    return replace(study, groups=groups, seen=seen, vessel_patterns={})


def _identified(run: Run) -> pd.DataFrame:
    return run.table("splits").merge(run.table("images")).query("has_patient_id")


def _same_ids(study: Study, run: Run) -> Iterator[tuple[str, str]]:
    """New image ids with the run's patient groups: within a source, and in the cohorts said to share patients."""
    sharing = {name for cohort in study.file.cohorts.values() for name in cohort.shares_patients_with or ()}
    groups: dict[tuple[str | None, str], set[str]] = defaultdict(set)  # by source, or None for any, and patient id
    for row in _identified(run).itertuples():
        groups[row.source.casefold(), comparable_id(row.patient)].add(row.patient_group)
        if row.cohort in sharing:
            groups[None, comparable_id(row.patient)].add(row.patient_group)
    for photograph in study.readable_photographs:
        if photograph.patient:
            for scope in (photograph.source.casefold(), None):
                yield from ((photograph.id, group) for group in groups[scope, comparable_id(photograph.patient)])


def _same_vessels(study: Study, run: Run, progress: Progress) -> Iterator[tuple[str, str]]:
    """New image ids with the patient groups of the run's photographs that they are copies of."""
    patterns = study.vessel_patterns
    images = run.table("images")
    group_of, new_ids = dict(zip(images["image_id"], images["patient_group"], strict=True)), list(patterns)
    old: dict[str, Pattern] = {}
    starts = range(0, len(images), PICTURES_AT_ONCE)
    with progress.task("Looking for photographs that the run knows", len(starts)) as tick:
        for start in starts:
            rows = run.rows("pictures", image_id=images["image_id"][start : start + PICTURES_AT_ONCE].tolist())
            old.update(in_threads(lambda row: (row["image_id"], vessel_pattern(pixels_of(row["photograph"]))), rows))
            tick()
    everyone, old_ids = [*patterns.values(), *old.values()], list(old)
    for a, b in candidate_pairs(everyone):
        if a < len(new_ids) <= b and likeness(everyone[a], everyone[b]) >= LEAST_LIKENESS:
            yield new_ids[a], group_of[old_ids[b - len(new_ids)]]


def _trained_groups(run: Run) -> dict[str, set[tuple[str, str]]]:
    """By patient group, the tasks and models that were trained or tuned on it.

    A remedy that needs a cohort's photographs has trained on them too.
    """
    cohorts = {(row["task"], row["model"]): set(row["trained_on"]) for row in run.rows("models")}
    for row in run.rows("remedies", needs=["photographs", "labels"]):
        cohorts[CLASSIFICATION, row["model"]].add(row["target_cohort"])
    found: dict[str, set[tuple[str, str]]] = defaultdict(set)
    splits = run.stored_models_splits()
    for row in splits[splits["split"] != TEST].merge(run.table("images")).itertuples():
        found[row.patient_group] |= {key for key, used in cohorts.items() if key[0] == row.task and row.cohort in used}
    for row in run.table("seen_in_training").merge(run.table("images")).itertuples():
        found[row.patient_group].add((row.task, row.model))
    return found
