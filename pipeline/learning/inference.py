"""Trained networks at work. Scores, features and Grad-CAM maps come from one pass."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from pipeline.core.arrays import Floats, Pixels
from pipeline.imaging.colours import prepared
from pipeline.learning.compute import Compute
from pipeline.learning.cores import batches_at_once, on_each_core
from pipeline.learning.heads import Head
from pipeline.learning.networks import Classifier, Look, Segmenter, TimmBody
from pipeline.learning.packed_layers import can_pack, pack_convolutions, pack_linear_layers

Network = TypeVar("Network", Segmenter, Classifier)
Answer = TypeVar("Answer")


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
    if compute.device.type == "cpu" and not compute.bf16 and can_pack():
        if not isinstance(network.backbone, TimmBody):
            pack_convolutions(network)
        elif network.backbone.layers:
            pack_linear_layers(network.backbone)
    return network


def classify(network: Classifier, crops: Pixels, compute: Compute) -> ClassifierOutputs:
    """Grad-CAM (Selvaraju et al. 2017) is for the predicted class, on the last convolutional block.

    Only a mean and a linear layer follow that block, so the gradient of a class's logit is that class's
    weights over the number of cells, and no backward pass is needed. Those two never run in bf16: scores would tie.
    """

    def with_both_maps(_: slice, look: Look) -> tuple[Tensor, Tensor]:
        """Both classes are mapped, so that no batch waits for its scores."""
        if look.cells is None:
            cells, gradients = look.features[..., None, None], network.head.weight
        else:
            cells, gradients = look.cells.flatten(1, 2), look.by_mean(network.head.weight).sum(dim=2).flatten(1)
        return look.features, torch.einsum("kc,nchw->nkhw", gradients / cells[0, 0].numel(), cells).relu()

    head, parts = Head.of_layer(network.head.weight, network.head.bias), _looks(network, crops, compute, with_both_maps)
    features, maps_by_class = (torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True))
    scores = expit(head.logits(features))
    return ClassifierOutputs(scores, features, maps_by_class[np.arange(len(scores)), (scores >= 0.5).astype(int)])


def features_and_maps(
    network: Classifier,
    crops: Pixels,
    compute: Compute,
    heads: Sequence[Head],
    keep: Callable[[slice, Look], None] | None = None,
) -> tuple[Floats, list[Floats | None]]:
    """One pass for any number of last layers, with the maps of each. `keep` is shown each batch, from any thread."""

    def with_maps(batch: slice, look: Look) -> tuple[Tensor, list[Tensor | None]]:
        if keep:
            keep(batch, look)
        return look.features, [head.maps(look) for head in heads]

    parts = _looks(network, crops, compute, with_maps)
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


def _looks(network: Classifier, crops: Pixels, compute: Compute, use: Callable[[slice, Look], Answer]) -> list[Answer]:
    """What `use` makes of the backbone's look at each batch. The batches are so cut that every core gets as many."""

    @torch.inference_mode()
    def work(batch: slice) -> Answer:
        pictures = compute.batch(prepared(crops[batch], network.recipe))
        with compute.autocast():
            look = network.backbone.look(pictures)
        return use(batch, look)

    at_once = batches_at_once(compute)
    size = math.ceil(len(crops) / (at_once * math.ceil(len(crops) / (at_once * compute.inference_batch))))
    size = size if at_once > 1 else compute.inference_batch
    return list(on_each_core(work, (slice(start, start + size) for start in range(0, len(crops), size)), compute))
