"""The one list of forms, and which of them a model file means."""

from pathlib import Path

from pipeline.learning.supplied.forms.exported_program import ExportedForm
from pipeline.learning.supplied.forms.form import Form, Source, Unusable
from pipeline.learning.supplied.forms.function import FunctionForm
from pipeline.learning.supplied.forms.hugging_face import HuggingFaceForm
from pipeline.learning.supplied.forms.keras_files.form import KerasForm
from pipeline.learning.supplied.forms.onnx_file import OnnxForm
from pipeline.learning.supplied.forms.tflite import TfliteForm
from pipeline.learning.supplied.forms.timm_weights import TimmForm
from pipeline.learning.supplied.forms.torchscript import ScriptForm
from pipeline.learning.supplied.forms.unsupported import refuse_incomplete_download, refuse_model_folder, unsupported

# A file is in the first form that recognises it.
FORMS: tuple[type[Form], ...] = (
    FunctionForm,
    HuggingFaceForm,
    KerasForm,
    TfliteForm,
    ExportedForm,
    ScriptForm,
    TimmForm,
    OnnxForm,  # last, because it is known only by its name
)


def open_form(source: Source) -> Form:
    if source.given.file is None:
        return next(form for form in FORMS if getattr(source.given, form.key) is not None)(source)
    if not source.file.is_file():
        refuse_model_folder(source.file)
        raise Unusable(
            f"there is no file {source.given.file}",
            "Correct the path, which is relative to the model file. For a Hugging Face model, use the key huggingface",
        )
    form = form_of_file(source.file)
    if source.given.architecture and not form.takes_architecture:
        raise Unusable(f"{source.file.name} is a whole {form.kind}, not weights alone", "Leave out architecture")
    if (source.given.weights is not None or source.given.pooling) and form is not TimmForm:
        raise Unusable("weights and pooling are for a checkpoint of one of timm's networks", "Leave them out")
    return form(source)


def form_of_file(file: Path) -> type[Form]:
    """By what the file holds, since a name such as .pt or .keras is given to several forms."""
    refuse_incomplete_download(file)
    for form in FORMS:
        if form.recognises(file):
            return form
    raise unsupported(file)
