"""Scores, features and Grad-CAM maps, from one pass in float32: bf16 scores would tie."""

from dataclasses import dataclass

import torch

from pipeline.arrays import Floats, Pixels
from pipeline.learning.compute import Compute
from pipeline.learning.networks import Backbone, Classifier
from pipeline.learning.weights import Pretrained

BATCH_SIZE = 16


@dataclass(frozen=True)
class Verdicts:
    scores: Floats
    features: Floats
    cams: Floats


@torch.inference_mode()
def classify(network: Classifier, crops: Pixels, compute: Compute) -> Verdicts:
    """Grad-CAM (Selvaraju et al. 2017) is for the predicted class, on the last convolutional block.

    Only a mean and a linear layer follow that block, so the gradient of a class's logit is that class's
    weights over the number of cells, and no backward pass is needed.
    """
    activations = network.backbone(compute.batch(crops))
    features = activations.mean(dim=(2, 3))
    logits = network.head(features).double()
    scores = (logits[:, 1] - logits[:, 0]).sigmoid()
    gradients = network.head.weight[(scores >= 0.5).long()] / activations[0, 0].numel()
    cams = torch.einsum("nc,nchw->nhw", gradients, activations).relu()
    return Verdicts(scores.cpu().numpy(), features.cpu().numpy(), cams.cpu().numpy())


def untuned_backbone(pretrained: Pretrained, compute: Compute) -> Backbone:
    backbone = Backbone(standardise=False)
    backbone.load_state_dict(pretrained.backbone)
    compute.place(backbone)
    return backbone.eval()


@torch.inference_mode()
def pooled_features(backbone: Backbone, pictures: Pixels, compute: Compute) -> Floats:
    return backbone(compute.batch(pictures)).mean(dim=(2, 3)).cpu().numpy()
