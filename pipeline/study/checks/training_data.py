"""Photographs that the built-in disc finder or cup segmenter learnt from, where they do better than on a clinic's."""

import re
from collections import Counter
from collections.abc import Collection

from pipeline.core.cup_terms import CROSS_VALIDATED
from pipeline.core.problems import Findings, counted, some_of
from pipeline.core.warning_kinds import Kind
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study

# The package may hold nothing of single photographs, so the sets are known by the names that they go by.
# Clinics are named Drishti too, so that word counts only as the whole name of a source or folder.
_SETS = {
    "IDRiD": "idrid",
    "HYGD": "hygd|hillel.?yaffe",
    "HRF": "hrf",
    "ACRIMA": "acrima",
    "Drishti-GS": "drishti.?gs|(?<![^/])drishti(?![^/])",
}
FINDERS_SETS = ("IDRiD", "HYGD", "HRF", "ACRIMA")
CUP_SEGMENTERS_SETS = ("Drishti-GS", "IDRiD")


def public_set_of(photograph: Photograph, among: Collection[str]) -> str | None:
    """The first of those sets that the photograph's source, folders or file name."""
    names = "/".join([photograph.source, *photograph.file.parts[-3:]]).casefold()
    return next((name for name in among if re.search(f"(?<![a-z])({_SETS[name]})(?![a-z])", names)), None)


def warn_of_finders_data(study: Study, findings: Findings) -> None:
    if opening := _come_from(study, FINDERS_SETS, "disc finder"):
        findings.warn(
            f"{opening} Its results there, and the IoU of any segmenter tuned from it, are too optimistic. It never "
            "saw a glaucoma label.",
            kind=Kind.SEGMENTER_SAW_TEST,
        )


def warn_of_cup_segmenters_data(study: Study, findings: Findings) -> None:
    if opening := _come_from(study, CUP_SEGMENTERS_SETS, "cup segmenter"):
        findings.warn(
            f"{opening} Its ratios there are too good, so they give no AUROC and no comparison with a model or an "
            f"expert. {CROSS_VALIDATED}",
            kind=Kind.CUP_SEGMENTER_SAW_TEST,
        )


def _come_from(study: Study, among: Collection[str], network: str) -> str | None:
    """A sentence on how many of the study's photographs come from those sets, if any do."""
    used = {use.image_id for use in study.splits} or study.photographs
    sets = Counter(filter(None, (public_set_of(study.photographs[image_id], among) for image_id in used)))
    if not sets:
        return None
    names = some_of((f"{name} {count:,}" for name, count in sorted(sets.items())), len(among))
    photographs = counted(sets.total(), "photograph")
    return f"By their names, {photographs} come from sets that the built-in {network} learnt from ({names})."
