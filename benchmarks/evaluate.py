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


def measure(study: Path | None) -> Tables:
    rows: list[dict[str, object]] = []
    for name, shape in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder, "predictions.csv")
            write_predictions(table, *shape)
            rows.append({"table": name, **timed("evaluate", table, "--synthetic", "--out", Path(folder, "out"))})
    return {"fundusgap evaluate": rows}


def write_predictions(path: Path, cohorts: int, photographs: int, models: int) -> None:
    """Two photographs a patient, and an age to slice by."""
    random = np.random.default_rng(0)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "cohort", "model", "trained_on", "patient", "age", "label", "score"])
        for cohort in range(cohorts):
            patients = np.arange(photographs) // 2
            labels, ages = (random.random(photographs) < 0.4)[patients], random.integers(40, 90, photographs)[patients]
            for model in range(models):
                scores = 1 / (1 + np.exp(1 - 2 * labels - random.normal(size=photographs)))
                writer.writerows(
                    (f"{number}.jpg", f"site {cohort}", f"model {model}", "site 0", patient, age, int(label), score)
                    for number, (patient, age, label, score) in enumerate(
                        zip(patients, ages, labels, scores, strict=True)
                    )
                )
