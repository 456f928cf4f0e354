"""A classifier's last layer on its own, so that many classifiers can share one backbone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipeline.core.arrays import Flags, Floats
from pipeline.core.cache import digest
from pipeline.learning.compute import to_device
from pipeline.learning.networks import Look


@dataclass(frozen=True)
class Head:
    """The logit of glaucoma is weights · features + intercept."""

    weights: Floats
    intercept: float
    centre: Floats | None = None  # the training photographs' mean features, which maps are measured from

    @classmethod
    def of_layer(cls, weight: Tensor, bias: Tensor) -> Self:
        """A layer's two outputs as their difference: glaucoma less normal."""
        weights, biases = (tensor.detach().cpu().double().numpy() for tensor in (weight, bias))
        return cls(weights[1] - weights[0], float(biases[1] - biases[0]))

    @classmethod
    def on_some(cls, width: int, used: Flags | slice, weights: Floats, intercept: float) -> Self:
        """A last layer with weights on the `used` features. The other features get no weight."""
        everywhere = np.zeros(width)
        everywhere[used] = weights
        return cls(everywhere, intercept)

    @property
    def digest(self) -> str:
        return digest(self.weights, self.intercept, self.centre)

    def logits(self, features: Floats) -> Floats:
        return features @ self.weights + self.intercept

    def maps(self, look: Look) -> Tensor | None:
        """Class activation maps (Zhou et al., CVPR 2016): what each cell adds to the logit of the predicted class."""
        if look.cells is None or look.shares is None or self.centre is None:
            return None
        weights, centre = to_device(np.array([self.weights, self.centre], np.float32), look.cells.device)
        pull = torch.einsum("lmc,mhw->lchw", look.by_mean(weights), look.shares)
        at_centre = torch.einsum("lmc,mhw->hw", look.by_mean(weights * centre), look.shares)
        added = (look.cells * pull).sum(dim=(1, 2)) - at_centre
        towards_glaucoma = look.features @ weights + self.intercept >= 0
        if look.patches:
            added = from_centres(added)
        return torch.where(towards_glaucoma[:, None, None], added, -added).relu()


def from_centres(maps: Tensor) -> Tensor:
    """Values at the middles of tiles, on the stored grid: its first point is the picture's corner, as in ResNet.

    Twice as many points keep every middle, so the map is the same once it is enlarged.
    """
    framed = functional.pad(maps[:, None], (1, 1, 1, 1), mode="replicate")
    return functional.interpolate(
        framed, [2 * side + 3 for side in maps.shape[1:]], mode="bilinear", align_corners=True
    )[:, 0, 1:-2, 1:-2]
