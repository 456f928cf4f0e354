"""The two sides of the speed benchmark. Each runs in a process of its own, since fundusgap tunes its whole process."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

from benchmarks import baseline
from pipeline.config.profiles import resolve_settings
from pipeline.config.settings import Recipe
from pipeline.core.memory import reuse_freed_memory
from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import STUDIO, Shot, photograph
from pipeline.imaging.discs import enclosing_circle
from pipeline.imaging.windows import cut
from pipeline.learning.classifier import Crops
from pipeline.learning.compute import Compute, choose_compute
from pipeline.learning.inference import classify, for_inference
from pipeline.learning.segmenter import Example, working_layers
from pipeline.learning.trials import TrainingData, Trial, start_training
from pipeline.learning.weights import classifier_from

RATE = 1e-4
EYES = 16

Work = Callable[[], np.ndarray]


@dataclass(frozen=True)
class Job:
    name: str
    folder: Path  # of the pictures, as PNG and as NumPy arrays, and the weights that both sides start from
    count: int
    batch: int
    steps: int
    augmented: bool = True
    size: int | None = None  # in place of the profile's
    eyes: int = EYES  # that its pictures repeat
    loaders: int = baseline.WORKERS

    @property
    def segments(self) -> bool:
        return self.name == "segmenter_train"

    @property
    def weights(self) -> Path:
        return self.folder / f"{'segmenter' if self.segments else 'classifier'}.safetensors"

    def files(self, kind: str) -> list[Path]:
        return [self.folder / f"{number % self.eyes}.{kind}" for number in range(self.count)]

    def recipe(self) -> Recipe:
        paper = resolve_settings("paper", {})
        changes = dict.fromkeys(["flips", "quarter_turns", "shifts"], self.augmented)
        if self.segments and not self.augmented:
            changes |= {"dropout": 0}
        recipe = paper.segmentation if self.segments else paper.classification
        changes |= {"size": self.size or recipe.size, "batch_size": self.batch}
        return recipe.changed(learning_rate=RATE, patience=0, **changes)


def drawn_eyes(count: int = EYES) -> list[Shot]:
    """Every second one has glaucoma."""
    random = np.random.default_rng(0)
    eyes = (paint_eye(0.35 + 0.4 * (number % 2), bool(number % 2), 0.3, random) for number in range(count))
    return [photograph(eye, False, STUDIO, random) for eye in eyes]


def disc_crop(eye: Shot, size: int) -> np.ndarray:
    return cut(eye.pixels, enclosing_circle(eye.disc).window(1.6), size)


def write_pictures(job: Job, eyes: list[Shot]) -> None:
    recipe = job.recipe()
    for number, eye in enumerate(eyes):
        pixels = working_layers(eye.pixels, eye.disc, recipe) if job.segments else disc_crop(eye, recipe.size)
        np.save(job.folder / f"{number}.{'layers' if job.segments else 'crop'}.npy", pixels)
        pictures = {"whole": pixels[..., :3], "mask": pixels[..., 3]} if job.segments else {"crop": pixels}
        for kind, picture in pictures.items():
            Image.fromarray(picture).save(job.folder / f"{number}.{kind}.png")


def plain(job: Job, compute: Compute) -> Work:
    device = compute.device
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
    batches = baseline.loader(files, job.batch, device, training, job.loaders)
    if training:
        losses = baseline.training_steps(network, batches, device, RATE)
        return lambda: torch.stack([next(losses) for _ in range(job.steps)]).cpu().numpy()
    apply = baseline.scores if job.name == "inference" else baseline.grad_cams
    return lambda: apply(network, batches, device).numpy()


def tuned(job: Job, compute: Compute) -> Work:
    recipe = job.recipe()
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


def serve(side: Callable[[Job, Compute], Work], device: str, line: Connection) -> None:
    """Sets up each job that it is sent, and runs it once for every True. None ends it."""
    compute = choose_compute(device)
    if side is tuned:
        reuse_freed_memory()
    with compute.repeatable(strict=True) if side is tuned else torch.backends.cudnn.flags(enabled=True, benchmark=True):
        _serve(side, compute, line)


def _serve(side: Callable[[Job, Compute], Work], compute: Compute, line: Connection) -> None:
    while (message := line.recv()) is not None:
        if isinstance(message, Job):
            work = side(message, compute)
            line.send(None)
            continue
        started = time.perf_counter()
        output = work()
        compute.synchronise()
        line.send((time.perf_counter() - started, output))
