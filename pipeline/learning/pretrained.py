"""Pretrained weights. Those that cannot be had are an error: nothing starts at random."""

import hashlib
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load
from torchvision.models.segmentation import DeepLabV3_ResNet50_Weights

from pipeline.config.settings import (
    COCO,
    IMAGENET,
    ClassifierRecipe,
    SegmenterRecipe,
    is_weights_file,
    weights_name,
)
from pipeline.core.problems import InputError, Problem, some_of
from pipeline.learning.networks import Classifier, Segmenter, State, timm_network
from pipeline.learning.weights import without

# DINOv2 as its authors publish it on Hugging Face names its layers differently from timm.
_DINOV2_NAMES = {
    "embeddings.cls_token": "cls_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "encoder.layer": "blocks",
    "attention.attention.query": "attn.qkv",
    "attention.output.dense": "attn.proj",
    "layer_scale1.lambda1": "ls1.gamma",
    "layer_scale2.lambda1": "ls2.gamma",
    "layernorm": "norm",
}
_IMAGENET_CLASSES = 1000


@dataclass(frozen=True)
class Pretrained:
    state: State  # under the names that our networks use
    name: str
    sha256: str  # of the file
    unused: State  # what else the file holds

    @property
    def description(self) -> str:
        return f"{weights_name(self.name)} (sha256 {self.sha256})"

    @property
    def warning(self) -> str | None:
        """Only a published model's ImageNet or COCO outputs go without saying."""
        expected = self.name == COCO or all(tensor.shape[:1] >= (_IMAGENET_CLASSES,) for tensor in self.unused.values())
        if not self.unused or (expected and not is_weights_file(self.name)):
            return None
        return (
            f"The weights {weights_name(self.name)} hold layers that are not used: {some_of(self.unused)}. Training "
            "starts from the rest, with a new last layer (head), so no result here is that of the model in the file. "
            "To test a finished model, give its scores to `fundusgap evaluate`."
        )


def pretrained_resnet(name: str, study_file: Path) -> Pretrained:
    with torch.device("meta"):
        expected = without(Classifier(ClassifierRecipe()).backbone.state_dict())
    found = _fitting(name, expected, "weights.backbone", "ResNet-50 weights under torchvision's names", study_file)
    return replace(found, state={f"backbone.{key}": tensor for key, tensor in found.state.items()})


def pretrained_deeplab(name: str, study_file: Path) -> Pretrained:
    with torch.device("meta"):
        expected = without(Segmenter(SegmenterRecipe()).state_dict(), "classifier.4.")
    needs = f"torchvision's DeepLabv3-ResNet50 weights, or to \"{IMAGENET}\" to start from the backbone's"
    return _fitting(name, expected, "weights.segmenter", needs, study_file)


def pretrained_timm(name: str, recipe: ClassifierRecipe, study_file: Path) -> Pretrained:
    assert recipe.backbone is not None
    fix = f"Check the network connection, or name local weights for timm's {recipe.backbone} and a size that fits"
    with _explained(name, fix, study_file):
        state, sha256 = _fetch(name, study_file.parent)
        state = _in_timm_names(state)
        if missing := _missing_layers(recipe.backbone, recipe.size, state):
            raise ValueError(f"they lack {some_of(missing)}")
        network = timm_network(recipe.backbone, recipe.size, dict(state))
        with torch.no_grad():
            network.eval()(torch.zeros(1, 3, recipe.size, recipe.size))
    loaded = network.state_dict()
    renamed = not without(loaded).keys() <= state.keys()
    unused = {} if renamed else {key: tensor for key, tensor in without(state).items() if key not in loaded}
    return Pretrained({f"backbone.network.{key}": tensor for key, tensor in loaded.items()}, name, sha256, unused)


def _missing_layers(architecture: str, size: int, state: State) -> list[str]:
    """timm renames layers as it loads, and leaves missing ones as it made them. Loading NaN shows which those are."""
    marked = {key: tensor * torch.nan if tensor.is_floating_point() else tensor for key, tensor in state.items()}
    traced = timm_network(architecture, size, marked).state_dict()
    return [key for key, tensor in traced.items() if tensor.is_floating_point() and not tensor.isnan().any()]


def _fitting(name: str, expected: State, key: str, needs: str, study_file: Path) -> Pretrained:
    with _explained(
        name, f"Check the network connection, or set settings.{key} to a local file with {needs}", study_file
    ):
        state, sha256 = _fetch(name, study_file.parent)
    if unfit := [key for key, tensor in expected.items() if getattr(state.get(key), "shape", None) != tensor.shape]:
        what = f"the weights {name!r} lack {some_of(unfit)}"
        raise InputError(Problem(str(study_file), what, f"Set settings.{key} to {needs}"))
    unused = {key: tensor for key, tensor in without(state).items() if key not in expected}
    return Pretrained({key: state[key] for key in expected}, name, sha256, unused)


@contextmanager
def _explained(name: str, cure: str, study_file: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub, pickle, safetensors and timm each fail in many ways, with one cure.
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".:")
        raise InputError(Problem(str(study_file), f"cannot load the weights {name!r} ({reason})", cure)) from None


def _fetch(name: str, folder: Path) -> tuple[State, str]:
    """The tensors in a file, and its SHA-256."""
    if name == COCO:
        coco = DeepLabV3_ResNet50_Weights.COCO_WITH_VOC_LABELS_V1
        coco.get_state_dict(check_hash=True)  # which downloads it
        file = Path(torch.hub.get_dir(), "checkpoints", coco.url.rpartition("/")[2])
    else:
        file = folder / name if is_weights_file(name) else Path(hf_hub_download(name, "model.safetensors"))
    content = file.read_bytes()
    if file.suffix.lower() == ".safetensors":
        state = load(content)
    else:
        state = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    tensors = {key: tensor for key, tensor in state.items() if isinstance(tensor, torch.Tensor)}
    return tensors, hashlib.sha256(content).hexdigest()


def _in_timm_names(state: State) -> State:
    if "embeddings.cls_token" not in state:
        return state
    renamed = {}
    for key, tensor in state.items():
        if ".query." in key:
            tensor = torch.cat([state[key.replace("query", part)] for part in ("query", "key", "value")])
        if not re.search(r"\.(key|value)\.|mask_token", key):
            renamed[re.sub("|".join(_DINOV2_NAMES), lambda found: _DINOV2_NAMES[found[0]], key)] = tensor
    return renamed
