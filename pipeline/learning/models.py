"""Our own networks as models: weights on disk, which are loaded when they are first needed."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from scipy.special import expit

from pipeline.config.settings import ClassifierRecipe
from pipeline.core.arrays import Flags, Floats, Pixels
from pipeline.core.cache import digest, file_digest
from pipeline.learning.compute import Compute
from pipeline.learning.disc_finding import Outline, find_discs
from pipeline.learning.heads import Head
from pipeline.learning.inference import Network, classify, features_and_maps, for_inference
from pipeline.learning.kept_cells import KeptCells
from pipeline.learning.networks import Classifier, Look, Segmenter, TimmBody
from pipeline.learning.predictor import Picture, Prediction, View, stacked
from pipeline.learning.weights import (
    ClassifierWeights,
    backbone_digest,
    head_of,
    load_classifier,
    load_segmenter,
    load_state,
)

_SEEING = {"size", "grey", "standardise", "clahe", "even_colour", "backbone"}  # what of a recipe decides features
_LOADING = threading.Lock()


@dataclass
class Runtime:
    """What the models of one run share: the device, the networks in memory, and what they have measured."""

    compute: Compute
    most_loaded: int = 1
    measured: dict[tuple[str, str], Any] = field(default_factory=dict)  # by the digests of model and picture
    heads: dict[str, dict[str, Head]] = field(default_factory=dict)  # that want maps, by backbone and own digest
    cells: dict[str, KeptCells] = field(default_factory=dict)  # by backbone
    _loaded: dict[Hashable, Any] = field(default_factory=dict)
    _backbones: dict[Path, str] = field(default_factory=dict)

    def network(self, key: Hashable, load: Callable[[], Network]) -> Network:
        with _LOADING:
            if key not in self._loaded:
                if len(self._loaded) >= self.most_loaded:
                    self._loaded.popitem()
                self._loaded[key] = for_inference(load(), self.compute)
            network: Network = self._loaded[key]
        return network

    def backbone(self, file: Path) -> str:
        """The digest of a weights file, less its last layer."""
        if file not in self._backbones:
            self._backbones[file] = backbone_digest(load_state(file))
        return self._backbones[file]

    def unload(self) -> None:
        self._loaded.clear()
        self.compute.release_memory()


@dataclass(frozen=True)
class TrainedClassifier:
    """A `Predictor` with features and maps. Those that differ only in their last layer share one pass."""

    name: str
    weights: ClassifierWeights
    runtime: Runtime
    view: View = View.CROP
    mapped: bool = False  # whether a last layer on a shared backbone gives maps too; a whole network always does

    def __post_init__(self) -> None:
        if self._maps_from_cells:
            self.runtime.heads.setdefault(self._backbone, {})[self.head.digest] = self.head

    @property
    def recipe(self) -> ClassifierRecipe:
        return self.weights.recipe

    @property
    def size(self) -> int:
        return self.recipe.size

    @cached_property
    def head(self) -> Head:
        return head_of(self.weights)

    @cached_property
    def digest(self) -> str:
        return digest(self._backbone, self.head.digest, self._maps_from_cells)

    def predict(self, pictures: Sequence[Picture]) -> list[Prediction]:
        maps: Sequence[Floats | None] = ()
        if self._maps_from_cells:
            known, head = self.runtime.measured, self.head.digest
            self._measure([picture for picture in pictures if (head, picture.digest) not in known])
            maps = [known[head, picture.digest] for picture in pictures]
        elif not self.weights.head:
            found = classify(self._network(), stacked(pictures, self.view, self.size), self.runtime.compute)
            self.remember(pictures, list(found.features))
            maps = list(found.cams)
        return self.from_features(self.features(pictures), maps)

    def features(self, pictures: Sequence[Picture]) -> list[Floats]:
        """Not copied, so that all models on one backbone hold them once."""
        self._measure(self.unmeasured(pictures))
        return [self.runtime.measured[self._backbone, picture.digest] for picture in pictures]

    def unmeasured(self, pictures: Sequence[Picture]) -> list[Picture]:
        return [picture for picture in pictures if (self._backbone, picture.digest) not in self.runtime.measured]

    def remember(self, pictures: Sequence[Picture], features: Sequence[Floats | None]) -> None:
        for picture, row in zip(pictures, features, strict=True):
            self.runtime.measured[self._backbone, picture.digest] = row

    def logits(self, features: Sequence[Floats]) -> Floats:
        return np.array([self.head.logits(row) for row in features], float)

    def from_features(self, features: Sequence[Floats], maps: Sequence[Floats | None] = ()) -> list[Prediction]:
        logits = self.logits(features)
        return list(map(Prediction, expit(logits).tolist(), logits, features, maps or [None] * len(logits)))

    @property
    def _maps_from_cells(self) -> bool:
        return self.mapped and self.weights.head is not None and self.weights.head.centre is not None

    @cached_property
    def _backbone(self) -> str:
        """The digest of all that decides the model's features."""
        return digest(self.runtime.backbone(self.weights.file), self.recipe.model_dump(include=_SEEING), self.view)

    def _network(self) -> Classifier:
        key = self.weights.file, self.recipe.model_dump_json(include=_SEEING)
        return self.runtime.network(key, partial(load_classifier, ClassifierWeights(self.weights.file, self.recipe)))

    def _measure(self, pictures: Sequence[Picture]) -> None:
        if not pictures:
            return
        heads, views = self.runtime.heads.get(self._backbone, {}), stacked(pictures, self.view, self.size)
        keys, kept = [picture.digest for picture in pictures], self.runtime.cells.get(self._backbone)

        def keep_cells(batch: slice, look: Look) -> None:
            if kept:
                kept.add(keys[batch], look)

        network, compute = self._network(), self.runtime.compute
        features, maps = features_and_maps(network, views, compute, list(heads.values()), keep_cells)
        for model, rows in zip((self._backbone, *heads), (features, *maps), strict=True):
            self.runtime.measured |= {
                (model, key): None if rows is None else rows[place] for place, key in enumerate(keys)
            }
        if self.view == View.CROP:  # The same pixels come again as the controls of altered crops.
            self.remember([Picture.of_crop("", view) for view in views], list(features))


