"""Run the classifiers again on altered crops, for `analysis.why` to weigh."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from pipeline.analysis.why.evidence import BLANKED, COLOUR_ALONE, UNCHANGED, Evidence, Gap
from pipeline.core.arrays import Pixels
from pipeline.core.threads import in_threads
from pipeline.core.vocabulary import CLASSIFICATION, TRAIN, Cause, Framing
from pipeline.imaging.discs import enclosing_circle
from pipeline.imaging.quality import SIDE, blanked, blurred, colour_statistics, measure_quality, relit
from pipeline.learning.predictor import Picture, Predictor
from pipeline.stats.auroc import has_both
from pipeline.stats.refitting import balancing, ridge_logistic
from pipeline.stats.shift import sample_patients
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop
from pipeline.steps.prediction import predict
from pipeline.store.blobs import png
from pipeline.store.tables import Row, Tables

BLANKED_RADII = 1.15
BLUR_SIGMAS = np.geomspace(0.3, 8, 16)
BLUR_SAMPLE = 24

Change = Callable[[Pixels], Pixels]


def probe(
    context: RunContext,
    evidence: Evidence,
    models: Mapping[str, Predictor],
    crops: Mapping[str, Crop],
    earlier: Tables | None = None,
) -> Tables:
    """`earlier` has the probes and causes of the run that a cohort is added to, which are not made again.

    The crops that it uses are returned without loss, so that `score` can alter them to match a later cohort.
    """
    chosen = {cohort: _sample(context, evidence, cohort, crops) for cohort in evidence.observed.cohorts}
    rows = list((earlier := earlier or Tables())["probes"])
    explained = {Gap(row["model"], row["own_cohort"], row["other_cohort"]) for row in earlier["causes"]}
    gaps = [gap for gap in evidence.gaps if gap not in explained and gap.model in models]
    if names := list(dict.fromkeys(gap.model for gap in gaps)):
        with context.progress.task("Trying altered crops", len(names)) as tick:
            for name in names:
                own = [gap for gap in gaps if gap.model == name]
                done = {(row["probe"], row["image_id"]) for row in rows if row["model"] == name}
                rows += _probe_model(context, evidence, models[name], own, crops, chosen, done)
                tick()
    ids = sorted({key for own in chosen.values() for key in own})
    return Tables(
        probes=rows, probed_crops=in_threads(lambda key: {"image_id": key, "picture": png(crops[key].pixels)}, ids)
    )


def probe_rows(
    context: RunContext, model: Predictor, kind: str, pixels: Mapping[str, Pixels], against: str | None = None
) -> list[Row]:
    found = predict(context.quiet(), model, [Picture.of_crop(key, each) for key, each in pixels.items()])
    return [
        {"probe": kind, "model": model.name, "against": against, "image_id": key, "score": found[key].score}
        for key in pixels
    ]


def _sample(context: RunContext, evidence: Evidence, cohort: str, crops: Mapping[str, Crop]) -> list[str]:
    rows = evidence.tested(cohort).dropna(subset="label")
    rows = rows[
        [
            key in crops and crops[key].pixels.size > 0 and crops[key].framing != Framing.WHOLE
            for key in rows["image_id"]
        ]
    ]
    if rows.empty:
        return []
    most, seed = context.settings.why.most_photographs, context.seed("why", cohort)
    return rows["image_id"][sample_patients(rows["patient_code"].to_numpy(), most, seed)].tolist()


def _probe_model(
    context: RunContext,
    evidence: Evidence,
    model: Predictor,
    gaps: Sequence[Gap],
    crops: Mapping[str, Crop],
    chosen: Mapping[str, list[str]],
    done: Collection[tuple[str, str]],
) -> Iterator[Row]:
    """`chosen` has each cohort's photographs to try, and `done` the probes and photographs that have a score."""
    ids = sorted({key for gap in gaps for cohort in (gap.own, gap.other) for key in chosen[cohort]})
    ids = [key for key in ids if (COLOUR_ALONE, key) not in done and (BLANKED, key) not in done]
    without = {key: pixels for key in ids if (pixels := without_disc(crops[key])) is not None}
    yield from probe_rows(context, model, BLANKED, without)
    trained_on = evidence.observed.trained_on(CLASSIFICATION)[model.name]
    for key, score in _colour_scores(evidence.photographs, trained_on, ids, crops).items():
        yield {"probe": COLOUR_ALONE, "model": model.name, "image_id": key, "score": score}
    changes = [
        (gap, cause, change)
        for gap in gaps
        if chosen[gap.own]
        for cause, change in _changes(evidence, gap, chosen[gap.own], crops).items()
    ]
    altered = sorted({key for gap, _, _ in changes for key in chosen[gap.own] if (UNCHANGED, key) not in done})
    yield from probe_rows(context, model, UNCHANGED, {key: crops[key].pixels for key in altered})
    for gap, cause, change in changes:  # The model's own cohort is made like the other.
        alike = {key: change(crops[key].pixels) for key in chosen[gap.own]}
        yield from probe_rows(context, model, f"{cause} of {gap.own}", alike, gap.other)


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


def _colour_scores(
    photographs: pd.DataFrame, trained_on: Sequence[str], ids: list[str], crops: Mapping[str, Crop]
) -> dict[str, float]:
    """A logistic regression on the photographs that the model trained on."""
    train = photographs[photographs["cohort"].isin(trained_on) & (photographs["split"] == TRAIN)].drop_duplicates(
        "image_id"
    )
    train = train[[key in crops for key in train["image_id"]]]
    glaucoma = train["glaucoma"].to_numpy(bool)
    if not ids or not has_both(glaucoma):
        return {}
    seen, unseen = (
        np.stack([colour_statistics(crops[key].shown(32)) for key in keys]) for keys in (train["image_id"], ids)
    )
    mean, spread = seen.mean(axis=0), seen.std(axis=0) + 1e-9
    slopes, intercept = ridge_logistic((seen - mean) / spread, glaucoma, 1, balancing(glaucoma))
    return dict(zip(ids, expit((unseen - mean) / spread @ slopes + intercept).tolist(), strict=True))
