"""What the stages that run networks share."""

import re
from dataclasses import dataclass
from pathlib import Path

import torch

from pipeline.learning.compute import Compute
from pipeline.learning.training import History
from pipeline.learning.weights import Pretrained, save_weights
from pipeline.progress import Progress
from pipeline.seeds import seed_for
from pipeline.settings import Recipe
from pipeline.store.results import Results
from pipeline.study.study import Study
from pipeline.vocabulary import CLASSIFICATION


@dataclass(frozen=True)
class Workshop:
    study: Study
    compute: Compute
    pretrained: Pretrained
    folder: Path
    results: Results
    progress: Progress

    def seed(self, *job: str) -> int:
        return seed_for(self.study.file.seed, *job)

    def keep_model(
        self, task: str, model: str, network: torch.nn.Module, history: History, validation_score: float | None
    ) -> None:
        recipe: Recipe = getattr(self.study.settings, task)
        models = self.study.models(task)
        # The number keeps apart two cohorts whose names differ only in what a file name cannot hold.
        file = f"weights/{task}-{list(models).index(model) + 1}-{re.sub(r'[^A-Za-z0-9]+', '_', model)}.safetensors"
        save_weights(network, self.folder / file, {"task": task, "model": model, "recipe": recipe.model_dump_json()})
        identity = {"task": task, "model": model}
        probabilities = True if task == CLASSIFICATION else None
        self.results.add(
            "models", [identity | {"weights": file, "trained_on": models[model], "probabilities": probabilities}]
        )
        trial = identity | {"trial": 0}
        outcome = {"validation_score": validation_score, "seconds": history.seconds, "selected": True}
        self.results.add("trials", [trial | {"settings": recipe.model_dump_json()} | outcome])
        self.results.add("training_curves", (trial | {"step": step, "loss": loss} for step, loss in history.losses))
