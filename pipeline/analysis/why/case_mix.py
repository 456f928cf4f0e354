"""Whether two cohorts hold equally advanced disease, judged by the cup-to-disc ratio, and which cups a model misses."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pipeline.analysis.observations import Observations, Sample, Samples
from pipeline.analysis.thresholds import Thresholds
from pipeline.analysis.why.evidence import Evidence, Finding, Gap, explanation, is_harm
from pipeline.analysis.why.matched import AT_EQUAL_RATIO, PART, is_mostly_measured
from pipeline.core.arrays import Flags, Floats, Row
from pipeline.core.vocabulary import CUP_RATIO, CUP_SIZES, SIGNIFICANT, Cause, Verdict, rule_in_use
from pipeline.core.wording import number, with_interval
from pipeline.stats.association import separation
from pipeline.stats.comparisons import between_samples
from pipeline.stats.design import Patients, weighted_quantiles
from pipeline.stats.estimate import FEWEST_PATIENTS, Estimate, count
from pipeline.stats.means import mean, rate
from pipeline.store.tables import Tables

CLEAR_DIFFERENCE = 0.03  # in the ratio: the least by which two readers differ

LabelledRatios = tuple[Flags, Floats, Patients]


def case_mix(evidence: Evidence, gap: Gap, scores: pd.DataFrame, matched: Sequence[Row]) -> Finding:
    """`matched` are the gap's `matched_rows`."""
    own, other = (
        evidence.tested(cohort).dropna(subset="label").merge(scores, on="image_id") for cohort in (gap.own, gap.other)
    )
    if other.empty:
        text = "Without labels, smaller cups cannot be told from a lower prevalence of glaucoma."
        return Finding(Cause.CASE_MIX, Verdict.CANNOT_TELL, text)
    if unmeasured := [rows["cohort"].iloc[0] for rows in (own, other) if not is_mostly_measured(rows, [CUP_RATIO])]:
        text = (
            f"Most glaucoma or normal photographs of {' and of '.join(unmeasured)} have no cup-to-disc ratio: no disc "
            "was outlined, or the cup segmenter learnt from them."
        )
        return Finding(Cause.CASE_MIX, Verdict.CANNOT_TELL, text)
    own, other = own.dropna(subset=CUP_RATIO), other.dropna(subset=CUP_RATIO)
    distance, standardised = compare_distances(evidence.arrays(own, CUP_RATIO), evidence.arrays(other, CUP_RATIO))
    if distance["p_value"] is None or standardised["p_value"] is None:
        reason = (distance if distance["p_value"] is None else standardised)["method"].partition(": ")[2]
        return Finding(Cause.CASE_MIX, Verdict.CANNOT_TELL, f"The cup-to-disc ratios cannot be compared: {reason}.")
    glaucoma, normal = (_mean_ratios(evidence, own, other, label) for label in (True, False))
    rows, p_value = [glaucoma, normal, distance, standardised], distance["p_value"]
    facts = (
        f"The mean cup-to-disc ratio is {number(glaucoma['other'], 2)} with glaucoma and {number(normal['other'], 2)} "
        f"without on {gap.other}, against {number(glaucoma['own'], 2)} and {number(normal['own'], 2)} on {gap.own}. "
        f"A camera can shift both, so what counts is the distance between the two: it changes by "
        f"{with_interval(distance, 'difference')}."
    )
    by_measure = {row["measure"]: row for row in matched if row["cause"] == Cause.CASE_MIX}
    at_equal_ratio = _at_equal_ratio(by_measure[AT_EQUAL_RATIO])
    alike = f"The cohorts do not clearly differ. {facts} {at_equal_ratio}"
    verdict = verdict_on(distance, standardised)
    if verdict == Verdict.NOT_SEEN:
        return Finding(Cause.CASE_MIX, Verdict.NOT_SEEN, alike, p_value, rows=rows)
    if verdict == Verdict.CANNOT_TELL:
        text = (
            f"{facts} That is not shown to hold in standard deviations of the ratio, so a camera that stretches "
            f"the ratios could explain it too. {at_equal_ratio}"
        )
        return Finding(Cause.CASE_MIX, Verdict.CANNOT_TELL, text, p_value, rows=rows)
    how, disease = ("less", "earlier") if distance["difference"] < 0 else ("more", "more advanced")
    text = (
        f"On {gap.other}, glaucomatous cups differ {how} from normal ones, as with {disease} disease. {facts} "
        f"{at_equal_ratio}"
    )
    harms = distance["difference"] < 0 and PART in by_measure and is_harm(by_measure[PART])
    return Finding(Cause.CASE_MIX, Verdict.COSTS if harms else Verdict.DIFFERS, text, p_value, alike, rows)


