"""Run the classifiers again on altered crops."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from pipeline.arrays import Pixels
from pipeline.imaging.discs import enclosing_circle
from pipeline.imaging.quality import SIDE, blanked, blurred, colour_statistics, measure_quality, relit
from pipeline.learning.inference import classify
from pipeline.stages.crop import Crop, crops_of
from pipeline.stages.cups import held_out_from_segmenters
from pipeline.stages.why.evidence import BLANKED, COLOUR_ALONE, PREDICTED_DISC, TRUE_DISC, UNCHANGED, Evidence, Gap
from pipeline.stages.workshop import Model, Workshop
from pipeline.stats.auroc import has_both
from pipeline.stats.refitting import balancing, ridge_logistic
from pipeline.stats.shift import sample_patients
from pipeline.store.blobs import png
from pipeline.study.files import disc_of, photograph_of
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study
from pipeline.vocabulary import CLASSIFICATION, TRAIN, Cause, Framing

BLANKED_RADII = 1.15
BLUR_SIGMAS = np.geomspace(0.3, 8, 16)
BLUR_SAMPLE = 24

Change = Callable[[Pixels], Pixels]


def probed_photographs(shop: Workshop, evidence: Evidence, cohort: str, crops: Mapping[str, Crop]) -> list[str]:
    rows = evidence.tested(cohort).dropna(subset="label")
    rows = rows[
        [
            key in crops and crops[key].pixels.size > 0 and crops[key].framing != Framing.WHOLE
            for key in rows["image_id"]
        ]
    ]
    if rows.empty:
        return []
    kept = sample_patients(
        rows["patient_code"].to_numpy(), shop.settings.why.most_photographs, shop.seed("why", cohort)
    )
    return rows["image_id"][kept].tolist()


def probe(shop: Workshop, models: Mapping[str, Model], crops: Mapping[str, Crop]) -> None:
    """The crops that it uses are stored without loss, so that `score` can alter them to match a later cohort."""
    evidence = Evidence(shop.results)
    chosen = {
        row["cohort"]: probed_photographs(shop, evidence, row["cohort"], crops) for row in shop.results.rows["cohorts"]
    }
    ids = sorted({key for own in chosen.values() for key in own})
    shop.draft.add({"probed_crops": ({"image_id": key, "picture": png(crops[key].pixels)} for key in ids)})
    names = list(dict.fromkeys(gap.model for gap in evidence.gaps))
    if not names:
        return
    with shop.progress.task("Trying altered crops", len(names)) as tick:
        for name in names:
            _probe_model(shop, evidence, models[name], crops, chosen)
            tick()


def probe_study_cropping(shop: Workshop, study: Study, models: Mapping[str, Model], cropper: Model) -> None:
    members = [each for each in held_out_from_segmenters(study) if each.disc_mask]
    trained = {}
    for name, model in models.items():
        groups = {study.groups[each.id] for each in study.members(CLASSIFICATION, model.trained_on, (TRAIN,))}
        trained[name] = {each.id for each in members if study.groups[each.id] in groups}
    probe_cropping(shop, models, cropper, members, trained)


def probe_cropping(
    shop: Workshop,
    models: Mapping[str, Model],
    cropper: Model,
    members: Sequence[Photograph],
    trained: Mapping[str, set[str]],
) -> None:
    """`members` have masks, and the cropper has not trained on them. `trained` has those that each model has."""

    def both_crops(chunk: Sequence[Photograph]) -> list[tuple[Pixels, Pixels]]:
        pixels = {member.id: photograph_of(member) for member in chunk}
        true, predicted = (
            crops_of(shop, chunk, pixels, given, cropper) for given in ({each.id: disc_of(each) for each in chunk}, {})
        )
        return [(true[member.id].pixels, predicted[member.id].pixels) for member in chunk]

    whole = sorted((member for member in members if not member.cropped), key=lambda member: member.id)
    by_cohort = [[each for each in whole if each.cohort == cohort] for cohort in {each.cohort for each in whole}]
    sample = [each for own in by_cohort for each in own[: shop.settings.why.most_photographs]]
    inputs = cropper.digest, shop.settings.crop, shop.settings.classification.size
    pairs = {each.id: pair for each, pair in shop.each("Cropping both ways", "both crops", sample, inputs, both_crops)}
    for name, model in models.items():
        ids = [key for key in pairs if key not in trained[name]]
        for side, kind in enumerate((TRUE_DISC, PREDICTED_DISC)):
            _add_scores(shop, model, kind, None, ids, [pairs[key][side] for key in ids])


def _probe_model(
    shop: Workshop, evidence: Evidence, model: Model, crops: Mapping[str, Crop], chosen: Mapping[str, list[str]]
) -> None:
    """`chosen` has each cohort's photographs to try."""
    gaps = [gap for gap in evidence.gaps if gap.model == model.name]
    ids = sorted({key for gap in gaps for cohort in (gap.own, gap.other) for key in chosen[cohort]})
    without = {key: pixels for key in ids if (pixels := without_disc(crops[key])) is not None}
    _add_scores(shop, model, BLANKED, None, list(without), list(without.values()))
    _add_colour_scores(shop, evidence.photographs, model, ids, crops)
    changes = [
        (gap, cause, change)
        for gap in gaps
        if chosen[gap.own]
        for cause, change in _changes(evidence, gap, chosen[gap.own], crops).items()
    ]
    altered = sorted({key for gap, _, _ in changes for key in chosen[gap.own]})
    _add_scores(shop, model, UNCHANGED, None, altered, [crops[key].pixels for key in altered])
    for gap, cause, change in changes:
        # Only the labelled test photographs of the model's own cohort, made like the other's.
        _add_scores(
            shop,
            model,
            f"{cause} of {gap.own}",
            gap.other,
            chosen[gap.own],
            [change(crops[key].pixels) for key in chosen[gap.own]],
        )


