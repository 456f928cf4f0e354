"""One saved layer as a Keras 3 layer or operation. Only what is listed here or built into Keras is ever called."""

import base64
import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import keras
import numpy as np
from keras import ops
from keras.src.applications.convnext import LayerScale, StochasticDepth
from keras.src.applications.inception_resnet_v2 import CustomScaleLayer

from pipeline.learning.supplied.forms.form import Unusable
from pipeline.learning.supplied.forms.unsupported import WRAP_IT

Entry = dict[str, Any]  # the saved description of a layer or a model

# Keras's own applications use these layers, but do not register them.
APPLICATION_LAYERS = {layer.__name__: layer for layer in (CustomScaleLayer, LayerScale, StochasticDepth)}
_ONLY_IN_TRAINING = re.compile(r"Random(?!Crop)\w+|\w*Dropout(\dD)?|DropConnect|GaussianNoise|StochasticDepth")
# RandomCrop does one thing after training in Keras 2, and another in Keras 3.
_NEVER_BUILT = ("Lambda", "TorchModuleWrapper", "TFSMLayer", "JaxLayer", "FlaxLayer", "RandomCrop")
_DECIDES_NO_SCORE = re.compile(
    r"name|dtype|batch_input_shape|input_shape|seed|renorm\w*|fused|\w+_(initializer|regularizer|constraint)"
    r"|(query|key|value)_shape"
)
_FIX = f"If you trust its developer, load the model with their code, and then convert it to ONNX, or {WRAP_IT}"


def _elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(x: Any, y: Any) -> Any:
        return function(*(np.array(term, np.float32) if isinstance(term, list | tuple) else term for term in (x, y)))

    return apply


def _sliced(tensor: Any, slice_spec: Any) -> Any:
    """torch cannot slice backwards, which is how RGB is turned into BGR."""
    if isinstance(tensor, tuple):  # a shape
        return tensor[slice_spec]
    keys = list(slice_spec) if isinstance(slice_spec, list | tuple) else [slice_spec]
    for position, key in enumerate(keys):
        if key == slice(None, None, -1):
            tensor = ops.flip(tensor, position - len(keys) if ... in keys[:position] else position)
            keys[position] = slice(None)
    return tensor[tuple(keys)]


# By the name in TensorFlow's Python, in its graphs and in Keras 3: in lower case and without underscores.
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("add", "addv2"), _elementwise(ops.add)),
    **dict.fromkeys(("subtract", "sub"), _elementwise(ops.subtract)),
    **dict.fromkeys(("multiply", "mul"), _elementwise(ops.multiply)),
    **dict.fromkeys(("truediv", "truedivide", "divide", "realdiv"), _elementwise(ops.divide)),
    **dict.fromkeys(("pow", "power"), _elementwise(ops.power)),
    "maximum": _elementwise(ops.maximum),
    "minimum": _elementwise(ops.minimum),
    "biasadd": lambda value, bias, data_format="NHWC": _elementwise(ops.add)(value, bias),
    **{
        name: getattr(ops, name)
        for name in ("relu", "relu6", "sigmoid", "tanh", "silu", "sqrt", "square", "exp", "abs")
    },
    "identity": lambda tensor: tensor,
}
_OPERATIONS: dict[str, Callable[..., Any]] = _ELEMENTWISE | {
    **dict.fromkeys(("reducemean", "mean"), ops.mean),
    **dict.fromkeys(("reducemax", "max"), ops.max),
    **dict.fromkeys(("reducesum", "sum"), ops.sum),
    **dict.fromkeys(("concat", "concatenate"), ops.concatenate),
    "stack": ops.stack,
    "squeeze": ops.squeeze,
    "expanddims": ops.expand_dims,
    "softmax": ops.softmax,
    "cast": ops.cast,
    "getitem": _sliced,
    "converttotensor": lambda tensor, dtype=None: tensor,
    "gelu": lambda tensor, approximate=False: ops.gelu(tensor, approximate),
    "clipbyvalue": lambda tensor, clip_value_min, clip_value_max: ops.clip(tensor, clip_value_min, clip_value_max),
    "shape": lambda tensor, out_type=None: tuple(-1 if length is None else length for length in tensor.shape),
    "reshape": lambda tensor, shape=None, newshape=None: ops.reshape(tensor, tuple(shape or newshape)),
    "transpose": lambda tensor, perm=None, axes=None: ops.transpose(tensor, perm or axes),
}


def is_operation(entry: Entry) -> bool:
    """Whether it is one of Keras 3's operations, such as a division, some of which share a name with a layer."""
    keras_3 = any(isinstance(node, dict) and "args" in node for node in entry.get("inbound_nodes", []))
    return keras_3 and not {"trainable", "layers"} & entry["config"].keys()


def is_known(entry: Entry) -> bool:
    return _class_of(entry) is not None or entry["class_name"] == "RandomCrop"