class Backbone(TrainedClassifier):
    """A `Predictor` with a pretrained network's features. It has no last layer, and scores everything 0.5."""

    @cached_property
    def digest(self) -> str:
        return self._backbone

    def class_tokens(self) -> Flags | slice:
        """Which of the network's features are class tokens; all features in a network that has none."""
        key = self._backbone, "class tokens"
        if key not in self.runtime.measured:
            body = self._network().backbone
            self.runtime.measured[key] = body.class_tokens().numpy() if isinstance(body, TimmBody) else slice(None)
        found: Flags | slice = self.runtime.measured[key]
        return found

    def predict(self, pictures: Sequence[Picture]) -> list[Prediction]:
        return [Prediction(0.5, 0, features) for features in self.features(pictures)]

    @contextmanager
    def keeping_cells(self, pictures: Sequence[Picture], folder: Path) -> Iterator[None]:
        """Within the block, any pass over these pictures leaves their cells in a temporary file in `folder`."""
        with TemporaryFile(dir=folder) as file:
            self.runtime.cells[self._backbone] = KeptCells(file, {picture.digest for picture in pictures})
            try:
                yield
            finally:
                del self.runtime.cells[self._backbone]

    def maps(self, head: Head, pictures: Sequence[Picture]) -> list[Floats | None]:
        """Of pictures whose cells are being kept. Those whose features came from the cache need a pass first."""
        kept = self.runtime.cells[self._backbone]
        self._measure([picture for picture in pictures if picture.digest not in kept])
        maps = head.maps(kept.look([picture.digest for picture in pictures], self.features(pictures)))
        return [None] * len(pictures) if maps is None else list(maps.numpy())


@dataclass(frozen=True)
class StoredSegmenter:
    name: str
    weights: Path
    runtime: Runtime

    @cached_property
    def digest(self) -> str:
        return file_digest(self.weights)

    def network(self) -> Segmenter:
        return self.runtime.network(self.weights, partial(load_segmenter, self.weights))


class DiscSegmenter(StoredSegmenter):
    def outline(self, photographs: Sequence[tuple[Pixels, bool]], careful: bool) -> list[Outline | None]:
        """Each photograph comes with whether it is a crop already."""
        return find_discs(self.network(), photographs, self.runtime.compute, careful)
