"""The same convolutions with less arithmetic, for processors. Results differ from torch's by rounding alone."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

TILE = 4
FEWEST_CHANNELS = 128  # Below these two, the transforms cost more than they save.
FEWEST_TILES = 12


def _transforms() -> list[Tensor]:
    """Winograd's F(4×4, 3×3) (Lavin and Gray, CVPR 2016), as matrices on flattened tiles.

    Two polynomials are multiplied at five points and at infinity, which takes 36 products a tile instead of 144.
    """

    def at_points(terms: int) -> np.ndarray:
        return np.vstack([np.vander([0, 1, -1, 0.5, -2], terms, increasing=True), np.eye(terms)[-1]])

    matrices = at_points(TILE).T, at_points(3), np.linalg.inv(at_points(TILE + 2)).T
    return [torch.tensor(np.kron(matrix, matrix), dtype=torch.float32, device="cpu") for matrix in matrices]


_TO_OUTPUT, _FROM_KERNEL, _FROM_INPUT = _transforms()


class LeanConv(nn.Conv2d):
    _kernel: Tensor | None = None  # transformed once, where the weights no longer change

    def forward(self, pictures: Tensor) -> Tensor:
        if pictures.device.type != "cpu" or torch.compiler.is_compiling():
            return super().forward(pictures)
        count, _, height, width = pictures.shape
        reach, cells = self.dilation[0], pictures.permute(0, 2, 3, 1)
        if self.kernel_size == (3, 3) and 3 * reach > max(height, width):
            return _skipping_padding(cells, self.weight, self.bias, reach).permute(0, 3, 1, 2)
        if self.kernel_size == (1, 1):
            kept = cells if self.stride == (1, 1) else cells[:, :: self.stride[0], :: self.stride[1]].contiguous()
            return functional.linear(kept, self.weight.flatten(1), self.bias).permute(0, 3, 1, 2)
        if torch.is_autocast_enabled("cpu"):  # bf16 is too coarse for the transforms.
            return super().forward(pictures)
        tiled = not height % (TILE * reach) and not width % (TILE * reach)
        if not tiled or self.in_channels < FEWEST_CHANNELS or count * height * width < FEWEST_TILES * TILE**2:
            return super().forward(pictures)
        answer = _Winograd.apply(cells, self._transformed_kernel(), reach)
        return (answer if self.bias is None else answer + self.bias).permute(0, 3, 1, 2)

    def _transformed_kernel(self) -> Tensor:
        kernel = self._kernel
        if kernel is None:
            taps = self.weight.permute(2, 3, 0, 1).reshape(9, -1)
            kernel = (_FROM_KERNEL @ taps).view(-1, self.out_channels, self.in_channels)
            if not self.weight.requires_grad:
                self._kernel = kernel
        return kernel


def make_lean(network: nn.Module) -> None:
    """In place, so that weights keep their names."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.groups == 1:
            pointwise = layer.kernel_size == (1, 1) and layer.padding == (0, 0)
            if pointwise or (layer.kernel_size, layer.padding, layer.stride) == ((3, 3), layer.dilation, (1, 1)):
                layer.__class__ = LeanConv


def _skipping_padding(cells: Tensor, weight: Tensor, bias: Tensor | None, reach: int) -> Tensor:
    """DeepLab's rates are so wide that most products are with the zeros around the picture."""
    taps = weight.flatten(2).permute(2, 0, 1).contiguous().unbind()
    answer = functional.linear(cells, taps[4], bias)
    _, height, width, _ = cells.shape

    def overlap(shift: int, side: int) -> slice:
        return slice(max(shift, 0), side + min(shift, 0))

    for number, tap in enumerate(taps):
        down, across = (reach * (step - 1) for step in divmod(number, 3))
        if number != 4 and abs(down) < height and abs(across) < width:
            seen = cells[:, overlap(down, height), overlap(across, width)].contiguous()
            answer = answer + functional.pad(functional.linear(seen, tap), (0, 0, *_margins(across), *_margins(down)))
    return answer


def _margins(shift: int) -> tuple[int, int]:
    return max(-shift, 0), max(shift, 0)


class _Winograd(torch.autograd.Function):
    """On channels-last cells. A dilated convolution is an ordinary one on each of its interleaved grids."""

    @staticmethod
    def forward(context: Any, cells: Tensor, kernel: Tensor, reach: int) -> Tensor:
        tiles = _tiles(functional.pad(cells, (0, 0, reach, reach, reach, reach)), reach, TILE + 2)
        spectra = (_FROM_INPUT @ tiles.reshape(len(kernel), -1)).view(len(kernel), -1, cells.shape[3])
        context.save_for_backward(spectra, kernel)
        context.reach = reach
        answer = cells.new_empty(*cells.shape[:3], kernel.shape[1])
        places = _tiles(answer, reach, TILE)
        places.copy_((_TO_OUTPUT @ torch.bmm(spectra, kernel.mT).flatten(1)).view(places.shape))
        return answer

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (spectra, kernel), reach = context.saved_tensors, context.reach
        count, height, width, channels = gradient.shape
        products = (_TO_OUTPUT.T @ _tiles(gradient, reach, TILE).reshape(TILE**2, -1)).view(len(kernel), -1, channels)
        padded = gradient.new_zeros(count, height + 2 * reach, width + 2 * reach, kernel.shape[2])
        places = _tiles(padded, reach, TILE + 2)
        tiles = (_FROM_INPUT.T @ torch.bmm(products, kernel).flatten(1)).view(places.shape)
        parts = slice(None, TILE), slice(TILE, None)  # Neighbouring tiles overlap, but these parts of them do not.
        for rows in parts:
            for columns in parts:
                places[rows, columns].add_(tiles[rows, columns])
        return padded[:, reach:-reach, reach:-reach].contiguous(), torch.bmm(products.mT, spectra), None


def _tiles(cells: Tensor, reach: int, side: int) -> Tensor:
    """A view whose first two axes run within a tile, and whose last is the channels."""
    count, height, width, channels = cells.shape
    picture, row, column, channel = cells.stride()
    span, border = TILE * reach, (side - TILE) * reach
    return cells.as_strided(
        (side, side, count, (height - border) // span, reach, (width - border) // span, reach, channels),
        (reach * row, reach * column, picture, span * row, row, span * column, column, channel),
    )
