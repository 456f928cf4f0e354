"""One trial, from its first step or its last checkpoint. The same function runs here and on a Ray worker."""

import io
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from pipeline.config.settings import ClassifierRecipe, Recipe, SegmenterRecipe
from pipeline.core.cache import discard, is_intact, write_whole
from pipeline.learning.classifier import ClassifierTask, Crops
from pipeline.learning.compute import Compute, memory_guard
from pipeline.learning.networks import network_for
from pipeline.learning.procedures import procedure_of
from pipeline.learning.segmenter import Example, FixedViewTask, ZoomingTask
from pipeline.learning.training import Record, Training, TrainingTask
from pipeline.learning.weights import halved, save_weights

Photographs = Crops | Sequence[Example]


@dataclass(frozen=True)
class TrainingData:
    train: Photographs
    validation: Photographs
    start: Path  # the weights to start from


@dataclass(frozen=True)
class Outcome:
    record: Record
    device: str


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    data: TrainingData
    seed: int
    folder: Path

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.pt"

    def steps(self, epochs: int | None = None) -> int:
        return procedure_of(self.recipe).steps(len(self.data.train), epochs)

    def outcome(self, epochs: int | None = None) -> Outcome | None:
        """How it stood after so many epochs, or at its end, if it has come that far."""
        file = self.outcome_file(epochs)
        if not is_intact(file):
            return None
        stored = json.loads(file.read_bytes())
        return Outcome(Record(**stored["record"]), stored["device"])

    def outcome_file(self, epochs: int | None) -> Path:
        return self.folder / f"outcome-{epochs or 'end'}.json"


def start_training(trial: Trial, compute: Compute) -> Training:
    torch.manual_seed(trial.seed)
    network = network_for(trial.recipe)
    network.load_state_dict(network.state_dict() | load_file(trial.data.start))
    return Training(network, _task(trial, compute))


def run_trial(
    trial: Trial, epochs: int | None, compute: Compute, checkpoint_seconds: float, reach: Callable[[int], None]
) -> None:
    """Train to the end, or pause after `epochs`. `reach` hears of each step's number."""
    with memory_guard(trial.recipe), compute.repeatable(strict=True):
        training, last_step = start_training(trial, compute), trial.steps(epochs)
        if is_intact(trial.checkpoint):
            state = torch.load(trial.checkpoint, map_location=compute.device, weights_only=True)
            if state["record"]["step"] <= last_step:
                training.restore(state)
            del state
        record = training.record
        saved = counted = time.perf_counter()
        while not record.ended and record.step < last_step:
            training.step()
            now = time.perf_counter()
            record.seconds, counted = record.seconds + now - counted, now
            if not record.ended and (now - saved >= checkpoint_seconds or record.step == last_step):
                _save(training.state(), trial.checkpoint)
                saved = time.perf_counter()
            reach(record.step)
    outcome = json.dumps({"record": vars(record), "device": str(compute)}).encode()
    if record.ended:
        save_weights(halved(training.result()), trial.weights, trial.recipe)
        write_whole(trial.outcome_file(None), outcome)
        discard(trial.checkpoint)
    write_whole(trial.outcome_file(epochs), outcome)


def _task(trial: Trial, compute: Compute) -> TrainingTask:
    recipe, train, validation = trial.recipe, trial.data.train, trial.data.validation
    if isinstance(train, Crops):
        assert isinstance(validation, Crops) and isinstance(recipe, ClassifierRecipe)
        return ClassifierTask(train, validation, recipe, compute, trial.seed)
    assert not isinstance(validation, Crops) and isinstance(recipe, SegmenterRecipe)
    kind = ZoomingTask if procedure_of(recipe).zooms else FixedViewTask
    return kind(train, validation, recipe, compute, trial.seed)


def _save(state: dict[str, Any], path: Path) -> None:
    buffer = io.BytesIO()  # Writing a file itself, torch would report a full disk as a RuntimeError.
    torch.save(state, buffer)
    write_whole(path, buffer.getbuffer())
