"""The screening metrics, the 2 × 2 table and the decision curve of one model on one cohort."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pipeline.analysis.screening.screened import NO_THRESHOLD, Screened
from pipeline.core.arrays import Row
from pipeline.core.screening_terms import Handling, Outcome, Unit
from pipeline.stats.design import (
    lacking,
)
from pipeline.stats.screening import SCREENING_METRICS, Referrals

AT_THRESHOLD = "the model at its threshold"
AS_RISK = "its score taken as the risk"
REFER_ALL = "refer all"
REFER_NONE = "refer none"


def metric_rows(screened: Screened, unit: Unit, handling: Handling, prevalence: float | None) -> Iterator[Row]:
    """Net benefit takes the model's threshold as the threshold probability, as a decision curve does."""
    referrals, threshold = screened.referrals(unit, handling), screened.threshold
    if threshold is None:
        metrics = dict.fromkeys(SCREENING_METRICS, referrals.not_estimable(NO_THRESHOLD))
    elif screened.probabilities and threshold < 1:
        metrics = referrals.metrics(prevalence) | {"net_benefit": referrals.net_benefit(threshold, prevalence)}
    else:
        reason = "the threshold is not a probability below 1, so it gives no weight to a needless referral"
        metrics = referrals.metrics(prevalence) | {"net_benefit": referrals.not_estimable(reason)}
    if threshold is not None and prevalence is None and lacking(referrals.design):
        metrics["ppv"] = referrals.of_the_referred(threshold).metrics(None)["ppv"]
    place = _about(screened, referrals, prevalence)
    yield from ({**place, "metric": name, **estimate.row()} for name, estimate in metrics.items())


def outcome_rows(screened: Screened, unit: Unit, handling: Handling, prevalence: float | None) -> Iterator[Row]:
    referrals = screened.referrals(unit, handling)
    place = _about(screened, referrals, prevalence)
    for outcome in Outcome if screened.threshold is not None else ():
        mean_count = referrals.count(outcome)
        cell = {"outcome": outcome.value, "count": round(mean_count), "mean_count": mean_count}
        yield {**place, **cell, **referrals.outcome(outcome, prevalence).row()}


def decision_rows(
    screened: Screened, unit: Unit, handling: Handling, prevalence: float | None, probabilities: Sequence[float]
) -> Iterator[Row]:
    """Net benefit at each threshold probability. Those of referring all or none need no model."""
    fixed = screened.referrals(unit, handling)
    everyone = replace(fixed, referred=np.ones(len(fixed.referred)))
    place = _about(screened, fixed, prevalence)
    for probability in probabilities:
        strategies = {AT_THRESHOLD: fixed} if screened.threshold is not None else {}
        if screened.probabilities:
            strategies[AS_RISK] = screened.referrals(unit, handling, screened.scores >= probability)
        benefits = {name: strategy.net_benefit(probability, prevalence).row() for name, strategy in strategies.items()}
        benefits[REFER_ALL] = everyone.net_benefit(probability, prevalence).row()
        exact = {"std_error": None, "ci_low": None, "ci_high": None, "method": "exact"}
        benefits[REFER_NONE] = benefits[REFER_ALL] | exact | {"value": 0.0}
        if prevalence is not None:
            benefits[REFER_ALL] |= exact | {"value": prevalence - (1 - prevalence) * probability / (1 - probability)}
        for strategy, benefit in benefits.items():
            yield {**place, "strategy": strategy, "threshold_probability": probability, **benefit}


def _about(screened: Screened, referrals: Referrals, prevalence: float | None) -> Row:
    return {
        "threshold": screened.threshold,
        "threshold_rule": screened.rule,
        "prevalence": referrals.prevalence.estimate.value if prevalence is None else prevalence,
        "prevalence_stated": prevalence is not None,
    }
