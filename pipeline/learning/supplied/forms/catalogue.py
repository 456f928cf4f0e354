"""The one list of forms, and which of them a model file means."""

from pathlib import Path

from pipeline.learning.supplied.forms.exported_program import ExportedForm
from pipeline.learning.supplied.forms.form import Form, Source, Unusable
from pipeline.learning.supplied.forms.function import FunctionForm
from pipeline.learning.supplied.forms.hugging_face import HuggingFaceForm
from pipeline.learning.supplied.forms.onnx_file import OnnxForm
from pipeline.learning.supplied.forms.timm_weights import TimmForm
from pipeline.learning.supplied.forms.torchscript import ScriptForm

# A file is in the first form that recognises it.
FORMS: tuple[type[Form], ...] = (
    FunctionForm,
    HuggingFaceForm,
    OnnxForm,
    ExportedForm,
    ScriptForm,
    TimmForm,
)
TENSORFLOW_SUFFIXES = (".h5", ".hdf5", ".keras", ".pb", ".tflite")


def open_form(source: Source) -> Form:
    if source.given.file is None:
        return next(form for form in FORMS if getattr(source.given, form.key) is not None)(source)
    if not source.file.is_file():
        raise Unusable(
            f"there is no file {source.given.file}",
            "Correct the path, which is relative to the model file. For a Hugging Face model, use the key huggingface",
        )
    form = form_of_file(source.file)
    return TimmForm(source) if source.given.architecture else form(source)


def form_of_file(file: Path) -> type[Form]:
    if file.suffix.lower() in TENSORFLOW_SUFFIXES:
        raise Unusable(
            f"{file.name} is a Keras or TensorFlow file, which fundusgap does not read",
            "Convert it to ONNX, or call it from a Python function and name that as module:function",
        )
    return next(form for form in FORMS if form.recognises(file))
