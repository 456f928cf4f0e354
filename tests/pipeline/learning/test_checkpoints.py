"""Checkpoints as training scripts write them, and files that are in no form."""

import argparse
import json
import pickle
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torchvision import transforms

import fundusgap as api
from pipeline.core.problems import InputError
from pipeline.learning.compute import choose_compute
from pipeline.learning.supplied.guesses import under_other_guesses
from tests.supplied import IMAGENET, expected, loaded, model_file, photographs, scores

SIDE = 32


class AttributeDict(dict):
    """As Lightning keeps its hyperparameters."""


@pytest.fixture
def files(tmp_path):
    return photographs(tmp_path)


def network(name="test_resnet", seed=0, **options):
    torch.manual_seed(seed)
    built = timm.create_model(name, num_classes=2, **options).eval()
    built.get_classifier().weight.data.normal_(std=0.3)
    return built


def prefixed(prefix, module):
    return {prefix + key: tensor for key, tensor in module.state_dict().items()}


def by_transform(module, files, transform):
    with torch.no_grad():
        outputs = module(torch.stack([transform(Image.open(file)) for file in files]))
    return pytest.approx(outputs.softmax(dim=1)[:, 1].tolist(), abs=1e-4)


def test_timms_checkpoint_gives_its_averaged_weights_its_pooling_and_its_transform(tmp_path, files):
    last, averaged = (network(seed=seed, global_pool="max") for seed in (0, 1))
    arguments = {"model": "test_resnet", "gp": "max", "img_size": SIDE, "crop_pct": 0.9, "interpolation": ""}
    checkpoint = {"arch": "test_resnet", "args": argparse.Namespace(**arguments, mean=[0.3], std=None)}
    checkpoint |= {"state_dict": last.state_dict(), "state_dict_ema": prefixed("module.", averaged)}
    torch.save(checkpoint | {"metric": np.float64(0.9)}, file := tmp_path / "model_best.pth.tar")
    path = api.init(model=file, out=tmp_path / "m.toml")
    transform = timm.data.create_transform(**timm.data.resolve_data_config(arguments | {"mean": [0.3]}, model=last))
    assert 'weights = "state_dict_ema"  # GUESS' in path.read_text()
    assert scores(path, files) == by_transform(averaged, files, transform)
    other = dict(under_other_guesses(loaded(path), choose_compute("cpu", "float32")))['weights = "state_dict"']
    inputs = [other.sized(np.asarray(Image.open(file))) for file in files]
    assert [prediction.score for prediction in other.predict_pixels(inputs)] == by_transform(last, files, transform)
    path.write_text(path.read_text().replace('"state_dict_ema"', '"state_dict"'))
    assert scores(path, files) == by_transform(last, files, transform)


def test_retfounds_checkpoint_averages_its_tokens_and_has_imagenets_mean(tmp_path, files):
    vit = network("test_vit", img_size=SIDE, global_pool="avg")
    arguments = argparse.Namespace(input_size=SIDE, nb_classes=2, global_pool=True, output_dir=Path("runs"))
    optimizer = {"state": {0: {"exp_avg": torch.zeros(2)}}, "param_groups": []}
    torch.save({"model": vit.state_dict(), "optimizer": optimizer, "args": arguments}, tmp_path / "m.pth")
    lines = "file = 'm.pth'", "architecture = 'test_vit'", "positive = 1"
    assert scores(model_file(tmp_path, *lines), files) == expected(vit, files, SIDE)
    arguments.model = "test_vit"
    torch.save({"model": vit.state_dict(), "args": arguments}, tmp_path / "named.pth")
    steps = transforms.Resize(36, transforms.InterpolationMode.BICUBIC), transforms.CenterCrop(SIDE)
    normalise = transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    transform = transforms.Compose([*steps, transforms.ToTensor(), normalise])
    drafted = api.init(model=tmp_path / "named.pth", out=tmp_path / "drafted.toml")
    assert scores(drafted, files) == by_transform(vit, files, transform)
    torch.save({key: tensor for key, tensor in vit.state_dict().items() if "head" not in key}, tmp_path / "m.pth")
    with pytest.raises(InputError, match="pretrained backbone with no last layer"):
        loaded(model_file(tmp_path, *lines))