def compare_distances(own: LabelledRatios, other: LabelledRatios) -> Iterator[Row]:
    """The distance between the two labels' mean ratios, which no camera's offset changes, and then the same in standard
    deviations, which no camera's scale changes either.
    """
    for measure, standardised in (("ratio_distance", False), ("standardised_ratio_distance", True)):
        yield _change(measure, separation(*own, standardised), separation(*other, standardised))


def verdict_on(distance: Row, standardised: Row) -> Verdict:
    """Before Holm's adjustment, and before any harm is judged."""
    if abs(distance["difference"]) < CLEAR_DIFFERENCE or distance["p_value"] >= SIGNIFICANT:
        return Verdict.NOT_SEEN
    agrees = standardised["p_value"] < SIGNIFICANT and standardised["difference"] * distance["difference"] > 0
    return Verdict.DIFFERS if agrees else Verdict.CANNOT_TELL


def _change(measure: str, own: Estimate, other: Estimate) -> Row:
    return explanation(measure, own.value, other.value, between_samples(other, own), own.n_images + other.n_images)


def _mean_ratios(evidence: Evidence, own: pd.DataFrame, other: pd.DataFrame, glaucoma: bool) -> Row:
    on_own, on_other = (
        mean(*evidence.arrays(rows[rows["glaucoma"] == glaucoma], CUP_RATIO)[1:]) for rows in (own, other)
    )
    return _change("glaucoma_ratio" if glaucoma else "normal_ratio", on_own, on_other)


def _at_equal_ratio(row: Row) -> str:
    if row["difference"] is None:
        return "Too few cups of the two cohorts are alike to give the gap at equal ratio."
    return f"At equal ratio, the gap in AUROC is {with_interval(row, 'difference')}."


def measure_cup_sensitivity(observed: Observations, samples: Samples, thresholds: Thresholds) -> Tables:
    """Each model's sensitivity at its threshold in use, in thirds of each cohort's glaucoma photographs by their ratio.

    No cut-off of the ratio carries over between cameras, so the thirds are the cohort's.
    """
    ratios = observed.frame("images")["image_id"].map(observed.cup_ratios.set_index("image_id")["ratio"])
    rows = []
    for (model, cohort), sample in samples.items():
        if model != CUP_RATIO and (rule := rule_in_use(thresholds[model])):
            place = {"model": model, "test_cohort": cohort, "rule": rule.value, "threshold": thresholds[model][rule]}
            of_sample = ratios.to_numpy(float)[sample.columns["image_row"]]
            rows += [{**place, **row} for row in _by_size(sample, of_sample, thresholds[model][rule])]
    return Tables(cup_sensitivity=rows)


def _by_size(sample: Sample, ratios: Floats, threshold: float) -> Iterator[Row]:
    cases = sample.glaucoma & ~np.isnan(ratios)
    if count(sample.patients[cases]) < len(CUP_SIZES) * FEWEST_PATIENTS:
        return
    cuts = weighted_quantiles(ratios[cases], np.arange(1, len(CUP_SIZES)) / len(CUP_SIZES), sample.patients[cases])
    for place, size in enumerate(CUP_SIZES):
        of_size = ~np.isnan(ratios) & (cuts.searchsorted(ratios) == place)
        if (cases & of_size).any():
            third, called = sample.where(of_size), sample.scores[of_size] >= threshold
            sensitivity = rate(called, third.glaucoma, third.patients, "no glaucoma photograph", possible=called)
            limits = {"ratio_low": ratios[cases & of_size].min(), "ratio_high": ratios[cases & of_size].max()}
            yield {"cup_size": size, **limits, **sensitivity.row()}
