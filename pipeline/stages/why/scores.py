"""What the scores alone tell: whether ranking was lost, and whether they moved as a whole."""

from dataclasses import replace

import pandas as pd

from pipeline.stages.samples import gives_probabilities
from pipeline.stages.why.evidence import Evidence, Finding, Gap, arrays, explanation
from pipeline.stats.association import midpoint
from pipeline.stats.calibration import logits_of
from pipeline.stats.calls import balanced_accuracy
from pipeline.stats.comparisons import paired_calls, unpaired
from pipeline.stats.curves import youden_threshold
from pipeline.stats.estimate import Difference
from pipeline.store.results import Row
from pipeline.vocabulary import CLASSIFICATION, VALIDATION, Cause, Verdict
from pipeline.wording import number, with_interval

CLEAR_DRIFT = 0.2  # of the distance between the two labels' mean logits in the model's own cohort


def ranking(evidence: Evidence, gap: Gap) -> Finding:
    """It is the gap itself, so its p-value is the one adjusted over all gaps."""
    tables, place = evidence.results.rows, (CLASSIFICATION, "auroc", gap.model)
    row = next(
        (
            row
            for row in tables["gaps"]
            if (row["task"], row["metric"], row["model"], row["own_cohort"], row["other_cohort"])
            == (*place, gap.own, gap.other)
        ),
        None,
    )
    if row is None or row["p_holm"] is None:
        why = f"{gap.other} has no labels" if row is None else row["method"].partition(": ")[2]
        return Finding(Cause.RANKING, Verdict.CANNOT_TELL, f"The gap in AUROC cannot be tested: {why}.")
    metrics = {
        each["test_cohort"]: each
        for each in tables["metrics"]
        if (each["task"], each["metric"], each["model"]) == place
    }
    own, other = metrics[gap.own], metrics[gap.other]
    facts = f"AUROC goes from {number(own['value'])} to {number(other['value'])}"
    facts += f", a gap of {with_interval(row, 'difference')}."
    difference = Difference(*(row[name] for name in ("difference", "ci_low", "ci_high", "p_value", "method")))
    rows = [explanation("auroc", own["value"], other["value"], difference, own["n_images"] + other["n_images"])]
    if row["difference"] <= 0:
        return Finding(Cause.RANKING, Verdict.NOT_SEEN, facts, row["p_holm"], rows=rows)
    unclear = f"{facts} Allowing for the number of gaps tested, it cannot be told from none."
    return Finding(
        Cause.RANKING, Verdict.COSTS, f"{facts} No threshold can win that back.", row["p_holm"], unclear, rows
    )


def threshold(evidence: Evidence, gap: Gap, scores: pd.DataFrame) -> Finding:
    labelled = evidence.photographs.dropna(subset="label").merge(scores, on="image_id")
    own, other = (
        evidence.tested(cohort).dropna(subset="label").merge(scores, on="image_id") for cohort in (gap.own, gap.other)
    )
    if other.empty:
        return Finding(
            Cause.THRESHOLD,
            Verdict.CANNOT_TELL,
            "Without labels, moved scores cannot be told from another share of glaucoma.",
        )
    drift = _drift(own, other, gap.model in gives_probabilities(evidence.results))
    if drift is None or drift.difference is None or drift.p_value is None:
        return Finding(
            Cause.THRESHOLD,
            Verdict.CANNOT_TELL,
            "There are too few patients of one label, or the model does not part the labels at home.",
        )
    rows = [explanation("drift", None, None, drift, len(other))]
    facts = (
        f"Scores of both labels lie {'higher' if drift.difference > 0 else 'lower'} on {gap.other}, "
        f"by {abs(drift.difference):.0%} of the distance between the labels on {gap.own}."
    )
    frozen = next(
        (
            row["threshold"]
            for row in evidence.results.rows["thresholds"]
            if row["model"] == gap.model and row["threshold"] is not None
        ),
        None,
    )
    validation = labelled[(labelled["cohort"] == gap.other) & (labelled["split"] == VALIDATION)]
    local = youden_threshold(*arrays(validation[~validation["patient_code"].isin(other["patient_code"])])[:2])
    verdict, effect = (
        Verdict.DIFFERS,
        f" {gap.other} has no validation set to choose its own threshold on." * validation.empty,
    )
    if frozen is not None:
        rows.append(_at_frozen(own, other, frozen))
    if frozen is not None and local is not None:
        rows.append(gain := _at_local(other, frozen, local))
        effect = (
            f" A threshold from its own validation set takes balanced accuracy from {number(gain['own'])} to "
            f"{number(gain['other'])}, a change of {with_interval(gain, 'difference')}."
        )
        verdict = Verdict.COSTS if (gain["ci_low"] or 0) > 0 else verdict
    unclear = f"The scores have not clearly moved as a whole.{effect}"
    if abs(drift.difference) < CLEAR_DRIFT:
        return Finding(Cause.THRESHOLD, Verdict.NOT_SEEN, unclear, drift.p_value, rows=rows)
    return Finding(Cause.THRESHOLD, verdict, facts + effect, drift.p_value, unclear, rows)


def _drift(own: pd.DataFrame, other: pd.DataFrame, probabilities: bool) -> Difference | None:
    both = pd.concat([own, other])["score"].to_numpy(float)
    logits = logits_of(both) if probabilities else both
    own, other = own.assign(logit=logits[: len(own)]), other.assign(logit=logits[len(own) :])
    moved = unpaired(midpoint(*arrays(other, "logit")), midpoint(*arrays(own, "logit")))
    apart = own["logit"][own["glaucoma"]].mean() - own["logit"][~own["glaucoma"]].mean()
    if moved.difference is None or moved.ci_low is None or moved.ci_high is None or not apart > 0:
        return None
    return replace(
        moved, difference=moved.difference / apart, ci_low=moved.ci_low / apart, ci_high=moved.ci_high / apart
    )


def _at_frozen(own: pd.DataFrame, other: pd.DataFrame, frozen: float) -> Row:
    home, away = (
        balanced_accuracy(glaucoma, scores >= frozen, patients)
        for glaucoma, scores, patients in map(arrays, (own, other))
    )
    return explanation("balanced_accuracy", home.value, away.value, unpaired(home, away), len(other))


def _at_local(other: pd.DataFrame, frozen: float, local: float) -> Row:
    glaucoma, scores, patients = arrays(other)
    before, after = (balanced_accuracy(glaucoma, scores >= value, patients).value for value in (frozen, local))
    gain = paired_calls(glaucoma, scores >= local, scores >= frozen, patients)["balanced_accuracy"]
    return explanation("local_threshold", before, after, gain, len(other))
