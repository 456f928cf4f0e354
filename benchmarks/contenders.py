"""The two sides of the speed benchmark. Each runs in a process of its own, since fundusgap tunes its whole process."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from benchmarks import baseline
from pipeline.config.profiles import resolve_settings
from pipeline.config.settings import Recipe
from pipeline.core.memory import reuse_freed_memory
from pipeline.learning.classifier import Crops
from pipeline.learning.compute import choose_compute
from pipeline.learning.inference import classify, for_inference
from pipeline.learning.segmenter import Example
from pipeline.learning.trials import TrainingData, Trial, start_training
from pipeline.learning.weights import classifier_from

RATE = 1e-4

Work = Callable[[], np.ndarray]


@dataclass(frozen=True)
class Job:
    name: str
    folder: Path  # of the pictures, as PNG and as NumPy arrays, and the weights that both sides start from
    count: int
    batch: int
    steps: int
    augmented: bool = True

    @property
    def segments(self) -> bool:
        return self.name == "segmenter_train"

    @property
    def weights(self) -> Path:
        return self.folder / f"{'segmenter' if self.segments else 'classifier'}.safetensors"

    def files(self, kind: str) -> list[Path]:
        return [self.folder / f"{number}.{kind}" for number in range(self.count)]

    def recipe(self) -> Recipe:
        paper = resolve_settings("paper", {})
        changes = dict.fromkeys(["flips", "quarter_turns", "shifts"], self.augmented)
        if self.segments and not self.augmented:
            changes |= {"dropout": 0}
        own = paper.segmentation if self.segments else paper.classification
        return own.changed(batch_size=self.batch, learning_rate=RATE, patience=0, **changes)


def plain(job: Job, device: torch.device) -> Work:
    torch.backends.cudnn.benchmark = True
    network, state = baseline.segmenter() if job.segments else baseline.classifier(), load_file(job.weights)
    if not job.segments:
        state = {key.removeprefix("backbone.").replace("head.", "fc."): tensor for key, tensor in state.items()}
    network.load_state_dict(state)
    network.to(device)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Dropout) and not job.augmented:
            layer.p = 0
    training = job.name.endswith("train")
    files = baseline.Files(
        job.files("whole.png" if job.segments else "crop.png"),
        job.files("mask.png") if job.segments else [number % 2 for number in range(job.count)],
        job.recipe().shift_px if training and job.augmented else None,
    )
    batches = baseline.loader(files, job.batch, device, shuffle=training)
    if training:
        losses = baseline.training_steps(network, batches, device, RATE)
        return lambda: torch.stack([next(losses) for _ in range(job.steps)]).cpu().numpy()
    apply = baseline.scores if job.name == "inference" else baseline.grad_cams
    return lambda: apply(network, batches, device).numpy()


def tuned(job: Job, device: torch.device) -> Work:
    compute, recipe = choose_compute(device.type), job.recipe()
    crops = [] if job.segments else [np.load(file) for file in job.files("crop.npy")]
    if not job.name.endswith("train"):
        network, stack = for_inference(classifier_from(recipe, load_file(job.weights)), compute), np.stack(crops)
        return lambda: getattr(classify(network, stack, compute), "scores" if job.name == "inference" else "cams")
    examples = [Example(file, False) for file in job.files("layers.npy")]
    photographs = examples if job.segments else Crops(crops, np.arange(job.count) % 2 == 1, [""] * job.count)
    training = start_training(
        Trial(recipe, TrainingData(photographs, photographs, job.weights), 0, job.folder), compute
    )
    training.task.validate = lambda network: None  # Neither side validates.

    def work() -> np.ndarray:
        for _ in range(job.steps):
            training.step()
        return np.array([loss for _, loss, _ in training.record.curve])

    return work


def serve(side: Callable[[Job, torch.device], Work], device: str, line: Connection) -> None:
    """Sets up each job that it is sent, and runs it once for every True. None ends it."""
    if side is tuned:
        reuse_freed_memory()
    with choose_compute(device).repeatable() if side is tuned else nullcontext():
        _serve(side, device, line)


def _serve(side: Callable[[Job, torch.device], Work], device: str, line: Connection) -> None:
    while (message := line.recv()) is not None:
        if isinstance(message, Job):
            work = side(message, torch.device(device))
            line.send(None)
            continue
        started = time.perf_counter()
        output = work()
        if device == "cuda":
            torch.cuda.synchronize()
        line.send((time.perf_counter() - started, output))
