"""All of the screening tables."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial

import numpy as np

from pipeline.analysis.observations import Observations
from pipeline.analysis.screening.accuracy import metric_rows, outcome_rows
from pipeline.analysis.screening.screened import Screened, in_every_way
from pipeline.analysis.screening.subgroups import Levels, fairness_rows, ungradable_rows
from pipeline.analysis.screening.verdicts import judge_goals
from pipeline.core.arrays import Row
from pipeline.core.problems import counted, some_of
from pipeline.core.screening_terms import MarkedBy
from pipeline.core.vocabulary import CLASSIFICATION, TEST, Rule
from pipeline.core.wording import threshold_text
from pipeline.store.tables import Tables, warnings


def measure_screening(observed: Observations, everything: Mapping[tuple[str, str], Screened], levels: Levels) -> Tables:
    def of_all(rows_of: Callable[..., Iterable[Row]], **given: object) -> Iterator[Row]:
        for screened in everything.values():
            yield from in_every_way(screened, bool(screened.ungradable.any()), partial(rows_of, screened, **given))

    prevalence = observed.screening.prevalence
    found = Tables.joined(
        [
            Tables(
                screening=of_all(metric_rows, prevalence=prevalence),
                screening_outcomes=of_all(outcome_rows, prevalence=prevalence),
                fairness=of_all(fairness_rows, levels=levels),
                ungradable_rates=(row for each in everything.values() for row in ungradable_rows(each, levels)),
            ),
            judge_goals(observed, everything),
            warnings(*_one_sided(everything.values()), *_ungradable_elsewhere(observed, everything.values())),
        ]
    )
    return found.without("warnings") + Tables(warnings=({**row, "of_screening": True} for row in found["warnings"]))


def _one_sided(everything: Iterable[Screened]) -> Iterator[str]:
    """That may be a finding, or a threshold on another scale."""
    found: dict[tuple[float, str], list[str]] = {}
    for each in (each for each in everything if each.rule == Rule.STATED and each.threshold is not None):
        if len(calls := set(each.called[~each.ungradable].tolist())) == 1:
            side = "at or above" if calls.pop() else "below"
            found.setdefault((each.threshold or 0, side), []).append(f"{each.model} on {each.cohort}")
    for (threshold, side), places in found.items():
        yield f"Every score of {some_of(places)} lies {side} the stated threshold of {threshold_text(threshold)}."


def _ungradable_elsewhere(observed: Observations, everything: Collection[Screened]) -> Iterator[str]:
    """Only the screening results refer ungradable photographs."""
    tested = observed.photographs(CLASSIFICATION).loc[lambda rows: rows["split"] == TEST, "image_id"]
    refusals = observed.frame("refusals")
    for model, refused in refusals[refusals["image_id"].isin(tested)].groupby("model", sort=False).size().items():
        yield (
            f"{model} refused {counted(refused, 'test photograph')} as ungradable. Its AUROC and other metrics leave "
            "them out, which can make them too optimistic; the screening results count them."
        )
    scored = (each.image_rows[each.marked[MarkedBy.MANIFEST] & ~np.isnan(each.scores)] for each in everything)
    if marked := len({row for rows in scored for row in rows.tolist()}):
        yield (
            f"The data mark {counted(marked, 'scored test photograph')} as ungradable. Only the screening results "
            "refer them or leave them out; in the AUROC and other metrics they count at their scores."
        )
