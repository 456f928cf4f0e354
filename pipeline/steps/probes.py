"""Run the classifiers again on altered crops, for `analysis.why` to weigh."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from pipeline.analysis.why.evidence import BLANKED, COLOUR_ALONE, DISC_ALONE, UNCHANGED, Evidence, Gap, scored_probes
from pipeline.core.arrays import Pixels, Row
from pipeline.core.threads import in_threads
from pipeline.core.vocabulary import CLASSIFICATION, FIRST_FOLD, TRAIN, Cause, Framing
from pipeline.imaging.quality import SIDE, blurred, colour_statistics, measure_quality
from pipeline.imaging.regions import Region
from pipeline.learning.predictor import Picture, Predictor
from pipeline.stats.auroc import has_both
from pipeline.stats.refitting import balancing, ridge_logistic
from pipeline.stats.shift import sample_patients
from pipeline.steps.alterations import Change, Inputs, blur, disc_alone, relight, unchanged, without_disc
from pipeline.steps.cause_examples import altered_examples
from pipeline.steps.context import RunContext
from pipeline.steps.crops import Crop
from pipeline.steps.prediction import predict
from pipeline.store.blobs import png
from pipeline.store.tables import Tables

AT_ONCE = 48
COLOUR_FOLDS = 5
BLUR_SIGMAS = np.geomspace(0.3, 8, 16)
BLUR_SAMPLE = 24


def probe(
    context: RunContext,
    evidence: Evidence,
    models: Mapping[str, Predictor],
    crops: Mapping[str, Crop],
    earlier: Tables | None = None,
    inputs: Mapping[str, Inputs] | None = None,
) -> Tables:
    """`earlier` has probes that need not be made again, and the causes of gaps that need none.

    `inputs` has, by model, what those receive that do not take the crops as they are. The crops that it uses are
    returned without loss, so that `score` can alter them to match a later cohort.
    """

    def crop(key: str) -> Region:
        return Region(crops[key].pixels, crops[key].disc)

    chosen = {cohort: sample(context, evidence, cohort, crops) for cohort in evidence.observed.cohorts}
    rows = list((earlier := earlier or Tables())["probes"])
    explained = {Gap(row["model"], row["own_cohort"], row["other_cohort"]) for row in earlier["causes"]}
    gaps = [gap for gap in evidence.gaps if gap not in explained and gap.model in models]
    examples = list(earlier["cause_examples"])
    if names := list(dict.fromkeys(gap.model for gap in gaps)):
        with context.progress.task("Trying altered crops", len(names)) as tick:
            for name in names:
                model_changes = {
                    gap: _changes(evidence, gap, chosen[gap.own], crops) for gap in gaps if gap.model == name
                }
                seen = (inputs or {}).get(name, crop)
                done = {(row["probe"], row["image_id"]) for row in rows if row["model"] == name}
                unseen = _without_seen_patients(evidence, name, chosen)
                rows += _probe_model(context, evidence, models[name], seen, model_changes, crops, unseen, done)
                examples += altered_examples(evidence, model_changes, seen, scored_probes(Tables(probes=rows)))
                tick()
    ids = sorted({key for image_ids in chosen.values() for key in image_ids})
    exact = in_threads(lambda key: {"image_id": key, "picture": png(crops[key].pixels)}, ids)
    return Tables(probes=rows, probed_crops=exact, cause_examples=examples)


def probe_rows(
    context: RunContext, model: Predictor, kind: str, pixels: Mapping[str, Pixels], against: str | None = None
) -> list[Row]:
    """The score is None where the model refused the picture."""
    found = predict(context.quiet(), model, [Picture.of_crop(key, picture) for key, picture in pixels.items()])
    place = {"probe": kind, "model": model.name, "against": against}
    return [place | {"image_id": key, "score": found[key].score if key in found else None} for key in pixels]


def altered_rows(
    context: RunContext,
    model: Predictor,
    inputs: Inputs,
    ids: Sequence[str],
    changes: Mapping[str, Change],
    against: str | None = None,
) -> Iterator[Row]:
    """`changes` are by the probe's name. Only a few inputs are held at once, since they may be whole photographs."""
    for chunk in (ids[start : start + AT_ONCE] for start in range(0, len(ids) if changes else 0, AT_ONCE)):
        regions = {key: region for key, region in zip(chunk, in_threads(inputs, chunk), strict=True) if region}
        for kind, change in changes.items():
            altered = zip(regions, in_threads(change, regions.values()), strict=True)
            yield from probe_rows(
                context, model, kind, {key: image for key, image in altered if image is not None}, against
            )


def sample(
    context: RunContext, evidence: Evidence, cohort: str, crops: Mapping[str, Crop], unlabelled: bool = False
) -> list[str]:
    """A sample of a cohort's labelled test photographs; with `unlabelled`, of all its test photographs if none has a
    label.
    """
    rows = evidence.tested(cohort).loc[lambda rows: rows["fold"] == FIRST_FOLD]  # The run has that fold's models.
    rows = rows if unlabelled and rows["label"].isna().all() else rows.dropna(subset="label")
    at_hand = [key in crops and crops[key].pixels.size > 0 for key in rows["image_id"]]
    rows = rows.loc[at_hand]
    rows = rows if unlabelled else rows.loc[[crops[key].framing != Framing.WHOLE for key in rows["image_id"]]]
    if rows.empty:
        return []
    most, seed = context.settings.why.most_photographs, context.seed("why", cohort)
    return rows["image_id"][sample_patients(rows["patient_code"].to_numpy(), most, seed)].tolist()


