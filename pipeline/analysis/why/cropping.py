"""Whether a gap comes from discs that were not found, or were outlined poorly."""

from collections.abc import Mapping

import pandas as pd

from pipeline.analysis.why.evidence import (
    PREDICTED_DISC,
    TRUE_DISC,
    Evidence,
    Finding,
    Gap,
    auroc_change,
    explanation,
    paired_loss,
)
from pipeline.core.arrays import Row
from pipeline.core.problems import counted, some_of
from pipeline.core.vocabulary import TASKS, Cause, DiscOrigin, Verdict
from pipeline.stats.comparisons import unpaired
from pipeline.stats.estimate import Difference
from pipeline.stats.means import proportion

CLEAR_SHARE_LOST = 0.05
_UNCROPPED = [DiscOrigin.NOT_FOUND, DiscOrigin.NO_SEGMENTER]


def cropping(evidence: Evidence, gap: Gap, probes: pd.DataFrame, origins: Mapping[str, DiscOrigin]) -> Finding:
    own, other = (
        rows.assign(origin=rows["image_id"].map(origins)) for rows in map(evidence.tested, (gap.own, gap.other))
    )
    own_share, other_share = (
        proportion(rows["origin"].isin(_UNCROPPED).to_numpy(), rows["patient_code"].to_numpy()) for rows in (own, other)
    )
    more_lost = unpaired(other_share, own_share)
    measured, tried, compared = _with_predicted_discs(evidence, gap, probes)
    rows = [explanation("discs_lost", own_share.value, other_share.value, more_lost, len(other)), *measured]
    text = _how_cropped(other["origin"], gap.other) + compared
    if (other["origin"] == DiscOrigin.GIVEN).all():
        return Finding(Cause.CROPPING, Verdict.NOT_SEEN, text, rows=rows)
    if tried is not None and (tried["ci_low"] or 0) > 0:
        return Finding(Cause.CROPPING, Verdict.COSTS, text, tried["p_value"], rows=rows)
    if (more_lost.difference or 0) >= CLEAR_SHARE_LOST:
        return Finding(Cause.CROPPING, Verdict.DIFFERS, text, more_lost.p_value, rows=rows)
    if tried is None or tried["p_value"] is None:
        text += " To tell what predicted discs do takes more held-out patients with a mask and a label."
        return Finding(Cause.CROPPING, Verdict.CANNOT_TELL, text, rows=rows)
    return Finding(Cause.CROPPING, Verdict.NOT_SEEN, text, tried["p_value"], rows=rows)


def _how_cropped(origins: pd.Series, cohort: str) -> str:
    if whole := int((origins == DiscOrigin.NO_SEGMENTER).sum()):
        tested = counted(len(origins), "test photograph")
        return f"With no mask and nothing to find the disc, {whole:,} of the {tested} of {cohort} are classified whole."
    if sought := int((origins != DiscOrigin.GIVEN).sum()):
        lost, searched = (origins == DiscOrigin.NOT_FOUND).sum(), counted(sought, "test photograph")
        return f"No disc was found on {lost:,} of the {searched} of {cohort} that came without a mask."
    return f"No disc had to be found on the test photographs of {cohort}: they came with masks, or cropped."


def _with_predicted_discs(evidence: Evidence, gap: Gap, probes: pd.DataFrame) -> tuple[list[Row], Row | None, str]:
    """Its rows, the one among them that is a loss in AUROC, and a sentence that says which photographs they are of."""
    everyone = pd.concat([evidence.observed.photographs(task, unlabelled=True) for task in TASKS])
    masked = everyone[everyone["cohort"] == gap.other].drop_duplicates("image_id")
    true, predicted = (
        probes.loc[probes["probe"] == kind, ["image_id", "score"]] for kind in (TRUE_DISC, PREDICTED_DISC)
    )
    both = masked.merge(true, on="image_id").merge(predicted, on="image_id", suffixes=("", "_after"))
    in_use = evidence.threshold(gap.model)
    if both.empty or in_use is None:
        return [], None, ""
    threshold, threshold_name = in_use
    changed = ((both["score"] >= threshold) != (both["score_after"] >= threshold)).to_numpy()
    share = proportion(changed, both["patient_code"].to_numpy())
    calls = Difference(share.value, share.ci_low, share.ci_high, None, share.method)
    rows = [explanation("calls_changed", None, None, calls, len(both))]
    in_test = int(both["image_id"].isin(evidence.tested(gap.other)["image_id"]).sum())
    text = (
        f" On {counted(len(both), 'held-out photograph')} with masks from {some_of(sorted(set(both['source'])))} "
        f"({f'{in_test:,}' if in_test else 'none'} of them in that test set), cropping by the predicted disc changed "
        f"{counted(int(changed.sum()), 'call')} at {threshold_name}"
    )
    tried = paired_loss(masked, true, predicted, "predicted_discs")
    if tried is None or tried["difference"] is None:
        return rows, None, f"{text}."
    return [*rows, tried], tried, f"{text}, and {auroc_change(tried)}."
