"""From a model file to a model that is known to run, within seconds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.config.model_file import ModelFile
from pipeline.core.problems import InputError, Notice, Problem, counted, one_of
from pipeline.imaging.textures import texture
from pipeline.learning.compute import Compute
from pipeline.learning.supplied.forms.catalogue import open_form
from pipeline.learning.supplied.forms.form import Form, Source, Unusable
from pipeline.learning.supplied.model import AS_GIVEN, SuppliedModel, are_percentages, explained

GUESS = "# GUESS"  # marks a line of a drafted model file
SAMPLE_SIDE = 256
LARGEST_WOBBLE = 0.002  # in a score, from one call to the next


def load_supplied(path: Path, given: ModelFile, compute: Compute) -> SuppliedModel:
    """`path` is the model file's. The model is tried on drawn pictures, alone and together."""
    with loading(path):
        form = open_form(Source(given, path.parent, compute))
        model = SuppliedModel(path, _settled(given, form), form)
    pictures = [model.sized(each) for each in sample_pictures()]
    with explained(path, "it fails on pictures of the shape that this file describes", _shape_cure(model.file)):
        values = model.outputs(pictures).values
        alone = model.outputs(pictures[:1]).values
    with loading(path):
        model = replace(model, file=_with_output(model.file, form, values), width=values.shape[1])
    scores = model.scores(values)
    if (np.isnan(scores) != model.refused(values)).any():
        cure = "Check mean, std and scale against its makers' code, and that its weights are finite"
        raise InputError(Problem(str(path), "the model gives NaN or infinite scores", cure))
    if abs(model.scores(alone)[0] - scores[0]) > LARGEST_WOBBLE:
        what = "the model scores one picture differently from call to call, or beside other pictures"
        raise InputError(Problem(str(path), what, "Put it in evaluation mode, with eval(), and save it again"))
    return replace(
        model,
        test_outputs=values,
        output_assumed=given.output is None or "output" in _guessed_keys(path),
        mapped=form.has_gradients and _has_gradients(model, pictures),
        notices=tuple(_doubts(model, given, values)),
    )


def _guessed_keys(path: Path) -> list[str]:
    lines = path.read_bytes().decode(errors="replace").splitlines()
    return [line.partition("=")[0].strip() for line in lines if "=" in line.partition("#")[0] and GUESS in line]


@contextmanager
def loading(path: Path) -> Iterator[None]:
    with explained(path, "the model cannot be loaded", "Check its name, and that its file is not damaged"):
        yield


def sample_pictures() -> list[np.ndarray]:
    """Orange and mottled, since a flat picture would make a model that standardises it divide by zero."""
    random = np.random.default_rng(0)
    mottling = (np.dstack([texture(random, 12, SAMPLE_SIDE) for _ in range(3)]) for _ in range(3))
    return [
        (np.array([170, 90, 50]) * (0.5 + 0.25 * number + 0.15 * each)).clip(0, 255).astype(np.uint8)
        for number, each in enumerate(mottling)
    ]


def _settled(given: ModelFile, form: Form) -> ModelFile:
    stated, declared = given.model_dump(exclude_defaults=True), form.declared()
    for key in (
        key
        for key in ("size", "layout", "channels")
        if stated.get(key, declared.get(key)) != declared.get(key, stated.get(key))
    ):
        if not given.function:
            wanted, said = (str(list(each)) if key == "size" else repr(each) for each in (declared[key], stated[key]))
            raise Unusable(f"the model wants another shape: its {key} is {wanted}, not {said}", f"Set {key} = {wanted}")
    settled = ModelFile.model_validate(form.usual() | declared | stated)
    if settled.size is None and form.sizes is None and not given.function:
        raise Unusable("the model does not say which size it wants", "Add its makers' own, as in size = 224")
    return settled


def _with_output(file: ModelFile, form: Form, values: np.ndarray) -> ModelFile:
    count, names = values.shape[1], form.classes()
    choices = one_of([f"{number}" + (f" ({names[number]})" if names else "") for number in range(min(count, 12))])
    if file.positive is None and count > 1:
        raise Unusable(f"the model has {count:,} outputs", f"Set positive to the one that means glaucoma: {choices}")
    if file.positive and (max(file.positive) >= count or len(set(file.positive)) == count > 1):
        cure = f"Set it to {choices}" if count > 1 else "Leave it out, as for any model with one output"
        raise Unusable(
            f"positive is {file.positive}, and the model has {counted(count, 'output')}, numbered from 0", cure
        )
    if file.output in (None, "logits") and count > 1 and are_percentages(values):
        raise Unusable("its outputs add up to 100, so they are not logits", 'Set output = "scores"')
    return file.changed(output=file.output or ("probabilities" if file.function else "logits"))


def _shape_cure(file: ModelFile) -> str:
    if file.function:
        return "It gets a batch of RGB pictures, from 0 to 255, and must return one score for each"
    return "Check size, layout (nchw or nhwc) and channels against its makers' code"


def _has_gradients(model: SuppliedModel, pictures: list[np.ndarray]) -> bool:
    try:
        return model.outputs(pictures[:1], with_maps=True).maps is not None
    except RuntimeError:  # Frozen and quantised operators have none.
        return False


def _doubts(model: SuppliedModel, given: ModelFile, values: np.ndarray) -> Iterator[Notice]:
    name, file = model.name, model.file
    shares = values.min() >= 0 and values.max() <= 1 and (values.shape[1] == 1 or np.allclose(values.sum(axis=1), 1))
    if shares and file.output not in AS_GIVEN and (values.shape[1] > 1 or model.form.declared().get("output")):
        yield Notice(
            f'The outputs of {name} look like probabilities, but are read as logits. Set output = "probabilities".'
        )
    if model.form.raw and (given.mean or given.std or given.scale != 1):
        yield Notice(f"{name} takes pixels from 0 to 255 as they are, so its mean, std and scale are not applied.")
    if (guessed := _guessed_keys(model.path)) and not file.reference:
        yield Notice(
            f"The model file of {name} has no reference scores, and still marks these as guesses: "
            f"{', '.join(guessed)}. A wrong one changes every result without an error. Confirm each with the "
            "model's makers, and delete its GUESS mark."
        )
    if file.synthetic:
        yield Notice(
            f"{name} learnt from synthetic eyes, so its results say nothing about a model trained on real ones."
        )
