"""The usual ways to turn pixels into a network's input, as keys of a model file."""

from typing import Any

import numpy as np

from pipeline.core.arrays import Floats

SCALE_KEYS = ("mean", "std", "scale")
ZERO_TO_ONE: dict[str, Any] = {"mean": (0, 0, 0), "std": (1, 1, 1), "scale": 1}
ZERO_TO_255: dict[str, Any] = ZERO_TO_ONE | {"scale": 255}
MINUS_ONE_TO_ONE: dict[str, Any] = {"mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5), "scale": 1}
IMAGENET: dict[str, Any] = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225), "scale": 1}
CAFFE: dict[str, Any] = ZERO_TO_255 | {"mean": (0.485020, 0.457957, 0.407604)}
CAFFE_BGR: dict[str, Any] = CAFFE | {"mean": CAFFE["mean"][::-1], "channels": "bgr"}  # Keras's VGG and ResNet

SCALES = {
    "values from 0 to 255": ZERO_TO_255,
    "values from 0 to 1": ZERO_TO_ONE,
    "ImageNet's mean and std": IMAGENET,
    "values from −1 to 1": MINUS_ONE_TO_ONE,
    "values from 0 to 255, less ImageNet's mean": CAFFE,
}


def input_range(keys: dict[str, Any]) -> Floats:
    """The lowest and the highest number that a model is fed under the mean, std and scale in `keys`."""
    mean, std = np.array(keys.get("mean") or 0), np.array(keys.get("std") or 1)
    return np.array([np.min(-mean / std), np.max((1 - mean) / std)]) * keys.get("scale", 1)