def _changes(evidence: Evidence, gap: Gap, ids: list[str], crops: Mapping[str, Crop]) -> dict[Cause, Change]:
    """For each way in which the cohorts clearly differ, what moves the one's median to the other's."""
    causes = Cause.SHARPNESS, Cause.EXPOSURE, Cause.CONTRAST, Cause.COLOUR
    found = {
        each.measure: each
        for cause in causes
        if evidence.differs(gap, cause)
        for each in evidence.contrasts(gap, cause)
    }
    changes: dict[Cause, Change] = {}
    if (sharpness := found.get("sharpness")) and sharpness.other < sharpness.own:  # Nothing can be sharpened.
        sample = [crops[key].shown(SIDE) for key in ids[:BLUR_SAMPLE]]
        reached = np.array(
            [np.median([measure_quality(blurred(each, sigma)).sharpness for each in sample]) for sigma in BLUR_SIGMAS]
        )
        enough = np.flatnonzero(reached <= sharpness.other)
        changes[Cause.SHARPNESS] = partial(blurred, sigma=BLUR_SIGMAS[enough[0] if len(enough) else reached.argmin()])
    if (exposure := found.get("exposure")) and exposure.own:
        changes[Cause.EXPOSURE] = partial(relit, gain=exposure.other / exposure.own)
    if (contrast := found.get("contrast")) and contrast.own:
        changes[Cause.CONTRAST] = partial(relit, contrast=contrast.other / contrast.own)
    if "redness" in found:
        red, blue = found["redness"], found["blueness"]
        own, other = np.array(
            [[red.own, 1 - red.own - blue.own, blue.own], [red.other, 1 - red.other - blue.other, blue.other]]
        )
        changes[Cause.COLOUR] = partial(relit, gain=other / np.maximum(own, 0.01))
    return changes


def without_disc(crop: Crop) -> Pixels | None:
    """None where there is no disc to trust: a guess would leave part of it showing, and pass for a cue outside it."""
    disc = None if crop.disc is None else enclosing_circle(crop.disc)
    return None if disc is None else blanked(crop.pixels, replace(disc, radius=BLANKED_RADII * disc.radius))


def _add_scores(
    shop: Workshop, model: Model, kind: str, against: str | None, ids: list[str], pixels: list[Pixels]
) -> None:
    if ids:
        stack = np.stack(pixels)
        scores = shop.keep(
            "probes", (model.digest, stack), lambda: classify(shop.classifier(model), stack, shop.compute).scores
        )
        place = {"probe": kind, "model": model.name, "against": against}
        shop.results.add(
            "probes", (place | {"image_id": key, "score": float(score)} for key, score in zip(ids, scores, strict=True))
        )


def _add_colour_scores(
    shop: Workshop, photographs: pd.DataFrame, model: Model, ids: list[str], crops: Mapping[str, Crop]
) -> None:
    """A logistic regression on the photographs that the model trained on."""
    train = photographs[photographs["cohort"].isin(model.trained_on) & (photographs["split"] == TRAIN)].drop_duplicates(
        "image_id"
    )
    train = train[[key in crops for key in train["image_id"]]]
    glaucoma = train["glaucoma"].to_numpy(bool)
    if not ids or not has_both(glaucoma):
        return
    seen, unseen = (
        np.stack([colour_statistics(crops[key].shown(32)) for key in keys]) for keys in (train["image_id"], ids)
    )
    mean, spread = seen.mean(axis=0), seen.std(axis=0) + 1e-9
    slopes, intercept = ridge_logistic((seen - mean) / spread, glaucoma, 1, balancing(glaucoma))
    scores = expit((unseen - mean) / spread @ slopes + intercept)
    place = {"probe": COLOUR_ALONE, "model": model.name}
    shop.results.add(
        "probes", (place | {"image_id": key, "score": float(score)} for key, score in zip(ids, scores, strict=True))
    )
