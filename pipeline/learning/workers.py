"""Who runs the trials: this process, one after another."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from pipeline.config.settings import SegmenterRecipe
from pipeline.core.progress import Progress
from pipeline.learning.compute import Compute
from pipeline.learning.cores import half_of_the_cores
from pipeline.learning.trials import Trial, run_trial


@dataclass
class Workers:
    compute: Compute
    checkpoint_seconds: float
    progress: Progress
    devices: int = 1

    def run(self, trials: Sequence[Trial], epochs: int | None, name: str) -> None:
        if not trials:
            return
        reached = [0] * len(trials)
        with self.progress.task(name, sum(trial.steps(epochs) for trial in trials)) as tick:

            def reach(index: int, step: int) -> None:
                """Steps before a checkpoint, or after an early stop, take no time, and must not flatter the pace."""
                if step > reached[index]:
                    tick(skipped=step - reached[index] - 1)
                    reached[index] = step

            self._run(trials, epochs, reach)

    def _run(self, trials: Sequence[Trial], epochs: int | None, reach: Callable[[int, int], None]) -> None:
        for index, trial in enumerate(trials):
            # The finder's small layers gain little from more cores, and the shift is measured on the others meanwhile.
            is_small = isinstance(trial.recipe, SegmenterRecipe) and trial.recipe.network == "finder"
            with half_of_the_cores() if is_small else nullcontext():
                run_trial(trial, epochs, self.compute, self.checkpoint_seconds, partial(reach, index))
            reach(index, trial.steps(epochs))
