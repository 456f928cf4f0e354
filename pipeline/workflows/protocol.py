"""The study itself, step by step: the part of `run` that needs torch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from pipeline.analysis.analyse import analyse
from pipeline.analysis.first_figures import FirstFigures
from pipeline.analysis.observations import Observations
from pipeline.analysis.shift import measure_shift
from pipeline.config.settings import Hardware
from pipeline.core.cache import Cache
from pipeline.core.memory import release_freed_memory
from pipeline.core.problems import Notice
from pipeline.core.progress import Progress
from pipeline.core.threads import in_background, share_cores_between_blas
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION
from pipeline.intake.model_files import note_model_files
from pipeline.learning.cluster import ray_workers
from pipeline.learning.compute import choose_compute
from pipeline.learning.finder import built_in_finder
from pipeline.learning.models import Runtime
from pipeline.learning.workers import Workers
from pipeline.remedies.planning import Remedies
from pipeline.steps.context import RunContext
from pipeline.steps.cropping import crop, crop_warnings
from pipeline.steps.cropping_probe import held_out_from_segmenters, probe_cropping
from pipeline.steps.cross_validation import cross_validate
from pipeline.steps.cups import built_in_cups
from pipeline.steps.features import untuned_features
from pipeline.steps.pretrained import fetch_weights
from pipeline.steps.records import describe_models, keep_cup_segmenter, keep_finder
from pipeline.steps.resources import announce_resources
from pipeline.steps.segmentation import Cropper, Segmentation, train_and_test_segmenters
from pipeline.steps.supplied import check_references, load_models, test_supplied_models, with_segmenters
from pipeline.steps.training import Trainer
from pipeline.steps.why import networks_for_analysis
from pipeline.store.schema import UNTUNED_WEIGHTS
from pipeline.store.tables import Tables, meta
from pipeline.store.writer import Draft
from pipeline.study.study import Study


@share_cores_between_blas()
def carry_out(
    study: Study, remedies: Remedies, design: Tables, hardware: Hardware, cache: Cache, draft: Draft, progress: Progress
) -> tuple[Tables, bool]:
    """`design` with all results, and whether nothing that was asked for is missing. Files go to `draft`.

    The classifiers' AUROCs are printed as soon as they exist, so segmenters come first only where one of them crops.
    """
    with ExitStack() as background:
        with _workers(study, hardware, progress) as workers:
            compute = workers.compute
            context = RunContext(study.settings, study.file.seed, Runtime(compute), cache, progress)
            trainer, starts = Trainer(context, workers), fetch_weights(study, remedies, cache)
            release_freed_memory()
            progress.say(f"Running on {compute}, from {starts.description}")
            progress.warn(Notice(row["message"]) for row in starts.tables["warnings"])
            supplied = load_models(study.model_files, compute, progress)
            design += check_references(context, supplied, study.photographs.values())
            design += meta(device=str(compute.device), precision=compute.precision) + starts.tables
            announce_resources(study, remedies, workers, cache, always=False, check_memory=not hardware.ray)

            segmentation = None if study.crops_by_finder else _segment(context, trainer, study, starts.segmenter)
            cropper = segmentation.cropper if segmentation else Cropper(built_in_finder(context.runtime))
            with progress.stage("Crops"):
                used, cups = {use.image_id for use in study.splits}, built_in_cups(compute)
                crops, cropping = crop(context, study.readable_photographs, used, cropper, draft.add, cups)
                cropping += crop_warnings(context, study.photographs.values(), crops, cropper)

            announce = FirstFigures(design + cropping, study.file.synthetic, progress).announce
            classification = cross_validate(context, trainer, study, remedies, starts, crops, announce=announce)
            classifiers, supplied = classification.parents, with_segmenters(context.runtime, supplied, cropper)
            supplied_features, supplied_rows = test_supplied_models(context, supplied, study, crops, draft.add)
            models, weights = describe_models(classification.records, {UNTUNED_WEIGHTS: starts.classifier}, cache)
            classified = Tables.joined([models, classification.tables, supplied_rows])
            announce(classified)

            with progress.stage("Pretrained features"):
                members = {task: study.members(task) for task in (CLASSIFICATION, SEGMENTATION)}
                untuned = untuned_features(context, starts.classifier, members, crops)
                features = [*untuned, *classifiers.features, *supplied_features]
            release_freed_memory()
            # The shift needs no network, so it is measured into the cache on whatever cores the next steps leave idle.
            observed = Observations(design + cropping + classified)
            shift = observed, features, study.settings.shift, study.file.seed, Progress(quiet=True), cache
            stop_shift = background.enter_context(in_background(partial(measure_shift, *shift)))
            segmentation = segmentation or _segment(context, trainer, study, starts.segmenter)

        segmenters, segmenters_weights = describe_models(segmentation.records, {}, cache)
        draft.add_files(weights | segmenters_weights)
        note_model_files({model.name: model.path for model in supplied}, draft.folder)
        built_in = keep_cup_segmenter(draft) + (keep_finder(draft) if study.crops_by_finder else Tables())
        tables = Tables.joined([design, segmenters, built_in, segmentation.tables, cropping, classified])
        release_freed_memory()
        with compute.repeatable():
            unseen, trained_on = held_out_from_segmenters(study), study.in_fold().classifier_trained_on
            cropping_probes = partial(probe_cropping, context, classifiers.models, cropper, unseen, trained_on)
            networks = networks_for_analysis(
                context, classifiers.models, supplied, members[CLASSIFICATION], crops, features, cropping_probes
            )
            return tables + analyse(tables, progress, replace(networks, before_shift=stop_shift)), starts.complete


def _segment(context: RunContext, trainer: Trainer, study: Study, start: Path) -> Segmentation:
    with context.progress.stage("Segmentation") if study.models(SEGMENTATION) else nullcontext():
        return train_and_test_segmenters(context, trainer, study, start)


def announce_only(study: Study, remedies: Remedies, hardware: Hardware, cache: Cache, progress: Progress) -> None:
    with _workers(study, hardware, progress) as workers:
        announce_resources(study, remedies, workers, cache, always=True, check_memory=False)


@contextmanager
def _workers(study: Study, hardware: Hardware, progress: Progress) -> Iterator[Workers]:
    settings = study.settings
    compute = choose_compute(hardware.device, settings.precision, settings.compile)
    local = Workers(compute, settings.checkpoint_seconds, progress)
    progress.warn(compute.notices)
    with compute.repeatable():
        if not hardware.ray:
            yield local
            return
        with ray_workers(hardware.ray, hardware.trials_at_once, settings.precision, local, hardware.device) as workers:
            yield workers
