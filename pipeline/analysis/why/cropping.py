"""Whether a gap comes from discs that were not found, or were outlined poorly."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from pipeline.analysis.why.evidence import (
    PREDICTED_DISC,
    TRUE_DISC,
    Evidence,
    Finding,
    Gap,
    auroc_change,
    explanation,
    is_harm,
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


class _Experiment(NamedTuple):
    """Crops by predicted discs against crops by given masks."""

    rows: list[Row]
    loss: Row | None  # in AUROC, where the photographs have both labels
    text: str


def cropping(evidence: Evidence, gap: Gap, probes: pd.DataFrame, origins: Mapping[str, DiscOrigin]) -> Finding:
    """The finding on cropping. Its sentences follow from its verdict, so that the two never disagree."""
    own_rows, other_rows = (
        rows.assign(origin=rows["image_id"].map(origins)) for rows in map(evidence.tested, (gap.own, gap.other))
    )
    own_share, other_share = (
        proportion(rows["origin"].isin(_UNCROPPED).to_numpy(), evidence.listed_patients(rows))
        for rows in (own_rows, other_rows)
    )
    more_lost = unpaired(other_share, own_share)
    rows = [explanation("discs_lost", own_share.value, other_share.value, more_lost, len(other_rows))]
    how_cropped = _how_cropped(other_rows["origin"], gap.other)
    if (other_rows["origin"] == DiscOrigin.GIVEN).all():  # What predicted discs do elsewhere is no cause of this gap.
        return Finding(Cause.CROPPING, Verdict.NOT_SEEN, how_cropped, rows=rows)
    experiment = _with_predicted_discs(evidence, gap, probes)
    rows += experiment.rows
    text = how_cropped + experiment.text
    loss_p = experiment.loss["p_value"] if experiment.loss else None
    harms = experiment.loss is not None and is_harm(experiment.loss)
    loses_discs = (more_lost.difference or 0) >= CLEAR_SHARE_LOST and more_lost.p_value is not None
    if loss_p is None:
        text += " To tell what predicted discs do to the AUROC takes more held-out patients with a mask and a label."
    if not harms and not loses_discs:
        return Finding(
            Cause.CROPPING, Verdict.CANNOT_TELL if loss_p is None else Verdict.NOT_SEEN, text, loss_p, rows=rows
        )
    p_values = [p for p, seen in ((loss_p, harms), (more_lost.p_value, loses_discs)) if seen and p is not None]
    by_chance = f"{how_cropped} Allowing for the number of causes tested, any effect of cropping could be chance."
    verdict = Verdict.COSTS if harms else Verdict.DIFFERS
    return Finding(Cause.CROPPING, verdict, text, min(1.0, min(p_values) * len(p_values)), by_chance, rows)


def _how_cropped(origins: pd.Series, cohort: str) -> str:
    if whole := int((origins == DiscOrigin.NO_SEGMENTER).sum()):
        tested = counted(len(origins), "test photograph")
        return f"With no mask and nothing to find the disc, {whole:,} of the {tested} of {cohort} are classified whole."
    if sought := int((origins != DiscOrigin.GIVEN).sum()):
        lost, searched = (origins == DiscOrigin.NOT_FOUND).sum(), counted(sought, "test photograph")
        outcome = f"No disc was found on {lost:,}" if lost else "A disc was found on each"
        return f"{outcome} of the {searched} of {cohort} that came without a mask."
    return f"No disc had to be found on the test photographs of {cohort}: they came with masks, or cropped."


def _with_predicted_discs(evidence: Evidence, gap: Gap, probes: pd.DataFrame) -> _Experiment:
    everyone = pd.concat([evidence.observed.photographs(task, unlabelled=True) for task in TASKS])
    masked = everyone[everyone["cohort"] == gap.other].drop_duplicates("image_id")
    true, predicted = (
        probes.loc[probes["probe"] == kind, ["image_id", "score"]] for kind in (TRUE_DISC, PREDICTED_DISC)
    )
    both = masked.merge(true, on="image_id").merge(predicted, on="image_id", suffixes=("", "_after"))
    in_use = evidence.threshold(gap.model)
    if both.empty or in_use is None:
        return _Experiment([], None, "")
    threshold, threshold_name = in_use
    changed = ((both["score"] >= threshold) != (both["score_after"] >= threshold)).to_numpy()
    share = proportion(changed, evidence.listed_patients(both))
    calls = Difference(share.value, share.ci_low, share.ci_high, None, share.method)
    rows = [explanation("calls_changed", None, None, calls, len(both))]
    in_test = int(both["image_id"].isin(evidence.tested(gap.other)["image_id"]).sum())
    text = (
        f" On {counted(len(both), 'held-out photograph')} with masks from {some_of(sorted(set(both['source'])))} "
        f"({f'{in_test:,}' if in_test else 'none'} of them in that test set), cropping by the predicted disc"
    )
    crossings = f"moved {counted(int(changed.sum()), 'score')} across {threshold_name}"
    loss = paired_loss(evidence, masked, true, predicted, "predicted_discs")
    if loss is None or loss["difference"] is None:
        return _Experiment(rows, None, f"{text} {crossings}.")
    if is_harm(loss) and not changed.any():
        crossings = f"reordered scores that lie on the same side of {threshold_name}"
    return _Experiment([*rows, loss], loss, f"{text} {auroc_change(loss)}. It {crossings}.")
