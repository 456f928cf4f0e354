"""A user's own models: load them, hold them to their developer's scores, and score, map and stress them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pipeline.analysis.shift import Features
from pipeline.analysis.why.evidence import UNCHANGED, Evidence
from pipeline.core.arrays import Row
from pipeline.core.problems import InputError, Notice, Problem, counted, some_of
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import CLASSIFICATION, OCCLUSION, PROTOCOL_THRESHOLD, TEST, TRAIN, VALIDATION, Rule
from pipeline.core.warning_kinds import Kind
from pipeline.imaging.regions import Region, enhanced
from pipeline.imaging.windows import shrink
from pipeline.intake.columns.doubtful_scores import failure_codes_in_words
from pipeline.intake.model_files import ModelFiles, read_reference
from pipeline.learning.compute import Compute
from pipeline.learning.finder import FINDER, built_in_finder
from pipeline.learning.models import DiscSegmenter, Runtime
from pipeline.learning.predictor import View
from pipeline.learning.supplied.loading import LARGEST_WOBBLE, load_supplied, loading
from pipeline.learning.supplied.model import SuppliedModel
from pipeline.stats.classification import NOT_PROBABILITIES
from pipeline.steps.alterations import STRESS_CHANGES, Inputs
from pipeline.steps.classification import classifier_features
from pipeline.steps.context import RunContext
from pipeline.steps.cropping import crop
from pipeline.steps.crops import Crop, pictures_of
from pipeline.steps.prediction import predict, score_rows, unseen_rows
from pipeline.steps.probes import AT_ONCE, altered_rows, sample
from pipeline.steps.reference import check_reference
from pipeline.steps.segmentation import Cropper
from pipeline.steps.supplied_scoring import (
    Write,
    map_by_occlusion,
    refuse_misread_outputs,
    score_and_map,
    to_occlude,
    to_rescore,
)
from pipeline.store.blobs import png
from pipeline.store.description import Description
from pipeline.store.tables import Tables, meta, warnings
from pipeline.study.inspection import inspect_files
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study

MOST_SHOWN = 12
LARGEST_EXACT_SIDE = 1024


def load_models(files: ModelFiles, compute: Compute, progress: Progress) -> list[SuppliedModel]:
    models = [load_supplied(path, file, compute) for path, file in files.items()]
    progress.warn(notice for model in models for notice in model.notices)
    return models


def _named_segmenter(runtime: Runtime, model: SuppliedModel) -> DiscSegmenter | None:
    if not model.file.segmenter:
        return None
    segmenter = DiscSegmenter(f"The segmenter of {model.name}", model.path.parent / model.file.segmenter, runtime)
    with loading(model.path):
        segmenter.network()
    return segmenter


def cropper_of(runtime: Runtime, models: Sequence[SuppliedModel]) -> Cropper:
    """The built-in finder, unless all models that take crops bring the same segmenter."""
    segmenters = [_named_segmenter(runtime, model) for model in models if model.view == View.CROP]
    digests = {segmenter and segmenter.digest for segmenter in segmenters}
    return Cropper((segmenters[0] if len(digests) == 1 else None) or built_in_finder(runtime))


def with_segmenters(runtime: Runtime, models: Sequence[SuppliedModel], cropper: Cropper | None) -> list[SuppliedModel]:
    """Each model is cropped for by its own segmenter, or by the finder if its reference was checked with that."""

    def with_segmenter(model: SuppliedModel) -> SuppliedModel:
        segmenter = _named_segmenter(runtime, model) if model.view == View.CROP else None
        by_finder = cropper is not None and cropper.model.name == FINDER
        if not segmenter and model.view == View.CROP and model.file.reference and not by_finder:
            segmenter = built_in_finder(runtime)
        differs = segmenter and not (cropper and cropper.model.digest == segmenter.digest)
        return replace(model, segmenter=segmenter) if differs else model

    return list(map(with_segmenter, models))


def crops_for(
    context: RunContext, model: SuppliedModel, members: Sequence[Photograph], crops: Mapping[str, Crop]
) -> Mapping[str, Crop]:
    """The crops that a model gets: the run's, unless it has another segmenter. The cups are always the run's."""
    if not model.segmenter:
        return crops
    ids = {photograph.id for photograph in members}
    recropped, _ = crop(context.quiet(), members, ids, Cropper(model.segmenter), lambda _: None)
    return {image_id: replace(new_crop, cup=crops[image_id].cup) for image_id, new_crop in recropped.items()}


def refuse_failure_codes(models: Sequence[SuppliedModel], scored: Tables) -> None:
    for model in models:
        scores = np.array([row["score"] for row in scored["predictions"] if row["model"] == model.name], float)
        if what := failure_codes_in_words(model.name, scores):
            raise InputError(Problem(str(model.path), what, 'Have it return "ungradable" in place of that mark'))


def identity(model: SuppliedModel) -> dict[str, object]:
    """What a run records of it, and what must be the same when it is scored again."""
    return {"sha256": model.form.sha256} | model.file.feeding()


def check_references(context: RunContext, models: Sequence[SuppliedModel], known: Collection[Photograph]) -> Tables:
    checked = {}
    notes: list[str] = []
    for model in (model for model in models if model.file.reference):
        photographs, expected = read_reference(model.path, model.file, known)
        if all(photograph.cropped for photograph in photographs) and not all(other.cropped for other in known):
            notes.append(_unchecked_cropping(model))
        inspections = inspect_files(photographs, lambda: None)
        if problems := [problem for inspection in inspections.values() for problem in inspection.problems]:
            raise InputError(*problems)
        cropper = cropper_of(context.runtime, [model])
        ids = {photograph.id for photograph in photographs}
        crops, _ = crop(context.quiet(), photographs, ids, cropper, lambda _: None)
        largest = check_reference(context, model, pictures_of(photographs, crops), np.array(expected))
        context.progress.say(
            f"  {model.name} gives its developer's scores on {len(expected):,} photographs, to {largest:.2g}"
        )
        checked[model.name] = {"photographs": len(expected), "largest_difference": largest}
    return meta(reference_checks=checked) + warnings(*notes, kind=Kind.MODEL_FED_WRONGLY)


def _unchecked_cropping(model: SuppliedModel) -> str:
    """A crop is every view of itself, so its scores agree whatever the model file says of whole photographs."""
    if model.view != View.CROP:
        what = f"its developer scored crops around the disc, but its view is {model.file.view}"
        raise InputError(Problem(str(model.path), what, 'Set view = "crop", and margin to that of their crops'))
    return (
        f"The reference photographs of {model.name} are crops already, so they do not check how yours are cropped. "
        "Compare the pictures that it received with them, and set margin to match."
    )


def test_supplied_models(
    context: RunContext, models: Sequence[SuppliedModel], study: Study, crops: Mapping[str, Crop], write: Write
) -> tuple[list[Features], Tables]:
    """Score the study's held-out photographs, and all of each cohort that a model did not train on."""
    held_out, tested = (study.members(CLASSIFICATION, splits=splits) for splits in ((VALIDATION, TEST), (TEST,)))
    tested_ids = {photograph.id for photograph in tested}
    features, tables, occluded = [], Tables(), to_occlude(context, tested)
    for model in models:
        model_crops = crops_for(context, model, held_out, crops)
        model.note_hidden_state(pictures_of(to_rescore(held_out), model_crops))
        found, rows = score_and_map(context, model, held_out, model_crops, tested_ids, write)
        refuse_misread_outputs(model, found)
        rows += score_rows(model.name, found, held_out)
        if not model.mapped:
            to_map = [photograph for photograph in tested if photograph.id in occluded and photograph.id in found]
            rows += map_by_occlusion(context, model, to_map, model_crops, write)
        features.append(classifier_features(model.name, found))
        others = [name for name in study.cohorts(CLASSIFICATION) if name not in model.file.trained_on]
        untested = study.members(CLASSIFICATION, others, (TRAIN,))
        rest = predict(context, model, pictures_of(untested, crops_for(context, model, untested, crops)), AT_ONCE)
        tables += rows + unseen_rows(study, model.name, found | rest, others, [])
    refuse_failure_codes(models, tables)
    return features, tables + describe_supplied_models(models, tables, held_out)


