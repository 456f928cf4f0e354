"""Readers on each cohort's test photographs: against the label, against each other, and against the models."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from pipeline.analysis.comparisons import with_holm
from pipeline.analysis.observations import Observations, Sample, Samples
from pipeline.analysis.thresholds import Thresholds
from pipeline.core.arrays import Flags, Floats, Row
from pipeline.core.problems import counted, some_of
from pipeline.core.vocabulary import CLASSIFICATION, GRADE_CALLS, MAJORITY, TEST, Reference
from pipeline.core.warning_kinds import Kind
from pipeline.stats.agreement import cohen_kappa, fleiss_kappa, majority
from pipeline.stats.auroc import ONE_CLASS, auroc
from pipeline.stats.calls import call_metrics
from pipeline.stats.comparisons import paired_calls
from pipeline.stats.curves import sensitivity_at_specificity
from pipeline.stats.design import (
    Patients,
    as_read,
)
from pipeline.stats.estimate import not_estimable
from pipeline.stats.folds import widened_difference
from pipeline.store.tables import Tables, warnings


@dataclass(frozen=True)
class ReaderTest:
    """One reader against one reference. Both are 1, 0 or NaN on each of a cohort's test photographs."""

    reference: Reference
    reader: str
    calls: Floats
    truth: Floats
    notes: Row

    @property
    def counted(self) -> Flags:
        return ~np.isnan(self.calls + self.truth)


def measure_readers(observed: Observations, samples: Samples, thresholds: Thresholds) -> Tables:
    all_grades = observed.frame("readings").pivot(index="image_id", columns="reader", values="grade")
    if all_grades.empty:
        return Tables()
    from_readers = {row["cohort"] for row in observed.rows("cohorts") if row["labels_from_readers"]}
    adjudicated = {row["cohort"] for row in observed.rows("gradings") if row["n_adjudicated"]}
    photographs = observed.photographs(CLASSIFICATION)
    parts, comparisons = [], []
    for cohort, listed in photographs[photographs["split"] == TEST].groupby("cohort"):
        cohort_samples = {model: sample for (model, on), sample in samples.items() if on == cohort}
        tested = listed
        for sample in cohort_samples.values():
            tested = tested[np.isin(tested["image_row"], sample.columns["image_row"])]
        grades = all_grades.reindex(tested["image_id"]).dropna(axis="columns", how="all")
        if grades.empty:
            continue
        calls = grades.map(GRADE_CALLS.get).to_numpy(float)
        patients, labels = observed.patients_of(tested), tested["glaucoma"].to_numpy(float)
        scores = {
            model: sample.where(np.isin(sample.columns["image_row"], tested["image_row"]))
            for model, sample in cohort_samples.items()
        }
        unscored = _without_scores(observed, cohort, listed.drop(tested.index)["image_id"])
        tests = list(_tests(grades, calls, labels, cohort in from_readers))
        flattery = _flattery(cohort, calls, labels, cohort in from_readers, cohort in adjudicated)
        parts += [
            warnings(*flattery, kind=Kind.READERS_FLATTERED, cohort=cohort),
            warnings(*unscored, *_left_out(cohort, tests), kind=Kind.READERS_LEAVE_OUT, cohort=cohort),
            Tables(agreement=({"test_cohort": cohort, **row} for row in _agreement(list(grades), calls, patients))),
        ]
        for test in tests:
            scored, differences = _score_reader_and_models(cohort, test, patients, scores, thresholds)
            parts.append(scored)
            comparisons += differences
    family = "{metric} on {test_cohort}, against the {reference}, {rule} threshold: all {kind} and readers".format
    kinds = dict.fromkeys(observed.parents, "remedied models")
    adjusted = with_holm(comparisons, lambda row: family(**row, kind=kinds.get(row["model"], "models")))
    return Tables.joined([*parts, Tables(reader_comparisons=adjusted)])


def _without_scores(observed: Observations, cohort: str, image_ids: pd.Series) -> Iterator[str]:
    seen = observed.frame("seen_in_training")
    n_seen = int(image_ids.isin(seen["image_id"][seen["task"] == CLASSIFICATION]).sum())
    opening = f"The tables of readers on {cohort} leave out"
    if n_seen:
        yield (
            f"{opening} {counted(n_seen, 'test photograph')} of patients whom a model saw in training, so that all "
            "are scored on the same ones."
        )
    if n_refused := len(image_ids) - n_seen:
        yield (
            f"{opening} {counted(n_refused, 'test photograph')} that a model refused as ungradable, so that all are "
            "scored on the same ones. Screening goals refer them."
        )


