"""Our own weights files. Each holds its recipe, and either a whole network or a last layer and the name of the rest."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save

from pipeline.config.settings import ClassifierRecipe, Recipe, SegmenterRecipe
from pipeline.core.cache import write_whole
from pipeline.learning.heads import Head
from pipeline.learning.networks import Classifier, Segmenter, State

UNTUNED = ClassifierRecipe(standardise=False)  # for a file of pretrained ResNet weights, which has no recipe


@dataclass(frozen=True)
class ClassifierWeights:
    file: Path
    recipe: ClassifierRecipe
    head: Head | None = None  # in place of the file's own


def save_weights(state: State, path: Path, recipe: Recipe | None = None, **more: str) -> None:
    tensors = {key: tensor.cpu().contiguous() for key, tensor in state.items()}
    write_whole(path, save(tensors, {"recipe": recipe.model_dump_json(), **more} if recipe else None))


def halved(state: State) -> State:
    """Convolutions in 16 bits, which halves a file. A model is tested only as it was saved."""
    return {key: tensor.half() if tensor.dim() == 4 else tensor for key, tensor in state.items()}


def save_head(weights: ClassifierWeights, backbone: str, path: Path) -> None:
    """`backbone` is the name that the file with the other weights has, in the same folder."""
    head = weights.head
    assert head is not None
    parts = {"weights": head.weights, "intercept": head.intercept, "centre": head.centre}
    state = {name: torch.tensor(np.asarray(part, float)) for name, part in parts.items() if part is not None}
    save_weights(state, path, weights.recipe, backbone=backbone)


def save_rescaled(weights: ClassifierWeights, slope: float, intercept: float, path: Path) -> None:
    """The whole network, whose logit becomes slope · logit + intercept."""
    state = load_file(weights.file)
    weight, bias = (slope * state[name].float() for name in ("head.weight", "head.bias"))
    save_weights(
        state | {"head.weight": weight, "head.bias": bias + torch.tensor([0, intercept])}, path, weights.recipe
    )


def classifier_weights(path: Path) -> ClassifierWeights:
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
        recipe = ClassifierRecipe.model_validate(json.loads(metadata["recipe"]))
        if "backbone" not in metadata:
            return ClassifierWeights(path, recipe)
        parts = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    head = Head(parts["weights"], float(parts["intercept"]), parts.get("centre"))
    return ClassifierWeights(path.with_name(metadata["backbone"]), recipe, head)


def load_segmenter(path: Path) -> Segmenter:
    with safe_open(path, "pt") as file, torch.device("meta"):
        network = Segmenter(SegmenterRecipe.model_validate(json.loads(file.metadata()["recipe"])))
    network.load_state_dict(load_state(path), assign=True)
    return network.eval()


def load_classifier(weights: Path | ClassifierWeights) -> Classifier:
    weights = classifier_weights(weights) if isinstance(weights, Path) else weights
    network = classifier_from(weights.recipe, load_state(weights.file))
    if weights.head:
        network.head.weight.data = torch.tensor(np.outer([0, 1], weights.head.weights), dtype=torch.float32)
        network.head.bias.data = torch.tensor([0, weights.head.intercept], dtype=torch.float32)
    return network


def load_state(path: Path) -> State:
    return {key: tensor.float() if tensor.is_floating_point() else tensor for key, tensor in load_file(path).items()}


def head_of(weights: ClassifierWeights) -> Head:
    if weights.head:
        return weights.head
    with safe_open(weights.file, "pt") as file:
        return Head.of_layer(file.get_tensor("head.weight"), file.get_tensor("head.bias"))


def classifier_from(recipe: ClassifierRecipe, state: State) -> Classifier:
    """A state without a head gets one that scores everything 0.5."""
    # Drawing ResNet's random weights takes a second, only for them to be replaced. timm's may have unsaved buffers.
    with torch.device("cpu" if recipe.backbone else "meta"):
        network = Classifier(recipe)
    blank = {
        key: torch.zeros_like(tensor, device="cpu")
        for key, tensor in network.state_dict().items()
        if key.startswith("head.") or key.endswith("num_batches_tracked")
    }
    network.load_state_dict(blank | state, assign=True)
    return network.eval()


def backbone_digest(state: State) -> str:
    return state_digest(without(dict(sorted(state.items())), "head."))


def state_digest(state: State) -> str:
    hashed = hashlib.sha256()
    for tensor in state.values():
        hashed.update(tensor.cpu().float().contiguous().numpy().data)
    return hashed.hexdigest()


def without(state: State, *prefixes: str) -> State:
    """Also without batch norm's counters, which decide nothing."""
    return {
        key: tensor
        for key, tensor in state.items()
        if not key.startswith(prefixes) and not key.endswith("num_batches_tracked")
    }
