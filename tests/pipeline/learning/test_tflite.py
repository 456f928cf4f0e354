"""TFLite files against LiteRT's interpreter."""

import sys
import zipfile

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import fundusgap as api
from benchmarks.tflite_files import SIDE, save_tflite
from pipeline.core.problems import InputError
from tests.supplied import loaded, model_file, photographs, pixels, scores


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
