"""Warn where something other than the eye gives the label away."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.core.problems import Findings
from pipeline.core.vocabulary import CLASSIFICATION, CUP_RATIO_HEADING, GLAUCOMA, POOLED
from pipeline.stats.estimate import Estimate
from pipeline.stats.shortcuts import by_level, by_number
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study
from pipeline.tables.cells import MISSING_WORDS, as_number

LEAST_AUROC = 0.7
LEAST_LOWER_LIMIT = 0.55
# Columns that measure the disease in the photograph itself, which is what a model should learn.
_SIGN = re.compile(rf"{CUP_RATIO_HEADING}|rnfl|ddls|isnt|notch|(^|_)(rim|cup|cupping)(_|$)|disc_ha?emorrhage")


def warn_of_shortcuts(study: Study, findings: Findings) -> None:
    """Each cohort by every attribute; then the pooled training cohorts by what the cohorts alone did not show."""
    scopes = {cohort: [cohort] for cohort in study.cohorts(CLASSIFICATION)}
    if pooled := study.models(CLASSIFICATION).get(POOLED):
        scopes["the pooled cohorts"] = pooled
    told = set()
    for scope, cohorts in scopes.items():
        members = [member for member in study.members(CLASSIFICATION, cohorts) if member.label]
        for name, columns in _candidates(members):
            found = [
                each for cells in columns for each in _predictions(study, members, cells, numeric=name != "source")
            ]
            strong = [(each.value, each.n_images) for each in found if _is_strong(each)]
            if strong and (len(cohorts) == 1 or name not in told):
                told.add(name)
                area, size = max(strong)
                findings.warn(
                    f"In {scope}, {name} alone predicts the label (AUROC {area:.2f} on {size:,} photographs). "
                    "If that is not a sign of the disease itself, a high AUROC here proves little."
                )


def _candidates(members: Sequence[Photograph]) -> Iterator[tuple[str, list[list[str]]]]:
    yield "source", [[member.source for member in members]]
    yield "picture size", [[str(member.width) for member in members], [str(member.height) for member in members]]
    yield "view", [[member.view for member in members]]
    yield "eye", [[member.eye or "" for member in members]]
    for name in dict.fromkeys(name for member in members for name in member.attributes):
        if not _SIGN.search(name):
            yield name, [[member.attributes.get(name, "") for member in members]]


def _predictions(study: Study, members: Sequence[Photograph], cells: list[str], numeric: bool) -> Iterator[Estimate]:
    if len(set(cells)) < 2:
        return
    glaucoma = np.array([member.label == GLAUCOMA for member in members])
    patients = np.unique([study.groups[member.id] for member in members], return_inverse=True)[1]
    yield by_level(glaucoma, np.unique(cells, return_inverse=True)[1], patients)
    given = np.array([cell.casefold() not in MISSING_WORDS for cell in cells])
    numbers = np.array([as_number(cell) for cell in cells], float)[given]
    if numeric and not np.isnan(numbers).any():
        yield by_number(glaucoma[given], numbers, patients[given])


def _is_strong(estimate: Estimate) -> bool:
    return (estimate.value or 0) >= LEAST_AUROC and (estimate.ci_low or 0) >= LEAST_LOWER_LIMIT
