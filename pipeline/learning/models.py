"""Our own networks as models: weights on disk, which are loaded when they are first needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.torch import load_file
from scipy.special import expit

from pipeline.config.settings import ClassifierRecipe
from pipeline.core.arrays import Floats, Pixels
from pipeline.core.cache import digest, file_digest
from pipeline.learning.compute import Compute
from pipeline.learning.disc_finding import Outline, find_discs
from pipeline.learning.inference import ClassifierOutputs, Network, classify, for_inference, outline_logits
from pipeline.learning.networks import Classifier
from pipeline.learning.predictor import Picture, Prediction, View, stacked
from pipeline.learning.weights import (
    body_digest,
    classifier_from,
    classifier_recipe,
    head_of,
    load_classifier,
    load_segmenter,
)

SHARPENING = 3


@dataclass
class Runtime:
    """What the models of one run share: the device, the networks in memory, and what they have measured."""

    compute: Compute
    most_loaded: int = 1
    features: dict[tuple[str, str], Floats] = field(default_factory=dict)  # by the digests of network and picture
    _loaded: dict[Path, Any] = field(default_factory=dict)

    def network(self, weights: Path, load: Callable[[Path], Network]) -> Network:
        if weights not in self._loaded:
            if len(self._loaded) >= self.most_loaded:
                self._loaded.popitem()
            self._loaded[weights] = for_inference(load(weights), self.compute)
        network: Network = self._loaded[weights]
        return network


@dataclass(frozen=True)
class StoredNetwork:
    name: str
    weights: Path
    runtime: Runtime

    @cached_property
    def digest(self) -> str:
        return file_digest(self.weights)


class TrainedClassifier(StoredNetwork):
    """A `Predictor` with features and Grad-CAM maps."""

    view = View.CROP

    @cached_property
    def recipe(self) -> ClassifierRecipe:
        return classifier_recipe(self.weights)

    @property
    def size(self) -> int:
        return self.recipe.size

    def predict(self, pictures: Sequence[Picture]) -> list[Prediction]:
        found = self._run(pictures)
        return list(map(Prediction, found.scores.tolist(), self.logits(found.features), found.features, found.cams))

    def features(self, pictures: Sequence[Picture]) -> Floats:
        """Classifiers that differ only in their last layer share one pass."""
        known = self.runtime.features
        if new := [each for each in pictures if (self._body, each.digest) not in known]:
            self._run(new)
        return np.stack([known[self._body, each.digest] for each in pictures])

    def logits(self, features: Floats) -> Floats:
        weights, intercept = head_of(self.weights)
        return features @ weights + intercept

    @cached_property
    def _body(self) -> str:
        return body_digest(self.weights)

    def _run(self, pictures: Sequence[Picture]) -> ClassifierOutputs:
        network = self.runtime.network(self.weights, load_classifier)
        found = classify(network, stacked(pictures, self.view, self.size), self.runtime.compute)
        self.runtime.features |= {
            (self._body, each.digest): row for each, row in zip(pictures, found.features, strict=True)
        }
        return found


@dataclass(frozen=True)
class UntunedNetwork(StoredNetwork):
    """A `Predictor` with the features of the pretrained backbone. It has no last layer, and scores everything 0.5."""

    view: View
    size: int

    @cached_property
    def digest(self) -> str:
        return digest(file_digest(self.weights), self.view, self.size)

    def predict(self, pictures: Sequence[Picture]) -> list[Prediction]:
        def load(weights: Path) -> Classifier:
            return classifier_from(ClassifierRecipe(standardise=False), load_file(weights))

        network = self.runtime.network(self.weights, load)
        found = classify(network, stacked(pictures, self.view, self.size), self.runtime.compute)
        return [Prediction(0.5, 0, features) for features in found.features]


class DiscSegmenter(StoredNetwork):
    def outline(self, photographs: Sequence[tuple[Pixels, bool]], careful: bool) -> list[Outline | None]:
        """Each photograph comes with whether it is a crop already."""
        return find_discs(
            self.runtime.network(self.weights, load_segmenter), photographs, self.runtime.compute, careful
        )


class CupSegmenter(StoredNetwork):
    def ratios(self, pictures: Sequence[Picture]) -> Floats:
        """The vertical cup-to-disc ratio of each. NaN for a photograph that could not be cropped."""
        known = self.runtime.features
        if new := [each for each in pictures if each.cropped and (self.digest, each.digest) not in known]:
            network = self.runtime.network(self.weights, load_segmenter)
            logits = outline_logits(network, stacked(new, View.CROP, network.recipe.size), self.runtime.compute)
            known |= {
                (self.digest, each.digest): ratio for each, ratio in zip(new, vertical_ratios(logits), strict=True)
            }
        return np.array([known[self.digest, each.digest] if each.cropped else np.nan for each in pictures], float)


def vertical_ratios(logits: Floats) -> Floats:
    """The cup's greatest height over the disc's. Soft edges measure to less than a pixel, so ratios do not tie."""
    disc, cup = expit(SHARPENING * logits).sum(axis=2).max(axis=2).T
    return np.where(disc > 0.1 * logits.shape[2], np.minimum(cup / np.maximum(disc, 1), 1), np.nan)
