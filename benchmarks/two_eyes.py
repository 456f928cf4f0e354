"""Patients with a photograph of each eye, whose true screening rates are known in closed form.

A call is right where a uniform draw falls below its rate. With probability `correlation` both eyes have the same
draw, which is then the correlation of two eyes of one label.
"""

from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Flags, Floats, Integers
from pipeline.core.screening_terms import Handling, Unit
from pipeline.stats.screening import Referrals
from pipeline.stats.visits import Visits


@dataclass(frozen=True)
class Eyes:
    glaucoma: Flags
    called: Flags
    ungradable: Flags

    @property
    def patients(self) -> Integers:
        return np.arange(len(self.glaucoma)) // 2

    def referrals(self, unit: Unit, handling: Handling = Handling.REFERRED) -> Referrals:
        kept = ~self.ungradable | (handling == Handling.REFERRED)
        if unit == Unit.PHOTOGRAPH:
            return Referrals.of_photographs(self.glaucoma, self.called | self.ungradable, self.patients, kept)
        visits = Visits.of(self.glaucoma, self.patients, np.arange(len(kept)) % 2)
        return Referrals.of_patients(visits, self.called | self.ungradable, kept)


@dataclass(frozen=True)
class Clinic:
    patients: int
    prevalence: float
    sensitivity: float = 0.85
    specificity: float = 0.9
    correlation: float = 0.6
    bilateral: float = 0.6
    ungradable: float = 0.0  # of photographs, each on its own

    def labels(self, random: np.random.Generator) -> Flags:
        ill = random.random(self.patients) < self.prevalence
        return np.column_stack([ill, ill & (random.random(self.patients) < self.bilateral)]).ravel()

    def draws(self, random: np.random.Generator) -> Floats:
        first, own, shared = random.random((3, self.patients))
        return np.column_stack([first, np.where(shared < self.correlation, first, own)]).ravel()

    def draw(self, random: np.random.Generator) -> Eyes:
        glaucoma = self.labels(random)
        right = self.draws(random) < np.where(glaucoma, self.sensitivity, self.specificity)
        return Eyes(glaucoma, right == glaucoma, random.random(len(glaucoma)) < self.ungradable)

    def truth(self, unit: Unit, handling: Handling) -> tuple[float, float, float]:
        """Prevalence, sensitivity and specificity."""
        found, cleared, lost = self.sensitivity, self.specificity, self.ungradable
        if unit == Unit.PHOTOGRAPH:
            gradable = 1 - lost * (handling == Handling.REFERRED)
            return self.prevalence * (1 + self.bilateral) / 2, 1 - gradable * (1 - found), gradable * cleared

        def passed(first: float, second: float, with_one_draw: float) -> float:
            """The chance of no referral, from each eye's chance of no call."""
            both = (1 - lost) ** 2 * (self.correlation * with_one_draw + (1 - self.correlation) * first * second)
            left_out = (both + lost * (1 - lost) * (first + second)) / (1 - lost**2)
            return both if handling == Handling.REFERRED else left_out

        missed = self.bilateral * passed(1 - found, 1 - found, 1 - found)
        missed += (1 - self.bilateral) * passed(1 - found, cleared, max(0, cleared - found))
        return self.prevalence, 1 - missed, passed(cleared, cleared, cleared)
