"""Cohorts of patients with correlated photographs, whose true metrics are known in closed form.

A photograph's latent score is normal: mean 0 and spread 1 if normal, a higher mean if glaucoma. A share
`correlation` of its variance belongs to the patient.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import integrate
from scipy.special import expit, logit, ndtr, ndtri

from pipeline.core.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class Scenario:
    patients: int
    auroc: float
    correlation: float = 0.6
    prevalence: float = 0.4
    case_spread: float = 1.0
    most_photographs: int = 6
    other_eye_differs: float = 0.0

    @property
    def separation(self) -> float:
        return float(ndtri(self.auroc) * np.hypot(1, self.case_spread))

    def people(self, random: np.random.Generator) -> tuple[Flags, Integers]:
        """Labels and patients. A cohort without two patients of each label is drawn again."""
        while True:
            patients = np.repeat(np.arange(self.patients), random.integers(1, self.most_photographs + 1, self.patients))
            first_eye = random.random(self.patients) < self.prevalence
            redrawn = random.random(self.patients) < self.other_eye_differs
            second_eye = np.where(redrawn, random.random(self.patients) < self.prevalence, first_eye)
            glaucoma = np.where(random.random(len(patients)) < 0.5, first_eye[patients], second_eye[patients])
            if min(len(set(patients[glaucoma])), len(set(patients[~glaucoma]))) >= 2:
                return glaucoma, patients

    def noise(self, patients: Integers, random: np.random.Generator) -> Floats:
        shared, own = random.normal(size=self.patients)[patients], random.normal(size=len(patients))
        return np.sqrt(self.correlation) * shared + np.sqrt(1 - self.correlation) * own

    def scores(self, glaucoma: Flags, noise: Floats) -> Floats:
        return self._probability(np.where(glaucoma, self.separation + self.case_spread * noise, noise))

    def draw(self, random: np.random.Generator) -> tuple[Flags, Floats, Integers]:
        glaucoma, patients = self.people(random)
        return glaucoma, self.scores(glaucoma, self.noise(patients, random)), patients

    def draw_equal_models(self, random: np.random.Generator) -> tuple[Flags, Floats, Floats, Integers]:
        """Two equally good models that make half of their errors together."""
        glaucoma, patients = self.people(random)
        shared, a, b = (self.noise(patients, random) / np.sqrt(2) for _ in range(3))
        return glaucoma, self.scores(glaucoma, shared + a), self.scores(glaucoma, shared + b), patients

    def truth(self) -> dict[str, float]:
        """The calibration figures are known only for equal spreads, where the scores are the true probabilities."""
        share, mean, spread = self.prevalence, self.separation, self.case_spread
        cut = mean / 2 - logit(share) / mean

        def sensitivity_at(latent: float) -> float:
            return float(ndtr((mean - latent) / spread))

        def precision_at(latent: float) -> float:
            found = share * sensitivity_at(latent)
            return float(found / (found + (1 - share) * ndtr(-latent)))

        def expected(of: Callable[[float], float]) -> float:
            return float(integrate.quad(lambda z: of(z) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi), -8, 8)[0])

        sensitivity, specificity, precision = sensitivity_at(cut), float(ndtr(cut)), precision_at(cut)
        return {
            "auroc": self.auroc,
            "average_precision": expected(lambda z: precision_at(mean + spread * z)),
            "sensitivity_at_90_specificity": sensitivity_at(ndtri(0.90)),
            "sensitivity_at_95_specificity": sensitivity_at(ndtri(0.95)),
            "accuracy": share * sensitivity + (1 - share) * specificity,
            "balanced_accuracy": (sensitivity + specificity) / 2,
            "sensitivity": sensitivity,
            "specificity": specificity,
            "precision": precision,
            "f1": 2 * precision * sensitivity / (precision + sensitivity),
            "brier": share * expected(lambda z: (1 - self._probability(mean + spread * z)) ** 2)
            + (1 - share) * expected(lambda z: self._probability(z) ** 2),
        } | ({"calibration_slope": 1.0, "calibration_intercept": 0.0} if spread == 1 else {})

    def _probability(self, latent: Any) -> Any:
        return expit(logit(self.prevalence) + self.separation * (latent - self.separation / 2))
