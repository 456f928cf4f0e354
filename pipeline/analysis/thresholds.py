"""Each classifier's thresholds, and its metrics at them. No test photograph has a say in one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from pipeline.analysis.comparisons import WITHOUT_THRESHOLD, gap_rows, with_gap_families
from pipeline.analysis.observations import Observations, Sample, Samples, by_model
from pipeline.core.arrays import Row
from pipeline.core.problems import counted, some_of
from pipeline.core.thresholds import Threshold
from pipeline.core.vocabulary import (
    CLASSIFICATION,
    PROTOCOL_THRESHOLD,
    TEST,
    THRESHOLD_METRICS,
    VALIDATION,
    Rule,
    rule_in_use,
)
from pipeline.core.warning_kinds import Kind
from pipeline.stats.calls import CALL_METRICS, call_metrics
from pipeline.stats.classification import NOT_PROBABILITIES
from pipeline.stats.curves import youden_threshold
from pipeline.stats.design import (
    lacking,
    weighting_in,
    with_weighting,
)
from pipeline.stats.estimate import Estimate, not_estimable
from pipeline.store.tables import Tables, warnings

Thresholds = dict[str, dict[str, float]]  # by model and rule


def choose_thresholds(observed: Observations) -> Tables:
    """A model that has thresholds already, from the run that trained it, keeps them. A remedied model whose scores
    are on its parent's scale takes its parent's.
    """
    validation = by_model(observed.samples(CLASSIFICATION, "predictions", ["score"], VALIDATION))
    photographs = observed.photographs(CLASSIFICATION)
    test_patients = photographs.loc[photographs["split"] == TEST, "patient_code"].to_numpy()
    probabilities, frozen = observed.probabilities, {row["model"] for row in observed.rows("thresholds")}
    on_parents_scale = {row["model"]: row["parent"] for row in observed.rows("models") if row.get("on_parents_scale")}
    rows, notes = [], []
    for model, own_cohorts in observed.trained_on(CLASSIFICATION).items():
        if model in frozen or model in on_parents_scale:
            continue
        own = {
            cohort: sample.where(~np.isin(sample.patient_codes, test_patients))
            for cohort, sample in validation[model].items()
            if cohort in own_cohorts or not own_cohorts
        }
        if own and not own_cohorts:
            notes.append(
                f"{model} has no cohort of its own here, so its threshold comes from the validation photographs "
                f"of {some_of(own)}. If it did not train there, that threshold makes it an adapted model."
            )
        fixed = (
            (PROTOCOL_THRESHOLD, "fixed") if model in probabilities else (None, f"not estimable: {NOT_PROBABILITIES}")
        )
        for rule, (value, method) in {Rule.PROTOCOL: fixed, Rule.VALIDATION: _from_validation(own)}.items():
            rows.append({"model": model, "rule": rule.value, "threshold": value, "method": method})
    for model, parent in on_parents_scale.items():
        rows += [row | {"model": model} for row in rows if row["model"] == parent and model not in frozen]
    return Tables(thresholds=[*rows, *_stated(observed, on_parents_scale)]) + warnings(
        *notes, kind=Kind.DOUBTFUL_THRESHOLD
    )


def _stated(observed: Observations, on_parents_scale: dict[str, str]) -> Iterator[Row]:
    known = thresholds_in(observed.rows("thresholds"))
    for model in observed.trained_on(CLASSIFICATION):
        value = observed.screening.threshold_of(model)
        if value is None and model in on_parents_scale:
            value = observed.screening.threshold_of(on_parents_scale[model])
        if value is not None and value != known[model].get(Rule.DEVELOPER):
            origin = Threshold(value, Rule.STATED, bool(observed.screening.prespecified)).origin
            yield {"model": model, "rule": Rule.STATED.value, "threshold": value, "method": origin}


def thresholds_in(rows: Iterable[Row]) -> Thresholds:
    thresholds: Thresholds = defaultdict(dict)
    for row in (row for row in rows if row["threshold"] is not None):
        thresholds[row["model"]][row["rule"]] = row["threshold"]
    return thresholds


def metrics_at(sample: Sample, threshold: float | None) -> dict[str, Estimate]:
    """The metrics that depend on a threshold, by photograph. A score at or above it counts as glaucoma."""
    if threshold is None:
        return dict.fromkeys(CALL_METRICS, not_estimable(sample.patients, WITHOUT_THRESHOLD))
    return sample.widened(call_metrics(sample.glaucoma, sample.scores >= threshold, sample.patients, threshold))


def measure_at_thresholds(observed: Observations, samples: Samples, thresholds: Thresholds) -> Tables:
    """A model can keep its AUROC on another cohort and yet miss most of its glaucoma, so these get gaps too."""
    in_use: dict[str, Row] = {}
    estimates, measured = {}, []
    for (model, cohort), sample in samples.items():
        for rule, threshold in thresholds[model].items():
            place = {"model": model, "test_cohort": cohort, "rule": rule, "threshold": threshold}
            metrics = metrics_at(sample, threshold)
            measured += [place | {"metric": name} | estimate.row() for name, estimate in metrics.items()]
            if rule == rule_in_use(thresholds[model]):
                in_use[model], estimates[model, cohort] = {"rule": rule, "threshold": threshold}, metrics
    gaps = gap_rows(observed, CLASSIFICATION, samples, estimates, THRESHOLD_METRICS)
    rows = ({**row, **in_use[row["model"]]} for row in gaps)
    return Tables(
        threshold_metrics=measured,
        threshold_gaps=with_gap_families(observed, rows, lambda _: "sensitivity and specificity"),
    )


def _from_validation(own: dict[str, Sample]) -> tuple[float | None, str]:
    if not any(own.values()):
        return None, "not estimable: the model has no validation photographs of its own"
    rows, glaucoma, scores = (
        np.concatenate([sample.columns[name] for sample in own.values()]) for name in ("image_row", "glaucoma", "score")
    )
    if reason := next(filter(None, (lacking(sample.patients) for sample in own.values())), ""):
        return None, f"not estimable: {reason}"
    once, weights = np.unique(rows, return_index=True)[1], np.concatenate([sample.weights for sample in own.values()])
    threshold = youden_threshold(glaucoma[once], scores[once], weights[once])
    if threshold is None:
        return None, "not estimable: the validation photographs have one label, or no threshold beats chance on them"
    method = f"Youden's index on {counted(len(once), 'validation photograph')} of {some_of(own)}"
    return threshold, method + weighting_in(*(with_weighting("", sample.patients) for sample in own.values()))
