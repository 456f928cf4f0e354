"""What models are called. One that is named after its training cohort must not be taken for that cohort."""

from dashboard.views.run_data import RunData
from pipeline.core.remedy_names import remedy_name
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION

NOUN = {CLASSIFICATION: "classifier", SEGMENTATION: "segmenter"}


def model_label(data: RunData, model: str) -> str:
    """For a picker, a legend or a table's cell: “trained on public”, or a name that is no cohort's."""
    if model not in data.cohorts:
        return model
    return f"trained on {model}" if data.trained_on[model] == [model] else f"model {model}"


def model_phrase(data: RunData, model: str, task: str = CLASSIFICATION) -> str:
    """For a sentence: “the classifier trained on public”, or “the vendor classifier”."""
    if data.run.description.tests_cup_ratio:
        return "the cup-to-disc ratio"
    if parent := data.parents.get(model):
        return f"{model_phrase(data, parent)} ({remedy_name(model, parent)})"
    if model in data.cohorts:
        return f"the {NOUN[task]} {'trained on' if data.trained_on[model] == [model] else 'named'} {model}"
    return f"the {model} {NOUN[task]}"


def pair_label(data: RunData, model: str, cohort: str) -> str:
    """For a title: “trained on public, tested on clinic”."""
    if parent := data.parents.get(model):
        return f"{model_label(data, parent)} ({remedy_name(model, parent)}), tested on {cohort}"
    return f"{model_label(data, model)}, tested on {cohort}"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the case of names alone."""
    return text[:1].upper() + text[1:]


def all_of(words: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))
