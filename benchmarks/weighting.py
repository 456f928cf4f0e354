"""Verification bias: the bias and coverage of weighted figures where a clinic graded whom the model refers.

STUDY may name a table of real scores, with the columns label and score. Archives are then also drawn from its rows.
"""

import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.archive import PATIENTS, THRESHOLD, Scorer, Truth, binormal, resampled
from benchmarks.timing import Tables, timed
from pipeline.core.screening_terms import GoalVerdict
from pipeline.stats.auroc import auroc
from pipeline.stats.calibration import brier, calibration_intercept
from pipeline.stats.comparisons import paired_auroc, paired_calls
from pipeline.stats.design import Sampled, as_read, drawn_independently
from pipeline.stats.goals import alone, judge, paired
from pipeline.stats.screening import Referrals
from pipeline.stats.verification import score_strata

MARGIN, REPEATS = 0.1, 1000
Chances = Callable[[np.ndarray], np.ndarray]  # of being graded, from the scores
SELECTIONS: dict[str, Chances] = {
    "all referred and a tenth": lambda scores: np.where(scores >= THRESHOLD, 1, 0.1),
    "all from another threshold and a tenth": lambda scores: np.where(scores >= 0.3, 1, 0.1),
    "rising with the score": lambda scores: 0.05 + 0.95 * scores**2,
}


def measure(study: Path | None) -> Tables:
    models = {"binormal, 69% and 98%": binormal(0.69, 0.98)}
    models |= {"real scores": resampled(pd.read_csv(study))} if study else {}
    settings = [(name, model, prevalence) for name, model in models.items() for prevalence in (0.03, 0.1)]
    first = next(iter(SELECTIONS))
    ways = [(first, True), *((selection, False) for selection in SELECTIONS)]
    return {
        f"Grading by the score, of {PATIENTS:,} patients": [
            {"model": name, "prevalence": prevalence, "graded": selection, "stated": stated}
            | simulate(*model, prevalence, SELECTIONS[selection], stated, REPEATS)
            for name, model, prevalence in settings
            for selection, stated in ways
        ],
        "Calibration and comparisons, in percent": [
            {"prevalence": prevalence, **comparisons(prevalence, REPEATS)} for prevalence in (0.03, 0.1)
        ],
        "100,000 patients, two eyes each": at_scale(100_000),
    }


def estimated_design(graded: np.ndarray, scores: np.ndarray) -> Sampled | None:
    """None where a range of scores has no label, so that `evaluate` gives no sensitivity."""
    strata = np.empty(len(scores), int)
    for number, stratum in enumerate(score_strata(graded, scores[:, None], [THRESHOLD])):
        strata[stratum.members] = number
    if len(np.unique(strata[graded])) <= strata.max():
        return None
    return Sampled.stratified(np.arange(graded.sum()), strata[graded], np.bincount(strata))


def referrals_of(glaucoma: np.ndarray, referred: np.ndarray, design: Sampled) -> Referrals:
    return Referrals.of_photographs(glaucoma, referred, design.numbers, np.ones(len(design), bool), design)


def simulate(
    scorer: Scorer, truth: Truth, prevalence: float, chances: Chances, stated: bool, repeats: int
) -> dict[str, float]:
    """In percent. Each goal is the true rate, so that every "met" is false."""
    random, (area, sensitivity, specificity) = np.random.default_rng(0), truth
    ppv = 1 / (1 + (1 - prevalence) * (1 - specificity) / (prevalence * sensitivity))
    true_values = {"auroc": area, "sensitivity": sensitivity, "specificity": specificity, "ppv": ppv}
    found = defaultdict(list)
    for _ in range(repeats):
        glaucoma = random.random(PATIENTS) < prevalence
        scores = scorer(glaucoma, random)
        graded = random.random(PATIENTS) < chances(scores)
        numbers = np.arange(graded.sum())
        design = drawn_independently(numbers, chances(scores[graded])) if stated else estimated_design(graded, scores)
        found["no result"].append(design is None)
        if design is None:
            continue
        referrals = referrals_of(glaucoma[graded], scores[graded] >= THRESHOLD, design)
        estimates = referrals.metrics(None) | {"auroc": auroc(glaucoma[graded], scores[graded], design)}
        for name, true_value in true_values.items():
            found[f"{name} bias"].append(estimates[name].value - true_value)
            found[f"{name} coverage"].append(estimates[name].ci_low <= true_value <= estimates[name].ci_high)
        for name in ("sensitivity", "specificity"):
            verdict = judge(alone(getattr(referrals, name)), true_values[name], len(design)).verdict
            found[f"{name} falsely met"].append(verdict == GoalVerdict.MET)
    return {name: round(100 * float(np.mean(values)), 1) for name, values in found.items()}


