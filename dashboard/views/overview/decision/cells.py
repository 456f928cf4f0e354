"""The cells of the decision's table, as HTML. A cell is empty where its column has nothing to show."""

from collections import Counter
from collections.abc import Callable, Mapping
from html import escape

import numpy as np
import pandas as pd

from dashboard.views import markup
from dashboard.views.overview.decision.choice import Choice
from dashboard.views.overview.decision.columns import Column, ratio_comparison
from dashboard.views.overview.decision.wording import chosen_model, is_interim
from dashboard.views.people import OUTCOME_COLOURS, people, whole_numbers
from dashboard.views.screening.fairness import worst_served
from dashboard.views.screening_data import screening_of
from pipeline.core.arrays import Row
from pipeline.core.screening_terms import (
    Goal,
    GoalVerdict,
    Outcome,
    joint_verdict,
    per_thousand,
    percent,
    points,
    with_limits,
)
from pipeline.core.vocabulary import CLASSIFICATION, CUP_SIZES, SIGNIFICANT
from pipeline.core.wording import is_notable_fall, number

_VERDICTS = {
    GoalVerdict.MET: ("met", "✓", "Met"),
    GoalVerdict.NOT_MET: ("failed", "✕", "Not met"),
    GoalVerdict.TOO_FEW: ("open", "?", "Cannot tell"),
}


def title(choice: Choice, column: Column, link: Callable[[str], str | None]) -> str:
    name = markup.anchor(link(column.model) if column.model else None, escape(column.title), "name")
    if column.model is not None and column.model == chosen_model(choice):
        name += f'<span class="fg-chip chosen">{"Leads so far" if is_interim(choice) else "Choose"}</span>'
    return f"<div>{name}</div>{_small(column.threshold)}"


def rate(choice: Choice, metric: str, bound: float | None, column: Column) -> str:
    if not column.rates:
        return ""
    row = column.rates[metric]
    verdicts = [goal["verdict"] for goal in column.goals if (goal["goal"], goal["metric"]) == (Goal.MINIMUM, metric)]
    gaps = screening_of(choice.data).primary_gaps()
    falls = [gap for gap in _gaps_of(choice, column, gaps[gaps["metric"] == metric]) if is_notable_fall(gap)]
    return (
        f"<div>{_estimate(row, percent)}</div><div>{_bar(row, bound)}{''.join(map(_chip, verdicts))}</div>"
        + "".join(_small(f"↓ from {percent(gap['own'])} on {gap['own_cohort']}", "fall") for gap in falls[:1])
    )


def auroc(choice: Choice, column: Column) -> str:
    """With the AUROC on the training cohort from which it falls furthest."""
    data, cell = choice.data, f"<div>{_estimate(column.auroc, number)}</div>"
    for gap in _gaps_of(choice, column, data.table("gaps", task=CLASSIFICATION, metric="auroc"))[:1]:
        own = number(data.metrics(CLASSIFICATION, gap["model"], gap["own_cohort"]).at["auroc", "value"])
        if gap["difference"] > 0 and gap["p_holm"] < SIGNIFICANT:
            return cell + _small(f"↓ from {own} on {gap['own_cohort']}", "fall")
        return cell + _small(f"{own} on {gap['own_cohort']}")
    return cell


def _gaps_of(choice: Choice, column: Column, gaps: pd.DataFrame) -> list[Row]:
    """The largest first."""
    rows = gaps[(gaps["model"] == column.model) & (gaps["other_cohort"] == choice.cohort)].dropna(subset="difference")
    return list(rows.sort_values("difference", ascending=False).to_dict("records"))


def non_inferiority(kind: Goal, column: Column) -> str:
    """One verdict for all comparators of a kind."""
    if not (goals := [goal for goal in column.goals if goal["goal"] == kind]):
        return ""
    comparators = {goal["comparator"] for goal in goals}
    if len(comparators) == 1:
        detail = ", ".join(f"{goal['metric']} {points(goal['value'])}" for goal in goals).capitalize()
    else:
        counts = Counter(
            joint_verdict(goal["verdict"] for goal in goals if goal["comparator"] == name) for name in comparators
        )
        tallies = (
            f"{words.lower()} for {counts[verdict]}" for verdict, (*_, words) in _VERDICTS.items() if counts[verdict]
        )
        detail = f"Of {len(comparators)}: {', '.join(tallies)}"
    return _chip(joint_verdict(goal["verdict"] for goal in goals)) + _small(detail)


def with_glaucoma(column: Column) -> str:
    if not (shares := _shares(column)):
        return ""
    found, missed = _count(shares, Outcome.TRUE_POSITIVE, "found"), _count(shares, Outcome.FALSE_NEGATIVE, "missed")
    return (
        f"<div>{_key(Outcome.TRUE_POSITIVE, found)}</div>"
        f"<div>{_key(Outcome.FALSE_NEGATIVE, missed)} {_limits(column.rates['missed'], per_thousand)}</div>"
        + people(whole_numbers(shares), [Outcome.TRUE_POSITIVE, Outcome.FALSE_NEGATIVE], f"{found}, {missed}")
    )


