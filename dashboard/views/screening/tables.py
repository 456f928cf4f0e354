"""The screening tables as people read them: of the whole run, or of one model on one cohort."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dashboard.views.screening.sentences import goal_figure
from dashboard.views.screening_data import ScreeningData, Selection
from dashboard.views.sentences import withheld_levels
from dashboard.views.tables import Column, TableView, table_view
from pipeline.core.problems import some_of
from pipeline.core.screening_terms import (
    PATIENT_RULE,
    POWER,
    Handling,
    Outcome,
    goal_name,
    mean_count_text,
    per_thousand,
    percent,
    points,
    prevalence_note,
    stated_percent,
    verdict_text,
    with_limits,
)
from pipeline.core.thresholds import users_origin
from pipeline.core.wording import metric_name, p_value

_KEYS = ["model", "test_cohort", "unit", "ungradable"]
_OPERATING_POINT = ["threshold", "threshold_rule", "prevalence", "prevalence_stated"]
_PARTS = {"value": "", "ci_low": "_low", "ci_high": "_high", "method": "_method"}
NONE = "none"


def accuracy(screening: ScreeningData, chosen: Selection | None = None) -> TableView:
    rates = {metric_name(name): _estimate(name, percent) for name in ("sensitivity", "specificity")}
    line = f"With 95% intervals by patient. {PATIENT_RULE}"
    rows = _wide(screening, chosen, ["sensitivity", "specificity"])
    columns = _place(chosen) | {"Threshold": lambda row: screening.data.threshold_in_use(row["model"])} | rates
    return _view(
        screening, chosen, "screening_accuracy", "Sensitivity and specificity in screening", line, rows, columns
    )


def at_prevalence(screening: ScreeningData, chosen: Selection | None = None) -> TableView:
    columns: dict[str, Column] = {
        "Prevalence": lambda row: (stated_percent if row["prevalence_stated"] else percent)(row["prevalence"]),
        "PPV": _estimate("ppv", percent),
        "NPV": _estimate("npv", percent),
        "Referred of 1,000": _estimate("referred", per_thousand),
        "Missed of 1,000": _estimate("missed", per_thousand),
        "Net benefit of 1,000": _estimate("net_benefit", per_thousand),
    }
    line = (
        "PPV is the share of those referred who have glaucoma, and NPV that of the others who do not. Net benefit "
        "is cases found, less needless referrals weighted by the odds of the model’s threshold; if you weigh them "
        "otherwise, read the decision curve. With 95% intervals by patient."
    )
    rows = _wide(screening, chosen, ["ppv", "npv", "referred", "missed", "net_benefit"])
    if (chosen or screening.settings).prevalence is None:
        line += f" {prevalence_note(set(rows['test_cohort']) <= screening.data.phases.keys())}"
    return _view(
        screening, chosen, "screening_referrals", "Referrals and missed cases", line, rows, _place(chosen) | columns
    )


def two_by_two(screening: ScreeningData, chosen: Selection | None = None) -> TableView:
    outcomes = _once_if_alike(screening, screening.table("screening_outcomes", chosen))
    rows = []
    everyone: dict[tuple[str, ...], tuple[float, float]] = {}
    for key, cells in outcomes.groupby(_KEYS, sort=False):
        found, missed, false, cleared = cells.set_index("outcome")["mean_count"][list(Outcome)]
        lines = {"referred": (found, false), "not referred": (missed, cleared)}
        ill, well = everyone.setdefault(key[:3], (found + missed, false + cleared))
        if key[3] == Handling.LEFT_OUT:
            lines["left out"] = ill - found - missed, well - false - cleared
        rows += [(*key, result, *np.round([*counts, sum(counts)], 6) + 0) for result, counts in lines.items()]
    table = pd.DataFrame(rows, columns=[*_KEYS, "result", "glaucoma", "normal", "total"])
    counts_shown = {"Glaucoma": _count("glaucoma"), "No glaucoma": _count("normal"), "Total": _count("total")}
    columns = _place(chosen) | {"Result": "result"} | counts_shown
    line = "As counted in the test set. A patient is left out only if neither eye is gradable."
    if sampled := [cohort for cohort in table["test_cohort"].unique() if cohort in screening.data.phases]:
        line += (
            f" On {some_of(sampled)} these are counts of the graded, and a rate worked out from them would be biased."
        )
    if (table[["glaucoma", "normal"]] % 1).any(axis=None):
        line += " A count with a decimal is a mean over patients’ visits and repeated photographs."
    return _view(screening, chosen, "two_by_two", "2 × 2 tables", line, table, columns)


def verdicts(screening: ScreeningData, chosen: Selection | None = None) -> TableView:
    columns: dict[str, Column] = {"Goal": goal_name, "Found (95% interval)": goal_figure, "Verdict": verdict_text}
    line = (
        "Met where the whole interval lies above the goal, and not met where it lies below. Patients needed give a "
        f"chance of {stated_percent(POWER)} to tell, if the estimate is the truth and the mix of patients stays; "
        "against a model’s own cohort, that one must grow in proportion. The primary analysis is by patient, with "
        "ungradable photographs referred."
    )
    rows = screening.table("verdicts", chosen)
    # A reader's own ungradable photographs can set the two handlings apart.
    repeated = rows.drop(columns="ungradable").duplicated() & (rows["ungradable"] == Handling.LEFT_OUT)
    rows = rows[~repeated | _has_ungradable(screening, rows)]
    title = f"Goals {users_origin(screening.data.prespecified)}"
    return _view(screening, chosen, "screening_goals", title, line, rows, _place(chosen) | columns)


def fairness(screening: ScreeningData, chosen: Selection | None = None) -> TableView:
    columns: dict[str, Column] = {
        "Attribute": "attribute",
        "Metric": lambda row: metric_name(row["metric"]),
        "Subgroup": lambda row: f"{row['level']}: {percent(row['value'])} (n = {row['n_patients']:,})",
        "Largest subgroup": lambda row: (
            f"{row['reference_level']}: {percent(row['reference_value'])} (n = {row['reference_patients']:,})"
        ),
        "Difference in points (95% interval)": lambda row: with_limits(row, points, "difference"),
        "Holm p": lambda row: p_value(row["p_holm"]),
    }
    line = (
        "Each subgroup minus the largest; n counts patients. Holm p allows for all of one model’s comparisons in one "
        "analysis of one cohort; the intervals do not. Whoever has no value, or several, is in no "
        f"subgroup.{withheld_levels(screening.data)}"
    )
    rows = screening.selected("fairness", chosen) if chosen else screening.table("fairness")
    place = {} if chosen else _place(None)
    return _view(
        screening,
        chosen,
        "fairness",
        "Differences between subgroups",
        line,
        _once_if_alike(screening, rows),
        place | columns,
    )


def ungradable_rates(screening: ScreeningData, chosen: Selection | None = None) -> TableView:
    columns: dict[str, Column] = {
        "Subgroup": lambda row: "all" if pd.isna(row["attribute"]) else f"{row['attribute']}: {row['level']}",
        "Ungradable": lambda row: f"{row['count']:,} of {row['total']:,}",
        "Rate (95% interval)": lambda row: with_limits(row, percent),
    }
    line = (
        "By patient, it counts those with an ungradable eye, averaged over their visits and photographs."
        + withheld_levels(screening.data)
    )
    rows = screening.selected("ungradable_rates", chosen) if chosen else screening.table("ungradable_rates")
    place = {title: name for title, name in _place(chosen).items() if name != "ungradable"}
    rows = rows[_has_ungradable(screening, rows)]
    return _view(screening, chosen, "ungradable", "Ungradable photographs", line, rows, place | columns)


def decision_curve(screening: ScreeningData, chosen: Selection) -> TableView:
    """The points of the chart, in the units of its axes."""
    columns: dict[str, Column] = {
        "Strategy": "strategy",
        "Threshold probability": lambda row: percent(row["threshold_probability"]),
        "Net benefit of 1,000 screened": lambda row: with_limits(row, per_thousand),
    }
    rows = screening.decision_curve(chosen)
    return _view(screening, chosen, "decision", "Decision curve", "", rows, _place(chosen) | columns)


def decision_curves(screening: ScreeningData, selections: list[Selection]) -> pd.DataFrame:
    return pd.concat([screening.decision_curve(selection) for selection in selections], ignore_index=True)


RESULTS = (accuracy, at_prevalence, verdicts, two_by_two, ungradable_rates)


def _view(
    screening: ScreeningData,
    chosen: Selection | None,
    name: str,
    title: str,
    line: str,
    rows: pd.DataFrame,
    columns: Mapping[str, Column],
) -> TableView:
    where = {"model": chosen.model, "test_cohort": chosen.cohort} if chosen else {}
    return table_view(screening.data, name, title, line, rows, columns, **where)


def _place(chosen: Selection | None) -> dict[str, Column]:
    how: dict[str, Column] = {"By": "unit", "Ungradables": "ungradable"}
    return how if chosen else {"Model": "model", "Tested on": "test_cohort", **how}


def _count(column: str) -> Column:
    return lambda row: mean_count_text(row[column])


def _estimate(metric: str, shown: Callable[[Any], str]) -> Column:
    def cell(row: Mapping[str, Any]) -> str | None:
        parts = {name: row.get(metric + suffix) for name, suffix in _PARTS.items()}
        return None if pd.isna(parts["method"]) else with_limits(parts, shown)

    return cell


def _wide(screening: ScreeningData, chosen: Selection | None, metrics: list[str]) -> pd.DataFrame:
    outcomes, rows = screening.table("screening_outcomes", chosen), screening.table("screening", chosen)
    wide = rows[_KEYS + _OPERATING_POINT].drop_duplicates(_KEYS)
    for metric in metrics:
        metric_rows = (
            outcomes[outcomes["outcome"] == Outcome.FALSE_NEGATIVE]
            if metric == "missed"
            else rows[rows["metric"] == metric]
        )
        metric_rows = metric_rows[[*_KEYS, *_PARTS]].rename(
            columns={name: metric + suffix for name, suffix in _PARTS.items()}
        )
        wide = wide.merge(metric_rows.astype(wide[_KEYS].dtypes.to_dict()), on=_KEYS, how="left")
    return _once_if_alike(screening, wide)


def _has_ungradable(screening: ScreeningData, rows: pd.DataFrame) -> pd.Series:
    rates = screening.table("ungradable_rates")
    marked = set(rates.loc[rates["value"] > 0, ["model", "test_cohort"]].itertuples(index=False, name=None))
    return pd.Series([key in marked for key in zip(rows["model"], rows["test_cohort"], strict=True)], rows.index, bool)


def _once_if_alike(screening: ScreeningData, rows: pd.DataFrame) -> pd.DataFrame:
    """Without ungradable photographs, the two ways to handle them give the same rows."""
    marked = _has_ungradable(screening, rows)
    distinct = marked | (rows["ungradable"] == Handling.WITH_FINDER)
    kept = distinct | (rows["ungradable"] == rows["ungradable"].iloc[0] if len(rows) else distinct)
    return rows.assign(ungradable=rows["ungradable"].where(distinct, NONE))[kept]
