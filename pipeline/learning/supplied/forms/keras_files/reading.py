"""From a Keras file to a model with its weights. Its optimiser, loss and metrics are never read."""

import io
import json
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import keras

from pipeline.learning.supplied.forms.form import Unusable
from pipeline.learning.supplied.forms.keras_files.layers import (
    APPLICATION_LAYERS,
    Entry,
    is_known,
    is_operation,
    refuse_custom,
    refuse_lambda,
)
from pipeline.learning.supplied.forms.keras_files.network import Network, entries_of, is_model
from pipeline.learning.supplied.forms.unsupported import BARE_ARRAYS, WRAP_IT

_LAYER_GROUPS = ("layers", "_layer_checkpoint_dependencies")


@dataclass(frozen=True)
class SavedModel:
    model: Any
    output_names: list[str]
    from_teachable_machine: bool = False


def read_model(file: Path, network_file: Path | None, size: tuple[int, int] | None) -> SavedModel:
    """Keras 3 loads its own archives. It fails on many .h5 files and on Keras 2's archives, so those are rebuilt."""
    with warnings.catch_warnings(action="ignore"):
        if not zipfile.is_zipfile(file):
            with _opened_hdf5(file) as saved:
                text = _network_text(file, saved, network_file)
                version = json.loads(text).get("keras_version") or _text(saved.attrs.get("keras_version", ""))
                return _rebuilt(text, version, saved, size)
        try:
            with zipfile.ZipFile(file) as archive:
                members = {Path(name).name: name for name in archive.namelist()}
                text = archive.read(members["config.json"]).decode()
                version = json.loads(archive.read(members["metadata.json"]))["keras_version"]
                if version.startswith("2."):
                    with h5py.File(io.BytesIO(archive.read(members["model.weights.h5"]))) as saved:
                        return _rebuilt(text, version, saved, size)
            return _loaded_by_keras(file, json.loads(text))
        except zipfile.BadZipFile:
            raise Unusable.damaged(file, "its contents fail their checksum") from None


def network_beside(file: Path) -> Path | None:
    """For a file of weights alone, the JSON of `model.to_json()` that has its name, or the only one beside it."""
    if zipfile.is_zipfile(file):
        return None
    with _opened_hdf5(file) as saved:
        if "model_config" in saved.attrs:
            return None
    networks = [path for path in sorted(file.parent.glob("*.json")) if b'"class_name"' in path.read_bytes()[:200]]
    namesakes = [path for path in networks if path.stem == file.name.partition(".")[0]]
    return candidates[0] if len(candidates := namesakes or networks) == 1 else None


@contextmanager
def _opened_hdf5(file: Path) -> Iterator[Any]:
    try:
        saved = h5py.File(file, "r", locking=False)
    except OSError as error:
        if "truncated" in str(error):
            raise Unusable.damaged(file, "its end is missing") from None
        raise
    with saved:
        yield saved


def _text(attribute: Any) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)


def _network_text(file: Path, saved: Any, network_file: Path | None) -> str:
    if _text(saved.attrs.get("backend", "")) == "theano":
        raise Unusable("it was trained on Theano, whose kernels are flipped", f"Convert it to ONNX, or {WRAP_IT}")
    if network_file:
        if not network_file.is_file():
            raise Unusable(
                f"there is no file {network_file.name}",
                "For Keras weights, architecture is the path of the JSON that model.to_json() wrote",
            )
        return network_file.read_text(encoding="utf-8-sig")
    if "model_config" in saved.attrs:
        return _text(saved.attrs["model_config"])
    if not _lists_layers(saved) and not any(name.startswith(_LAYER_GROUPS) for name in saved):
        raise Unusable(f"{file.name} holds {BARE_ARRAYS[0]}", BARE_ARRAYS[1])
    raise Unusable(
        f"{file.name} holds Keras weights, but not their network",
        'Load them with the developer\'s code, and save the whole model with model.save("model.keras"). Or put the '
        'JSON of model.to_json() beside it, and name that as architecture = "model.json"',
    )


def _loaded_by_keras(file: Path, config: Entry) -> SavedModel:
    _refuse_code(config)
    with file.open("rb") as opened:
        model = keras.saving.load_model(opened, APPLICATION_LAYERS, compile=False, safe_mode=True)
    names = [name for name, _ in Network.named_outputs(config, keras.tree.flatten(model.outputs))]
    return SavedModel(model, names)


def _refuse_code(entry: Entry) -> None:
    """Keras's safe mode refuses these layers too, but does not say which they are."""
    if is_model(entry):
        for part in entries_of(entry):
            _refuse_code(part)
    elif entry["class_name"] == "Lambda":
        if not str(entry["config"]["function"].get("module")).startswith("keras."):
            refuse_lambda(entry)
    elif not is_known(entry) and not is_operation(entry):
        refuse_custom(entry)


