"""The forms that torch runs: exported programs, TorchScript, timm's networks and Hugging Face's classifiers."""

import os
import pickle
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

from pipeline.core.arrays import Floats, Pixels
from pipeline.core.problems import some_of
from pipeline.learning.compute import Compute
from pipeline.learning.networks import State
from pipeline.learning.supplied.form import Form, Outputs, Unusable, chosen_outputs, declared_by_shape, sha256_of
from pipeline.learning.supplied.gradients import LastSpatialLayer
from pipeline.learning.weights import state_digest, without

_WRAPPERS = ("state_dict", "model_state_dict", "model", "net")  # keys under which training scripts save weights
_PREFIXES = ("module.", "_orig_mod.", "model.")


class TorchForm(Form):
    def __init__(self, network: Any, output_name: str | None, compute: Compute) -> None:
        self._network, self._output_name, self._compute = network.to(compute.device), output_name, compute
        weights = [each.requires_grad_(False) for each in network.parameters()]
        self._dtype = weights[0].dtype if weights else torch.float32

    def run(self, batch: Any, direction: Floats | None = None) -> Outputs:
        pictures = torch.from_numpy(batch).to(self._compute.device, self._dtype)
        if direction is None:
            with torch.no_grad():
                return self._chosen(self._named(self._network(pictures)))
        # TorchScript's optimiser would fuse away the layer that is looked for.
        with torch.enable_grad(), torch.jit.optimized_execution(False):
            with LastSpatialLayer(len(pictures)) as layer:
                named = self._named(self._network(pictures.requires_grad_()))
            values = self._chosen(named).values
            name = self._output_name or next(key for key, each in named.items() if each.numel() == values.size)
            scores = named[name].reshape(values.shape)
            return Outputs(values, *layer.features_and_maps((scores * scores.new_tensor(direction)).sum()))

    def _chosen(self, named: Mapping[str, torch.Tensor]) -> Outputs:
        arrays = {
            key: (each.float() if each.is_floating_point() else each).detach().cpu().numpy()
            for key, each in named.items()
        }
        return chosen_outputs(arrays, self._output_name)

    @staticmethod
    def _named(given: Any) -> dict[str, torch.Tensor]:
        listed = (
            given.items()
            if isinstance(given, Mapping)
            else enumerate(given if isinstance(given, tuple | list) else [given])
        )
        return {str(key): each for key, each in listed if isinstance(each, torch.Tensor)}


