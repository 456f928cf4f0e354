"""A classifier's calls at one threshold, and the photographs behind each kind."""

from dataclasses import dataclass

import pandas as pd

from dashboard.views.folds import on_whole_cohort, variance_factor
from dashboard.views.run_data import RunData
from dashboard.views.sentences import result
from dashboard.views.thresholds import by_photograph
from dashboard.views.weighting import is_weighted, sampling_sentences
from pipeline.analysis.observations import Sample
from pipeline.core.problems import counted
from pipeline.core.screening_terms import percent
from pipeline.core.thresholds import Threshold
from pipeline.core.vocabulary import CLASSIFICATION, GLAUCOMA, NORMAL
from pipeline.core.wording import threshold_name, threshold_text
from pipeline.stats.calls import call_metrics
from pipeline.stats.design import weights_of

ERRORS, ALL = "errors", "all"
RULE_BUTTONS = {
    "stated": "As given",
    "makers": "Its developer’s",
    "protocol": "Default 0.5",
    "validation": "Chosen on validation",
}


@dataclass(frozen=True)
class Cell:
    """A selection of calls. `glaucoma` and `called` are set for the four of the confusion matrix."""

    title: str
    order: str
    glaucoma: bool | None = None
    called: bool | None = None


CELLS = {
    ERRORS: Cell("Wrong calls", "The most confidently wrong first."),
    ALL: Cell("All calls", "From the most confidently wrong to the most confidently right."),
    "true_positive": Cell("Glaucoma found", "Right calls, the least confident first.", True, True),
    "false_negative": Cell("Glaucoma missed", "Wrong calls, the lowest score first.", True, False),
    "false_positive": Cell("Normal wrongly flagged", "Wrong calls, the highest score first.", False, True),
    "true_negative": Cell("Normal cleared", "Right calls, the least confident first.", False, False),
}


def calls(data: RunData, model: str, cohort: str, threshold: float) -> pd.DataFrame:
    """A cohort's test photographs, from the most confidently wrong to the most confidently right."""
    rows = data.tested("predictions", model, cohort)
    wrongness = (rows["score"] - threshold).where(~rows["glaucoma"], threshold - rows["score"])
    return rows.assign(called=rows["score"] >= threshold).iloc[(-wrongness).argsort(kind="stable")]


def in_cell(called: pd.DataFrame, cell: str) -> pd.DataFrame:
    if cell in (ERRORS, ALL):
        return called if cell == ALL else called[called["glaucoma"] != called["called"]]
    return called[(called["glaucoma"] == CELLS[cell].glaucoma) & (called["called"] == CELLS[cell].called)]


def calls_finding(data: RunData, model: str, cohort: str, threshold: float) -> tuple[str, str]:
    headline, detail = result(data, CLASSIFICATION, model, cohort)
    detail += _errors_at(data, model, cohort, threshold)
    if _named(data, model, threshold) is None:
        detail += " For exploring only: a threshold picked on test photographs flatters the model."
    if (in_use := data.threshold_in_use(model)) and in_use.value != threshold:
        detail += f" All other results are at the threshold in use, {in_use}."
    return headline, " ".join([detail + on_whole_cohort(data, model, cohort), *sampling_sentences(data, cohort)])


def rates_line(data: RunData, model: str, cohort: str, threshold: float) -> str:
    shown = _named(data, model, threshold) or f"{threshold_text(threshold)} (chosen here, to explore)"
    counted_how = "Weighted, and counted" if is_weighted(data, cohort) else "Counted"
    return f"{counted_how} {by_photograph(data, [model])}, at a threshold of {shown}. With 95% intervals."


def cell_label(data: RunData, cohort: str, called: pd.DataFrame, cell: str) -> str:
    """As Markdown, with no text of the user's."""
    rows, title = in_cell(called, cell), CELLS[cell].title.lower()
    if cohort not in data.phases:
        return f"**{len(rows):,}** {title}"
    label = f"**{len(rows):,}** graded: {title}"
    if is_weighted(data, cohort):
        label += f" (weighted, {weights_of(data.sampling.patients_of(rows)).sum():,.0f})"
    return label


def _named(data: RunData, model: str, value: float) -> Threshold | None:
    """None for a value that is none of the model's stored thresholds."""
    stored = [Threshold(threshold, rule, data.prespecified) for rule, threshold in data.thresholds(model).items()]
    return next(
        (threshold for threshold in (data.threshold_in_use(model), *stored) if threshold and threshold.value == value),
        None,
    )


def _errors_at(data: RunData, model: str, cohort: str, threshold: float) -> str:
    called = calls(data, model, cohort, threshold)
    weighted_rates = rates(data, model, cohort, called).set_index("metric")["value"] if cohort in data.phases else None
    errors = []
    for glaucoma, verb, metric in ((True, "misses", "sensitivity"), (False, "wrongly flags", "specificity")):
        wrong = called.loc[called["glaucoma"] == glaucoma, "called"] != glaucoma
        noun = f"{GLAUCOMA if glaucoma else NORMAL} photograph"
        if weighted_rates is None and len(wrong):
            errors.append(f"{verb} {wrong.sum():,} of {counted(len(wrong), noun)}")
        elif weighted_rates is not None and pd.notna(weighted_rates[metric]):
            errors.append(f"{verb} an estimated {percent(1 - weighted_rates[metric])} of {noun}s")
    named = _named(data, model, threshold)
    at = threshold_name(named.rule if named else "", threshold)
    return f" At {at}, it {' and '.join(errors)}." if errors else ""


def rates(data: RunData, model: str, cohort: str, called: pd.DataFrame) -> pd.DataFrame:
    sample = Sample({}, variance_factor(data, model, cohort) or 1)
    patients = data.sampling.patients_of(called)
    estimates = sample.widened(call_metrics(called["glaucoma"].to_numpy(), called["called"].to_numpy(), patients))
    return pd.DataFrame({"metric": name} | estimates[name].row() for name in ("sensitivity", "specificity", "accuracy"))
