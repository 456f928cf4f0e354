"""A TorchScript file, scripted or traced."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from pipeline.learning.supplied.forms.form import Source, names_in_archive, sha256_of
from pipeline.learning.supplied.forms.torch_network import TorchForm

_CUDNN_SWITCHES = {9: False, 10: True, 12: False}  # by position: benchmark, deterministic and allow_tf32


class ScriptForm(TorchForm):
    kind = "TorchScript file"

    @classmethod
    def recognises(cls, file: Path) -> bool:
        return "constants.pkl" in names_in_archive(file)

    def __init__(self, source: Source) -> None:
        with warnings.catch_warnings(action="ignore"), source.file.open("rb") as opened:  # TorchScript is deprecated.
            # A frozen network's weights are constants, which only map_location moves.
            network = torch.jit.load(opened, map_location=source.compute.device).eval()
        for graph in _graphs(network):
            _move_constants(graph, source.compute.device)
            _reset_convolutions(graph)
        super().__init__(network, source.given.output_name, source.compute)
        self.sha256 = sha256_of(source.file)


def _graphs(network: Any) -> Iterator[Any]:
    for module in network.modules():
        yield from (module._c._get_method(name).graph for name in module._c._method_names())


def _move_constants(graph: Any, device: torch.device) -> None:
    """A trace records the device of each tensor that the network made, as it was on its developer's machine."""
    for node in graph.findAllNodes("prim::Constant"):
        if node.output().type().kind() == "DeviceObjType":
            node.s_("value", str(device))


def _reset_convolutions(graph: Any) -> None:
    """A trace also records cuDNN's switches in each convolution, where they override ours."""
    for node in graph.findAllNodes("aten::_convolution"):
        for position, value in _CUDNN_SWITCHES.items():
            if position < node.inputsSize():
                with graph.insert_point_guard(node):
                    node.replaceInput(position, graph.insertConstant(value))
