"""The rates by patient where glaucoma patients come back more often, and where two cohorts share patients."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.stats import multivariate_normal

from benchmarks.timing import Tables
from pipeline.stats.auroc import auroc
from pipeline.stats.clusters import correlation_between
from pipeline.stats.comparisons import between_samples
from pipeline.stats.goals import between_cohorts, judge
from pipeline.stats.means import proportion
from pipeline.stats.screening import Referrals
from pipeline.stats.shares import Share
from pipeline.stats.visits import Visits

DRAWS = 2000
THRESHOLD = 1.3
# The shares of a score's variance that belong to the patient, the eye, the visit and the photograph.
PATIENT, EYE, VISIT, PHOTOGRAPH = 0.45, 0.2, 0.05, 0.3


@dataclass(frozen=True)
class FollowUp:
    """Patients with glaucoma, in both eyes, have 1 to 8 visits with up to 3 photographs an eye. The others have one."""

    patients: int
    separation: float = 2.0  # between the two labels' scores, in standard deviations
    one_eye: float = 0  # the share of patients without glaucoma who had only one eye photographed
    columns: tuple[str, ...] = ("eye", "visit")  # those that the table has
    prevalence: float = 0.3

    def truth(self) -> tuple[float, float]:
        """Sensitivity and specificity with one visit and one photograph of each eye."""
        eyes = multivariate_normal(cov=[[1, PATIENT + VISIT], [PATIENT + VISIT, 1]])
        return 1 - eyes.cdf([THRESHOLD - self.separation] * 2), eyes.cdf([THRESHOLD] * 2)


def rates(design: FollowUp, random: np.random.Generator) -> Referrals:
    ill = random.random(design.patients) < design.prevalence
    patient_of_visit = np.repeat(np.arange(design.patients), np.where(ill, random.integers(1, 9, len(ill)), 1))
    visit_of_eye = np.repeat(np.arange(len(patient_of_visit)), 2)
    patient_of_eye, side = patient_of_visit[visit_of_eye], np.arange(len(visit_of_eye)) % 2
    skipped = (random.random(len(ill)) < design.one_eye)[patient_of_eye] & (side == 1)
    eye = np.repeat(np.arange(len(side)), np.where(ill[patient_of_eye], random.integers(1, 4, len(side)), ~skipped))
    patients, visits, eyes = patient_of_eye[eye], visit_of_eye[eye], side[eye]
    scores = design.separation * ill[patients] + random.normal(0, PHOTOGRAPH**0.5, len(eye))
    if design.separation:
        for share, group in ((PATIENT, patients), (EYE, 2 * patients + eyes), (VISIT, visits)):
            scores += random.normal(0, share**0.5, group.max() + 1)[group]
    else:
        scores /= PHOTOGRAPH**0.5
    known = [column if name in design.columns else None for name, column in (("eye", eyes), ("visit", visits))]
    return Referrals.of_patients(
        Visits.of(ill[patients], patients, *known), scores > THRESHOLD, np.ones(len(eye), bool)
    )


def measure(study: Path | None) -> Tables:
    random = np.random.default_rng(0)
    columns = (("eye", "visit"), ("eye",), ("visit",), ())
    return {
        "Follow-up visits: error of the rates in points, and coverage in percent": [
            _follow_up(FollowUp(patients, columns=known), random) for known in columns for patients in (100, 1000)
        ],
        "Two cohorts that share patients: coverage of the gap, and false verdicts of met, in percent": [
            _shared_patients(patients, shared, agreement, random)
            for patients in (30, 150)
            for shared in (0.5, 1.0)
            for agreement in (0.5, 0.9)
        ],
    }


def _follow_up(design: FollowUp, random: np.random.Generator) -> dict[str, object]:
    draws = [rates(design, random) for _ in range(DRAWS)]
    noise = [rates(replace(design, separation=0), random) for _ in range(DRAWS // 4)]
    row: dict[str, object] = {"columns": " and ".join(design.columns) or "neither", "patients": design.patients}
    for metric, truth in zip(("sensitivity", "specificity"), design.truth(), strict=True):
        estimates = [getattr(draw, metric).estimate for draw in draws]
        row[f"{metric}, error"] = _percent([estimate.value - truth for estimate in estimates])
        row[f"{metric}, coverage"] = _percent([estimate.ci_low <= truth <= estimate.ci_high for estimate in estimates])
    return row | {
        "noise, sum of the two": _percent([draw.sensitivity.value + draw.specificity.value for draw in noise])
    }


def _shared_patients(patients: int, shared: float, agreement: float, random: np.random.Generator) -> dict[str, object]:
    """Each cohort has that many patients of each label. Sensitivity is 0.8413 at home and 0.7580 away."""
    numbers = np.arange(2 * patients), np.arange(2 * patients) + 2 * round(patients * (1 - shared))
    ill, shifts, cut = numbers[0] % 2 == 0, (1.8, 1.5), 0.8
    gaps = {"sensitivity": 0.841345 - 0.758036, "auroc": 0.898454 - 0.855578}
    covered: dict[str, list[bool]] = {name: [] for name in gaps}
    met = []
    for _ in range(DRAWS):
        common = random.normal(0, agreement**0.5, 4 * patients)
        scores = [
            shift * ill + common[own] + random.normal(0, (1 - agreement) ** 0.5, len(own))
            for shift, own in zip(shifts, numbers, strict=True)
        ]
        cohorts = list(zip(scores, numbers, strict=True))
        found = {
            "sensitivity": [proportion(score[ill] > cut, own[ill]) for score, own in cohorts],
            "auroc": [auroc(ill, score, own) for score, own in cohorts],
        }
        for name, estimates in found.items():
            gap = between_samples(*estimates)
            covered[name].append(gap.ci_low <= gaps[name] <= gap.ci_high)
        home, away = (Share(1.0 * (score[ill] > cut), np.ones(patients), patients) for score in scores)
        correlation = correlation_between(*(estimate.influence() for estimate in found["sensitivity"]))
        met.append(judge(between_cohorts(away, home, correlation), -gaps["sensitivity"], 1).verdict == "met")
    row = {"patients of a label": patients, "shared": shared, "correlation of scores": agreement}
    return row | {name: _percent(hits) for name, hits in covered.items()} | {"false met": _percent(met)}


def _percent(values: list[float] | list[bool]) -> float:
    return round(100 * float(np.mean(values)), 1)
