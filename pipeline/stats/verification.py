"""Strata of the models' scores within which the chance of having a label is about constant.

The labels' values have no say, only whether there is one. A stratum is cut in two for as long as the two parts clearly
differ in their share of labelled patients, by the likelihood-ratio test. The models' thresholds are tried first, since
clinics grade whom a model refers. Any other score of any model can be a cut too, on stronger evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, xlogy

from pipeline.core.arrays import Flags, Floats, Integers
from pipeline.stats.estimate import FEWEST_PATIENTS

AT_A_THRESHOLD = 0.01  # significance levels, which are divided among the models
AT_ANY_SCORE = 0.0005  # about 0.02 for the best of all cuts
SMALLEST_STRATUM = 10  # unless it is cut at a threshold


@dataclass(frozen=True)
class ScoreStratum:
    members: Integers
    lows: Floats  # By model, the members score at least this,
    highs: Floats  # and less than this.


def score_strata(labelled: Flags, scores: Floats, thresholds: Sequence[float | None]) -> list[ScoreStratum]:
    """`scores` has a row for each patient and a column for each model. Lower strata come first."""
    unbounded = np.full(scores.shape[1], np.inf)
    strata, waiting = [], [ScoreStratum(np.arange(len(labelled)), -unbounded, unbounded)]
    while waiting:
        stratum = waiting.pop()
        members = stratum.members
        cut = _best_cut(labelled[members], scores[members], thresholds, is_everyone=len(members) == len(labelled))
        if cut is None:
            strata.append(stratum)
            continue
        model, value = cut
        above, of_model = scores[members, model] >= value, np.arange(len(unbounded)) == model
        waiting.append(ScoreStratum(members[above], np.where(of_model, value, stratum.lows), stratum.highs))
        waiting.append(ScoreStratum(members[~above], stratum.lows, np.where(of_model, value, stratum.highs)))
    return strata


def _best_cut(
    labelled: Flags, scores: Floats, thresholds: Sequence[float | None], is_everyone: bool
) -> tuple[int, float] | None:
    """A model, and the score of it at which the upper part starts."""
    if labelled.all() or not labelled.any() or not len(thresholds):
        return None
    significant, compelling = chdtri(1, np.array([AT_A_THRESHOLD, AT_ANY_SCORE]) / len(thresholds))
    at_thresholds, at_any_score = [], []
    for model, threshold in enumerate(thresholds):
        order = np.argsort(scores[:, model], kind="stable")
        ordered, labelled_below = scores[order, model], np.r_[0, labelled[order].cumsum()]
        evidence = _likelihood_ratios(labelled_below)
        if threshold is not None and 0 < (below := int(ordered.searchsorted(threshold))) < len(ordered):
            # A small part can lack labels by chance. But with none below the threshold, no case could be missed.
            needed = significant if 0 < labelled_below[below] < labelled_below[-1] else compelling
            if evidence[below] > needed or (is_everyone and not labelled_below[below] and below >= FEWEST_PATIENTS):
                at_thresholds.append((evidence[below], model, threshold))
        starts = 1 + np.flatnonzero(ordered[1:] > ordered[:-1])
        starts = starts[(starts >= SMALLEST_STRATUM) & (starts <= len(ordered) - SMALLEST_STRATUM)]
        if len(starts) and evidence[best := starts[evidence[starts].argmax()]] > compelling:
            at_any_score.append((evidence[best], model, float(ordered[best])))
    return max(at_thresholds or at_any_score)[1:] if at_thresholds or at_any_score else None


def _likelihood_ratios(labelled_below: Integers) -> Floats:
    """The G statistic of a cut after each number of patients, from the running count of the labelled."""

    def log_likelihood(labelled: Integers, patients: Integers) -> Floats:
        return xlogy(labelled, labelled) + xlogy(patients - labelled, patients - labelled) - xlogy(patients, patients)

    below = np.arange(len(labelled_below))
    lower = log_likelihood(labelled_below, below)
    return 2 * (lower + log_likelihood(labelled_below[-1] - labelled_below, below[-1] - below) - lower[-1])
