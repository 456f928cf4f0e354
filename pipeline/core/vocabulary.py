"""The fixed words of inputs and results."""

from collections.abc import Collection, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any

ARTIFACTS = Path("artifacts")
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".dcm", ".dicom")
CUP_RATIO_HEADING = "cdr|cup.*dis[ck]|cup.*ratio|(?<![a-z])v?c[./:_]*d(?![a-z])|cdratio"  # a pattern

SEGMENTATION = "segmentation"
CLASSIFICATION = "classification"
TASKS = (SEGMENTATION, CLASSIFICATION)

TRAIN = "train"
VALIDATION = "validation"
TEST = "test"
SPLITS = (TRAIN, VALIDATION, TEST)
FIRST_FOLD = 1  # whose models a run stores; a study without folds has only this one

GLAUCOMA = "glaucoma"
NORMAL = "normal"
LABELS = (GLAUCOMA, NORMAL)
SUSPECT = "suspect"

POOLED = "pooled"
MAJORITY = "majority"
CUP_RATIO = "cup_ratio"
CUP_SIZES = ("smallest", "middle", "largest")  # the thirds of a cohort's glaucoma photographs, by that ratio
BY_REGRESSION = "with a logistic regression on its features"  # in a classifier's kind
SAMPLED = "on a random sample of patients"  # in a distance's method

# Whether a reader's grade calls glaucoma. Nongradable and anomalous call nothing.
ANOMALOUS = "anomalous"
GRADE_CALLS: dict[str, bool | None] = {
    "nongradable": None,
    ANOMALOUS: None,
    "nonglaucoma": False,
    "probable glaucoma": True,
    "definite glaucoma": True,
    NORMAL: False,
    GLAUCOMA: True,
}

PROTOCOL_THRESHOLD = 0.5
THRESHOLD_METRICS = ("sensitivity", "specificity")  # those whose gaps are taken at the threshold in use
LARGE_FALL = 0.2  # in sensitivity or specificity: reported first even where it has no p-value
ROW_ID = r", row \d+$"  # how the id ends that joins the photographs of one row, where the table gives none
SIGNIFICANT = 0.05
FEWEST_PATIENTS_IN_A_LEVEL = 5  # A smaller subgroup stays out of exports.


# The stress test's changes, each in words.
STRESS = {
    "blurred": "Blurred by a twentieth of the disc’s radius",
    "darkened": "Half as bright",
    "tinted": "15% less red, 30% more blue",
    "compressed": "Saved as JPEG of quality 30",
    "off centre": "Cropped off centre, to its upper left 85%",
    "disc blanked": "With the disc blanked out",
}
OCCLUSION = "occlusion"


class Framing(StrEnum):
    """What a classifier is shown of a photograph."""

    DISC = "disc"
    AS_GIVEN = "as given"
    WHOLE = "whole"


class Disc(StrEnum):
    """What came of looking for one."""

    GIVEN = "given"
    FOUND = "found"
    DOUBTFUL = "doubtful"
    NOT_FOUND = "not found"


class DiscOrigin(StrEnum):
    GIVEN = "given"
    PREDICTED = "predicted"
    UNTRUSTED = "untrusted"
    NOT_FOUND = "not found"
    NO_SEGMENTER = "no segmenter"


class Rule(StrEnum):
    """Where a threshold comes from."""

    STATED = "stated"
    DEVELOPER = "makers"
    PROTOCOL = "protocol"
    VALIDATION = "validation"


def rule_in_use(rules: Collection[str]) -> Rule | None:
    """The first rule that gives a model a threshold: the user's, its developer's, one frozen on validation, or else
    0.5.
    """
    return next((rule for rule in (Rule.STATED, Rule.DEVELOPER, Rule.VALIDATION, Rule.PROTOCOL) if rule in rules), None)


def was_not_drawn(reason: str) -> bool:
    """Whether a reason in `left_out` is sampling, the one reason that is no fault of the photograph."""
    return "sample" in reason


def beats_parent(remedy: Mapping[str, Any]) -> bool:
    """Whether a row of `remedies` beats its parent model on validation, by more than rounding."""
    return bool((remedy["validation_auroc"] or 0) > (remedy["parent_validation_auroc"] or 0) + 1e-9)


class Update(StrEnum):
    """What is fitted to a cohort for a model that the study did not train."""

    CUP_RATIO = "cup-to-disc ratio"
    THRESHOLD = "local threshold"
    SELF_TRAINING = "self-training"
    LAST_LAYER = "local last layer"


ON_FEATURES = [Update.SELF_TRAINING.value, Update.LAST_LAYER.value]  # which a run does not keep in full


class Basis(StrEnum):
    """The evidence on which a remedy is chosen."""

    LOCAL = "local labels"
    BENCHMARK = "benchmark"


class Reference(StrEnum):
    """What a reader is scored against."""

    LABEL = "label"
    OTHER_READERS = "other readers"


class Cause(StrEnum):
    """What a gap is taken apart into."""

    RANKING = "ranking"
    THRESHOLD = "threshold"
    CASE_MIX = "case mix"
    SHARPNESS = "sharpness"
    EXPOSURE = "exposure"
    CONTRAST = "contrast"
    COLOUR = "colour"
    FIELD_OF_VIEW = "field of view"
    SHORTCUT = "shortcut"
    COLOUR_SHORTCUT = "colour shortcut"
    CROPPING = "cropping"


class Verdict(StrEnum):
    COSTS = "costs"
    DIFFERS = "differs"
    NOT_SEEN = "not seen"
    CANNOT_TELL = "cannot tell"
