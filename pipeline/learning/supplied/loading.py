"""From a model file to a model that is known to run, within seconds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.config.model_file import ModelFile
from pipeline.core.arrays import Pixels
from pipeline.core.problems import InputError, Notice, Problem
from pipeline.core.warning_kinds import Kind
from pipeline.learning.compute import Compute, choose_compute
from pipeline.learning.supplied.forms.catalogue import open_form
from pipeline.learning.supplied.forms.form import Form, Source, Unusable
from pipeline.learning.supplied.guesses import marked_keys
from pipeline.learning.supplied.model import SuppliedModel, explained, in_one_line, sample_pictures
from pipeline.learning.supplied.pixel_scales import SCALE_KEYS, input_range
from pipeline.learning.supplied.reading_outputs import settled_output

LARGEST_WOBBLE = 0.002  # in a score, from one call to the next


def load_supplied(path: Path, given: ModelFile, compute: Compute) -> SuppliedModel:
    """Load the model of the model file at `path`. One that fails on the GPU, but not on the processor, runs there."""
    try:
        model = _load_and_try(path, given, compute)
        reason = model.form.why_not_on_gpu
    except InputError as error:
        if not compute.on_gpu or given.function:
            raise
        reason = f"On the GPU, {error.problems[0].what}"
        model = _load_and_try(path, given, choose_compute("cpu", "float32"))
    if not compute.on_gpu or model.form.device != "cpu":
        return model
    notice = Notice(f"{model.name} runs on the processor, not on {compute.device}. {reason}.", kind=Kind.DEVICE)
    return replace(model, notices=(*model.notices, notice))


def _load_and_try(path: Path, given: ModelFile, compute: Compute) -> SuppliedModel:
    """Load the model, and try it on the test patterns, alone and together."""
    with loading(path):
        form = open_form(Source(given, path.parent, compute))
        model = SuppliedModel(path, _with_defaults(given, form), form)
    pictures = [model.sized(pixels) for pixels in sample_pictures()]
    with explained(path, "it fails on pictures of the shape that this file describes", _shape_fix(model.file)):
        values = model.outputs(pictures).values
        alone = model.outputs(pictures[:1]).values
    with loading(path):
        model = replace(model, file=settled_output(model, values), width=values.shape[1])
    scores = model.scores(values)
    if (np.isnan(scores) != model.refused(values)).any():
        fix = "Check mean, std and scale against its developer's code, and that its weights are finite"
        raise InputError(Problem(str(path), "the model gives NaN or infinite scores", fix))
    if abs(model.scores(alone)[0] - scores[0]) > LARGEST_WOBBLE:
        what = "the model scores one picture differently from call to call, or beside other pictures"
        raise InputError(Problem(str(path), what, "Put it in evaluation mode, with eval(), and save it again"))
    mapped, map_notices = _try_grad_cam(model, pictures[0])
    return replace(
        model,
        test_outputs=values,
        output_assumed=given.output is None or "output" in marked_keys(path),
        mapped=mapped,
        notices=(*_notices(model, given), *map_notices),
    )


@contextmanager
def loading(path: Path) -> Iterator[None]:
    fix = "Check that it loads with its developer's own code. If it does, convert it to ONNX or call it from a function"
    with explained(path, "the model cannot be loaded", fix):
        yield


def _with_defaults(given: ModelFile, form: Form) -> ModelFile:
    """The model file, with what the model itself says of each key that is left out."""
    stated, declared, usual = given.model_dump(exclude_unset=True, exclude_none=True), form.declared(), form.usual()
    for key in ("size", "layout", "channels"):
        if key in stated and key in declared and stated[key] != declared[key] and not given.function:
            wanted, said = (repr(list(keys[key]) if key == "size" else keys[key]) for keys in (declared, stated))
            raise Unusable(f"the model wants another shape: its {key} is {wanted}, not {said}", f"Set {key} = {wanted}")
    if "scale" in usual and stated.keys() & set(SCALE_KEYS):  # The three mean something only together.
        usual = {key: value for key, value in usual.items() if key not in SCALE_KEYS}
    settled = ModelFile.model_validate(usual | declared | stated)
    if settled.size is None and form.sizes is None and not given.function:
        raise Unusable("the model does not say which size it wants", "Add its developer's own, as in size = 224")
    if form.input_range is not None and not form.takes_range(settled.model_dump()):
        taken, fed = (f"{low:.3g} to {high:.3g}" for low, high in (form.input_range, input_range(settled.model_dump())))
        raise Unusable(
            f"its input is quantised for values from {taken}, but mean, std and scale give values from {fed}",
            "Correct those three, or leave them out",
        )
    return settled


def _shape_fix(file: ModelFile) -> str:
    if file.function:
        return "It gets a batch of RGB pictures, from 0 to 255, and must return one score for each"
    return "Check size, layout (nchw or nhwc) and channels against its developer's code"


def _try_grad_cam(model: SuppliedModel, picture: Pixels) -> tuple[bool, list[Notice]]:
    """Whether the model gives Grad-CAM maps, and a notice if the attempt fails."""
    if not model.form.has_gradients:
        return False, []
    try:
        return model.outputs([picture], with_maps=True).maps is not None, []
    except RuntimeError as error:  # Quantised operators have no gradients, and a GPU may lack an operator's.
        message = (
            f"Grad-CAM fails for {model.name} on {model.form.device} ({in_one_line(error)}), so only a few "
            "photographs have a map, which is made by occlusion."
        )
        hint = "" if model.form.device == "cpu" else " It may work with --device cpu."
        return False, [Notice(message + hint, kind=Kind.FEW_MAPS)]


def _notices(model: SuppliedModel, given: ModelFile) -> Iterator[Notice]:
    name, file = model.name, model.file
    if model.form.raw and (given.mean or given.std or given.scale != 1):
        yield Notice(
            f"{name} takes pixels from 0 to 255 as they are, so its mean, std and scale are not applied.",
            kind=Kind.SETTING_UNUSED,
        )
    if (marked := marked_keys(model.path)) and not file.reference:
        yield Notice(
            f"The model file of {name} has no reference scores, and still marks these as guesses: "
            f"{', '.join(marked)}. A wrong one changes every result without an error. Confirm each with the "
            "model's developer, and delete its GUESS mark.",
            kind=Kind.MODEL_FED_WRONGLY,
        )
    if file.synthetic:
        yield Notice(
            f"{name} learnt from synthetic eyes, so its results say nothing about a model trained on real ones.",
            kind=Kind.SYNTHETIC_MODEL,
        )
