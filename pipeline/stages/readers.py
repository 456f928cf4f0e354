"""Readers on each cohort's test photographs: against the label, against each other, and against the models."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from pipeline.arrays import Flags, Floats, Integers
from pipeline.problems import counted, some_of
from pipeline.stages.compare import with_holm
from pipeline.stages.samples import Samples, parents_of, photographs_of
from pipeline.stages.thresholds import Thresholds
from pipeline.stats.agreement import cohen_kappa, fleiss_kappa, majority
from pipeline.stats.auroc import ONE_CLASS, auroc
from pipeline.stats.calls import call_metrics
from pipeline.stats.comparisons import paired_calls
from pipeline.stats.curves import sensitivity_at_specificity
from pipeline.stats.estimate import not_estimable
from pipeline.store.results import Results, Row
from pipeline.vocabulary import CLASSIFICATION, GRADE_CALLS, MAJORITY, TEST, Reference


@dataclass(frozen=True)
class Contest:
    """One reader against one reference. Both are 1, 0 or NaN on each of a cohort's test photographs."""

    reference: Reference
    reader: str
    calls: Floats
    truth: Floats
    notes: Row

    @property
    def counted(self) -> Flags:
        return ~np.isnan(self.calls + self.truth)


def measure_readers(results: Results, samples: Samples, thresholds: Thresholds) -> None:
    all_grades = results.table("readings").pivot(index="image_id", columns="reader", values="grade")
    if all_grades.empty:
        return
    from_readers = {row["cohort"] for row in results.rows["cohorts"] if row["labels_from_readers"]}
    photographs = photographs_of(results, CLASSIFICATION)
    comparisons: list[Row] = []
    for cohort, tested in photographs[photographs["split"] == TEST].groupby("cohort"):
        grades = all_grades.reindex(tested["image_id"]).dropna(axis="columns", how="all")
        if grades.empty:
            continue
        calls = grades.map(GRADE_CALLS.get).to_numpy(float)
        patients, labels = tested["patient_code"].to_numpy(), tested["glaucoma"].to_numpy(float)
        scores = {model: sample.scores for (model, on), sample in samples.items() if on == cohort}
        _warn_of_flattery(results, cohort, calls, labels, cohort in from_readers)
        results.add("agreement", ({"test_cohort": cohort, **row} for row in _agreement(list(grades), calls, patients)))
        contests = list(_contests(grades, calls, labels, cohort in from_readers))
        _warn_of_left_out(results, cohort, contests)
        for contest in contests:
            comparisons += _hold(results, cohort, contest, patients, scores, thresholds)
    family = "{metric} on {test_cohort}, against the {reference}, {rule} threshold: all {kind} and readers".format
    kinds = dict.fromkeys(parents_of(results), "remedied models")
    results.add(
        "reader_comparisons", with_holm(comparisons, lambda row: family(**row, kind=kinds.get(row["model"], "models")))
    )


def _contests(grades: pd.DataFrame, calls: Floats, labels: Floats, from_readers: bool) -> Iterator[Contest]:
    for column, reader in enumerate(grades):
        left_out = {f"n_{grade}": int((grades[reader] == grade).sum()) for grade in ("nongradable", "anomalous")}
        own = calls[:, column]
        yield Contest(Reference.LABEL, reader, own, labels, left_out | {"n_ties": 0, "flattered": from_readers})
        if from_readers and calls.shape[1] > 1:
            others, tied = majority(np.delete(calls, column, axis=1))
            notes = left_out | {"n_ties": int((tied & ~np.isnan(own)).sum()), "flattered": False}
            yield Contest(Reference.OTHER_READERS, reader, own, others, notes)
    if not from_readers and calls.shape[1] > 1:
        verdict, tied = majority(calls)
        yield Contest(Reference.LABEL, MAJORITY, verdict, labels, {"n_ties": int(tied.sum()), "flattered": False})


