"""Which keys of a model file are guesses, and the same model under each other usual value of them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.config.model_file import ModelFile, as_toml
from pipeline.config.settings import CropSettings
from pipeline.learning.compute import Compute, choose_compute
from pipeline.learning.supplied.forms.form import Keys, Source
from pipeline.learning.supplied.model import SuppliedModel, sample_pictures
from pipeline.learning.supplied.pixel_scales import CAFFE, CAFFE_BGR, SCALE_KEYS, SCALES, input_range

GUESS = "# GUESS"  # marks a line of a drafted model file
MARGINS = (0.3, 0.6, 1.0, 2.0)
SIZES = (224, 299, 384)
RESIZINGS = (("stretch", 1), ("pad", 1), ("centre crop", 1), ("centre crop", 0.875))
INTERPOLATIONS = ("bilinear", "bicubic", "nearest", "opencv linear")
MOST_OTHER_CLASSES = 4


def marked_keys(path: Path) -> list[str]:
    """The keys whose lines in a model file are marked as guesses."""
    lines = path.read_bytes().decode(errors="replace").splitlines()
    return [line.partition("=")[0].strip() for line in lines if "=" in line.partition("#")[0] and GUESS in line]


def guessed_keys(model: SuppliedModel) -> set[str]:
    """The keys that are marked, and those left out that have no natural default. A reference confirms them all."""
    file = model.file
    if file.reference:
        return set()
    left_out = {key for key in ("margin", "resize", "interpolation", "weights") if getattr(file, key) is None}
    if file.margin_px is not None:
        left_out.discard("margin")
    return left_out | set(marked_keys(model.path))


def under_other_guesses(model: SuppliedModel, compute: Compute) -> Iterator[tuple[str, SuppliedModel]]:
    """The model with one guess changed at a time, each with the lines of a model file that would say so."""
    guessed = guessed_keys(model)
    for keys in _other_values(model, guessed):
        other = replace(model, file=model.file.model_copy(update=keys), failures=[])
        if "size" not in keys or _runs(other):
            yield _as_lines(keys), other
    if model.form.device == "cpu" and compute.on_gpu:
        compute = choose_compute("cpu", "float32")
    for key, values in model.form.other_ways_to_open().items():
        for value in values if key in guessed else ():
            file = model.file.model_copy(update={key: value})
            form = type(model.form)(Source(file, model.path.parent, compute))
            yield _as_lines({key: value}), replace(model, file=file, form=form, failures=[])


def _as_lines(keys: Keys) -> str:
    return ", ".join(f"{key} = {as_toml(value)}" for key, value in keys.items())


def _other_values(model: SuppliedModel, guessed: set[str]) -> Iterator[Keys]:
    file = model.file
    if "view" in guessed:
        yield from ({"view": view} for view in ("full", "field", "crop") if view != file.view)
    if guessed & {"margin", "margin_px"} and file.view == "crop":
        yield from _other_margins(file)
    if file.size:
        yield from _other_resizings(file, guessed)
    if "channels" in guessed and file.channels != "grey":
        yield {"channels": "rgb" if file.channels == "bgr" else "bgr"}
    if guessed & set(SCALE_KEYS) and not model.form.raw:
        yield from _other_scales(model)
    if "output" in guessed and model.width > 1 and file.output in ("logits", "multi-label logits"):
        yield {"output": "multi-label logits" if file.output == "logits" else "logits"}
    if "output" in guessed and model.width == 1 and file.output == "probabilities":
        yield {"output": "logits"}
    if "positive" in guessed and model.width > 1:
        others = [[index] for index in range(model.width) if [index] != file.positive]
        yield from ({"positive": positive} for positive in others[:MOST_OTHER_CLASSES])
    if "invert" in guessed:
        yield {"invert": not file.invert}


def _other_margins(file: ModelFile) -> Iterator[Keys]:
    if file.margin_px is not None:
        yield from ({"margin_px": pixels} for pixels in (file.margin_px // 2, max(2 * file.margin_px, 20)))
    else:
        in_use = CropSettings().margin if file.margin is None else file.margin
        yield from ({"margin": margin} for margin in MARGINS if margin != in_use)


def _other_resizings(file: ModelFile, guessed: set[str]) -> Iterator[Keys]:
    if "size" in guessed:
        yield from ({"size": (side, side)} for side in SIZES if (side, side) != file.size)
    if guessed & {"resize", "crop_share"}:
        for resize, share in RESIZINGS:
            if (resize, share) != (file.resize or "stretch", file.crop_share):
                yield {"resize": resize} | ({"crop_share": share} if share != file.crop_share else {})
    if "interpolation" in guessed:
        yield from ({"interpolation": name} for name in INTERPOLATIONS if name != (file.interpolation or "bilinear"))


def _other_scales(model: SuppliedModel) -> Iterator[Keys]:
    in_use = input_range(model.file.model_dump())
    for scale in SCALES.values():
        if not np.allclose(input_range(scale), in_use, rtol=0.02, atol=0.02) and model.form.takes_range(scale):
            yield CAFFE_BGR if scale is CAFFE and model.file.channels != "grey" else scale


def _runs(model: SuppliedModel) -> bool:
    try:
        return model.outputs([model.sized(sample_pictures()[0])]).values.shape[1] == model.width
    except Exception:  # A wrong size fails in as many ways as there are forms.
        return False