def _without_seen_patients(evidence: Evidence, model: str, chosen: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Each cohort's chosen photographs, but for those of patients whom the classifier was trained or tuned on."""
    rows = evidence.observed.frame("seen_in_training")
    seen = set(rows.loc[(rows["task"] == CLASSIFICATION) & (rows["model"] == model), "image_id"])
    return {cohort: [image_id for image_id in ids if image_id not in seen] for cohort, ids in chosen.items()}


def _probe_model(
    context: RunContext,
    evidence: Evidence,
    model: Predictor,
    inputs: Inputs,
    gaps: Mapping[Gap, Mapping[Cause, Change]],
    crops: Mapping[str, Crop],
    chosen: Mapping[str, list[str]],
    done: Collection[tuple[str, str]],
) -> Iterator[Row]:
    """`chosen` has each cohort's photographs to try, and `done` the probes and photographs that have a score."""

    def lacking(kind: str, cohorts: Iterable[str]) -> list[str]:
        return sorted({key for cohort in cohorts for key in chosen[cohort] if (kind, key) not in done})

    both = [cohort for gap in gaps for cohort in (gap.own, gap.other)]
    yield from altered_rows(context, model, inputs, lacking(BLANKED, both), {BLANKED: without_disc})
    trained_on = evidence.observed.trained_on(CLASSIFICATION)[model.name]
    for key, score in _colour_scores(evidence.photographs, trained_on, lacking(COLOUR_ALONE, both), crops).items():
        yield {"probe": COLOUR_ALONE, "model": model.name, "image_id": key, "score": score}
    others = [gap.other for gap in gaps]
    yield from altered_rows(context, model, inputs, lacking(DISC_ALONE, others), {DISC_ALONE: disc_alone})
    controls = lacking(UNCHANGED, [*others, *(gap.own for gap, changes in gaps.items() if changes)])
    yield from altered_rows(context, model, inputs, controls, {UNCHANGED: unchanged})
    for gap, changes in gaps.items():  # The model's own cohort is made like the other.
        named = {gap.probe_of(cause): change for cause, change in changes.items()}
        yield from altered_rows(context, model, inputs, chosen[gap.own], named, gap.other)


def _changes(evidence: Evidence, gap: Gap, ids: list[str], crops: Mapping[str, Crop]) -> dict[Cause, Change]:
    """For each way in which the cohorts clearly differ, what moves the one's median to the other's."""
    causes = Cause.SHARPNESS, Cause.EXPOSURE, Cause.CONTRAST, Cause.COLOUR
    found = {
        contrast.measure: contrast
        for cause in causes
        if ids and evidence.differs(gap, cause)
        for contrast in evidence.contrasts(gap, cause)
    }
    changes: dict[Cause, Change] = {}
    if (sharpness := found.get("sharpness")) and sharpness.other < sharpness.own:  # Nothing can be sharpened.
        some = [crops[key].shown(SIDE) for key in ids[:BLUR_SAMPLE]]
        reached = np.array(
            [
                np.median([measure_quality(blurred(picture, sigma)).sharpness for picture in some])
                for sigma in BLUR_SIGMAS
            ]
        )
        enough = np.flatnonzero(reached <= sharpness.other)
        changes[Cause.SHARPNESS] = partial(blur, sigma=BLUR_SIGMAS[enough[0] if len(enough) else reached.argmin()])
    if (exposure := found.get("exposure")) and exposure.own:
        changes[Cause.EXPOSURE] = partial(relight, gain=exposure.other / exposure.own)
    if (contrast := found.get("contrast")) and contrast.own:
        changes[Cause.CONTRAST] = partial(relight, contrast=contrast.other / contrast.own)
    if "redness" in found:
        red, blue = found["redness"], found["blueness"]
        own, other = np.array(
            [[red.own, 1 - red.own - blue.own, blue.own], [red.other, 1 - red.other - blue.other, blue.other]]
        )
        changes[Cause.COLOUR] = partial(relight, gain=other / np.maximum(own, 0.01))
    return changes


def _colour_scores(
    photographs: pd.DataFrame, trained_on: Sequence[str], ids: list[str], crops: Mapping[str, Crop]
) -> dict[str, float]:
    """A logistic regression on the photographs that the model trained on.

    For a model that was trained elsewhere, it is fitted on the cohort that stands for those, in folds of patients.
    """
    training_rows = (
        photographs[photographs["cohort"].isin(trained_on)].dropna(subset="label").drop_duplicates("image_id")
    )
    training_rows = training_rows.loc[[key in crops and bool(crops[key].picture) for key in training_rows["image_id"]]]
    train = training_rows[training_rows["split"] == TRAIN] if (training_rows["split"] == TRAIN).any() else training_rows
    if not ids or train.empty:
        return {}
    seen, unseen = (
        np.stack(list(in_threads(lambda key: colour_statistics(crops[key].shown(32)), keys)))
        for keys in (train["image_id"], ids)
    )
    glaucoma, folds = train["glaucoma"].to_numpy(bool), pd.factorize(train["patient_code"])[0] % COLOUR_FOLDS
    fold_of = dict(zip(train["image_id"], folds, strict=True))
    held_out, scores = np.array([fold_of.get(key, -1) for key in ids]), np.full(len(ids), np.nan)
    for fold in (fold for fold in np.unique(held_out) if has_both(glaucoma[folds != fold])):
        inputs, labels = seen[folds != fold], glaucoma[folds != fold]
        mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-9
        slopes, intercept = ridge_logistic((inputs - mean) / spread, labels, 1, balancing(labels))
        scores[held_out == fold] = expit((unseen[held_out == fold] - mean) / spread @ slopes + intercept)
    return {key: score for key, score in zip(ids, scores.tolist(), strict=True) if not np.isnan(score)}
