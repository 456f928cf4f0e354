"""What the photographs tell: whether the cohorts differ in quality, and whether that harms the model."""

import pandas as pd

from pipeline.analysis.why.evidence import (
    UNCHANGED,
    Evidence,
    Finding,
    Gap,
    auroc_change,
    explanation,
    is_harm,
    paired_loss,
)
from pipeline.core.problems import counted
from pipeline.core.vocabulary import Cause, Verdict
from pipeline.core.wording import number

# What a lower and a higher value are called.
_WORDS = {
    "sharpness": ("more blurred", "sharper"),
    "exposure": ("darker", "brighter"),
    "contrast": ("lower in contrast", "higher in contrast"),
    "redness": ("less red", "redder"),
    "blueness": ("less blue", "bluer"),
    "field_of_view": ("from a narrower field", "from a wider field"),
}
_ALTERING = {
    Cause.SHARPNESS: "Blurring",
    Cause.EXPOSURE: "Changing the exposure of",
    Cause.CONTRAST: "Changing the contrast of",
    Cause.COLOUR: "Tinting",
}
_UNALTERABLE = {"sharper": "a photograph cannot be sharpened to match"}
_UNALTERABLE |= dict.fromkeys(_WORDS["field_of_view"], "a field of view cannot be changed to match")


def quality(evidence: Evidence, gap: Gap, cause: Cause, probes: pd.DataFrame) -> Finding:
    contrasts = evidence.contrasts(gap, cause)
    if not contrasts:
        text = "It cannot be measured on most photographs of one cohort: they arrived cropped, or have no disc."
        return Finding(cause, Verdict.CANNOT_TELL, text)
    if (p_value := contrasts[0].test.p_value) is None:
        return Finding(cause, Verdict.CANNOT_TELL, "One cohort has too few patients for the two to be compared.")
    clearest, p_value = contrasts[0], min(1.0, p_value * len(contrasts))
    rows = [
        explanation(contrast.measure, contrast.own, contrast.other, contrast.test, contrast.separation.n_images)
        for contrast in contrasts
    ]
    medians = f"{clearest.measure.replace('_', ' ')} {number(clearest.other)} on {gap.other}, against "
    medians += f"{number(clearest.own)} on {gap.own}"
    alike = f"The cohorts do not clearly differ (median {medians})."
    if not evidence.differs(gap, cause):
        return Finding(cause, Verdict.NOT_SEEN, alike, p_value, rows=rows)
    direction = _WORDS[clearest.measure][(clearest.separation.value or 0) > 0.5]
    text = f"The photographs of {gap.other} are {direction} (median {medians})."
    altered = probes[(probes["probe"] == gap.probe_of(cause)) & (probes["against"] == gap.other)]
    tried = paired_loss(evidence, evidence.tested(gap.own), probes[probes["probe"] == UNCHANGED], altered, "made_alike")
    if tried is None or tried["difference"] is None:
        why = _UNALTERABLE.get(direction, "too few test photographs could be altered to match")
        return Finding(cause, Verdict.DIFFERS, f"{text} Its effect was not measured: {why}.", p_value, alike, rows)
    tried_on = counted(tried["n_images"], "test photograph")
    text += f" {_ALTERING[cause]} {tried_on} of {gap.own} to match {auroc_change(tried)}."
    return Finding(cause, Verdict.COSTS if is_harm(tried) else Verdict.DIFFERS, text, p_value, alike, [*rows, tried])
