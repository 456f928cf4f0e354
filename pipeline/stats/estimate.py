"""What every estimator returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np

from pipeline.core.arrays import Floats, Integers, Row
from pipeline.stats.design import (
    Patients,
    lacking,
    numbers_of,
    with_weighting,
)

Z_95 = 1.959963984540054
# With fewer, the patients' variance is itself mostly chance, and an interval can come out far too narrow.
FEWEST_PATIENTS = 5
FEW_PATIENTS = f"fewer than {FEWEST_PATIENTS} patients"

# An interval at any level, named by its normal deviate: Z_95 gives the 95% interval.
Limits = Callable[[float], tuple[float, float]]
# The patients behind an estimate, in rising order, and how far each moves it. The squares add up to about its variance.
Influence = tuple[Integers, Floats]


@dataclass(frozen=True)
class Estimate:
    """What cannot be estimated is None, and `method` then says why."""

    value: float | None
    std_error: float | None
    ci_low: float | None
    ci_high: float | None
    n_images: int
    n_patients: int
    method: str
    limits: Limits | None = field(default=None, compare=False, repr=False)
    influence: Callable[[], Influence] | None = field(default=None, compare=False, repr=False)

    def row(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("limits", "influence")}


@dataclass(frozen=True)
class Difference:
    difference: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    method: str

    @classmethod
    def of_row(cls, row: Row) -> Self:
        return cls(*(row[field.name] for field in fields(cls)))

    def row(self) -> dict[str, object]:
        return dict(vars(self))

    def stretched(self, factor: float) -> Self:
        """The difference with each end of its interval `factor` times as far off, within −1 and 1. The
        p-value stays.
        """
        if self.difference is None or self.ci_low is None or self.ci_high is None:
            return self
        low, high = (self.difference + (end - self.difference) * factor for end in (self.ci_low, self.ci_high))
        return replace(self, ci_low=max(float(low), -1.0), ci_high=min(float(high), 1.0))


def estimated(
    value: float, variance: float, limits: Limits, patients: Patients, method: str, pulls: Floats | None = None
) -> Estimate:
    """`pulls` are the patients' influences on the estimate, in the order of their numbers."""
    if lacking(patients) or count(patients) < FEWEST_PATIENTS:
        return without_interval(value, patients, FEW_PATIENTS)
    low, high = limits(Z_95)
    error = float(np.sqrt(variance))
    influence = None if pulls is None else lambda: (np.unique(numbers_of(patients)), pulls)
    counts, method = (len(patients), count(patients)), with_weighting(method, patients)
    return Estimate(float(value), error, float(low), float(high), *counts, method, limits, influence)


def without_interval(value: float, patients: Patients, reason: str) -> Estimate:
    if lacking(patients):
        return not_estimable(patients, lacking(patients))
    method = with_weighting(f"no interval: {reason}", patients)
    return Estimate(float(value), None, None, None, len(patients), count(patients), method)


def not_estimable(patients: Patients, reason: str) -> Estimate:
    return Estimate(
        None, None, None, None, len(patients), count(patients), f"not estimable: {lacking(patients) or reason}"
    )


def count(patients: Patients) -> int:
    return len(photographs_of_each(numbers_of(patients)))


def photographs_of_each(patients: Integers) -> Integers:
    """In the order of the patients' numbers."""
    if not is_compact(patients):
        return np.unique(patients, return_counts=True)[1]
    sizes = np.bincount(patients)
    return sizes[sizes > 0]


def is_compact(patients: Integers) -> bool:
    """Whether counting into an array beats sorting, which an analysis would do thousands of times."""
    if patients.dtype.kind != "i" or not len(patients):
        return False
    return patients.min() >= 0 and patients.max() < 20 * len(patients) + 1000
