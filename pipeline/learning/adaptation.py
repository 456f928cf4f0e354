"""Change a trained classifier without training it."""

import math

import torch

from pipeline.core.arrays import Pixels
from pipeline.learning.compute import Compute
from pipeline.learning.networks import Classifier

PICTURES_AT_ONCE = 32


@torch.no_grad()
def adapt_batch_norm(network: Classifier, crops: Pixels, compute: Compute) -> None:
    """AdaBN (Li et al., arXiv:1603.04779). The batches are of equal size, since each weighs the same in the mean."""
    norms = [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None
        norm.train()
    for part in compute.hold(crops).tensor_split(math.ceil(len(crops) / PICTURES_AT_ONCE)) if norms else ():
        with compute.autocast():
            network.backbone(compute.batch(part))
    network.eval()
