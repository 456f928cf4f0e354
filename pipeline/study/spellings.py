"""The ways that people write each fixed word, in lower case and with spaces for separators."""

from pipeline.vocabulary import GLAUCOMA, GRADE_CALLS, NORMAL, TEST, TRAIN, VALIDATION


def _spelled(*groups: tuple[str, ...]) -> dict[str, str]:
    return {spelling: group[0] for group in groups for spelling in group}


_YES = ("1", "1.0", "yes", "true")
_NO = ("0", "0.0", "no", "false")

LABEL = _spelled((GLAUCOMA, *_YES), (NORMAL, "nonglaucoma", "non glaucoma", *_NO))
SPLIT = _spelled((TRAIN, "training"), (VALIDATION, "val", "valid"), (TEST, "testing"))
VIEW = _spelled(("full",), ("crop",))

# Grades take no digits: on a five-step scale, 0 and 1 are anyone's guess.
GRADE = _spelled(*((grade,) for grade in GRADE_CALLS), ("nongradable", "non gradable"), ("nonglaucoma", "non glaucoma"))
