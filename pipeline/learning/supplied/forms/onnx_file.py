"""An ONNX file, through ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from pipeline.core.arrays import Floats
from pipeline.learning.supplied.forms.form import (
    Form,
    Keys,
    Outputs,
    Source,
    Unusable,
    chosen_outputs,
    declared_by_shape,
    sha256_of,
)

_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": float,
    "tensor(uint8)": np.uint8,
}
_ONLY_ERRORS = 4


class OnnxForm(Form):
    kind = "ONNX file"

    @classmethod
    def recognises(cls, file: Path) -> bool:
        return file.suffix.lower() == ".onnx"

    def __init__(self, source: Source) -> None:
        import onnx
        import onnxruntime

        file, output_name, compute = source.file, source.given.output_name, source.compute
        graph = onnx.load(file, load_external_data=False).graph
        beside = {each.value for tensor in graph.initializer for each in tensor.external_data if each.key == "location"}
        self._last_operators = {output: node.op_type for node in graph.node for output in node.output}
        weights = {each.name for each in graph.initializer}
        shapes = (each.type.tensor_type.shape.dim for each in graph.input if each.name not in weights)
        self.batch = next((max(shape[0].dim_value, 0) for shape in shapes if shape), None) or None
        del graph
        on_card = compute.device.type == "cuda" and "CUDAExecutionProvider" in onnxruntime.get_available_providers()
        self.concurrent = not on_card and self.batch in (None, 1)
        options, self._output_name = onnxruntime.SessionOptions(), output_name
        options.log_severity_level = _ONLY_ERRORS
        options.intra_op_num_threads = 1 if self.concurrent else torch.get_num_threads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Decoding needs the cores too.
        card = "CUDAExecutionProvider", {"device_id": compute.device.index or 0, "use_tf32": 0}
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(file, options, [*[card] * on_card, "CPUExecutionProvider"])
        self.sha256 = sha256_of(file, *(file.parent / name for name in sorted(beside)))
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in _TYPES:
            wanted = ", ".join(f"{each.name}, a {each.type}" for each in inputs)
            raise Unusable(f"it wants {wanted}", "Wrap it in a Python function that takes pictures alone")
        self._input, self.raw = inputs[0], inputs[0].type == "tensor(uint8)"

    def declared(self) -> Keys:
        names = [self._output_name] if self._output_name else [each.name for each in self._session.get_outputs()]
        squashed = all(self._last_operators.get(name) in ("Softmax", "Sigmoid") for name in names)
        shaped = declared_by_shape(self._input.shape) if self._input.shape else {}
        return shaped | ({"output": "probabilities"} if squashed else {})

    def run(self, batch: Any, direction: Floats | None = None) -> Outputs:
        values = self._session.run(None, {self._input.name: np.ascontiguousarray(batch, _TYPES[self._input.type])})
        names = (each.name for each in self._session.get_outputs())
        return chosen_outputs(dict(zip(names, values, strict=True)), self._output_name)
