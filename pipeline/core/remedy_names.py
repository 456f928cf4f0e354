"""Remedies in plain words. A remedied model's name, such as `public+self_training@clinic`, is for flags and tables."""

from typing import NamedTuple


class _Words(NamedTuple):
    instruction: str  # with {} for the model
    label: str


_PLAIN = {
    "augment": _Words("retrain {} on altered photographs", "retrained on altered photographs"),
    "normalise": _Words("retrain {} on evened-out colours", "retrained on evened-out colours"),
    "regularise": _Words("simplify {}", "simplified"),
    "balance": _Words("retrain {} with equal weight for each source", "retrained with equal weight for each source"),
    "leave_out": _Words("retrain {} without that cohort", "retrained without one cohort"),
    "backbone": _Words("rebuild {} on another pretrained network", "rebuilt on another pretrained network"),
    "dinov2": _Words("rebuild {} on DINOv2", "rebuilt on DINOv2"),
    "batch_norm": _Words("rescale {} to the unlabelled photographs", "rescaled to unlabelled photographs"),
    "self_training": _Words("adapt {} to the unlabelled photographs", "adapted to unlabelled photographs"),
    "cup_ratio": _Words("combine {} with the cup-to-disc ratio", "combined with the cup-to-disc ratio"),
    "recalibrate": _Words("recalibrate {} on the labelled photographs", "recalibrated on labelled photographs"),
}


def remedy_parts(model: str, parent: str) -> list[str]:
    """The names that the study file has for the model's remedies."""
    return model.removeprefix(f"{parent}+").partition("@")[0].split("+")


def remedy_steps(model: str, parent: str) -> list[str]:
    """What was done to the parent, as in “simplified” and “combined with the cup-to-disc ratio”."""
    return [_words(part).label for part in remedy_parts(model, parent)]


def remedy_name(model: str, parent: str) -> str:
    """To follow a noun: “simplified and combined with the cup-to-disc ratio”."""
    return _listed(remedy_steps(model, parent))


def remedy_instruction(model: str, parent: str, parent_phrase: str) -> str:
    """As in “simplify the pooled classifier and combine it with the cup-to-disc ratio”."""
    first, *rest = (_words(part).instruction for part in remedy_parts(model, parent))
    return _listed([first.format(parent_phrase), *(instruction.format("it") for instruction in rest)])


def _words(part: str) -> _Words:
    """A remedy that the study file defines has only the name that its user gave it."""
    return _PLAIN.get(part) or _Words(f"change {{}} by your remedy “{part}”", f"changed by your remedy “{part}”")


def _listed(phrases: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(phrases[:-1]), phrases[-1])))