def without_glaucoma(column: Column) -> str:
    if not (shares := _shares(column)):
        return ""
    needless = _count(shares, Outcome.FALSE_POSITIVE, "referred needlessly")
    drawn = people(whole_numbers(shares), [Outcome.FALSE_POSITIVE, Outcome.TRUE_NEGATIVE], needless)
    return f"<div>{_key(Outcome.FALSE_POSITIVE, needless)}</div>{drawn}"


def _count(shares: Mapping[Outcome, float], outcome: Outcome, words: str) -> str:
    """From 10 up it is the number drawn, so that the numbers add up."""
    drawn = whole_numbers(shares)[outcome]
    return f"{f'{drawn:,}' if drawn >= 10 else per_thousand(shares[outcome])} {words}"


def _shares(column: Column) -> dict[Outcome, float]:
    """Empty without intervals: a thousand figures would lend a handful of patients a certainty that they lack."""
    if not column.has_intervals:
        return {}
    missed, referred = (column.rates[name]["value"] for name in ("missed", "referred"))
    found = max(column.prevalence - missed, 0)
    return {
        Outcome.TRUE_POSITIVE: found,
        Outcome.FALSE_NEGATIVE: missed,
        Outcome.FALSE_POSITIVE: max(referred - found, 0),
    }


def referred(column: Column) -> str:
    return f"<div>{_estimate(column.rates['referred'], per_thousand)}</div>" if column.has_intervals else ""


def at_targets(column: Column) -> str:
    return "".join(
        _small(
            f"To {target.aim}: from {target.threshold}, it refers {per_thousand(target.metrics['referred']['value'])} "
            f"and misses {per_thousand(target.metrics['missed']['value'])}."
            if target.was_chosen
            else f"No threshold was found to {target.aim}."
        )
        for target in column.targets
    )


def difference(choice: Choice, metric: str, column: Column) -> str:
    found, shown = column.against_leader.get(metric), _signed if metric == "auroc" else points
    if found is None or found.difference is None:
        return ""
    is_clear = found.p_value is not None and found.p_value < choice.level
    if column.model is None and metric == "auroc" and (stored := ratio_comparison(choice)):
        is_clear = stored["p_holm"] < SIGNIFICANT  # as every other page judges it
    tag = "strong" if is_clear else "span"
    return f"<div><{tag}>{shown(found.difference)}</{tag}> {_limits(found.row(), shown)}</div>"


def subgroups(choice: Choice, column: Column) -> str:
    if column.subgroups is None:
        return ""
    text, is_clear = worst_served(choice.data, choice.selection(choice.leader), column.subgroups)
    return _small(text, "fall" if is_clear else "")


def small_cups(choice: Choice, column: Column) -> str:
    """Sensitivity by photograph, for the third of glaucoma with the smallest cups."""
    if column.model is None or choice.data.threshold_in_use(column.model) is None:
        return ""
    rows = choice.data.table("cup_sensitivity", model=column.model, test_cohort=choice.cohort).dropna(subset="ci_low")
    if len(rows) < len(CUP_SIZES):
        return ""
    smallest, _, largest = (rows[rows["cup_size"] == size].iloc[0] for size in CUP_SIZES)
    text = f"Finds {with_limits(smallest, percent)}, against {percent(largest['value'])} of the largest."
    return _small(text, "fall" if smallest["ci_high"] < largest["ci_low"] else "")


def ungradable(column: Column) -> str:
    screened = column.screened
    share = np.average(screened.ungradable, weights=screened.weights)
    return _small(f"{percent(share)} of photographs") if share else ""


def _estimate(row: Row, shown: Callable[[float], str]) -> str:
    if pd.isna(row["value"]):
        return _small(str(row["method"]).capitalize())
    return f"<b>{escape(shown(row['value']))}</b> {_limits(row, shown)}"


def _limits(row: Row, shown: Callable[[float], str]) -> str:
    ends = (shown(row[end]).removesuffix("%") for end in ("ci_low", "ci_high"))
    return f'<span class="fg-range">({"no interval" if pd.isna(row["ci_low"]) else escape(" to ".join(ends))})</span>'


def _bar(row: Row, bound: float | None) -> str:
    """The estimate and its interval on a scale from 0 to 100%, with a line at the goal."""
    if pd.isna(row["ci_low"]):
        return ""
    marks = [
        ("range", f"left:{row['ci_low']:.1%};right:{1 - row['ci_high']:.1%}"),
        ("point", f"left:{row['value']:.1%}"),
    ]
    marks += [] if bound is None else [("goal", f"left:{bound:.1%}")]
    inner = "".join(f'<i class="{name}" style="{place}"></i>' for name, place in marks)
    return f'<div class="fg-bar" aria-hidden="true">{inner}</div>'


def _signed(value: float) -> str:
    return f"{value:+z.3f}".replace("-", "−")


def _chip(verdict: str) -> str:
    style, sign, words = _VERDICTS[GoalVerdict(verdict)]
    return f'<span class="fg-chip {style}">{sign} {words}</span>'


def _key(outcome: Outcome, text: str) -> str:
    return f'<strong><span class="fg-dot" style="background:{OUTCOME_COLOURS[outcome]}"></span>{escape(text)}</strong>'


def _small(text: str, style: str = "") -> str:
    return f'<small class="{style}">{escape(text)}</small>'
