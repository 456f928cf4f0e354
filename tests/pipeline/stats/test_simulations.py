"""Quick, seeded versions of benchmarks/coverage.py. The bounds allow for their few draws."""

import numpy as np
import pytest
from scipy.special import expit

from benchmarks.coverage import auroc_coverage, false_rejections, false_shifts, iou_coverage, metric_coverage
from benchmarks.simulation import Scenario
from pipeline.stats.auroc import auroc
from pipeline.stats.calibration import calibration_slope
from pipeline.stats.calls import balanced_accuracy


@pytest.mark.parametrize("scenario", [Scenario(60, 0.7), Scenario(200, 0.9)], ids=repr)
def test_auroc_intervals_cover_where_the_naive_ones_do_not(scenario):
    covered = auroc_coverage(scenario, draws=600)
    assert 0.925 <= covered["ours"] <= 0.98
    assert covered["naive"] < 0.88


def test_a_small_nearly_perfect_test_set_is_covered_where_wald_fails():
    covered = auroc_coverage(Scenario(30, 0.97), draws=600)
    assert covered["ours"] >= 0.93
    assert covered["Wald by patient"] < 0.88


def test_the_other_intervals_cover():
    covered = metric_coverage(Scenario(100, 0.85), draws=300) | {"iou": iou_coverage(30, draws=600)}
    assert {name: share for name, share in covered.items() if not 0.91 <= share <= 0.99} == {}


def test_paired_tests_and_gaps_reject_a_true_null_one_time_in_twenty():
    rejected = false_rejections(Scenario(80, 0.85), draws=500)
    assert rejected.pop("paired AUROC, naive") > 0.12
    assert {name: share for name, share in rejected.items() if not 0.02 <= share <= 0.08} == {}


def test_two_halves_of_one_cohort_show_shift_one_time_in_twenty():
    assert 0.02 <= false_shifts(30, draws=200) <= 0.09


def test_balanced_accuracy_covers_when_one_label_is_rare():
    random, patients = np.random.default_rng(0), np.arange(320)
    glaucoma = patients < 20
    found = (
        balanced_accuracy(glaucoma, random.random(320) < np.where(glaucoma, 0.9, 0.2), patients) for _ in range(600)
    )
    assert 0.93 <= np.mean([each.ci_low <= 0.85 <= each.ci_high for each in found]) <= 0.98


def test_scores_rounded_to_two_decimals_keep_their_calibration_slope_roughly():
    random = np.random.default_rng(0)
    logits = random.normal(0, 1.2, 20_000)
    glaucoma, rounded = random.random(len(logits)) < expit(logits), expit(3 * logits).round(2)
    assert calibration_slope(glaucoma, rounded, np.arange(len(logits))).value == pytest.approx(1 / 3, abs=0.04)


def test_the_auroc_is_covered_when_glaucoma_is_rare():
    scenario, random = Scenario(150, 0.85, prevalence=0.1), np.random.default_rng(0)
    found = (auroc(*scenario.draw(random)) for _ in range(1500))
    assert np.mean([each.ci_low <= 0.85 <= each.ci_high for each in found if each.ci_low is not None]) >= 0.935
