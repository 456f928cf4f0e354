"""`fundusgap evaluate` on small, large and many-cohort tables of synthetic scores."""

import csv
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import Tables, timed

SHAPES = {
    "1,000 rows": (2, 250, 2),
    "100,000 photographs × 3 models": (2, 50_000, 3),
    "400 cohorts of 300 photographs, one model": (400, 300, 1),
    "200 models on 500 photographs": (2, 250, 200),
}
SCREENING = [
    *("--threshold", 0.4, "--prevalence", 0.03, "--bands", "age=50,60,80"),
    *("--min-sensitivity", 0.8, "--min-specificity", 0.6, "--margin", 0.05),
]


def measure(study: Path | None) -> Tables:
    rows: list[dict[str, object]] = []
    for name, shape in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder, "predictions.csv")
            write_predictions(table, *shape)
            options = ["--synthetic", "--out", Path(folder, "out"), *SCREENING]
            rows.append({"table": name, **timed("evaluate", table, *options)})
    return {"fundusgap evaluate": rows}


def write_predictions(path: Path, cohorts: int, photographs: int, models: int) -> None:
    """Two photographs a patient, an age to slice by, and one score in fifty refused as ungradable."""
    random = np.random.default_rng(0)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "cohort", "model", "trained_on", "patient", "age", "label", "score"])
        for cohort in range(cohorts):
            patients = np.arange(photographs) // 2
            labels, ages = (random.random(photographs) < 0.4)[patients], random.integers(40, 90, photographs)[patients]
            for model in range(models):
                scores = 1 / (1 + np.exp(1 - 2 * labels - random.normal(size=photographs)))
                scores = np.where(random.random(photographs) < 0.02, "ungradable", scores.astype(str))
                writer.writerows(
                    (f"{number}.jpg", f"site {cohort}", f"model {model}", "site 0", patient, age, int(label), score)
                    for number, (patient, age, label, score) in enumerate(
                        zip(patients, ages, labels, scores, strict=True)
                    )
                )
