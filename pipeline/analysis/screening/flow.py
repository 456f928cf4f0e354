"""What became of every photograph that a cohort lists for classification."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd

from pipeline.analysis.observations import Observations
from pipeline.analysis.screening.screened import Screened
from pipeline.core.screening_terms import MarkedBy
from pipeline.core.vocabulary import CLASSIFICATION, GLAUCOMA, TEST, TRAIN, VALIDATION, was_not_drawn

_MARKS = {
    MarkedBy.MANIFEST: "Marked ungradable in the data",
    MarkedBy.MODEL: "Refused by the model",
}
LISTED, ANALYSED = "Listed in the data", "Analysed as the test set"
FIRST_PHASE, SECOND_PHASE = "Phase one: scored", "Phase two: drawn for grading"

# A box's name, and which photographs it takes out. A stage takes out none.
_Step = tuple[str, pd.Series | None]


class BoxKind(StrEnum):
    STAGE = "stage"
    EXCLUSION = "exclusion"
    RESULT = "result"


@dataclass(frozen=True)
class Box:
    """Each count of a stage is that of the stage before, less its exclusions. The results divide the last stage."""

    name: str
    parent: str | None  # the stage before
    kind: BoxKind
    photographs: int
    labelled: int  # photographs
    glaucoma: int  # photographs
    patients: int | None  # of an exclusion: those left with no photograph. A result has none: two eyes can differ.


def flow_of(observed: Observations, screened: Screened) -> list[Box]:
    """Exclusions that take out no photograph have no box."""
    remaining = listed = _listed(observed, screened.cohort)
    boxes, stage = [], None
    for name, excluded in _steps(observed, screened, listed):
        patients = remaining["patient_group"].nunique()
        if excluded is None:
            boxes.append(_box(name, stage, BoxKind.STAGE, remaining, patients))
            stage = name
        elif (leaving := excluded.loc[remaining.index]).any():
            left, remaining = remaining[leaving], remaining[~leaving]
            boxes.append(_box(name, stage, BoxKind.EXCLUSION, left, patients - remaining["patient_group"].nunique()))
    return [*boxes, *_results(screened)]


def _listed(observed: Observations, cohort: str) -> pd.DataFrame:
    """A photograph has either a `split`, or the `reason` why it was left out."""
    rows = pd.concat([observed.frame("splits"), observed.frame("left_out")])
    rows = rows[(rows["task"] == CLASSIFICATION) & (rows["cohort"] == cohort)]
    images = observed.frame("images")[["image_id", "label", "patient_group", "sampling_probability"]]
    return rows.merge(images, on="image_id")


def _steps(observed: Observations, screened: Screened, listed: pd.DataFrame) -> Iterator[_Step]:
    is_sampled = observed.sampling.is_sampled(screened.cohort)
    unlabelled = listed["label"].isna()
    graded_without_label = is_sampled & listed["reason"].notna() & listed["sampling_probability"].notna() & unlabelled
    seen = observed.frame("seen_in_training")
    seen = seen[(seen["task"] == CLASSIFICATION) & (seen["model"] == screened.model)]
    seen_in_training = (listed["split"] == TEST) & listed["image_id"].isin(seen["image_id"])
    yield LISTED, None
    yield from _by_reason(listed["reason"].mask(graded_without_label))
    yield "In the training set", listed["split"] == TRAIN
    yield "In the validation set", listed["split"] == VALIDATION
    yield "Patient seen in training", seen_in_training
    if not is_sampled:
        yield "Excluded, with no label", unlabelled
    else:
        if not observed.sampling.lists_only_the_drawn(screened.cohort):
            scored = listed[(listed["split"] == TEST) & ~seen_in_training | graded_without_label]
            yield FIRST_PHASE, None
            yield "Not drawn for grading", ~listed["image_id"].isin(_drawn(observed, screened.cohort, scored))
        yield SECOND_PHASE, None
        yield from _by_reason(listed["reason"].where(graded_without_label))
        yield "Drawn, with no label so far", unlabelled
    yield ANALYSED, None


def _drawn(observed: Observations, cohort: str, scored: pd.DataFrame) -> pd.Series:
    """The ids of the photographs that were drawn for grading."""
    has_probability = scored["sampling_probability"].notna()
    strata = observed.sampling.strata.loc[lambda rows: (rows["cohort"] == cohort) & (rows["split"] == TEST)]
    # Some tables give a probability to every patient, drawn or not. Only a grade then shows who was drawn.
    marks_the_drawn = scored.loc[has_probability, "patient_group"].nunique() <= strata["n_drawn"].sum()
    graded = scored.loc[scored["label"].notna() | scored["reason"].notna(), "patient_group"]
    return scored.loc[scored["patient_group"].isin(graded) | (has_probability & marks_the_drawn), "image_id"]


def _by_reason(reasons: pd.Series) -> Iterator[_Step]:
    for reason in sorted(reasons.dropna().unique()):
        why = "not drawn for the random sample" if was_not_drawn(reason) else f"with {reason}"
        yield f"Excluded, {why}", reasons == reason


def _results(screened: Screened) -> Iterator[Box]:
    """Ungradable photographs are a result and no exclusion, since the primary analysis refers them."""
    gradable, results = ~screened.ungradable, {}
    if screened.threshold is not None:
        results["At or above the threshold"] = gradable & screened.called
        results["Below the threshold"] = gradable & ~screened.called
    elif screened.ungradable.any():
        results["Gradable"] = gradable
    results |= {_MARKS[marker]: marked for marker, marked in screened.marked.items() if marked.any()}
    for name, among in results.items():
        photographs = int(among.sum())
        yield Box(name, ANALYSED, BoxKind.RESULT, photographs, photographs, int(screened.glaucoma[among].sum()), None)


def _box(name: str, parent: str | None, kind: BoxKind, rows: pd.DataFrame, patients: int) -> Box:
    glaucoma = int((rows["label"] == GLAUCOMA).sum())
    return Box(name, parent, kind, len(rows), int(rows["label"].count()), glaucoma, int(patients))
