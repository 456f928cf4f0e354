"""Run each model's search, and record every trial."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.settings import Recipe
from pipeline.core.cache import TRAININGS, digest
from pipeline.core.problems import InputError, Problem
from pipeline.core.warning_kinds import Kind
from pipeline.learning.procedures import procedure_of
from pipeline.learning.search import Search, advance, draw_recipes, restore_weights, run_searches
from pipeline.learning.trials import TrainingData, Trial
from pipeline.learning.workers import Workers
from pipeline.steps.context import RunContext
from pipeline.store.tables import Tables, warnings

MOST_CURVE_POINTS = 200


@dataclass(frozen=True)
class TrainingRequest:
    recipe: Recipe
    data: TrainingData
    seed_name: str  # A remedy shares its parent's seed, so that the two differ by the remedy alone.


@dataclass(frozen=True)
class Trainer:
    context: RunContext
    workers: Workers

    def train(self, task: str, requests: Mapping[str, TrainingRequest], title: str) -> tuple[dict[str, Trial], Tables]:
        """Each model's winning trial. The requests must agree on their number of trials and on pruning."""
        if not requests:
            return {}, Tables()
        self.context.runtime.unload()
        searches = {name: Search(self._trials(task, request)) for name, request in requests.items()}
        run_searches(searches, self.workers, title)
        for name, search in searches.items():
            record = search.outcomes[search.winner].record
            if record.diverged and record.score is None:
                what = f"the {task} model {name} diverged by step {record.step}"
                raise InputError(Problem("settings", what, "Lower the learning_rate"))
        winners = {name: search.trials[search.winner] for name, search in searches.items()}
        return winners, Tables.joined(_trial_rows(task, name, search) for name, search in searches.items())

    def further_seeds(self, task: str, winners: Mapping[str, Trial]) -> tuple[dict[tuple[str, int], Path], Tables]:
        """The weights of each model's winning recipe, trained again on the same split, by model and seed."""
        trials = {
            (name, number): self._trial(winner.recipe, winner.data, digest(winner.data), task, name, f"seed {number}")
            for name, winner in winners.items()
            for number in range(1, self.context.settings.seeds)
        }
        self.context.runtime.unload()
        title = f"Training further seeds ({task})"
        outcomes = dict(zip(trials, advance(list(trials.values()), None, self.workers, title), strict=True))
        restore_weights(list(trials.values()), self.workers, title)
        diverged = [
            key for key, outcome in outcomes.items() if outcome.record.diverged and outcome.record.score is None
        ]
        notes = (f"Seed {number} of the {task} model {name} diverged, and is left out." for name, number in diverged)
        return {key: trial.weights for key, trial in trials.items() if key not in diverged}, warnings(
            *notes, kind=Kind.SEED_DIVERGED
        )

    def _trials(self, task: str, request: TrainingRequest) -> list[Trial]:
        data, job = digest(request.data), (task, request.seed_name)
        recipes = draw_recipes(request.recipe, self.context.seed(*job, "search"))
        return [
            self._trial(recipe, request.data, data, *job, *([f"trial {number}"] if number else []))
            for number, recipe in enumerate(recipes)
        ]

    def _trial(self, recipe: Recipe, data: TrainingData, data_digest: str, *job: str) -> Trial:
        compute, seed = self.context.runtime.compute, self.context.seed(*job)
        inputs = recipe.of_one_training(), data_digest, seed, compute.device.type, compute.bf16, compute.compile
        return Trial(recipe, data, seed, self.context.cache.place(TRAININGS, *inputs))


def _trial_rows(task: str, model: str, search: Search) -> Tables:
    trials, curves = [], []
    for number, trial in enumerate(search.trials):
        outcome, identity = search.outcomes[number], {"task": task, "model": model, "trial": number}
        record = outcome.record
        if record.diverged or not record.ended:
            ending = "diverged" if record.diverged else "pruned"
        else:
            ending = "stopped early" if record.step < trial.steps() else "complete"
        row = {
            "settings": trial.recipe.model_dump_json(exclude={"search"}),
            "criterion": procedure_of(trial.recipe).criteria.get(task),
            "validation_score": record.score,
            "seconds": record.seconds,
            "selected": number == search.winner,
            "ending": ending,
            "device": outcome.device,
            "steps": record.step,
            "best_epoch": record.best_epoch or None,
        }
        trials.append(identity | row)
        points = record.curve[:: -(-len(record.curve) // MOST_CURVE_POINTS) or 1]
        curves += [identity | {"step": step, "loss": loss, "validation_score": score} for step, loss, score in points]
    return Tables(trials=trials, training_curves=curves)
