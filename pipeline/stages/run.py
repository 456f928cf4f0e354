"""The whole study, stage by stage."""

from pathlib import Path

from pipeline.learning.compute import choose_compute
from pipeline.learning.weights import load_pretrained
from pipeline.problems import Notice
from pipeline.progress import Progress
from pipeline.stages.classify import train_and_test_classifiers
from pipeline.stages.crop import crop
from pipeline.stages.describe import describe_study
from pipeline.stages.embed import embed_untuned
from pipeline.stages.measure import measure
from pipeline.stages.segment import segment
from pipeline.stages.shift import measure_shift
from pipeline.stages.workshop import Workshop
from pipeline.store.results import Results
from pipeline.store.writer import draft_run
from pipeline.study.study import Study


def run_study(study: Study, warnings: list[Notice], out: Path, device: str, progress: Progress) -> Path:
    """Returns the published run's folder."""
    compute = choose_compute(device, study.settings.precision)
    pretrained = load_pretrained(study.settings.weights, study.path)
    progress.say(f"Running on {compute}, from {pretrained.description}")
    results = Results()
    results.add("warnings", map(vars, warnings))
    results.note(device=compute.device, precision=compute.precision, weights=pretrained.description)
    describe_study(study, results)
    with draft_run(out) as draft:
        shop = Workshop(study, compute, pretrained, draft.folder, results, progress)
        with progress.stage("Segmentation"):
            cropper = segment(shop)
        with progress.stage("Crops"):
            crops = crop(shop, cropper)
        with progress.stage("Untuned features"):
            embed_untuned(shop, crops)
        with progress.stage("Classification"):
            train_and_test_classifiers(shop, crops)
        with progress.stage("Statistics"):
            measure(results, progress)
        with progress.stage("Shift"):
            measure_shift(results, study.settings.shift, study.file.seed, progress)
        results.add("timings", ({"stage": name, "seconds": took} for name, took in progress.stage_seconds.items()))
        return draft.publish(results)
