"""The weights and training arguments in a checkpoint, without the wrappings that training scripts add."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from pipeline.learning.networks import State
from pipeline.learning.supplied.forms.form import Unusable, first_bytes
from pipeline.learning.supplied.forms.pickles import Placeholder, is_torch_checkpoint, pickled_names, read_checkpoint
from pipeline.learning.supplied.forms.unsupported import WRAP_IT, refuse_pickled_framework
from pipeline.learning.weights import without

_USUAL_ENTRIES = ("state_dict", "model_state_dict", "model", "net")
_ARGUMENT_ENTRIES = ("args", "hyper_parameters", "hparams", "config", "cfg")
_AVERAGED = re.compile(r"(?<![a-z])(ema|swa|averaged?)(?![a-z])", re.IGNORECASE)
# What a training module holds beside its network: a loss's class weights, and the state of metrics.
_NOT_THE_NETWORK = re.compile(
    r"loss|criteri|metric|^(class|pos)_weights?$|^n_averaged$|^(ce|bce)$|^(train|val|valid|test)_", re.IGNORECASE
)
_DEEPEST_ENTRY = 2


@dataclass(frozen=True)
class Checkpoint:
    weights: dict[str, State]  # every set of weights by its entry's name, the preferred one first
    arguments: dict[str, Any]  # of the training run, where they were saved


def is_safetensors(file: Path) -> bool:
    start = first_bytes(file)
    return start[4:10] == b'\0\0\0\0{"'


def open_checkpoint(file: Path) -> Checkpoint:
    """Averaged weights are preferred, as timm's own loader prefers them."""
    content = _content(file)
    weights = {
        ".".join(filter(None, (entry, part))): state
        for entry, tensors in _entries(content)
        for part, state in _networks(tensors)
    }
    if not weights:
        if any(name.startswith("torch.nn.modules.") for name in pickled_names(file)):
            raise Unusable(
                f"{file.name} is a whole network saved as pickled objects, which could run code",
                f"Save its state_dict() alone, export it to ONNX, or {WRAP_IT}",
            )
        raise Unusable(f"{file.name} holds no weights of a network", "Name the file that has its state_dict()")
    largest = max(map(len, weights.values()))
    names = sorted(
        (name for name, state in weights.items() if 2 * len(state) > largest),
        key=lambda name: (not _AVERAGED.search(name), name.partition(".")[0] not in _USUAL_ENTRIES),
    )
    return Checkpoint({name: weights[name] for name in names}, _arguments(content))


def _content(file: Path) -> Any:
    if is_torch_checkpoint(file):
        refuse_pickled_framework(file)
        return read_checkpoint(file)
    try:
        return load_file(file)
    except SafetensorError:
        raise Unusable.damaged(file, "its tensors do not match its header") from None


def _entries(content: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, State]]:
    """The dictionaries of tensors in a checkpoint, each with its path. An optimiser's state has numbers as keys."""
    if not isinstance(content, Mapping):
        return
    named = {key: value for key, value in content.items() if isinstance(key, str)}
    tensors = {key: value for key, value in named.items() if isinstance(value, torch.Tensor)}
    if any("." in key for key in tensors):
        yield ".".join(path), tensors
    elif len(path) < _DEEPEST_ENTRY:
        for key, value in named.items():
            yield from _entries(value, (*path, key))


def _networks(tensors: State) -> Iterator[tuple[str, State]]:
    """Strip the prefixes that all layers share. A module that holds an averaged copy of its network gives both."""
    state = {
        key.replace("_orig_mod.", ""): tensor
        for key, tensor in without(tensors).items()
        if not _NOT_THE_NETWORK.search(key.partition(".")[0])
    }
    parts: dict[str, State] = {}
    for key, tensor in state.items():
        first, _, rest = key.partition(".")
        parts.setdefault(first, {})[rest] = tensor
    if len(parts) == 1 and all("." in key for key in state):
        yield from _networks(*parts.values())
    elif len(parts) == 2 and any(map(_AVERAGED.search, parts)):
        yield from ((name, network) for name, part in parts.items() for _, network in _networks(part))
    elif state:
        yield "", state


def _arguments(content: Mapping[Any, Any]) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for entry in (content.get(name) for name in _ARGUMENT_ENTRIES):
        if isinstance(entry, Placeholder | Mapping):
            arguments.update(vars(entry) if isinstance(entry, Placeholder) else entry)
    if isinstance(content.get("arch"), str):
        arguments["arch"] = content["arch"]
    return arguments
