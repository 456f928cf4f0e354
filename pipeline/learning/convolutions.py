"""DeepLab's widest convolutions without their products with padding, on a processor. Only rounding differs."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class WideConv(nn.Conv2d):
    def forward(self, pictures: Tensor) -> Tensor:
        reach = self.dilation[0]
        if pictures.device.type != "cpu" or torch.compiler.is_compiling() or 3 * reach <= max(pictures.shape[2:]):
            return super().forward(pictures)
        return _skipping_padding(pictures.permute(0, 2, 3, 1), self.weight, self.bias, reach).permute(0, 3, 1, 2)


def skip_padding(network: nn.Module) -> None:
    """In place, so that weights keep their names."""
    for layer in (layer for layer in network.modules() if type(layer) is nn.Conv2d):
        if (layer.kernel_size, layer.padding, layer.stride, layer.groups) == ((3, 3), layer.dilation, (1, 1), 1):
            layer.__class__ = WideConv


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