def _tests(grades: pd.DataFrame, calls: Floats, labels: Floats, from_readers: bool) -> Iterator[ReaderTest]:
    for column, reader in enumerate(grades):
        left_out = {f"n_{grade}": int((grades[reader] == grade).sum()) for grade in ("nongradable", "anomalous")}
        reader_calls = calls[:, column]
        yield ReaderTest(
            Reference.LABEL, reader, reader_calls, labels, left_out | {"n_ties": 0, "flattered": from_readers}
        )
        if from_readers and calls.shape[1] > 1:
            others, tied = majority(np.delete(calls, column, axis=1))
            notes = left_out | {"n_ties": int((tied & ~np.isnan(reader_calls)).sum()), "flattered": False}
            yield ReaderTest(Reference.OTHER_READERS, reader, reader_calls, others, notes)
    if not from_readers and calls.shape[1] > 1:
        verdict, tied = majority(calls)
        yield ReaderTest(Reference.LABEL, MAJORITY, verdict, labels, {"n_ties": int(tied.sum()), "flattered": False})


def _score_reader_and_models(
    cohort: str,
    test: ReaderTest,
    patients: Patients,
    scores: dict[str, Sample],
    thresholds: Thresholds,
) -> tuple[Tables, list[Row]]:
    """Both on exactly the same photographs; and their differences, model − reader, which are still to be adjusted."""
    kept = test.counted
    truth, called, patients = test.truth[kept] > 0, test.calls[kept] > 0, patients[kept]
    place = {"test_cohort": cohort, "reference": test.reference.value, "reader": test.reader}
    reader_metrics = call_metrics(truth, called, as_read(patients))
    of_reader = [{**place, "metric": name, **estimate.row(), **test.notes} for name, estimate in reader_metrics.items()]
    specificity = reader_metrics["specificity"].value
    of_models: list[Row] = []
    differences: list[Row] = []
    for model, sample in scores.items():
        score, ranking = sample.scores[kept], sample.ranking[kept]
        matched = {
            None: {
                "auroc": auroc(truth, ranking, patients),
                "sensitivity_at_reader_specificity": not_estimable(patients, ONE_CLASS)
                if specificity is None
                else sensitivity_at_specificity(truth, score, patients, specificity),
            }
        } | {rule: call_metrics(truth, score >= threshold, patients) for rule, threshold in thresholds[model].items()}
        for rule, metrics in matched.items():
            of_models += (
                place | {"model": model, "rule": rule, "metric": name} | estimate.row()
                for name, estimate in sample.widened(metrics).items()
            )
        for rule, threshold in thresholds[model].items():
            paired = paired_calls(truth, score >= threshold, called, as_read(patients))
            differences += [
                place
                | {"model": model, "rule": rule, "metric": name}
                | widened_difference(estimate, sample.variance_factor).row()
                for name, estimate in paired.items()
            ]
    return Tables(reader_metrics=of_reader, reader_matched_metrics=of_models), differences


def _agreement(readers: list[str], calls: Floats, patients: Patients) -> Iterator[Row]:
    if len(readers) > 1:
        yield {"statistic": "fleiss_kappa"} | fleiss_kappa(calls, patients).row()
    for (a, reader_a), (b, reader_b) in combinations(enumerate(readers), 2):
        kappa = cohen_kappa(calls[:, a], calls[:, b], patients)
        yield {"statistic": "cohen_kappa", "reader_a": reader_a, "reader_b": reader_b} | kappa.row()


def _left_out(cohort: str, tests: list[ReaderTest]) -> Iterator[str]:
    """What readers cannot agree on, or cannot grade, is what is hard."""

    def counts(among: Iterable[ReaderTest], *notes: str) -> str:
        found = ((test.reader, sum(test.notes.get(note, 0) for note in notes)) for test in among)
        return some_of((f"{count:,} for {reader}" for reader, count in found if count), 6)

    tested = counted(len(tests[0].calls), "test photograph")
    against_label = (test for test in tests if test.reference == Reference.LABEL)
    for who, why, in_goals in (
        (counts(tests, "n_ties"), "Tied votes", "A goal against the readers’ majority leaves them out too."),
        (
            counts(against_label, "n_nongradable", "n_anomalous"),
            "Nongradable or anomalous grades",
            "A goal against a reader leaves out the anomalous ones, and counts the nongradable ones as referred.",
        ),
    ):
        if who:
            yield (
                f"{why} leave some of the {tested} of {cohort} out of the tables of readers: {who}. "
                f"The rest are the easier cases, which flatters the readers and the models there. {in_goals}"
            )


def _flattery(cohort: str, calls: Floats, labels: Floats, from_readers: bool, adjudicated: bool) -> Iterator[str]:
    verdict, _ = majority(calls)
    decided = ~np.isnan(verdict)
    if from_readers and not adjudicated and (differing := int((verdict != labels)[decided].sum())):
        yield (
            f"The labels of {cohort} are said to be its readers' majority, but differ from it on {differing:,} of "
            f"{decided.sum():,} test photographs. Readers are flattered only as far as they made the labels."
        )
    elif from_readers:
        origin = "come from its readers and an adjudicator" if adjudicated else "are its readers' majority"
        yield (
            f"The labels of {cohort} {origin}, so a reader scored against them is flattered. "
            "The fair comparison is against the other readers."
        )
    elif decided.any() and (verdict == labels)[decided].all():
        yield (
            f"The readers' majority equals the label on every graded test photograph of {cohort}. "
            "If the labels came from these readers, they are flattered: set labels_from_readers."
        )
