"""Each model against the goals that were set beforehand."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from pipeline.analysis.comparisons import MOST_MODELS_IN_PAIRS
from pipeline.analysis.observations import Observations
from pipeline.analysis.screening.screened import NO_THRESHOLD, Screened, in_every_way, referrals_of
from pipeline.core.arrays import Flags, Row
from pipeline.core.problems import counted, some_of
from pipeline.core.screening_terms import Goal, Handling, Unit
from pipeline.core.vocabulary import CLASSIFICATION, GRADE_CALLS, MAJORITY, THRESHOLD_METRICS
from pipeline.stats.agreement import majority
from pipeline.stats.goals import Contrast, alone, independent, judge, paired
from pipeline.stats.screening import Referrals
from pipeline.store.tables import Tables, warnings

Everything = Mapping[tuple[str, str], Screened]


@dataclass(frozen=True)
class Caller:
    """A reader or another model, on a cohort's test photographs."""

    goal: Goal
    name: str
    seen: Flags
    called: Flags
    ungradable: Flags
    truth: Flags
    note: str = ""


def judge_goals(observed: Observations, everything: Everything) -> Tables:
    settings = observed.screening
    rows: list[Row] = []
    unjudged = []
    readers = _readers(observed, everything) if settings.margin else {}
    for screened in everything.values():
        goals = list(_minimums(observed, screened))
        if settings.margin:
            for caller in (*readers.get(screened.cohort, ()), *_other_models(observed, screened, everything)):
                if _is_asked(observed, f"{caller.goal}:{caller.name}"):
                    ungradable = bool((screened.ungradable | caller.ungradable).any())
                    goals += in_every_way(screened, ungradable, partial(_against, screened, caller, settings.margin))
            goals += _against_own_cohorts(observed, screened, everything, settings.margin)
        if screened.threshold is None:
            unjudged += [screened.model] * bool(goals)
        else:
            rows += goals
    notes = [f"No goal is judged for {some_of(dict.fromkeys(unjudged))}: {NO_THRESHOLD}."] * bool(unjudged)
    return Tables(verdicts=rows) + warnings(*notes, *_unused(observed, rows))


def _is_asked(observed: Observations, comparator: str) -> bool:
    return comparator in observed.screening.against or not observed.screening.against


def _unused(observed: Observations, rows: list[Row]) -> Iterator[str]:
    used = {name for row in rows for name in (row["goal"], f"{row['goal']}:{row['comparator']}")}
    if observed.screening.margin and not observed.screening.against and used.isdisjoint(list(Goal)[1:]):
        yield "The margin is not used: there is no reader, no other model, and no own cohort to compare with."
    if unused := [name for name in observed.screening.against if name not in used]:
        yield (
            f"Nothing could be compared with {some_of(unused)}. A reader or a model must share test photographs with "
            "another model, and a model must be tested both on its own cohort and on another. Where the readers' "
            "majority is the label, it is no comparator."
        )


def _row(goal: Goal, comparator: str | None, metric: str, bound: float, found: Contrast | str, size: int) -> Row:
    about = {"goal": goal.value, "comparator": comparator, "metric": metric, "bound": bound, "n_patients": size}
    return about | vars(judge(found, bound, size))


def _minimums(observed: Observations, screened: Screened) -> Iterator[Row]:
    least = {metric: getattr(observed.screening, f"min_{metric}") for metric in THRESHOLD_METRICS}

    def rows(unit: Unit, handling: Handling) -> Iterator[Row]:
        referrals = screened.referrals(unit, handling)
        for metric, bound in least.items():
            if bound is not None:
                rate = getattr(referrals, metric)
                row = _row(Goal.MINIMUM, None, metric, bound, alone(rate), int(screened.patients.max()) + 1)
                yield {**row, "model_value": rate.estimate.value}

    return in_every_way(screened, bool(screened.ungradable.any()), rows) if any(least.values()) else iter(())


def _against(screened: Screened, caller: Caller, margin: float, unit: Unit, handling: Handling) -> Iterator[Row]:
    """On the same photographs: where ungradable ones are left out, so is any that either could not grade."""
    kept = caller.seen & (~(screened.ungradable | caller.ungradable) | (handling == Handling.REFERRED))
    ours, theirs = (
        referrals_of(caller.truth & caller.seen, each.called | each.ungradable, screened.patients, kept, unit)
        for each in (screened, caller)
    )
    size = len(np.unique(screened.patients[caller.seen]))
    for metric, among in zip(THRESHOLD_METRICS, (ours.glaucoma, ~ours.glaucoma), strict=True):
        row = _row(caller.goal, caller.name, metric, -margin, paired(ours, theirs, among), size)
        yield {**row, **_values(metric, ours, theirs), "method": row["method"] + caller.note}


