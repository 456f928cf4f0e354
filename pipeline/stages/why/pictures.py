"""What the photographs tell: quality, shortcuts and cropping."""

from collections.abc import Collection, Iterator

import pandas as pd

from pipeline.problems import counted
from pipeline.stages.samples import photographs_of
from pipeline.stages.why.evidence import (
    BLANKED,
    COLOUR_ALONE,
    MEASURES,
    PREDICTED_DISC,
    TRUE_DISC,
    UNCHANGED,
    Evidence,
    Finding,
    Gap,
    arrays,
    explanation,
)
from pipeline.stats.auroc import auroc
from pipeline.stats.comparisons import paired_auroc, unpaired
from pipeline.stats.estimate import Difference
from pipeline.stats.matching import matched_gap
from pipeline.stats.means import proportion
from pipeline.store.results import Row
from pipeline.vocabulary import PROTOCOL_THRESHOLD, TASKS, Cause, Verdict
from pipeline.wording import number, with_interval

TELLING_AUROC = 0.7
CLEAR_SHARE_LOST = 0.05
# What a lower and a higher value are called.
_WORDS = {
    "sharpness": ("more blurred", "sharper"),
    "exposure": ("darker", "brighter"),
    "contrast": ("lower in contrast", "higher in contrast"),
    "redness": ("less red", "redder"),
    "blueness": ("less blue", "bluer"),
    "field_of_view": ("from a narrower field", "from a wider field"),
}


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
    medians = f"{clearest.measure.replace('_', ' ')} {number(clearest.other)} against {number(clearest.own)}"
    alike = f"The cohorts do not clearly differ (median {medians})."
    if not evidence.differs(gap, cause):
        return Finding(cause, Verdict.NOT_SEEN, alike, p_value, rows=rows)
    direction = _WORDS[clearest.measure][(clearest.separation.value or 0) > 0.5]
    text = f"The crops of {gap.other} are {direction} (median {medians})."
    altered = probes[(probes["probe"] == f"{cause} of {gap.own}") & (probes["against"] == gap.other)]
    tried = _paired(evidence.tested(gap.own), probes[probes["probe"] == UNCHANGED], altered, "made_alike")
    if tried is None or tried["difference"] is None:
        return Finding(cause, Verdict.DIFFERS, f"{text} What that costs could not be tried.", p_value, alike, rows)
    text += (
        f" Altered to match, those of {gap.own} go from an AUROC of {number(tried['own'])} to "
        f"{number(tried['other'])}, a loss of {with_interval(tried, 'difference')}."
    )
    return Finding(
        cause, Verdict.COSTS if (tried["ci_low"] or 0) > 0 else Verdict.DIFFERS, text, p_value, alike, [*rows, tried]
    )


def matched_quality(evidence: Evidence, gap: Gap, scores: pd.DataFrame, seed: int) -> Iterator[Row]:
    """Matched on each quality alone, and on sharpness, exposure and contrast together."""
    both = (
        pd.concat([evidence.tested(gap.own), evidence.tested(gap.other)])
        .dropna(subset="label")
        .merge(scores, on="image_id")
    )
    if both["cohort"].nunique() < 2:
        return
    sets = {f"matched_{cause}": names for cause, names in MEASURES.items() if evidence.differs(gap, cause)}
    for measure, names in ({"matched_quality": ["sharpness", "exposure", "contrast"]} | sets).items():
        rows = both.dropna(subset=names)
        found = matched_gap(*arrays(rows), (rows["cohort"] == gap.own).to_numpy(), rows[names].to_numpy(), seed)
        yield explanation(measure.replace(" ", "_"), found.own, found.other, found.gap, len(rows))


