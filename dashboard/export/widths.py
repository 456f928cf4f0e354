"""How wide a table's columns are on paper."""

import re
from collections.abc import Sequence

import numpy as np

from pipeline.core.arrays import Floats

_WIDE = re.compile(r"[A-Zmw%=+<>&−]")


def longest(lines: Sequence[Sequence[str]]) -> tuple[Floats, Floats]:
    """Each column's longest word and longest cell, in letters. The first line is the headings, which may wrap."""
    columns = list(zip(*lines, strict=True))
    words = np.array([max(_letters(word) for text in column for word in text.split() or [""]) for column in columns])
    return words, np.maximum(words, [max(map(len, column[1:]), default=0) for column in columns])


def _letters(word: str) -> float:
    """Capitals and a few other characters are about half as wide again as the average letter."""
    return len(word) + len(_WIDE.findall(word)) / 2


def shared_out(least: Floats, wanted: Floats, page: float) -> Floats:
    """Each column gets its `least` first, and then a share of what is left, up to what it `wanted`."""
    if least.sum() >= page:
        return np.asarray(least * page / least.sum())
    return np.asarray(least + (wanted - least) * min(1, (page - least.sum()) / max((wanted - least).sum(), 1)))
