"""The screening results in words."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from dashboard.views.names import model_phrase
from dashboard.views.screening_data import ScreeningData, Selection
from dashboard.views.weighting import is_weighted, sampling_sentences
from pipeline.analysis.phases import INTERIM
from pipeline.analysis.sampling import CHOSEN_BY_PHOTOGRAPH
from pipeline.analysis.screening.measure import counting_notes
from pipeline.analysis.screening.screened import NO_THRESHOLD
from pipeline.analysis.screening.targets import NOT_INDEPENDENT, is_at_chosen_threshold
from pipeline.core.arrays import Row
from pipeline.core.problems import counted
from pipeline.core.screening_terms import (
    PATIENT_RULE,
    SCREENED,
    Goal,
    GoalVerdict,
    Handling,
    Outcome,
    Unit,
    comparator_name,
    goal_name,
    joint_verdict,
    mean_count_text,
    patients_to_settle,
    per_thousand,
    percent,
    points,
    prevalence_note,
    stated_percent,
    too_few_text,
    with_limits,
)
from pipeline.core.thresholds import users_origin

FINDER_ANALYSIS = (
    "This second analysis is model-labelled: it also refers the photographs that the disc finder judges ungradable, "
    "and graders often disagree with that judgement."
)
_TALLIES = {
    GoalVerdict.MET: "met",
    GoalVerdict.NOT_MET: "not met",
    GoalVerdict.TOO_FEW: "that this sample cannot tell",
}


def answer(screening: ScreeningData, chosen: Selection) -> tuple[str, str]:
    """A headline, and one paragraph that can be read without the rest of the page."""
    headline, paragraph = _answer(screening, chosen)
    phases = screening.data.phases.get(chosen.cohort)
    return f"{INTERIM}. {headline}" if phases and phases.interim else headline, paragraph


def _answer(screening: ScreeningData, chosen: Selection) -> tuple[str, str]:
    metrics = screening.selected("screening", chosen).set_index("metric")
    outcomes = screening.selected("screening_outcomes", chosen).set_index("outcome")
    model = model_phrase(screening.data, chosen.model)
    if outcomes.empty:
        return (
            f"Whom {model} would refer in {chosen.cohort} cannot be told, since it has no threshold yet.",
            f"That is because {NO_THRESHOLD}.",
        )
    first, unit = metrics.iloc[0], chosen.unit
    opening = [f"The model refers from a score of {screening.data.threshold_in_use(chosen.model)}."]
    ppv = metrics.loc["ppv"]
    of_referred = [f"Of those referred, {_found(ppv, percent)} have glaucoma."] if pd.notna(ppv["value"]) else []
    if (phases := screening.data.phases.get(chosen.cohort)) and phases.unrepresented:
        headline = f"How much glaucoma {model} would miss on {chosen.cohort} is not known yet: {phases.whom_to_grade}."
        return headline, " ".join(opening + of_referred)
    if phases and phases.by_photograph and unit == Unit.PATIENT:
        return (
            f"There are no screening results by patient on {chosen.cohort}.",
            f"That is because {CHOSEN_BY_PHOTOGRAPH}.",
        )
    weighted = is_weighted(screening.data, chosen.cohort)
    opening += _counts(chosen, outcomes, metrics, weighted)
    closing = [
        *_ungradable(screening, chosen),
        *_goals(screening, chosen),
        *([PATIENT_RULE] if unit == Unit.PATIENT else []),
    ]
    if metrics.loc[["sensitivity", "specificity"], "ci_low"].isna().any():
        headline = f"The test set of {chosen.cohort} has too few patients to say whom {model} would refer and miss."
        return headline, " ".join(opening + closing)
    referred, missed = metrics.loc["referred"], outcomes.loc[Outcome.FALSE_NEGATIVE]
    units = f"{SCREENED:,} {'gradable ' if _leaves_some_out(screening, chosen) else ''}{unit}s"
    prevalence = percent(first["prevalence"]) if chosen.prevalence is None else stated_percent(chosen.prevalence)
    refers, misses = (
        f"would refer about {per_thousand(referred['value'])}",
        f"miss about {per_thousand(missed['value'])}",
    )
    if outcomes.at[Outcome.FALSE_POSITIVE, "mean_count"] == 0:  # None in a sample is not none in a clinic.
        refers, misses = f"could refer up to {per_thousand(referred['ci_high'])}", f"would {misses}"
    if missed["mean_count"] == 0:
        misses = f"could miss up to {per_thousand(missed['ci_high'])}"
    headline = (
        f"Of {units} like those of {chosen.cohort}, {model} {refers} "
        f"and {misses} of the {per_thousand(first['prevalence'])} with glaucoma."
    )
    whose = "the cohort’s" if weighted else "the sample’s"
    middle = [
        f"At {whose if chosen.prevalence is None else 'a'} prevalence of {prevalence}, screening {units} "
        f"means {_found(referred, per_thousand, ' referred')} and {_found(missed, per_thousand, ' missed')}."
    ]
    return headline, " ".join(opening + middle + of_referred + closing)


def caveats(screening: ScreeningData, chosen: Selection) -> Iterator[str]:
    screened = screening.screened[chosen.model, chosen.cohort]
    stated = screening.settings.prevalence
    if sampling := sampling_sentences(screening.data, chosen.cohort):
        yield " ".join(sampling)
    if is_at_chosen_threshold(screened, screening.data.run.rows("chosen_thresholds")):
        yield NOT_INDEPENDENT
    if chosen.prevalence is None:
        yield prevalence_note(chosen.cohort in screening.data.phases)
    elif chosen.prevalence != stated:
        yield (
            "This prevalence was chosen here, to explore. "
            + ("The run states none." if stated is None else f"The run states {stated_percent(stated)}.")
        )
    nameless = int((~screening.data.images["has_patient_id"].iloc[screened.image_rows]).sum())
    if nameless:
        yield (
            f"There is no patient id for {nameless:,} of these {counted(len(screened.image_rows), 'photograph')}. "
            "Each counts as a patient, so two eyes of one person are not joined."
        )
    yield from counting_notes(screened)
    if chosen.handling == Handling.WITH_FINDER:
        yield FINDER_ANALYSIS


def _found(row: Row, shown: Callable[[Any], str], noun: str = "", brackets: str = "") -> str:
    if pd.isna(row["value"]):
        return f"unknown ({row['method'].partition(': ')[2]})"
    if pd.isna(row["ci_low"]):
        return f"{shown(row['value'])}{noun} ({row['method']})"
    return (
        f"{shown(row['value'])}{noun} ({brackets}{shown(row['ci_low']).removesuffix('%')} to {shown(row['ci_high'])})"
    )


def _leaves_some_out(screening: ScreeningData, chosen: Selection) -> bool:
    ungradable = screening.screened[chosen.model, chosen.cohort].ungradable
    return chosen.handling == Handling.LEFT_OUT and bool(ungradable.any())


def _counts(chosen: Selection, outcomes: pd.DataFrame, metrics: pd.DataFrame, weighted: bool) -> Iterator[str]:
    found, missed, false, cleared = outcomes["mean_count"][list(Outcome)]
    on_average = "" if all(count == round(count) for count in (found, missed, false, cleared)) else " on average"
    sensitivity, specificity = (
        _found(metrics.loc[name], percent, brackets="95% interval " if name == "sensitivity" else "")
        for name in ("sensitivity", "specificity")
    )
    if weighted:
        yield (
            f"Weighted, and by {chosen.unit}, sensitivity is {sensitivity} and specificity is {specificity}. They "
            f"rest on {mean_count_text(found + missed)} graded {chosen.unit}s with glaucoma and "
            f"{mean_count_text(false + cleared)} without."
        )
        return
    yield (
        f"In the test set{on_average}, {mean_count_text(found)} of {mean_count_text(found + missed)} {chosen.unit}"
        f"{'' if found + missed == 1 else 's'} with glaucoma were referred, a sensitivity of {sensitivity}, and "
        f"{mean_count_text(cleared)} of {mean_count_text(false + cleared)} without it were not, a specificity of "
        f"{specificity}."
        if found + missed and false + cleared
        else f"Sensitivity is {sensitivity}, and specificity is {specificity}."
    )


def _ungradable(screening: ScreeningData, chosen: Selection) -> Iterator[str]:
    screened = screening.screened[chosen.model, chosen.cohort]

    def rates(handling: Handling) -> str:
        values = screening.selected("screening", replace(chosen, handling=handling)).set_index("metric")["value"]
        sensitivity, specificity = (
            "unknown" if pd.isna(values[name]) else percent(values[name]) for name in ("sensitivity", "specificity")
        )
        return f"sensitivity is {sensitivity} and specificity {specificity}"

    photographs = counted(len(screened.scores), "photograph" if screened.design is None else "graded photograph")
    if screened.ungradable.any():
        here, other = Handling.REFERRED, Handling.LEFT_OUT
        if chosen.handling == Handling.LEFT_OUT:
            here, other = other, here
        yield f"Marked ungradable or refused by the model: {screened.ungradable.sum():,} of {photographs}."
        if chosen.handling != Handling.WITH_FINDER:
            yield f"They are {here} here; with them {other}, {rates(other)}."
    else:
        yield "No photograph is marked ungradable."
    if by_finder := int(screened.finder_ungradable.sum()):
        judged = f"The disc finder alone judges {counted(by_finder, 'photograph')} ungradable (model-labelled)."
        if chosen.handling == Handling.WITH_FINDER:
            yield f"{judged} They are referred here; at their scores, {rates(Handling.REFERRED)}."
        else:
            yield f"{judged} They count at their scores; with every ungradable referred, {rates(Handling.WITH_FINDER)}."


def _by_goal(screening: ScreeningData, chosen: Selection) -> dict[str, list[Row]]:
    """The least rates are one goal, and so is each comparator."""
    goals: dict[str, list[Row]] = {}
    for row in screening.selected("verdicts", chosen).to_dict("records"):
        minimum = row["goal"] == Goal.MINIMUM
        goals.setdefault("" if minimum else f"non-inferiority to {comparator_name(row)}", []).append(row)
    least = " and ".join(goal_name(row).lower() for row in goals.get("", ()))
    return {name or least: rows for name, rows in goals.items()}


def _joint(rows: list[Row]) -> str:
    verdict = joint_verdict(row["verdict"] for row in rows)
    open_rows = [row for row in rows if row["verdict"] != GoalVerdict.MET]
    if verdict != GoalVerdict.TOO_FEW:
        return verdict.value
    if any(pd.isna(row["value"]) for row in open_rows):
        return "this sample cannot tell"
    needed, failing = patients_to_settle(rows)
    return verdict.value if needed is None else too_few_text(int(rows[0]["n_patients"]), needed, failing)


def _notes(rows: list[Row]) -> Iterator[str]:
    """What a goal's verdicts leave out or turn on."""
    notes = {row["metric"]: row["note"] for row in rows if pd.notna(row["note"])}
    if len(notes) == len(rows) and len(set(notes.values())) == 1:
        yield rows[0]["note"]
    else:
        yield from (f"For {metric}: {note[0].lower()}{note[1:]}" for metric, note in notes.items())


