"""Whether a model gives probabilities, and which output means glaucoma, held against what its model file says."""

from dataclasses import replace

import numpy as np

from pipeline.config.model_file import ModelFile
from pipeline.core.arrays import Floats
from pipeline.core.problems import counted, one_of
from pipeline.learning.supplied.class_names import certain_glaucoma_class
from pipeline.learning.supplied.forms.form import Unusable
from pipeline.learning.supplied.model import AS_GIVEN, QUANTISATION, SuppliedModel, are_percentages

MOST_CLASSES = 255
IMAGENET_CLASSES = 1000  # Some networks are fine-tuned with their old last layer left in place.
MOST_CLASSES_LISTED = 12
_EXTREME_SIDE = 64
_FAR_OUT_OF_RANGE = {"mean": (0.5, 0.5, 0.5), "std": (1, 1, 1), "scale": 2000}


def within_0_and_1(values: Floats) -> bool:
    return bool(((values >= -QUANTISATION) & (values <= 1 + QUANTISATION)).all())


def add_up_to_1(values: Floats) -> bool:
    """Quantised and half-precision probabilities do so only roughly, and less exactly the more there are."""
    slack = max(QUANTISATION, values.shape[1] / 256)
    return within_0_and_1(values) and bool(np.allclose(values.sum(axis=1), 1, rtol=0, atol=slack))


def gives_probabilities(model: SuppliedModel, values: Floats) -> bool:
    """Whether its outputs stay between 0 and 1: `values`, of the test patterns, and those of extreme inputs.

    A softmax or a sigmoid bounds them whatever the input, while logits that happen to be small do not stay so.
    """
    values = values[_usable(model, values)]
    if model.form.ends_in_logits or not len(values) or not within_0_and_1(values):
        return False
    noise = np.random.default_rng(0).integers(0, 256, (_EXTREME_SIDE, _EXTREME_SIDE, 3), np.uint8)
    pictures = [model.sized(pixels) for pixels in (np.zeros_like(noise), np.full_like(noise, 255), noise)]
    try:
        extremes = replace(model, file=model.file.changed(**_FAR_OUT_OF_RANGE)).outputs(pictures).values
    except Exception:  # A model may check its input, and raise anything.
        return values.shape[1] > 1 and add_up_to_1(values)
    return within_0_and_1(extremes[_usable(model, extremes)])


def _usable(model: SuppliedModel, values: Floats) -> np.ndarray:
    return np.isfinite(values).all(axis=1) & ~model.refused(values)


def require_classifier(values: Floats) -> None:
    if (count := values.shape[1]) > MOST_CLASSES and count != IMAGENET_CLASSES:
        raise Unusable(
            f"it is no classifier: it gives {count:,} numbers for a picture, as a map or a vector of features has",
            "Give a model that outputs a score for each class",
        )


def settled_output(model: SuppliedModel, values: Floats) -> ModelFile:
    """The model file with its kind of output. `values` are the outputs for the test patterns."""
    file = model.file
    require_classifier(values)
    _check_positive(file, values.shape[1], model.form.classes())
    if file.output in (None, "logits") and values.shape[1] > 1 and are_percentages(values):
        raise Unusable("its outputs add up to 100, so they are not logits", 'Set output = "scores"')
    if file.output is None:
        probabilities = bool(file.function) or gives_probabilities(model, values)
        return file.changed(output="probabilities" if probabilities else "logits")
    if file.reference:  # The developer's own scores then decide.
        return file
    if file.output not in AS_GIVEN and gives_probabilities(model, values):
        raise Unusable(
            f'output is "{file.output}", but it gives probabilities: they lie between 0 and 1 whatever the input',
            'Set output = "probabilities"',
        )
    if file.output == "probabilities" and not file.function:
        require_probabilities(values[_usable(model, values)])
    return file


def require_probabilities(values: Floats) -> None:
    if not within_0_and_1(values):
        raise Unusable(
            f"its outputs run from {values.min():.3g} to {values.max():.3g}, so they are not probabilities",
            'Set output = "logits" if they are logits, and otherwise output = "scores"',
        )


def _check_positive(file: ModelFile, count: int, classes: list[str]) -> None:
    classes = classes if len(classes) == count else []
    choices = one_of(
        [f"{index} ({classes[index]})" if classes else str(index) for index in range(min(count, MOST_CLASSES_LISTED))]
    )
    if file.positive is None and count > 1:
        raise Unusable(f"the model has {count:,} outputs", f"Set positive to the one that means glaucoma: {choices}")
    if file.positive and (max(file.positive) >= count or len(set(file.positive)) == count > 1):
        fix = f"Set it to {choices}" if count > 1 else "Leave it out, as for any model with one output"
        raise Unusable(
            f"positive is {file.positive}, and the model has {counted(count, 'output')}, numbered from 0", fix
        )
    glaucoma = certain_glaucoma_class(classes)
    if glaucoma is not None and file.positive and not file.reference and (glaucoma in file.positive) == file.invert:
        raise Unusable(
            f"the model names its outputs {classes[0]} and {classes[1]}, so this file takes the wrong one for glaucoma",
            f"Set positive = {glaucoma}" + (", and leave out invert" if file.invert else ""),
        )
