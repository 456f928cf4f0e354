"""The weights of one of timm's networks, alone or in a checkpoint of timm's, RETFound's or Lightning's."""

import math
from pathlib import Path
from typing import Any, get_args

import torch

from pipeline.config.model_file import Interpolation, Pooling
from pipeline.core.problems import one_of, some_of
from pipeline.learning.networks import State
from pipeline.learning.supplied.forms.checkpoints import is_safetensors, open_checkpoint
from pipeline.learning.supplied.forms.form import DraftLine, Keys, Source, Unusable, sha256_of
from pipeline.learning.supplied.forms.pickles import is_torch_checkpoint
from pipeline.learning.supplied.forms.torch_network import TorchForm
from pipeline.learning.supplied.pixel_scales import IMAGENET
from pipeline.learning.weights import without

USUAL_ARCHITECTURES = (
    *(f"resnet{depth}" for depth in (18, 34, 50, 101, 152)),
    *(f"efficientnet_b{number}" for number in range(8)),
    *(f"convnext_{size}" for size in ("tiny", "small", "base", "large")),
    *(f"vit_{size}_patch16_224" for size in ("tiny", "small", "base", "large")),
    *(f"vit_{size}_patch14_dinov2" for size in ("small", "base", "large")),
    *(f"swin_{size}_patch4_window7_224" for size in ("tiny", "small", "base")),
    *("densenet121", "densenet169", "densenet201", "inception_v3", "mobilenetv2_100", "mobilenetv3_large_100"),
    *("tf_efficientnetv2_s", "resnext50_32x4d", "vgg16", "vgg19"),
)
# Of timm's --model-kwargs, these would make it read or download other weights.
_NEVER_PASSED = ("pretrained", "checkpoint", "cache")
_MAE_CROP_SHARE, _MAE_LARGEST_CROPPED = 0.875, 224


class TimmForm(TorchForm):
    takes_architecture = True
    ends_in_logits = True

    @classmethod
    def recognises(cls, file: Path) -> bool:
        return is_torch_checkpoint(file) or is_safetensors(file)

    @classmethod
    def lines_to_open(cls, file: Path, folder: Path) -> list[DraftLine]:
        checkpoint = open_checkpoint(file)
        entry, state = next(iter(checkpoint.weights.items()))
        named = [value for value in checkpoint.arguments.values() if isinstance(value, str) and _config_of(value)]
        fitting = (name for name in (*named, *USUAL_ARCHITECTURES) if _fits(name, state, checkpoint.arguments))
        if (architecture := next(fitting, None)) is None:
            _refuse_backbone(file, state)
            raise Unusable(
                "these weights fit none of timm's usual networks",
                "If the network is timm's, write a model file by hand, with its name as architecture. If it is "
                "torchvision's or the developer's own, or has layers added, export it to ONNX",
            )
        check = "" if architecture in named else "the first of timm's usual networks whose layers these weights fit"
        lines = [DraftLine("architecture", architecture, check)]
        if others := [repr(name) for name in checkpoint.weights if name != entry]:
            lines.append(DraftLine("weights", entry, f"the checkpoint also holds {one_of(others)}"))
        return lines

    def __init__(self, source: Source) -> None:
        import timm

        given, checkpoint = source.given, open_checkpoint(source.file)
        self._entries, self._arguments = list(checkpoint.weights), checkpoint.arguments
        self._entry = self._entries[0] if given.weights is None else given.weights
        if self._entry not in self._entries:
            choice = f"Set it to {one_of(list(map(repr, self._entries)))}" if self._entries[1:] else "Leave it out"
            raise Unusable(f"weights is {self._entry!r}, which {source.file.name} does not hold", choice)
        self._state = state = checkpoint.weights[self._entry]
        if not given.architecture:
            raise Unusable(
                f"{source.file.name} holds weights, but not their network",
                'Add timm\'s name for it, as in architecture = "resnet50". fundusgap init --model looks for it',
            )
        self._architecture, self._config = given.architecture, _config_of(given.architecture)
        if self._config is None:
            raise Unusable(f"timm has no architecture {given.architecture!r}", "Name one that timm.list_models() gives")
        if (last := _last_layer(self._config)) not in state:
            _refuse_backbone(source.file, state)
            raise Unusable(
                f"it lacks {last}, the last layer of timm's {given.architecture}",
                "Name the architecture that it was trained with. If its last layers were replaced, export it to ONNX",
            )
        self._size = _trained_size(state, self._arguments)
        self._options = _options(self._config, state, self._arguments, given.size or self._size, given.pooling)
        if unfit := _unfit(given.architecture, self._options, state):
            raise Unusable(
                f"it does not fit timm's {given.architecture} in {some_of(unfit)}",
                "Name the architecture, size and pooling that it was trained with, or export it to ONNX",
            )
        network = timm.create_model(given.architecture, **self._options)
        network.load_state_dict(state, strict=False)
        self._state = {key: tensor.to("meta") for key, tensor in state.items()}  # so that the file is let go
        super().__init__(network.eval().to(memory_format=torch.channels_last), None, source.compute)
        self.kind, self.sha256 = f"timm's {given.architecture}", sha256_of(source.file)

    def declared(self) -> Keys:
        return {"channels": "grey"} if self._options.get("in_chans") == 1 else {}

    def usual(self) -> Keys:
        keys = {"size": self._size or self._config.input_size[1:]}
        for key in ("mean", "std"):
            default = IMAGENET[key] if self._trained_as_mae() else getattr(self._config, key)
            stated = self._arguments.get(key)
            usable = isinstance(stated, list | tuple) and len(stated) in (1, 3) and max(stated) <= 1
            keys[key] = stated if usable else default
        return keys

    def likely(self) -> Keys:
        """How the training script that wrote the checkpoint brings its validation pictures to size."""
        if self._trained_as_mae():
            share = _MAE_CROP_SHARE if max(self.usual()["size"]) <= _MAE_LARGEST_CROPPED else 1
            return {"resize": "centre crop", "crop_share": share, "interpolation": "bicubic"}
        if "crop_pct" not in self._arguments:
            return {}
        interpolation = self._arguments.get("interpolation")
        return {
            "resize": "centre crop",
            "crop_share": min(1, self._arguments["crop_pct"] or self._config.crop_pct),
            "interpolation": interpolation if interpolation in get_args(Interpolation) else self._config.interpolation,
        }

    def other_ways_to_open(self) -> dict[str, list[str]]:
        """A network ported from TensorFlow has the same layers as timm's own, but pads them differently."""
        name = self._architecture.partition(".")[0]
        twin = name.removeprefix("tf_") if name.startswith("tf_") else f"tf_{name}"
        return {
            "weights": [entry for entry in self._entries if entry != self._entry],
            "architecture": [twin] if _fits(twin, self._state, self._arguments) else [],
        }

    def _trained_as_mae(self) -> bool:
        """Whether the arguments are those of MAE's fine-tuning script, on which RETFound's is built."""
        return {"nb_classes", "input_size"} <= self._arguments.keys()


