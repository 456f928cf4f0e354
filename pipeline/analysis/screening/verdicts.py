"""Each model against the user's goals."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from pipeline.analysis.comparisons import MOST_MODELS_IN_PAIRS
from pipeline.analysis.observations import Observations
from pipeline.analysis.screening.gaps import Everything, rates_on_both, training_cohorts
from pipeline.analysis.screening.screened import NO_THRESHOLD, Screened, handlings_of, in_every_way
from pipeline.core.arrays import Flags, Row
from pipeline.core.problems import counted, some_of
from pipeline.core.screening_terms import Goal, Handling, Unit
from pipeline.core.vocabulary import ANOMALOUS, CLASSIFICATION, GRADE_CALLS, MAJORITY, THRESHOLD_METRICS
from pipeline.core.warning_kinds import Kind
from pipeline.stats.agreement import majority
from pipeline.stats.design import (
    as_read,
)
from pipeline.stats.goals import Contrast, alone, between_cohorts, judge, paired
from pipeline.stats.shares import Share
from pipeline.store.tables import Tables, warnings


@dataclass(frozen=True)
class Comparator:
    """A reader or another model, on a cohort's test photographs."""

    goal: Goal
    name: str
    seen: Flags
    called: Flags
    ungradable: Flags
    anomalous: Flags
    truth: Flags
    note: str = ""


def judge_goals(observed: Observations, everything: Everything) -> Tables:
    settings = observed.screening
    rows: list[Row] = []
    unjudged = []
    grades = observed.frame("readings").pivot(index="image_id", columns="reader", values="grade")
    for screened in everything.values():
        goals = list(minimum_rows(observed, screened))
        if settings.margin:
            for comparator in (*_readers(observed, grades, screened), *_other_models(observed, screened, everything)):
                if _is_asked(observed, f"{comparator.goal}:{comparator.name}"):
                    goals += _against_comparator(screened, comparator, settings.margin)
            goals += _against_own_cohorts(observed, screened, everything, settings.margin)
        if screened.threshold is not None:
            rows += _with_other_handling(goals)
        elif goals:
            unjudged.append(screened.model)
    notes = [f"No goal is judged for {some_of(dict.fromkeys(unjudged))}: {NO_THRESHOLD}."] if unjudged else []
    return Tables(verdicts=rows) + warnings(*notes, *_unused(observed, rows), kind=Kind.GOAL_NOT_JUDGED)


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
    details = {"goal": goal.value, "comparator": comparator, "metric": metric, "bound": bound, "n_patients": size}
    return details | vars(judge(found, bound, size))


def minimum_rows(observed: Observations, screened: Screened) -> Iterator[Row]:
    """The verdicts on the least sensitivity and specificity that the user stated."""
    least = {metric: getattr(observed.screening, f"min_{metric}") for metric in THRESHOLD_METRICS}

    def rows(unit: Unit, handling: Handling) -> Iterator[Row]:
        referrals = screened.referrals(unit, handling)
        for metric, bound in least.items():
            if bound is not None:
                rate = getattr(referrals, metric)
                row = _row(Goal.MINIMUM, None, metric, bound, alone(rate), int(screened.patients.max()) + 1)
                yield {**row, "model_value": rate.estimate.value}

    return in_every_way(screened, rows) if any(least.values()) else iter(())


def _against_comparator(screened: Screened, comparator: Comparator, margin: float) -> list[Row]:
    """Photographs that a reader graded anomalous are left out. A verdict that would differ with them says so."""
    rows = _paired_rows(screened, comparator, comparator.seen & ~comparator.anomalous, margin)
    if not (anomalous := int((comparator.seen & comparator.anomalous).sum())):
        return rows
    as_referrals = replace(comparator, called=comparator.called | comparator.anomalous)
    otherwise = {_place(row): row for row in _paired_rows(screened, as_referrals, comparator.seen, margin)}
    rule = f"This leaves out {counted(anomalous, 'photograph')} graded anomalous."
    noted: list[Row] = []
    for row in rows:
        verdict = otherwise.get(_place(row), row)["verdict"]
        turns = f" Counted as the reader’s referrals, they make the verdict “{verdict}”."
        noted.append({**row, "note": rule if verdict == row["verdict"] else rule + turns})
    return noted


def _paired_rows(screened: Screened, comparator: Comparator, seen: Flags, margin: float) -> list[Row]:
    """On the same photographs: where ungradable ones are left out, so is any that either could not grade."""
    model = screened.on_photographs(seen, comparator.truth)
    if comparator.goal == Goal.READER:
        model = replace(model, design=as_read(model.design))
    called, ungradable = comparator.called[seen], comparator.ungradable[seen]

    def rows(unit: Unit, handling: Handling) -> Iterator[Row]:
        by_model, by_comparator = model.called | model.ungradable_in(handling), called | ungradable
        if handling == Handling.WITH_FINDER and comparator.goal == Goal.MODEL:
            by_comparator = by_comparator | model.finder_ungradable
        kept = ~(model.ungradable | ungradable) if handling == Handling.LEFT_OUT else None
        ours, theirs, either = (
            model.counted(unit, referred, kept) for referred in (by_model, by_comparator, by_model | by_comparator)
        )
        size = len(model.distinct_patient_codes)
        for metric, among in zip(THRESHOLD_METRICS, (ours.glaucoma, ~ours.glaucoma), strict=True):
            row = _row(comparator.goal, comparator.name, metric, -margin, paired(ours, theirs, either, among), size)
            values = _values(getattr(ours, metric), getattr(theirs, metric))
            yield {**row, **values, "method": row["method"] + comparator.note}

    differing = handlings_of(model) | ({Handling.LEFT_OUT} if ungradable.any() else set())
    return list(in_every_way(model, rows, differing))


