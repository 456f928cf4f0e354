"""Run each model's search, and record every trial."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.cache import TRAININGS, digest, is_intact
from pipeline.learning.search import Search, advance, draw_recipes, restore_weights, run_searches
from pipeline.learning.trials import Lessons, Trial
from pipeline.learning.weights import Pretrained, save_weights, state_digest
from pipeline.learning.workers import Workers
from pipeline.problems import InputError, Problem
from pipeline.settings import Recipe
from pipeline.stages.workshop import Model, Workshop
from pipeline.store.schema import WEIGHTS
from pipeline.vocabulary import CLASSIFICATION, SEGMENTATION

MOST_CURVE_POINTS = 200
_CRITERIA = {
    (SEGMENTATION, "quick"): "iou",
    (SEGMENTATION, "published"): "pixel_accuracy",
    (CLASSIFICATION, "quick"): "auroc",
    (CLASSIFICATION, "published"): "accuracy",
}


@dataclass(frozen=True)
class Order:
    recipe: Recipe
    lessons: Lessons
    trained_on: list[str]
    seed_name: str  # A remedy shares its parent's seed, so that less than chance parts the two.


@dataclass
class Trainer:
    shop: Workshop
    workers: Workers
    winners: dict[tuple[str, str], Trial] = field(default_factory=dict)

    def starting_point(self, pretrained: Pretrained) -> Path:
        if warning := pretrained.warning:
            self.shop.warn_now(warning)
        file = self.shop.cache.folder / "pretrained" / f"{state_digest(pretrained.state)[:24]}.safetensors"
        if not is_intact(file):
            save_weights(pretrained.state, file)
        return file

    def train(self, task: str, orders: Mapping[str, Order], title: str) -> dict[str, Model]:
        """The orders must agree on their number of trials and on pruning."""
        if not orders:
            return {}
        searches = {name: Search(self._trials(task, order)) for name, order in orders.items()}
        run_searches(searches, self.workers, title)
        for name, search in searches.items():
            record = search.outcomes[search.winner].record
            if record.diverged and record.score is None:
                what = f"the {task} model {name} diverged by step {record.step}"
                raise InputError(Problem("settings", what, "Lower the learning_rate"))
            self._record(task, name, search)
            self.winners[task, name] = search.trials[search.winner]
        return {name: Model(name, self.winners[task, name].weights, order.trained_on) for name, order in orders.items()}

    def further_seeds(self, task: str, models: Mapping[str, Model]) -> dict[tuple[str, int], Model]:
        """Each model's winning recipe again, on the same split."""
        trials = {}
        for name in models:
            winner = self.winners[task, name]
            lessons = digest(winner.lessons)
            for number in range(1, self.shop.settings.seeds):
                seed = self.shop.seed(task, name, f"seed {number}")
                trials[name, number] = self._trial(winner.recipe, winner.lessons, lessons, seed)
        title = f"Training further seeds ({task})"
        outcomes = advance(list(trials.values()), None, self.workers, title)
        restore_weights(list(trials.values()), self.workers, title)
        models_by_seed = {}
        for ((name, number), trial), outcome in zip(trials.items(), outcomes, strict=True):
            if outcome.record.diverged and outcome.record.score is None:
                self.shop.results.warn(f"Seed {number} of the {task} model {name} diverged, and is left out.")
            else:
                models_by_seed[name, number] = Model(f"{name}, seed {number}", trial.weights, models[name].trained_on)
        return models_by_seed

    def enrol(self, task: str, model: Model, parent: str | None = None) -> None:
        """Make it one of the run's models."""
        # The number keeps apart two cohorts whose names differ only in what a file name cannot hold.
        number = 1 + sum(row["task"] == task for row in self.shop.results.rows["models"])
        file = f"{WEIGHTS}/{task}-{number}-{re.sub(r'[^A-Za-z0-9]+', '_', model.name)[:120]}.safetensors"
        self.shop.draft.add_file(model.weights, file)
        row = {"task": task, "model": model.name, "weights": file, "trained_on": model.trained_on, "parent": parent}
        row["blends"] = json.dumps([vars(blend) for blend in model.blends]) if model.blends else None
        self.shop.results.add("models", [row | {"probabilities": task == CLASSIFICATION or None}])

    def _trials(self, task: str, order: Order) -> list[Trial]:
        lessons, job = digest(order.lessons), (task, order.seed_name)
        recipes = draw_recipes(order.recipe, self.shop.seed(*job, "search"))
        return [
            self._trial(recipe, order.lessons, lessons, self.shop.seed(*job, *[f"trial {number}"] * bool(number)))
            for number, recipe in enumerate(recipes)
        ]

    def _trial(self, recipe: Recipe, lessons: Lessons, lessons_digest: str, seed: int) -> Trial:
        compute = self.shop.compute
        inputs = recipe.of_one_training(), lessons_digest, seed, compute.device.type, compute.bf16, compute.compile
        return Trial(recipe, lessons, seed, self.shop.cache.place(TRAININGS, *inputs))

    def _record(self, task: str, model: str, search: Search) -> None:
        for number, trial in enumerate(search.trials):
            outcome, identity = search.outcomes[number], {"task": task, "model": model, "trial": number}
            record = outcome.record
            if record.diverged or not record.ended:
                ending = "diverged" if record.diverged else "pruned"
            else:
                ending = "stopped early" if record.step < trial.steps() else "complete"
            row = {
                "settings": trial.recipe.model_dump_json(exclude={"search"}),
                "criterion": _CRITERIA.get((task, trial.recipe.procedure)),
                "validation_score": record.score,
                "seconds": record.seconds,
                "selected": number == search.winner,
                "ending": ending,
                "device": outcome.device,
                "steps": record.step,
                "best_epoch": record.best_epoch or None,
            }
            self.shop.results.add("trials", [identity | row])
            points = record.curve[:: -(-len(record.curve) // MOST_CURVE_POINTS) or 1]
            self.shop.results.add(
                "training_curves",
                (identity | {"step": step, "loss": loss, "validation_score": score} for step, loss, score in points),
            )
