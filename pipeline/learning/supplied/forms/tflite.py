"""A TFLite file, float or quantised, through LiteRT."""

import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core.arrays import Floats
from pipeline.learning.supplied.class_names import listed_classes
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
from pipeline.learning.supplied.forms.unsupported import WRAP_IT
from pipeline.learning.supplied.pixel_scales import (
    MINUS_ONE_TO_ONE,
    SCALES,
    ZERO_TO_255,
    ZERO_TO_ONE,
    input_range,
)

_LARGEST_RESCALING = 0.02  # 1 / 255 and 1 / 127.5 are under it.
_SAME_RANGE = 0.01  # as a share of the range


class TfliteForm(Form):
    kind = "TFLite file"
    why_not_on_gpu = "TFLite files always do"

    @classmethod
    def recognises(cls, file: Path) -> bool:
        return first_bytes(file)[4:8] == b"TFL3"

    def __init__(self, source: Source) -> None:
        try:
            from ai_edge_litert.interpreter import Interpreter
        except ImportError:
            raise Unusable.without_package("a TFLite file", "ai-edge-litert") from None
        self._file, self._output_name = source.file, source.given.output_name
        content = self._file.read_bytes()
        try:
            self._interpreter = Interpreter(model_content=content, num_threads=os.cpu_count())
            self._interpreter.allocate_tensors()
        except (RuntimeError, ValueError) as error:
            if "Flex" in str(error) or "custom op" in str(error):
                raise Unusable(
                    "it uses operators that LiteRT lacks, such as TensorFlow's own or an Edge TPU's",
                    f"Convert the model again with TFLite's built-in operators alone, or {WRAP_IT}",
                ) from None
            if "valid flatbuffer" in str(error).lower():
                raise Unusable.damaged(self._file, "it cannot be parsed as TFLite") from None
            raise
        inputs = self._interpreter.get_input_details()
        if len(inputs) != 1:
            raise Unusable(f"it wants {len(inputs)} inputs", "Wrap it in a Python function that takes pictures alone")
        self._input, self.sha256 = inputs[0], sha256_of(self._file)
        self._shape = (
            self._input["shape_signature"] if len(self._input["shape_signature"]) else self._input["shape"]
        ).tolist()
        self.batch = max(1, self._shape[0]) if self._shape else None
        self._step, self._zero_point = self._input["quantization"]
        if self._step:
            limits = np.iinfo(self._input["dtype"])
            self.input_range = (np.array([limits.min, limits.max]) - self._zero_point) * self._step
        self.raw = self._input["dtype"] == np.uint8 and not self._step
        self._rescales = self._starts_by_rescaling(content)

    def _starts_by_rescaling(self, content: bytes) -> bool:
        """Whether its first arithmetic is a Keras Rescaling layer's."""
        from ai_edge_litert.schema_py_generated import BuiltinOperator, Model

        model = Model.GetRootAs(content)
        graph = model.Subgraphs(0)
        for operator in map(graph.Operators, range(graph.OperatorsLength())):
            entry = model.OperatorCodes(operator.OpcodeIndex())
            code = max(entry.BuiltinCode(), entry.DeprecatedBuiltinCode())
            if code in (BuiltinOperator.CONV_2D, BuiltinOperator.DEPTHWISE_CONV_2D, BuiltinOperator.FULLY_CONNECTED):
                break
            if code == BuiltinOperator.MUL and model.Buffers(graph.Tensors(operator.Inputs(1)).Buffer()).DataLength():
                return bool(np.abs(self._interpreter.get_tensor(operator.Inputs(1))).max() < _LARGEST_RESCALING)
        return False

    def declared(self) -> Keys:
        return declared_by_shape(self._shape)

    def usual(self) -> Keys:
        """A quantised input records the range of the numbers that the model was calibrated on."""
        if self.input_range is None:
            return ZERO_TO_255 if self._rescales else {}
        low, high = self.input_range
        nearest = min(SCALES.values(), key=lambda scale: np.abs(input_range(scale) - (low, high)).max())
        spans_pixels = np.allclose(input_range(nearest), (low, high), rtol=0, atol=_SAME_RANGE * (high - low))
        if spans_pixels and nearest in (ZERO_TO_ONE, ZERO_TO_255, MINUS_ONE_TO_ONE):
            # Each of a pixel's 256 levels becomes one level of the input, as when an app passes pixels as they are.
            mean, scale = (float(f"{value + 0:.6g}") for value in (-low / (high - low), high - low))
            return {"mean": (mean, mean, mean), "std": (1, 1, 1), "scale": scale}
        return nearest

    def likely(self) -> Keys:
        return ZERO_TO_ONE | self.usual()

    def classes(self) -> list[str]:
        """TFLite's metadata tools append the labels to the model, as a zip archive."""
        if not zipfile.is_zipfile(self._file):
            return []
        with zipfile.ZipFile(self._file) as archive:
            lists = [name for name in archive.namelist() if name.endswith(".txt")]
            return listed_classes(archive.read(lists[0]).decode(errors="replace")) if len(lists) == 1 else []

    def run(self, batch: Any, direction: Floats | None = None) -> Outputs:
        interpreter, index, dtype = self._interpreter, self._input["index"], self._input["dtype"]
        if interpreter.get_input_details()[0]["shape"].tolist() != list(batch.shape):
            interpreter.resize_tensor_input(index, batch.shape)
            interpreter.allocate_tensors()
        if self._step:
            batch = np.rint(batch / self._step + self._zero_point).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        interpreter.set_tensor(index, np.ascontiguousarray(batch, dtype))
        interpreter.invoke()
        outputs = {output["name"]: self._dequantised(output) for output in interpreter.get_output_details()}
        return chosen_outputs(outputs, self._output_name)

    def _dequantised(self, output: dict[str, Any]) -> np.ndarray:
        values, (step, zero_point) = self._interpreter.get_tensor(output["index"]), output["quantization"]
        return np.asarray((values.astype(float) - zero_point) * step if step else values)
