from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from benchmarks.archive import binormal, simulate
from pipeline.stats.strata import WorkingModel, allocate, fewest_drawn, stratify


def test_the_allocation_is_neymans_where_no_bound_binds():
    sizes = np.array([1000, 1000, 1000])
    assert allocate(sizes, np.array([1.0, 3.0, 6.0]), 100, fewest_drawn(sizes)).tolist() == [10, 30, 60]


@given(st.lists(st.tuples(st.integers(1, 7), st.floats(0.01, 10)), min_size=1, max_size=4), st.integers(8, 30))
def test_no_allocation_within_the_bounds_has_less_variance(strata, budget):
    sizes, weights = map(np.array, zip(*strata, strict=True))
    least, total = fewest_drawn(sizes), min(budget, sizes.sum())
    drawn = allocate(sizes, weights, budget, least)
    possible = [counts for counts in product(*map(range, least, sizes + 1)) if sum(counts) == total]
    assert tuple(drawn) in possible
    assert (weights**2 / drawn).sum() == pytest.approx(min((weights**2 / counts).sum() for counts in possible))


def test_the_working_models_risks_are_bayes_rule_on_binormal_scores_whatever_their_scale():
    rng, separation = np.random.default_rng(0), np.sqrt(2) * norm.ppf(0.9)
    scores = rng.normal(size=200_000) + separation * (rng.random(200_000) < 0.1)
    with_glaucoma, without = 0.1 * norm.pdf(scores - separation), 0.9 * norm.pdf(scores)
    risks = WorkingModel(0.1, 0.9).risks(np.exp(scores))
    assert np.abs(risks - with_glaucoma / (with_glaucoma + without)).mean() < 0.003


def test_equal_scores_share_a_risk_and_a_stratum():
    scores = np.r_[np.zeros(900), np.linspace(0.1, 1, 100), np.nan]
    risks = WorkingModel(0.05).risks(scores)
    strata = stratify(np.zeros(len(scores), int), risks, np.sqrt(risks), 200)
    assert len(set(risks[:900])) == len(set(strata[:900])) == 1 < len(set(strata))
    assert risks[-1] == 0.05


def test_the_sample_beats_a_random_one_without_bias():
    found = simulate(*binormal(0.69, 0.98), prevalence=0.03, repeats=200)
    assert found["error ratio"] < 0.72
    assert abs(found["bias"]) < 0.035
