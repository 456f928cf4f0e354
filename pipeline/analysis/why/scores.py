"""What the scores alone tell: whether ranking was lost, and whether they moved as a whole."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pipeline.analysis.local_updates import with_local_threshold
from pipeline.analysis.why.evidence import Evidence, Finding, Gap, explanation
from pipeline.core.arrays import Flags, Floats, Row
from pipeline.core.vocabulary import CLASSIFICATION, VALIDATION, Cause, Verdict
from pipeline.core.wording import number, with_interval
from pipeline.stats.association import midpoint
from pipeline.stats.calibration import logits_of
from pipeline.stats.calls import balanced_accuracy
from pipeline.stats.comparisons import paired_calls, unpaired
from pipeline.stats.curves import youden_threshold
from pipeline.stats.design import (
    Patients,
    lacking,
    weights_of,
)
from pipeline.stats.estimate import FEW_PATIENTS, Difference

CLEAR_DRIFT = 0.2  # of the distance between the two labels' mean logits in the training cohort


@dataclass(frozen=True)
class Drift:
    """How far mean logits moved from the model's own cohort to the other, in distances between its two labels."""

    midpoint: Difference
    glaucoma: float
    normal: float


def ranking(evidence: Evidence, gap: Gap) -> Finding:
    """The finding on ranking. It is the AUROC gap itself, so its p-value is the one adjusted over all gaps."""
    tables, place = evidence.statistics, (CLASSIFICATION, "auroc", gap.model)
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
        row["test_cohort"]: row for row in tables["metrics"] if (row["task"], row["metric"], row["model"]) == place
    }
    own, other = metrics[gap.own], metrics[gap.other]
    facts = f"The AUROC goes from {number(own['value'])} on {gap.own} to {number(other['value'])} on {gap.other}"
    facts += f", a gap of {with_interval(row, 'difference')}."
    difference = Difference.of_row(row)
    rows = [explanation("auroc", own["value"], other["value"], difference, own["n_images"] + other["n_images"])]
    if row["difference"] <= 0:
        return Finding(Cause.RANKING, Verdict.NOT_SEEN, facts, row["p_holm"], rows=rows)
    unclear = f"{facts} Allowing for the number of gaps tested, that could be chance."
    return Finding(
        Cause.RANKING, Verdict.COSTS, f"{facts} Changing the threshold cannot restore it.", row["p_holm"], unclear, rows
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
            "Without labels, a shift in the scores cannot be told from a different prevalence of glaucoma.",
        )
    if unknown := lacking(evidence.observed.patients_of(pd.concat([own, other]))):
        return Finding(Cause.THRESHOLD, Verdict.CANNOT_TELL, f"A shift in the scores cannot be measured: {unknown}.")
    moved = _drift(evidence, own, other, gap.model in evidence.observed.probabilities)
    if moved is None or moved.midpoint.difference is None or moved.midpoint.p_value is None:
        return Finding(
            Cause.THRESHOLD,
            Verdict.CANNOT_TELL,
            f"One label has {FEW_PATIENTS}, or the model does not separate glaucoma from normal in {gap.own}.",
        )
    drift = moved.midpoint
    rows = [explanation("drift", None, None, drift, len(other))]
    facts = (
        f"On {gap.other}, the scores of glaucoma lie {_how_far(moved.glaucoma)} and those of normal "
        f"{_how_far(moved.normal)}, where 100% is the distance between glaucoma and normal on {gap.own}."
    )
    verdict, effect = Verdict.DIFFERS, ""
    if in_use := evidence.threshold(gap.model):
        frozen, name = in_use
        rows.append(loss := _at_frozen(evidence, own, other, frozen))
        effect = (
            f" At {name}, balanced accuracy goes from {number(loss['own'])} on {gap.own} to "
            f"{number(loss['other'])} on {gap.other}."
        )
        validation = labelled[(labelled["cohort"] == gap.other) & (labelled["split"] == VALIDATION)]
        validation = validation[~validation["patient_code"].isin(other["patient_code"])]
        if (
            gain := _cross_validated(evidence, other, frozen)
            if validation.empty
            else _at_local(evidence, other, frozen, validation)
        ):
            rows.append(gain)
            where = "other patients of {}, by cross-validation," if validation.empty else "the validation set of {}"
            effect += (
                f" A threshold chosen on {where.format(gap.other)} takes it to {number(gain['other'])}, "
                f"a change of {with_interval(gain, 'difference')}."
            )
            verdict = Verdict.COSTS if (gain["ci_low"] or 0) > 0 else verdict
    unclear = f"The scores have not clearly shifted as a whole.{effect}"
    if abs(moved.glaucoma + moved.normal) / 2 < CLEAR_DRIFT:
        return Finding(Cause.THRESHOLD, Verdict.NOT_SEEN, unclear, drift.p_value, rows=rows)
    return Finding(Cause.THRESHOLD, verdict, facts + effect, drift.p_value, unclear, rows)


