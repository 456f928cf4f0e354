"""Trained networks at work. Scores, features and Grad-CAM maps come from one pass."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from scipy.special import expit
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from pipeline.core.arrays import Floats, Pixels
from pipeline.imaging.colours import prepared
from pipeline.learning.compute import Compute
from pipeline.learning.heads import Head
from pipeline.learning.networks import Classifier, Look, Segmenter, TimmBody

Network = TypeVar("Network", Segmenter, Classifier)


@dataclass(frozen=True)
class ClassifierOutputs:
    scores: Floats
    features: Floats
    cams: Floats


def for_inference(network: Network, compute: Compute) -> Network:
    """A copy for inference alone, with each batch norm folded into the convolution before it."""
    network, compute = copy.deepcopy(network).eval().requires_grad_(False), compute.suited_to(network.recipe)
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
    return network


@torch.inference_mode()
def classify(network: Classifier, crops: Pixels, compute: Compute) -> ClassifierOutputs:
    """Grad-CAM (Selvaraju et al. 2017) is for the predicted class, on the last convolutional block.

    Only a mean and a linear layer follow that block, so the gradient of a class's logit is that class's
    weights over the number of cells, and no backward pass is needed. Those two never run in bf16: scores would tie.
    """
    head, parts = Head.of_layer(network.head.weight, network.head.bias), []
    for look in _looks(network, crops, compute):  # Both classes are mapped, so that no batch waits for its scores.
        cells = look.features[..., None, None] if look.cells is None else look.cells
        gradients = network.head.weight / cells[0, 0].numel()
        parts.append((look.features, torch.einsum("kc,nchw->nkhw", gradients, cells).relu()))
    features, maps_by_class = (torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True))
    scores = expit(head.logits(features))
    return ClassifierOutputs(scores, features, maps_by_class[np.arange(len(scores)), (scores >= 0.5).astype(int)])


@torch.inference_mode()
def features_and_maps(
    network: Classifier, crops: Pixels, compute: Compute, heads: Sequence[Head]
) -> tuple[Floats, list[Floats | None]]:
    """One pass for any number of last layers, with the maps of each."""
    parts = [(look.features, [head.maps(look) for head in heads]) for look in _looks(network, crops, compute)]
    features, maps = zip(*parts, strict=True)
    return torch.cat(features).cpu().numpy(), [
        None if head_maps[0] is None else torch.cat(head_maps).cpu().numpy() for head_maps in zip(*maps, strict=True)
    ]


@torch.inference_mode()
def outline_logits(network: Segmenter, views: Pixels, compute: Compute) -> Floats:
    """By view, output, row and column."""
    with compute.suited_to(network.recipe).autocast():
        starts = range(0, len(views), compute.inference_batch)
        parts = [network(compute.batch(views[start : start + compute.inference_batch])) for start in starts]
    return np.asarray(torch.cat(parts).cpu())


def _looks(network: Classifier, crops: Pixels, compute: Compute) -> Iterator[Look]:
    for start in range(0, len(crops), compute.inference_batch):
        pictures = compute.batch(prepared(crops[start : start + compute.inference_batch], network.recipe))
        with compute.autocast():
            look = network.backbone.look(pictures)
        yield look
