import numpy as np
import pytest
from scipy.stats import ttest_rel

from pipeline.stats.comparisons import holm, paired_calls, paired_means, unpaired
from pipeline.stats.means import proportion


def share(hits, size):
    return proportion(np.arange(size) < hits, np.arange(size))


def test_holm_on_a_worked_example_passes_over_missing_tests():
    assert holm([0.01, 0.04, None, 0.03, 0.005]) == pytest.approx([0.03, 0.06, None, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]


def test_paired_means_is_the_paired_t_test_on_patients():
    a, b = np.random.default_rng(0).normal(size=(2, 15))
    expected = ttest_rel(a, b)
    for copies in (1, 2):
        test = paired_means(np.repeat(a, copies), np.repeat(b, copies), np.repeat(np.arange(15), copies))
        assert test.p_value == pytest.approx(expected.pvalue)
        assert (test.ci_low, test.ci_high) == pytest.approx(expected.confidence_interval())


def test_the_gap_between_two_proportions_is_newcombes_interval():
    # 56/70 against 48/80 is the worked example of Newcombe, Stat Med 1998;17:873.
    gap = unpaired(share(56, 70), share(48, 80))
    assert (gap.difference, gap.ci_low, gap.ci_high) == pytest.approx((0.2, 0.0524, 0.3339), abs=5e-5)


@pytest.mark.parametrize("hits", range(20, 50, 3))
def test_a_gaps_p_value_and_interval_agree(hits):
    gap = unpaired(share(35, 50), share(hits, 50))
    assert (gap.p_value < 0.05) == (gap.ci_low > 0 or gap.ci_high < 0)


def test_paired_calls_give_a_minus_b_and_never_claim_certainty():
    glaucoma, patients = np.arange(20) < 10, np.arange(20)
    misses_three = glaucoma & (patients >= 3)
    found = paired_calls(glaucoma, glaucoma, misses_three, patients)
    expected = {"accuracy": 0.15, "balanced_accuracy": 0.15, "sensitivity": 0.3, "specificity": 0}
    assert {name: each.difference for name, each in found.items()} == pytest.approx(expected)
    assert found["specificity"].ci_low < 0 < found["specificity"].ci_high
