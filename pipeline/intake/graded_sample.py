"""A sample's grades, as the labels and the sampling design of the run that it was drawn from."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from pipeline.core.arrays import Row
from pipeline.core.problems import Findings, InputError, Problem, counted, some_of
from pipeline.core.screening_terms import AWAITS_ADJUDICATOR, GRADED_ANOMALOUS, GRADED_NONGRADABLE, NO_MAJORITY
from pipeline.core.vocabulary import CLASSIFICATION, TEST
from pipeline.core.warning_kinds import OF_LABELS, Kind
from pipeline.store.grades import GradeStore
from pipeline.store.samples import BLANK_SHEET, GradingSample
from pipeline.store.tables import Tables
from pipeline.study.grading.adjudication import Decision, Outcome, decide, first_grades, stored_decisions
from pipeline.study.grading.archive import Archive
from pipeline.study.readings import Reading
from pipeline.tables.cells import folded

_ADJUDICATOR = re.compile("adjudicat|arbit|consensus|final")  # in a reader's name, folded
_NOT_GRADED = Decision(Outcome.AWAITING_READERS)
# A graded photograph that has no label is left out for one of these reasons.
_LEFT_OUT = {
    Outcome.UNGRADABLE: GRADED_NONGRADABLE,
    Outcome.ANOMALOUS: GRADED_ANOMALOUS,
    Outcome.UNRESOLVED: NO_MAJORITY,
    Outcome.AWAITING_ADJUDICATOR: AWAITS_ADJUDICATOR,
}


@dataclass(frozen=True)
class Grades:
    """By image id, for patients whose photographs are all read: an unread eye could be the one with glaucoma."""

    decisions: dict[str, Decision]
    by_reader: dict[str, dict[str, str]]
    adjudicator: str | None
    from_sheet: set[str]  # Nothing shows that the grades of these photographs were given blind.


def collect_grades(
    sample: GradingSample, sheet: Sequence[Reading], adjudicator: str | None, findings: Findings
) -> Grades:
    """The grades given in the browser, and those of a sheet. In a sheet, a photograph with any grade counts as read."""
    store = GradeStore.find(sample.folder)
    decisions, by_reader = (stored_decisions(store), first_grades(store.presentations())) if store else ({}, {})
    adjudicator = _adjudicator(sheet, adjudicator, findings) or (store.panel().adjudicator if store else None)
    names = {drawn.image_id: drawn.image for drawn in sample.photographs}
    if others := {reading.image_id for reading in sheet} - names.keys():
        findings.warn(
            f"The sheet grades {counted(len(others), 'photograph')} that the sample did not draw. Those grades are not "
            "used, since the chance that they were graded is unknown.",
            kind=Kind.HOW_READ,
        )
    in_sheet: dict[str, dict[str, str]] = defaultdict(dict)
    for reading in (reading for reading in sheet if reading.image_id in names):
        in_sheet[reading.image_id][reading.reader] = reading.grade
    for image_id, grades in in_sheet.items():
        final, stored = grades.pop(adjudicator or "", None), by_reader.get(image_id, {})
        for reader in (reader for reader in grades if stored.get(reader, grades[reader]) != grades[reader]):
            what = f"{reader} graded {names[image_id]} as {stored[reader]} in the browser, but as {grades[reader]} here"
            findings.error("--readings", what, "Correct one of the two")
        by_reader[image_id] = stored | grades
        if final or not decisions.get(image_id, _NOT_GRADED).adjudicated:
            decisions[image_id] = decide(by_reader[image_id].values(), final, has_adjudicator=bool(adjudicator))
    findings.raise_errors()
    unread = {
        drawn.patient_group
        for drawn in sample.photographs
        if decisions.get(drawn.image_id, _NOT_GRADED).outcome == Outcome.AWAITING_READERS
    }
    read = [drawn for drawn in sample.photographs if drawn.patient_group not in unread]
    if not read:
        fix = f"Grade it with `fundusgap grade`, or fill in a copy of its {BLANK_SHEET} and give that with --readings"
        raise InputError(Problem(str(sample.folder), "none of its patients has been graded in full", fix))
    if partly := {drawn.patient_group for drawn in sample.photographs if drawn.image_id in in_sheet} & unread:
        findings.warn(
            f"The sheet grades only some of the photographs of {counted(len(partly), 'patient')}, who count as not yet "
            "graded. Grade the rest, with nongradable where a photograph cannot be graded.",
            (
                drawn.image
                for drawn in sample.photographs
                if drawn.patient_group in partly and drawn.image_id not in in_sheet
            ),
            kind=Kind.MISSING_LABELS,
        )
    return Grades(
        {drawn.image_id: decisions[drawn.image_id] for drawn in read},
        {drawn.image_id: by_reader.get(drawn.image_id, {}) for drawn in read},
        adjudicator,
        set(in_sheet),
    )


def _adjudicator(sheet: Sequence[Reading], named: str | None, findings: Findings) -> str | None:
    readers = list(dict.fromkeys(reading.reader for reading in sheet))
    if named:
        found = [reader for reader in readers if folded(reader) == folded(named)]
        if not found:
            fix = f"Name one of: {some_of(readers, 20)}" if readers else "Give the sheet with --readings"
            findings.error("--adjudicator", f"no sheet has grades by {named!r}", fix)
        return next(iter(found), None)
    found = [reader for reader in readers if _ADJUDICATOR.search(folded(reader))]
    if len(found) > 1:
        findings.error("--readings", f"{some_of(found)} could each be the adjudicator", "Name one with --adjudicator")
    return next(iter(found), None)


def with_grades(observed: Tables, archive: Archive, sample: GradingSample, grades: Grades) -> Tables:
    """The tables of `observed` that change, each whole. In the sampled cohorts, only the grades give labels."""
    in_cohorts = pd.concat([archive.photographs, archive.seen_in_training])
    earlier = in_cohorts["earlier_label"].astype(object)
    earlier_labels = dict(zip(in_cohorts["image_id"], earlier.where(earlier.notna(), None), strict=True))
    drawn_from = set(archive.photographs["image_id"])
    stratum_of = {patient: stratum.name for stratum in sample.strata for patient in stratum.patients}
    probability_of = {
        patient: stratum.probability for stratum in sample.strata for patient in stratum.patients[: stratum.drawn]
    }
    reasons = {key: _LEFT_OUT[decided.outcome] for key, decided in grades.decisions.items() if not decided.label}

    def graded(image: Row) -> Row:
        image_id, patient = image["image_id"], image["patient_group"]
        return {
            **image,
            "label": grades.decisions.get(image_id, _NOT_GRADED).label,
            "earlier_label": earlier_labels[image_id],
            "stratum": stratum_of.get(patient),
            "sampling_probability": probability_of.get(patient),
        }

    def outside_archive(rows: Iterable[Row]) -> Iterator[Row]:
        return (row for row in rows if row["task"] != CLASSIFICATION or row["image_id"] not in drawn_from)

    def outside_cohorts(table: str, column: str = "cohort") -> Iterator[Row]:
        return (row for row in observed[table] if row[column] not in sample.cohorts)

    def is_outdated(warning: Row) -> bool:
        return Kind.named(warning["kind"]) in OF_LABELS and warning["cohort"] in sample.cohorts

    places = [
        {"task": CLASSIFICATION, "cohort": cohort, "image_id": image_id}
        for cohort, image_id in zip(archive.photographs["cohort"], archive.photographs["image_id"], strict=True)
    ]
    readings = [
        {"image_id": image_id, "reader": reader, "grade": grade}
        for image_id, by_reader in grades.by_reader.items()
        for reader, grade in by_reader.items()
    ]
    return Tables(
        images=(graded(image) if image["image_id"] in earlier_labels else image for image in observed["images"]),
        splits=[
            *outside_archive(observed["splits"]),
            *(place | {"split": TEST} for place in places if place["image_id"] not in reasons),
        ],
        left_out=[
            *outside_archive(observed["left_out"]),
            *(place | {"reason": reasons[place["image_id"]]} for place in places if place["image_id"] in reasons),
        ],
        # Earlier readers of these photographs had no part in the labels, and could not be told from those who had.
        readings=[*(row for row in observed["readings"] if row["image_id"] not in earlier_labels), *readings],
        cohorts=(
            {**row, "labels_from_readers": True} if row["cohort"] in sample.cohorts else row
            for row in observed["cohorts"]
        ),
        warnings=(row for row in observed["warnings"] if not is_outdated(row)),
        gradings=[*outside_cohorts("gradings"), *_gradings(archive, sample, grades, probability_of)],
        # These two rest on the earlier labels.
        unseen_predictions=outside_cohorts("unseen_predictions"),
        label_draws=outside_cohorts("label_draws", "target_cohort"),
    )


def _gradings(archive: Archive, sample: GradingSample, grades: Grades, drawn: Mapping[str, float]) -> Iterator[Row]:
    for cohort, rows in archive.photographs.groupby("cohort"):
        chosen = rows[rows["patient_group"].isin(drawn)]
        read = chosen[chosen["image_id"].isin(grades.decisions)]
        decisions = [grades.decisions[image_id] for image_id in read["image_id"]]
        outcomes = Counter(decision.outcome for decision in decisions)
        readers = sorted({reader for image_id in read["image_id"] for reader in grades.by_reader[image_id]})
        yield {
            "cohort": cohort,
            "interim": len(read) < len(chosen) or any(decision.is_pending for decision in decisions),
            "blind": grades.from_sheet.isdisjoint(read["image_id"]),
            "n_patients": rows["patient_group"].nunique(),
            "n_drawn": chosen["patient_group"].nunique(),
            "n_graded": read["patient_group"].nunique(),
            "n_images": len(read),
            **{f"n_{outcome.name.lower()}": outcomes[outcome] for outcome in _LEFT_OUT},
            "n_disagreed": sum(decision.disagreed for decision in decisions),
            "n_adjudicated": sum(decision.adjudicated for decision in decisions),
            "readers": readers,
            "adjudicator": grades.adjudicator,
            "models": sample.models,
            "seed": sample.seed,
        }
