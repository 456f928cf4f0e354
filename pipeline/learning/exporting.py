"""A trained classifier as one ONNX file, which takes RGB from 0 to 1 and gives the logit of glaucoma."""

import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from pipeline.learning.heads import Head
from pipeline.learning.weights import ClassifierWeights, load_classifier


class _OneLogit(nn.Module):
    def __init__(self, backbone: nn.Module, head: Head) -> None:
        super().__init__()
        self.backbone, self.head = backbone, nn.Linear(len(head.weights), 1)
        self.head.weight.data, self.head.bias.data = (
            torch.tensor(head.weights[None]).float(),
            torch.tensor([head.intercept]),
        )

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        features = self.backbone(pictures).mean(dim=(2, 3))
        return self.head(features), features


def write_onnx(weights: ClassifierWeights, head: Head, file: Path) -> None:
    network, size = _OneLogit(load_classifier(weights).backbone, head).eval(), weights.recipe.size
    log = logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                network,
                (torch.zeros(2, 3, size, size),),
                input_names=["pictures"],
                output_names=["logit", "features"],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                verbose=False,
            )
    finally:
        log.setLevel(level)
    assert program is not None
    model = program.model_proto
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.input, *model.graph.output):
        part.ClearField("metadata_props")  # They hold stack traces, with this machine's paths.
    file.write_bytes(model.SerializeToString())
