"""Pretrained weights in, trained weights out. Weights that cannot be had are an error: nothing starts at random."""

import hashlib
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from safetensors.torch import load, load_file, save
from torchvision.models.segmentation import DeepLabV3_ResNet50_Weights

from pipeline.config.settings import (
    COCO,
    IMAGENET,
    ClassifierRecipe,
    Recipe,
    SegmenterRecipe,
    is_weights_file,
    weights_name,
)
from pipeline.core.arrays import Floats
from pipeline.core.cache import digest, write_whole
from pipeline.core.problems import InputError, Problem, some_of
from pipeline.learning.networks import Classifier, Segmenter, State, timm_network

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
        expected = self.name == COCO or all(each.shape[:1] >= (_IMAGENET_CLASSES,) for each in self.unused.values())
        if not self.unused or (expected and not is_weights_file(self.name)):
            return None
        return (
            f"The weights {weights_name(self.name)} hold layers that are not used: {some_of(self.unused)}. Training "
            "starts from the rest, with a new last layer (head), so no result here is that of the model in the file. "
            "To test a finished model, give its scores to `fundusgap evaluate`."
        )


def pretrained_resnet(name: str, study_file: Path) -> Pretrained:
    with torch.device("meta"):
        expected = _without(Classifier(ClassifierRecipe()).backbone.state_dict())
    found = _fitting(name, expected, "weights.backbone", "ResNet-50 weights under torchvision's names", study_file)
    return replace(found, state={f"backbone.{key}": tensor for key, tensor in found.state.items()})


def pretrained_deeplab(name: str, study_file: Path) -> Pretrained:
    with torch.device("meta"):
        expected = _without(Segmenter(SegmenterRecipe()).state_dict(), "classifier.4.")
    needs = f"torchvision's DeepLabv3-ResNet50 weights, or to \"{IMAGENET}\" to start from the backbone's"
    return _fitting(name, expected, "weights.segmenter", needs, study_file)


def pretrained_timm(name: str, recipe: ClassifierRecipe, study_file: Path) -> Pretrained:
    assert recipe.backbone is not None
    cure = f"Check the network connection, or give the remedy weights for timm's {recipe.backbone} and a size that fits"
    with _explained(name, cure, study_file):
        state, sha256 = _fetch(name, study_file.parent)
        state = _in_timm_names(state)
        # timm renames layers as it loads, and leaves missing ones as it made them. Loading NaN shows which those are.
        marked = {key: each * torch.nan if each.is_floating_point() else each for key, each in state.items()}
        traced = timm_network(recipe.backbone, recipe.size, marked).state_dict()
        if missing := [key for key, each in traced.items() if each.is_floating_point() and not each.isnan().any()]:
            raise ValueError(f"they lack {some_of(missing)}")
        network = timm_network(recipe.backbone, recipe.size, dict(state))
        with torch.no_grad():
            network.eval()(torch.zeros(1, 3, recipe.size, recipe.size))
    loaded = network.state_dict()
    renamed = not _without(loaded).keys() <= state.keys()
    unused = {} if renamed else {key: each for key, each in _without(state).items() if key not in loaded}
    return Pretrained({f"backbone.network.{key}": tensor for key, tensor in loaded.items()}, name, sha256, unused)


def save_weights(state: State, path: Path, recipe: Recipe | None = None) -> None:
    tensors = {key: tensor.cpu().contiguous() for key, tensor in state.items()}
    write_whole(path, save(tensors, {"recipe": recipe.model_dump_json()} if recipe else None))


def load_segmenter(path: Path) -> Segmenter:
    with torch.device("meta"):
        network = Segmenter(SegmenterRecipe.model_validate(_recipe_in(path)))
    network.load_state_dict(load_file(path), assign=True)
    return network.eval()


def load_classifier(path: Path) -> Classifier:
    return classifier_from(classifier_recipe(path), load_file(path))


def classifier_recipe(path: Path) -> ClassifierRecipe:
    return ClassifierRecipe.model_validate(_recipe_in(path))


def body_digest(path: Path) -> str:
    """Of all that decides a classifier's features."""
    seeing = classifier_recipe(path).model_dump(
        include={"size", "grey", "standardise", "clahe", "even_colour", "backbone"}
    )
    return digest(seeing, state_digest(_without(dict(sorted(load_file(path).items())), "head.")))


def head_of(path: Path) -> tuple[Floats, float]:
    """The weights and intercept that turn a classifier's features into the logit of glaucoma."""
    with safe_open(path, "pt") as file:
        return as_one_logit(file.get_tensor("head.weight"), file.get_tensor("head.bias"))


def as_one_logit(weight: torch.Tensor, bias: torch.Tensor) -> tuple[Floats, float]:
    """A head's two outputs as their difference: glaucoma less normal."""
    weights, biases = (each.detach().cpu().double().numpy() for each in (weight, bias))
    return weights[1] - weights[0], float(biases[1] - biases[0])


def classifier_from(recipe: ClassifierRecipe, state: State) -> Classifier:
    """A state without a head gets one that scores everything 0.5."""
    # Drawing ResNet's random weights takes a second, only for them to be replaced. timm's may have unsaved buffers.
    with torch.device("cpu" if recipe.backbone else "meta"):
        network = Classifier(recipe)
    blank = {key: torch.zeros_like(each, device="cpu") for key, each in network.state_dict().items() if _is_blank(key)}
    network.load_state_dict(blank | state, assign=True)
    return network.eval()


def state_digest(state: State) -> str:
    hashed = hashlib.sha256()
    for tensor in state.values():
        hashed.update(tensor.cpu().float().contiguous().numpy().tobytes())
    return hashed.hexdigest()


def _is_blank(key: str) -> bool:
    return key.startswith("head.") or key.endswith("num_batches_tracked")


def _recipe_in(path: Path) -> object:
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["recipe"])


def _fitting(name: str, expected: State, key: str, needs: str, study_file: Path) -> Pretrained:
    with _explained(
        name, f"Check the network connection, or set settings.{key} to a local file with {needs}", study_file
    ):
        state, sha256 = _fetch(name, study_file.parent)
    if unfit := [key for key, tensor in expected.items() if getattr(state.get(key), "shape", None) != tensor.shape]:
        what = f"the weights {name!r} lack {some_of(unfit)}"
        raise InputError(Problem(str(study_file), what, f"Set settings.{key} to {needs}"))
    unused = {key: each for key, each in _without(state).items() if key not in expected}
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
    tensors = {key: each for key, each in state.items() if isinstance(each, torch.Tensor)}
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


def _without(state: State, *prefixes: str) -> State:
    return {
        key: tensor
        for key, tensor in state.items()
        if not key.startswith(prefixes) and not key.endswith("num_batches_tracked")
    }


def save_as_classifier(start: Path, recipe: ClassifierRecipe, path: Path) -> None:
    """Pretrained weights, with a last layer that is still to be fitted."""
    save_weights(classifier_from(recipe, load_file(start)).state_dict(), path, recipe)
