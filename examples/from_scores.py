"""From a DataFrame of scores to a figure. The scores are synthetic: put your own in their place."""

from pathlib import Path

import pandas as pd

import fundusgap

scores = pd.read_csv(Path(__file__).with_name("predictions.csv"), dtype={"patient": str})
run = fundusgap.evaluate(scores, out="artifacts/example")
print(run.headline)
print(run.table("metrics", metric="auroc")[["test_cohort", "value", "ci_low", "ci_high"]].round(3))
run.figure("roc", cohort="clinic").write_html("roc.html")
