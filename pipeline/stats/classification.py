"""Every metric of one classifier on one set of photographs."""

from collections.abc import Callable

from pipeline.core.arrays import Flags, Floats
from pipeline.stats.auroc import auroc
from pipeline.stats.calibration import brier, calibration_intercept, calibration_slope
from pipeline.stats.calls import CALL_METRICS, call_metrics
from pipeline.stats.curves import average_precision, sensitivity_at_specificity
from pipeline.stats.design import (
    Patients,
)
from pipeline.stats.estimate import Estimate, not_estimable

NOT_PROBABILITIES = "the model's scores are not probabilities"
_CALIBRATION: dict[str, Callable[[Flags, Floats, Patients], Estimate]] = {
    "brier": brier,
    "calibration_slope": calibration_slope,
    "calibration_intercept": calibration_intercept,
}


def ranking_metrics(
    glaucoma: Flags, scores: Floats, patients: Patients, ranking: Floats | None = None
) -> dict[str, Estimate]:
    """The metrics that depend only on the order of the scores. `ranking` stands in for the scores in the AUROC."""
    return {
        "auroc": auroc(glaucoma, scores if ranking is None else ranking, patients),
        "average_precision": average_precision(glaucoma, scores, patients),
        "sensitivity_at_90_specificity": sensitivity_at_specificity(glaucoma, scores, patients, 0.90),
        "sensitivity_at_95_specificity": sensitivity_at_specificity(glaucoma, scores, patients, 0.95),
    }


def classification_metrics(
    glaucoma: Flags,
    scores: Floats,
    patients: Patients,
    probabilities: bool,
    threshold: float,
    ranking: Floats | None = None,
) -> dict[str, Estimate]:
    """`probabilities` is judged on all of a model's scores, since a few of any scale can fall within 0 to 1."""
    metrics = ranking_metrics(glaucoma, scores, patients, ranking)
    if not probabilities:
        return metrics | dict.fromkeys([*CALL_METRICS, *_CALIBRATION], not_estimable(patients, NOT_PROBABILITIES))
    metrics |= call_metrics(glaucoma, scores >= threshold, patients, threshold)
    return metrics | {name: metric(glaucoma, scores, patients) for name, metric in _CALIBRATION.items()}