def _how_far(share: float) -> str:
    return f"{abs(share):.0%} {'higher' if share > 0 else 'lower'}" if abs(share) >= 0.005 else "no higher or lower"


def _drift(evidence: Evidence, own: pd.DataFrame, other: pd.DataFrame, probabilities: bool) -> Drift | None:
    both = pd.concat([own, other])["score"].to_numpy(float)
    logits = logits_of(both) if probabilities else both / np.abs(both).max()  # Sums of huge scores would overflow.
    own, other = own.assign(logit=logits[: len(own)]), other.assign(logit=logits[len(own) :])
    moved = unpaired(midpoint(*evidence.arrays(other, "logit")), midpoint(*evidence.arrays(own, "logit")))
    if moved.difference is None or moved.ci_low is None or moved.ci_high is None:
        return None
    before, after = (_mean_by_label(*evidence.arrays(rows, "logit")) for rows in (own, other))
    if not (apart := before[True] - before[False]) > 0:
        return None
    scaled = replace(
        moved, difference=moved.difference / apart, ci_low=moved.ci_low / apart, ci_high=moved.ci_high / apart
    )
    return Drift(scaled, *((after[label] - before[label]) / apart for label in (True, False)))


def _mean_by_label(glaucoma: Flags, values: Floats, patients: Patients) -> dict[bool, float]:
    weights = weights_of(patients)
    return {label: float(np.average(values, weights=weights * (glaucoma == label))) for label in (True, False)}


def _at_frozen(evidence: Evidence, own: pd.DataFrame, other: pd.DataFrame, frozen: float) -> Row:
    on_own, on_other = (
        balanced_accuracy(glaucoma, scores >= frozen, patients)
        for glaucoma, scores, patients in map(evidence.arrays, (own, other))
    )
    return explanation("balanced_accuracy", on_own.value, on_other.value, unpaired(on_own, on_other), len(other))


def _at_local(evidence: Evidence, other: pd.DataFrame, frozen: float, validation: pd.DataFrame) -> Row | None:
    glaucoma, scores, patients = evidence.arrays(validation)
    if lacking(patients) or (local := youden_threshold(glaucoma, scores, weights_of(patients))) is None:
        return None
    glaucoma, scores, patients = evidence.arrays(other)
    before, after = (balanced_accuracy(glaucoma, scores >= value, patients).value for value in (frozen, local))
    gain = paired_calls(glaucoma, scores >= local, scores >= frozen, patients)["balanced_accuracy"]
    return explanation("local_threshold", before, after, gain, len(other))


def _cross_validated(evidence: Evidence, other: pd.DataFrame, frozen: float) -> Row | None:
    """For a cohort that is all tested: no patient is called at a threshold that their own label helped to choose."""
    rows = (
        row for row in with_local_threshold(*evidence.arrays(other), frozen) if row["metric"] == "balanced_accuracy"
    )
    row = next(rows, None)
    return row and explanation("local_threshold", row["before"], row["after"], Difference.of_row(row), len(other))
