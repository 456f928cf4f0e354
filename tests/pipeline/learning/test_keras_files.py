"""Keras files against Keras itself. Keras 2 needs TensorFlow, so its files are written here, in its layout."""

import base64
import json
import marshal
import sys
import zipfile

import h5py
import numpy as np
import pytest
from PIL import Image

import fundusgap as api
from pipeline.config.model_file import read_model_file
from pipeline.core.problems import InputError
from pipeline.learning.supplied.forms.keras_files.form import import_keras
from tests.supplied import loaded, model_file, photographs, pixels, scores

keras = import_keras()
layers = keras.layers
SIDE = 16
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def files(tmp_path):
    return photographs(tmp_path)


def randomised(model):
    """Batch norm's and Normalization's weights too, so that a weight in the wrong place shows."""
    random = np.random.default_rng(0)
    for weight in (weight for weight in model.weights if "float" in weight.dtype):
        low = 0.5 if weight.name in ("gamma", "variance", "moving_variance") else -0.6
        weight.assign(random.uniform(low, low + 1.2, weight.shape))
    for layer in model._flatten_layers():
        if isinstance(layer, layers.Normalization):
            layer.finalize_state()
    return model


def by_keras(model, inputs, column=-1):
    found = model.predict(inputs, verbose=0)[:, column]
    assert np.ptp(found) > 0.002
    return pytest.approx(found.tolist(), abs=1e-4)


def backbone():
    pictures = keras.Input((SIDE, SIDE, 3))
    maps = layers.BatchNormalization(name="bn")(layers.Conv2D(4, 3, 2, "same", name="conv")(pictures))
    maps = layers.DepthwiseConv2D(3, padding="same", activation="tanh", name="depthwise")(maps) + maps
    return keras.Model(pictures, maps, name="base")


def transfer_model():
    """As Keras's guide to transfer learning builds one."""
    base, pictures = backbone(), keras.Input((SIDE, SIDE, 3))
    base.trainable = False
    base.get_layer("depthwise").trainable = True
    augmented = keras.Sequential([layers.RandomFlip(), layers.RandomRotation(0.1)])(pictures)
    maps = base(keras.applications.mobilenet_v2.preprocess_input(augmented), training=False)
    features = layers.Dropout(0.5)(layers.GlobalAveragePooling2D()(maps))
    return randomised(keras.Model(pictures, layers.Dense(2, activation="softmax")(features)))


def sequential_model():
    start = keras.Input((SIDE, SIDE, 3)), layers.Rescaling(1 / 255), layers.Normalization()
    return randomised(keras.Sequential([*start, backbone(), layers.GlobalMaxPooling2D(), layers.Dense(1, "sigmoid")]))


def caffe_model():
    pictures = keras.Input((SIDE, SIDE, 3))
    maps = backbone()(keras.applications.resnet.preprocess_input(pictures)) / 50
    return randomised(keras.Model(pictures, layers.Dense(1, "sigmoid")(keras.ops.mean(maps, axis=(1, 2)))))


@pytest.mark.parametrize("name", ["m.keras", "m.h5", "m.weights.h5"])
@pytest.mark.parametrize("build", [transfer_model, sequential_model, caffe_model])
def test_a_keras_3_file_that_scales_its_own_pixels_gives_keras_scores(tmp_path, files, build, name):
    def developers_metric(labels, outputs):
        return keras.ops.mean(outputs)

    model = build()
    model.compile("adam", "binary_crossentropy", metrics=[developers_metric])
    model.optimizer.build(model.trainable_variables)
    model.save_weights(tmp_path / name) if "weights" in name else model.save(tmp_path / name)
    (tmp_path / "m.json").write_text(model.to_json())
    path = api.init(model=tmp_path / name, out=tmp_path / "m.toml")
    drafted = read_model_file(path)
    assert (drafted.size, drafted.scale, drafted.output) == ((SIDE, SIDE), 255, "probabilities")
    lines = [f"file = '{name}'", f"positive = {model.output_shape[1] - 1}"]
    lines += ["architecture = 'm.json'"] if drafted.architecture else []
    assert scores(model_file(tmp_path, *lines), files) == by_keras(model, pixels(files, SIDE))


def entry(kind, name, *nodes, **config):
    described = {"class_name": kind, "config": {"name": name, "trainable": True, "dtype": "float32"} | config}
    return described | ({"name": name, "inbound_nodes": list(nodes)} if nodes or kind == "InputLayer" else {})


def after(*names, call=0, **options):
    return [[name, call, 0, options] for name in names]


def graph(name, entries, kind="Functional", call=0):
    ends = {"input_layers": [[entries[0]["name"], 0, 0]], "output_layers": [[entries[-1]["name"], call, 0]]}
    return {"class_name": kind, "config": {"name": name, "layers": entries} | ends}


