"""Files that are in no form: what each really is, and how to convert it."""

import re
import zipfile
from pathlib import Path

from pipeline.learning.supplied.forms.form import Unusable, first_bytes, names_in_archive
from pipeline.learning.supplied.forms.pickles import is_torch_checkpoint, pickled_names

WRAP_IT = "call it from a Python function, and name that as module:function"
BARE_ARRAYS = (
    "bare arrays, with no description of a network",
    f"Load them into the network with its developer's code, and then export that to ONNX, or {WRAP_IT}",
)
_SAVED_MODEL = (
    "a TensorFlow SavedModel",
    "Convert it where TensorFlow is installed: python -m tf2onnx.convert --saved-model FOLDER --output model.onnx",
)
_TF_JS = (
    "a TensorFlow.js model",
    "Convert a layers model with: tensorflowjs_converter --input_format tfjs_layers_model --output_format keras "
    "model.json model.h5. Convert a graph model with: python -m tf2onnx.convert --tfjs model.json --output model.onnx",
)
_TF_CHECKPOINT = (
    "part of a TensorFlow checkpoint, which has weights alone",
    'Load it into the network with its developer\'s code, and save that with model.save("model.keras")',
)
_ARCHIVE = "an archive of other files", "Unpack it, and name the model's file in it"
_BY_NAME = {
    r"saved_model\.pb(txt)?|keras_metadata\.pb": _SAVED_MODEL,
    r".*\.pb": (
        "a frozen TensorFlow graph",
        "Convert it where TensorFlow is installed: python -m tf2onnx.convert --graphdef FILE --inputs NAME:0 "
        "--outputs NAME:0 --output model.onnx",
    ),
    r".*shard\d+of\d+(\.bin)?|weights\.bin": _TF_JS,
    r".*\.(index|meta|data-\d+-of-\d+)": _TF_CHECKPOINT,
    r".*\.(npy|npz|mat)": BARE_ARRAYS,
    r".*\.(mlmodel|mlpackage)": ("a Core ML model", "Ask its developer for the model that it was converted from"),
    r".*\.(caffemodel|prototxt)": ("a Caffe model", f"Convert it to ONNX, or {WRAP_IT}"),
    r".*\.(zip|rar|7z|gz|tgz|xz|bz2|tar)": _ARCHIVE,
}
_BY_PICKLED_NAME = {
    r"ultralytics\.": (
        "an Ultralytics model, which only Ultralytics' code can load",
        "Convert it with: yolo export model=FILE format=onnx",
    ),
    r"models\.(yolo|common)\.": (
        "an Ultralytics YOLOv5 model, which only YOLOv5's code can load",
        "Convert it with YOLOv5's: python export.py --weights FILE --include onnx",
    ),
    r"fastai\.learner": (
        "a fastai learner, made of pickled objects, which could run code",
        f"Export learn.model to ONNX where fastai is installed, or {WRAP_IT}",
    ),
}


def refuse_incomplete_download(file: Path) -> None:
    start = first_bytes(file)
    if not start:
        raise Unusable(f"{file.name} is empty", "Download or copy it again")
    if start.startswith(b"version https://git-lfs"):
        raise Unusable(
            f"{file.name} is a Git LFS pointer, which stands in for the model in a repository",
            "Fetch the model with git lfs pull, or by the download button on the file's page",
        )
    if re.match(rb"\s*<(!doctype html|html)", start, re.IGNORECASE):
        raise Unusable(f"{file.name} is a web page, not a model", "Download the file itself, by the page's button")
    if start.startswith(b"PK\x03\x04") and not zipfile.is_zipfile(file):
        raise Unusable.damaged(file, "its end is missing")


def refuse_pickled_framework(file: Path) -> None:
    names = pickled_names(file)
    for pattern, (kind, fix) in _BY_PICKLED_NAME.items():
        if any(re.match(pattern, name) for name in names):
            raise Unusable(f"{file.name} is {kind}", fix)


def refuse_model_folder(folder: Path) -> None:
    """Raise if a folder holds a model of TensorFlow's."""
    if (folder / "saved_model.pb").is_file():
        raise Unusable(f"{folder.name} is {_SAVED_MODEL[0]}", _SAVED_MODEL[1])
    if (folder / "model.json").is_file():
        raise unsupported(folder / "model.json")


def unsupported(file: Path) -> Unusable:
    """The error for a file that no form recognises."""
    kind, fix = _described(file)
    return Unusable(f"{file.name} {'holds' if (kind, fix) == BARE_ARRAYS else 'is'} {kind}", fix)


def _described(file: Path) -> tuple[str, str]:
    start = first_bytes(file)
    if "saved_model.pb" in names_in_archive(file):
        return f"an archive of {_SAVED_MODEL[0]}", f"Unpack it. {_SAVED_MODEL[1]}"
    if start.lstrip().startswith(b"{") and file.suffix.lower() == ".json":
        text = file.read_bytes()
        if b'"modelTopology"' in text or b'"weightsManifest"' in text:
            return _TF_JS
        if b'"class_name"' in text:
            return "a Keras network without its weights", "Name the .h5 file of its weights, which belongs beside it"
    for pattern, description in _BY_NAME.items():
        if re.fullmatch(pattern, file.name, re.IGNORECASE):
            return description
    if re.match(rb"\x80[\x02-\x05]", start) and not is_torch_checkpoint(file):
        refuse_pickled_framework(file)
        packages = {name.partition(".")[0] for name in pickled_names(file)} - {"builtins", "collections", "_codecs"}
        if packages == {"numpy"}:
            return BARE_ARRAYS
        return "made of pickled objects, which could run code", f"If you trust it, {WRAP_IT}"
    return (
        "in no format that fundusgap reads",
        f"Give an ONNX, Keras, TFLite or torch file, or {WRAP_IT}",
    )
