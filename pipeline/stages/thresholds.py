"""Each classifier's thresholds, and its metrics at them. No test photograph has a say in one."""

import numpy as np

from pipeline.problems import counted, some_of
from pipeline.stages.samples import Sample, Samples, gives_probabilities, photographs_of, samples_of, trained_on
from pipeline.stats.calls import call_metrics
from pipeline.stats.classification import NOT_PROBABILITIES
from pipeline.stats.curves import youden_threshold
from pipeline.store.results import Results
from pipeline.vocabulary import CLASSIFICATION, PROTOCOL_THRESHOLD, TEST, VALIDATION, Rule

Thresholds = dict[str, dict[str, float]]  # by model and rule


def measure_thresholds(results: Results, samples: Samples) -> Thresholds:
    validation = samples_of(results, CLASSIFICATION, "predictions", ["score"], VALIDATION)
    photographs = photographs_of(results, CLASSIFICATION)
    test_patients = photographs.loc[photographs["split"] == TEST, "patient_code"].to_numpy()
    probabilities = gives_probabilities(results)
    thresholds: Thresholds = {}
    for model, own_cohorts in trained_on(results, CLASSIFICATION).items():
        own = {
            cohort: sample.where(~np.isin(sample.patients, test_patients))
            for (scored, cohort), sample in validation.items()
            if scored == model and (cohort in own_cohorts or not own_cohorts)
        }
        if own and not own_cohorts:
            results.warn(
                f"{model} has no cohort of its own here, so its frozen threshold comes from the validation photographs "
                f"of {some_of(own)}. If it did not train there, that threshold makes it an adapted model."
            )
        fixed = (
            (PROTOCOL_THRESHOLD, "fixed") if model in probabilities else (None, f"not estimable: {NOT_PROBABILITIES}")
        )
        chosen = {Rule.PROTOCOL.value: fixed, Rule.VALIDATION.value: _from_validation(own)}
        for rule, (value, method) in chosen.items():
            results.add("thresholds", [{"model": model, "rule": rule, "threshold": value, "method": method}])
        thresholds[model] = {rule: value for rule, (value, _) in chosen.items() if value is not None}
    for (model, cohort), sample in samples.items():
        for rule, threshold in thresholds[model].items():
            place = {"model": model, "test_cohort": cohort, "rule": rule, "threshold": threshold}
            metrics = call_metrics(sample.glaucoma, sample.scores >= threshold, sample.patients)
            results.add("threshold_metrics", (place | {"metric": name} | each.row() for name, each in metrics.items()))
    return thresholds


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
