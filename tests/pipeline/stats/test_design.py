"""Weighted estimators, their intervals, and the strata within which probabilities are estimated."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import beta

from benchmarks.archive import binormal
from benchmarks.weighting import SELECTIONS, simulate
from pipeline.stats.agreement import fleiss_kappa
from pipeline.stats.association import midpoint, spearman
from pipeline.stats.auroc import auroc
from pipeline.stats.calls import call_metrics
from pipeline.stats.classification import classification_metrics
from pipeline.stats.comparisons import paired_auroc, paired_calls
from pipeline.stats.design import Sampled, as_read, drawn_independently
from pipeline.stats.goals import alone, judge
from pipeline.stats.means import proportion, share_among
from pipeline.stats.verification import score_strata


def test_a_weight_counts_as_that_many_copies():
    random = np.random.default_rng(0)
    glaucoma, weights = random.random(120) < 0.4, random.integers(1, 6, 120)
    scores, others = expit(glaucoma + random.normal(size=(2, 120))).round(2).clip(0.01, 0.99)

    def values(rows, patients):
        truth, a, b = glaucoma[rows], scores[rows], others[rows]
        calls = np.column_stack([a > 0.5, b > 0.5, truth]).astype(float)
        estimates = [*classification_metrics(truth, a, patients, True, 0.5).values(), fleiss_kappa(calls, patients)]
        estimates += [midpoint(truth, a, patients), spearman(a, b, patients)]
        differences = [paired_auroc(truth, a, b, patients), *paired_calls(truth, a > 0.5, b > 0.5, patients).values()]
        return [estimate.value for estimate in estimates] + [found.difference for found in differences]

    everyone = np.arange(120)
    copies = np.repeat(everyone, weights)
    assert values(everyone, drawn_independently(everyone, 1 / weights)) == pytest.approx(values(copies, copies))


@pytest.mark.parametrize("hits", [5, 50, 90])
def test_equal_weights_give_about_jeffreyss_interval(hits):
    found = proportion(np.arange(100) < hits, drawn_independently(np.arange(100), [0.1] * 100))
    assert [found.ci_low, found.ci_high] == pytest.approx(beta.interval(0.95, hits + 0.5, 100.5 - hits), abs=0.008)


def caseless_stratum():
    """All 60 referred patients are graded, 40 with glaucoma, and 40 of the other 2,000, none with it."""
    numbers = np.arange(100)
    return numbers < 40, numbers < 60, Sampled.stratified(numbers, (numbers < 60).astype(int), np.array([2000, 60]))


def test_a_stratum_that_holds_no_case_leaves_sensitivity_uncertain():
    """That stratum could well hold 1% glaucoma, which would be 20 missed cases beside the 40."""
    glaucoma, called, patients = caseless_stratum()
    found = call_metrics(glaucoma, called, patients)
    assert found["sensitivity"].value == 1 and found["sensitivity"].ci_low < 40 / 60
    assert auroc(glaucoma, -patients.numbers.astype(float), patients).ci_low < 0.8
    assert [found["precision"].ci_low, found["precision"].ci_high] == pytest.approx(
        beta.interval(0.95, 40.5, 20.5), abs=0.012
    )


def test_a_reader_could_have_found_the_cases_that_the_sample_missed():
    glaucoma, called, patients = caseless_stratum()
    assert paired_calls(glaucoma, called, called, patients)["sensitivity"].ci_low > -0.1
    assert paired_calls(glaucoma, called, called, as_read(patients))["sensitivity"].ci_low < -0.3


@pytest.mark.parametrize("threshold", [20, 60])
def test_a_verdict_has_the_interval_of_its_rate(threshold):
    glaucoma, _, patients = caseless_stratum()
    called = patients.numbers < threshold
    rate = share_among(called, glaucoma, patients, possible=called)
    judged = judge(alone(rate), 0.45, 100)
    assert [judged.ci_low, judged.ci_high] == pytest.approx([rate.estimate.ci_low, rate.estimate.ci_high])
    assert judged.verdict != "met" and judged.patients_needed > 100


@pytest.mark.parametrize("stated", [True, False])
def test_grading_the_referred_and_a_tenth_gives_unbiased_figures_that_cover(stated):
    found = simulate(*binormal(0.69, 0.98), 0.1, SELECTIONS["all referred and a tenth"], stated, 200)
    for metric in ("auroc", "sensitivity", "specificity", "ppv"):
        assert abs(found[f"{metric} bias"]) < 2 and found[f"{metric} coverage"] > 90
    assert found["sensitivity falsely met"] < 5


def test_strata_are_cut_where_the_share_of_labelled_patients_jumps():
    scores = np.column_stack([np.random.default_rng(0).random(1000), np.arange(1000) / 1000])
    labelled = (scores[:, 1] >= 0.8) | ((scores[:, 1] >= 0.3) & (np.arange(1000) % 5 == 0))
    strata = score_strata(labelled, scores, [0.5, 0.8])
    assert [(stratum.lows[1], len(stratum.members)) for stratum in strata] == [(-np.inf, 300), (0.3, 500), (0.8, 200)]


def test_labels_that_are_missing_at_random_seldom_give_strata():
    random = np.random.default_rng(0)
    counts = [len(score_strata(random.random(1000) < 0.3, random.random((1000, 2)), [0.5, 0.5])) for _ in range(200)]
    assert np.mean(np.array(counts) > 1) < 0.07
