"""All of the screening tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from pipeline.analysis.observations import Observations
from pipeline.analysis.screening.accuracy import metric_rows, outcome_rows
from pipeline.analysis.screening.screened import Screened, in_every_way
from pipeline.analysis.screening.subgroups import Levels, fairness_rows, ungradable_rows
from pipeline.analysis.screening.verdicts import judge_goals
from pipeline.core.arrays import Row
from pipeline.core.problems import some_of
from pipeline.core.screening_terms import STATED
from pipeline.core.wording import threshold_text
from pipeline.store.tables import Tables, warnings


def measure_screening(observed: Observations, everything: Mapping[tuple[str, str], Screened], levels: Levels) -> Tables:
    def of_all(rows_of: Callable[..., Iterable[Row]], **given: object) -> Iterator[Row]:
        for screened in everything.values():
            yield from in_every_way(screened, bool(screened.ungradable.any()), partial(rows_of, screened, **given))

    prevalence = observed.screening.prevalence
    return Tables.joined(
        [
            Tables(
                screening=of_all(metric_rows, prevalence=prevalence),
                screening_outcomes=of_all(outcome_rows, prevalence=prevalence),
                fairness=of_all(fairness_rows, levels=levels),
                ungradable_rates=(row for each in everything.values() for row in ungradable_rows(each, levels)),
            ),
            judge_goals(observed, everything),
            warnings(*_one_sided(everything.values())),
        ]
    )


def _one_sided(everything: Iterable[Screened]) -> Iterator[str]:
    """That may be a finding, or a threshold on another scale."""
    found: dict[tuple[float, str], list[str]] = {}
    for each in (each for each in everything if each.rule == STATED and each.threshold is not None):
        if len(calls := set(each.called[~each.ungradable].tolist())) == 1:
            side = "at or above" if calls.pop() else "below"
            found.setdefault((each.threshold or 0, side), []).append(f"{each.model} on {each.cohort}")
    for (threshold, side), places in found.items():
        yield f"Every score of {some_of(places)} lies {side} the stated threshold of {threshold_text(threshold)}."