def _goals(screening: ScreeningData, chosen: Selection) -> Iterator[str]:
    goals = _by_goal(screening, chosen)
    if len(goals) == 1:
        ((name, rows),) = goals.items()
        yield f"On the goal of {name}, the verdict is: {_joint(rows)}."
        yield from _notes(rows)
    elif goals:
        verdicts = Counter(joint_verdict(row["verdict"] for row in rows) for rows in goals.values())
        parts = (f"{verdicts[verdict]} {words}" for verdict, words in _TALLIES.items() if verdicts[verdict])
        yield f"Of the {len(goals)} goals {users_origin(screening.data.prespecified)}: {', '.join(parts)}."


def goals_line(screening: ScreeningData, chosen: Selection) -> str:
    if screening.selected("verdicts", chosen).empty:
        return (
            "No goal applies to this model on this cohort. Set goals before you see results, with --min-sensitivity, "
            "--min-specificity or --margin."
        )
    primary = (chosen.unit, chosen.handling) == (Unit.PATIENT, Handling.REFERRED)
    return "" if primary else "This is a second analysis. The primary one is by patient, with ungradables referred."


def goal_findings(screening: ScreeningData, chosen: Selection) -> Iterator[tuple[str, str, str, str]]:
    """For `markup.findings`."""
    styles = {GoalVerdict.MET: "gains", GoalVerdict.NOT_MET: "costs", GoalVerdict.TOO_FEW: "differs"}
    for name, rows in _by_goal(screening, chosen).items():
        parts = (
            f"{row['metric'].capitalize()}: {goal_figure(row)}, {row['verdict']}."
            if pd.notna(row["value"])
            else f"{row['metric'].capitalize()} is {row['method']}."
            for row in rows
        )
        margin = f" within {-100 * rows[0]['bound']:.6g} points" if rows[0]["goal"] != Goal.MINIMUM else ""
        style = styles[joint_verdict(row["verdict"] for row in rows)]
        yield name[0].upper() + name[1:] + margin, _joint(rows), " ".join([*parts, *_notes(rows)]), style


def goal_figure(row: Row) -> str:
    if row["goal"] == Goal.MINIMUM or pd.isna(row["value"]):
        return with_limits(row, percent)
    rates = f"{percent(row['model_value'])} against {percent(row['comparator_value'])}"
    return f"{rates}, a difference of {_found(row, points, ' points')}"
