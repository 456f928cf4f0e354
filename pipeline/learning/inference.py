"""Trained networks at work. Scores, features and Grad-CAM maps come from one pass."""

import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from pipeline.core.arrays import Floats, Pixels
from pipeline.imaging.colours import prepared
from pipeline.learning.compute import Compute
from pipeline.learning.fusion import fuse_blocks
from pipeline.learning.networks import Classifier, Segmenter, TimmBody

Network = TypeVar("Network", Segmenter, Classifier)


@dataclass(frozen=True)
class ClassifierOutputs:
    scores: Floats
    features: Floats
    cams: Floats


def for_inference(network: Network, compute: Compute) -> Network:
    """A copy for inference alone, with each batch norm folded into the convolution before it."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    if not isinstance(network.backbone, TimmBody):  # There, the order of layers need not be that of their use.
        for parent in list(network.modules()):
            for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
                if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    assert norm.running_mean is not None and norm.running_var is not None
                    conv.weight, conv.bias = fuse_conv_bn_weights(
                        conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
                    )
                    if compute.bf16:
                        conv.to(torch.bfloat16)
                    setattr(parent, name, nn.Identity())
    compute.place(network)
    if compute.native_bf16_processor:
        fuse_blocks(network)
    return network


@torch.inference_mode()
def classify(network: Classifier, crops: Pixels, compute: Compute) -> ClassifierOutputs:
    """Grad-CAM (Selvaraju et al. 2017) is for the predicted class, on the last convolutional block.

    Only a mean and a linear layer follow that block, so the gradient of a class's logit is that class's
    weights over the number of cells, and no backward pass is needed. Those two never run in bf16: scores would tie.
    """
    parts = []
    for start in range(0, len(crops), compute.inference_batch):
        pictures = compute.batch(prepared(crops[start : start + compute.inference_batch], network.recipe))
        with compute.autocast():
            activations = network.backbone(pictures).float()
        features = activations.mean(dim=(2, 3))
        scores = _scores(network, features)
        gradients = network.head.weight[(scores >= 0.5).long()] / activations[0, 0].numel()
        parts.append((scores, features, torch.einsum("nc,nchw->nhw", gradients, activations).relu()))
    return ClassifierOutputs(*(torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True)))


@torch.inference_mode()
def outline_logits(network: Segmenter, views: Pixels, compute: Compute) -> Floats:
    """By view, output, row and column."""
    with compute.autocast():
        starts = range(0, len(views), compute.inference_batch)
        parts = [network(compute.batch(views[start : start + compute.inference_batch])) for start in starts]
    return np.asarray(torch.cat(parts).cpu())


def _scores(network: Classifier, features: torch.Tensor) -> torch.Tensor:
    logits = nn.functional.linear(features.double(), network.head.weight.double(), network.head.bias.double())
    return (logits[:, 1] - logits[:, 0]).sigmoid()