def comparisons(prevalence: float, repeats: int) -> dict[str, float]:
    """Beside an equally good model, and a reader who is MARGIN more sensitive. The first chose who was graded."""
    random, (scorer, (_, sensitivity, specificity)) = np.random.default_rng(0), binormal(0.69, 0.98)
    many = random.random(2_000_000) < prevalence
    of_many, everyone = scorer(many, random), np.arange(len(many))
    true_brier, true_intercept = np.mean((of_many - many) ** 2), calibration_intercept(many, of_many, everyone).value
    found = defaultdict(list)
    for _ in range(repeats):
        glaucoma = random.random(PATIENTS) < prevalence
        scores = scorer(glaucoma, random)
        graded = random.random(PATIENTS) < (chances := np.where(scores >= THRESHOLD, 1, 0.1))
        design = drawn_independently(np.arange(graded.sum()), chances[graded])
        glaucoma, scores = glaucoma[graded], scores[graded]
        called, other = scores >= THRESHOLD, scorer(glaucoma, random)
        read = random.random(len(scores)) < np.where(glaucoma, sensitivity + MARGIN, 1 - specificity)
        intervals = {
            "Brier score": (brier(glaucoma, scores, design), true_brier),
            "calibration intercept": (calibration_intercept(glaucoma, scores, design), true_intercept),
            "AUROC less a model's": (paired_auroc(glaucoma, scores, other, design), 0),
            "sensitivity less a model's": (
                paired_calls(glaucoma, called, other >= THRESHOLD, design)["sensitivity"],
                0,
            ),
            "sensitivity less a reader's": (
                paired_calls(glaucoma, called, read, as_read(design))["sensitivity"],
                -MARGIN,
            ),
        }
        for name, (interval, true_value) in intervals.items():
            found[f"{name}: coverage"].append(interval.ci_low <= true_value <= interval.ci_high)
        both = (referrals_of(glaucoma, referred, as_read(design)) for referred in (called, read, called | read))
        verdict = judge(paired(*both, glaucoma), -MARGIN, len(design)).verdict
        found["within the margin of the reader: falsely met"].append(verdict == GoalVerdict.MET)
    return {name: round(100 * float(np.mean(values)), 1) for name, values in found.items()}


def at_scale(patients: int) -> list[dict[str, object]]:
    random, numbers = np.random.default_rng(0), np.arange(2 * patients)
    glaucoma = np.repeat(random.random(patients) < 0.03, 2)
    scores = binormal(0.69, 0.98)[0](glaucoma, random)
    chances = np.where(scores.reshape(-1, 2).max(axis=1) >= THRESHOLD, 1, 0.1)
    table = pd.DataFrame({"image": [f"{number}.jpg" for number in numbers], "patient": numbers // 2, "score": scores})
    table = table.assign(eye=np.tile(["OD", "OS"], patients), cohort="archive", model="model", data="synthetic")
    table["label"] = pd.Series(glaucoma, dtype="Int64").where(np.repeat(random.random(patients) < chances, 2))
    rows: list[dict[str, object]] = []
    for name, listed in (("estimated", table), ("stated", table.assign(sampling_probability=np.repeat(chances, 2)))):
        with tempfile.TemporaryDirectory() as folder:
            listed.to_csv(path := Path(folder, "scores.csv"), index=False)
            rows.append({"probabilities": name, **timed("evaluate", path, "--out", Path(folder, "out"))})
    return rows