def _hold(
    results: Results,
    cohort: str,
    contest: Contest,
    patients: Integers,
    scores: dict[str, Floats],
    thresholds: Thresholds,
) -> list[Row]:
    """Score the reader, and each model on exactly the same photographs. Returns the differences, model − reader."""
    kept = contest.counted
    truth, called, patients = contest.truth[kept] > 0, contest.calls[kept] > 0, patients[kept]
    place = {"test_cohort": cohort, "reference": contest.reference.value, "reader": contest.reader}
    own = call_metrics(truth, called, patients)
    results.add(
        "reader_metrics", ({**place, "metric": name, **each.row(), **contest.notes} for name, each in own.items())
    )
    specificity = own["specificity"].value
    differences: list[Row] = []
    for model, all_scores in scores.items():
        score = all_scores[kept]
        matched = {
            None: {
                "auroc": auroc(truth, score, patients),
                "sensitivity_at_reader_specificity": not_estimable(patients, ONE_CLASS)
                if specificity is None
                else sensitivity_at_specificity(truth, score, patients, specificity),
            }
        } | {rule: call_metrics(truth, score >= threshold, patients) for rule, threshold in thresholds[model].items()}
        for rule, metrics in matched.items():
            rows = (
                place | {"model": model, "rule": rule, "metric": name} | each.row() for name, each in metrics.items()
            )
            results.add("reader_matched_metrics", rows)
        for rule, threshold in thresholds[model].items():
            paired = paired_calls(truth, score >= threshold, called, patients)
            differences += [
                place | {"model": model, "rule": rule, "metric": name} | each.row() for name, each in paired.items()
            ]
    return differences


def _agreement(readers: list[str], calls: Floats, patients: Integers) -> Iterator[Row]:
    if len(readers) > 1:
        yield {"statistic": "fleiss_kappa"} | fleiss_kappa(calls, patients).row()
    for (a, reader_a), (b, reader_b) in combinations(enumerate(readers), 2):
        kappa = cohen_kappa(calls[:, a], calls[:, b], patients)
        yield {"statistic": "cohen_kappa", "reader_a": reader_a, "reader_b": reader_b} | kappa.row()


def _warn_of_left_out(results: Results, cohort: str, contests: list[Contest]) -> None:
    """What readers cannot agree on, or cannot grade, is what is hard."""

    def counts(among: Iterable[Contest], *notes: str) -> str:
        found = ((each.reader, sum(each.notes.get(note, 0) for note in notes)) for each in among)
        return some_of((f"{count:,} for {reader}" for reader, count in found if count), 6)

    tested = counted(len(contests[0].calls), "test photograph")
    against_label = (each for each in contests if each.reference == Reference.LABEL)
    for who, why in (
        (counts(contests, "n_ties"), "Tied votes"),
        (counts(against_label, "n_nongradable", "n_anomalous"), "Nongradable or anomalous grades"),
    ):
        if who:
            results.warn(
                f"{why} leave some of the {tested} of {cohort} out of the comparison with readers: {who}. "
                "The rest are the easier cases, which flatters the readers and the models there."
            )


def _warn_of_flattery(results: Results, cohort: str, calls: Floats, labels: Floats, from_readers: bool) -> None:
    verdict, _ = majority(calls)
    decided = ~np.isnan(verdict)
    if from_readers and (differing := int((verdict != labels)[decided].sum())):
        results.warn(
            f"The labels of {cohort} are said to be its readers' majority, but differ from it on {differing:,} of "
            f"{decided.sum():,} test photographs. Readers are flattered only as far as they made the labels."
        )
    elif from_readers:
        results.warn(
            f"The labels of {cohort} are its readers' majority, so a reader scored against them is flattered. "
            "The fair comparison is against the other readers."
        )
    elif decided.any() and (verdict == labels)[decided].all():
        results.warn(
            f"The readers' majority equals the label on every graded test photograph of {cohort}. "
            "If the labels came from these readers, they are flattered: set labels_from_readers."
        )
