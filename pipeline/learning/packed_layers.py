"""Layers for inference on a processor in float32, run by oneDNN with weights that are laid out for it only once.

Left to itself, torch lays a convolution's weights out at every call, and gives linear layers to MKL, which is slow on
AMD's processors. The operators here are those that `torch.compile` emits, without its minute of compiling.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

_FUSED_ACTIVATIONS = {nn.ReLU: "relu", nn.Hardswish: "hardswish"}


class PackedLinear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach())
        self._bias = layer.bias

    def forward(self, values: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(values, self._weight, self._bias, "none", [], "")


class PackedConvolution(nn.Module):
    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.activation = "none"
        self._geometry = layer.padding, layer.stride, layer.dilation, layer.groups
        self._weight, self._bias = layer.weight.detach(), layer.bias

    def forward(self, maps: Tensor) -> Tensor:
        weight = self._weight
        if not weight.is_mkldnn:  # Only now, since the best layout depends on the size of the maps.
            weight = self._weight = torch.ops.mkldnn._reorder_convolution_weight(weight, *self._geometry, maps.shape)
        return torch.ops.mkldnn._convolution_pointwise(
            maps, weight, self._bias, *self._geometry, self.activation, [], ""
        )


def can_pack() -> bool:
    """Builds for Arm have other operators, or none."""
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def pack_linear_layers(transformer: nn.Module) -> None:
    """Those of timm's plain blocks alone. Other blocks read their layers' weights themselves."""
    for parent in [module for module in transformer.modules() if type(module).__name__ in ("Attention", "Mlp")]:
        for name, layer in parent.named_children():
            if type(layer) is nn.Linear:
                setattr(parent, name, PackedLinear(layer))


def pack_convolutions(network: nn.Module) -> None:
    """Batch norms are folded already. In a sequence, the activation that follows a convolution becomes part of it."""
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.Conv2d:
                setattr(parent, name, PackedConvolution(layer))
        if isinstance(parent, nn.Sequential):
            layers = [(name, layer) for name, layer in parent.named_children() if not isinstance(layer, nn.Identity)]
            for (_, layer), (name, following) in pairwise(layers):
                if isinstance(layer, PackedConvolution) and type(following) in _FUSED_ACTIVATIONS:
                    layer.activation = _FUSED_ACTIVATIONS[type(following)]
                    setattr(parent, name, nn.Identity())
