"""Whether the scores of a user's own model are on the scale that the run takes them to be on."""

from collections.abc import Collection

from pipeline.analysis.observations import Observations
from pipeline.core.problems import Findings
from pipeline.core.wording import number

CLEARLY_NO_PROBABILITY = 10  # Scores that reach this are not probabilities with a few strays.


def require_fitting_scales(observed: Observations, models: Collection[str], any_scale: Collection[str]) -> None:
    """A function's scale is known only once it has scored. `any_scale` are those whose files say `scores`."""
    findings, predictions = Findings(), observed.frame("predictions")
    for model in models:
        scores = predictions.loc[predictions["model"] == model, "score"]
        threshold, low, high = observed.screening.threshold_of(model), scores.min(), scores.max()
        extent = f"its scores run from {number(low)} to {number(high)}"
        if model in observed.probabilities and (low < 0 or high > 1):
            what = f"it gave probabilities in the run that is scored, but now {extent}"
            findings.error(model, what, "Give all cohorts to `fundusgap validate`")
        elif threshold is None or model in any_scale:
            continue
        elif model in observed.probabilities and not 0 <= threshold <= 1:
            fix = 'Give a threshold from 0 to 1, or set output = "scores" if they are on another scale'
            findings.error(model, f"its threshold is {threshold:g}, but {extent}", fix)
        elif high >= CLEARLY_NO_PROBABILITY and low >= 0 and 0 < threshold < 1:
            fix = 'Give the threshold on the scale of the scores. If it is, set output = "scores" in the model file'
            findings.error(model, f"its threshold, {threshold:g}, looks like a probability, but {extent}", fix)
    findings.raise_errors()
