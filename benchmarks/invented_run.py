"""A complete run of any size with no network in it: scores, maps and features are drawn at random."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from pipeline.analysis.analyse import analyse
from pipeline.analysis.observations import Observations
from pipeline.analysis.shift import Features, measure_shift
from pipeline.config.settings import CropSettings, Settings, ShiftSettings
from pipeline.config.study_file import Cohort, StudyFile
from pipeline.core.arrays import Flags, Row
from pipeline.core.cache import NoCache
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import (
    CLASSIFICATION,
    GLAUCOMA,
    NORMAL,
    POOLED,
    SEGMENTATION,
    TASKS,
    TEST,
    TRAIN,
    VALIDATION,
)
from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import STUDIO, photograph
from pipeline.imaging.discs import crop_window, enclosing_circle
from pipeline.imaging.windows import cut, cut_mask
from pipeline.stats.attention import attention
from pipeline.stats.overlap import overlap
from pipeline.store.blobs import jpeg, png
from pipeline.store.tables import Tables, meta
from pipeline.store.writer import draft_run
from pipeline.study.describing import STATISTICS_LIBRARIES, describe_study, versions
from pipeline.study.groups import patient_groups
from pipeline.study.photographs import Photograph, Use, short_id
from pipeline.study.readings import Reading
from pipeline.study.study import Study

SPLIT_OF_PATIENT = (TEST, TRAIN, TEST, VALIDATION, TEST)
SPACE = "untuned:crop"


@dataclass(frozen=True)
class _Eye:
    picture: Row
    crop: Row
    disc: Flags
    outlines: list[Row]


class _WithInventedMaps(NoCache):
    """Answers for t-SNE, which takes many minutes at 50,000 photographs, with the first two features."""

    def keep(self, kind: str, inputs: Any, make: Callable[[], Any]) -> Any:
        if kind != "maps":
            return make()
        plane = inputs[0][:, :2].astype(float)
        return (plane - plane.mean(axis=0)) / np.sqrt(plane.var(axis=0, ddof=1).sum())


def publish_invented_run(
    folder: Path,
    size: int,
    seed: int = 0,
    cohorts: Sequence[str] = ("public", "clinic"),
    attribute: str = "age",
    remedied: bool = False,
) -> Path:
    """Two photographs a patient, three in five of them in test. The last cohort has three readers."""
    random = np.random.default_rng(seed)
    photographs = [_photograph(number, cohorts, attribute) for number in range(size)]
    splits = {
        Use(task, each.cohort, each.id): SPLIT_OF_PATIENT[each.row // (2 * len(cohorts)) % 5]
        for each in photographs
        for task in TASKS
    }
    readings = [
        Reading(each.id, f"reader {name}", GLAUCOMA if (each.label == GLAUCOMA) ^ (random.random() < 0.2) else NORMAL)
        for each in photographs
        for name in "ABC" * (each.cohort == cohorts[-1])
    ]
    listed = {name: Cohort(classification=["invented"], segmentation=["invented"]) for name in cohorts}
    file = StudyFile(name=folder.name, profile="invented", seed=seed, synthetic=True, cohorts=listed)
    by_id, groups = {photograph.id: photograph for photograph in photographs}, patient_groups(photographs)
    study = Study(folder, file, Settings(), by_id, list(splits), readings, groups=groups, splits=splits)
    about = describe_study(study) + meta(device="none", weights="none", versions=versions(STATISTICS_LIBRARIES))
    models = {name: [name] for name in cohorts} | {POOLED: list(cohorts)}
    design = Tables(
        models=(
            {"task": task, "model": name, "trained_on": own, "probabilities": task == CLASSIFICATION or None}
            for task in TASKS
            for name, own in models.items()
        ),
    )
    parts, vectors = [about, design], {}
    for each in photographs:
        place = cohorts.index(each.cohort)
        parts.append(_pictures(each, place))
        vectors[each.id] = (random.normal(size=8) + np.r_[5 * place, np.zeros(7)]).astype(np.float32)
        if (split := splits[Use(SEGMENTATION, each.cohort, each.id)]) != TRAIN:
            parts += [_outputs(each, model, each.cohort in own, split, random) for model, own in models.items()]
    tables, quiet = Tables.joined(parts), Progress(quiet=True)
    if remedied:
        tables += _remedy(tables, photographs, *cohorts[:2])
    observed = Observations(tables)
    features = Features({"space": SPACE, "task": CLASSIFICATION, "title": "Invented features"}, vectors)
    settings = ShiftSettings(permutations=19, most_photographs=200)
    shift = measure_shift(observed, [features], settings, seed, quiet, _WithInventedMaps(folder))
    with draft_run(folder) as draft:
        return draft.publish(Tables.joined([tables, analyse(tables, quiet), shift]))


def _remedy(tables: Tables, photographs: Sequence[Photograph], parent: str, target: str) -> Tables:
    model, lift = f"{parent}+invented", {each.id: 0.3 * (each.label == GLAUCOMA) for each in photographs}
    about = {"model": model, "parent": parent}
    rows = [row for row in tables["predictions"] if row["model"] == parent]
    judged = {"validation_auroc": 0.9, "parent_validation_auroc": 0.7, "validation_patients": 4, "recommended": True}
    draws = ({"patients": size, "draw": 0, "n_images": 2 * size, "auroc": 0.7 + size / 200} for size in (0, 10, 25))
    return Tables(
        models=[about | {"task": CLASSIFICATION, "trained_on": [parent], "probabilities": True}],
        predictions=({**row, "model": model, "score": 0.7 * row["score"] + lift[row["image_id"]]} for row in rows),
        remedies=[about | judged | {"target_cohort": target, "needs": "nothing", "description": "Invented."}],
        label_draws=({"model": parent, "target_cohort": target} | draw for draw in draws),
    )


def _photograph(number: int, cohorts: Sequence[str], attribute: str) -> Photograph:
    patient, name = number // 2, f"scans/eye_{number:05d}.jpg"
    cohort = cohorts[patient % len(cohorts)]
    each = Photograph(short_id(name), Path(), name, name, "", number, cohort, patient=f"MRN{patient:06d}")
    each.label = GLAUCOMA if patient // len(cohorts) % 2 else NORMAL
    each.width, each.height, each.attributes = STUDIO.width, STUDIO.height, {attribute: str(40 + patient * 7 % 45)}
    return each


def _pictures(each: Photograph, place: int) -> Tables:
    def own(row: Row) -> Row:
        # Bytes after a picture's end are ignored by decoders, and keep DuckDB from storing equal pictures once.
        marked = {key: value + each.id.encode() for key, value in row.items() if isinstance(value, bytes)}
        return {**row, **marked, "image_id": each.id}

    eye = _eye(each.label == GLAUCOMA)
    quality = {"image_id": each.id, "sharpness": 1 - 0.4 * place + each.row % 7 / 50}
    return Tables(pictures=[own(eye.picture)], crops=[own(eye.crop)], quality=[quality])


def _outputs(each: Photograph, model: str, trained_here: bool, split: str, random: np.random.Generator) -> Tables:
    eye, key = _eye(each.label == GLAUCOMA), {"model": model, "image_id": each.id}
    signal = (1.4 if trained_here else 0.4) * (1 if each.label == GLAUCOMA else -1)
    return Tables(
        predictions=[key | {"score": float(expit(signal + random.normal()))}],
        segmentations=[{**key, **eye.outlines[random.integers(10 if trained_here else 30)]}],
        cams=[
            key | {"map": cam.tolist()} | vars(attention(cam, eye.disc))
            for cam in random.random((int(split == TEST), 4, 4))
        ],
    )


@cache
def _eye(glaucoma: bool) -> _Eye:
    random = np.random.default_rng(0)
    shot = photograph(paint_eye(0.75 if glaucoma else 0.35, glaucoma, 0.3, random), False, STUDIO, random)
    circle = enclosing_circle(shot.disc)
    assert circle is not None
    window = crop_window(circle, CropSettings())
    disc = cut_mask(shot.disc, window, 32)
    crop = {"framing": "disc", "disc_origin": "given", "x": window.left, "y": window.top, "side": window.side}
    slipped = (np.roll(shot.disc, pixels, axis=1) for pixels in range(1, 31))
    return _Eye(
        {"photograph": jpeg(shot.pixels), "disc_mask": png(shot.disc)},
        crop | {"picture": jpeg(cut(shot.pixels, window, 256)), "disc": png(disc)},
        disc,
        [{"mask": png(mask)} | vars(overlap(shot.disc, mask)) for mask in slipped],
    )
