"""The ways that people write each fixed word, as `as_word` gives them."""

from collections.abc import Mapping

from pipeline.core.vocabulary import GLAUCOMA, GRADE_CALLS, NORMAL, SUSPECT, TEST, TRAIN, VALIDATION
from pipeline.tables.cells import as_number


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
TRUTH = _spelled(("false", "f", "n", *_NO), ("true", "t", *_YES))
GRADABILITY = TRUTH | _spelled(("false", *UNGRADABLE), ("true", "gradable", "gradeable"))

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


def still_usual(column: str, stated: Mapping[str, str]) -> dict[str, str]:
    """The usual spellings of a column, less 0, 1, yes and no where the user's `stated` words show another coding.

    Whoever says that 2 is glaucoma has grades, and 1 could then be either. On a scale with several grades of glaucoma
    above all normal ones, 0 is still normal.
    """
    usual = OF_COLUMN[column]
    if "1" not in usual:
        return usual
    numbers = {number: meaning for word, meaning in stated.items() if (number := as_number(word)) is not None}
    positive, negative = ([number for number in numbers if numbers[number] == usual[digit]] for digit in "10")
    redefined = any(word in (*_YES, *_NO) and usual[word] != meaning for word, meaning in stated.items())
    if not redefined and set(positive) <= {1} and set(negative) <= {0}:
        return usual
    is_scale = len(positive) > 1 and min(positive) > max([0, *negative])
    doubtful = _YES if is_scale else (*_YES, *_NO, "n", "t", "f")
    return {word: meaning for word, meaning in usual.items() if word not in doubtful}
