"""Photographs that the built-in disc finder learnt from, on which it does better than on a clinic's own."""

import re
from collections import Counter

from pipeline.core.problems import Findings, counted, some_of
from pipeline.core.warning_kinds import Kind
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study

# The package may hold nothing of single photographs, so the sets are known by the names that they go by.
_SETS = {"IDRiD": "idrid", "HYGD": "hygd|hillel.?yaffe", "HRF": "hrf", "ACRIMA": "acrima"}


def warn_of_finders_data(study: Study, findings: Findings) -> None:
    used = {use.image_id for use in study.splits} or study.photographs
    sets = Counter(filter(None, (_set_of(study.photographs[image_id]) for image_id in used)))
    if sets:
        names = some_of((f"{name} {count:,}" for name, count in sorted(sets.items())), len(_SETS))
        findings.warn(
            f"By their names, {counted(sets.total(), 'photograph')} come from sets that the built-in disc finder "
            f"learnt from ({names}). Its results there, and the IoU of any segmenter tuned from it, are too "
            "optimistic. It never saw a glaucoma label.",
            kind=Kind.SEGMENTER_SAW_TEST,
        )


def _set_of(photograph: Photograph) -> str | None:
    names = " ".join([photograph.source, *photograph.file.parts[-3:]]).casefold()
    return next((name for name, words in _SETS.items() if re.search(f"(?<![a-z])({words})(?![a-z])", names)), None)
