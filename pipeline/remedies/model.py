"""A classifier with its remedies applied."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from scipy.special import expit

from pipeline.core.cache import digest
from pipeline.learning.models import TrainedClassifier
from pipeline.learning.predictor import Picture, Prediction, View, cup_ratios
from pipeline.stats.blends import Blend


@dataclass(frozen=True)
class RemediedClassifier:
    """A `Predictor` with features, and without maps."""

    name: str
    network: TrainedClassifier
    blends: tuple[Blend, ...] = ()

    @property
    def view(self) -> View:
        return self.network.view

    @property
    def size(self) -> int:
        return self.network.size

    @cached_property
    def digest(self) -> str:
        return digest(self.network.digest, self.blends)

    def predict(self, pictures: Sequence[Picture]) -> list[Prediction]:
        features = self.network.features(pictures)
        logits = self.network.logits(features)
        for blend in self.blends:
            logits = blend(logits, cup_ratios(pictures))
        return list(map(Prediction, expit(logits).tolist(), logits, features))
