"""Several sites: how often the pooled intervals hold the truth, a summary's size, and the time of `combine`."""

import tempfile
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import fundusgap
from benchmarks.simulation import Scenario
from benchmarks.timing import Tables, timed
from pipeline.analysis.sites.pooling import Subject
from pipeline.analysis.sites.results import estimates_of
from pipeline.stats.auroc import auroc
from pipeline.stats.estimate import Estimate
from pipeline.stats.means import proportion
from pipeline.stats.meta_analysis import random_effects

SITE_COUNTS = (3, 5, 10)
TAUS = (0, 0.25, 0.5)  # the standard deviation of the logit between sites
PATIENTS = {"20 to 80": (100, 400), "100 to 400": (500, 2000)}  # by the number with glaucoma
PREVALENCE = 0.2
SIMULATED_SITES, META_ANALYSES = 3000, 3000

Estimator = Callable[[float, int, np.random.Generator], Estimate]


def _auroc(truth: float, patients: int, random: np.random.Generator) -> Estimate:
    return auroc(*Scenario(patients, truth, prevalence=PREVALENCE, most_photographs=2).draw(random))


def _sensitivity(truth: float, patients: int, random: np.random.Generator) -> Estimate:
    cases = round(patients * PREVALENCE)
    return proportion(random.random(cases) < truth, np.arange(cases))


METRICS: dict[str, tuple[float, Estimator]] = {"auroc": (0.9, _auroc), "sensitivity": (0.85, _sensitivity)}


def measure(study: Path | None) -> Tables:
    rows = [coverage(metric, size, tau) for metric, size, tau in product(METRICS, PATIENTS, TAUS)]
    return {"Coverage in percent, by the number of sites": rows, **sizes_and_time()}


def coverage(metric: str, size: str, tau: float) -> dict[str, object]:
    """Each meta-analysis draws its sites from one large set, whose estimates come from simulated patients."""
    random, (mean, estimator) = np.random.default_rng(0), METRICS[metric]
    truths = expit(random.normal(logit(mean), tau, SIMULATED_SITES))
    rows = (estimator(truth, random.integers(*PATIENTS[size]), random).row() | {"metric": metric} for truth in truths)
    effects = np.array([Subject("", metric).effect(estimates_of([row])[metric]) for row in rows])
    shares: dict[str, dict[str, float]] = {"mean": {}, "new site": {}}
    for count in SITE_COUNTS:
        of_mean = of_new_site = 0
        for _ in range(META_ANALYSES):
            fit = random_effects(*random.choice(effects, count, replace=False).T)
            (low, high), (lowest, highest) = fit.confidence_interval(), fit.prediction_interval()
            of_mean += low <= logit(mean) <= high
            of_new_site += lowest <= random.normal(logit(mean), tau) <= highest
        for target, covered in (("mean", of_mean), ("new site", of_new_site)):
            shares[target][f"{target}, {count}"] = round(100 * covered / META_ANALYSES, 1)
    return {"metric": metric, "glaucoma patients a site": size, "tau": tau} | shares["mean"] | shares["new site"]


def sizes_and_time() -> Tables:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sizes = [
            {"patients": patients, "subgroups": ", ".join(attributes) or "none"}
            | {
                "kB": round(
                    summarised(folder / f"{patients}-{len(attributes)}", patients, 0, attributes).stat().st_size / 1e3,
                    1,
                )
            }
            for attributes, patients in product([(), ("age", "sex")], (200, 20_000))
        ]
        files = [summarised(folder / f"site {seed}", 400, seed, ("age", "sex")) for seed in range(50)]
        speed = {"sites": len(files), **timed("combine", *files, "--min-sensitivity", 0.8, "--out", folder / "study")}
    return {"A summary of two models": sizes, "fundusgap combine": [speed]}


def summarised(folder: Path, patients: int, seed: int, attributes: tuple[str, ...]) -> Path:
    random = np.random.default_rng(seed)
    scenario = Scenario(patients, float(expit(random.normal(2.2, 0.4))), most_photographs=2)
    glaucoma, scores_a, scores_b, numbers = scenario.draw_equal_models(random)
    photographs = pd.DataFrame(
        {"image": range(len(numbers)), "cohort": "clinic", "patient": numbers, "label": glaucoma}
    )
    photographs["age"] = random.integers(40, 90, patients)[numbers]
    photographs["sex"] = random.choice(["female", "male"], patients)[numbers]
    table = pd.concat([photographs.assign(model="a", score=scores_a), photographs.assign(model="b", score=scores_b)])
    run = fundusgap.evaluate(table, folder / "results", synthetic=True, bands={"age": [55, 70]}, quiet=True)
    return (
        fundusgap.export(run, folder / folder.name, only="summary", attribute=attributes, quiet=True).folder
        / "summary.json"
    )
