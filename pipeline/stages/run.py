"""The whole study, stage by stage."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from pipeline.cache import Cache
from pipeline.learning.cluster import ray_workers
from pipeline.learning.compute import choose_compute
from pipeline.learning.weights import pretrained_deeplab, pretrained_resnet
from pipeline.learning.workers import Workers
from pipeline.progress import Progress
from pipeline.settings import IMAGENET
from pipeline.stages.classify import train_and_test_classifiers
from pipeline.stages.crop import crop, disc_origins
from pipeline.stages.cups import measure_cups
from pipeline.stages.embed import UNTUNED_WEIGHTS, add_space, untuned_features
from pipeline.stages.estimate import announce
from pipeline.stages.labels import count_labels
from pipeline.stages.launch import Options
from pipeline.stages.measure import measure
from pipeline.stages.remedies import apply_remedies, fetch_starts
from pipeline.stages.remedy import Treater
from pipeline.stages.segment import segment
from pipeline.stages.shift import measure_shift
from pipeline.stages.train import Trainer
from pipeline.stages.why.explain import explain
from pipeline.stages.why.probe import probe, probe_study_cropping
from pipeline.stages.workshop import Workshop
from pipeline.store.results import Results
from pipeline.store.writer import Draft
from pipeline.study.study import Study
from pipeline.vocabulary import CLASSIFICATION, SEGMENTATION


def run_study(
    study: Study, results: Results, options: Options, cache: Cache, draft: Draft, progress: Progress
) -> tuple[Path | None, bool]:
    """Returns the published run's folder, and whether it holds all that the study asks for."""
    settings = study.settings
    compute = choose_compute(options.device, settings.precision, settings.compile)
    shop = Workshop(settings, study.file.seed, compute, cache, draft, results, progress)
    with _workers(shop, options) as workers:
        if options.estimate_only:
            announce(study, workers, cache, always=True, check_memory=False)
            return None, False
        trainer = Trainer(shop, workers)
        resnet, deeplab = _starting_points(shop, study, trainer)
        starts = fetch_starts(study, trainer, resnet, results)
        announce(study, workers, cache, always=False, check_memory=not options.ray)
        with progress.stage("Segmentation"):
            cropper = segment(shop, study, trainer, deeplab)
        with progress.stage("Crops"):
            crops = crop(shop, study, cropper)
        with progress.stage("Cups"):
            cups = measure_cups(shop, study, trainer, cropper, crops)
        with progress.stage("Classification"):
            classifiers = train_and_test_classifiers(shop, study, trainer, resnet, crops)
        with progress.stage("Remedies"):
            treater = Treater(shop, study, trainer, crops, cups)
            count_labels(treater, classifiers, apply_remedies(treater, classifiers, starts))
    with progress.stage("Untuned features"):
        members = {task: study.members(task) for task in (CLASSIFICATION, SEGMENTATION)}
        for space, vectors in untuned_features(shop, resnet, members, crops):
            add_space(shop, space, vectors)
    with progress.stage("Statistics"):
        measure(results, progress)
    with progress.stage("Why"):
        probe(shop, classifiers, crops)
        if cropper and classifiers:
            probe_study_cropping(shop, study, classifiers, cropper.model)
        explain(results, disc_origins(crops))
    with progress.stage("Shift"):
        measure_shift(results, settings.shift, study.file.seed, progress, cache)
    results.add("timings", ({"stage": name, "seconds": took} for name, took in progress.stage_seconds.items()))
    return draft.publish(results), starts.complete


def _workers(shop: Workshop, options: Options) -> AbstractContextManager[Workers]:
    local = Workers(shop.compute, shop.settings.checkpoint_seconds, shop.progress)
    if not options.ray:
        return nullcontext(local)
    return ray_workers(options.ray, options.trials_at_once, shop.settings.precision, local, options.device)


def _starting_points(shop: Workshop, study: Study, trainer: Trainer) -> tuple[Path, Path]:
    """The classifiers' and the segmenters'."""
    names = study.settings.weights
    resnet = deeplab = pretrained_resnet(names.backbone, study.path)
    if study.models(SEGMENTATION) and names.segmenter and names.segmenter != IMAGENET:
        deeplab = pretrained_deeplab(names.segmenter, study.path)
    weights = "; ".join(dict.fromkeys([resnet.description, deeplab.description]))
    shop.progress.say(f"Running on {shop.compute}, from {weights}")
    shop.results.note(device=shop.compute.device, precision=shop.compute.precision, weights=weights)
    start = trainer.starting_point(resnet)
    shop.draft.add_file(start, UNTUNED_WEIGHTS)
    return start, trainer.starting_point(deeplab)
