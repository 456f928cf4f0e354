"""Synthetic validations for the decision. Each patient has one photograph, so every count can be made by hand."""

from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
from scipy.special import expit

import fundusgap


def table_of(scores, labels, cohort="clinic", **columns):
    """`scores` has an array for each model."""
    names = [f"{cohort}{number}" for number in range(len(labels))]
    shared = {"image": [f"{name}.jpg" for name in names], "patient": names, "cohort": cohort, "label": labels}
    return pd.concat(pd.DataFrame(shared | columns | {"model": model, "score": scores[model]}) for model in scores)


def drawn(signals, cases=150, controls=350, seed=0, **columns):
    """Models whose glaucoma and normal logits lie `signals` standard deviations apart."""
    random, labels = np.random.default_rng(seed), np.repeat([1, 0], [cases, controls])
    scores = {
        model: expit(signal * (labels - 0.5) + random.normal(size=len(labels))) for model, signal in signals.items()
    }
    return table_of(scores, labels, **columns)


def with_ratios(run, ratio_of, **goals):
    """The run as `validate` would leave it. `ratio_of` gives the ratios from the rows of `images`."""
    images = run.table("images").sort_values("path")
    ratios = pd.DataFrame({"image_id": images["image_id"], "ratio": ratio_of(images), "learnt_from": False}).dropna()
    run.close()
    with closing(duckdb.connect(run.folder / "results.duckdb")) as connection:
        connection.register("ratios", ratios)
        connection.execute("INSERT INTO cup_ratios BY NAME FROM ratios")
    return fundusgap.evaluate(run, run.folder.parent, quiet=True, **goals)
