"""The fixed words of inputs and results."""

from enum import StrEnum
from pathlib import Path

ARTIFACTS = Path("artifacts")

SEGMENTATION = "segmentation"
CLASSIFICATION = "classification"
TASKS = (SEGMENTATION, CLASSIFICATION)

TRAIN = "train"
VALIDATION = "validation"
TEST = "test"
SPLITS = (TRAIN, VALIDATION, TEST)

GLAUCOMA = "glaucoma"
NORMAL = "normal"
LABELS = (GLAUCOMA, NORMAL)
SUSPECT = "suspect"

POOLED = "pooled"
MAJORITY = "majority"
CUPS = "cups"
CUP_RATIO = "cup_ratio"
SAMPLED = "on a random sample of patients"  # in a distance's method

# Whether a reader's grade calls glaucoma. Nongradable and anomalous call nothing.
GRADE_CALLS: dict[str, bool | None] = {
    "nongradable": None,
    "anomalous": None,
    "nonglaucoma": False,
    "probable glaucoma": True,
    "definite glaucoma": True,
    NORMAL: False,
    GLAUCOMA: True,
}

PROTOCOL_THRESHOLD = 0.5
FEWEST_PATIENTS_IN_A_LEVEL = 5  # A smaller subgroup stays out of exports.


class Framing(StrEnum):
    """What a classifier is shown of a photograph."""

    DISC = "disc"
    AS_GIVEN = "as given"
    WHOLE = "whole"


class DiscOrigin(StrEnum):
    GIVEN = "given"
    PREDICTED = "predicted"
    UNTRUSTED = "untrusted"
    NOT_FOUND = "not found"
    NO_SEGMENTER = "no segmenter"


class Rule(StrEnum):
    """Where a threshold comes from."""

    PROTOCOL = "protocol"
    VALIDATION = "validation"


class Reference(StrEnum):
    """What a reader is scored against."""

    LABEL = "label"
    OTHER_READERS = "other readers"


class Cause(StrEnum):
    """What a gap is taken apart into."""

    RANKING = "ranking"
    THRESHOLD = "threshold"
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
