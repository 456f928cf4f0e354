"""Grad-CAM for any network that torch runs, even a TorchScript file, which takes no hooks."""

from collections import deque
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

from pipeline.core.arrays import Floats
from pipeline.learning.heads import from_centres

MOST_CELLS_ACROSS = 16
MOST_PREFIX_TOKENS = 8


class LastSpatialLayer(TorchDispatchMode):
    """Watches a forward pass for the last tensors that still have a cell for each place in the picture.

    Those are a convolutional network's last maps, or a transformer's normalised tokens.
    """

    def __init__(self, count: int) -> None:
        super().__init__()
        self._count, self._grid, self._from_corner = count, (0, 0), None
        self._candidates: deque[Tensor] = deque(maxlen=3)  # Only a transformer's third from last has gradients.
        self._cut = self._of_a_part = False

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        result, name = operator(*arguments, **options or {}), operator.overloadpacket.__name__
        tensor = result[0] if name == "native_layer_norm" else result
        if not isinstance(tensor, Tensor) or tensor.shape[:1] != (self._count,):
            return result
        if name == "slice" and tensor.dim() == 4 and tensor.shape != arguments[0].shape:
            self._cut |= arguments[1] % 4 >= 2 or tensor.shape[3] <= 3
        if name in ("convolution", "_convolution") and tensor.dim() == 4 and min(tensor.shape[2:]) > 1:
            if self._from_corner is None:  # A padded stride keeps the first pixel, as ResNet's does.
                self._from_corner = arguments[3][0] > 1 and arguments[4][0] > 0
            self._grid, self._of_a_part = (tensor.shape[2], tensor.shape[3]), self._cut
            self._candidates.clear()
        prefix = tensor.shape[1] - self._grid[0] * self._grid[1] if tensor.dim() == 3 else -1
        tokens = name == "native_layer_norm" and 0 <= prefix <= MOST_PREFIX_TOKENS
        if tensor.is_floating_point() and (tokens or (tensor.dim() == 4 and tensor.shape[2:] == self._grid)):
            self._candidates.append(tensor)
        return result

    def features_and_maps(self, target: Tensor) -> tuple[Floats | None, Floats | None]:
        """Gradient times activation, cell by cell, which is Grad-CAM itself where a mean over the cells follows.

        None where the network has no such layer, or cuts out a part of the picture first, so that cells have no place.
        """
        candidates = [tensor for tensor in reversed(self._candidates) if tensor.requires_grad]
        if not candidates or self._of_a_part or not target.requires_grad:
            return None, None
        gradients = torch.autograd.grad(target, candidates, allow_unused=True)
        pairs = [
            (self._cells(tensor), self._cells(gradient))
            for tensor, gradient in zip(candidates, gradients, strict=True)
            if gradient is not None
        ]
        if not pairs:
            return None, None
        cells, gradient = next((pair for pair in pairs if pair[1].any()), pairs[0])
        maps = (cells * gradient).sum(dim=1).cpu()  # A Mac's GPU cannot pool to a size that does not divide.
        coarse = [min(side, MOST_CELLS_ACROSS) for side in self._grid]
        if tuple(coarse) != self._grid or not self._from_corner:
            maps = from_centres(functional.adaptive_avg_pool2d(maps, coarse))  # type: ignore[arg-type]
        return pairs[0][0].mean(dim=(2, 3)).cpu().numpy(), maps.numpy()

    def _cells(self, tensor: Tensor) -> Tensor:
        height, width = self._grid
        tensor = tensor.detach().float()
        return tensor if tensor.dim() == 4 else tensor[:, -height * width :].mT.unflatten(2, (height, width))
