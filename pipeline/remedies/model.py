"""A classifier with its remedies applied."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from pipeline.core.cache import digest
from pipeline.learning.models import CupSegmenter, TrainedClassifier
from pipeline.learning.predictor import Picture, Prediction, View
from pipeline.remedies.interface import Blend


@dataclass(frozen=True)
class RemediedClassifier:
    """A `Predictor` with features, and without maps."""

    name: str
    network: TrainedClassifier
    blends: tuple[Blend, ...] = ()
    cups: CupSegmenter | None = None

    @property
    def view(self) -> View:
        return self.network.view

    @property
    def size(self) -> int:
        return self.network.size

    @cached_property
    def digest(self) -> str:
        return digest(self.network.digest, self.blends, self._used_cups and self._used_cups.digest)

    def predict(self, pictures: Sequence[Picture]) -> list[Prediction]:
        features = self.network.features(pictures)
        logits = self.network.logits(features)
        ratios = self._used_cups.ratios(pictures) if self._used_cups else np.full(len(pictures), np.nan)
        for blend in self.blends:
            logits = blend(logits, ratios)
        return list(map(Prediction, expit(logits).tolist(), logits, features))

    @property
    def _used_cups(self) -> CupSegmenter | None:
        return self.cups if any(blend.cup_slope for blend in self.blends) else None
