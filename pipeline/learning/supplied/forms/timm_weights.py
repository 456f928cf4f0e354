"""The weights of one of timm's networks."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from pipeline.core.problems import some_of
from pipeline.learning.networks import State
from pipeline.learning.supplied.forms.form import DraftLine, Keys, Source, Unusable, sha256_of
from pipeline.learning.supplied.forms.torch_network import TorchForm
from pipeline.learning.weights import without

USUAL_ARCHITECTURES = (
    *(f"resnet{depth}" for depth in (18, 34, 50, 101, 152)),
    *(f"efficientnet_b{number}" for number in range(5)),
    *(f"convnext_{size}" for size in ("tiny", "small", "base")),
    *(f"vit_{size}_patch16_224" for size in ("tiny", "small", "base", "large")),
    *("densenet121", "densenet201", "inception_v3", "mobilenetv3_large_100", "resnext50_32x4d", "vgg16", "vgg19"),
)
_WRAPPERS = ("state_dict", "model_state_dict", "model", "net")  # keys under which training scripts save weights
_PREFIXES = ("module.", "_orig_mod.", "model.")


class TimmForm(TorchForm):
    @classmethod
    def recognises(cls, file: Path) -> bool:
        return True

    @classmethod
    def lines_to_open(cls, file: Path, folder: Path) -> list[DraftLine]:
        check = "the first of timm's usual networks whose layers these weights fit"
        return [DraftLine("architecture", _architecture(file), check)]

    def __init__(self, source: Source) -> None:
        import timm

        file, architecture, size = source.file, source.given.architecture, source.given.size
        if not architecture:
            raise Unusable(
                f"{file.name} is not an ONNX file, an exported torch program or TorchScript",
                'If it holds weights, add timm\'s name for their network, as in architecture = "resnet50"',
            )
        if not timm.is_model(architecture):
            raise Unusable(f"timm has no architecture {architecture!r}", "Name one that timm.list_models() gives")
        state, self._config = read_state(file), timm.get_pretrained_cfg(architecture)
        assert self._config is not None
        last = self._config.classifier if isinstance(self._config.classifier, str) else self._config.classifier[0]
        if f"{last}.weight" not in state:
            what = f"it lacks {last}.weight, the last layer of timm's {architecture}"
            raise Unusable(what, "Name the architecture that it was trained with, or export it to ONNX")
        options = {"img_size": size} if size and self._config.fixed_input_size else {}
        network = timm.create_model(architecture, num_classes=len(state[f"{last}.weight"]), **options)
        own, given = without(network.state_dict()), without(state)
        if unfit := [
            key for key in own | given if key not in own or key not in given or own[key].shape != given[key].shape
        ]:
            what = f"it does not fit timm's {architecture} in {some_of(unfit)}"
            raise Unusable(what, "Name the architecture and size that it was trained with, or export it to ONNX")
        network.load_state_dict(given, strict=False)
        super().__init__(network.eval().to(memory_format=torch.channels_last), None, source.compute)
        self.kind, self.sha256 = f"timm's {architecture}", sha256_of(file)

    def usual(self) -> Keys:
        return {"size": self._config.input_size[1:], "mean": self._config.mean, "std": self._config.std}


def _architecture(file: Path) -> str:
    import timm

    state = without(read_state(file))
    for name in USUAL_ARCHITECTURES:
        with torch.device("meta"):
            own = without(timm.create_model(name, num_classes=0).state_dict())
        if (
            all(getattr(state.get(key), "shape", None) == each.shape for key, each in own.items())
            and len(state) - len(own) == 2
        ):
            return name
    raise Unusable(
        "these weights fit none of timm's usual networks",
        "Write a model file by hand, with timm's name for theirs as architecture",
    )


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
