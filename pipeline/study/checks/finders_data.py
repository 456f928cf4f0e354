"""Photographs that the built-in disc finder learnt from, on which it does better than on a clinic's own."""

import re
from collections import Counter
from collections.abc import Iterable

from pipeline.core.problems import Findings, counted, some_of
from pipeline.study.photographs import Photograph

# The package may hold nothing of single photographs, so the sets are known by the names that they go by.
_SETS = {"IDRiD": "idrid", "HYGD": "hygd|hillel.?yaffe", "HRF": "hrf", "ACRIMA": "acrima"}


def warn_of_finders_data(photographs: Iterable[Photograph], findings: Findings) -> None:
    sets = Counter(filter(None, map(_set_of, {each.id: each for each in photographs}.values())))
    if sets:
        names = some_of((f"{name} {count:,}" for name, count in sorted(sets.items())), len(_SETS))
        findings.warn(
            f"By their names, {counted(sets.total(), 'photograph')} come from sets that the built-in disc finder "
            f"learnt from ({names}). Its results there, and the IoU of any segmenter tuned from it, are too "
            "optimistic. It never saw a glaucoma label."
        )


def _set_of(photograph: Photograph) -> str | None:
    names = " ".join([photograph.source, *photograph.file.parts[-3:]]).casefold()
    return next((name for name, words in _SETS.items() if re.search(f"(?<![a-z])({words})(?![a-z])", names)), None)