def keras_2_backbone():
    glorot = {"class_name": "GlorotUniform", "config": {"seed": None}}
    depthwise = {"kernel_size": [3, 3], "padding": "same", "activation": "tanh", "kernel_initializer": glorot}
    convolution = {"filters": 4, "kernel_size": [3, 3], "strides": [2, 2], "padding": "same", "trainable": False}
    entries = [
        entry("InputLayer", "input_1", batch_input_shape=[None, SIDE, SIDE, 3], sparse=False, ragged=False),
        entry("Conv2D", "conv1/conv", after("input_1"), **convolution),
        entry("BatchNormalization", "conv1/bn", after("conv1/conv"), axis=[3], epsilon=0.001),
        entry("DepthwiseConv2D", "depthwise", after("conv1/bn"), groups=1, **depthwise),
        entry("TFOpLambda", "tf.add", ["depthwise", 0, 0, {"y": ["conv1/bn", 0, 0]}], function="__operators__.add"),
    ]
    return graph("base", entries)


def keras_2_backbone_weights(base, suffix=""):
    """In Keras 2's order: the trainable ones, and then the frozen ones."""
    kernel, bias, gamma, beta, mean, variance, depthwise, depthwise_bias = base.get_weights()
    return {
        f"conv1/bn{suffix}/gamma:0": gamma,
        f"conv1/bn{suffix}/beta:0": beta,
        f"depthwise{suffix}/depthwise_kernel:0": depthwise,
        f"depthwise{suffix}/bias:0": depthwise_bias,
        f"conv1/conv{suffix}/kernel:0": kernel,
        f"conv1/conv{suffix}/bias:0": bias,
        f"conv1/bn{suffix}/moving_mean:0": mean,
        f"conv1/bn{suffix}/moving_variance:0": variance,
    }


def save_as_keras_2(file, description, weights):
    with h5py.File(file, "w") as saved:
        saved.attrs.update(keras_version="2.4.0", backend="tensorflow")
        if description:
            saved.attrs["model_config"] = json.dumps(description)
            saved.attrs["training_config"] = json.dumps({"loss": "focal_loss", "metrics": ["f1_m"]})
            saved["optimizer_weights/Adam/iter:0"] = 7
        group = saved.create_group("model_weights") if description else saved
        group.attrs["layer_names"] = [name.encode() for name in weights]
        for name, arrays in weights.items():
            group.create_group(name).attrs["weight_names"] = [key.encode() for key in arrays]
            group[name].update(arrays)


def plain_model(activation="sigmoid"):
    parts = keras.Input((SIDE, SIDE, 3)), backbone(), layers.GlobalAveragePooling2D(), layers.Dense(1, activation)
    return randomised(keras.Sequential(parts))


def keras_2_weights(model, suffix=""):
    dense = dict(zip(("dense/kernel:0", "dense/bias:0"), model.layers[-1].get_weights(), strict=True))
    return {"base": keras_2_backbone_weights(model.layers[0], suffix), "pool": {}, "dense": dense}


def keras_2_sequential(activation="sigmoid", *before):
    last = entry("GlobalAveragePooling2D", "pool"), entry("Dense", "dense", units=1, activation=activation)
    return {
        "class_name": "Sequential",
        "config": {"name": "sequential", "layers": [*before, keras_2_backbone(), *last]},
    }


def code_of(source, file):
    return [base64.encodebytes(marshal.dumps(compile(source, file, "eval"))).decode(), None, None]


REVERSED = {
    "class_name": "__tuple__",
    "items": [{"class_name": "__ellipsis__"}, {"start": None, "stop": None, "step": -1}],
}
XCEPTIONS = code_of("preprocess_input", "/usr/lib/keras/applications/xception.py")
PREPROCESSING = {
    "arithmetic": (
        entry("TFOpLambda", "a", ["in", 0, 0, {"y": 127.5, "name": None}], function="math.truediv"),
        entry("TFOpLambda", "b", ["_CONSTANT_VALUE", -1, 1.0, {"y": ["a", 0, 0]}], function="math.subtract"),
        lambda values: 1 - values / 127.5,
    ),
    "graph nodes": (
        entry("TensorFlowOpLayer", "a", after("in"), node_def={"op": "RealDiv"}, constants={"1": 127.5}),
        entry("TensorFlowOpLayer", "b", after("a"), node_def={"op": "Sub"}, constants={"1": 1.0}),
        lambda values: values / 127.5 - 1,
    ),
    "BGR": (
        entry("SlicingOpLambda", "a", ["in", 0, 0, {"slice_spec": REVERSED}], function="__operators__.getitem"),
        entry(
            "TFOpLambda", "b", ["a", 0, 0, {"bias": [-104, -117, -124], "data_format": "NHWC"}], function="nn.bias_add"
        ),
        lambda values: values[..., ::-1] - [104, 117, 124],
    ),
    "an application's": (
        entry("FixedDropout", "a", after("in"), rate=0.5),
        entry("Lambda", "b", after("a"), function=XCEPTIONS, function_type="lambda", arguments={}),
        lambda values: values / 127.5 - 1,
    ),
}


