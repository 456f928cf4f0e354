"""An ONNX file, through ONNX Runtime."""

import ast
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pipeline.core.arrays import Floats
from pipeline.core.threads import thread_count
from pipeline.learning.cores import batches_at_once
from pipeline.learning.supplied.forms.form import (
    Form,
    Keys,
    Outputs,
    Source,
    Unusable,
    chosen_outputs,
    declared_by_shape,
    first_bytes,
    sha256_of,
)
from pipeline.learning.supplied.pixel_scales import MINUS_ONE_TO_ONE, ZERO_TO_255, ZERO_TO_ONE

_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": float,
    "tensor(uint8)": np.uint8,
}
_ONLY_ERRORS = 4
_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_FIRST_FIELD = b"\x08"  # ONNX has no signature, but its version number comes first.
# The metadata that Windows ML defines, and Custom Vision writes.
_PIXEL_RANGES = {"nominalrange_0_255": ZERO_TO_255, "normalized_0_1": ZERO_TO_ONE, "normalized_1_1": MINUS_ONE_TO_ONE}
_PIXEL_FORMATS = {"bgr8": "bgr", "rgb8": "rgb"}


class OnnxForm(Form):
    kind = "ONNX file"
    why_not_on_gpu = "For a GPU, it needs an NVIDIA card, and the package onnxruntime-gpu in place of onnxruntime"

    @classmethod
    def recognises(cls, file: Path) -> bool:
        return file.suffix.lower() == ".onnx" and first_bytes(file).startswith(_FIRST_FIELD)

    def __init__(self, source: Source) -> None:
        self._output_name = source.given.output_name
        self._read_graph(source.file)
        self._session = self._open_session(source)
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in _TYPES:
            wanted = ", ".join(f"{tensor.name}, a {tensor.type}" for tensor in inputs)
            raise Unusable(f"it wants {wanted}", "Wrap it in a Python function that takes pictures alone")
        self._input, self.raw = inputs[0], inputs[0].type == "tensor(uint8)"

    def _read_graph(self, file: Path) -> None:
        import onnx
        from google.protobuf.message import DecodeError

        try:
            model = onnx.load(file, load_external_data=False)
        except DecodeError:
            raise Unusable.damaged(file, "it cannot be parsed as ONNX") from None
        graph = model.graph
        external = {
            entry.value for tensor in graph.initializer for entry in tensor.external_data if entry.key == "location"
        }
        if missing := [name for name in sorted(external) if not (file.parent / name).is_file()]:
            raise Unusable(f"its weights are in {missing[0]}, which is not beside it", "Copy that file there too")
        self.sha256 = sha256_of(file, *(file.parent / name for name in sorted(external)))
        weights = {tensor.name for tensor in graph.initializer}
        shapes = (tensor.type.tensor_type.shape.dim for tensor in graph.input if tensor.name not in weights)
        self.batch = next((max(shape[0].dim_value, 0) for shape in shapes if shape), None) or None
        last_operators = {output: node.op_type for node in graph.node for output in node.output}
        names = [self._output_name] if self._output_name else [output.name for output in graph.output]
        self.ends_in_logits = all(last_operators.get(name) == "Gemm" for name in names)
        self._metadata = {entry.key: entry.value for entry in model.metadata_props}
        maps = (attribute for node in graph.node if node.op_type == "ZipMap" for attribute in node.attribute)
        self._map_keys = next(([name.decode() for name in keys.strings] or list(keys.ints) for keys in maps), [])

    def _open_session(self, source: Source) -> Any:
        import onnxruntime

        device = source.compute.device
        on_gpu = device.type == "cuda" and _CUDA in onnxruntime.get_available_providers()
        onnxruntime.disable_telemetry_events()
        if on_gpu:
            provider = _CUDA, {"device_id": device.index or 0, "use_tf32": 0}
            session = self._session_with(source.file, [provider, _CPU])
            if _CUDA in session.get_providers():  # A provider that is listed can lack its libraries, and is left out.
                session.disable_fallback()  # Or a failure on the GPU would move it to the processor unrecorded.
                self.device = str(device)
                return session
        self.concurrent = self.batch in (None, 1)
        # A session of one thread fills only as many cores as there are callers.
        self.thread_safe = self.concurrent and batches_at_once(source.compute) >= thread_count()
        return self._session_with(source.file, [_CPU])

    def _session_with(self, file: Path, providers: list[Any]) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = _ONLY_ERRORS
        options.intra_op_num_threads = 1 if self.concurrent else torch.get_num_threads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Decoding needs the cores too.
        return onnxruntime.InferenceSession(file, options, providers)

    def declared(self) -> Keys:
        return declared_by_shape(self._input.shape) if self._input.shape else {}

    def likely(self) -> Keys:
        if self._metadata.get("author") == "Ultralytics":
            return ZERO_TO_ONE | {"resize": "centre crop"}
        keys = _PIXEL_RANGES.get(self._metadata.get("Image.NominalPixelRange", "").lower(), {})
        channels = _PIXEL_FORMATS.get(self._metadata.get("Image.BitmapPixelFormat", "").lower())
        return keys | ({"channels": channels} if channels else {})

    def classes(self) -> list[str]:
        if self._map_keys:
            return list(map(str, self._map_keys))
        for key in ("names", "classes", "class_names", "labels", "id2label"):
            try:
                names = ast.literal_eval(self._metadata.get(key, ""))
                if isinstance(names, dict):
                    return [str(names[number]) for number in sorted(names, key=int)]
            except (SyntaxError, ValueError):
                continue
            if isinstance(names, list | tuple):
                return list(map(str, names))
        return []

    def run(self, batch: Any, direction: Floats | None = None) -> Outputs:
        values = self._session.run(None, {self._input.name: np.ascontiguousarray(batch, _TYPES[self._input.type])})
        names = (output.name for output in self._session.get_outputs())
        return chosen_outputs(dict(zip(names, map(self._as_array, values), strict=True)), self._output_name)

    def _as_array(self, output: Any) -> Any:
        """A ZipMap gives a dictionary of class to probability for each picture."""
        if isinstance(output, list) and output and isinstance(output[0], dict):
            return np.array([[by_class[key] for key in self._map_keys] for by_class in output])
        return output