def _against_own_cohorts(
    observed: Observations, screened: Screened, everything: Everything, margin: float
) -> Iterator[Row]:
    own_cohorts = observed.trained_on(CLASSIFICATION)[screened.model]
    if screened.cohort in own_cohorts or not _is_asked(observed, Goal.OWN_COHORT):
        return
    for own in (everything[key] for cohort in own_cohorts if (key := (screened.model, cohort)) in everything):
        shared = bool(np.isin(screened.patient_codes, own.patient_codes).any())
        ungradable = bool(screened.ungradable.any() or own.ungradable.any())
        yield from in_every_way(screened, ungradable, partial(_against_cohort, screened, own, shared, margin))


def _against_cohort(
    screened: Screened, own: Screened, shared: bool, margin: float, unit: Unit, handling: Handling
) -> Iterator[Row]:
    ours, theirs = (each.referrals(unit, handling) for each in (screened, own))
    for metric in THRESHOLD_METRICS:
        contrast = independent(getattr(ours, metric), getattr(theirs, metric))
        if shared:
            contrast = "the two test sets share patients, so they are not independent"
        row = _row(Goal.OWN_COHORT, own.cohort, metric, -margin, contrast, int(screened.patients.max()) + 1)
        yield {**row, **_values(metric, ours, theirs), "verdict": None if shared else row["verdict"]}


def _values(metric: str, ours: Referrals, theirs: Referrals) -> Row:
    model, comparator = (getattr(each, metric).estimate.value for each in (ours, theirs))
    return {"model_value": model, "comparator_value": comparator}


def _other_models(observed: Observations, screened: Screened, everything: Everything) -> Iterator[Caller]:
    """Unless some are named: a remedied model's parent, or else the pairs of `comparisons`."""
    names = list(observed.trained_on(CLASSIFICATION))
    if not observed.screening.against:
        names = [name for name in names if name not in observed.parents]
        names = names[:1] if len(names) > MOST_MODELS_IN_PAIRS else names
        names = [observed.parents[screened.model]] if screened.model in observed.parents else names
    for other in (everything.get((name, screened.cohort)) for name in names if name != screened.model):
        if other and other.threshold is not None and _is_asked(observed, f"{Goal.MODEL}:{other.model}"):
            seen = np.ones(len(other.scores), bool)
            yield Caller(Goal.MODEL, other.model, seen, other.called, other.ungradable, other.glaucoma)


def _readers(observed: Observations, everything: Everything) -> dict[str, list[Caller]]:
    """By cohort."""
    all_grades = observed.frame("readings").pivot(index="image_id", columns="reader", values="grade")
    from_readers = {row["cohort"] for row in observed.rows("cohorts") if row["labels_from_readers"]}
    ids, one_of_each = observed.frame("images")["image_id"], {each.cohort: each for each in everything.values()}
    return {
        cohort: list(_graders(grades, screened.glaucoma, cohort in from_readers))
        for cohort, screened in (one_of_each.items() if len(all_grades) else ())
        if not (grades := all_grades.reindex(ids.iloc[screened.image_rows]).dropna(axis="columns", how="all")).empty
    }


def _graders(grades: pd.DataFrame, labels: Flags, from_readers: bool) -> Iterator[Caller]:
    """A grade of nongradable or anomalous makes a photograph ungradable for that reader.

    Ties are left out: were they referred, the majority of two readers would be less specific than either.
    """
    calls, graded = grades.map(GRADE_CALLS.get).to_numpy(float), grades.notna().to_numpy()
    for column, name in enumerate(grades):
        own, seen = calls[:, column], graded[:, column]
        reader = Caller(Goal.READER, name, seen, own == 1, seen & np.isnan(own), labels)
        if from_readers and calls.shape[1] > 1:
            others, _ = majority(np.delete(calls, column, axis=1))
            note = "; against the other readers' majority, since this reader helped to make the labels"
            yield replace(reader, seen=seen & ~np.isnan(others), truth=others == 1, note=note)
        else:
            yield replace(reader, note="; this reader made the labels, which flatters the reader" * from_readers)
    if calls.shape[1] > 1 and not from_readers:
        verdict, tied = majority(calls)
        seen, note = graded.any(axis=1) & ~tied, f"; without {counted(int(tied.sum()), 'photograph')} with a tied vote"
        yield Caller(Goal.READER, MAJORITY, seen, verdict == 1, seen & np.isnan(verdict), labels, note * any(tied))
