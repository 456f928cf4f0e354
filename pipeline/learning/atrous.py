"""DeepLab's widest atrous convolutions, without their products with the padding."""

from itertools import product

from torch import Tensor, nn
from torch.nn import functional


class AtrousConvolution(nn.Conv2d):
    """A 3 × 3 convolution whose padding is its rate, with the same weights and results as torch's own.

    At the published rates of 24 and 36, on 32 × 32 cells, most of the outer taps fall outside the map. A processor
    is then faster with one matrix product for each tap, over the cells that it reaches.
    """

    def forward(self, maps: Tensor) -> Tensor:
        rate, (height, width) = self.dilation[0], maps.shape[2:]
        if maps.device.type != "cpu":
            return super().forward(maps)
        cells = maps.permute(0, 2, 3, 1)
        summed = functional.linear(cells, self.weight[:, :, 1, 1], self.bias)
        for row, column in product(range(3), repeat=2):
            down, across = (row - 1) * rate, (column - 1) * rate
            if (down or across) and abs(down) < height and abs(across) < width:
                reached = cells[:, _moved(down, height), _moved(across, width)]
                added = functional.linear(reached, self.weight[:, :, row, column])
                summed[:, _moved(-down, height), _moved(-across, width)] += added
        return summed.permute(0, 3, 1, 2)


def _moved(offset: int, length: int) -> slice:
    """The positions within an axis that lie `offset` beyond another of its positions."""
    return slice(max(0, offset), length + min(0, offset))


def skip_padding(head: nn.Module, side: int) -> None:
    """For a DeepLab head on `side` × `side` cells. Its layers change in place, so their weights keep their names."""
    for layer in head.modules():
        if type(layer) is nn.Conv2d and layer.kernel_size == (3, 3) and 2 * layer.dilation[0] > side:
            layer.__class__ = AtrousConvolution
