"""All of the screening tables."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial

import numpy as np

from pipeline.analysis.observations import Observations
from pipeline.analysis.screening.accuracy import metric_rows, outcome_rows
from pipeline.analysis.screening.gaps import screening_gaps
from pipeline.analysis.screening.screened import Screened, in_every_way
from pipeline.analysis.screening.subgroups import Levels, fairness_rows, ungradable_rows
from pipeline.analysis.screening.targets import with_targets
from pipeline.analysis.screening.verdicts import judge_goals
from pipeline.core.arrays import Row
from pipeline.core.problems import counted, some_of
from pipeline.core.screening_terms import MarkedBy, percent
from pipeline.core.vocabulary import CLASSIFICATION, TEST, Rule
from pipeline.core.warning_kinds import Kind
from pipeline.core.wording import threshold_text
from pipeline.store.tables import Tables, warnings


def measure_screening(observed: Observations, everything: Mapping[tuple[str, str], Screened], levels: Levels) -> Tables:
    def of_all(rows_of: Callable[..., Iterable[Row]], **given: object) -> Iterator[Row]:
        for screened in everything.values():
            yield from in_every_way(screened, partial(rows_of, screened, **given))

    prevalence = observed.screening.prevalence
    return Tables.joined(
        [
            Tables(
                screening=of_all(metric_rows, prevalence=prevalence),
                screening_outcomes=of_all(outcome_rows, prevalence=prevalence),
                screening_gaps=screening_gaps(observed, everything),
                fairness=of_all(fairness_rows, levels=levels),
                ungradable_rates=(row for screened in everything.values() for row in ungradable_rows(screened, levels)),
            ),
            with_targets(observed, everything, judge_goals(observed, everything)),
            *(
                warnings(*counting_notes(screened), kind=Kind.COUNTING_BY_PATIENT, cohort=screened.cohort)
                for screened in everything.values()
            ),
            warnings(*_one_sided(everything.values()), kind=Kind.DOUBTFUL_THRESHOLD),
            warnings(*_ungradable_elsewhere(observed, everything.values()), kind=Kind.UNGRADABLE),
        ]
    )


def counting_notes(screened: Screened) -> Iterator[str]:
    """Where the figures by patient needed more than the plain rule."""
    visits = screened.visits
    if visits.eyes_assumed:
        yield (
            f"Some patients of {screened.cohort} have more than two photographs that do not say which eye they show. "
            "By patient, any two of them stand for the two eyes. A column eye would make that exact."
        )
    if visits.equalised:
        weights = visits.weights * screened.patient_weights[visits.patients]
        with_glaucoma, without = (
            percent(np.average(visits.both_eyes[label], weights=weights[label]), 0)
            for label in (visits.glaucoma, ~visits.glaucoma)
        )
        yield (
            f"In {screened.cohort}, both eyes were photographed in {with_glaucoma} of patients with glaucoma and "
            f"{without} of the others. A second eye is a second chance to be referred, so by patient both groups are "
            "counted at the lower share."
        )


def _one_sided(everything: Iterable[Screened]) -> Iterator[str]:
    """Notes on models whose scores all lie on one side of the stated threshold. That may be a finding, or a threshold
    on another scale.
    """
    found: dict[tuple[float, str], list[str]] = {}
    for screened in (
        candidate for candidate in everything if candidate.rule == Rule.STATED and candidate.threshold is not None
    ):
        if screened.design is None and len(calls := set(screened.called[~screened.ungradable].tolist())) == 1:
            side = "at or above" if calls.pop() else "below"
            found.setdefault((screened.threshold or 0, side), []).append(f"{screened.model} on {screened.cohort}")
    for (threshold, side), places in found.items():
        yield f"Every score of {some_of(places)} lies {side} the stated threshold of {threshold_text(threshold)}."


def _ungradable_elsewhere(observed: Observations, everything: Collection[Screened]) -> Iterator[str]:
    """Only the screening results refer ungradable photographs."""
    tested = observed.photographs(CLASSIFICATION).loc[lambda rows: rows["split"] == TEST, "image_id"]
    refusals = observed.frame("refusals")
    for model, refused in refusals[refusals["image_id"].isin(tested)].groupby("model", sort=False).size().items():
        yield (
            f"{model} refused {counted(refused, 'test photograph')} as ungradable. The primary analysis, by "
            "patient, refers them. They have no score, so the AUROC and other figures by score are of the rest."
        )
    scored = (
        screened.image_rows[screened.marked[MarkedBy.MANIFEST] & ~np.isnan(screened.scores)] for screened in everything
    )
    if marked := len({row for rows in scored for row in rows.tolist()}):
        yield (
            f"The data mark {counted(marked, 'scored test photograph')} as ungradable. The primary analysis, by "
            "patient, refers them. In the AUROC and other figures by score, they count at their scores."
        )
