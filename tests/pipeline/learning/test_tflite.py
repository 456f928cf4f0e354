"""TFLite files against LiteRT's interpreter. Its converter needs TensorFlow, so they are built from its schema."""

import sys
import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import fundusgap as api
from pipeline.core.problems import InputError
from tests.supplied import loaded, model_file, photographs, pixels, scores

SIDE = 8
OPERATORS = schema.BuiltinOperator


def record(kind, **fields):
    instance = kind()
    vars(instance).update(fields)
    return instance


def save_tflite(file, dtype="float32", quantisation=None, rescaling=None, custom=None):
    """A dense layer and a softmax. With the input's `quantisation`, a step and a zero point, all is in 8 bits."""
    tensors, buffers, operators, codes = [], [schema.BufferT()], [], []

    def tensor(shape, dtype, quantisation=None, values=None):
        if values is not None:
            buffers.append(record(schema.BufferT, data=np.frombuffer(np.asarray(values, dtype).tobytes(), np.uint8)))
        fields = {"shape": shape, "type": getattr(schema.TensorType, dtype.upper()), "name": f"t{len(tensors)}"}
        if quantisation:
            step, zero_point = quantisation
            fields["quantization"] = record(schema.QuantizationParametersT, scale=[step], zeroPoint=[zero_point])
        tensors.append(record(schema.TensorT, buffer=0 if values is None else len(buffers) - 1, **fields))
        return len(tensors) - 1

    def apply(code, inputs, output, **options):
        codes.append(record(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code, customCode=custom))
        operators.append(
            record(schema.OperatorT, opcodeIndex=len(codes) - 1, inputs=inputs, outputs=[output], **options)
        )
        return output

    shape, weights = [1, SIDE, SIDE, 3], np.random.default_rng(0).integers(-100, 100, (2, SIDE * SIDE * 3))
    first = last = tensor(shape, dtype, quantisation)
    if rescaling:
        last = apply(OPERATORS.MUL, [last, tensor([1], dtype, values=[rescaling])], tensor(shape, dtype))
    if quantisation:
        middle = 128 if dtype == "uint8" else 0
        kernel = tensor(list(weights.shape), dtype, (0.002, middle), weights + middle)
        bias = tensor([2], "int32", (0.002 * quantisation[0], 0), [0, 0])
        logits, output = tensor([1, 2], dtype, (0.05, middle)), tensor([1, 2], dtype, (1 / 256, middle - 128))
    else:
        kernel, bias = tensor(list(weights.shape), dtype, values=weights * 0.002), tensor([2], dtype, values=[0, 0])
        logits, output = tensor([1, 2], dtype), tensor([1, 2], dtype)
    apply(OPERATORS.CUSTOM if custom else OPERATORS.FULLY_CONNECTED, [last, kernel, bias], logits)
    softmax = record(schema.SoftmaxOptionsT, beta=1.0)
    apply(
        OPERATORS.SOFTMAX,
        [logits],
        output,
        builtinOptionsType=schema.BuiltinOptions.SoftmaxOptions,
        builtinOptions=softmax,
    )
    graph = record(schema.SubGraphT, tensors=tensors, operators=operators, inputs=[first], outputs=[output])
    model, builder = (
        record(schema.ModelT, version=3, operatorCodes=codes, subgraphs=[graph], buffers=buffers),
        flatbuffers.Builder(),
    )
    builder.Finish(model.Pack(builder), b"TFL3")
    file.write_bytes(builder.Output())


def by_litert(file, inputs):
    interpreter = Interpreter(str(file))
    interpreter.allocate_tensors()
    (given,), (taken,), found = interpreter.get_input_details(), interpreter.get_output_details(), []
    step, zero_point = taken["quantization"]
    for picture in inputs:
        interpreter.set_tensor(given["index"], picture[None].astype(given["dtype"]))
        interpreter.invoke()
        found.append((float(interpreter.get_tensor(taken["index"])[0, 1]) - zero_point) * (step or 1))
    assert np.ptp(found) > 0.02
    return pytest.approx(found, abs=1e-4)


def imagenet_in_8_bits(values):
    return np.rint((values / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225] / 0.01866 - 14)


@pytest.mark.parametrize(
    ("options", "feed"),
    [
        ({}, lambda values: values / 255),
        ({"rescaling": 1 / 255}, lambda values: values),
        ({"dtype": "uint8", "quantisation": (1 / 128, 128)}, lambda values: values),
        ({"dtype": "int8", "quantisation": (1 / 255, -128)}, lambda values: values - 128),
        ({"dtype": "int8", "quantisation": (0.01866, -14)}, imagenet_in_8_bits),
    ],
)
def test_a_drafted_and_a_bare_model_file_give_the_interpreters_scores(tmp_path, options, feed):
    files = photographs(tmp_path)
    save_tflite(file := tmp_path / "m.tflite", **options)
    for path in (
        api.init(model=file, out=tmp_path / "drafted.toml"),
        model_file(tmp_path, "file = 'm.tflite'", "positive = 1"),
    ):
        assert scores(path, files) == by_litert(file, feed(pixels(files, SIDE)))


def test_class_names_in_the_file_are_certain_and_those_beside_it_a_guess(tmp_path):
    save_tflite(file := tmp_path / "m.tflite")
    (tmp_path / "labels.txt").write_text("0 Glaucoma\n1 Normal\n")
    assert "positive = 0  # GUESS" in api.init(model=file, out=tmp_path / "beside.toml").read_text()
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "glaucoma\nnormal\n")
    assert "positive = 0\n" in api.init(model=file, out=tmp_path / "within.toml").read_text()


def test_each_unusable_file_gets_its_own_cause(tmp_path, monkeypatch):
    def refuses(message, *lines):
        with pytest.raises(InputError, match=message):
            loaded(model_file(tmp_path, "file = 'm.tflite'", "positive = 1", *lines))

    save_tflite(file := tmp_path / "m.tflite", custom="edgetpu-custom-op")
    refuses("operators that LiteRT lacks")
    save_tflite(file, "int8", (1 / 255, -128))
    refuses("quantised for values from 0 to 1, but mean, std and scale give values from 0 to 255", "scale = 255")
    refuses("it gives probabilities", "output = 'logits'")
    file.write_bytes(file.read_bytes()[:300])
    refuses("is damaged")
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    refuses("pip install ai-edge-litert")
