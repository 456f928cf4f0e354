"""Each form of a user's model, with random weights, through the loader that `validate` uses."""

import copy
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from benchmarks.gpu_check.checking import Bench, Failed, Finding, NotChecked, require_packages
from pipeline.config.model_file import ModelFile
from pipeline.core.warning_kinds import Kind
from pipeline.learning.compute import Compute
from pipeline.learning.supplied.forms.keras_files.form import import_keras
from pipeline.learning.supplied.loading import load_supplied
from pipeline.learning.supplied.model import SuppliedModel

SIZE = 224
_FUNCTION = """
import torch

DEVICE = {device!r}
network = torch.jit.load({file!r}, map_location=DEVICE)


def predict(pictures):
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=torch.backends.cudnn.allow_tf32):
        return network(torch.from_numpy(pictures).to(DEVICE).permute(0, 3, 1, 2) / 255)[:, 1].cpu()
"""

Keys = dict[str, Any]  # of a model file


class _WithConstant(nn.Sequential):
    """It makes a tensor on its input's device, which a trace or an export records."""

    def forward(self, pictures: Tensor) -> Tensor:
        return super().forward(pictures - torch.full((1, 3, 1, 1), 0.5, device=pictures.device))


def _size(bench: Bench) -> int:
    return bench.scale.size or SIZE


def _random(build: Callable[[], nn.Module]) -> nn.Module:
    """Its last layer favours glaucoma in every cell, so that Grad-CAM's maps are not all zero."""
    torch.manual_seed(0)
    network = build().eval().requires_grad_(False)
    last = [layer for layer in network.modules() if isinstance(layer, nn.Linear)][-1]
    last.weight[1] = last.weight[0] + 0.1 * last.weight[1].abs()
    last.bias.zero_()
    return network


def _on(device: torch.device, bench: Bench, network: nn.Module) -> tuple[nn.Module, tuple[Tensor]]:
    """A copy of the network to save from that device, and an example input."""
    return copy.deepcopy(network).to(device), (torch.zeros(2, 3, _size(bench), _size(bench), device=device),)


def _loaded(bench: Bench, keys: Keys, compute: Compute) -> SuppliedModel:
    path = bench.folder / "random.toml"
    path.touch()
    feeding = {"name": "random", "view": "crop", "size": (_size(bench),) * 2, "positive": [1], "output": "logits"}
    return load_supplied(path, ModelFile(**feeding | keys), compute)


def _checked(bench: Bench, keys: Keys | Callable[[Compute], Keys], network: nn.Module | None = None) -> Finding:
    """Compare its logits and any Grad-CAM maps, and time its scores alone beside `network`."""
    models: list[SuppliedModel] = []

    def logits_and_maps(compute: Compute) -> list[np.ndarray]:
        models.append(model := _loaded(bench, keys(compute) if callable(keys) else keys, compute))
        notices = [notice.message for notice in model.notices if notice.kind in (Kind.DEVICE, Kind.FEW_MAPS)]
        if notices and not model.form.why_not_on_gpu:
            raise Failed(notices[0])
        if model.form.has_gradients and not model.mapped:
            raise Failed(f"it has no Grad-CAM on {compute.device}")
        predictions = model.predict_pixels(list(bench.crops(model.size)), model.mapped)
        parts = ("logit", "map") if model.mapped else ("logit",)
        return [np.stack([getattr(found, part) for found in predictions]) for part in parts]

    finding, model = bench.compared(logits_and_maps), models[-1]
    if bench.compute.on_gpu and model.form.device == "cpu":
        raise NotChecked(f"it ran on the processor. {model.form.why_not_on_gpu}")
    crops = bench.crops(model.size, bench.scale.timed)
    plain = network and bench.plain_inference(network, crops)
    finding = replace(finding, note="maps compared too" if model.mapped else "")
    return bench.timed(finding, lambda: model.predict_pixels(list(crops)), plain)


def _script_file(bench: Bench, network: nn.Module, device: torch.device, frozen: bool = False) -> Path:
    traced, file = torch.jit.trace(*_on(device, bench, network), check_trace=False), bench.folder / "script.pt"
    (torch.jit.freeze(traced) if frozen else traced).save(file)
    return file


