"""Warn where something other than the eye gives the label away."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pipeline.core.arrays import Flags, Integers
from pipeline.core.problems import Findings
from pipeline.core.vocabulary import CLASSIFICATION, CUP_RATIO_HEADING, GLAUCOMA, POOLED
from pipeline.core.warning_kinds import Kind
from pipeline.stats.auroc import auroc
from pipeline.stats.shortcuts import area_under_roc, scores_by_level, scores_by_number
from pipeline.study.photographs import Photograph
from pipeline.study.study import Study
from pipeline.tables.cells import MISSING_WORDS, as_number

LEAST_AUROC = 0.7
LEAST_LOWER_LIMIT = 0.55
# Columns that measure the disease in the photograph itself, which is what a model should learn.
_SIGN = re.compile(rf"{CUP_RATIO_HEADING}|rnfl|ddls|isnt|notch|(^|_)(rim|cup|cupping)(_|$)|disc_ha?emorrhage")
# Columns of a score table that hold more of a model's output, which is meant to predict the label.
_OUTPUT = re.compile(
    r"pred|prob|logit|score|softmax|sigmoid|confidence|output|argmax|decision|y_?hat|(^|_)(p|ai|model|top_?1)(_|$)"
)


def warn_of_shortcuts(study: Study, findings: Findings) -> None:
    """Try each cohort by every attribute, then the pooled training cohorts by those that no cohort alone showed."""
    scopes = {cohort: [cohort] for cohort in study.cohorts(CLASSIFICATION)}
    if pooled := study.models(CLASSIFICATION).get(POOLED):
        scopes["the pooled cohorts"] = pooled
    reported = set()
    for scope, cohorts in scopes.items():
        members = [member for member in study.members(CLASSIFICATION, cohorts) if member.label]
        glaucoma = np.array([member.label == GLAUCOMA for member in members])
        patients = np.unique([study.groups[member.id] for member in members], return_inverse=True)[1]
        for name, columns in _candidates(members):
            if (study.scores and _OUTPUT.search(name)) or (len(cohorts) > 1 and name in reported):
                continue
            strong = [found for cells in columns for found in _strong(glaucoma, patients, cells, name != "source")]
            if strong:
                reported.add(name)
                area, size = max(strong)
                findings.warn(
                    f"In {scope}, {name} alone predicts the label (AUROC {area:.2f} on {size:,} photographs). "
                    "If that is not a sign of the disease itself, a high AUROC here proves little.",
                    kind=Kind.SHORTCUT,
                    cohort=scope if len(cohorts) == 1 else None,
                )


def _candidates(members: Sequence[Photograph]) -> Iterator[tuple[str, list[list[str]]]]:
    yield "source", [[member.source for member in members]]
    yield "picture size", [[str(member.width) for member in members], [str(member.height) for member in members]]
    yield "view", [[member.view for member in members]]
    yield "eye", [[member.eye or "" for member in members]]
    for name in dict.fromkeys(name for member in members for name in member.attributes):
        if not _SIGN.search(name):
            yield name, [[member.attributes.get(name, "") for member in members]]


def _strong(glaucoma: Flags, patients: Integers, cells: list[str], numeric: bool) -> Iterator[tuple[float, int]]:
    """The AUROC and its count of photographs, where the cells predict the label as levels or as numbers."""
    if len(set(cells)) < 2:
        return
    levels, values = pd.factorize(np.array(cells, object))
    predictions = [(np.ones(len(cells), bool), scores_by_level(glaucoma, levels, patients))]
    given = np.array([value.casefold() not in MISSING_WORDS for value in values])[levels]
    numbers = np.array([as_number(value) for value in values], float)[levels][given]
    if numeric and not np.isnan(numbers).any():
        predictions.append((given, scores_by_number(glaucoma[given], numbers)))
    for used, scores in predictions:
        if (area := area_under_roc(glaucoma[used], scores)) < LEAST_AUROC:
            continue
        if (auroc(glaucoma[used], scores, patients[used]).ci_low or 0) >= LEAST_LOWER_LIMIT:
            yield area, len(scores)
