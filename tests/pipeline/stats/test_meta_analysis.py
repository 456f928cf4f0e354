from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from pipeline.stats.meta_analysis import heterogeneity, logit_of_auroc, logit_of_rate, random_effects

FIXTURES = Path(__file__).with_name("fixtures")
SITES, METAFOR = (pd.read_csv(FIXTURES / f"metafor_{name}.csv", index_col="case") for name in ("data", "values"))


def logits_of(case):
    """From each site's rate and Wilson interval alone, as a summary gives them."""
    rates = [binomtest(site.hits, site.patients) for site in SITES.loc[case].itertuples()]
    return np.array([logit_of_rate(rate.statistic, *rate.proportion_ci(method="wilson")) for rate in rates]).T


@pytest.mark.parametrize("case", METAFOR.index)
def test_it_agrees_with_metafor(case):
    effects, variances = logits_of(case)
    fit, expected = random_effects(effects, variances), METAFOR.loc[case]
    found = vars(heterogeneity(effects, variances, fit.tau2))
    found |= {"mean": fit.mean, "tau2": fit.tau2, "first_weight": fit.weights[0]}
    assert found == pytest.approx(expected[list(found)].to_dict(), abs=1e-6)
    for name, interval in (("ci", fit.confidence_interval()), ("prediction", fit.prediction_interval())):
        high = expected[f"{'z' if case == 'close_agreement' else 'knha'}_{name}_high"]
        assert interval == pytest.approx((2 * expected["mean"] - high, high), abs=1e-6)


def test_identical_sites_do_not_give_an_interval_of_no_width():
    fit = random_effects(np.full(4, 2.0), np.full(4, 0.16))
    assert fit.tau2 == 0 and fit.confidence_interval() == pytest.approx((2 - 0.392, 2 + 0.392), abs=1e-4)
    assert fit.chance_above(1.8) == pytest.approx(0.8413, abs=1e-4)


def test_with_equal_variances_it_is_students_interval():
    fit = random_effects(np.array([1.0, 2.0, 3.0]), np.full(3, 0.25))
    assert fit.tau2 == pytest.approx(0.75)
    assert fit.confidence_interval()[1] == pytest.approx(2 + 4.302653 / 3**0.5)


@given(st.lists(st.tuples(st.floats(-5, 5), st.floats(1e-4, 4)), min_size=3, max_size=12))
def test_the_chance_of_a_goal_agrees_with_the_prediction_interval(sites):
    fit = random_effects(*np.array(sites).T)
    (low, high), (ci_low, ci_high) = fit.prediction_interval(), fit.confidence_interval()
    assert low <= ci_low < fit.mean < ci_high <= high
    assert [fit.chance_above(bound) for bound in (low, fit.mean, high)] == pytest.approx([0.975, 0.5, 0.025])


def test_the_logit_of_an_auroc_follows_the_delta_method_and_exists_for_a_perfect_one():
    assert logit_of_auroc(0.9, 0.018, 0.85, 0.93) == pytest.approx((np.log(9), 0.04))
    effect, variance = logit_of_auroc(1, 0, 0.95, 1)
    assert effect > np.log(0.95 / 0.05) and 2 < variance < 2.1
