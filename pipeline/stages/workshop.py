"""What the stages that run networks share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

from pipeline.arrays import Floats
from pipeline.cache import Cache, file_digest
from pipeline.learning.compute import Compute
from pipeline.learning.inference import finished
from pipeline.learning.networks import Classifier, Segmenter
from pipeline.learning.weights import body_digest, classifier_recipe, head_of, load_classifier, load_segmenter
from pipeline.progress import Progress
from pipeline.remedies import Blend
from pipeline.seeds import seed_for
from pipeline.settings import ClassifierRecipe, Settings
from pipeline.store.results import Results
from pipeline.store.writer import Draft
from pipeline.study.photographs import Photograph

Answer = TypeVar("Answer")

PHOTOGRAPHS_AT_ONCE = 16
CROPS_AT_ONCE = 128


@dataclass(frozen=True)
class Model:
    """A trained network, on disk."""

    name: str
    weights: Path
    trained_on: list[str]
    blends: tuple[Blend, ...] = ()

    @cached_property
    def digest(self) -> str:
        return file_digest(self.weights)

    @cached_property
    def recipe(self) -> ClassifierRecipe:
        return classifier_recipe(self.weights)

    @cached_property
    def body(self) -> str:
        """Equal for classifiers that differ only in their last layer."""
        return body_digest(self.weights)

    @cached_property
    def head(self) -> tuple[Floats, float]:
        return head_of(self.weights)


class Workshop:
    def __init__(
        self,
        settings: Settings,
        seed: int,
        compute: Compute,
        cache: Cache,
        draft: Draft,
        results: Results,
        progress: Progress,
    ) -> None:
        self.settings, self.study_seed, self.compute = settings, seed, compute
        self.cache, self.draft, self.results, self.progress = cache, draft, results, progress
        self.measured: dict[str, dict[str, Any]] = {}  # what each network gave for each photograph, for later stages
        self.most_loaded = 1
        self._loaded: dict[Path, Segmenter | Classifier] = {}

    def seed(self, *job: str) -> int:
        return seed_for(self.study_seed, *job)

    def warn_now(self, message: str) -> None:
        """For what the user would want to stop a long run for. Other warnings wait for its end."""
        if message not in self.results.warnings:
            self.progress.say(f"Warning: {message}")
        self.results.warn(message)

    def segmenter(self, model: Model) -> Segmenter:
        network = self._ready(model, load_segmenter)
        assert isinstance(network, Segmenter)
        return network

    def classifier(self, model: Model) -> Classifier:
        network = self._ready(model, load_classifier)
        assert isinstance(network, Classifier)
        return network

    def keep(self, kind: str, inputs: object, make: Callable[[], Answer]) -> Answer:
        return self.cache.keep(kind, (inputs, self.compute.device.type, self.compute.bf16), make)

    def each(
        self,
        title: str,
        kind: str,
        members: Sequence[Photograph],
        inputs: object,
        work: Callable[[Sequence[Photograph]], Sequence[Answer]],
        of_member: Callable[[Photograph], object] = lambda member: (member.digest, member.cropped),
        at_once: int = PHOTOGRAPHS_AT_ONCE,
    ) -> Iterator[tuple[Photograph, Answer]]:
        """Works in cached chunks. None spans two cohorts, so a change to one leaves the others' chunks as they are."""
        ordered = sorted(members, key=lambda member: (member.cohort, member.id))
        cohorts = (list(own) for _, own in groupby(ordered, lambda member: member.cohort))
        chunks = [own[start : start + at_once] for own in cohorts for start in range(0, len(own), at_once)]
        if chunks:
            with self.progress.task(title, len(chunks)) as tick:
                for chunk in chunks:
                    answers = self.keep(kind, (inputs, list(map(of_member, chunk))), partial(work, chunk))
                    yield from zip(chunk, answers, strict=True)
                    tick()

    def _ready(self, model: Model, load: Callable[[Path], Segmenter | Classifier]) -> Segmenter | Classifier:
        if model.weights not in self._loaded:
            if len(self._loaded) >= self.most_loaded:
                self._loaded.popitem()
            self._loaded[model.weights] = finished(load(model.weights), self.compute)  # type: ignore[type-var]
        return self._loaded[model.weights]
