"""Two screenings of the same patients, set against each other, and a threshold that makes their referrals equal."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from pipeline.analysis.screening.screened import Screened
from pipeline.core.arrays import Floats
from pipeline.core.screening_terms import POWER, Handling, MarkedBy, Unit
from pipeline.core.vocabulary import THRESHOLD_METRICS
from pipeline.stats.design import as_read
from pipeline.stats.estimate import Z_95, Difference
from pipeline.stats.goals import MOST_PATIENTS, Contrast, judge, paired

Differences = Mapping[str, Difference]  # by metric: AUROC, sensitivity and specificity, or some of them
_ROUNDING = 1e-9


def paired_rates(first: Screened, second: Screened, unit: Unit) -> dict[str, Difference]:
    """The first's sensitivity and specificity minus the second's, with ungradable photographs referred.

    Only the photographs that both were tested on count. It is empty unless both have a threshold.
    """
    in_both = np.isin(first.image_rows, second.image_rows)
    if first.threshold is None or second.threshold is None or not in_both.any():
        return {}
    by_second = (second.called | second.ungradable)[np.isin(second.image_rows, first.image_rows)]
    shared = first.on_photographs(in_both, first.glaucoma)
    by_first = shared.called | shared.ungradable
    ours, theirs, either = (shared.counted(unit, referred) for referred in (by_first, by_second, by_first | by_second))
    labels = zip(THRESHOLD_METRICS, (ours.glaucoma, ~ours.glaucoma), strict=True)
    return {metric: _tested(paired(ours, theirs, either, among)) for metric, among in labels}


def _tested(contrast: Contrast | str) -> Difference:
    """The p-value is that of the score test which the interval inverts."""
    found, p_value = judge(contrast, bound=0, screened=1), None
    if isinstance(contrast, Contrast) and found.ci_low is not None:
        excess = abs(contrast.value) - contrast.correction
        p_value = float(2 * ndtr(-excess / math.sqrt(contrast.variance_at(0)))) if excess > _ROUNDING else 1.0
    return Difference(found.value, found.ci_low, found.ci_high, p_value, found.method)


def negated(differences: Differences) -> dict[str, Difference]:
    """The same comparison the other way round."""

    def minus(value: float | None) -> float | None:
        return None if value is None else -value

    return {
        metric: replace(
            found, difference=minus(found.difference), ci_low=minus(found.ci_high), ci_high=minus(found.ci_low)
        )
        for metric, found in differences.items()
    }


def clearly_higher(differences: Differences, level: float) -> list[str]:
    """The metrics whose difference is above 0 with a p-value under `level`."""
    return [
        metric
        for metric, found in differences.items()
        if (found.difference or 0) > 0 and found.p_value is not None and found.p_value < level
    ]


def possibly_lower(differences: Differences, level: float) -> list[str]:
    """The metrics that speak against the first of the two.

    A lower threshold alone buys sensitivity with specificity. So unless the AUROC is clearly higher, any loss in a rate
    counts, even one that could be chance. Otherwise a loss counts if its 95% interval excludes 0.
    """
    ranks_better = "auroc" in clearly_higher(differences, level)
    return [
        metric
        for metric, found in differences.items()
        if (found.ci_high is not None and found.ci_high < 0)
        or (
            metric in THRESHOLD_METRICS
            and not ranks_better
            and (found.difference is None or found.difference < -_ROUNDING)
        )
    ]


def is_better(differences: Differences, level: float) -> bool:
    return bool(clearly_higher(differences, level)) and not possibly_lower(differences, level)


def patients_to_show(found: Difference, patients: int, level: float) -> int | None:
    """How many patients give POWER to show a difference of this size at `level`. None if no study could have so many.

    The standard error is read from the side of the interval that faces 0, and shrinks with the root of the patients.
    """
    if not found.difference or found.ci_low is None or found.ci_high is None:
        return None
    error = (found.difference - found.ci_low if found.difference > 0 else found.ci_high - found.difference) / Z_95
    needed = patients * ((ndtri(1 - level / 2) + ndtri(POWER)) * error / found.difference) ** 2
    return max(math.ceil(needed), patients + 1) if needed <= MOST_PATIENTS else None


def with_other_scores(screened: Screened, name: str, scores: Floats) -> Screened:
    """The same photographs, screened by another measure, which has no threshold yet. One with no value is referred."""
    by_manifest = screened.marked[MarkedBy.MANIFEST]
    return replace(
        screened,
        model=name,
        scores=scores,
        threshold=None,
        rule=None,
        probabilities=False,
        marked={MarkedBy.MANIFEST: by_manifest, MarkedBy.MODEL: np.isnan(scores) & ~by_manifest},
        design=as_read(screened.design),  # A sample's strata do not follow this measure.
    )


def matched_to(screened: Screened, other: Screened, unit: Unit, prevalence: float | None) -> Screened:
    """At the lowest threshold that refers no larger a share than `other` does. Without one, it stays as it is."""
    most = _share_referred(other, unit, prevalence)
    scores = np.unique(screened.scores[~np.isnan(screened.scores)]).tolist()

    def refers_no_more(threshold: float) -> bool:
        return _share_referred(replace(screened, threshold=threshold), unit, prevalence) <= most + _ROUNDING

    place = bisect_left(scores, True, key=refers_no_more)
    return replace(screened, threshold=scores[place]) if place < len(scores) else screened


def _share_referred(screened: Screened, unit: Unit, prevalence: float | None) -> float:
    """NaN where it cannot be estimated."""
    referrals = screened.referrals(unit, Handling.REFERRED)
    rates = referrals.sensitivity, referrals.false_positive_rate
    if any(rate.unknown for rate in rates):
        return math.nan
    share = referrals.prevalence.value if prevalence is None else prevalence
    return share * rates[0].value + (1 - share) * rates[1].value
