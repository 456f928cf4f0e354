import pytest
import torch
from torch.nn import functional

from pipeline.learning.atrous import AtrousConvolution


@pytest.mark.parametrize("rate", [2, 4, 6, 7, 9])
def test_values_and_gradients_are_those_of_torchs_convolution(rate):
    torch.manual_seed(0)
    layer = AtrousConvolution(3, 4, 3, padding=rate, dilation=rate).double()
    maps, direction = torch.randn(2, 3, 7, 9).double().requires_grad_(), torch.randn(2, 4, 7, 9).double()
    found, expected = (
        (output, *torch.autograd.grad(output, [maps, layer.weight, layer.bias], direction))
        for output in (layer(maps), functional.conv2d(maps, layer.weight, layer.bias, 1, rate, rate))
    )
    torch.testing.assert_close(found, expected)
