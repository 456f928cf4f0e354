"""How good a set of yes-or-no calls is, be they a model's at a threshold or a reader's."""

from dataclasses import replace

import numpy as np

from pipeline.core.arrays import Flags, Floats
from pipeline.stats.auroc import FEW_OF_A_LABEL, ONE_CLASS, has_both, has_enough_of_each
from pipeline.stats.clusters import jackknife, variance_of
from pipeline.stats.design import (
    Patients,
    lacking,
    numbers_of,
    referred_at,
)
from pipeline.stats.estimate import Estimate, count, estimated, not_estimable, without_interval
from pipeline.stats.intervals import mapped
from pipeline.stats.means import proportion, rate

CALL_METRICS = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "precision", "f1")


def call_metrics(glaucoma: Flags, called: Flags, patients: Patients, threshold: float = -np.inf) -> dict[str, Estimate]:
    """Each estimate's counts are those of its denominator: sensitivity's are of the glaucoma photographs.

    The `threshold` behind the calls tells whether precision is known although some lower scores have no label.
    """
    sensitivity, specificity = _rates(glaucoma, called, patients)
    referred = referred_at(patients, threshold)[called]
    return {
        "accuracy": proportion(called == glaucoma, patients),
        "balanced_accuracy": balanced_accuracy(glaucoma, called, patients),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": proportion(glaucoma[called], referred, "no photograph was called glaucoma"),
        "f1": f1(glaucoma, called, patients),
    }


def _rates(glaucoma: Flags, called: Flags, patients: Patients) -> tuple[Estimate, Estimate]:
    return (
        rate(called, glaucoma, patients, "no glaucoma photograph", possible=called),
        rate(~called, ~glaucoma, patients, "no normal photograph", possible=~called),
    )


def balanced_accuracy(glaucoma: Flags, called: Flags, patients: Patients) -> Estimate:
    if lacking(patients) or not has_both(glaucoma):
        return not_estimable(patients, ONE_CLASS)
    right = called == glaucoma
    value, pulls = jackknife_balanced_mean(glaucoma, right.astype(float), patients)
    if not has_enough_of_each(glaucoma, patients):
        return without_interval(value, patients, FEW_OF_A_LABEL)
    a, b = _rates(glaucoma, called, patients)
    assert a.std_error is not None and b.std_error is not None
    # The two are correlated only through patients who have an eye of each label.
    numbers, variance = numbers_of(patients), variance_of(pulls, patients)
    mixed = np.isin(numbers[glaucoma], numbers[~glaucoma]).any() and a.std_error * b.std_error > 1e-12
    excess = 4 * variance - a.std_error**2 - b.std_error**2
    correlation = np.clip(excess / (2 * a.std_error * b.std_error), -1, 1) if mixed else 0

    def limits(z: float) -> tuple[float, float]:
        assert a.limits is not None and b.limits is not None and a.value is not None and b.value is not None
        from_a, from_b = np.array(a.limits(z)) - a.value, np.array(b.limits(z)) - b.value
        down, up = np.sqrt(np.abs(from_a**2 + from_b**2 + 2 * correlation * from_a * from_b)) / 2
        return max(0.0, value - down), min(1.0, value + up)

    method = "the intervals of sensitivity and specificity by patient, joined (MOVER)"
    return estimated(value, variance, limits, patients, method, pulls)


def jackknife_balanced_mean(glaucoma: Flags, values: Floats, patients: Patients) -> tuple[float, Floats]:
    """The mean of the two labels' means."""
    case = glaucoma.astype(float)
    return jackknife(
        lambda of_cases, cases, of_controls, controls: (of_cases / cases + of_controls / controls) / 2,
        patients,
        *(values * case, case, values * (1 - case), 1 - case),
    )


def f1(glaucoma: Flags, called: Flags, patients: Patients) -> Estimate:
    """F1 is 2J / (1 + J) for J = TP / (TP + FP + FN), which is a proportion, so J's interval carries over."""
    if lacking(patients) or not glaucoma.any():
        return not_estimable(patients, "no glaucoma photograph")
    jaccard = rate(glaucoma & called, glaucoma | called, patients, "", possible=called)
    assert jaccard.value is not None

    def to_f1(share: float) -> float:
        return 2 * share / (1 + share)

    if jaccard.limits is None or jaccard.std_error is None:
        return replace(jaccard, value=to_f1(jaccard.value), n_images=len(patients), n_patients=count(patients))
    variance = np.square(2 * jaccard.std_error / (1 + jaccard.value) ** 2)
    return estimated(
        to_f1(jaccard.value), variance, mapped(jaccard.limits, to_f1), numbers_of(patients), jaccard.method
    )