def refuse_custom(entry: Entry) -> NoReturn:
    raise Unusable(f"it needs {entry.get('class_name')}, whose code is neither in the file nor part of Keras 3", _FIX)


def refuse_lambda(entry: Entry) -> NoReturn:
    raise Unusable(f"its Lambda layer {entry['config']['name']} is Python code, which is not run unasked", _FIX)


def layer_of(entry: Entry, keras_2: bool) -> Callable[..., Any]:
    kind, config = entry["class_name"], entry["config"]
    if is_operation(entry):
        return partial(_operation(kind), **{key: value for key, value in config.items() if key != "name"})
    if kind in ("TFOpLambda", "SlicingOpLambda"):
        return _operation(config["function"])
    if kind == "TensorFlowOpLayer":
        return _graph_operation(config)
    if kind == "Lambda":
        return _application_lambda(entry)
    if _ONLY_IN_TRAINING.fullmatch(kind.rpartition(">")[2]):
        return lambda tensor: tensor
    layer = _class_of(entry) or refuse_custom(entry)
    return layer(**_arguments(layer, config, keras_2))


def _class_of(entry: Entry) -> Any:
    kind = entry["class_name"].removesuffix("V1")  # TensorFlow 1.13 saved BatchNormalizationV1.
    layer = APPLICATION_LAYERS.get(kind) or getattr(keras.layers, kind, None)
    return layer if inspect.isclass(layer) and kind not in _NEVER_BUILT else None


def _arguments(layer: Any, config: Entry, keras_2: bool) -> dict[str, Any]:
    """A saved configuration as Keras 3's arguments. Without `dtype`, mixed precision runs in float32."""
    arguments = {key: value for key, value in config.items() if not _DECIDES_NO_SCORE.fullmatch(key)}
    if arguments.get("groups") == 1:  # Keras 2 saved it for layers that do not take it.
        del arguments["groups"]
    if layer is keras.layers.BatchNormalization and isinstance(arguments["axis"], list | tuple):
        (arguments["axis"],) = arguments["axis"]
    if layer is keras.layers.LeakyReLU and "alpha" in arguments:
        arguments["negative_slope"] = arguments.pop("alpha")
    if arguments.get("activation"):
        arguments["activation"] = _activation(arguments["activation"], keras_2)
    return arguments


def _activation(saved: str | Entry, keras_2: bool) -> Callable[..., Any]:
    if isinstance(saved, dict) and saved["class_name"] != "function":
        return layer_of(saved, keras_2)
    name = saved["config"] if isinstance(saved, dict) else saved
    if keras_2 and name == "hard_sigmoid":  # Keras 3 changed its slope to a sixth.
        return lambda tensor: ops.clip(0.2 * tensor + 0.5, 0, 1)
    if name in ("get", "serialize", "deserialize") or not inspect.isfunction(getattr(keras.activations, name, None)):
        refuse_custom({"class_name": f"the activation {name}"})
    return getattr(keras.activations, name)


def _operation(name: str, known: dict[str, Callable[..., Any]] = _OPERATIONS) -> Callable[..., Any]:
    if operation := known.get(name.rpartition(".")[2].replace("_", "").lower()):
        return operation
    raise Unusable(
        f"it uses the operation {name}, which fundusgap does not translate",
        f"Convert it to ONNX where its own Keras is installed, or {WRAP_IT}",
    )


def _graph_operation(config: Entry) -> Callable[..., Any]:
    """TensorFlow 2.0 to 2.3 saved an operation as a node of its graph, with its constant inputs by position."""
    operation = _operation(config["node_def"]["op"], _ELEMENTWISE)
    constants = {int(position): value for position, value in config.get("constants", {}).items()}

    def apply(tensors: Any) -> Any:
        arguments = list(keras.tree.flatten(tensors))
        for position in sorted(constants):
            arguments.insert(position, constants[position])
        return operation(*arguments)

    return apply


def _application_lambda(entry: Entry) -> Callable[..., Any]:
    """Keras 3's version of a function of Keras 2's applications. The saved bytecode is only searched for names."""
    config = entry["config"]
    saved = config["function"]
    code = (
        base64.b64decode(saved[0].encode(errors="ignore") + b"==")
        if isinstance(saved, list | tuple) and saved[0].isascii()
        else b""
    )
    source = re.search(rb"applications[/\\](\w+)\.py", code)
    application = source[1].decode() if source else ""
    arguments = config.get("arguments") or {}
    if application == "inception_resnet_v2" and arguments.keys() == {"scale"}:
        return CustomScaleLayer(arguments["scale"])
    preprocess = getattr(getattr(keras.applications, application, None), "preprocess_input", None)
    if preprocess and b"preprocess_input" in code and not arguments:
        return preprocess
    refuse_lambda(entry)
