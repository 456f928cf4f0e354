"""Thresholds chosen for a target: whether what they give on new patients lies inside the cross-validated interval.

Scores are binormal, so a threshold's true sensitivity and share referred are known in closed form.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import multivariate_normal

from benchmarks.timing import Tables
from pipeline.core.screening_terms import Target
from pipeline.stats.design import Sampled
from pipeline.stats.targets import CannotChoose, TradeOff
from pipeline.stats.visits import Visits

REPEATS = 1000
SEPARATION = float(ndtri(0.93) * np.sqrt(2))  # an AUROC of 0.93
PREVALENCE, CORRELATION, UNGRADABLE = 0.03, 0.6, 0.03
TARGETS = {Target.SENSITIVITY: 0.9, Target.REFERRALS: 0.05}
# Of a sample: the shares of the archive below each stratum of the scores, and the patients drawn from each.
STRATA, DRAWN = (0.6, 0.8, 0.9, 0.95, 0.98), (90, 60, 60, 60, 65, 65)


@dataclass(frozen=True)
class Clinic:
    """With `follow_up`, both eyes are photographed at one to three visits, and some patients are ungradable."""

    cases: int
    follow_up: bool = False
    sampled: bool = False  # 400 patients are graded of an archive that is expected to hold `cases`

    def draw(self, random: np.random.Generator) -> TradeOff:
        if self.sampled:
            return self._draw_sample(random)
        size = 10 * self.cases
        photographs = 2 * random.integers(1, 4, size) if self.follow_up else np.ones(size, int)
        patients = np.repeat(np.arange(size), photographs)
        place = np.arange(len(patients)) - (photographs.cumsum() - photographs)[patients]
        glaucoma = patients < self.cases
        scores = SEPARATION * glaucoma + np.sqrt(CORRELATION) * random.normal(size=size)[patients]
        scores += np.sqrt(1 - CORRELATION) * random.normal(size=len(patients))
        if self.follow_up:
            scores[(random.random(size) < UNGRADABLE)[patients]] = np.inf
        return TradeOff.of(Visits.of(glaucoma, patients, place % 2, place // 2), scores, patients, None, PREVALENCE)

    def _draw_sample(self, random: np.random.Generator) -> TradeOff:
        glaucoma = random.random(round(self.cases / PREVALENCE)) < PREVALENCE
        scores = SEPARATION * glaucoma + random.normal(size=len(glaucoma))
        strata = np.quantile(scores, STRATA).searchsorted(scores)
        drawn = np.concatenate(
            [random.permutation(np.flatnonzero(strata == stratum))[:size] for stratum, size in enumerate(DRAWN)]
        )
        patients = np.arange(len(drawn))
        design = Sampled.stratified(patients, strata[drawn], np.bincount(strata))
        return TradeOff.of(Visits.of(glaucoma[drawn], patients), scores[drawn], patients, design, None)

    def truth(self, threshold: float) -> dict[str, float]:
        def referred(mean: float) -> float:
            if not self.follow_up:
                return float(ndtr(mean - threshold))
            both_clear = multivariate_normal.cdf([threshold - mean] * 2, cov=[[1, CORRELATION], [CORRELATION, 1]])
            return float(1 - (1 - UNGRADABLE) * both_clear)

        sensitivity = referred(SEPARATION)
        return {"sensitivity": sensitivity, "referred": PREVALENCE * sensitivity + (1 - PREVALENCE) * referred(0)}


def simulate(clinic: Clinic, target: Target, repeats: int) -> dict[str, float]:
    """In percent, of the cohorts in which a threshold was chosen."""
    random, rows = np.random.default_rng(0), []
    for _ in range(repeats):
        try:
            choice = clinic.draw(random).choose(target, TARGETS[target])
        except CannotChoose:
            continue
        truth, estimates = clinic.truth(choice.threshold), choice.estimates
        shortfall = TARGETS[target] - truth[target]
        rows.append(
            {f"{name} covered": estimates[name].ci_low <= truth[name] <= estimates[name].ci_high for name in truth}
            | {"bias of sensitivity": estimates["sensitivity"].value - truth["sensitivity"]}
            | {"stated chance to miss": choice.miss_chance}
            | {"missed": shortfall > 0 if target == Target.SENSITIVITY else shortfall < 0}
        )
    means = {name: round(100 * float(np.mean([row[name] for row in rows])), 1) for name in rows[0]}
    return {"chosen": round(100 * len(rows) / repeats, 1), **means}


def measure(study: Path | None) -> Tables:
    clinics = {
        f"{cases} cases{words}": Clinic(cases, follow_up)
        for follow_up, words in ((False, ""), (True, ", two eyes and visits"))
        for cases in (30, 100)
    }
    clinics |= {f"400 graded of an archive with {cases} cases": Clinic(cases, sampled=True) for cases in (60, 200)}
    return {
        f"Chosen thresholds, in percent of {REPEATS:,} cohorts": [
            {"cohort": name, "target": f"{target} {value}", **simulate(clinic, target, REPEATS)}
            for name, clinic in clinics.items()
            for target, value in TARGETS.items()
        ]
    }
