"""A remedy whose logits are known: it separates the labels better than its parent, but all its scores have moved."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit
from scipy.stats import norm

from pipeline.analysis.analyse import analyse
from pipeline.analysis.recommendations import matched_threshold, share_of_gap
from pipeline.core.advice import advice, advice_details
from pipeline.core.progress import Progress
from pipeline.store.schema import TABLES
from pipeline.store.tables import Tables

OF_EACH_LABEL = 1000


def recommendation(moved):
    """The parent's logits are ±0.5 and the remedy's ±1 + `moved`, each with standard normal noise."""
    random, signs = np.random.default_rng(0), np.repeat([1, -1], OF_EACH_LABEL)

    def scores():
        noise = random.normal(size=len(signs))
        return {"p": expit(0.5 * signs + noise), "p+r": expit(signs + moved + noise)}

    tested, local, keys = scores(), scores(), [{"image_id": f"{number:04}"} for number in range(len(signs))]
    place = {"target_cohort": "t", "model": "p+r"}
    tables = Tables(
        cohorts=[{"cohort": "t", "labels_from_readers": False}],
        models=(
            {"task": "classification", "model": name, "trained_on": ["p"], "probabilities": True, "parent": parent}
            for name, parent in (("p", None), ("p+r", "p"))
        ),
        images=(
            key | {"source": "t", "label": "glaucoma" if sign > 0 else "normal", "patient_group": key["image_id"]}
            for key, sign in zip(keys, signs, strict=True)
        ),
        splits=(key | {"task": "classification", "cohort": "t", "split": "test"} for key in keys),
        predictions=(
            key | {"model": name, "score": score}
            for name in tested
            for key, score in zip(keys, tested[name], strict=True)
        ),
        remedies=[place | {"parent": "p", "recommended": True}],
        remedy_choices=[place | {"parent": "p", "fold": 1}],
        score_quantiles=(
            place | {"model": name, "fold": 1, "quantiles": np.quantile(local[name], np.linspace(0, 1, 201)).tolist()}
            for name in local
        ),
    )
    (row,) = analyse(tables, Progress(quiet=True))["recommendations"]
    return dict.fromkeys(TABLES["recommendations"]) | row


@pytest.mark.parametrize(("moved", "warning"), [(-1.5, "misses more glaucoma"), (1.5, "refers more normal eyes")])
def test_a_remedy_that_errs_more_at_its_threshold_says_so_in_its_headline_and_gives_one_that_does_not(moved, warning):
    row = recommendation(moved)
    shares = [row[name] / OF_EACH_LABEL for name in ("parent_missed", "missed", "false_referrals", "matched_missed")]
    assert shares == pytest.approx(norm.cdf([-0.5, -1 - moved, -1 + moved, -1]), abs=0.04)
    assert logit(row["matched_threshold"]) == pytest.approx(moved, abs=0.12)  # Both then refer half.
    headline, evidence = advice(row)
    assert headline.endswith(f"but at its threshold it then {warning}")
    assert f"A threshold of {row['matched_threshold']:.4g} refers as many" in " ".join(advice_details(row))
    assert f"Missed cases went from {row['parent_missed']} to {row['missed']} of 1,000" in evidence


def test_a_remedy_that_errs_less_in_both_ways_is_recommended_as_it_is():
    headline, evidence = advice(row := recommendation(0))
    assert "but" not in headline and "Missed cases went" in evidence and "benchmark" not in evidence
    assert "refers as many" not in " ".join(advice_details(row))


def test_a_run_that_did_not_count_the_errors_says_so():
    assert "did not count" in advice(recommendation(0) | {"missed": None})[1]


@pytest.mark.parametrize("threshold", [0.1, 0.5, 0.93])
def test_the_matched_threshold_refers_the_same_share(threshold):
    ranks = np.linspace(0.0001, 0.9999, 201)
    found = matched_threshold(threshold, expit(norm.ppf(ranks, 0, 2)).tolist(), expit(norm.ppf(ranks, -1, 1)).tolist())
    expected = brentq(lambda value: norm.sf(logit(value), -1, 1) - norm.sf(logit(threshold), 0, 2), 1e-6, 1 - 1e-6)
    assert found == pytest.approx(expected, abs=0.002)


def test_scores_that_are_tied_at_the_threshold_are_all_referred():
    assert matched_threshold(0.5, [0, 0.5, 0.5, 0.5, 1], [1, 2, 3, 4, 5]) == 2


@pytest.mark.parametrize(
    ("gain", "p_of_gain", "gap", "p_of_gap", "share"),
    [
        (0.1, 0.01, 0.2, 0.01, 0.5),
        (0.014, 0.01, 0.2, 0.01, None),
        (0.1, 0.08, 0.2, 0.01, None),
        (0.1, 0.01, 0.2, 0.08, None),
        (0.1, 0.01, 0.2, None, None),
        (0.1, 0.01, -0.2, 0.01, None),
        (-0.1, 0.01, 0.2, 0.01, None),
    ],
)
def test_a_share_of_the_gap_takes_a_clear_gain_and_a_clear_gap(gain, p_of_gain, gap, p_of_gap, share):
    assert share_of_gap(gain, p_of_gain, {"difference": gap, "p_holm": p_of_gap}) == share
