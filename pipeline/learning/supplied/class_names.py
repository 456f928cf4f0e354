"""Which of a model's outputs means glaucoma, where the names of its classes say so."""

import re
from pathlib import Path

LABELS_FILE = "labels.txt"  # as Teachable Machine and Custom Vision write it
_NOT_GLAUCOMA = re.compile(r"^no(?!rmal.tension)|(?<![a-z])(no[nt]?|without|free|absent|neg[a-z]*|suspect)(?![a-z])|-$")


def glaucoma_classes(classes: list[str]) -> list[int]:
    names = [name.casefold().strip() for name in classes]
    return [index for index, name in enumerate(names) if "glaucoma" in name and not _NOT_GLAUCOMA.search(name)]


def certain_glaucoma_class(classes: list[str]) -> int | None:
    """The index of glaucoma, where one of two classes is named that and nothing more."""
    found = glaucoma_classes(classes)
    if len(classes) == 2 and len(found) == 1 and classes[found[0]].casefold().strip() == "glaucoma":
        return found[0]
    return None


def listed_classes(text: str) -> list[str]:
    """The classes of a file with one to a line, each perhaps after its number."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return [line.removeprefix(f"{number} ") for number, line in enumerate(lines)]


def classes_beside(model: Path) -> list[str]:
    labels = model.with_name(LABELS_FILE)
    return listed_classes(labels.read_text(encoding="utf-8-sig", errors="replace")) if labels.is_file() else []