class ExportedForm(TorchForm):
    kind = "exported torch program"
    least_batch = 2

    def __init__(self, file: Path, output_name: str | None, compute: Compute) -> None:
        from torch.export.passes import move_to_device_pass

        with zipfile.ZipFile(file) as archive:
            if any("opaque_obj" in name or "custom_obj" in name for name in archive.namelist()):
                raise Unusable("it holds pickled objects, which could run code", "Export it with tensors alone")
        # Left to itself, torch falls back to running whatever a pickle holds.
        with mock.patch.dict(os.environ, TORCH_FORCE_WEIGHTS_ONLY_LOAD="1"), file.open("rb") as opened:
            program = move_to_device_pass(torch.export.load(opened), compute.device)
        wanted = [node for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
        if len(wanted) != 1:
            raise Unusable(f"it wants {len(wanted)} inputs", "Wrap it in a Python function that takes pictures alone")
        super().__init__(program.module(), output_name, compute)
        self.sha256, self._shape = sha256_of(file), list(wanted[0].meta["val"].shape)
        self.batch = self._shape[0] if isinstance(self._shape[0], int) else None

    def declared(self) -> dict[str, Any]:
        return declared_by_shape(self._shape)


class ScriptForm(TorchForm):
    kind = "TorchScript file"

    def __init__(self, file: Path, output_name: str | None, compute: Compute) -> None:
        with warnings.catch_warnings(action="ignore"), file.open("rb") as opened:  # that TorchScript is deprecated
            super().__init__(torch.jit.load(opened, map_location="cpu").eval(), output_name, compute)
        self.sha256 = sha256_of(file)


class TimmForm(TorchForm):
    def __init__(self, file: Path, architecture: str, size: tuple[int, int] | None, compute: Compute) -> None:
        import timm

        if not timm.is_model(architecture):
            raise Unusable(f"timm has no architecture {architecture!r}", "Name one that timm.list_models() gives")
        state, self._about = read_state(file), timm.get_pretrained_cfg(architecture)
        assert self._about is not None
        last = self._about.classifier if isinstance(self._about.classifier, str) else self._about.classifier[0]
        if f"{last}.weight" not in state:
            what = f"it lacks {last}.weight, the last layer of timm's {architecture}"
            raise Unusable(what, "Name the architecture that it was trained with, or export it to ONNX")
        options = {"img_size": size} if size and self._about.fixed_input_size else {}
        network = timm.create_model(architecture, num_classes=len(state[f"{last}.weight"]), **options)
        own, given = without(network.state_dict()), without(state)
        if unfit := [
            key for key in own | given if key not in own or key not in given or own[key].shape != given[key].shape
        ]:
            what = f"it does not fit timm's {architecture} in {some_of(unfit)}"
            raise Unusable(what, "Name the architecture and size that it was trained with, or export it to ONNX")
        network.load_state_dict(given, strict=False)
        super().__init__(network.eval().to(memory_format=torch.channels_last), None, compute)
        self.kind, self.sha256 = f"timm's {architecture}", sha256_of(file)

    def usual(self) -> dict[str, Any]:
        return {"size": self._about.input_size[1:], "mean": self._about.mean, "std": self._about.std}


class HuggingFaceForm(TorchForm):
    def __init__(self, name: str, folder: Path, compute: Compute) -> None:
        try:
            import transformers
        except ImportError:
            raise Unusable("it needs transformers", "Install that with: pip install transformers") from None
        transformers.logging.disable_progress_bar()
        place, safely = folder / name if (folder / name).is_dir() else name, {"trust_remote_code": False}
        try:
            self._processor = transformers.AutoImageProcessor.from_pretrained(place, **safely)
        except OSError:
            raise Unusable(
                f"no Hugging Face image classifier could be found as {name}",
                "Check its name, your connection, and that you are logged in if it is private. "
                "A folder needs config.json, preprocessor_config.json and the weights",
            ) from None
        # Processors rescale and normalise in ways of their own, so black and white are asked for what becomes of them.
        black, white = (self._processed(np.full((64, 64, 3), level, np.uint8)) for level in (0, 255))
        middle = len(black) // 2, black.shape[1] // 2
        self._std = 1 / (white[middle].astype(float) - black[middle])
        self._mean = -black[middle] * self._std
        config = transformers.AutoConfig.from_pretrained(place, **safely)
        if getattr(config, "model_args", None):  # timm saves it there, and transformers then passes it twice.
            config.model_args.pop("num_classes", None)
        network, loading = transformers.AutoModelForImageClassification.from_pretrained(
            place, config=config, weights_only=True, output_loading_info=True, **safely
        )
        missing = [key for key in loading["missing_keys"] if not key.endswith("num_batches_tracked")]
        if missing:  # It would fill them in at random.
            raise Unusable(f"it lacks {some_of(sorted(missing))}", "Name a finished image classifier")
        super().__init__(network.eval(), "logits", compute)
        self.kind, self.sha256 = f"Hugging Face's {Path(name).name}", state_digest(network.state_dict())

    def sizes(self, pixels: Pixels) -> Pixels:
        return (255 * (self._processed(pixels) * self._std + self._mean)).round().clip(0, 255).astype(np.uint8)

    def _processed(self, pixels: Pixels) -> Floats:
        return np.asarray(self._processor(images=Image.fromarray(pixels))["pixel_values"][0]).transpose(1, 2, 0)

    def usual(self) -> dict[str, Any]:
        several = self._network.config.problem_type == "multi_label_classification"
        mean, std = ([float(f"{value + 0:.6g}") for value in each] for each in (self._mean, self._std))
        return {"output": "multi-label logits" if several else "logits", "mean": mean, "std": std}

    def classes(self) -> list[str]:
        return [name for _, name in sorted(self._network.config.id2label.items())]


def read_state(file: Path) -> State:
    """Without running pickled code, and without the wrappings that training scripts add."""
    try:
        state: Any = (
            load_file(file) if file.suffix.lower() == ".safetensors" else torch.load(file, "cpu", weights_only=True)
        )
    except pickle.UnpicklingError:
        what = "it is damaged, or holds pickled objects, which could run code"
        raise Unusable(what, "Save the model's state_dict() alone, or export it to ONNX") from None
    state = next((state[key] for key in _WRAPPERS if isinstance(state.get(key), Mapping)), state)
    for prefix in _PREFIXES:
        if all(key.startswith(prefix) for key in state):
            state = {key.removeprefix(prefix): each for key, each in state.items()}
    return {key: each for key, each in state.items() if isinstance(each, torch.Tensor)}
