"""ResNet's blocks for inference in bf16 on a processor, through the oneDNN operators that torch.compile would call.

Weights are laid out once instead of at every call, and each sum and ReLU is done as its convolution writes.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.resnet import Bottleneck

_TYPICAL_BATCH = 16
_RELU: tuple[str, list[float], str] = "relu", [], ""


def fuse_blocks(network: nn.Module) -> None:
    """In place, once batch norm is folded in and the weights are bf16."""
    for layer in network.modules():
        if type(layer) is Bottleneck:
            layer.__class__ = _FusedBlock
            vars(layer)["packed"] = {}


class _FusedBlock(Bottleneck):
    packed: dict[tuple[nn.Conv2d, torch.Size], Tensor]

    def forward(self, cells: Tensor) -> Tensor:
        convolve, add_into = torch.ops.mkldnn._convolution_pointwise, torch.ops.mkldnn._convolution_pointwise_.binary
        inner = convolve(cells, *self._arguments(self.conv1, cells), *_RELU)
        inner = convolve(inner, *self._arguments(self.conv2, inner), *_RELU)
        if self.downsample:
            cells = convolve(cells, *self._arguments(self.downsample[0], cells), "none", [], "")
        answer: Tensor = add_into(cells, inner, *self._arguments(self.conv3, inner), "add", 1.0, *_RELU)
        return answer

    def _arguments(self, conv: nn.Conv2d, cells: Tensor) -> tuple[Any, ...]:
        """The best layout depends on the map's size, and a wrong one is slower than none."""
        geometry, key = (conv.padding, conv.stride, conv.dilation, conv.groups), (conv, cells.shape[2:])
        if key not in self.packed:
            shape = _TYPICAL_BATCH, *cells.shape[1:]
            self.packed[key] = torch.ops.mkldnn._reorder_convolution_weight(conv.weight, *geometry, shape)
        return self.packed[key], conv.bias, *geometry
