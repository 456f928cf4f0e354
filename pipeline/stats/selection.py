"""Choose one of several remedies, or none."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from scipy.special import stdtrit

from pipeline.core.arrays import Flags, Floats
from pipeline.core.vocabulary import Basis
from pipeline.stats.auroc import auroc
from pipeline.stats.comparisons import paired_auroc
from pipeline.stats.design import Patients
from pipeline.stats.estimate import Z_95, Difference, count

# What the remedy benchmark says of combining a model with the cup-to-disc ratio counts as this many more patients of
# the rarer label, with this gain in AUROC.
BENCHMARK_PATIENTS = 15
BENCHMARK_GAIN = 0.05
LEAST_EXPECTED_GAIN = 0.01
# It says nothing of a model that is better than any in it, nor of a cohort on which the ratio fails.
GOOD_MODEL_AUROC = 0.9
WORKING_RATIO_AUROC = 0.7
FEWEST_TO_OBJECT = 3  # patients of each label


class Choice(NamedTuple):
    model: str | None = None
    basis: str | None = None


def simultaneous_gains(
    glaucoma: Flags, patients: Patients, parent: Floats, candidates: Mapping[str, Floats]
) -> dict[str, Difference]:
    """Each candidate's AUROC less the parent's, with intervals that hold for all of them together (Bonferroni).

    Student's t allows for a rare label's few patients.
    """
    gains = {name: paired_auroc(glaucoma, scores, parent, patients) for name, scores in candidates.items()}
    degrees = _of_the_rarer_label(glaucoma, patients) - 1
    return {name: gain.stretched(-stdtrit(degrees, 0.025 / len(gains)) / Z_95) for name, gain in gains.items()}


def choose(
    glaucoma: Flags, patients: Patients, parent: Floats, gains: Mapping[str, Difference], with_ratio: Collection[str]
) -> Choice:
    """The eligible candidate with the largest expected gain; of equal ones, the first.

    A candidate is eligible if the interval of its gain lies above zero. One that is among `with_ratio` is also eligible
    on the benchmark's evidence, unless these labels speak against it. With k patients of the rarer label, the expected
    gain is (k · gain + 15 · prior) / (k + 15). The prior is 0.05 where the benchmark's evidence applies, and else 0.
    """
    local_patients, parent_auroc = _of_the_rarer_label(glaucoma, patients), auroc(glaucoma, parent, patients).value
    if parent_auroc is None or local_patients < FEWEST_TO_OBJECT:
        return Choice()
    eligible = {}
    for name, gain in gains.items():
        if gain.difference is None:
            continue
        at_best = parent_auroc + (gain.difference if gain.ci_high is None else gain.ci_high)
        has_prior = name in with_ratio and parent_auroc < GOOD_MODEL_AUROC and at_best >= WORKING_RATIO_AUROC
        prior = BENCHMARK_GAIN if has_prior else 0
        expected = (local_patients * gain.difference + BENCHMARK_PATIENTS * prior) / (
            local_patients + BENCHMARK_PATIENTS
        )
        if (gain.ci_low or 0) > 0:
            eligible[Choice(name, Basis.LOCAL.value)] = expected
        elif has_prior and expected >= LEAST_EXPECTED_GAIN:
            eligible[Choice(name, Basis.BENCHMARK.value)] = expected
    return max(eligible, key=eligible.__getitem__, default=Choice())


def _of_the_rarer_label(glaucoma: Flags, patients: Patients) -> int:
    return min(count(patients[glaucoma]), count(patients[~glaucoma]))
