"""The `paper` profile's networks beside plain PyTorch, and what every training relies on. All start at random."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
from safetensors.torch import load_file

from benchmarks import contenders
from benchmarks.contenders import Job
from benchmarks.gpu_check.checking import FLOAT32_TOLERANCE, Bench, Failed, Finding, NotChecked, difference
from pipeline.config.profiles import FAST, resolve_settings
from pipeline.config.settings import ClassifierRecipe, Recipe
from pipeline.core.problems import InputError
from pipeline.learning.classifier import Crops
from pipeline.learning.compute import Compute, memory_guard
from pipeline.learning.cost import measure_cost
from pipeline.learning.networks import Classifier, Segmenter, network_for
from pipeline.learning.segmenter import Example, working_layers
from pipeline.learning.trials import TrainingData, Trial, run_trial, start_training
from pipeline.learning.weights import save_weights

AFTER_A_STEP = 0.02  # Adam's first step has the full size even where a gradient is only rounding.
RESIDUAL_GAIN = 0.2
_AUGMENTED = {"flips": True, "quarter_turns": True, "shifts": True}


def random_network(recipe: Recipe) -> Segmenter | Classifier:
    """Its residual branches are damped, as a trained network's are, and a classifier's maps are positive."""
    torch.manual_seed(0)
    network = network_for(recipe).eval()
    for name, parameter in network.named_parameters():
        if name.endswith("bn3.weight"):
            parameter.data.fill_(RESIDUAL_GAIN)
    if isinstance(network, Classifier):
        network.head.weight.data[1] = network.head.weight.data[0] + 0.1 * network.head.weight.data[1].abs()
        network.head.weight.data += network.head.weight.data.abs().mean()
        network.head.bias.data.zero_()
    return network


def paper_job(name: str, batch: int, compile: bool = False) -> Callable[[Bench], Finding]:
    """One of the jobs that `make bench` times."""

    def check(bench: Bench) -> Finding:
        if compile and bench.compute.device.type != "cuda":
            raise NotChecked("it is for NVIDIA's cards")
        scale, training = bench.scale, name.endswith("train")
        count = max(2, scale.timed // 8) if name == "segmenter_train" else scale.timed
        at_once = min(batch, count)
        job = Job(name, bench.folder, count, at_once, count // at_once if training else 0, size=scale.size)
        job = replace(job, eyes=scale.eyes, loaders=scale.loaders)
        if not job.weights.exists():
            save_weights(random_network(job.recipe()).state_dict(), job.weights)
            contenders.write_pictures(job, bench.eyes)
        few = 2 if job.segments else scale.eyes
        compared = replace(job, count=few, batch=few, steps=2 if training else 0, augmented=False)

        def tuned(work: Job, compute: Compute) -> contenders.Work:
            return contenders.tuned(work, replace(compute, compile=compile and compute.on_gpu))

        tolerance = AFTER_A_STEP if training else FLOAT32_TOLERANCE
        on_device = replace(bench, compute=bench.in_float32) if compile else bench  # Each compilation takes a minute.
        finding = on_device.compared(lambda compute: [tuned(compared, compute)()], tolerance, bf16=True)
        plain = None if compile else contenders.plain(job, bench.compute)
        return bench.timed(finding, tuned(job, bench.compute), plain, count)

    return check


def _trial(bench: Bench, profile: str, task: str, **changes: object) -> Trial:
    recipe = getattr(resolve_settings(profile, {}), task)
    recipe = recipe.changed(size=bench.scale.size or 128, batch_size=4, steps=3, epochs=3, patience=0).changed(
        **changes
    )
    folder = bench.folder / f"{profile}-{task}-{len(changes)}"
    save_weights(random_network(recipe).state_dict(), folder / "start.safetensors")
    if isinstance(recipe, ClassifierRecipe):
        photographs = Crops(list(bench.crops(recipe.size, 4)), np.arange(4) % 2 == 1, [""] * 4)
    else:
        photographs = [Example(folder / f"{number}.npy", False) for number in range(2)]
        for example, eye in zip(photographs, bench.eyes, strict=False):
            np.save(example.file, working_layers(eye.pixels, eye.disc, recipe))
    return Trial(recipe, TrainingData(photographs, photographs, folder / "start.safetensors"), 0, folder)


def resumed_training(profile: str, task: str, **changes: object) -> Callable[[Bench], Finding]:
    """With every augmentation and with validation, a training that is stopped ends as one that is not."""

    def stop_after_first(step: int) -> None:
        raise KeyboardInterrupt

    def check(bench: Bench) -> Finding:
        whole = _trial(bench, profile, task, **changes)
        stopped = replace(whole, folder=whole.folder / "stopped")
        with suppress(KeyboardInterrupt):
            run_trial(stopped, None, bench.compute, 0, stop_after_first)
        for trial in (whole, stopped):
            run_trial(trial, None, bench.compute, float("inf"), lambda _: None)
        if whole.outcome().record.diverged:
            raise Failed("its loss is not finite")
        expected, found = (
            [np.concatenate([tensor.float().numpy().ravel() for tensor in load_file(trial.weights).values()])]
            for trial in (whole, stopped)
        )
        return Finding(difference(found, expected, AFTER_A_STEP if bench.compute.device.type == "mps" else 0))

    return check


RESUMED = {
    "Resuming quick's classifier, in parts": resumed_training(
        "quick", "classification", spoil=True, batch_size=6, most_at_once=3
    ),
    "Resuming quick's DeepLab": resumed_training("quick", "segmentation"),
    "Resuming fast's segmenter": resumed_training(FAST, "segmentation"),
    "Resuming paper's classifier": resumed_training("paper", "classification", **_AUGMENTED),
    "Resuming paper's DeepLab": resumed_training("paper", "segmentation", **_AUGMENTED),
}


def step_without_waiting(bench: Bench) -> Finding:
    if bench.compute.device.type != "cuda":
        raise NotChecked("only CUDA reports waiting")
    with bench.compute.repeatable(strict=True), warnings.catch_warnings(record=True) as reports:
        warnings.filterwarnings("always", ".*synchronizing CUDA operation")
        training = start_training(_trial(bench, "quick", "classification", spoil=True, steps=1000), bench.compute)
        training.step()
        torch.cuda.set_sync_debug_mode("warn")
        try:
            training.step()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    if waits := [report for report in reports if "synchronizing CUDA operation" in str(report.message)]:
        raise Failed(f"it waits {len(waits)} times, first in {waits[0].filename.rpartition('/')[2]}:{waits[0].lineno}")
    return Finding()


def estimated_cost(bench: Bench) -> Finding:
    recipe = resolve_settings("paper", {}).classification.changed(size=bench.scale.size or 128)
    batch = min(32, bench.scale.timed)
    with bench.compute.repeatable():
        cost = measure_cost(recipe, batch, bench.compute)
    if not (cost.seconds > 0 and cost.bytes_each > 0):
        raise Failed(f"it expects {cost}")
    return Finding(rate=1 / cost.seconds, note=f"{cost.memory(batch) / 1e9:.1f} GB for {batch} pictures")


def out_of_memory(bench: Bench) -> Finding:
    if not bench.compute.on_gpu:
        raise NotChecked("it needs a GPU")
    for guard in (memory_guard(ClassifierRecipe()), bench.compute.repeatable()):
        with suppress(InputError):
            with guard:
                torch.empty(2**42, device=bench.compute.device)
            raise Failed("16 TB were granted")
    return Finding()
