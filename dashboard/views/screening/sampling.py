"""How the graded patients were chosen: the strata, the earlier labels beside the grades, and the methods."""

from collections.abc import Iterator

import pandas as pd

from dashboard.views.run_data import RunData
from dashboard.views.tables import Column, TableView, table_view
from pipeline.analysis.phases import Phases
from pipeline.analysis.sampling import ASSUMPTION
from pipeline.core.arrays import Row
from pipeline.core.problems import counted, some_of
from pipeline.core.screening_terms import LABEL_METRICS, percent, with_limits

_WITHOUT_A_LABEL = {
    "n_ungradable": "ungradable",
    "n_anomalous": "anomalous",
    "n_unresolved": "unresolved",
    "n_awaiting_adjudicator": "awaiting the adjudicator",
}


def strata(data: RunData) -> TableView:
    def name(row: Row) -> str | None:
        return "; ".join(part for part in (row["stratum"], row["scores"]) if pd.notna(part)) or None

    columns: dict[str, Column] = {"Cohort": "cohort", "Split": "split", "Stratum": name}
    columns |= {"Patients": "n_patients", "Drawn": "n_drawn", "Graded": "n_graded"}
    columns |= {"Share graded": lambda row: percent(row["probability"]), "Probabilities": "probabilities"}
    line = "The graded patients of a stratum stand for all of its patients."
    return table_view(data, "sampling_strata", "Sampling strata", line, data.table("sampling_strata"), columns)


def label_accuracy(data: RunData) -> TableView:
    columns: dict[str, Column] = {
        "Cohort": "test_cohort",
        "By": "unit",
        "Share": lambda row: LABEL_METRICS[row["metric"]].replace("all patients", "all"),
        "Earlier label right (95% interval)": lambda row: with_limits(row, percent),
        "Patients": "n_patients",
    }
    line = "How often the labels from before grading, such as billing codes, agree with the grades."
    title = "The earlier labels against the grades"
    return table_view(data, "label_accuracy", title, line, data.table("label_accuracy"), columns)


def sampling_methods(data: RunData) -> Iterator[str]:
    gradings = {row["cohort"]: row for row in data.run.rows("gradings")}
    for cohort in data.cohorts:
        if (phases := data.phases.get(cohort)) and phases.strata:
            yield from _phases(data, phases, gradings.get(cohort))
        if cohort in gradings:
            yield from _grading(gradings[cohort])
    if any(phases.weighted for phases in data.phases.values()):
        yield (
            "On a sampled cohort, measures of accuracy were weighted by the inverse of the probability of being "
            "graded, and their intervals allow for both phases of the design in place of the unweighted intervals "
            "named below. Counts are of the graded."
        )


def _phases(data: RunData, phases: Phases, grading: Row | None) -> Iterator[str]:
    patients, strata = (
        counted(phases.patients, "patient"),
        f"{phases.strata} strat{'um' if phases.strata == 1 else 'a'}",
    )
    if phases.by_photograph:
        yield (
            f"On {phases.cohort}, all photographs were scored in a first phase, and single photographs graded in a "
            f"second, with probabilities that we estimated in {strata} of the scores. {ASSUMPTION}"
        )
        return
    if data.sampling.lists_only_the_drawn(phases.cohort):
        yield f"The stated sampling probabilities of {phases.cohort} imply a first phase of about {patients}."
    else:
        yield f"In the first phase, the test set of {phases.cohort} held {patients}."
    if phases.estimated:
        yield (
            f"In the second, {phases.graded:,} were graded, with probabilities that we estimated in {strata} of the "
            f"scores. {ASSUMPTION}"
        )
    else:
        how = f"at random within {strata} of the scores" if grading else f"with stated probabilities in {strata}"
        yield f"In the second, {phases.drawn:,} were drawn {how}, and {phases.graded:,} were graded."
    if phases.unrepresented:
        yield (
            f"Strata with {counted(phases.unrepresented, 'patient')} had no label, so sensitivity and the other "
            "measures of the whole cohort were not estimated."
        )
    if phases.interim and not grading:
        yield "These results are interim, since grading was not finished."


def _grading(grading: Row) -> Iterator[str]:
    adjudicated = f", and {grading['n_adjudicated']:,} were adjudicated" if grading["n_adjudicated"] else ""
    yield (
        f"On {grading['cohort']}, {counted(len(grading['readers']), 'reader')} graded "
        f"{counted(grading['n_images'], 'photograph')}; they disagreed on {grading['n_disagreed']:,}{adjudicated}. "
        "Probable and definite glaucoma counted as glaucoma."
    )
    if unlabelled := [f"{grading[column]:,} {why}" for column, why in _WITHOUT_A_LABEL.items() if grading[column]]:
        yield f"These photographs got no label: {some_of(unlabelled, 4)}."
    if grading["interim"]:
        yield "These results are interim, since grading was not finished."
