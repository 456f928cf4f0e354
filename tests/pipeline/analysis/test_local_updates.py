import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import fundusgap
from pipeline.analysis.local_updates import refit_last_layers
from pipeline.analysis.observations import Observations
from pipeline.analysis.recommendations import patients_needed
from pipeline.analysis.shift import Features
from pipeline.core.advice import advice, is_clear_gain, local_update
from pipeline.steps.recommending import recommended
from pipeline.store.reader import Run
from pipeline.store.tables import Tables

GLAUCOMA = np.arange(2000) % 4 == 0


def evaluated(folder, logits):
    table = pd.DataFrame({"image": range(2000), "cohort": "c", "model": "m", "label": GLAUCOMA, "score": expit(logits)})
    return Run(fundusgap.evaluate(table, out=folder, quiet=True).folder)


@pytest.mark.parametrize("drift", [0, 2])
def test_a_local_threshold_wins_back_what_moved_scores_cost_and_no_more(tmp_path, drift):
    logits = np.random.default_rng(0).normal(np.where(GLAUCOMA, 1, -1) - drift)
    rows = evaluated(tmp_path, logits).rows("local_updates")
    (row,) = (row for row in rows if row["metric"] == "balanced_accuracy")
    expected = stats.norm.cdf([1 - drift, 1 + drift]).mean(), stats.norm.cdf(1)
    assert (row["before"], row["after"]) == pytest.approx(expected, abs=0.025)
    assert row["threshold"] == pytest.approx(expit(-drift), abs=0.07) and is_clear_gain(row) == bool(drift)
    assert ("no clear gain" in local_update(row, rows)) == (not drift)
    assert ("It refers more normal eyes: specificity" in local_update(row, rows)) == bool(drift)


@pytest.mark.parametrize("signal", [0, 0.5])
def test_a_local_last_layer_finds_what_the_features_hold_and_cannot_learn_test_labels_by_heart(tmp_path, signal):
    random = np.random.default_rng(0)
    features = random.normal(size=(2000, 600))
    features[:, :16] += signal * GLAUCOMA[:, None]
    run = evaluated(tmp_path, random.normal(size=2000))
    observed = Observations(
        Tables(**{name: run.rows(name) for name in ("images", "cohorts", "splits", "models", "predictions")})
    )
    images = run.table("images")
    vectors = dict(zip(images["image_id"], features[images["path"].astype(int)], strict=True))
    rows = {
        row["change"]: row for row in refit_last_layers(observed, [Features({"model": "m"}, vectors)])["local_updates"]
    }
    assert is_clear_gain(rows["local last layer"]) == bool(signal) and not is_clear_gain(rows["self-training"])
    low, high = (0.75, stats.norm.cdf(2 / np.sqrt(2))) if signal else (0.45, 0.55)
    assert low < rows["local last layer"]["after"] < high


@pytest.mark.parametrize(
    ("means", "interval", "patients", "words"),
    [
        ([0.7, 0.89, 0.87, 0.89], (0.87, 0.93), 50, "About 50 labelled patients bring it within 0.02"),
        ([0.89, 0.9, 0.9, 0.9], (0.87, 0.93), 0, "without any labelled patient"),
        ([0.9, 0.85, 0.89, 0.9], (0.87, 0.93), 0, "with 10 labelled patients lowers that to 0.850"),
        ([0.97, 0.97, 0.97, 0.97], (0.87, 0.93), 0, "its AUROC is already 0.970, against 0.900"),
        ([0.7, 0.8, 0.89, 0.87], (0.87, 0.93), None, "50 labelled patients, the most tried, give 0.870"),
        ([0.7, 0.9, 0.9, 0.9], (0.78, 0.96), None, "57 test patients are too few"),
    ],
)
def test_how_many_labels(means, interval, patients, words):
    local = {"test_cohort": "c", "value": 0.9, "ci_low": interval[0], "ci_high": interval[1], "n_patients": 57}
    found, sentence = patients_needed(dict(zip((0, 10, 25, 50), means, strict=True)), local)
    assert found == patients and words in sentence


@pytest.mark.parametrize(
    ("choices", "expected"), [("a", "a"), ("-", None), ("ab-b-", "b"), ("aa---", None), ("aa--", None)]
)
def test_a_remedy_is_recommended_where_most_folds_chose_one(choices, expected):
    rows = [{"parent": "p", "target_cohort": "t", "model": each.strip("-") or None} for each in choices]
    assert recommended(rows).get(("p", "t")) == expected


@pytest.mark.parametrize(
    ("low", "high", "share", "words"),
    [
        (0.05, 0.15, 0.5, ", or 50% of its gap of 0.200."),
        (0.05, 0.15, 1.61, ", or all of its gap"),
        (-0.02, 0.15, None, "do not confirm it."),
        (-0.2, -0.1, None, "contradict the choice."),
    ],
)
def test_advice_claims_no_more_than_its_interval(low, high, share, words):
    row = {
        "parent": "p",
        "target_cohort": "t",
        "model": "p+regularise+cup_ratio@t",
        "n_folds": 1,
        "parent_auroc": 0.7,
        "auroc": 0.8,
    }
    row |= {"missed": None, "p_holm": 0.01, "folds_on_benchmark": 1}
    row |= dict.fromkeys(["parent_missed", "false_referrals", "parent_false_referrals"])
    headline, evidence = advice(row | {"gain": 0.1, "ci_low": low, "ci_high": high, "gap": 0.2, "share": share})
    assert headline == "On t, simplify the classifier trained on p and combine it with the cup-to-disc ratio"
    assert words in evidence and "The advice rests on a benchmark" in evidence
