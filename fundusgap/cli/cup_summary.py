"""What a command prints of the measured cup-to-disc ratio."""

from collections.abc import Collection, Iterator
from itertools import groupby

from pipeline.analysis.phases import phases_of
from pipeline.core.cup_terms import NO_THRESHOLD, agreement_sentence, comparison_sentence
from pipeline.core.problems import counted
from pipeline.core.vocabulary import CLASSIFICATION
from pipeline.store.in_use import thresholds_of
from pipeline.store.reader import Run

MOST_SENTENCES = 3  # of each kind


def cup_paragraphs(run: Run, hidden: Collection[str], cohort: str | None) -> Iterator[str]:
    """`hidden` models are passed over, and so is every cohort but `cohort`, if one is named."""
    has_threshold = thresholds_of(run) or run.rows("chosen_thresholds")
    if run.description.tests_cup_ratio and run.rows("metrics") and not has_threshold:
        yield NO_THRESHOLD
    yield from _against_models(run, hidden, cohort)
    rows = (row for row in run.rows("ratio_agreement") if cohort in (None, row["cohort"]))
    by_reference = groupby(rows, lambda row: (row["cohort"], row["reference"]))
    sentences = [agreement_sentence({row["statistic"]: row for row in statistics}) for _, statistics in by_reference]
    yield from sentences[:MOST_SENTENCES]


def _against_models(run: Run, hidden: Collection[str], cohort: str | None) -> Iterator[str]:
    """Models away from their training cohorts come first, from the lowest AUROC up."""
    trained_on = {row["model"]: row["trained_on"] for row in run.rows("models", task=CLASSIFICATION)}
    weighted = {name for name, phases in phases_of(run).items() if phases.weighted}
    rows = [
        row
        for row in run.rows("baseline_comparisons")
        if row["model"] not in hidden and cohort in (None, row["test_cohort"])
    ]
    rows.sort(key=lambda row: (row["auroc"] is None, row["test_cohort"] in trained_on[row["model"]], row["auroc"] or 0))
    for row in rows[:MOST_SENTENCES]:
        yield comparison_sentence(row, f"the model {row['model']}", row["test_cohort"] in weighted)
    if rest := len(rows[MOST_SENTENCES:]):
        yield f"The Classification page has {counted(rest, 'more comparison')} with the cup-to-disc ratio."
