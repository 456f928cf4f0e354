"""The meta-analysis of several sites' results: of summaries, or of one run's test cohorts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from pipeline.analysis.observations import Observations
from pipeline.analysis.screening.screened import Screened
from pipeline.analysis.sites.results import CohortResults
from pipeline.config.screening import ScreeningSettings
from pipeline.config.summary_file import CohortResult, SiteEstimate
from pipeline.core.site_terms import (
    FEWEST_SITES_TO_PREDICT,
    HARTUNG_KNAPP,
    LOGIT_METRICS,
    NORMAL_INTERVAL,
    ONE_SITE,
    POOLED_METRICS,
)
from pipeline.core.vocabulary import THRESHOLD_METRICS
from pipeline.stats.meta_analysis import RandomEffects, heterogeneity, logit_of_auroc, logit_of_rate, random_effects
from pipeline.store.tables import Tables

Sites = Mapping[str, CohortResult]
USABLE_VARIANCES = (1e-12, 1e12)


@dataclass(frozen=True)
class Subject:
    """What is pooled: a metric of a model, in everyone or in a subgroup, or its difference from a comparator's."""

    model: str
    metric: str
    comparator: str | None = None
    subgroup: str | None = None

    @property
    def as_logit(self) -> bool:
        return self.metric in LOGIT_METRICS and self.comparator is None

    def effect(self, estimate: SiteEstimate) -> tuple[float, float] | None:
        """On the scale of the analysis, with its variance. None where the interval says nothing of the error."""
        width = estimate.ci_high - estimate.ci_low
        if not (1e-6 < width < 1 - 1e-6 if self.as_logit else 0 < width < 1e6 and estimate.std_error < 1e6):
            return None
        if not self.as_logit:
            effect, variance = estimate.value, estimate.std_error**2
        elif self.metric == "auroc":
            effect, variance = logit_of_auroc(estimate.value, estimate.std_error, estimate.ci_low, estimate.ci_high)
        else:
            effect, variance = logit_of_rate(estimate.value, estimate.ci_low, estimate.ci_high)
        return (effect, variance) if USABLE_VARIANCES[0] < variance < USABLE_VARIANCES[1] else None

    def on_own_scale(self, effect: float) -> float:
        if self.as_logit:
            return float(expit(effect))
        return effect if self.comparator is None else min(max(effect, -1.0), 1.0)


def measure_sites(observed: Observations, statistics: Tables, screened: Mapping[tuple[str, str], Screened]) -> Tables:
    """The pooled tables of a run with three or more test cohorts, where some model was tested on two that it did not
    train on.
    """
    if len({cohort for _, cohort in screened}) < FEWEST_SITES_TO_PREDICT:
        return Tables()
    results = CohortResults(observed, statistics.__getitem__, screened)
    if max(Counter(model for tests in results.tests.values() for model in tests).values(), default=0) < 2:
        return Tables()
    sites = {cohort: results.of_cohort(cohort) for cohort in results.tests}
    left_out = ({"site": cohort, "left_out": reason} for cohort, reason in results.left_out.items())
    described = Tables(sites=[*(site_row(site, result) for site, result in sites.items()), *left_out])
    return described + pool_sites(sites, observed.screening)


def site_row(site: str, result: CohortResult) -> dict[str, object]:
    return {"site": site} | result.model_dump(exclude={"cohort", "models", "differences"})


def pool_sites(sites: Sites, goals: ScreeningSettings) -> Tables:
    """The sites agree in each model's threshold."""
    thresholds = {model.name: model.threshold for result in sites.values() for model in result.models}
    order = {model: place for place, model in enumerate(thresholds)}
    estimates: dict[Subject, dict[str, SiteEstimate]] = defaultdict(dict)
    for site, result in sites.items():
        for subject, estimate in _estimates(result, order):
            if subject.effect(estimate):
                estimates[subject][site] = estimate
    subjects = sorted(estimates, key=lambda subject: (order[subject.model], POOLED_METRICS.index(subject.metric)))
    return Tables.joined(
        _analysis(subject, estimates[subject], thresholds[subject.model], goals)
        for subject in subjects
        if subject.subgroup is None or len(estimates[subject]) > 1
    )


def _estimates(result: CohortResult, order: Mapping[str, int]) -> Iterator[tuple[Subject, SiteEstimate]]:
    """Each difference is turned to be the earlier model in `order` minus the later."""
    for model in result.models:
        yield from ((Subject(model.name, metric), estimate) for metric, estimate in model.estimates.items())
        for group in model.subgroups:
            for metric, estimate in group.estimates.items():
                yield Subject(model.name, metric, subgroup=f"{group.attribute}: {group.level}"), estimate
    for pair in result.differences:
        for metric, estimate in pair.estimates.items():
            if order[pair.model_a] < order[pair.model_b]:
                yield Subject(pair.model_a, metric, pair.model_b), estimate
            else:
                turned = estimate.changed(value=-estimate.value, ci_low=-estimate.ci_high, ci_high=-estimate.ci_low)
                yield Subject(pair.model_b, metric, pair.model_a), turned


def _analysis(
    subject: Subject, estimates: Mapping[str, SiteEstimate], threshold: float | None, goals: ScreeningSettings
) -> Tables:
    effects, variances = np.array([subject.effect(estimate) for estimate in estimates.values()]).T
    fit = random_effects(effects, variances) if len(estimates) > 1 else None
    if fit:
        pooled = _pooled(subject, fit) | vars(heterogeneity(effects, variances, fit.tau2))
    else:
        pooled = next(iter(estimates.values())).model_dump(exclude={"std_error"}) | {"n_sites": 1, "method": ONE_SITE}
    of_sites = Tables(
        site_estimates=(
            vars(subject)
            | {"site": site, "effect": effect, "effect_variance": variance, "weight": weight}
            | estimate.model_dump()
            for (site, estimate), effect, variance, weight in zip(
                estimates.items(), effects, variances, fit.weights if fit else [1.0], strict=True
            )
        )
    )
    place: dict[str, object] = {"model": subject.model, "metric": subject.metric}
    if subject.comparator is not None:
        return of_sites + Tables(meta_comparisons=[place | {"comparator": subject.comparator} | pooled])
    if subject.subgroup is not None:
        return of_sites + Tables(meta_subgroups=[place | {"subgroup": subject.subgroup} | pooled])
    predicts = len(estimates) >= FEWEST_SITES_TO_PREDICT
    if subject.metric in THRESHOLD_METRICS:
        goal = getattr(goals, f"min_{subject.metric}")
        chance = fit.chance_above(float(logit(goal))) if fit and predicts and goal else None
        pooled |= {"threshold": threshold, "goal": goal, "goal_chance": chance}
    leave_one_out = (
        place | {"site": site} | _pooled(subject, random_effects(np.delete(effects, row), np.delete(variances, row)))
        for row, site in enumerate(estimates if predicts else ())
    )
    return of_sites + Tables(meta_analysis=[place | pooled], leave_one_out=leave_one_out)


def _pooled(subject: Subject, fit: RandomEffects) -> dict[str, object]:
    n_sites = len(fit.weights)
    figures = dict(zip(("value", "ci_low", "ci_high"), (fit.mean, *fit.confidence_interval()), strict=True))
    if n_sites >= FEWEST_SITES_TO_PREDICT:
        figures["prediction_low"], figures["prediction_high"] = fit.prediction_interval()
    method = HARTUNG_KNAPP if fit.is_hartung_knapp else NORMAL_INTERVAL
    return {"tau2": fit.tau2, "n_sites": n_sites, "method": method} | {
        name: subject.on_own_scale(figure) for name, figure in figures.items()
    }
