"""What the photographs tell: quality and shortcuts."""

from collections.abc import Iterator

import pandas as pd

from pipeline.analysis.why.evidence import (
    BLANKED,
    COLOUR_ALONE,
    LEAST_MEASURED,
    MEASURES,
    UNCHANGED,
    Evidence,
    Finding,
    Gap,
    arrays,
    auroc_change,
    explanation,
    paired_loss,
)
from pipeline.core.arrays import Row
from pipeline.core.problems import counted
from pipeline.core.vocabulary import Cause, Verdict
from pipeline.core.wording import number, with_interval
from pipeline.stats.auroc import auroc
from pipeline.stats.comparisons import unpaired
from pipeline.stats.folds import on_one_scale
from pipeline.stats.matching import matched_gap

TELLING_AUROC = 0.7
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
    if not contrasts or (p_value := contrasts[0].test.p_value) is None:
        return Finding(
            cause,
            Verdict.CANNOT_TELL,
            "It cannot be measured on most photographs of one cohort: they arrived cropped, or have no disc.",
        )
    clearest, p_value = contrasts[0], min(1.0, p_value * len(contrasts))
    rows = [explanation(each.measure, each.own, each.other, each.test, each.separation.n_images) for each in contrasts]
    medians = f"{clearest.measure.replace('_', ' ')} {number(clearest.other)} on {gap.other}, against "
    medians += f"{number(clearest.own)} on {gap.own}"
    alike = f"The cohorts do not clearly differ (median {medians})."
    if not evidence.differs(gap, cause):
        return Finding(cause, Verdict.NOT_SEEN, alike, p_value, rows=rows)
    direction = _WORDS[clearest.measure][(clearest.separation.value or 0) > 0.5]
    text = f"The photographs of {gap.other} are {direction} (median {medians})."
    altered = probes[(probes["probe"] == gap.probe_of(cause)) & (probes["against"] == gap.other)]
    tried = paired_loss(evidence.tested(gap.own), probes[probes["probe"] == UNCHANGED], altered, "made_alike")
    if tried is None or tried["difference"] is None:
        why = _UNALTERABLE.get(direction, "too few test photographs could be altered to match")
        return Finding(cause, Verdict.DIFFERS, f"{text} Its effect was not measured: {why}.", p_value, alike, rows)
    tried_on = counted(tried["n_images"], "test photograph")
    text += f" {_ALTERING[cause]} {tried_on} of {gap.own} to match {auroc_change(tried)}."
    return Finding(
        cause, Verdict.COSTS if (tried["ci_low"] or 0) > 0 else Verdict.DIFFERS, text, p_value, alike, [*rows, tried]
    )


def matched_quality(evidence: Evidence, gap: Gap, scores: pd.DataFrame, seed: int) -> Iterator[Row]:
    """Matched on each quality alone, and on sharpness, exposure and contrast together."""
    both = pd.concat([_ranked(evidence, gap.model, cohort, scores) for cohort in (gap.own, gap.other)])
    if both["cohort"].nunique() < 2:
        return
    sets = {f"matched_{cause}": names for cause, names in MEASURES.items() if evidence.differs(gap, cause)}
    for measure, names in ({"matched_quality": ["sharpness", "exposure", "contrast"]} | sets).items():
        rows = both.dropna(subset=names)
        found = matched_gap(*arrays(rows), (rows["cohort"] == gap.own).to_numpy(), rows[names].to_numpy(), seed)
        yield explanation(measure.replace(" ", "_"), found.own, found.other, found.gap, len(rows))


def _ranked(evidence: Evidence, model: str, cohort: str, scores: pd.DataFrame) -> pd.DataFrame:
    """Labelled test photographs, with scores that give the stored AUROC."""
    rows = evidence.tested(cohort).dropna(subset="label").merge(scores, on="image_id")
    if not evidence.observed.is_cross_validated(model, cohort):
        return rows
    return rows.assign(score=on_one_scale(*arrays(rows)[:2], rows["fold"].to_numpy()))


def shortcuts(evidence: Evidence, gap: Gap, probes: pd.DataFrame, ranking_lost: bool) -> Iterator[Finding]:
    """A cue explains a gap only if it works in the training cohort and fails in the other. Else it may be real."""
    for cause, kind, words in (
        (Cause.SHORTCUT, BLANKED, "With the disc blanked out, the classifier"),
        (Cause.COLOUR_SHORTCUT, COLOUR_ALONE, "From the colours alone, a logistic regression"),
    ):
        scores = probes.loc[probes["probe"] == kind, ["image_id", "score"]]
        without = _without_disc(evidence, gap, probes) if kind == BLANKED else {}
        left_out = " and ".join(
            f"{count:,} of the {tried:,} crops of {name}" for name, (count, tried) in without.items()
        )
        if any(count > (1 - LEAST_MEASURED) * tried for count, tried in without.values()):
            text = f"There is no disc to blank out on {left_out}. That takes a mask, or a reliable outline."
            yield Finding(cause, Verdict.CANNOT_TELL, text)
            continue
        own, other = (
            auroc(*arrays(evidence.tested(cohort).merge(scores, on="image_id"))) for cohort in (gap.own, gap.other)
        )
        drop = unpaired(own, other)
        rows = [explanation("auroc", own.value, other.value, drop, own.n_images + other.n_images)]
        text = (
            f"{words} has an AUROC of {with_interval(own.row())} on {counted(own.n_images, 'photograph')} of {gap.own}"
        )
        if own.value is None or drop.difference is None or drop.p_value is None:
            text = f"{text}." if own.value is not None else "There are too few cropped test photographs of each label."
            yield Finding(cause, Verdict.CANNOT_TELL, text, rows=rows)
            continue
        text += f", and of {with_interval(other.row())} on {other.n_images:,} of {gap.other}."
        text += f" Left out, with no disc to blank: {left_out}." * bool(without)
        if own.value < TELLING_AUROC or (own.ci_low or 0) <= 0.5:
            yield Finding(cause, Verdict.NOT_SEEN, text, drop.p_value, rows=rows)
            continue
        # The regression shows only that the cue is there to be learnt; the blanked classifier, that it was.
        costs = kind == BLANKED and ranking_lost
        verdict = Verdict.NOT_SEEN if drop.difference <= 0 else Verdict.COSTS if costs else Verdict.DIFFERS
        holds = f"{text} That does not clearly fall on {gap.other}, so it is not shown to cause the gap."
        where = "outside the disc" if kind == BLANKED else "in the colours"
        fails = f"{text} So something {where} predicts glaucoma in {gap.own}, and less well in {gap.other}."
        yield Finding(cause, verdict, holds if verdict == Verdict.NOT_SEEN else fails, drop.p_value, holds, rows)


def _without_disc(evidence: Evidence, gap: Gap, probes: pd.DataFrame) -> dict[str, tuple[int, int]]:
    """For each cohort that has crops whose disc could not be blanked: their number, and that of all crops tried."""
    found = {}
    for cohort in (gap.own, gap.other):
        own = probes[probes["image_id"].isin(evidence.tested(cohort)["image_id"])]
        tried, blanked = (int((own["probe"] == kind).sum()) for kind in (COLOUR_ALONE, BLANKED))
        if tried > blanked:
            found[cohort] = tried - blanked, tried
    return found
