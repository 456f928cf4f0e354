import numpy as np
import pytest
import torch

from pipeline.config.settings import ClassifierRecipe
from pipeline.learning.heads import Head, from_centres
from pipeline.learning.networks import TimmBody, timm_network
from pipeline.stats.attention import enlarge


def test_a_map_adds_up_to_the_part_of_the_logit_that_has_a_place():
    torch.manual_seed(0)
    body = TimmBody(ClassifierRecipe(), timm_network("vit_tiny_patch16_224", 64)).eval()
    with torch.no_grad():
        look = body.look(torch.rand(2, 3, 64, 64))
    weights = np.random.default_rng(0).normal(size=body.width) * (np.arange(body.width) // 192 % 3 > 0)
    centre = look.features.mean(dim=0).numpy()
    towards, against = (Head(weights, intercept, centre).maps(look)[:, 1::2, 1::2] for intercept in (1e9, -1e9))
    expected = (look.features.numpy() - centre) @ weights
    assert (towards - against).sum(dim=(1, 2)).numpy() == pytest.approx(expected, abs=1e-3)


def test_a_patchs_value_peaks_at_that_patchs_middle():
    patches = torch.zeros(1, 8, 8)
    patches[0, 1, 6] = 1
    enlarged = enlarge(from_centres(patches)[0].numpy(), (112, 112))
    assert np.unravel_index(enlarged.argmax(), enlarged.shape) == (21, 91) and enlarged.max() == 1
