"""The ways that people write each fixed word, as `as_word` gives them."""

from pipeline.core.vocabulary import GLAUCOMA, GRADE_CALLS, NORMAL, SUSPECT, TEST, TRAIN, VALIDATION


def _spelled(*groups: tuple[str, ...]) -> dict[str, str]:
    return {spelling: group[0] for group in groups for spelling in group}


_YES = ("1", "1.0", "1,0", "yes", "y", "true")
_NO = ("0", "0.0", "0,0", "no", "false")

LABEL = _spelled(
    (GLAUCOMA, "glaucomatous", *_YES),
    (NORMAL, "nonglaucoma", "non glaucoma", "no glaucoma", "healthy", "control", "n", *_NO),
)
SPLIT = _spelled((TRAIN, "training"), (VALIDATION, "val", "valid"), (TEST, "testing"))
VIEW = _spelled(("full",), ("crop",))
EYE = _spelled(("right", "r", "od", "re"), ("left", "l", "os", "le"))
UNGRADABLE = ("ungradable", "ungradeable", "nongradable", "non gradable", "not gradable")
GRADABILITY = _spelled(("false", "f", "n", *UNGRADABLE, *_NO), ("true", "t", "gradable", "gradeable", *_YES))

# Grades take no digits unless the study file says what they mean: on a five-step scale, 0 and 1 are anyone's guess.
GRADE = _spelled(
    *((grade,) for grade in GRADE_CALLS),
    (GLAUCOMA, "yes"),
    (NORMAL, "no"),
    ("nongradable", "non gradable", "ungradable"),
    ("nonglaucoma", "non glaucoma"),
)

OF_COLUMN = {
    "label": LABEL | _spelled((SUSPECT, "glaucoma suspect")),
    "split": SPLIT,
    "view": VIEW,
    "eye": EYE,
    "grade": GRADE,
    "gradable": GRADABILITY,
}
