"""Pretrained weights in, trained weights out. Weights that cannot be had stop the run: nothing starts at random."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save
from torchvision.models import resnet50
from torchvision.models.segmentation import DeepLabV3_ResNet50_Weights

from pipeline.learning.networks import Segmenter, State
from pipeline.problems import InputError, Problem, some_of
from pipeline.settings import WEIGHT_FILE_SUFFIXES, SegmenterRecipe, WeightSettings

COCO = "coco"


@dataclass(frozen=True)
class Pretrained:
    backbone: State
    segmenter: State | None
    description: str


def load_pretrained(settings: WeightSettings, study_file: Path) -> Pretrained:
    def load(key: str, name: str, expected: State, needs: str) -> State:
        setting = f"settings.weights.{key}"
        cure = f"Check the network connection, or set {setting} to a local file with {needs}"
        try:
            state = _fetch(name, study_file.parent)
        except Exception as error:  # The hub, pickle and safetensors each fail in many ways, with one cure.
            reason = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
            raise InputError(Problem(str(study_file), f"cannot load the weights {name!r} ({reason})", cure)) from None
        unfit = [key for key, tensor in expected.items() if getattr(state.get(key), "shape", None) != tensor.shape]
        if unfit:
            what = f"the weights {name!r} lack {some_of(unfit)}"
            raise InputError(Problem(str(study_file), what, f"Set {setting} to {needs}"))
        return {key: state[key] for key in expected}

    with torch.device("meta"):
        resnet = _without(resnet50().state_dict(), "fc.")
        deeplab = _without(Segmenter(SegmenterRecipe()).state_dict(), "classifier.4.")
    backbone = load("backbone", settings.backbone, resnet, "ResNet-50 weights under torchvision's names")
    description = _describe(settings.shareable().backbone, backbone)
    if settings.segmenter is None:
        return Pretrained(backbone, None, description)
    segmenter = load("segmenter", settings.segmenter, deeplab, "torchvision's DeepLabv3-ResNet50 weights")
    return Pretrained(backbone, segmenter, f"{description}; {_describe(settings.shareable().segmenter, segmenter)}")


def save_weights(network: torch.nn.Module, path: Path, metadata: dict[str, str]) -> None:
    tensors = {key: tensor.cpu().contiguous() for key, tensor in network.state_dict().items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(save(tensors, metadata))


def _fetch(name: str, folder: Path) -> State:
    if name == COCO:
        return dict(DeepLabV3_ResNet50_Weights.COCO_WITH_VOC_LABELS_V1.get_state_dict(check_hash=True))
    if name.lower().endswith(".safetensors"):
        return load_file(folder / name)
    if name.lower().endswith(WEIGHT_FILE_SUFFIXES):
        return dict(torch.load(folder / name, map_location="cpu", weights_only=True))
    return load_file(hf_hub_download(name, "model.safetensors"))


def _without(state: State, output_layer: str) -> State:
    return {
        key: tensor
        for key, tensor in state.items()
        if not key.startswith(output_layer) and not key.endswith("num_batches_tracked")
    }


def _describe(name: str | None, state: State) -> str:
    digest = hashlib.sha256()
    for tensor in state.values():
        digest.update(tensor.float().numpy().tobytes())
    return f"{name} (sha256 {digest.hexdigest()[:12]})"
