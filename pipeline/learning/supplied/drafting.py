"""`fundusgap init --model`: a model file from what a model says of itself, with every guess marked."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.config.model_file import ModelFile, as_toml
from pipeline.core.problems import InputError, Problem
from pipeline.learning.compute import choose_compute
from pipeline.learning.supplied.forms.catalogue import TENSORFLOW_SUFFIXES, form_of_file, open_form
from pipeline.learning.supplied.forms.form import Form, Source, Unusable
from pipeline.learning.supplied.loading import (
    GUESS,
    loading,
    sample_pictures,
)
from pipeline.learning.supplied.model import SuppliedModel, are_percentages, explained

USUAL_SIZES = (224, 256, 299, 384, 512, 128, 112, 96, 64)
_IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
_FILE_SUFFIXES = (".onnx", ".pt", ".pt2", ".pth", ".ckpt", ".bin", ".safetensors", *TENSORFLOW_SUFFIXES)
_NOT_GLAUCOMA = re.compile(r"^no(?!rmal.tension)|(?<![a-z])(no[nt]?|without|free|absent|neg[a-z]*|suspect)(?![a-z])|-$")
_HEAD = """\
# A fundusgap model file. Paths are relative to it.
# With the wrong preprocessing a model still gives scores, but not the right ones. Check each line marked GUESS
# against its makers' code, and then delete the mark.
"""
_TAIL = """
# threshold = 0.5  # its makers', on the probability or the score
# trained_on = "public"  # a cohort of your data that stands for its own
# reference = "expected.csv"  # image and score, as its makers computed them: the one sure check of the lines above
"""

Line = tuple[str, Any, str]  # a key, its value, and what to check if it is a guess


def draft_model_file(model: str, out: Path, name: str | None) -> None:
    """`model` is a file, module:function, or a Hugging Face folder or name."""
    if out.exists():
        raise InputError(Problem(str(out), "it exists already", "Remove it, or choose another file with --out"))
    with loading(Path(model)):
        out.parent.mkdir(parents=True, exist_ok=True)
        source = list(_source(model, out.resolve().parent))
        file = ModelFile.model_validate({key: value for key, value, _ in source} | {"view": "full"})
        folder = out.resolve().parent
        lines = [
            ("name", name or out.stem, ""),
            *source,
            *_feeding(out, file, open_form(Source(file, folder, choose_compute("cpu")))),
        ]
    text = "".join(f"{key} = {as_toml(value)}{f'  {GUESS}: {check}' * bool(check)}\n" for key, value, check in lines)
    with explained(out, "it cannot be written", "Choose another --out"):
        out.write_text(_HEAD + text + _TAIL, encoding="utf-8")


def _source(model: str, folder: Path) -> Iterator[Line]:
    path = Path(model).expanduser()
    relative = Path(os.path.relpath(path.resolve(), folder)).as_posix() if path.exists() else model
    if path.is_file():
        yield "file", relative, ""
        yield from form_of_file(path).lines_to_open(path, folder)
    elif ":" in model and "/" not in model and "\\" not in model:
        yield "function", model, ""
    elif path.is_dir() or (
        model.count("/") == 1 and not path.parent.exists() and path.suffix.lower() not in _FILE_SUFFIXES
    ):
        yield "huggingface", relative, ""
    else:
        raise Unusable("there is no such file", "Name a model's file, module:function, or a Hugging Face model")


def _feeding(out: Path, file: ModelFile, form: Form) -> Iterator[Line]:
    declared, usual = form.declared(), form.usual()
    own, values = _that_runs(out, file.changed(**usual | declared), form)
    yield "view", "full", "full is the photograph as saved, field its lit circle, and crop a square around the disc"
    if own.size:
        yield "size", own.size, "" if "size" in declared else "a size that it runs at"
        yield "resize", "stretch", "or pad, or centre crop"
    yield "channels", own.channels or "rgb", "" if own.channels or file.huggingface else "or bgr, as OpenCV reads files"
    if own.layout == "nhwc" and not file.function:
        yield "layout", "nhwc", ""
    if not form.raw and not file.huggingface:
        check = "ImageNet's, of values from 0 to 1. For plain values from 0 to 255: mean = 0, std = 1, scale = 255"
        yield "mean", usual.get("mean", _IMAGENET["mean"]), "this architecture's usual" if usual else check
        yield "std", usual.get("std", _IMAGENET["std"]), "as for mean"
    shares = values.min() >= 0 and values.max() <= 1 and (values.shape[1] == 1 or np.allclose(values.sum(axis=1), 1))
    # To read logits as scores costs only their calibration, while the reverse makes most scores tie at 1.
    other_scale = are_percentages(values) or (values.shape[1] == 1 and values.min() >= 0 and bool(file.function))
    yield (
        "output",
        own.output or ("probabilities" if shares else "scores" if other_scale else "logits"),
        ""
        if own.output
        else "logits, probabilities, or scores on another scale, judged by its outputs on test patterns",
    )
    if (count := values.shape[1]) > 1:
        yield _positive(count, form.classes())


def _positive(count: int, classes: list[str]) -> Line:
    """Certain only where one of two classes is named glaucoma and nothing more."""
    names = [each.casefold().strip() for each in classes]
    named = [place for place, each in enumerate(names) if "glaucoma" in each and not _NOT_GLAUCOMA.search(each)]
    if count == 2 and [names[place] for place in named] == ["glaucoma"]:
        return "positive", named, ""
    likely = named if 0 < len(named) < count else [1]
    listed = f": {as_toml(classes[:12])}" * bool(classes)
    return "positive", likely, f"which of its {count:,} outputs mean glaucoma, counted from 0{listed}"


def _that_runs(out: Path, file: ModelFile, form: Form) -> tuple[ModelFile, np.ndarray]:
    """With a size and a layout at which it gives outputs, and those."""
    sizes = [file.size] if file.size or form.sizes else USUAL_SIZES
    failure: Exception | None = None
    for own in (
        file.changed(size=size, layout=layout)
        for layout in ([file.layout] if file.layout else ["nchw", "nhwc"])
        for size in sizes
    ):
        model = SuppliedModel(out, own, form)
        try:
            return own, model.outputs([model.sized(each) for each in sample_pictures()]).values
        except Exception as error:  # A wrong shape fails in as many ways as there are forms.
            failure = failure or error
    assert failure is not None
    raise failure
