"""A table's labels, and an account of how each value was read."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from pipeline.core.problems import Findings, some_of
from pipeline.core.vocabulary import GLAUCOMA, NORMAL, SUSPECT
from pipeline.intake.columns.dialect import Dialect
from pipeline.tables.cells import MISSING_WORDS, as_word
from pipeline.tables.icd import label_of_codes
from pipeline.tables.reading import Table

MOST_LISTED = 12  # values of one meaning
_NO_LABEL = "no label"


def read_labels(table: Table, eyes: Sequence[str | None], dialect: Dialect, findings: Findings) -> list[str | None]:
    """Each row's glaucoma, normal or suspect; None where it has no label. `eyes` tell which diagnosis codes apply."""
    cells, meanings = table.text("label"), dialect.meanings(table, "label")

    @cache
    def label_of(cell: str, eye: str | None) -> str | None:
        if (word := as_word(cell)) in meanings or word in MISSING_WORDS:
            return meanings.get(word, _NO_LABEL)
        coded = label_of_codes(cell, eye if eye in ("right", "left") else None) if dialect.icd_labels else None
        return coded if coded is None else coded or _NO_LABEL

    labels = list(map(label_of, cells, eyes))
    for row, cell, label in zip(table.rows, cells, labels, strict=True):
        if label is None:
            findings.error(table.file, f"label is {cell!r}", _fix(cell, dialect), row)
    if any(cells) and None not in labels:
        findings.remark(f"Labels in {table.file}, with their rows: {_account(cells, labels)}.")
    return [None if label == _NO_LABEL else label for label in labels]


def _fix(cell: str, dialect: Dialect) -> str:
    explain = f"say what it means {dialect.explaining('label')}"
    if not dialect.icd_labels:
        return f"Write glaucoma, normal or suspect, or {explain}"
    if label_of_codes(cell):
        return f"That code is for one eye, so say which eye each photograph shows in a column eye, or {explain}"
    return (
        "Write full diagnosis codes, with no further diagnosis or doubt in words (a bare H40 or 365 could be a "
        f"suspect), or {explain}"
    )


def _account(cells: Sequence[str], labels: Sequence[str | None]) -> str:
    values = defaultdict(list)
    for (cell, label), count in Counter(zip(cells, labels, strict=True)).most_common():
        values[label].append(f"{repr(cell) if cell else 'empty'} ({count:,})")
    meanings = (meaning for meaning in (GLAUCOMA, NORMAL, SUSPECT, _NO_LABEL) if meaning in values)
    return "; ".join(f"{some_of(values[meaning], MOST_LISTED)} read as {meaning}" for meaning in meanings)
