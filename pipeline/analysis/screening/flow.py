"""What became of every photograph that a cohort lists for classification."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.analysis.observations import Observations
from pipeline.analysis.screening.screened import Screened
from pipeline.core.arrays import Flags
from pipeline.core.screening_terms import MarkedBy
from pipeline.core.vocabulary import CLASSIFICATION, GLAUCOMA, TEST, TRAIN, VALIDATION, was_not_drawn

_MARKS = {
    MarkedBy.MANIFEST: "Marked ungradable in the data",
    MarkedBy.MODEL: "Refused by the model",
}
LISTED, ANALYSED, GRADED = "Listed in the data", "Analysed as the test set", "Gradable"
FIRST_PHASE, SECOND_PHASE = "Phase one: scored", "Phase two: drawn for grading"


@dataclass(frozen=True)
class Box:
    """A box's photographs are those of the boxes that name it as their `parent`. Patients can be in several."""

    name: str
    parent: str | None
    goes_on: bool  # to the next stage
    photographs: int
    glaucoma: int
    patients: int
    labelled: int  # photographs


def flow_of(observed: Observations, screened: Screened) -> list[Box]:
    """Empty side branches are left out."""
    return [box for box in _boxes(observed, screened) if box.photographs or box.goes_on]


def _boxes(observed: Observations, screened: Screened) -> Iterator[Box]:
    images = observed.frame("images")[["image_id", "label", "patient_group", "sampling_probability"]]
    usable, excluded = (
        rows[(rows["task"] == CLASSIFICATION) & (rows["cohort"] == screened.cohort)].merge(images, on="image_id")
        for rows in map(observed.frame, ("splits", "left_out"))
    )

    def of_screened(name: str, parent: str, among: Flags, goes_on: bool = False) -> Box:
        ill = int(screened.glaucoma[among].sum())
        return Box(
            name, parent, goes_on, int(among.sum()), ill, len(np.unique(screened.patients[among])), int(among.sum())
        )

    yield _box(LISTED, None, pd.concat([usable, excluded]), True)
    is_sampled = observed.sampling.is_sampled(screened.cohort)
    after_grading = is_sampled & excluded["sampling_probability"].notna() & excluded["label"].isna()
    yield from _exclusions(excluded[~after_grading], LISTED)
    for split, name in ((TRAIN, "In the training set"), (VALIDATION, "In the validation set")):
        yield _box(name, LISTED, usable[usable["split"] == split])
    tested = usable[usable["split"] == TEST]
    seen = observed.frame("seen_in_training")
    seen = tested["image_id"].isin(
        seen["image_id"][(seen["task"] == CLASSIFICATION) & (seen["model"] == screened.model)]
    )
    yield _box("Patient seen in training", LISTED, tested[seen])
    tested = tested[~seen]
    if is_sampled:
        yield from _phases(observed, screened.cohort, tested, excluded[after_grading])
    else:
        yield _box("Excluded, with no label", LISTED, tested[tested["label"].isna()])
    yield of_screened(ANALYSED, SECOND_PHASE if is_sampled else LISTED, np.ones(len(screened.scores), bool), True)
    yield from (of_screened(_MARKS[marker], ANALYSED, marked) for marker, marked in screened.marked.items())
    yield of_screened(GRADED, ANALYSED, ~screened.ungradable, True)
    if screened.threshold is not None:
        yield of_screened("At or above the threshold", GRADED, ~screened.ungradable & screened.called, True)
        yield of_screened("Below the threshold", GRADED, ~screened.ungradable & ~screened.called, True)


def _phases(observed: Observations, cohort: str, tested: pd.DataFrame, excluded: pd.DataFrame) -> Iterator[Box]:
    """`excluded` were graded, and their grades gave no label."""
    scored = pd.concat([tested, excluded], ignore_index=True)
    has_probability = scored["sampling_probability"].notna()
    strata = observed.sampling.strata.loc[lambda rows: (rows["cohort"] == cohort) & (rows["split"] == TEST)]
    # Some tables give a probability to every patient, drawn or not. Only a label then shows who was drawn.
    marks_the_drawn = scored.loc[has_probability, "patient_group"].nunique() <= strata["n_drawn"].sum()
    graded = pd.concat([tested.dropna(subset="label"), excluded])["patient_group"]
    drawn = scored["patient_group"].isin(graded) | (has_probability & marks_the_drawn)
    if observed.sampling.lists_only_the_drawn(cohort):
        yield _box(SECOND_PHASE, LISTED, scored, True)
        drawn[:] = True
    else:
        yield _box(FIRST_PHASE, LISTED, scored, True)
        yield _box("Not drawn for grading", FIRST_PHASE, scored[~drawn])
        yield _box(SECOND_PHASE, FIRST_PHASE, scored[drawn], True)
    yield from _exclusions(excluded, SECOND_PHASE)
    ungraded = drawn & scored["label"].isna() & ~scored["image_id"].isin(excluded["image_id"])
    yield _box("Drawn, with no label so far", SECOND_PHASE, scored[ungraded])


def _exclusions(excluded: pd.DataFrame, parent: str) -> Iterator[Box]:
    for reason, rows in excluded.groupby("reason"):
        why = "not drawn for the random sample" if was_not_drawn(reason) else f"with {reason}"
        yield _box(f"Excluded, {why}", parent, rows)


def _box(name: str, parent: str | None, rows: pd.DataFrame, goes_on: bool = False) -> Box:
    glaucoma, patients = int((rows["label"] == GLAUCOMA).sum()), int(rows["patient_group"].nunique())
    return Box(name, parent, goes_on, len(rows), glaucoma, patients, int(rows["label"].count()))
