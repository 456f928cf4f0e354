"""The screening analysis, for the methods."""

from collections.abc import Iterator

import pandas as pd

from dashboard.views.folds import fold_count
from dashboard.views.run_data import RunData
from dashboard.views.screening.fairness import fairness_methods
from dashboard.views.screening.targets import target_methods
from dashboard.views.screening_data import screening_of
from pipeline.core.problems import some_of
from pipeline.core.screening_terms import Goal, MarkedBy, comparator_name, stated_percent
from pipeline.core.vocabulary import MAJORITY, Rule
from pipeline.core.wording import threshold_text
from pipeline.stats.auroc import has_both
from pipeline.stats.clusters import PAIRED_BY_PATIENT
from pipeline.stats.visits import Visits

_MARKERS = {MarkedBy.MANIFEST: "in the data", MarkedBy.MODEL: "by a model"}


def threshold_methods(data: RunData, most_named: int = 8) -> Iterator[str]:
    """Of the models without a remedy. The tables give the others'."""
    by_origin: dict[str, list[str]] = {}
    for model in data.plain(screening_of(data).table("screening"))["model"].unique():
        if threshold := data.threshold_in_use(model):
            origin = threshold.origin
            if threshold.rule == Rule.VALIDATION:
                origin = "set on calibrated scores" if fold_count(data) else "chosen on validation by Youden's index"
            by_origin.setdefault(origin, []).append(f"{threshold_text(threshold.value)} for {model}")
    for origin, thresholds in by_origin.items():
        yield f"The threshold was {origin} ({some_of(thresholds, most_named)})."


def screening_methods(data: RunData) -> Iterator[str]:
    screening = screening_of(data)
    if not (thresholds := list(threshold_methods(data))):
        return
    yield from thresholds
    if data.images["has_patient_id"].any():
        yield (
            "Screening was assessed by photograph and by patient: a patient had glaucoma if either eye had, and was "
            "referred if either eye was."
        )
    else:
        yield "Screening was assessed by photograph."
    yield from _counting([screened.visits for screened in screening.screened.values()])
    markers = [
        words
        for kind, words in _MARKERS.items()
        if any(screened.marked[kind].any() for screened in screening.screened.values())
    ]
    if markers:
        yield (
            f"Photographs marked ungradable ({', '.join(markers)}) were counted as referred in the primary analysis, "
            "and left out in a second. In the AUROC and other metrics, they counted at their scores if they had any."
        )
    if any(screened.finder_ungradable.any() for screened in screening.screened.values()):
        yield (
            "The disc finder's judgement of gradability, which is model-labelled, had no part in the primary analysis; "
            "a secondary analysis also referred the photographs that it judged ungradable."
        )
    if any(has_both(screened.glaucoma) for screened in screening.screened.values()):
        yield _at_prevalence(screening.settings.prevalence)
    yield from target_methods(screening)
    yield from _goals(screening.table("verdicts"))
    if data.prespecified and len(screening.table("verdicts")):
        yield "The goals were stated beforehand."
    yield from fairness_methods(screening)


def _at_prevalence(prevalence: float | None) -> str:
    if prevalence is None:
        return "Predictive values, referrals and net benefit are at the test set's own prevalence."
    return (
        f"Predictive values, referrals and net benefit were derived for a prevalence of {stated_percent(prevalence)}, "
        "taken as exact, with intervals that join those of sensitivity and specificity (MOVER)."
    )


def _counting(cohorts: list[Visits]) -> Iterator[str]:
    if any(visits.averaged for visits in cohorts):
        yield (
            "Each patient counted once, with the mean outcome over their visits and over the choice of one photograph "
            "of each eye. A label belonged to its visit, and a patient whose label changed counted half with each."
        )
    if any(visits.eyes_assumed for visits in cohorts):
        yield "Where the eye was not recorded, any two photographs of a visit stood for the two eyes."
    if any(visits.equalised for visits in cohorts):
        yield (
            "Where the share of patients with both eyes photographed differed between the labels (p < 0.01), both "
            "rates were standardised to the lower share."
        )


def _goals(verdicts: pd.DataFrame) -> Iterator[str]:
    minimums = verdicts[verdicts["goal"] == Goal.MINIMUM].drop_duplicates("metric")
    if goals := [f"a {row.metric} of at least {stated_percent(row.bound)}" for row in minimums.itertuples()]:
        yield f"We set the goal of {' and '.join(goals)}."
    compared = verdicts[verdicts["goal"] != Goal.MINIMUM].drop_duplicates(["goal", "comparator"])
    if ((compared["goal"] == Goal.READER) & (compared["comparator"] == MAJORITY)).any():
        yield "Photographs on which the readers tied were left out of the comparison with their majority."
    if (compared["goal"] == Goal.READER).any():
        yield (
            "Against a reader, photographs that the reader graded anomalous were left out, and those graded "
            "nongradable counted as the reader's referrals."
        )
    if len(compared):
        against_own_cohort = compared["goal"] == Goal.OWN_COHORT
        names = list(map(comparator_name, compared[~against_own_cohort].to_dict("records")))
        tests = ["Tango's for the same patients"] if names else []
        if against_own_cohort.any():
            names.append("each model's own cohort")
            tests.append("Miettinen and Nurminen's between cohorts")
        if verdicts["method"].str.contains(PAIRED_BY_PATIENT).any():
            tests[-1] += f", {PAIRED_BY_PATIENT}"
        yield (
            f"Non-inferiority in sensitivity and specificity was judged within a margin of "
            f"{-100 * compared['bound'].iloc[0]:.6g} percentage points (comparators: {some_of(names, 8)}), "
            f"by score intervals at the effective sample "
            f"size ({'; '.join(tests)})."
        )
    if len(verdicts):
        yield (
            "A goal was met if every 95% interval in it lay above its bound (one-sided 2.5%), with no adjustment for "
            "the number of models, cohorts or goals."
        )
