"""A small run from each command but `run`, with results that give every kind of sentence something to say."""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import fundusgap
from tests.drawing import write
from tests.tiny import tiny_resnet


def scores_table():
    """Two models on two cohorts of 60 patients. The first one drops in the second cohort, which readers graded."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {"image": f"{cohort}{number}.jpg", "cohort": cohort, "model": model, "trained_on": "home"}
        | {"label": number // 2 % 2, "patient": f"{cohort}{number // 2}", "sex": "FM"[number // 4 % 2]}
        | {"gradable": number % 40 > 0, "score": expit(signal * (number // 2 % 2 - 0.5) + random.normal())}
        for (model, cohort), signal in {("m", "home"): 4, ("m", "away"): 1, ("n", "home"): 2, ("n", "away"): 3}.items()
        for number in range(120)
    )


def evaluated(out):
    random, table = np.random.default_rng(1), scores_table()
    graded = table[(table["cohort"] == "away") & (table["model"] == "m")]
    readings = pd.DataFrame(
        {"image": row.image, "reader": reader, "grade": ["normal", "glaucoma"][row.label ^ (random.random() < 0.15)]}
        for row in graded.itertuples()
        for reader in "ABC"
    )
    goals = {"threshold": 0.4, "prevalence": 0.06, "min_sensitivity": 0.7, "margin": 0.1}
    return fundusgap.evaluate(table, out, readings=readings, quiet=True, **goals).folder


def sampled(scratch):
    """Two readers graded 120 of an archive's 400 patients, and thresholds were chosen for two targets."""
    random, numbers = np.random.default_rng(0), np.arange(800)
    glaucoma = np.repeat(random.random(400) < 0.25, 2)
    table = pd.DataFrame({"image": numbers, "patient": numbers // 2, "cohort": "archive", "model": "m", "label": None})
    table["score"] = expit(random.normal(size=800) + 2.2 * glaucoma - 1.8)
    run = fundusgap.evaluate(table, scratch / "out", threshold=0.5, quiet=True)
    drawn = fundusgap.sample(run, scratch / "sample", patients=120, prevalence=0.25, quiet=True)
    truth = glaucoma[drawn.photographs["image"].astype(int)]
    errors = {"A": False, "B": random.random(len(truth)) < 0.05}
    grades = {reader: np.where(truth ^ wrong, "glaucoma", "normal") for reader, wrong in errors.items()}
    sheet = drawn.photographs[["image"]].assign(**grades)
    goals = {"min_sensitivity": 0.7, "target_sensitivity": 0.8, "max_referrals": 0.4}
    return fundusgap.evaluate(run, sample=drawn, readings=sheet, quiet=True, **goals).folder


def validated(out, scratch):
    from tests.supplied import clinic, model_file  # It loads torch.

    write(
        scratch / "cornered.py",
        "def f(x): return [p[:8, :8].mean() / 500 + p[20:28, 24:32, 2].mean() / 600 for p in x]",
    )
    model = model_file(scratch, "function = 'cornered:f'", "size = 48", "trained_on = 'home'", "threshold = 0.48")
    cohorts = [f"{name}={clinic(scratch / name, corner=name == 'home')}" for name in ("home", "away")]
    return fundusgap.validate(cohorts, model, out=out, quiet=True).folder


def released(scratch):
    """As commit dda22bf stored it."""
    with tarfile.open(Path(__file__).parents[1] / "fundusgap/released.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
    return fundusgap.load(scratch / "released/out").folder


def scored(study, scratch):
    from tests.supplied import clinic

    with tiny_resnet():
        return fundusgap.score(study, clinic(scratch / "later"), cohort="later", quiet=True).folder
