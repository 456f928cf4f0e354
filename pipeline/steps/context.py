"""The surroundings in which steps run networks. It holds no results: each step returns its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Self, TypeVar

from pipeline.config.settings import Settings
from pipeline.core.cache import Cache
from pipeline.core.progress import Progress
from pipeline.core.seeds import seed_for
from pipeline.learning.cores import on_each_core
from pipeline.learning.models import Runtime
from pipeline.learning.predictor import Picture
from pipeline.study.photographs import Photograph

Item = TypeVar("Item", Photograph, Picture)
Answer = TypeVar("Answer")

PHOTOGRAPHS_AT_ONCE = 16
PICTURES_AT_ONCE = 128


@dataclass(frozen=True)
class RunContext:
    settings: Settings
    study_seed: int
    runtime: Runtime
    cache: Cache
    progress: Progress

    def seed(self, *job: str) -> int:
        return seed_for(self.study_seed, *job)

    def quiet(self) -> Self:
        return replace(self, progress=Progress(quiet=True))

    def in_chunks(
        self,
        title: str,
        kind: str,
        items: Sequence[Item],
        inputs: object,
        work: Callable[[Sequence[Item]], Sequence[Answer]],
        key: Callable[[Item], object] = lambda item: (item.digest, item.cropped),
        at_once: int = PHOTOGRAPHS_AT_ONCE,
        side_by_side: bool = False,
    ) -> Iterator[tuple[Item, Answer]]:
        """Each chunk is cached under `inputs` and its items' keys.

        None spans two cohorts, so a change to one leaves the others' chunks as they are. With `side_by_side`, several
        chunks are worked on at once, so `work` must be safe in threads.
        """
        ordered, compute = sorted(items, key=lambda item: (item.cohort, item.id)), self.runtime.compute
        cohorts = (list(group) for _, group in groupby(ordered, lambda item: item.cohort))
        chunks = [
            cohort_items[start : start + at_once]
            for cohort_items in cohorts
            for start in range(0, len(cohort_items), at_once)
        ]

        def answers(chunk: Sequence[Item]) -> Sequence[Answer]:
            keys = inputs, list(map(key, chunk)), compute.device.type, compute.bf16
            return self.cache.keep(kind, keys, partial(work, chunk))

        if chunks:
            with self.progress.task(title, len(chunks)) as tick:
                answered = on_each_core(answers, chunks, compute) if side_by_side else map(answers, chunks)
                for chunk_answers, chunk in zip(answered, chunks, strict=True):
                    yield from zip(chunk, chunk_answers, strict=True)
                    tick()
