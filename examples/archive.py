"""The inputs of docs/i-have-an-archive.md, in artifacts/archive. All are synthetic, and say so in a column `data`.

`python examples/archive.py` writes the scores of 5,000 patients with their billing codes.
`python examples/archive.py SAMPLE` stands in for the specialists, and writes their grades of that sample to grades.csv.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

FOLDER = Path("artifacts/archive")
PATIENTS = 5000
random = np.random.default_rng(0)


def for_both_eyes(of_patients: np.ndarray) -> np.ndarray:
    return np.repeat(of_patients, 2)


patients = for_both_eyes(np.array([f"P{number:04d}" for number in range(1, PATIENTS + 1)]))
eyes = np.tile(["OD", "OS"], PATIENTS)
has_glaucoma = random.random(PATIENTS) < 0.04
glaucoma = for_both_eyes(has_glaucoma) & ((eyes == "OD") | for_both_eyes(random.random(PATIENTS) < 0.6))
noise = 0.7 * for_both_eyes(random.normal(size=PATIENTS)) + 0.7 * random.normal(size=2 * PATIENTS)
scores = expit(1.6 * (noise + 2.6 * glaucoma - 2.1)).round(4)
billed = random.random(PATIENTS) < np.where(has_glaucoma, 0.6, 0.015)
archive = pd.DataFrame({"image": patients + "_" + eyes + ".jpg", "cohort": "archive", "patient": patients, "eye": eyes})


def simulated_reader(error_rate: float) -> np.ndarray:
    says_glaucoma = glaucoma ^ (random.random(len(glaucoma)) < error_rate * np.where(glaucoma, 8, 1))
    return np.where(says_glaucoma, "probable glaucoma", "nonglaucoma")


if len(sys.argv) == 1:
    FOLDER.mkdir(parents=True, exist_ok=True)
    codes = np.where(for_both_eyes(billed), "glaucoma", "normal")
    table = archive.assign(label=codes, model="vendor", score=scores, data="synthetic")
    table.to_csv(FOLDER / "scores.csv", index=False)
    referred = (scores >= 0.5).reshape(-1, 2).any(axis=1)
    print(f"Wrote {FOLDER / 'scores.csv'}. At a threshold of 0.5, the model's true sensitivity there is")
    print(f"{referred[has_glaucoma].mean():.1%}, and its specificity {1 - referred[~has_glaucoma].mean():.1%}.")
else:
    first, second = simulated_reader(0.01), simulated_reader(0.01)
    final = np.where(first != second, simulated_reader(0), "")
    grades = archive[["image"]].assign(**{"Simulated A": first, "Simulated B": second, "Adjudicator": final})
    drawn = pd.read_csv(Path(sys.argv[1]) / "blank_sheet.csv")[["image"]]
    drawn.merge(grades).assign(data="synthetic").to_csv("grades.csv", index=False)
    print("Wrote grades.csv")
