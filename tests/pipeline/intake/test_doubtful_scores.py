import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fundusgap as api
from dashboard.views.overview.summary import main_finding
from dashboard.views.run_data import RunData
from pipeline.intake.columns.doubtful_scores import failure_codes

LABELS = np.arange(60) % 2
LOGITS = np.random.default_rng(0).normal(2 * LABELS - 1)
PROBABILITIES = 1 / (1 + np.exp(-2 * LOGITS))
CONFIDENCE = np.maximum(PROBABILITIES, 1 - PROBABILITIES)


def evaluate(tmp_path, score, trust_scores=False, **columns):
    table = pd.DataFrame({"image": range(60), "cohort": "c", "model": "m", "label": LABELS, "score": score} | columns)
    return api.evaluate(table, tmp_path, trust_scores=trust_scores, quiet=True)._stored


@pytest.mark.parametrize(
    ("scale", "added", "codes"),
    [
        (PROBABILITIES, [-1], [-1]),
        (PROBABILITIES, [-999, -1, 0, 1], [-999, -1]),
        (PROBABILITIES, [9], [9]),
        (100 * PROBABILITIES, [-1, 99, 100], [-1]),
        (np.round(100 * PROBABILITIES), [999], [999]),
        (np.arange(5.0), [-9], [-9]),
        (LOGITS, [-999, -1], [-999]),
        (LOGITS, [-1, 2], []),
        (np.round(LOGITS), [], []),
        (np.round(100 * PROBABILITIES), [99, 100], []),
        (np.array([-1.0, 0, 1]), [], []),
        (np.arange(5.0), [], []),
    ],
)
def test_which_scores_are_codes_for_a_failure(scale, added, codes):
    assert failure_codes(np.r_[scale, added]) == codes


def test_a_code_for_a_failure_is_refused(tmp_path):
    with pytest.raises(api.InputError, match=r"row 0: m has 3 scores of -999.*Write ungradable"):
        evaluate(tmp_path, np.r_[[-999] * 3, PROBABILITIES[3:]])
    assert (
        evaluate(tmp_path, np.r_[-999, PROBABILITIES[1:]], trust_scores=True).table("predictions")["score"].min()
        == -999
    )


@pytest.mark.parametrize(
    ("score", "columns"),
    [
        (CONFIDENCE, {"prediction": np.where(LOGITS > 0, "glaucoma", "normal")}),
        (100 * CONFIDENCE, {"Predicted class": (LOGITS > 0).astype(int)}),
        (CONFIDENCE, {}),
    ],
)
def test_the_confidence_in_a_predicted_class_is_refused(tmp_path, score, columns):
    with pytest.raises(api.InputError, match="may not be the probability of glaucoma"):
        evaluate(tmp_path, score, **columns)


@pytest.mark.parametrize(
    ("score", "columns"), [(PROBABILITIES, {"prediction": LOGITS > 0}), (0.5 + PROBABILITIES / 2, {})]
)
def test_probabilities_pass_beside_a_prediction_or_above_a_half(tmp_path, score, columns):
    assert evaluate(tmp_path, score, **columns).rows("metrics", metric="auroc")[0]["value"] > 0.85


def test_what_ties_at_0_and_1_cost_is_said(tmp_path):
    score = np.where(np.arange(60) < 12, 1, PROBABILITIES)  # 6 of 30 of each label: 4% of the pairs
    said = str(evaluate(tmp_path, score).warnings)
    assert "ties 4.0% of the pairs" in said and "cost its AUROC up to 0.020" in said


def test_an_auroc_under_a_half_is_not_flipped_and_leads_the_headline(tmp_path):
    run = evaluate(tmp_path, 1 - PROBABILITIES)
    assert run.rows("metrics", metric="auroc")[0]["value"] == pytest.approx(1 - roc_auc_score(LABELS, PROBABILITIES))
    assert "is clearly under 0.5" in main_finding(RunData(run))[0].partition(":")[0]


def test_one_threshold_does_not_serve_probabilities_and_logits(tmp_path):
    table = pd.DataFrame({"image": range(60), "cohort": "c", "label": LABELS})
    both = pd.concat([table.assign(model="p", score=PROBABILITIES), table.assign(model="z", score=LOGITS)])
    with pytest.raises(api.InputError, match="Give each its own"):
        api.evaluate(both, tmp_path, threshold=0.5, quiet=True)
