"""Writes the score tables of four synthetic hospitals to artifacts/hospitals. Each stands for a table of your own."""

from pathlib import Path

import numpy as np
import pandas as pd

# The number of patients, how far glaucoma raises the logit of a score, and how far the camera shifts all of them.
HOSPITALS = {
    "north": (600, 3.2, 0.0),
    "south": (400, 2.5, -0.2),
    "east": (900, 3.0, 0.4),
    "west": (500, 2.3, 0.1),
}
NOISE = {"vendor": 0.7, "open": 1.2}  # by model

folder = Path("artifacts/hospitals")
folder.mkdir(parents=True, exist_ok=True)
random = np.random.RandomState(0)  # Its stream is the same in every release of NumPy.
for hospital, (size, separation, shift) in HOSPITALS.items():
    patients = np.repeat(np.arange(size), 2)
    glaucoma = (random.rand(size) < 0.2)[patients]
    logits = shift - 2.3 + separation * glaucoma + random.randn(size)[patients]
    photographs = pd.DataFrame(
        {
            "image": [f"{patient}_{eye}.jpg" for patient in range(size) for eye in "RL"],
            "cohort": hospital,
            "patient": patients,
            "age": random.randint(40, 90, size)[patients],
            "label": np.where(glaucoma, "glaucoma", "normal"),
            "data": "synthetic",
        }
    )
    tables = (
        photographs.assign(model=model, score=1 / (1 + np.exp(-logits - noise * random.randn(2 * size))))
        for model, noise in NOISE.items()
    )
    pd.concat(tables).to_csv(folder / f"{hospital}.csv", index=False, float_format="%.6f")