def inputs_of(
    context: RunContext, models: Sequence[SuppliedModel], members: Collection[Photograph], crops: Mapping[str, Crop]
) -> dict[str, Inputs]:
    """Each model's input for a photograph, before any enhancement. An earlier run's photographs have none."""
    at_hand = [photograph for photograph in members if photograph.id in crops and crops[photograph.id].pixels.size]

    def inputs(model: SuppliedModel) -> Inputs:
        pictures = {picture.id: picture for picture in pictures_of(at_hand, crops_for(context, model, at_hand, crops))}
        return lambda image_id: model.framed(pictures[image_id]) if image_id in pictures else None

    return {model.name: inputs(model) for model in models}


def stress(
    context: RunContext,
    evidence: Evidence,
    models: Sequence[SuppliedModel],
    inputs: Mapping[str, Inputs],
    crops: Mapping[str, Crop],
    cohorts: Sequence[str],
) -> Tables:
    """Each model's scores on a sample of each cohort, as it is and after each change; and some of those pictures."""
    rows: list[Row] = []
    shown: list[Row] = []
    samples = [sample(context, evidence, cohort, crops, unlabelled=True) for cohort in cohorts]
    ids = sorted({key for sampled in samples for key in sampled})
    chunks = [ids[start : start + AT_ONCE // 3] for start in range(0, len(ids), AT_ONCE // 3)]
    for model in models:
        scores = {
            row["image_id"]: row["score"] for row in evidence.observed.rows("predictions") if row["model"] == model.name
        }
        rows += (
            {"probe": UNCHANGED, "model": model.name, "image_id": key, "score": scores[key]}
            for key in ids
            if key in scores
        )
        with context.progress.task(f"Stress test of {model.name}", len(chunks)) as tick:
            for chunk in chunks:
                rows += altered_rows(
                    context, model, inputs[model.name], [key for key in chunk if key in scores], STRESS_CHANGES
                )
                tick()
        for sampled in samples:
            shown += _examples(model, {key: inputs[model.name](key) for key in sampled[:MOST_SHOWN]})
    return Tables(probes=rows, model_inputs=shown)


def _examples(model: SuppliedModel, regions: Mapping[str, Region | None]) -> Iterator[Row]:
    """Rows of the model's exact inputs, and of one input after each change."""
    present = {key: region for key, region in regions.items() if region}
    pictures = [(key, UNCHANGED, region.pixels) for key, region in present.items()]
    if first := max(present, key=lambda key: present[key].disc is not None, default=None):
        pictures += [
            (first, name, found)
            for name, change in STRESS_CHANGES.items()
            if (found := change(present[first])) is not None
        ]
    for key, change, pixels in pictures:
        picture = png(shrink(enhanced(pixels, model.file), LARGEST_EXACT_SIDE))
        yield {"model": model.name, "image_id": key, "change": change, "picture": picture}


def describe_supplied_models(
    models: Sequence[SuppliedModel], scored: Tables, members: Collection[Photograph]
) -> Tables:
    scores = scored.frame("predictions").groupby("model")["score"]
    within = (scores.min() >= 0) & (scores.max() <= 1)
    probabilities = {
        model.name: model.file.output != "scores" and bool(within.get(model.name, True)) for model in models
    }
    rows = (
        {
            "task": CLASSIFICATION,
            "model": model.name,
            "trained_on": model.file.trained_on,
            "kind": f"{model.form.kind}, supplied",
        }
        | {"probabilities": probabilities[model.name]}
        for model in models
    )
    recorded = meta(
        supplied_models={model.name: identity(model) for model in models},
        test_scores={model.name: _test_scores(model) for model in models},
        model_devices={model.name: model.form.device for model in models if model.form.device},
        map_methods={model.name: OCCLUSION for model in models if not model.mapped},
    )
    thresholds = (row for model in models for row in _thresholds(model, probabilities[model.name]))
    return Tables(models=rows, thresholds=thresholds) + recorded + view_warnings(models, members)


def _thresholds(model: SuppliedModel, probabilities: bool) -> Iterator[Row]:
    """The thresholds that came with the model. None is tuned here, or it would no longer be the model as supplied."""
    fixed = (PROTOCOL_THRESHOLD, "fixed") if probabilities else (None, f"not estimable: {NOT_PROBABILITIES}")
    developers = {} if model.file.threshold is None else {Rule.DEVELOPER: (model.file.threshold, "from its model file")}
    for rule, (threshold, method) in (developers | {Rule.PROTOCOL: fixed}).items():
        yield {"model": model.name, "rule": rule.value, "threshold": threshold, "method": method}


def view_warnings(models: Sequence[SuppliedModel], members: Collection[Photograph]) -> Tables:
    cropped = sum(member.cropped for member in members)
    return warnings(
        *(notice for model in models for notice in model.notices),
        *(
            f"{model.name} wants whole photographs, but {cropped:,} arrived cropped to the disc, and it got them so."
            for model in models
            if cropped and model.view != View.CROP
        ),
        kind=Kind.MODEL_FED_WRONGLY,
    )


def _test_scores(model: SuppliedModel) -> list[float | None]:
    """The model's scores of the test patterns, with None for one that it refused."""
    return [None if np.isnan(score) else score for score in model.scores(model.test_outputs).tolist()]


def failure_warnings(models: Sequence[SuppliedModel], probes: Tables) -> Tables:
    notices = []
    for model in models:
        scores = [row["score"] for row in probes["probes"] if row["model"] == model.name]
        if unscored := sum(score is None for score in scores):
            message = (
                f"{model.name} refused or failed on {unscored:,} of {counted(len(scores), 'picture')} made to "
                "test it. The stress test counts each as refused."
            )
            notices.append(Notice(message, some_of(dict.fromkeys(model.failures), 1), kind=Kind.STRESS_FAILURES))
    return warnings(*notices)


def require_same(model: SuppliedModel, recorded: Description) -> None:
    before, now = recorded.supplied_models.get(model.name), identity(model)
    if before is None:
        raise InputError(
            Problem(str(model.path), f"the run has no model {model.name!r}", "Give it to `fundusgap validate`")
        )
    changed = [key for key in {**before, **now} if before.get(key) != now.get(key)]
    test_scores = recorded.test_scores.get(model.name)
    if not changed and test_scores:
        same = np.allclose(
            np.array(_test_scores(model), float),
            np.array(test_scores, float),
            LARGEST_WOBBLE,
            LARGEST_WOBBLE,
            equal_nan=True,
        )
        changed = [] if same else ["its scores of the test patterns, so its weights have changed"]
    if changed:
        what = f"it is not the model that the run tested: it differs in {', '.join(changed)}"
        raise InputError(Problem(str(model.path), what, "Restore that one, or give this one to `fundusgap validate`"))
