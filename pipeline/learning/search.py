"""Draw a model's trials, run them, and pick the best on validation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from pipeline.config.settings import Recipe
from pipeline.core.cache import discard, is_intact
from pipeline.learning.procedures import procedure_of
from pipeline.learning.trials import Outcome, Trial
from pipeline.learning.workers import Workers

RUNG_FACTOR = 3

SomeRecipe = TypeVar("SomeRecipe", bound=Recipe)


@dataclass
class Search:
    trials: Sequence[Trial]
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    pruned: set[int] = field(default_factory=set)

    def ranked(self) -> list[int]:
        """The trials still in the running, the best first. Of equals, the earlier leads."""

        def merit(number: int) -> tuple[bool, float]:
            record = self.outcomes[number].record
            return (not record.diverged, 0) if record.score is None else (True, record.score)

        return sorted(self.running(), key=merit, reverse=True)

    def running(self) -> list[int]:
        return [number for number in range(len(self.trials)) if number not in self.pruned]

    @property
    def winner(self) -> int:
        return self.ranked()[0]


def draw_recipes(recipe: SomeRecipe, seed: int) -> list[SomeRecipe]:
    """At random, so that no draw waits for another's result, and any number of workers gives the same trials."""
    random, choices = np.random.default_rng(seed), sorted(recipe.search.items())
    draws = ({key: values[random.integers(len(values))] for key, values in choices} for _ in range(recipe.trials))
    return [recipe.changed(**draw) for draw in draws]


def rungs(recipe: Recipe) -> list[tuple[int | None, int]]:
    """The epochs at which trials pause, None being the end, each with how many trials train up to it.

    This is successive halving (Jamieson and Talwalkar, AISTATS 2016). All trials pause together, so it does not
    depend on the order in which they happen to finish.
    """
    found: list[tuple[int | None, int]] = []
    epochs, count = recipe.prune_after, recipe.trials
    while recipe.pruning and procedure_of(recipe).by_epochs and count > 1 and epochs < recipe.epochs:
        found.append((epochs, count))
        epochs, count = epochs * RUNG_FACTOR, math.ceil(count / RUNG_FACTOR)
    return [*found, (None, count)]


def run_searches(searches: Mapping[str, Search], workers: Workers, name: str) -> None:
    """Searches of one recipe, side by side, so that many workers all have work."""
    for epochs, count in rungs(next(iter(searches.values())).trials[0].recipe):
        for search in (search for search in searches.values() if search.outcomes):
            for number in search.ranked()[count:]:
                search.pruned.add(number)
                discard(search.trials[number].checkpoint)
        entrants = [(search, number) for search in searches.values() for number in search.running()]
        trials = [search.trials[number] for search, number in entrants]
        for (search, number), outcome in zip(entrants, advance(trials, epochs, workers, name), strict=True):
            search.outcomes[number] = outcome
    winners = [search.trials[search.winner] for search in searches.values()]
    for trial in (trial for search in searches.values() for trial in search.trials):
        if all(trial.folder != winner.folder for winner in winners):
            discard(trial.weights)
    restore_weights(winners, workers, name)


def restore_weights(trials: Sequence[Trial], workers: Workers, name: str) -> None:
    """Trains again those whose weights are damaged, or were deleted when they lost an earlier search."""
    workers.run([trial for trial in trials if not is_intact(trial.weights)], None, name)


def advance(trials: Sequence[Trial], epochs: int | None, workers: Workers, name: str) -> list[Outcome]:
    def reached(trial: Trial) -> Outcome | None:
        final = trial.outcome()
        return final if final and final.record.step <= trial.steps(epochs) else trial.outcome(epochs)

    waiting = {trial.folder: trial for trial in trials if reached(trial) is None}
    workers.run(list(waiting.values()), epochs, f"{name}, to epoch {epochs}" if epochs else name)
    outcomes = [outcome for trial in trials if (outcome := reached(trial))]
    assert len(outcomes) == len(trials), "a trial left no outcome"
    return outcomes
