"""The thresholds that reach the user's targets on each cohort, for use on later patients.

They are never the threshold in use, so no other figure and no verdict depends on them.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from pipeline.analysis.observations import Observations
from pipeline.analysis.screening.screened import Screened
from pipeline.core.arrays import Row
from pipeline.core.problems import Notice
from pipeline.core.screening_terms import Handling, Target, Unit
from pipeline.core.vocabulary import Rule
from pipeline.core.warning_kinds import Kind
from pipeline.stats.targets import CannotChoose, TradeOff
from pipeline.store.tables import Tables, warnings

METRICS = ("sensitivity", "specificity", "ppv", "referred", "missed")
SEVERAL_MODELS = "each fold was scored by another model, so a threshold on those scores need not suit the stored one"
NOT_INDEPENDENT = (
    "The stated threshold is the one that these same patients give for a target, so figures and verdicts at it are "
    "too optimistic, and are no independent test. Quote the cross-validated figures, or test it on other patients."
)


def with_targets(observed: Observations, everything: Mapping[tuple[str, str], Screened], goals: Tables) -> Tables:
    """Adds the chosen thresholds to `goals`, whose verdicts say so if they are at one of those thresholds."""
    prevalence = observed.screening.prevalence
    rows = {pair: list(target_rows(observed, screened, prevalence)) for pair, screened in everything.items()}
    reused = [pair for pair, screened in everything.items() if is_at_chosen_threshold(screened, rows[pair])]
    verdicts = [
        {**row, "note": f"{row.get('note') or ''} {NOT_INDEPENDENT}".strip()}
        if (row["model"], row["test_cohort"]) in reused
        else row
        for row in goals["verdicts"]
    ]
    chosen = [row for of_pair in rows.values() for row in of_pair]
    notes = (
        Notice(f"For {model} on {cohort}: {NOT_INDEPENDENT}", kind=Kind.DOUBTFUL_THRESHOLD, cohort=cohort)
        for model, cohort in reused
    )
    return Tables(verdicts=verdicts, chosen_thresholds=chosen, warnings=goals["warnings"]) + warnings(*notes)


def is_at_chosen_threshold(screened: Screened, rows: Iterable[Row]) -> bool:
    """Whether the user states, for these patients, the very threshold that `target_rows` chose on them."""
    chosen = {(row["model"], row["test_cohort"], row["threshold"]) for row in rows}
    return screened.rule == Rule.STATED and (screened.model, screened.cohort, screened.threshold) in chosen


def trade_off(observed: Observations, screened: Screened, prevalence: float | None) -> TradeOff:
    """By patient, with ungradable photographs referred. Raises CannotChoose."""
    if screened.lacking_by_patient:
        raise CannotChoose(screened.lacking_by_patient)
    if observed.is_cross_validated(screened.model, screened.cohort):
        raise CannotChoose(SEVERAL_MODELS)
    scores = np.where(screened.ungradable, np.inf, screened.scores)
    return TradeOff.of(screened.visits, scores, screened.patients, screened.design, prevalence)


def target_rows(observed: Observations, screened: Screened, prevalence: float | None) -> Iterator[Row]:
    settings = observed.screening
    targets = {Target.SENSITIVITY: settings.target_sensitivity, Target.REFERRALS: settings.max_referrals}
    for target, value in targets.items():
        if value is None:
            continue
        referrals = screened.referrals(Unit.PATIENT, Handling.REFERRED)
        try:
            choice = trade_off(observed, screened, prevalence).choose(target, value)
            threshold, miss_chance, estimates = choice.threshold, choice.miss_chance, choice.estimates
        except CannotChoose as reason:
            threshold, miss_chance, estimates = None, None, dict.fromkeys(METRICS, referrals.not_estimable(str(reason)))
        shared = {
            "model": screened.model,
            "test_cohort": screened.cohort,
            "target": target.value,
            "target_value": value,
            "threshold": threshold,
            "miss_chance": miss_chance,
            "prevalence": referrals.prevalence.estimate.value if prevalence is None else prevalence,
            "prevalence_stated": prevalence is not None,
        }
        yield from ({**shared, "metric": metric, **estimates[metric].row()} for metric in METRICS)