def _against_own_cohorts(
    observed: Observations, screened: Screened, everything: Everything, margin: float
) -> Iterator[Row]:
    if _is_asked(observed, Goal.OWN_COHORT):
        for own in training_cohorts(observed, screened, everything):
            rows_of = partial(_against_cohort, screened, own, margin)
            yield from in_every_way(screened, rows_of, handlings_of(screened, own))


def _against_cohort(screened: Screened, own: Screened, margin: float, unit: Unit, handling: Handling) -> Iterator[Row]:
    for metric, here, at_home, correlation in rates_on_both(screened, own, unit, handling):
        contrast = between_cohorts(here, at_home, correlation)
        row = _row(Goal.OWN_COHORT, own.cohort, metric, -margin, contrast, len(screened.distinct_patient_codes))
        yield {**row, **_values(here, at_home)}


def _place(row: Row) -> tuple[object, ...]:
    return tuple(row[name] for name in ("goal", "comparator", "metric", "unit", "ungradable"))


def _with_other_handling(rows: list[Row]) -> Iterator[Row]:
    """A primary verdict that turns on referring the ungradable photographs says so."""
    verdicts = {_place(row): row["verdict"] for row in rows}
    for row in rows:
        left_out = verdicts[_place({**row, "ungradable": Handling.LEFT_OUT.value})]
        if row["ungradable"] == Handling.REFERRED and left_out != row["verdict"]:
            note = f"With ungradable photographs left out rather than referred, the verdict is “{left_out}”."
            yield {**row, "note": f"{row.get('note', '')} {note}".strip()}
        else:
            yield row


def _values(ours: Share, theirs: Share) -> Row:
    return {"model_value": ours.estimate.value, "comparator_value": theirs.estimate.value}


def _other_models(observed: Observations, screened: Screened, everything: Everything) -> Iterator[Comparator]:
    """Unless some are named: a remedied model's parent, or else the pairs of `comparisons`."""
    names = list(observed.trained_on(CLASSIFICATION))
    if not observed.screening.against:
        names = [name for name in names if name not in observed.parents]
        names = names[:1] if len(names) > MOST_MODELS_IN_PAIRS else names
        names = [observed.parents[screened.model]] if screened.model in observed.parents else names
    for other in (everything.get((name, screened.cohort)) for name in names if name != screened.model):
        if other and other.threshold is not None and _is_asked(observed, f"{Goal.MODEL}:{other.model}"):
            places = pd.Index(other.image_rows).get_indexer(screened.image_rows)  # Each lacks those it trained on.
            if (shared := places >= 0).any():
                called, ungradable, anomalous = other.called[places], other.ungradable[places], np.zeros_like(shared)
                yield Comparator(Goal.MODEL, other.model, shared, called, ungradable, anomalous, screened.glaucoma)


def _readers(observed: Observations, all_grades: pd.DataFrame, screened: Screened) -> Iterator[Comparator]:
    """`all_grades` has a row for each image id and a column for each reader."""
    from_readers = any(
        row["labels_from_readers"] for row in observed.rows("cohorts") if row["cohort"] == screened.cohort
    )
    ids = observed.frame("images")["image_id"].iloc[screened.image_rows]
    if len(all_grades) and not (grades := all_grades.reindex(ids).dropna(axis="columns", how="all")).empty:
        yield from _graders(grades, screened.glaucoma, from_readers)


def _graders(grades: pd.DataFrame, labels: Flags, from_readers: bool) -> Iterator[Comparator]:
    """A grade of nongradable makes a photograph ungradable for that reader. An anomalous disc is neither label.

    Ties are left out: were they referred, the majority of two readers would be less specific than either.
    """
    calls, graded = grades.map(GRADE_CALLS.get).to_numpy(float), grades.notna().to_numpy()
    anomalous = (grades == ANOMALOUS).to_numpy(bool)
    for column, name in enumerate(grades):
        call, seen, is_anomalous = calls[:, column], graded[:, column], anomalous[:, column]
        nongradable = seen & np.isnan(call) & ~is_anomalous
        reader = Comparator(Goal.READER, name, seen, call == 1, nongradable, is_anomalous, labels)
        if from_readers and calls.shape[1] > 1:
            others, _ = majority(np.delete(calls, column, axis=1))
            note = "; against the other readers' majority, since this reader helped to make the labels"
            yield replace(reader, seen=seen & ~np.isnan(others), truth=others == 1, note=note)
        elif from_readers:
            yield replace(reader, note="; this reader made the labels, which flatters the reader")
        else:
            yield reader
    if calls.shape[1] > 1 and not from_readers:
        verdict, tied = majority(calls)
        seen, undecided = graded.any(axis=1) & ~tied, np.isnan(verdict)
        is_anomalous = undecided & (2 * anomalous.sum(axis=1) >= graded.sum(axis=1))
        note = f"; without {counted(int(tied.sum()), 'photograph')} with a tied vote" if tied.any() else ""
        nongradable = seen & undecided & ~is_anomalous
        yield Comparator(Goal.READER, MAJORITY, seen, verdict == 1, nongradable, is_anomalous, labels, note)
