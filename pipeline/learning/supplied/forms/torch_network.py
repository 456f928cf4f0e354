"""What the forms that torch runs have in common."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from pipeline.core.arrays import Floats
from pipeline.learning.compute import Compute
from pipeline.learning.supplied.forms.form import Form, Outputs, chosen_outputs
from pipeline.learning.supplied.forms.gradients import LastSpatialLayer


class TorchForm(Form):
    has_gradients = True

    def __init__(self, network: Any, output_name: str | None, compute: Compute) -> None:
        self._network, self._output_name, self._compute = network.to(compute.device), output_name, compute
        self.device, self.thread_safe = str(compute.device), not compute.on_gpu
        weights = [weight.requires_grad_(False) for weight in network.parameters()]
        self._dtype = weights[0].dtype if weights else torch.float32

    def run(self, batch: Any, direction: Floats | None = None) -> Outputs:
        pictures = self._compute.hold(batch).to(self._dtype)
        if direction is None:
            with torch.no_grad():
                return self._chosen(self._named(self._network(pictures)))
        # TorchScript's optimiser would fuse away the layer that is looked for.
        with torch.enable_grad(), torch.jit.optimized_execution(False):
            with LastSpatialLayer(len(pictures)) as layer:
                named = self._named(self._network(pictures.requires_grad_()))
            values = self._chosen(named).values
            name = self._output_name or next(key for key, output in named.items() if output.numel() == values.size)
            target = named[name].reshape(values.shape) * self._compute.hold(direction.astype(np.float32))
            return Outputs(values, *layer.features_and_maps(target.sum()))

    def _chosen(self, named: Mapping[str, torch.Tensor]) -> Outputs:
        arrays = {
            key: (output.float() if output.is_floating_point() else output).detach().cpu().numpy()
            for key, output in named.items()
        }
        return chosen_outputs(arrays, self._output_name)

    @staticmethod
    def _named(given: Any) -> dict[str, torch.Tensor]:
        listed = (
            given.items()
            if isinstance(given, Mapping)
            else enumerate(given if isinstance(given, tuple | list) else [given])
        )
        return {str(key): output for key, output in listed if isinstance(output, torch.Tensor)}