def _rebuilt(text: str, version: str, saved: Any, size: tuple[int, int] | None) -> SavedModel:
    config = json.loads(text, object_hook=_decoded)
    if not is_model(config):
        refuse_custom(config)
    keras_2 = not version.startswith("3.") if version else '"batch_shape"' not in text
    network = Network(config, keras_2)
    model, names = network.as_model(size)
    group = saved.get("model_weights", saved)
    if _lists_layers(group):
        _load_in_order(network, group)
    else:
        _load_by_path(network, group, "")
    # Teachable Machine exports its MobileNet and its last layers as two models within a third.
    parts = [entry["class_name"] for entry in entries_of(config) if entry["class_name"] != "InputLayer"]
    return SavedModel(model, names, parts == ["Sequential", "Sequential"] and '"dense_Dense' in text)


def _decoded(item: dict[str, Any]) -> Any:
    """Python's values that JSON lacks, as the releases of Keras write them."""
    match item:
        case {"class_name": "__tuple__", "items": items} | {"class_name": "__tuple__", "config": {"value": items}}:
            return tuple(items)
        case {"class_name": "__tuple__", "config": items} | {"class_name": "TensorShape", "items": items}:
            return tuple(items)
        case {"class_name": "__ellipsis__"}:
            return ...
        case {"class_name": "__slice__", "config": bounds}:
            return bounds
        case {"start": start, "stop": stop, "step": step}:
            return slice(start, stop, step)
        case {"class_name": "__numpy__" | "__tensor__", "config": {"value": value}}:
            return value
        case {"type": "ndarray", "value": value}:
            return value
    return item


def _lists_layers(group: Any) -> bool:
    return "layer_names" in group.attrs or "layer_names0" in group.attrs


def _listed(group: Any, attribute: str) -> list[str]:
    """A long list is saved in numbered pieces."""
    pieces = [attribute] if attribute in group.attrs else (f"{attribute}{n}" for n in range(len(group.attrs)))
    return [_text(name) for piece in pieces if piece in group.attrs for name in group.attrs[piece]]


def _load_in_order(network: Network, group: Any) -> None:
    """The layout of .h5: a group for each layer or nested model, in the network's order."""
    groups = [group[name] for name in _listed(group, "layer_names") if _listed(group[name], "weight_names")]
    parts = {name: layers for name in network.parts if (layers := network.weighted_layers(name))}
    if len(groups) != len(parts):
        raise _misfit(f"they are for {len(groups)} layers, and the network has {len(parts)}")
    for (name, layers), saved in zip(parts.items(), groups, strict=True):
        names = _listed(saved, "weight_names")
        by_layer = [[key for key in names if f"/{key}".rpartition("/")[0].endswith(f"/{owner}")] for owner, _ in layers]
        if len(layers) > 1 and [len(keys) for keys in by_layer] == [len(layer.weights) for _, layer in layers]:
            # A nested model's order depends on which layers were frozen, so names are the safer guide.
            names = [key for keys in by_layer for key in keys]
            variables = [
                weight for _, layer in layers for weight in layer.trainable_weights + layer.non_trainable_weights
            ]
        else:
            variables = [weight for _, layer in layers for weight in layer.trainable_weights]
            variables += [weight for _, layer in layers for weight in layer.non_trainable_weights]
        _assign(name, variables, [saved[key] for key in names], [layer for _, layer in layers])


def _load_by_path(network: Network, saved: Any, path: str) -> None:
    """The layout of .keras and .weights.h5: a group for each layer, named by its class and a counter."""
    counts: Counter[str] = Counter()
    for entry in (entry for entry in network.entries if not is_operation(entry)):
        kind = _snake_case(entry["class_name"].rpartition(">")[2])
        name = f"{kind}_{counts[kind]}" if counts[kind] else kind
        counts[kind] += 1
        part = network.parts.get(Network.name_of(entry))
        # Keras 2 on Windows joined the names with backslashes.
        places = [f"{path}{group}{separator}{name}" for group in _LAYER_GROUPS for separator in "/\\"]
        if isinstance(part, Network):
            prefixes = (place + separator for place in places for separator in "/\\")
            found = (prefix for prefix in prefixes if prefix in saved or any(key.startswith(prefix) for key in saved))
            _load_by_path(part, saved, next(found, f"{places[0]}/"))
        elif weights := getattr(part, "weights", []):
            arrays: Any = next((saved[f"{place}/vars"] for place in places if f"{place}/vars" in saved), {})
            _assign(Network.name_of(entry), weights, [arrays[key] for key in sorted(arrays, key=int)], [part])


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _assign(name: str, variables: list[Any], arrays: list[Any], layers: list[Any]) -> None:
    if [tuple(variable.shape) for variable in variables] != [array.shape for array in arrays]:
        raise _misfit(f"they differ in {name}")
    for variable, array in zip(variables, arrays, strict=True):
        variable.assign(array[()])
    for layer in layers:
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()


def _misfit(detail: str) -> Unusable:
    return Unusable(
        f"its weights do not fit its network: {detail}",
        f"Check that both are of the same model. If they are, convert it to ONNX, or {WRAP_IT}",
    )
