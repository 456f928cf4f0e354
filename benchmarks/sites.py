"""Several sites: how often the pooled intervals hold the truth, a summary's size, and the time of `combine`."""

import json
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
        folder, sizes = Path(name), []
        for patients in (200, 20_000):
            run = _evaluated(folder / str(patients), 1, patients)
            for attributes in ((), ("age", "sex")):
                size = _summarised(run, folder / f"{patients}-{len(attributes)}", attributes).stat().st_size
                sizes.append({"patients": patients, "subgroups": ", ".join(attributes), "kB": round(size / 1e3, 1)})
        summary = _summarised(_evaluated(folder / "sites", 50, 400), folder / "all", ("age", "sex"))
        content = json.loads(summary.read_bytes())
        files = [folder / f"{cohort['cohort']}.json" for cohort in content["cohorts"]]
        for file, cohort in zip(files, content["cohorts"], strict=True):
            file.write_text(json.dumps(content | {"cohorts": [cohort]}), encoding="utf-8")
        speed = {"sites": len(files), **timed("combine", *files, "--min-sensitivity", 0.8, "--out", folder / "study")}
    return {"A summary of two models": sizes, "fundusgap combine": [speed]}


def _evaluated(out: Path, sites: int, patients: int) -> fundusgap.Run:
    random, tables = np.random.default_rng(0), []
    for site in range(sites):
        scenario = Scenario(patients, float(expit(random.normal(2.2, 0.4))), most_photographs=2)
        glaucoma, scores_a, scores_b, numbers = scenario.draw_equal_models(random)
        rows = pd.DataFrame({"cohort": f"site {site}", "patient": numbers + site * patients, "label": glaucoma})
        rows["image"] = [f"{site}-{row}.jpg" for row in rows.index]
        rows["age"] = random.integers(40, 90, patients)[numbers]
        rows["sex"] = random.choice(["female", "male"], patients)[numbers]
        tables += [rows.assign(model="a", score=scores_a), rows.assign(model="b", score=scores_b)]
    return fundusgap.evaluate(pd.concat(tables), out, synthetic=True, bands={"age": [55, 70]}, quiet=True)


def _summarised(run: fundusgap.Run, out: Path, attributes: tuple[str, ...]) -> Path:
    return fundusgap.export(run, out, only="summary", attribute=attributes, quiet=True).folder / "summary.json"
