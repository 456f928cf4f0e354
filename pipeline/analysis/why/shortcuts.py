"""Whether something other than the disc predicts glaucoma in the training cohort, and whether that harms the model."""

from dataclasses import replace

import pandas as pd

from pipeline.analysis.why.evidence import (
    BLANKED,
    COLOUR_ALONE,
    DISC_ALONE,
    LEAST_MEASURED,
    UNCHANGED,
    Evidence,
    Finding,
    Gap,
    explanation,
    is_harm,
    paired_loss,
)
from pipeline.core.problems import counted
from pipeline.core.vocabulary import Cause, Verdict
from pipeline.core.wording import number, with_interval
from pipeline.stats.auroc import auroc
from pipeline.stats.comparisons import unpaired
from pipeline.stats.design import (
    lacking,
)

TELLING_AUROC = 0.7
# For each cause: the probe that sees the cue alone, what scores it, and where the cue lies.
_CUES = {
    Cause.SHORTCUT: (BLANKED, "With the disc blanked out, the classifier", "outside the disc"),
    Cause.COLOUR_SHORTCUT: (COLOUR_ALONE, "From the colours alone, a logistic regression", "in the colours"),
}


def shortcut_outside_disc(evidence: Evidence, gap: Gap, probes: pd.DataFrame) -> Finding:
    """The cue harms the model only if hiding it raises the AUROC on the other cohort's photographs."""
    without_disc = _without_disc(evidence, gap, probes)
    left_out = " and ".join(f"{count:,} of the {tried:,} crops of {name}" for name, count, tried in without_disc)
    if any(count > (1 - LEAST_MEASURED) * tried for _, count, tried in without_disc):
        text = f"There is no disc to blank out on {left_out}. That takes a mask, or a reliable outline."
        return Finding(Cause.SHORTCUT, Verdict.CANNOT_TELL, text)
    note = f" Left out, with no disc to blank: {left_out}." if left_out else ""
    finding = _cue(evidence, gap, probes, Cause.SHORTCUT, note)
    if finding.verdict != Verdict.DIFFERS:
        return finding
    without_cue, with_cue = (probes[probes["probe"] == probe] for probe in (DISC_ALONE, UNCHANGED))
    loss = paired_loss(evidence, evidence.tested(gap.other), without_cue, with_cue, "disc_alone")
    if loss is None or loss["ci_low"] is None:
        return replace(finding, text=f"{finding.text} Whether hiding it would help on {gap.other} was not measured.")
    text = (
        f"{finding.text} Hiding everything but the disc on {counted(loss['n_images'], 'photograph')} of {gap.other} "
        f"{'raised' if is_harm(loss) else 'took'} the AUROC from {number(loss['other'])} to {number(loss['own'])}, "
        f"a change of {with_interval(loss, 'difference')}."
    )
    if not is_harm(loss):
        text += (
            " That is no clear gain, so the cue is not shown to cause the gap. A classifier that learnt the cue "
            "instead of the disc would not gain either: only training without the cue could tell."
        )
    verdict = Verdict.COSTS if is_harm(loss) else Verdict.DIFFERS
    return replace(finding, verdict=verdict, text=text, rows=[*finding.rows, loss])


def shortcut_in_colours(evidence: Evidence, gap: Gap, probes: pd.DataFrame) -> Finding:
    """The regression shows that the cue is there to be learnt, and never that it harms the model."""
    return _cue(evidence, gap, probes, Cause.COLOUR_SHORTCUT)


def _cue(evidence: Evidence, gap: Gap, probes: pd.DataFrame, cause: Cause, note: str = "") -> Finding:
    """A cue is named only if it works in the training cohort and fails in the other. Else it may be a real sign."""
    probe, scorer, where = _CUES[cause]
    scores = probes.loc[probes["probe"] == probe, ["image_id", "score"]]
    on_own, on_other = (
        auroc(*evidence.arrays(evidence.tested(cohort).dropna(subset="label").merge(scores, on="image_id")))
        for cohort in (gap.own, gap.other)
    )
    drop = unpaired(on_own, on_other)
    rows = [explanation("auroc", on_own.value, on_other.value, drop, on_own.n_images + on_other.n_images)]
    if unknown := lacking(evidence.observed.patients_of(evidence.tested(gap.own))):
        return Finding(cause, Verdict.CANNOT_TELL, f"In {gap.own}, {unknown}.", rows=rows)
    if on_own.value is None:
        return Finding(
            cause, Verdict.CANNOT_TELL, "There are too few cropped test photographs of each label.", rows=rows
        )
    photographs = counted(on_own.n_images, "photograph")
    text = f"{scorer} has an AUROC of {with_interval(on_own.row())} on {photographs} of {gap.own}"
    if drop.difference is None or drop.p_value is None:
        return Finding(cause, Verdict.CANNOT_TELL, f"{text}.", rows=rows)
    text += f", and of {with_interval(on_other.row())} on {on_other.n_images:,} of {gap.other}.{note}"
    if on_own.value < TELLING_AUROC or (on_own.ci_low or 0) <= 0.5:
        return Finding(cause, Verdict.NOT_SEEN, text, drop.p_value, rows=rows)
    holds = f"{text} That does not clearly fall on {gap.other}, so it is not shown to cause the gap."
    if drop.difference <= 0:
        return Finding(cause, Verdict.NOT_SEEN, holds, drop.p_value, rows=rows)
    fails = f"{text} So something {where} predicts glaucoma in {gap.own}, and less well in {gap.other}."
    return Finding(cause, Verdict.DIFFERS, fails, drop.p_value, holds, rows)


def _without_disc(evidence: Evidence, gap: Gap, probes: pd.DataFrame) -> list[tuple[str, int, int]]:
    """Each cohort that has crops whose disc could not be blanked, with their number and that of all crops tried."""
    cohorts = []
    for cohort in (gap.own, gap.other):
        kinds = probes.loc[probes["image_id"].isin(evidence.tested(cohort)["image_id"]), "probe"]
        tried, blanked = (int((kinds == probe).sum()) for probe in (COLOUR_ALONE, BLANKED))
        if tried > blanked:
            cohorts.append((cohort, tried - blanked, tried))
    return cohorts
