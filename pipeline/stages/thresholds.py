"""Each classifier's thresholds, and its metrics at them. No test photograph has a say in one."""

from collections import defaultdict

import numpy as np

from pipeline.problems import counted, some_of
from pipeline.stages.compare import gap_rows, with_gap_families
from pipeline.stages.samples import (
    Sample,
    Samples,
    by_model,
    gives_probabilities,
    photographs_of,
    samples_of,
    trained_on,
)
from pipeline.stats.calls import call_metrics
from pipeline.stats.classification import NOT_PROBABILITIES
from pipeline.stats.curves import youden_threshold
from pipeline.store.results import Results, Row
from pipeline.vocabulary import (
    CLASSIFICATION,
    PROTOCOL_THRESHOLD,
    TEST,
    THRESHOLD_METRICS,
    VALIDATION,
    Rule,
    rule_in_use,
)

Thresholds = dict[str, dict[str, float]]  # by model and rule


def choose_thresholds(results: Results) -> None:
    """A model that has thresholds already, from the run that trained it, keeps them."""
    validation = by_model(samples_of(results, CLASSIFICATION, "predictions", ["score"], VALIDATION))
    photographs = photographs_of(results, CLASSIFICATION)
    test_patients = photographs.loc[photographs["split"] == TEST, "patient_code"].to_numpy()
    probabilities, frozen = gives_probabilities(results), {row["model"] for row in results.rows["thresholds"]}
    for model, own_cohorts in trained_on(results, CLASSIFICATION).items():
        if model in frozen:
            continue
        own = {
            cohort: sample.where(~np.isin(sample.patients, test_patients))
            for cohort, sample in validation[model].items()
            if cohort in own_cohorts or not own_cohorts
        }
        if own and not own_cohorts:
            results.warn(
                f"{model} has no cohort of its own here, so its frozen threshold comes from the validation photographs "
                f"of {some_of(own)}. If it did not train there, that threshold makes it an adapted model."
            )
        fixed = (
            (PROTOCOL_THRESHOLD, "fixed") if model in probabilities else (None, f"not estimable: {NOT_PROBABILITIES}")
        )
        for rule, (value, method) in {Rule.PROTOCOL: fixed, Rule.VALIDATION: _from_validation(own)}.items():
            results.add("thresholds", [{"model": model, "rule": rule.value, "threshold": value, "method": method}])


def thresholds_of(results: Results) -> Thresholds:
    thresholds: Thresholds = defaultdict(dict)
    for row in (row for row in results.rows["thresholds"] if row["threshold"] is not None):
        thresholds[row["model"]][row["rule"]] = row["threshold"]
    return thresholds


def measure_at_thresholds(results: Results, samples: Samples, thresholds: Thresholds) -> None:
    """A model can keep its AUROC on another cohort and yet miss most of its glaucoma, so these get gaps too."""
    in_use: dict[str, Row] = {}
    estimates = {}
    for (model, cohort), sample in samples.items():
        for rule, threshold in thresholds[model].items():
            place = {"model": model, "test_cohort": cohort, "rule": rule, "threshold": threshold}
            metrics = call_metrics(sample.glaucoma, sample.scores >= threshold, sample.patients)
            results.add("threshold_metrics", (place | {"metric": name} | each.row() for name, each in metrics.items()))
            if rule == rule_in_use(thresholds[model]):
                in_use[model], estimates[model, cohort] = {"rule": rule, "threshold": threshold}, metrics
    gaps = gap_rows(results, CLASSIFICATION, samples, estimates, THRESHOLD_METRICS)
    rows = ({**row, **in_use[row["model"]]} for row in gaps)
    results.add("threshold_gaps", with_gap_families(results, rows, lambda _: "sensitivity and specificity"))


def _from_validation(own: dict[str, Sample]) -> tuple[float | None, str]:
    if not any(own.values()):
        return None, "not estimable: the model has no validation photographs of its own"
    rows, glaucoma, scores = (
        np.concatenate([each.columns[name] for each in own.values()]) for name in ("image_row", "glaucoma", "score")
    )
    once = np.unique(rows, return_index=True)[1]
    threshold = youden_threshold(glaucoma[once], scores[once])
    if threshold is None:
        return None, "not estimable: the validation photographs have one label, or no threshold beats chance on them"
    return threshold, f"Youden's index on {counted(len(once), 'validation photograph')} of {some_of(own)}"
