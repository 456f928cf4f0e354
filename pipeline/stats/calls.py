"""How good a set of yes-or-no calls is, be they a model's at a threshold or a reader's."""

from dataclasses import replace

import numpy as np

from pipeline.core.arrays import Flags, Floats, Integers
from pipeline.stats.auroc import FEW_OF_A_LABEL, ONE_CLASS, has_both, has_enough_of_each
from pipeline.stats.clusters import jackknife, variance_of
from pipeline.stats.estimate import Estimate, count, estimated, not_estimable, without_interval
from pipeline.stats.intervals import mapped
from pipeline.stats.means import proportion

CALL_METRICS = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "precision", "f1")


def call_metrics(glaucoma: Flags, called: Flags, patients: Integers) -> dict[str, Estimate]:
    """Each estimate's counts are those of its denominator: sensitivity's are of the glaucoma photographs."""
    right = called == glaucoma
    return {
        "accuracy": proportion(right, patients),
        "balanced_accuracy": balanced_accuracy(glaucoma, called, patients),
        "sensitivity": proportion(right[glaucoma], patients[glaucoma], "no glaucoma photograph"),
        "specificity": proportion(right[~glaucoma], patients[~glaucoma], "no normal photograph"),
        "precision": proportion(right[called], patients[called], "no photograph was called glaucoma"),
        "f1": f1(glaucoma, called, patients),
    }


def balanced_accuracy(glaucoma: Flags, called: Flags, patients: Integers) -> Estimate:
    if not has_both(glaucoma):
        return not_estimable(patients, ONE_CLASS)
    right = called == glaucoma
    value, pulls = jackknife_balanced_mean(glaucoma, right.astype(float), patients)
    if not has_enough_of_each(glaucoma, patients):
        return without_interval(value, patients, FEW_OF_A_LABEL)
    a, b = (proportion(right[own], patients[own]) for own in (glaucoma, ~glaucoma))
    assert a.std_error is not None and b.std_error is not None
    # The two are correlated only through patients who have an eye of each label.
    mixed = np.isin(patients[glaucoma], patients[~glaucoma]).any() and a.std_error * b.std_error > 1e-12
    excess = 4 * variance_of(pulls) - a.std_error**2 - b.std_error**2
    correlation = np.clip(excess / (2 * a.std_error * b.std_error), -1, 1) if mixed else 0

    def limits(z: float) -> tuple[float, float]:
        assert a.limits is not None and b.limits is not None
        from_a, from_b = np.array(a.limits(z)) - right[glaucoma].mean(), np.array(b.limits(z)) - right[~glaucoma].mean()
        down, up = np.sqrt(np.abs(from_a**2 + from_b**2 + 2 * correlation * from_a * from_b)) / 2
        return max(0.0, value - down), min(1.0, value + up)

    method = "the intervals of sensitivity and specificity by patient, joined (MOVER)"
    return estimated(value, variance_of(pulls), limits, patients, method, pulls)


def jackknife_balanced_mean(glaucoma: Flags, values: Floats, patients: Integers) -> tuple[float, Floats]:
    """The mean of the two labels' means."""
    case = glaucoma.astype(float)
    return jackknife(
        lambda of_cases, cases, of_controls, controls: (of_cases / cases + of_controls / controls) / 2,
        patients,
        *(values * case, case, values * (1 - case), 1 - case),
    )


def f1(glaucoma: Flags, called: Flags, patients: Integers) -> Estimate:
    """F1 is 2J / (1 + J) for J = TP / (TP + FP + FN), which is a proportion, so J's interval carries over."""
    if not glaucoma.any():
        return not_estimable(patients, "no glaucoma photograph")
    involved = glaucoma | called
    jaccard = proportion((glaucoma & called)[involved], patients[involved])
    assert jaccard.value is not None

    def to_f1(share: float) -> float:
        return 2 * share / (1 + share)

    if jaccard.limits is None or jaccard.std_error is None:
        return replace(jaccard, value=to_f1(jaccard.value), n_images=len(patients), n_patients=count(patients))
    variance = np.square(2 * jaccard.std_error / (1 + jaccard.value) ** 2)
    return estimated(to_f1(jaccard.value), variance, mapped(jaccard.limits, to_f1), patients, jaccard.method)
