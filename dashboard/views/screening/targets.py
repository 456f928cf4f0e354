"""The thresholds that were chosen for the user's targets, and the trade-off between sensitivity and referrals."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from dashboard.views.names import model_phrase
from dashboard.views.screening_data import ScreeningData, Selection
from dashboard.views.tables import PLACE, Column, TableView, table_view
from pipeline.analysis.screening.targets import target_rows, trade_off
from pipeline.core.screening_terms import per_thousand, percent, stated_percent, with_limits
from pipeline.core.target_terms import HOW_ESTIMATED, ChosenThreshold, chosen_thresholds, target_findings
from pipeline.stats.auroc import has_enough_of_each
from pipeline.stats.targets import CannotChoose

HOW_TO_CHOOSE = "To have a threshold chosen for this cohort, give --target-sensitivity or --max-referrals."
NO_TRADE_OFF = (
    "That cannot be drawn here. It needs a single model’s scores, and enough patients of each label at all scores."
)


def choices(screening: ScreeningData, chosen: Selection) -> list[ChosenThreshold]:
    """As stored, or chosen again at the prevalence that the viewer selected."""
    pair = chosen.model, chosen.cohort

    def choose() -> list[ChosenThreshold]:
        if chosen.prevalence == screening.settings.prevalence:
            return chosen_thresholds(screening.data.run.rows("chosen_thresholds")).get(pair, [])
        rows = target_rows(screening.observed, screening.screened[pair], chosen.prevalence)
        return chosen_thresholds(rows).get(pair, [])

    return screening.data.keep(("chosen thresholds", *pair, chosen.prevalence), choose)


def findings(screening: ScreeningData, chosen: Selection) -> list[tuple[str, str]]:
    return target_findings(choices(screening, chosen), model_phrase(screening.data, chosen.model))


def trade_off_curve(screening: ScreeningData, chosen: Selection) -> pd.DataFrame | None:
    """A row for each threshold. None where the cohort gives no figures by patient for one stored model."""
    try:
        found = trade_off(screening.observed, screening.screened[chosen.model, chosen.cohort], chosen.prevalence)
    except CannotChoose:
        return None
    if not has_enough_of_each(found.visits.glaucoma, found.visits.patients):
        return None
    sensitivity, referred = found.curve()
    return pd.DataFrame({"threshold": found.thresholds, "sensitivity": sensitivity, "referred": referred})


def chosen_table(screening: ScreeningData, chosen: Selection | None = None) -> TableView:
    if chosen:
        listed = choices(screening, chosen)
    else:
        stored = chosen_thresholds(screening.data.run.rows("chosen_thresholds"))
        listed = [choice for of_pair in stored.values() for choice in of_pair]
    by_key = {(choice.row["model"], choice.row["test_cohort"], choice.row["target"]): choice for choice in listed}

    def column(text_of: Callable[[ChosenThreshold], str], otherwise: str | None = None) -> Column:
        def cell(row: Any) -> str | None:
            choice = by_key[row["model"], row["test_cohort"], row["target"]]
            return text_of(choice) if choice.was_chosen else otherwise

        return cell

    def estimate(metric: str, shown: Callable[[Any], str]) -> Column:
        return column(lambda choice: with_limits(choice.metrics[metric], shown))

    columns: dict[str, Column] = {
        "Target": "aim",
        "Threshold": "chosen",
        "Sensitivity": estimate("sensitivity", percent),
        "Specificity": estimate("specificity", percent),
        "Prevalence": lambda row: (stated_percent if row["prevalence_stated"] else percent)(row["prevalence"]),
        "PPV": estimate("ppv", percent),
        "Referred of 1,000": estimate("referred", per_thousand),
        "Missed of 1,000": estimate("missed", per_thousand),
        "Chance to miss the target": column(lambda choice: percent(choice.row["miss_chance"], 0)),
    }
    rows = pd.DataFrame(map(_wide_row, listed), columns=None if listed else ["model", "test_cohort"])
    where = {"model": chosen.model, "test_cohort": chosen.cohort} if chosen else {}
    title = "Thresholds chosen for new patients"
    return table_view(screening.data, "chosen_thresholds", title, HOW_ESTIMATED, rows, PLACE | columns, **where)


def _wide_row(choice: ChosenThreshold) -> dict[str, Any]:
    shared = ["model", "test_cohort", "target", "target_value", "threshold", "miss_chance", "prevalence"]
    row = {name: choice.row[name] for name in (*shared, "prevalence_stated")}
    row["aim"] = choice.aim.capitalize()
    row["chosen"] = choice.threshold if choice.was_chosen else f"None. {choice.explanation()}"
    for metric, estimate in choice.metrics.items():
        row |= {metric: estimate["value"], f"{metric}_low": estimate["ci_low"], f"{metric}_high": estimate["ci_high"]}
    return row


def target_methods(screening: ScreeningData) -> Iterator[str]:
    stored = chosen_thresholds(screening.data.run.rows("chosen_thresholds"))
    aims = dict.fromkeys(choice.aim for of_pair in stored.values() for choice in of_pair if choice.was_chosen)
    if aims:
        yield (
            f"For use on later patients, a threshold was chosen in each cohort to {', and another to '.join(aims)}, "
            "by patient and with ungradable photographs referred. Its performance was estimated by "
            "leave-one-patient-out cross-validation, and the chance that it misses its target from the one-sided "
            "interval that ends at the target. No other result used these thresholds."
        )
