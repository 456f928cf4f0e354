"""What follows from grading a sample: how often the earlier labels were right, and what the result still lacks."""

from collections.abc import Iterator

import numpy as np

from pipeline.analysis.observations import Observations
from pipeline.core.arrays import Row
from pipeline.core.problems import Notice, counted
from pipeline.core.screening_terms import Unit
from pipeline.core.vocabulary import CLASSIFICATION, GLAUCOMA, LABELS, TEST
from pipeline.core.warning_kinds import Kind
from pipeline.stats.means import rate
from pipeline.store.tables import Tables, warnings


def measure_gradings(observed: Observations) -> Tables:
    gradings = observed.rows("gradings")
    return Tables(
        label_accuracy=(row for grading in gradings for row in _label_accuracy(observed, grading["cohort"]))
    ) + warnings(*(note for grading in gradings for note in _notes(grading)))


def _label_accuracy(observed: Observations, cohort: str) -> Iterator[Row]:
    """The earlier labels of glaucoma or normal against the grades. A patient has glaucoma if any photograph has."""
    rows = observed.photographs(CLASSIFICATION)
    rows = rows[(rows["cohort"] == cohort) & (rows["split"] == TEST)]
    earlier = observed.frame("images")["earlier_label"].iloc[rows["image_row"]]
    rows = rows.assign(coded=(earlier == GLAUCOMA).to_numpy(), photographs=1)[earlier.isin(LABELS).to_numpy()]
    if rows.empty:
        return
    merged = {"glaucoma": "any", "coded": "any", "photographs": "sum", "cohort": "first", "image_id": "first"}
    by_patient = rows.groupby("patient_code").agg(merged).reset_index()
    for unit, members in ((Unit.PATIENT, by_patient), (Unit.PHOTOGRAPH, rows)):
        coded, glaucoma = (members[column].to_numpy(bool) for column in ("coded", "glaucoma"))
        patients, everyone = observed.patients_of(members), np.ones(len(members), bool)
        # Each rate's denominator and, where that depends on the grade, whether the label would be right in it.
        rates = {
            "accuracy": (everyone, None),
            "sensitivity": (glaucoma, coded),
            "specificity": (~glaucoma, ~coded),
            "ppv": (coded, None),
            "npv": (~coded, None),
        }
        for metric, (among, possible) in rates.items():
            estimate = rate(coded == glaucoma, among, patients, "the graded sample has no such patient", possible)
            place = {"test_cohort": cohort, "unit": unit.value, "metric": metric}
            yield place | estimate.row() | {"n_images": members["photographs"][among].sum()}


def _notes(grading: Row) -> Iterator[Notice]:
    cohort = grading["cohort"]
    if waiting := grading["n_awaiting_adjudicator"]:
        yield Notice(
            f"Interim result: the adjudicator has yet to settle {counted(waiting, 'photograph')} of {cohort}. Such "
            "photographs are left out, and are the harder ones, so the figures are probably too optimistic.",
            kind=Kind.INTERIM,
            cohort=cohort,
        )
    counts = {outcome: grading[f"n_{outcome}"] for outcome in ("ungradable", "anomalous", "unresolved")}
    if total := sum(counts.values()):
        which = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count)
        harder = (
            " Unresolved ones are the harder cases: an adjudicator would settle them." if counts["unresolved"] else ""
        )
        yield Notice(
            f"The grades give no label to {total:,} of the {counted(grading['n_images'], 'graded photograph')} of "
            f"{cohort} ({which}). The figures hold for photographs that readers can label.{harder}",
            kind=Kind.UNDECIDED_LEFT_OUT if counts["unresolved"] else Kind.MISSING_LABELS,
            cohort=cohort,
        )
