"""Choose one of several remedies, or none."""

from collections.abc import Mapping

from scipy.special import stdtrit

from pipeline.core.arrays import Flags, Floats
from pipeline.stats.comparisons import paired_auroc
from pipeline.stats.design import (
    Patients,
)
from pipeline.stats.estimate import Z_95, Difference, count


def simultaneous_gains(
    glaucoma: Flags, patients: Patients, parent: Floats, candidates: Mapping[str, Floats]
) -> dict[str, Difference]:
    """Each candidate's AUROC less the parent's, with intervals that hold for all of them together (Bonferroni).

    Student's t allows for a rare label's few patients.
    """
    gains = {name: paired_auroc(glaucoma, scores, parent, patients) for name, scores in candidates.items()}
    degrees = min(count(patients[glaucoma]), count(patients[~glaucoma])) - 1
    return {name: gain.stretched(-stdtrit(degrees, 0.025 / len(gains)) / Z_95) for name, gain in gains.items()}


def clearly_best(gains: Mapping[str, Difference]) -> str | None:
    """The largest gain of those whose interval lies above zero; of equal ones, the first."""
    clear = {name: gain.difference or 0 for name, gain in gains.items() if (gain.ci_low or 0) > 0}
    return max(clear, key=clear.__getitem__, default=None)
