"""Synthetic sites: as score tables, and as summaries that are written from counts by hand."""

import json

import numpy as np
import pandas as pd
from scipy.stats import binomtest


def score_table(seed, patients=120, cohort="clinic", separation=2.0):
    """Two models' scores on both eyes of each patient. A third of the patients have glaucoma."""
    random = np.random.RandomState(seed)
    numbers = np.repeat(np.arange(patients), 2)
    glaucoma = numbers % 3 == 0
    logits = separation * (glaucoma - 0.7) + random.randn(patients)[numbers]
    photographs = pd.DataFrame(
        {
            "image": [f"{cohort}-{row}.jpg" for row in range(2 * patients)],
            "cohort": cohort,
            "patient": [f"secret-{cohort}-{number}" for number in numbers],
            "eye": ["R", "L"] * patients,
            "sex": np.where(numbers % 2, "female", "male"),
            "label": glaucoma.astype(int),
        }
    )
    return pd.concat(
        photographs.assign(model=model, score=1 / (1 + np.exp(-logits - noise * random.randn(2 * patients))))
        for model, noise in (("vendor", 0.5), ("open", 1.5))
    ).reset_index(drop=True)


def rate(hits, patients):
    test = binomtest(hits, patients)
    low, high = test.proportion_ci(method="wilson")
    error = (test.statistic * (1 - test.statistic) / patients) ** 0.5
    return {"value": test.statistic, "std_error": error, "ci_low": min(low, hits / patients), "ci_high": high}


def symmetric(value, error):
    return {"value": value, "std_error": error, "ci_low": value - 1.96 * error, "ci_high": value + 1.96 * error}


def write_summary(path, found=45, cases=50, area=0.9, *, model=None, cohort=None, **summary):
    """One model at one site. `model`, `cohort` and further keywords replace keys at those three levels."""
    estimates = {"auroc": symmetric(area, 0.02), "sensitivity": rate(found, cases), "specificity": rate(170, 200)}
    model = {"name": "vendor", "sha256": "a" * 64, "threshold": 0.4, "estimates": estimates} | (model or {})
    design = {"unit": "patient", "ungradable": "referred", "labels": "given by the site", "sampling": "none"}
    counts = {"photographs": 2 * (cases + 200), "with_glaucoma": cases, "without_glaucoma": 200}
    content = {"format": "fundusgap summary", "version": 1, "synthetic": True, "fundusgap": "0.1.0", "warnings": 0}
    content |= {
        "run": path.stem,
        "cohorts": [{"cohort": "clinic", "models": [model]} | design | counts | (cohort or {})],
    }
    path.write_text(json.dumps(content | summary), encoding="utf-8")
    return path
