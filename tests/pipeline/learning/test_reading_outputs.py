"""Whether a model's outputs are probabilities, which of them is glaucoma, and whether it is a classifier at all."""

import numpy as np
import onnx
import pytest
import torch
from onnx import helper

import fundusgap as api
from pipeline.core.problems import InputError
from tests.supplied import (
    IMAGENET,
    SIZE,
    expected,
    loaded,
    model_file,
    photographs,
    plain_inputs,
    save_onnx,
    scores,
    small_network,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


class In8Bits(torch.nn.Module):
    def forward(self, logits):
        return (256 * (logits.softmax(dim=1) if logits.shape[1] > 1 else logits.sigmoid())).floor() / 256


@pytest.mark.parametrize("outputs", [1, 3])
def test_rounded_probabilities_are_taken_as_they_are_and_never_as_logits(tmp_path, outputs):
    files, network = photographs(tmp_path), torch.nn.Sequential(small_network(outputs), In8Bits())
    save_onnx(network, tmp_path / "m.onnx")
    lines = "file = 'm.onnx'", "positive = 0", *IMAGENET
    assert scores(model_file(tmp_path, *lines), files) == pytest.approx(network(plain_inputs(files))[:, 0].tolist())
    assert 'output = "probabilities"\n' in api.init(model=tmp_path / "m.onnx", out=tmp_path / "d.toml").read_text()
    with pytest.raises(InputError, match="it gives probabilities"):
        loaded(model_file(tmp_path, *lines, "output = 'logits'"))


def test_small_logits_are_not_taken_for_probabilities_and_large_ones_cannot_be_called_so(tmp_path):
    network = small_network(1)
    network[-1].weight.data /= 100
    network[-1].bias.data[:] = 0.5
    torch.jit.script(network).save(tmp_path / "m.pt")
    model = loaded(model_file(tmp_path, "file = 'm.pt'", f"size = {SIZE}"))
    assert np.abs(model.test_outputs - 0.5).max() < 0.1 and model.file.output == "logits"
    network[-1].bias.data[:] = 3
    torch.jit.script(network).save(tmp_path / "m.pt")
    with pytest.raises(InputError, match="so they are not probabilities"):
        loaded(model_file(tmp_path, "file = 'm.pt'", f"size = {SIZE}", "output = 'probabilities'"))


@pytest.mark.parametrize("names_in", ["a map", "metadata"])
def test_class_names_draft_the_positive_class_and_stop_the_wrong_one(tmp_path, names_in):
    save_onnx(torch.nn.Sequential(small_network(), torch.nn.Softmax(dim=1)), file := tmp_path / "m.onnx")
    model, names = onnx.load(file), ["normal", "glaucoma"]
    if names_in == "metadata":
        helper.set_model_props(model, {"names": str(dict(enumerate(names)))})
    else:
        inputs = [model.graph.output.pop().name]
        model.graph.node.append(
            helper.make_node("ZipMap", inputs, ["loss"], domain="ai.onnx.ml", classlabels_strings=names)
        )
        number = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
        maps = helper.make_sequence_type_proto(helper.make_map_type_proto(onnx.TensorProto.STRING, number))
        model.graph.output.append(helper.make_value_info("loss", maps))
        model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    onnx.save(model, file)
    files, path = photographs(tmp_path), api.init(model=file, out=tmp_path / "drafted.toml")
    assert "positive = 1\n" in path.read_text() and scores(path, files) == expected(small_network(), files)
    with pytest.raises(InputError, match=r"wrong one for glaucoma. Set positive = 1"):
        loaded(model_file(tmp_path, "file = 'm.onnx'", "positive = 0"))


@pytest.mark.parametrize("last", [torch.nn.Identity(), torch.nn.Flatten()])
def test_a_segmenter_is_no_classifier(tmp_path, last):
    save_onnx(torch.nn.Sequential(torch.nn.Conv2d(3, 2, 1), last), tmp_path / "m.onnx")
    with pytest.raises(InputError, match="it is no classifier"):
        api.init(model=tmp_path / "m.onnx", out=tmp_path / "drafted.toml")
    with pytest.raises(InputError, match="it is no classifier"):
        loaded(model_file(tmp_path, "file = 'm.onnx'", "positive = 1"))
