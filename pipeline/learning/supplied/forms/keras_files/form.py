"""A Keras file: .h5, .keras, or weights beside the JSON that describes their network."""

import os
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from pipeline.core.arrays import Floats
from pipeline.core.paths import relative_path
from pipeline.learning.supplied.forms.form import (
    DraftLine,
    Form,
    Keys,
    Outputs,
    Source,
    Unusable,
    chosen_outputs,
    declared_by_shape,
    first_bytes,
    names_in_archive,
    sha256_of,
)
from pipeline.learning.supplied.forms.unsupported import WRAP_IT
from pipeline.learning.supplied.pixel_scales import MINUS_ONE_TO_ONE, ZERO_TO_255, ZERO_TO_ONE

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_PIXELS_AT_ONCE = 4 * 224 * 224  # Keras keeps every layer's output until the pass ends.
_LARGEST_SCALED_VALUE = 20
_SMALLEST_SUBTRACTED_MEAN = 50


def import_keras() -> Any:
    """Keras chooses its backend when it is first imported, and would choose TensorFlow."""
    missing = Unusable.without_package("a Keras file", '"keras>=3.12"')
    try:
        with mock.patch.dict(os.environ, KERAS_BACKEND="torch"):
            import keras
    except ImportError:
        raise missing from None
    if tuple(map(int, keras.__version__.split(".")[:2])) < (3, 12):
        raise missing
    if keras.backend.backend() != "torch":
        raise Unusable(
            f"Keras is already running on {keras.backend.backend()}, and fundusgap runs its files on torch",
            f"Set KERAS_BACKEND=torch before Keras is imported, or load the model yourself, {WRAP_IT}",
        )
    return keras


class _FirstConvolution(TorchFunctionMode):
    """Keeps the input of the first convolution in a pass, which is the picture after a model's own preprocessing."""

    received: torch.Tensor | None = None

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is torch.conv2d and self.received is None:
            self.received = arguments[0]
        return function(*arguments, **options or {})


class KerasForm(Form):
    kind = "Keras file"
    takes_architecture = True

    @classmethod
    def recognises(cls, file: Path) -> bool:
        return first_bytes(file).startswith(_HDF5_SIGNATURE) or "model.weights.h5" in names_in_archive(file)

    @classmethod
    def lines_to_open(cls, file: Path, folder: Path) -> list[DraftLine]:
        import_keras()
        from pipeline.learning.supplied.forms.keras_files.reading import network_beside

        if (network := network_beside(file)) is None:
            return []
        return [DraftLine("architecture", relative_path(network.resolve(), folder), "the network beside these weights")]

    def __init__(self, source: Source) -> None:
        self._keras, self.device = import_keras(), str(source.compute.device)
        from pipeline.learning.supplied.forms.keras_files.reading import read_model

        networks = [source.path_of(source.given.architecture)] if source.given.architecture else []
        with self._keras.device(self.device):
            self._saved = read_model(source.file, next(iter(networks), None), source.given.size)
        inputs = self._saved.model.inputs
        if len(inputs) != 1:
            raise Unusable(f"it wants {len(inputs)} inputs", "Wrap it in a Python function that takes pictures alone")
        self._shape, self._output_name = list(inputs[0].shape), source.given.output_name
        self.batch, self.raw = self._shape[0], inputs[0].dtype == "uint8"
        self.sha256 = sha256_of(source.file, *networks)
        self._takes_pixels = not self.raw and self._scales_pixels_itself(source.given.size)

    def _scales_pixels_itself(self, size: tuple[int, int] | None) -> bool:
        """Whether it divides values from 0 to 255, or subtracts their mean, before its first convolution."""
        keys = self.declared()
        height, width = keys.get("size") or size or (224, 224)
        channels = 1 if keys.get("channels") == "grey" else 3
        shape = (channels, height, width) if keys.get("layout") == "nchw" else (height, width, channels)
        black_and_white = np.zeros((self.batch or 1, *shape), np.float32)
        black_and_white.reshape(-1)[: black_and_white.size // 2] = 255
        with _FirstConvolution() as first:
            self._call(black_and_white)
        if first.received is None:
            return False
        return bool(
            first.received.abs().max() < _LARGEST_SCALED_VALUE or first.received.min() < -_SMALLEST_SUBTRACTED_MEAN
        )

    def declared(self) -> Keys:
        return declared_by_shape(self._shape)

    def usual(self) -> Keys:
        return ZERO_TO_255 if self._takes_pixels else {}

    def likely(self) -> Keys:
        """A model that scales pixels was mostly fed by tf.image.resize, and any other by Keras's load_img."""
        if self._saved.from_teachable_machine:
            return MINUS_ONE_TO_ONE | {"resize": "centre crop", "interpolation": "lanczos"}
        if self._takes_pixels:
            return ZERO_TO_255 | {"interpolation": "opencv linear"}
        return ZERO_TO_ONE | {"interpolation": "nearest"}

    def run(self, batch: Any, direction: Floats | None = None) -> Outputs:
        step = self.batch or max(1, 3 * _PIXELS_AT_ONCE // batch[0].size)
        parts = [self._call(batch[start : start + step]) for start in range(0, len(batch), step)]
        outputs = map(np.concatenate, zip(*parts, strict=True))
        return chosen_outputs(dict(zip(self._saved.output_names, outputs, strict=True)), self._output_name)

    def _call(self, batch: np.ndarray) -> list[np.ndarray]:
        with self._keras.device(self.device), torch.no_grad():
            outputs = self._keras.tree.flatten(self._saved.model(batch, training=False))
        return [(output.float() if output.is_floating_point() else output).cpu().numpy() for output in outputs]
