"""What the decision shows of each model, and of the cup-to-disc ratio, at one prevalence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from dashboard.views.names import model_label
from dashboard.views.overview.decision.choice import Choice, stored_difference
from dashboard.views.screening import targets
from dashboard.views.screening_data import screening_of
from pipeline.analysis.screening.head_to_head import Differences, matched_to, negated, paired_rates, with_other_scores
from pipeline.analysis.screening.screened import Screened
from pipeline.analysis.screening.subgroups import fairness_rows
from pipeline.analysis.screening.targets import target_rows
from pipeline.analysis.screening.verdicts import minimum_rows
from pipeline.core.arrays import Row
from pipeline.core.screening_terms import Handling, Outcome
from pipeline.core.target_terms import ChosenThreshold, chosen_thresholds
from pipeline.core.vocabulary import CUP_RATIO
from pipeline.core.wording import threshold_text

MOST_MODELS_SHOWN = 4  # With the ratio, that is as many columns as an A4 page can hold.
RATIO_TITLE = "Cup-to-disc ratio"


@dataclass(frozen=True)
class Column:
    model: str | None  # None for the ratio as a comparator
    title: str
    screened: Screened
    prevalence: float  # NaN where a sample cannot tell it
    auroc: Row
    against_leader: Differences  # this one minus the leader
    targets: Sequence[ChosenThreshold]
    # The rest depends on a threshold.
    threshold: str = "No threshold"  # with where it came from
    rates: Mapping[str, Row] = field(default_factory=dict)  # sensitivity, specificity, referred and missed
    goals: Sequence[Row] = ()
    subgroups: pd.DataFrame | None = None  # rows of `fairness`

    @property
    def has_intervals(self) -> bool:
        limits = [self.rates[metric]["ci_low"] for metric in ("sensitivity", "specificity") if self.rates]
        return bool(limits) and not pd.isna(limits).any()


def columns_of(choice: Choice, prevalence: float | None) -> list[Column]:
    """The leader, the next best models and the ratio. `prevalence` is None for the cohort's."""

    def make() -> list[Column]:
        models = list(dict.fromkeys([choice.leader, *choice.rivals, *choice.models]))[:MOST_MODELS_SHOWN]
        columns = [_of_model(choice, model, prevalence) for model in models]
        if (ratio := ratio_comparison(choice)) and not ratio["n_learnt_from"]:
            columns.append(_of_ratio(choice, ratio, prevalence))
        return [_at_a_threshold(choice, column, prevalence) for column in columns]

    return choice.data.keep(("decision columns", choice.cohort, prevalence), make)


def ratio_comparison(choice: Choice) -> Row | None:
    """The leader's row of `baseline_comparisons`."""
    rows = choice.data.table("baseline_comparisons", model=choice.leader, test_cohort=choice.cohort)
    return next(iter(rows.to_dict("records")), None)


def _of_model(choice: Choice, model: str, prevalence: float | None) -> Column:
    screened = choice.screened(model)
    return Column(
        model,
        RATIO_TITLE if model == CUP_RATIO else model_label(choice.data, model),
        screened,
        _prevalence(choice, screened, prevalence),
        choice.aurocs[model],
        {} if model == choice.leader else choice.differences(model, choice.leader),
        targets.choices(screening_of(choice.data), choice.selection(model, prevalence)),
    )


def _of_ratio(choice: Choice, comparison: Row, prevalence: float | None) -> Column:
    observed, leading = choice.data.observed, choice.screened(choice.leader)
    image_ids = observed.frame("images")["image_id"].iloc[leading.image_rows]
    ratios = image_ids.map(observed.cup_ratios.set_index("image_id")["ratio"]).to_numpy(float)
    screened = with_other_scores(leading, CUP_RATIO, ratios)
    aurocs = choice.data.table("baselines", baseline=CUP_RATIO, test_cohort=choice.cohort, metric="auroc")
    return Column(
        None,
        RATIO_TITLE,
        screened,
        _prevalence(choice, screened, prevalence),
        next(iter(aurocs.to_dict("records")), {"value": None, "ci_low": None, "method": comparison["method"]}),
        negated({"auroc": stored_difference(comparison)}),
        chosen_thresholds(target_rows(observed, screened, prevalence)).get((CUP_RATIO, choice.cohort), []),
    )


def _at_a_threshold(choice: Choice, column: Column, prevalence: float | None) -> Column:
    """At its threshold in use. Without one, it refers as many as the leader, or else aims at the user's target."""
    data = choice.data
    if column.model and (threshold := data.threshold_in_use(column.model)):
        return replace(
            column,
            threshold=f"Refers from {threshold}",
            rates=_rates(choice, column.screened, prevalence),
            goals=choice.goals[column.model],
            subgroups=screening_of(data).selected("fairness", choice.selection(column.model)),
        )
    if choice.screened(choice.leader).threshold is not None:
        return _matched(choice, column, prevalence)
    if chosen := next((target for target in column.targets if target.was_chosen), None):
        origin = f"Refers from {chosen.threshold} (chosen to {chosen.aim}, and cross-validated)"
        others = [target for target in column.targets if target is not chosen]
        return replace(column, threshold=origin, rates=chosen.metrics, targets=others)
    return column


def _matched(choice: Choice, column: Column, prevalence: float | None) -> Column:
    observed, leading = choice.data.observed, choice.screened(choice.leader)
    screened = matched_to(column.screened, leading, choice.unit, prevalence)
    leader = model_label(choice.data, choice.leader)
    if screened.threshold is None:
        return replace(column, threshold=f"No threshold was found that refers as few as {leader}")
    primary = (choice.unit, Handling.REFERRED)
    return replace(
        column,
        screened=screened,
        against_leader={**column.against_leader, **paired_rates(screened, leading, choice.unit)},
        threshold=f"Refers from {threshold_text(screened.threshold)} (matched here to the referrals of {leader})",
        rates=_rates(choice, screened, prevalence),
        goals=[row for row in minimum_rows(observed, screened) if (row["unit"], row["ungradable"]) == primary],
        subgroups=pd.DataFrame(fairness_rows(screened, *primary, observed.levels)),
    )


def _rates(choice: Choice, screened: Screened, prevalence: float | None) -> dict[str, Row]:
    referrals = screened.referrals(choice.unit, Handling.REFERRED)
    estimates = referrals.metrics(prevalence) | {"missed": referrals.outcome(Outcome.FALSE_NEGATIVE, prevalence)}
    return {name: estimate.row() for name, estimate in estimates.items()}


def _prevalence(choice: Choice, screened: Screened, stated: float | None) -> float:
    share = screened.referrals(choice.unit, Handling.REFERRED).prevalence.estimate.value if stated is None else stated
    return math.nan if share is None else share