def shortcuts(evidence: Evidence, gap: Gap, probes: pd.DataFrame, ranking_lost: bool) -> Iterator[Finding]:
    """A cue explains a gap only if it predicts at home and fails away. One that holds in both may be real."""
    for cause, kind, words in (
        (Cause.SHORTCUT, BLANKED, "With the disc blanked out, the classifier"),
        (Cause.COLOUR_SHORTCUT, COLOUR_ALONE, "From colour statistics alone, a regression"),
    ):
        scores = probes.loc[probes["probe"] == kind, ["image_id", "score"]]
        own, other = (
            auroc(*arrays(evidence.tested(cohort).merge(scores, on="image_id"))) for cohort in (gap.own, gap.other)
        )
        drop = unpaired(own, other)
        rows = [explanation("auroc", own.value, other.value, drop, own.n_images + other.n_images)]
        text = f"{words} scores an AUROC of {with_interval(own.row())} on {gap.own}"
        if own.value is None or drop.difference is None or drop.p_value is None:
            text = f"{text}." if own.value is not None else "There are too few cropped test photographs of each label."
            yield Finding(cause, Verdict.CANNOT_TELL, text, rows=rows)
            continue
        text += f" and {with_interval(other.row())} on {gap.other}."
        if own.value < TELLING_AUROC or (own.ci_low or 0) <= 0.5:
            yield Finding(cause, Verdict.NOT_SEEN, text, drop.p_value, rows=rows)
            continue
        # The regression shows only that the cue is there to be learnt; the blanked classifier, that it was.
        costs = kind == BLANKED and ranking_lost
        verdict = Verdict.NOT_SEEN if drop.difference <= 0 else Verdict.COSTS if costs else Verdict.DIFFERS
        holds = f"{text} That cue does not clearly fail on {gap.other}, so it is no shown cause of the gap."
        where = "outside the disc" if kind == BLANKED else "in the colours"
        fails = f"{text} Something {where} gives the label away on {gap.own}, and less so on {gap.other}."
        yield Finding(cause, verdict, holds if verdict == Verdict.NOT_SEEN else fails, drop.p_value, holds, rows)


def cropping(
    evidence: Evidence, gap: Gap, probes: pd.DataFrame, lost: Collection[str], given: Collection[str]
) -> Finding:
    own, other = evidence.tested(gap.own), evidence.tested(gap.other)
    shares = [
        proportion(rows["image_id"].isin(lost).to_numpy(), rows["patient_code"].to_numpy()) for rows in (other, own)
    ]
    more_lost = unpaired(*shares)
    rows = [explanation("discs_lost", shares[1].value, shares[0].value, more_lost, len(other))]
    missed = other["image_id"].isin(lost).sum()
    text = f"No disc was found on {missed:,} of {len(other):,} test photographs of {gap.other}."
    everyone = pd.concat([photographs_of(evidence.results, task, unlabelled=True) for task in TASKS])
    masked = everyone[everyone["cohort"] == gap.other].drop_duplicates("image_id")
    true, predicted = (probes[probes["probe"] == kind] for kind in (TRUE_DISC, PREDICTED_DISC))
    both = masked.merge(true[["image_id", "score"]]).merge(
        predicted[["image_id", "score"]], on="image_id", suffixes=("", "_after")
    )
    if len(both):
        changed = ((both["score"] >= PROTOCOL_THRESHOLD) != (both["score_after"] >= PROTOCOL_THRESHOLD)).to_numpy()
        share = proportion(changed, both["patient_code"].to_numpy())
        rows.append(
            explanation(
                "calls_changed",
                None,
                None,
                Difference(share.value, share.ci_low, share.ci_high, None, share.method),
                len(both),
            )
        )
        text += f" On {len(both):,} held-out ones with masks, predicted discs change {counted(changed.sum(), 'call')}"
    tried = _paired(masked, true, predicted, "predicted_discs")
    if tried is not None and tried["difference"] is not None:
        rows.append(tried)
        text += f", and take the AUROC from {number(tried['own'])} to {number(tried['other'])}"
        text += f", a loss of {with_interval(tried, 'difference')}"
    text += "." * bool(len(both))
    if other["image_id"].isin(given).all():
        return Finding(
            Cause.CROPPING,
            Verdict.NOT_SEEN,
            f"No segmenter cropped {gap.other}: it came with masks, or cropped. {text}",
            rows=rows,
        )
    if tried is not None and (tried["ci_low"] or 0) > 0:
        return Finding(Cause.CROPPING, Verdict.COSTS, text, tried["p_value"], rows=rows)
    if (more_lost.difference or 0) >= CLEAR_SHARE_LOST:
        return Finding(Cause.CROPPING, Verdict.DIFFERS, text, more_lost.p_value, rows=rows)
    if tried is None or tried["p_value"] is None:
        return Finding(
            Cause.CROPPING,
            Verdict.CANNOT_TELL,
            f"{text} What cropping costs takes held-out photographs with both a mask and a label.",
            rows=rows,
        )
    return Finding(Cause.CROPPING, Verdict.NOT_SEEN, text, tried["p_value"], rows=rows)


def _paired(photographs: pd.DataFrame, before: pd.DataFrame, after: pd.DataFrame, measure: str) -> Row | None:
    rows = photographs.dropna(subset="label").merge(before[["image_id", "score"]], on="image_id")
    rows = rows.merge(after[["image_id", "score"]], on="image_id", suffixes=("", "_after"))
    if rows.empty:
        return None
    glaucoma, scores, patients = arrays(rows)
    loss = paired_auroc(glaucoma, scores, rows["score_after"].to_numpy(float), patients)
    return explanation(measure, auroc(*arrays(rows)).value, auroc(*arrays(rows, "score_after")).value, loss, len(rows))
