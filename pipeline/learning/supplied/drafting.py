"""`fundusgap init --model`: a model file from what a model says of itself, with every guess marked."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from pipeline.config.model_file import ModelFile, as_toml
from pipeline.core.arrays import Floats
from pipeline.core.paths import relative_path
from pipeline.core.problems import InputError, Problem
from pipeline.learning.compute import choose_compute
from pipeline.learning.supplied.class_names import (
    LABELS_FILE,
    certain_glaucoma_class,
    classes_beside,
    glaucoma_classes,
)
from pipeline.learning.supplied.forms.catalogue import form_of_file, open_form
from pipeline.learning.supplied.forms.form import DraftLine, Form, Source, Unusable
from pipeline.learning.supplied.guesses import GUESS
from pipeline.learning.supplied.loading import loading
from pipeline.learning.supplied.model import SuppliedModel, are_percentages, explained, sample_pictures
from pipeline.learning.supplied.pixel_scales import IMAGENET
from pipeline.learning.supplied.reading_outputs import (
    MOST_CLASSES_LISTED,
    add_up_to_1,
    gives_probabilities,
    require_classifier,
    within_0_and_1,
)

USUAL_SIZES = (224, 256, 299, 384, 512, 128, 112, 96, 64)
# A name that ends so is a file that is missing, and not a model of Hugging Face's.
_FILE_SUFFIXES = (".onnx", ".pt", ".pt2", ".pth", ".ckpt", ".bin", ".safetensors", ".h5", ".hdf5", ".keras", ".tflite")
_HEAD = """\
# A fundusgap model file. Paths are relative to it.
# With the wrong preprocessing a model still gives scores, but not the right ones. Check each line marked GUESS
# against its developer's code, and then delete the mark.
"""
_TAIL = f"""
# margin = 0.6  {GUESS}: with view = "crop", the border around the disc, in its radii
# threshold = 0.5  # its developer's, on the probability or the score
# trained_on = "public"  # a cohort of your data that stands for its own
# reference = "expected.csv"  # image and score, as its developer computed them: the one sure check of the lines above
"""


def draft_model_file(model: str, out: Path, name: str | None) -> None:
    """Write a model file for `model`, which is a file, module:function, or a Hugging Face folder or name."""
    if out.exists():
        raise InputError(Problem(str(out), "it exists already", "Remove it, or choose another file with --out"))
    with loading(Path(model)):
        out.parent.mkdir(parents=True, exist_ok=True)
        folder = out.resolve().parent
        lines = [DraftLine("name", name or out.stem), *_source_lines(model, folder)]
        file = ModelFile.model_validate({line.key: line.value for line in lines[1:]} | {"view": "full"})
        source = Source(file, folder, choose_compute("cpu"))
        form = open_form(source)
        running, values = _running(out, file.changed(**form.usual() | form.declared()), form)
        require_classifier(values)
        lines += [*_input_lines(running), _output_line(running, values), _class_line(source, form, values.shape[1])]
    text = "".join(
        f"{key} = {as_toml(value)}" + (f"  {GUESS}: {check}\n" if check else "\n") for key, value, check in lines
    )
    with explained(out, "it cannot be written", "Choose another --out"):
        out.write_text(_HEAD + text + _TAIL, encoding="utf-8")


def _source_lines(model: str, folder: Path) -> list[DraftLine]:
    path = Path(model).expanduser()
    if path.is_file():
        return [
            DraftLine("file", relative_path(path.resolve(), folder)),
            *form_of_file(path).lines_to_open(path, folder),
        ]
    if path.is_dir():
        return [DraftLine("huggingface", relative_path(path.resolve(), folder))]
    if ":" in model and "/" not in model and "\\" not in model:
        return [DraftLine("function", model)]
    if model.count("/") == 1 and not path.parent.exists() and path.suffix.lower() not in _FILE_SUFFIXES:
        return [DraftLine("huggingface", model)]
    raise Unusable("there is no such file", "Name a model's file, module:function, or a Hugging Face model")


def _running(out: Path, file: ModelFile, form: Form) -> tuple[SuppliedModel, Floats]:
    """The model at the first size and layout at which it runs, with its outputs for the test patterns."""
    sizes = [file.size] if file.size or form.sizes else USUAL_SIZES
    failures = []
    for layout, size in product([file.layout] if file.layout else ["nchw", "nhwc"], sizes):
        model = SuppliedModel(out, file.changed(size=size, layout=layout), form)
        try:
            return model, model.outputs([model.sized(pixels) for pixels in sample_pictures()]).values
        except Unusable:
            raise
        except Exception as error:  # A wrong shape fails in as many ways as there are forms.
            failures.append(error)
    raise failures[0]


def _input_lines(model: SuppliedModel) -> Iterator[DraftLine]:
    file, form = model.file, model.form
    likely = form.usual() | form.likely()
    yield DraftLine(
        "view", "full", "full is the photograph as saved, field its lit circle, and crop a square around the disc"
    )
    if file.size:
        yield DraftLine("size", file.size, "" if "size" in form.declared() else "a size that it runs at")
        yield DraftLine("resize", likely.get("resize", "stretch"), "stretch, pad, or centre crop")
        if likely.get("crop_share", 1) < 1:
            yield DraftLine("crop_share", likely["crop_share"], "how much of the shorter side is kept")
        yield DraftLine(
            "interpolation",
            likely.get("interpolation", "bilinear"),
            "bilinear or bicubic for Pillow and torchvision, opencv linear for OpenCV and TensorFlow, "
            "nearest for Keras's load_img",
        )
    channels = file.channels or likely.get("channels", "rgb")
    other_order = "or rgb" if channels == "bgr" else "or bgr, as OpenCV reads files"
    yield DraftLine("channels", channels, "" if file.channels or file.huggingface else other_order)
    if file.layout == "nhwc" and not file.function:
        yield DraftLine("layout", "nhwc")
    if not form.raw and not file.huggingface:
        formula = "the input is (value / 255 - mean) / std * scale"
        yield DraftLine("mean", likely.get("mean", IMAGENET["mean"]), formula)
        yield DraftLine("std", likely.get("std", IMAGENET["std"]), "for values from -1 to 1, mean and std are 0.5")
        yield DraftLine("scale", likely.get("scale", 1), "for values from 0 to 255: mean = 0, std = 1, scale = 255")


def _output_line(model: SuppliedModel, values: Floats) -> DraftLine:
    if model.file.output:
        return DraftLine("output", model.file.output)
    check = "logits, probabilities, or scores on another scale, judged by its outputs on test patterns"
    single = values.shape[1] == 1
    if not model.file.function:
        if gives_probabilities(model, values):
            return DraftLine("output", "probabilities")
    elif within_0_and_1(values) if single else add_up_to_1(values):
        return DraftLine("output", "probabilities", check)
    elif single and values.min() >= 0:
        # To read logits as scores costs only their calibration, while the reverse makes most scores tie at 1.
        return DraftLine("output", "scores", check)
    return DraftLine("output", "scores" if are_percentages(values) and values.max() <= 100 else "logits", check)


def _class_line(source: Source, form: Form, count: int) -> DraftLine:
    """Which output means glaucoma. It is certain only where the model itself names one of two classes so."""
    if count == 1:
        return DraftLine(
            "invert", False, "true if its one output is high for normal eyes, as where glaucoma was class 0"
        )
    classes, origin = form.classes(), ""
    if len(classes) == count and (glaucoma := certain_glaucoma_class(classes)) is not None:
        return DraftLine("positive", [glaucoma])
    if not classes and source.given.file:
        classes, origin = classes_beside(source.file), f" in {LABELS_FILE}"
    check = f"which of its {count:,} outputs mean glaucoma, counted from 0"
    if len(classes) != count:
        return DraftLine("positive", [1], f"{check}. Classes that were folders are in alphabetical order")
    named = glaucoma_classes(classes)
    listed = f"{check}{origin}: {as_toml(classes[:MOST_CLASSES_LISTED])}"
    return DraftLine("positive", named if 0 < len(named) < count else [1], listed)