@pytest.mark.parametrize("kind", PREPROCESSING)
def test_a_keras_2_graph_with_tensorflows_operations_and_a_nested_model(tmp_path, files, kind):
    *first, preprocess = PREPROCESSING[kind]
    entries = [
        entry("InputLayer", "in", batch_input_shape=[None, SIDE, SIDE, 3]),
        *first,
        keras_2_backbone() | {"name": "base", "inbound_nodes": [after("b", training=False)]},
        entry("GlobalAveragePooling2D", "pool", after("base", call=1)),
        entry("Dense", "dense", after("pool"), units=1, activation="linear"),
    ]
    model = plain_model(None)
    save_as_keras_2(tmp_path / "m.hdf5", graph("model", entries), keras_2_weights(model))
    found = loaded(model_file(tmp_path, "file = 'm.hdf5'")).outputs(list(pixels(files, SIDE).astype(np.uint8))).values
    assert found[:, 0].tolist() == by_keras(model, preprocess(pixels(files, SIDE)))


@pytest.mark.parametrize("layout", ["whole", "renamed weights", "before 2.2.3", "weights and JSON"])
def test_a_keras_2_sequential_is_drafted_and_fed_as_by_load_img(tmp_path, files, layout):
    model, description = plain_model(), keras_2_sequential()
    if layout == "before 2.2.3":
        description["config"] = description["config"]["layers"]
    if layout == "weights and JSON":
        (tmp_path / "network.json").write_text(json.dumps(description))
        description = None
    save_as_keras_2(tmp_path / "m.keras", description, keras_2_weights(model, "_1" if "renamed" in layout else ""))
    path = api.init(model=tmp_path / "m.keras", out=tmp_path / "m.toml")
    assert "invert = false  # GUESS" in path.read_text()
    assert scores(path, files) == by_keras(model, pixels(files, SIDE, Image.Resampling.NEAREST) / 255)


def test_keras_2s_own_hard_sigmoid_and_its_archive(tmp_path, files):
    model = plain_model(lambda values: keras.ops.clip(0.2 * values + 0.5, 0, 1))
    owners = dict(zip(("conv2d", "batch_normalization", "depthwise_conv2d"), model.layers[0].layers[1:], strict=True))
    paths = {f"functional/layers/{name}": layer for name, layer in owners.items()} | {"dense": model.layers[-1]}
    with h5py.File(tmp_path / "model.weights.h5", "w") as saved:
        for path, layer in paths.items():
            saved.update({f"layers/{path}/vars/{number}": array for number, array in enumerate(layer.get_weights())})
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": "2.15.0"}))
        archive.writestr("config.json", json.dumps(keras_2_sequential("hard_sigmoid")))
        archive.write(tmp_path / "model.weights.h5", "model.weights.h5")
    assert scores(model_file(tmp_path, "file = 'm.keras'"), files) == by_keras(model, pixels(files, SIDE) / 255)


@pytest.mark.parametrize("name", ["m.h5", "m.keras"])
def test_a_lambda_layer_is_named_and_not_run(tmp_path, name):
    marker = tmp_path / "ran"
    halve = eval(f"lambda values: open({str(marker)!r}, 'w').close() or values / 2")
    parts = keras.Input((SIDE, SIDE, 3)), layers.Lambda(halve, name="halve"), layers.Flatten(), layers.Dense(1)
    keras.Sequential(parts).save(tmp_path / name)
    marker.unlink(missing_ok=True)
    with pytest.raises(InputError, match="Lambda layer halve is Python code, which is not run unasked"):
        loaded(model_file(tmp_path, f"file = '{name}'"))
    assert not marker.exists()


@pytest.mark.parametrize(
    ("description", "message"),
    [
        (None, "holds Keras weights, but not their network"),
        (keras_2_sequential("mish_of_mine"), "needs the activation mish_of_mine"),
        (keras_2_sequential("sigmoid", entry("KerasLayer", "hub")), "needs KerasLayer"),
        (keras_2_sequential("sigmoid", entry("TFOpLambda", "op", function="image.rgb_to_hsv")), "image.rgb_to_hsv"),
        (keras_2_sequential("sigmoid", entry("BatchNormalization", "more", axis=-1)), "do not fit its network"),
    ],
)
def test_a_sound_file_that_cannot_be_used_is_not_called_damaged(tmp_path, description, message):
    if description and len(listed := description["config"]["layers"]) > 3:
        listed[0]["config"]["batch_input_shape"] = [None, SIDE, SIDE, 3]
    save_as_keras_2(tmp_path / "m.h5", description, keras_2_weights(plain_model()))
    with pytest.raises(InputError, match=message) as refusal:
        api.init(model=tmp_path / "m.h5", out=tmp_path / "m.toml")
    assert "damaged" not in refusal.value.problems[0].what + refusal.value.problems[0].cure


@pytest.mark.parametrize("name", ["m.h5", "m.keras"])
def test_a_file_that_is_cut_short_is_damaged_and_a_missing_keras_is_named(tmp_path, monkeypatch, name):
    plain_model().save(file := tmp_path / name)
    with monkeypatch.context() as patched, pytest.raises(InputError, match='pip install "keras'):
        patched.setitem(sys.modules, "keras", None)
        loaded(model_file(tmp_path, f"file = '{name}'"))
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(InputError, match="is damaged: its end is missing"):
        loaded(model_file(tmp_path, f"file = '{name}'"))