def torchscript(from_gpu: bool, frozen: bool) -> Callable[[Bench], Finding]:
    def check(bench: Bench) -> Finding:
        network = _random(lambda: _WithConstant(bench.scale.users_network()))
        file = _script_file(bench, network, bench.compute.device if from_gpu else torch.device("cpu"), frozen)
        return _checked(bench, {"file": file.name}, network)

    return check


def exported_program(from_gpu: bool) -> Callable[[Bench], Finding]:
    def check(bench: Bench) -> Finding:
        network = _random(lambda: _WithConstant(bench.scale.users_network()))
        placed, example = _on(bench.compute.device if from_gpu else torch.device("cpu"), bench, network)
        program = torch.export.export(placed, example, dynamic_shapes=({0: torch.export.Dim.AUTO},))
        torch.export.save(program, bench.folder / "exported.pt2")
        return _checked(bench, {"file": "exported.pt2"}, network)

    return check


def adaptive_pooling(bench: Bench) -> Finding:
    """As in VGG. Its backward pass has no deterministic algorithm on CUDA."""
    layers = [nn.Conv2d(3, 8, 3, 2, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(32, 2)]
    network = _random(lambda: nn.Sequential(*layers))
    return _checked(bench, {"file": _script_file(bench, network, torch.device("cpu")).name}, network)


def onnx_file(bench: Bench) -> Finding:
    require_packages("onnx", "onnxruntime")
    network, file = _random(bench.scale.users_network), bench.folder / "random.onnx"
    free_batch = {"input_names": ["pictures"], "dynamic_axes": {"pictures": {0: "batch"}}}
    torch.onnx.export(*_on(torch.device("cpu"), bench, network), file, dynamo=False, **free_batch)
    return _checked(bench, {"file": file.name}, network)


def timm_weights(bench: Bench) -> Finding:
    require_packages("timm")
    import timm

    architecture, file = bench.scale.users_architecture, bench.folder / "timm.safetensors"
    network = _random(lambda: timm.create_model(architecture, num_classes=2, zero_init_last=False))
    save_file(network.state_dict(), file)
    return _checked(bench, {"file": file.name, "architecture": architecture}, network)


def hugging_face(bench: Bench) -> Finding:
    require_packages("transformers")
    import transformers

    shape = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.ViTConfig(**shape, image_size=_size(bench), initializer_range=0.1)
    network, folder = _random(lambda: transformers.ViTForImageClassification(config)), bench.folder / "vit"
    network.classifier.bias[1] = 1
    transformers.logging.disable_progress_bar()
    network.save_pretrained(folder)
    transformers.ViTImageProcessor(size=_size(bench)).save_pretrained(folder)
    network.register_forward_hook(lambda _, __, output: output.logits)
    return _checked(bench, {"huggingface": folder.name}, network)


def keras_file(bench: Bench) -> Finding:
    require_packages("keras", "h5py")
    keras = import_keras()
    keras.utils.set_random_seed(0)
    layers = keras.layers
    body = [layers.Conv2D(16, 3, 2, activation="relu"), layers.BatchNormalization(), layers.GlobalAveragePooling2D()]
    model = keras.Sequential([keras.Input((_size(bench), _size(bench), 3)), *body, layers.Dense(2)])
    model.save(bench.folder / "random.keras")
    return _checked(bench, {"file": "random.keras"})


def tflite_file(bench: Bench) -> Finding:
    require_packages("ai_edge_litert")
    from benchmarks.tflite_files import SIDE, save_tflite

    save_tflite(bench.folder / "random.tflite")
    return _checked(bench, {"file": "random.tflite", "size": (SIDE, SIDE), "output": "probabilities"})


def python_function(bench: Bench) -> Finding:
    network = _random(bench.scale.users_network)
    file = bench.folder / "function.pt"
    torch.jit.script(network).save(file)

    def keys(compute: Compute) -> Keys:
        module = bench.folder / f"function_on_{compute.device.type}.py"
        module.write_text(_FUNCTION.format(device=str(compute.device), file=str(file)), encoding="utf-8")
        return {"function": f"{module.stem}:predict", "positive": None, "output": "scores"}

    return _checked(bench, keys, network)