@pytest.mark.parametrize("as_archive", [True, False])
@pytest.mark.parametrize("with_average", [True, False])
def test_lightnings_checkpoint_has_prefixes_loss_weights_and_objects_that_are_not_run(
    tmp_path, files, as_archive, with_average
):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    last, averaged = network(), network(seed=1)
    state = prefixed("net._orig_mod.backbone.", last) | {"criterion.weight": torch.ones(2)}
    if with_average:
        state |= prefixed("ema_net.module.", averaged) | {"ema_net.n_averaged": torch.tensor(3)}
    settings = AttributeDict(hook=Touches(), folds={1, 2})
    if as_archive:
        settings["loss"] = torch.nn.CrossEntropyLoss(torch.ones(2))
    checkpoint = {"state_dict": state, "hyper_parameters": settings, "callbacks": {AttributeDict: np.arange(3)}}
    torch.save(checkpoint, tmp_path / "m.ckpt", _use_new_zipfile_serialization=as_archive)
    path = model_file(
        tmp_path, "file = 'm.ckpt'", "architecture = 'test_resnet'", "positive = 1", f"size = {SIDE}", *IMAGENET
    )
    assert scores(path, files) == expected(averaged if with_average else last, files, SIDE)
    assert not (tmp_path / "ran").exists()


def save_ultralytics(file):
    module = ModuleType("ultralytics.tasks")
    module.Model = type("Model", (), {"__module__": module.__name__})
    with pytest.MonkeyPatch.context() as patched:
        patched.setitem(sys.modules, "ultralytics", module)
        patched.setitem(sys.modules, module.__name__, module)
        torch.save({"model": module.Model()}, file)


def save_cut_short(file):
    torch.save(torch.nn.Linear(40, 40).state_dict(), file)
    file.write_bytes(file.read_bytes()[:2000])


UNUSABLE = {
    "best.pt": (save_ultralytics, "an Ultralytics model.*yolo export"),
    "whole.pt": (lambda file: torch.save(torch.nn.Linear(2, 2), file), "a whole network saved as pickled objects"),
    "short.pth": (save_cut_short, "is damaged"),
    "arrays.npz": (lambda file: np.savez(file, np.ones(3)), "holds bare arrays"),
    "arrays.pkl": (lambda file: file.write_bytes(pickle.dumps([np.ones(3)])), "holds bare arrays"),
    "model.json": (lambda file: file.write_text(json.dumps({"modelTopology": {}})), "TensorFlow.js.*tensorflowjs_conv"),
    "saved_model.pb": (lambda file: file.write_bytes(b"\x08\x01\x12"), "a TensorFlow SavedModel.*tf2onnx"),
    "pointer.h5": (lambda file: file.write_text("version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer"),
    "page.onnx": (lambda file: file.write_text("\n\n<!DOCTYPE html>"), "a web page"),
    "empty.pth": (Path.touch, "is empty"),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_a_file_that_cannot_be_used_is_named_for_what_it_is(tmp_path, name):
    save, message = UNUSABLE[name]
    save(tmp_path / name)
    for attempt in (
        lambda: api.init(model=tmp_path / name, out=tmp_path / "drafted.toml"),
        lambda: loaded(model_file(tmp_path, f"file = '{name}'")),
    ):
        with pytest.raises(InputError, match=message) as refusal:
            attempt()
        assert ("damaged" in str(refusal.value)) == (name == "short.pth")


def test_a_saved_models_folder_is_not_taken_for_hugging_faces(tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(b"\x08\x01\x12")
    with pytest.raises(InputError, match="a TensorFlow SavedModel"):
        api.init(model=tmp_path, out=tmp_path / "m.toml")