def _config_of(architecture: str) -> Any:
    """timm's description of a network, or None if it has no network or no weights of that name."""
    import timm

    try:
        return timm.get_pretrained_cfg(architecture) if timm.is_model(architecture) else None
    except RuntimeError:
        return None


def _first(names: str | tuple[str, ...]) -> str:
    return names if isinstance(names, str) else names[0]


def _last_layer(config: Any) -> str:
    return f"{_first(config.classifier)}.weight"


def _refuse_backbone(file: Path, state: State) -> None:
    """RETFound's published weights are such: a transformer that was pretrained without labels."""
    if "cls_token" in state and not any(key.startswith(("head", "fc.", "classifier")) for key in state):
        raise Unusable(
            f"{file.name} is a pretrained backbone with no last layer, so it classifies nothing",
            "Give a checkpoint that was fine-tuned on labelled photographs",
        )


def _trained_size(state: State, arguments: dict[str, Any]) -> tuple[int, int] | None:
    """The size in the training arguments, or else the one that a transformer's position embedding is for."""
    for size in (arguments.get(key) for key in ("img_size", "input_size", "image_size")):
        sides: list[Any] = list(size[-2:]) if isinstance(size, list | tuple) else [size, size]
        if len(sides) == 2 and all(isinstance(side, int) for side in sides):
            return sides[0], sides[1]
    if "pos_embed" in state and state["pos_embed"].dim() == 3 and "patch_embed.proj.weight" in state:
        side = math.isqrt(state["pos_embed"].shape[1]) * state["patch_embed.proj.weight"].shape[-1]
        return side, side
    return None


def _options(
    config: Any, state: State, arguments: dict[str, Any], size: tuple[int, int] | None, pooling: str | None = None
) -> dict[str, Any]:
    """The arguments of `timm.create_model` under which the weights were trained."""
    extra = arguments.get("model_kwargs")
    options = {
        key: value
        for key, value in (extra.items() if isinstance(extra, dict) else ())
        if not key.startswith(_NEVER_PASSED)
    }
    options["num_classes"] = len(state[_last_layer(config)])
    if size and config.fixed_input_size:
        options["img_size"] = size
    first_layer = state.get(f"{_first(config.first_conv or '')}.weight")
    if first_layer is not None and first_layer.shape[1:2] == (1,):
        options["in_chans"] = 1
    if isinstance(arguments.get("bn_eps"), float):
        options["bn_eps"] = arguments["bn_eps"]
    trained = [arguments[key] for key in ("gp", "global_pool") if arguments.get(key) in get_args(Pooling)]
    # A transformer that averages its tokens normalises after that, in fc_norm.
    by_layers = ["avg"] if "fc_norm.weight" in state else []
    if pooling := pooling or next(iter(trained + by_layers), None):
        options["global_pool"] = pooling
    return options


def _unfit(architecture: str, options: dict[str, Any], state: State) -> list[str]:
    """The layers that the network or the weights lack, or that differ in shape."""
    import timm

    with torch.device("meta"):
        network = timm.create_model(architecture, **options)
    wanted = {key: tensor.shape for key, tensor in without(network.state_dict()).items()}
    computed = dict(network.named_buffers()).keys() - wanted.keys()  # Older releases of timm saved these too.
    saved = {key: tensor.shape for key, tensor in state.items() if key not in computed}
    return [key for key in wanted | saved if wanted.get(key) != saved.get(key)]


def _fits(architecture: str, state: State, arguments: dict[str, Any]) -> bool:
    config = _config_of(architecture)
    if config is None or _last_layer(config) not in state or f"{_first(config.first_conv)}.weight" not in state:
        return False
    try:
        return not _unfit(architecture, _options(config, state, arguments, _trained_size(state, arguments)), state)
    except (AssertionError, TypeError):  # It does not take the options that these weights were trained under.
        return False
