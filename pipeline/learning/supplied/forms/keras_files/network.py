"""A Keras 3 model, connected as the saved description of a Keras 2 or Keras 3 network says."""

from collections.abc import Iterator
from typing import Any

import keras

from pipeline.learning.supplied.forms.form import Unusable
from pipeline.learning.supplied.forms.keras_files.layers import Entry, layer_of

_CONSTANT = "_CONSTANT_VALUE"


def is_model(entry: Entry) -> bool:
    return entry.get("class_name") in ("Sequential", "Functional", "Model")


def entries_of(model: Entry) -> list[Entry]:
    """Before Keras 2.2.3, a Sequential's description was the list of its layers."""
    return list(model["config"] if isinstance(model["config"], list) else model["config"]["layers"])


def _reference(item: Any) -> list[Any] | None:
    """The layer, its call and its output that `item` points to. In Keras 2, the call's keyword arguments follow."""
    if isinstance(item, dict) and item.get("class_name") == "__keras_tensor__":
        return list(item["config"]["keras_history"])
    if isinstance(item, list | tuple) and len(item) in (3, 4) and isinstance(item[0], str) and isinstance(item[1], int):
        return list(item)
    return None


def _references(item: Any) -> Iterator[list[Any]]:
    if reference := _reference(item):
        yield reference
        yield from _references(reference[3:])
    elif isinstance(item, list | tuple | dict):
        for part in item.values() if isinstance(item, dict) else item:
            yield from _references(part)


def _input_entry(entry: Entry) -> Entry:
    """The configuration that states the shape of a network's input, which may be a nested network's."""
    config = entry["config"] if isinstance(entry["config"], dict) else {}
    if shape := config.get("batch_shape") or config.get("batch_input_shape"):
        return {"batch_shape": tuple(shape), "dtype": "uint8" if config.get("dtype") == "uint8" else "float32"}
    if is_model(entry) and (found := _input_entry(entries_of(entry)[0])):
        return found
    shape = config.get("build_input_shape") or (entry.get("build_config") or {}).get("input_shape")
    return {"batch_shape": (None, *shape[1:])} if shape else {}


class Network:
    """Calling it connects its layers, so a nested network becomes part of the one that holds it."""

    def __init__(self, description: Entry, keras_2: bool) -> None:
        self._description, self.entries = description, entries_of(description)
        self.parts: dict[str, Any] = {
            self.name_of(entry): Network(entry, keras_2) if is_model(entry) else layer_of(entry, keras_2)
            for entry in self.entries
            if entry["class_name"] != "InputLayer"
        }

    @staticmethod
    def name_of(entry: Entry) -> str:
        return str(entry.get("name") or (entry["config"]["name"] if isinstance(entry["config"], dict) else id(entry)))

    @staticmethod
    def named_outputs(description: Entry, outputs: list[Any]) -> list[tuple[str, Any]]:
        """Each output by its layer's name, or by its number where names would not tell them apart."""
        listed = description["config"].get("output_layers") if description["class_name"] != "Sequential" else []
        names = sorted(listed) if isinstance(listed, dict) else [reference[0] for reference in _references(listed)]
        if len(set(names)) != len(outputs):
            names = list(map(str, range(len(outputs))))
        return list(zip(names, outputs, strict=True))

    def as_model(self, size: tuple[int, int] | None) -> tuple[Any, list[str]]:
        """The model, and the names of its outputs. `size` is for a network that was saved without its input's."""
        stated = _input_entry(self._description)
        if not stated and not size:
            raise Unusable(
                "the model does not say which size it wants", "Write a model file, with size = 224 or its own"
            )
        pictures = keras.Input(**(stated or {"shape": (*(size or ()), 3)}))
        outputs = keras.tree.flatten(self(keras.ops.cast(pictures, "float32")))
        return keras.Model(pictures, outputs), [name for name, _ in self.named_outputs(self._description, outputs)]

    def weighted_layers(self, name: str) -> list[tuple[str, Any]]:
        """The layers that have weights in one of its parts, with their names."""
        part = self.parts[name]
        if isinstance(part, Network):
            return [layer for inner in part.parts for layer in part.weighted_layers(inner)]
        return [(name, part)] if getattr(part, "weights", None) else []

    def __call__(self, inputs: Any) -> Any:
        if self._description["class_name"] != "Sequential":
            return self._connect_graph(keras.tree.flatten(inputs))
        for part in self.parts.values():
            inputs = part(inputs)
        return inputs

    def _connect_graph(self, inputs: list[Any]) -> Any:
        config = self._description["config"]
        input_names = [reference[0] for reference in _references(config["input_layers"])]
        if len(input_names) != len(inputs):
            raise Unusable(
                f"it wants {len(input_names)} inputs", "Wrap it in a Python function that takes pictures alone"
            )
        results = {(name, 0): [tensor] for name, tensor in zip(input_names, inputs, strict=True)}
        calls = {self.name_of(entry): entry["inbound_nodes"] for entry in self.entries}
        # The calls of a nested model are numbered from 0 or from 1, according to the release of Keras.
        first_calls: dict[str, int] = {}
        for name, number, *_ in _references([list(calls.values()), config["output_layers"]]):
            first_calls[name] = min(number, first_calls.get(name, number))

        def call_of(reference: list[Any]) -> tuple[str, int]:
            name, number = reference[:2]
            return name, number - first_calls[name] if len(calls[name]) > 1 else 0

        def resolved(item: Any) -> Any:
            if reference := _reference(item):
                return (
                    resolved(reference[2]) if reference[0] == _CONSTANT else results[call_of(reference)][reference[2]]
                )
            if isinstance(item, dict):
                return {key: resolved(part) for key, part in item.items()}
            return type(item)(map(resolved, item)) if isinstance(item, list | tuple) else item

        waiting = [(name, number, node) for name, nodes in calls.items() for number, node in enumerate(nodes)]
        while waiting:
            postponed = []
            for name, number, node in waiting:
                if all(found[0] == _CONSTANT or call_of(found) in results for found in _references(node)):
                    arguments, options = map(resolved, _call_arguments(node))
                    results[name, number] = self._call_part(name, arguments, options)
                else:
                    postponed.append((name, number, node))
            if len(postponed) == len(waiting):
                raise ValueError(f"the layer {waiting[0][0]} has no input")
            waiting = postponed
        outputs = keras.tree.flatten(resolved(config["output_layers"]))
        return outputs[0] if len(outputs) == 1 else outputs

    def _call_part(self, name: str, arguments: list[Any], options: dict[str, Any]) -> list[Any]:
        if options.pop("training", None):
            raise Unusable(
                f"it calls {name} with training=True, so its scores are random or depend on other pictures",
                "Take that argument out, and save the model again",
            )
        part = self.parts[name]
        result = part(
            *arguments, **{key: value for key, value in options.items() if value is not None and key != "name"}
        )
        return (
            list(keras.tree.flatten(result))
            if isinstance(result, list | dict) or isinstance(part, keras.Layer)
            else [result]
        )


def _call_arguments(node: Any) -> tuple[list[Any], dict[str, Any]]:
    """Keras 2 saves a call's first argument, and repeats its keyword arguments in each tensor of that."""
    if isinstance(node, dict) and "args" in node:
        return list(node["args"]), node["kwargs"]
    first = next(_references(node))
    single = isinstance(node, list) and len(node) == 1
    return [node[0] if single else node], first[3] if len(first) == 4 else {}
