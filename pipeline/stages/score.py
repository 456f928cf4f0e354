"""A finished run's models on a new cohort, a block of photographs at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from pipeline.arrays import Floats
from pipeline.cache import NoCache
from pipeline.learning.compute import choose_compute
from pipeline.problems import Notice
from pipeline.progress import Progress
from pipeline.settings import Settings
from pipeline.spreadsheets import as_csv
from pipeline.stages.classify import cam_row, verdicts_of
from pipeline.stages.crop import Crop, crop_and_store, disc_origins, trust, warn_of_lost_discs
from pipeline.stages.cups import cup_ratios
from pipeline.stages.describe import describe_copies, describe_photographs
from pipeline.stages.embed import add_space, untuned_features
from pipeline.stages.finished_run import Models, stored_vectors, take_up, untuned_weights
from pipeline.stages.measure import measure
from pipeline.stages.scoring import logits_of
from pipeline.stages.segment import outline
from pipeline.stages.shift import measure_shift
from pipeline.stages.why.explain import explain
from pipeline.stages.why.probe import probe, probe_cropping
from pipeline.stages.workshop import Workshop
from pipeline.stats.shift import sample_patients
from pipeline.store.reader import Run
from pipeline.store.results import Results
from pipeline.store.schema import SCORES
from pipeline.store.writer import draft_run
from pipeline.study.newcomer import Newcomer
from pipeline.study.photographs import Photograph, Use
from pipeline.vocabulary import CLASSIFICATION, SEGMENTATION, TEST, DiscOrigin

BLOCK = 128
MOST_LOADED = 12


@dataclass
class Kept:
    """Pictures and features are kept for a sample alone, so that memory does not grow with the cohort."""

    sample: set[str]
    crops: dict[str, Crop] = field(default_factory=dict)
    features: dict[str, dict[str, Floats]] = field(default_factory=dict)  # by model
    outlines: dict[str, Crop] = field(default_factory=dict)  # every crop, without its pictures


def score_cohort(
    run: Run, newcomer: Newcomer, warnings: list[Notice], out: Path, device: str, progress: Progress
) -> Path:
    settings, models, results = Settings.model_validate_json(run.meta["settings"]), Models.of(run), Results()
    compute = choose_compute(device, settings.precision)
    with draft_run(out) as draft:
        shop = Workshop(settings, int(run.meta["seed"]), compute, NoCache(out), draft, results, progress)
        old_crops = take_up(shop, run)
        results.add("warnings", map(vars, warnings))
        results.note(scored_from=run.meta["run"], **{f"scored_{newcomer.name}_on": compute})
        if newcomer.file.synthetic:
            results.note(synthetic="true")
        _describe(newcomer, models, results)
        with progress.stage("Scores"):
            kept = _stream(shop, newcomer, models)
        with progress.stage("Features"):
            _add_spaces(shop, run, newcomer, models, kept)
        with progress.stage("Statistics"):
            measure(results, progress)
        with progress.stage("Why"):
            probe(shop, models.classifiers, old_crops | kept.crops)
            _probe_cropping(shop, newcomer, models)
            explain(results, disc_origins(old_crops | kept.outlines))
        with progress.stage("Shift"):
            measure_shift(results, settings.shift, shop.study_seed, progress, shop.cache)
        results.add("timings", ({"stage": name, "seconds": took} for name, took in progress.stage_seconds.items()))
        if models.classifiers:
            (draft.folder / SCORES).write_bytes(
                as_csv(_table(newcomer, results, kept), results.meta["synthetic"] == "true")
            )
        return draft.publish(results)


def _describe(newcomer: Newcomer, models: Models, results: Results) -> None:
    """Every photograph is of the classification task, even with no classifier, since that is what gets its features."""
    name, photographs = newcomer.name, newcomer.photographs
    uses = [Use(CLASSIFICATION, name, each.id) for each in photographs]
    uses += [Use(SEGMENTATION, name, each.id) for each in photographs if each.disc_mask and models.segmenters]
    from_readers = newcomer.file.cohorts[name].labels_from_readers
    results.add("cohorts", [{"cohort": name, "test_only": True, "labels_from_readers": from_readers}])
    describe_copies(newcomer.copies, results)
    describe_photographs(photographs, newcomer.groups, dict.fromkeys(uses, TEST), newcomer.readings, results)


def _stream(shop: Workshop, newcomer: Newcomer, models: Models) -> Kept:
    photographs, progress = newcomer.photographs, shop.progress
    patients = np.unique([newcomer.groups[each.id] for each in photographs], return_inverse=True)[1]
    chosen = sample_patients(patients, shop.settings.shift.most_photographs, shop.seed("sample", newcomer.name))
    kept = Kept({each.id for each, taken in zip(photographs, chosen, strict=True) if taken})
    if not chosen.all():
        shop.results.warn(
            f"Shift and altered crops are measured on a random {chosen.sum():,} photographs of {newcomer.name}."
        )
    trusted, starts = trust(shop, photographs), range(0, len(photographs), BLOCK)
    shop.progress, shop.most_loaded = Progress(quiet=True), MOST_LOADED
    with progress.task(f"Scoring {newcomer.name} on {shop.compute}", len(starts)) as tick:
        for start in starts:
            block = photographs[start : start + BLOCK]
            found = crop_and_store(shop, block, {each.id for each in block}, models.cropper, trusted)
            crops = {member.id: crop for member, crop in found}
            _score_block(shop, newcomer, models, block, crops, kept)
            kept.crops |= {key: crop for key, crop in crops.items() if key in kept.sample}
            nothing = np.empty((0, 0, 3), np.uint8)
            kept.outlines |= {
                key: replace(crop, pixels=nothing, picture=b"", disc_png=None) for key, crop in crops.items()
            }
            shop.measured.clear()
            tick()
    shop.progress = progress
    warn_of_lost_discs(shop, (each for each in photographs if kept.outlines[each.id].origin == DiscOrigin.NOT_FOUND))
    return kept


def _score_block(
    shop: Workshop, newcomer: Newcomer, models: Models, block: Sequence[Photograph], crops: dict[str, Crop], kept: Kept
) -> None:
    results = shop.results
    for name, model in models.segmenters.items():
        rows = outline(shop, model, [each for each in block if each.disc_mask])
        results.add("segmentations", ({"model": name, "image_id": key, **row} for key, row in rows.items()))
    for name, model in models.classifiers.items():
        verdicts = verdicts_of(shop, model, block, crops)
        results.add(
            "predictions", ({"model": name, "image_id": key, "score": each.score} for key, each in verdicts.items())
        )
        results.add("cams", (cam_row(name, key, each.cam, crops[key]) for key, each in verdicts.items()))
        shop.measured[model.body] = {key: each.features for key, each in verdicts.items()}
        kept.features.setdefault(name, {}).update(
            {key: each.features.copy() for key, each in verdicts.items() if key in kept.sample}
        )
    for name, model in models.remedied.items():
        scores = zip(block, expit(logits_of(shop, model, block, crops, models.cups)).tolist(), strict=True)
        results.add("predictions", ({"model": name, "image_id": each.id, "score": score} for each, score in scores))
    if models.cups:
        unseen = _unseen_by_segmenters(newcomer, block)
        ratios = zip(unseen, cup_ratios(shop, models.cups, unseen, crops).tolist(), strict=True)
        results.add("cup_ratios", ({"image_id": each.id, "ratio": ratio} for each, ratio in ratios))


def _add_spaces(shop: Workshop, run: Run, newcomer: Newcomer, models: Models, kept: Kept) -> None:
    """Each t-SNE map is drawn anew, since it must be one joint map."""
    sample = [each for each in newcomer.photographs if each.id in kept.sample]
    members = {CLASSIFICATION: sample, SEGMENTATION: [each for each in sample if each.disc_mask and models.segmenters]}
    weights = untuned_weights(shop)
    untuned = list(untuned_features(shop, weights, members, kept.crops)) if weights else []
    spaces = {row["space"]: row for row in [*(space for space, _ in untuned), *run.rows("spaces")]}
    new = {space["space"]: vectors for space, vectors in untuned}
    for name, space in spaces.items():
        add_space(
            shop, space, {**stored_vectors(run, name), **new.get(name, kept.features.get(space.get("model") or "", {}))}
        )


def _probe_cropping(shop: Workshop, newcomer: Newcomer, models: Models) -> None:
    if models.cropper and models.classifiers:
        masked = [each for each in _unseen_by_segmenters(newcomer, newcomer.photographs) if each.disc_mask]
        trained = {
            name: {each.id for each in masked if (CLASSIFICATION, name) in newcomer.trained_by[each.id]}
            for name in models.classifiers
        }
        probe_cropping(shop, models.classifiers, models.cropper, masked, trained)


def _unseen_by_segmenters(newcomer: Newcomer, photographs: Sequence[Photograph]) -> list[Photograph]:
    return [each for each in photographs if all(task != SEGMENTATION for task, _ in newcomer.trained_by[each.id])]


def _table(newcomer: Newcomer, results: Results, kept: Kept) -> pd.DataFrame:
    """A row for each photograph and model, in the columns that `evaluate` reads."""
    about = pd.DataFrame(
        {"image_id": each.id, "image": each.path, "cohort": newcomer.name, "patient": each.patient, "label": each.label}
        | {"disc": kept.outlines[each.id].origin.value}
        for each in newcomer.photographs
    )
    rows = about.merge(results.table("predictions"), on="image_id")
    met = [(CLASSIFICATION, row.model) in newcomer.trained_by[row.image_id] for row in rows.itertuples()]
    return rows.assign(seen_in_training=met)[
        ["image", "cohort", "patient", "label", "model", "score", "disc", "seen_in_training"]
    ]
