"""`fundusgap sample`: its error beside a random sample's, its predicted widths, and its time on 100,000 patients.

STUDY may name a table of real scores, with the columns label and score. Archives are then also drawn from its rows.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri

from benchmarks.timing import Tables, timed
from pipeline.stats.auroc import auroc
from pipeline.stats.calls import call_metrics
from pipeline.stats.design import Sampled
from pipeline.stats.strata import WorkingModel
from pipeline.study.grading.archive import Archive
from pipeline.study.grading.drawing import assess_patients, expected_precision, new_strata, with_drawn

PATIENTS, GRADED, REPEATS, THRESHOLD = 5000, 400, 1000, 0.5
DRAWS_FROM_AN_ARCHIVE = 10
METRICS = {"auroc": "auroc", "sensitivity": "sensitivity", "specificity": "specificity", "ppv": "precision"}
Scorer = Callable[[np.ndarray, np.random.Generator], np.ndarray]  # from labels to scores
Truth = tuple[float, float, float]  # AUROC, sensitivity and specificity


def measure(study: Path | None) -> Tables:
    models = {f"binormal, {se:.0%} and {sp:.0%}": binormal(se, sp) for se, sp in ((0.69, 0.98), (0.85, 0.9))}
    models |= {"real scores": resampled(pd.read_csv(study))} if study else {}
    rows = [
        {"model": name, "prevalence": prevalence, **simulate(*model, prevalence, REPEATS)}
        for name, model in models.items()
        for prevalence in (0.03, 0.1)
    ]
    return {f"Grading {GRADED} of {PATIENTS:,} patients": rows, "100,000 patients, two eyes each": at_scale(100_000)}


def binormal(sensitivity: float, specificity: float) -> tuple[Scorer, Truth]:
    separation = ndtri(sensitivity) + ndtri(specificity)

    def scores(glaucoma: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return expit(rng.normal(size=len(glaucoma)) + separation * glaucoma - ndtri(specificity))

    return scores, (ndtr(separation / np.sqrt(2)), sensitivity, specificity)


def resampled(table: pd.DataFrame) -> tuple[Scorer, Truth]:
    cases, others = (table.loc[table["label"] == label, "score"].to_numpy() for label in ("glaucoma", "normal"))

    def scores(glaucoma: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.where(glaucoma, rng.choice(cases, len(glaucoma)), rng.choice(others, len(glaucoma)))

    area = (np.sign(cases[:, None] - others).mean() + 1) / 2
    return scores, (area, (cases >= THRESHOLD).mean(), (others < THRESHOLD).mean())


def as_archive(scores: np.ndarray) -> Archive:
    ids = pd.Index(np.char.zfill(np.arange(len(scores)).astype(str), 6), dtype=str)
    columns = {"image_id": ids, "patient_group": ids, "cohort": "archive", "gradable": None, "earlier_label": None}
    photographs = pd.DataFrame(columns)
    return Archive(photographs, photographs[:0], pd.DataFrame({"model": scores}, ids), {"model": THRESHOLD})


def simulate(scorer: Scorer, truth: Truth, prevalence: float, repeats: int) -> dict[str, object]:
    """The draw is told neither the prevalence nor the AUROC. The prediction of widths is told the prevalence."""
    rng, (area, sensitivity, specificity) = np.random.default_rng(0), truth
    ppv = 1 / (1 + (1 - prevalence) * (1 - specificity) / (prevalence * sensitivity))
    true_values = dict(zip(METRICS, (area, sensitivity, specificity, ppv), strict=True))
    found, errors, random_errors, predicted = [], [], [], []
    for repeat in range(repeats // DRAWS_FROM_AN_ARCHIVE):
        glaucoma = rng.random(PATIENTS) < prevalence
        archive = as_archive(scores := scorer(glaucoma, rng))
        patients = assess_patients(archive, WorkingModel())
        strata = with_drawn(new_strata(patients, GRADED, repeat, has_thresholds=True), patients, GRADED)
        members, counts = [np.array(stratum.patients, int) for stratum in strata], [stratum.drawn for stratum in strata]
        codes, sizes = np.repeat(np.arange(len(strata)), counts), np.array(list(map(len, members)))
        design = Sampled.stratified(np.arange(GRADED), codes, sizes)
        references = np.array([sensitivity, (scores[glaucoma] >= THRESHOLD).mean()])  # the model's, and this archive's
        for _ in range(DRAWS_FROM_AN_ARCHIVE):
            drawn = np.concatenate([listed[:count] for listed, count in zip(members, counts, strict=True)])
            members = list(map(rng.permutation, members))
            estimates = call_metrics(glaucoma[drawn], scores[drawn] >= THRESHOLD, design)
            found.append(estimates | {"auroc": auroc(glaucoma[drawn], scores[drawn], design)})
            errors.append(estimates["sensitivity"].value - references)
            at_random = rng.choice(PATIENTS, GRADED, replace=False)
            if len(cases := at_random[glaucoma[at_random]]):
                random_errors.append((scores[cases] >= THRESHOLD).mean() - references)
        if repeat < 3:
            predicted += expected_precision(archive, strata, WorkingModel(prevalence))
    ratios = np.sqrt(np.square(errors).mean(axis=0) / np.square(random_errors).mean(axis=0)).round(2)
    row: dict[str, object] = {"error ratio": ratios[0], "against the archive's own": ratios[1]}
    row["bias"] = np.mean(errors, axis=0)[0].round(3)
    for name, key in METRICS.items():
        low, high = np.array([(estimates[key].ci_low, estimates[key].ci_high) for estimates in found], float).T
        covered = np.mean((low <= true_values[name]) & (true_values[name] <= high))
        expected = np.mean([widths[name] for widths in predicted])
        row[f"{name}: coverage, width (predicted)"] = f"{covered:.1%}, {np.nanmedian(high - low):.3f} ({expected:.3f})"
    return row


def at_scale(patients: int) -> list[dict[str, object]]:
    rng = np.random.default_rng(0)
    glaucoma, numbers = np.repeat(rng.random(patients) < 0.03, 2), np.arange(2 * patients)
    table = pd.DataFrame({"image": [f"{number}.jpg" for number in numbers], "patient": numbers // 2})
    table = table.assign(eye=np.tile(["OD", "OS"], patients), cohort="archive", model="model", data="synthetic")
    with tempfile.TemporaryDirectory() as name:
        scores, scored, sample, grades = (Path(name, part) for part in ("scores.csv", "run", "sample", "grades.csv"))
        table.assign(label="", score=binormal(0.69, 0.98)[0](glaucoma, rng)).to_csv(scores, index=False)
        rows = [{"command": "evaluate TABLE", **timed("evaluate", scores, "--out", scored)}]
        rows.append({"command": "sample", **timed("sample", scored, "--patients", 1000, "--out", sample)})
        truth = table[["image"]].assign(grade=np.where(glaucoma, "glaucoma", "normal"))
        pd.read_csv(sample / "sample.csv")[["image"]].merge(truth).to_csv(grades, index=False)
        options = "--sample", sample, "--readings", grades
        return [*rows, {"command": "evaluate RUN --sample", **timed("evaluate", scored, *options)}]
