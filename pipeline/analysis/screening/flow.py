"""What became of every photograph that a cohort lists for classification."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.analysis.observations import Observations
from pipeline.analysis.screening.screened import Screened
from pipeline.core.arrays import Flags
from pipeline.core.screening_terms import MarkedBy
from pipeline.core.vocabulary import CLASSIFICATION, GLAUCOMA, TEST, TRAIN, VALIDATION

_MARKS = {
    MarkedBy.MANIFEST: "Marked ungradable in the data",
    MarkedBy.MODEL: "Refused by the model",
}
LISTED, ANALYSED, GRADED = "Listed in the data", "Analysed as the test set", "Gradable"


@dataclass(frozen=True)
class Box:
    """A box's photographs are those of the boxes that name it as their `parent`. Patients can be in several."""

    name: str
    parent: str | None
    goes_on: bool  # to the next stage
    photographs: int
    glaucoma: int
    patients: int


def flow_of(observed: Observations, screened: Screened) -> list[Box]:
    """Empty side branches are left out."""
    return [box for box in _boxes(observed, screened) if box.photographs or box.goes_on]


def _boxes(observed: Observations, screened: Screened) -> Iterator[Box]:
    images = observed.frame("images")[["image_id", "label", "patient_group"]]
    usable, excluded = (
        rows[(rows["task"] == CLASSIFICATION) & (rows["cohort"] == screened.cohort)].merge(images, on="image_id")
        for rows in map(observed.frame, ("splits", "left_out"))
    )

    def of_rows(name: str, parent: str | None, rows: pd.DataFrame, goes_on: bool = False) -> Box:
        ill = int((rows["label"] == GLAUCOMA).sum())
        return Box(name, parent, goes_on, len(rows), ill, int(rows["patient_group"].nunique()))

    def of_screened(name: str, parent: str, among: Flags, goes_on: bool = False) -> Box:
        ill = int(screened.glaucoma[among].sum())
        return Box(name, parent, goes_on, int(among.sum()), ill, len(np.unique(screened.patients[among])))

    yield of_rows(LISTED, None, pd.concat([usable, excluded]), True)
    yield from (of_rows(f"Excluded, with {reason}", LISTED, rows) for reason, rows in excluded.groupby("reason"))
    for split, name in ((TRAIN, "In the training set"), (VALIDATION, "In the validation set")):
        yield of_rows(name, LISTED, usable[usable["split"] == split])
    tested = usable[usable["split"] == TEST]
    seen = observed.frame("seen_in_training")
    seen = tested["image_id"].isin(
        seen["image_id"][(seen["task"] == CLASSIFICATION) & (seen["model"] == screened.model)]
    )
    yield of_rows("Excluded, with a patient seen in training", LISTED, tested[seen])
    tested = tested[~seen]
    yield of_rows("Excluded, with no label", LISTED, tested[tested["label"].isna()])
    yield of_screened(ANALYSED, LISTED, np.ones(len(screened.scores), bool), True)
    yield from (of_screened(_MARKS[marker], ANALYSED, marked) for marker, marked in screened.marked.items())
    yield of_screened(GRADED, ANALYSED, ~screened.ungradable, True)
    if screened.threshold is not None:
        yield of_screened("At or above the threshold", GRADED, ~screened.ungradable & screened.called, True)
        yield of_screened("Below the threshold", GRADED, ~screened.ungradable & ~screened.called, True)
