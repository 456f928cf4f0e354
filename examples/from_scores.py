"""From a DataFrame of scores to a figure. The scores are simulated: put your own in their place."""

import numpy as np
import pandas as pd

import fundusgap

random = np.random.default_rng(0)
cohorts = []
for cohort, separation in {"public": 2.5, "clinic": 1.0}.items():
    patients = np.repeat(np.arange(150), 2)  # two eyes each
    glaucoma = patients % 3 == 0
    logits = separation * (glaucoma - 0.5) + random.normal(size=len(patients))
    cohorts.append(
        pd.DataFrame(
            {
                "image": [f"{cohort}_{number}.jpg" for number in range(len(patients))],
                "cohort": cohort,
                "patient": patients,
                "label": glaucoma,
                "score": 1 / (1 + np.exp(-logits)),
            }
        )
    )
scores = pd.concat(cohorts).assign(model="ours", trained_on="public")

run = fundusgap.evaluate(scores, out="artifacts/example", synthetic=True)
print(run.headline)
print(run.table("metrics", metric="auroc")[["test_cohort", "value", "ci_low", "ci_high"]].round(3))
run.figure("roc", cohort="clinic").write_html("roc.html")
