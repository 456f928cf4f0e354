import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from pipeline.stats.association import separation, spearman
from pipeline.stats.matching import Factor, TwoCohorts, matched_gap, split_gap, weighted_auroc
from pipeline.stats.refitting import balancing, platt, ridge_logistic, self_trained, with_local_patients


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_ridge_logistic_regression_equals_scikit_learns(random):
    features, weights = random.normal(size=(80, 5)), random.uniform(0.5, 2, 80)
    glaucoma = features[:, 0] + random.normal(size=80) > 0.4
    expected = LogisticRegression(C=1 / 3, tol=1e-9).fit(features, glaucoma, weights)
    slopes, intercept = ridge_logistic(features, glaucoma, 3, weights)
    assert [*slopes, intercept] == pytest.approx([*expected.coef_[0], *expected.intercept_], abs=1e-3)


def test_platt_recovers_a_known_distortion_and_never_turns_a_ranking_round(random):
    truth = random.normal(0, 2, 20_000)
    glaucoma = random.logistic(size=20_000) < truth
    assert platt(glaucoma, 4 * truth + 2, balanced=False) == pytest.approx((0.25, -0.5), abs=0.04)
    assert platt(glaucoma, -truth, balanced=False)[0] > 0


def test_balancing_by_hand():
    weights = balancing(np.array([True, True, True, False]), ["a", "a", "b", "a"])
    assert weights == pytest.approx([0.5, 0.5, 1, 2])


def test_weighted_auroc_equals_scikit_learns_with_ties(random):
    glaucoma, scores, weights = random.random(60) < 0.4, random.integers(6, size=60), random.random(60)
    assert weighted_auroc(glaucoma, scores, weights) == pytest.approx(
        roc_auc_score(glaucoma, scores, sample_weight=weights)
    )


def gap_of(random, apart, by_cohort):
    """Sharp photographs carry signal, and so, on its own, may the first cohort."""
    glaucoma, in_own = np.arange(2000) % 2 == 1, np.arange(2000) < 1000
    sharpness = random.normal(apart * (in_own - 0.5))
    scores = glaucoma * (2 * stats.norm.cdf(sharpness) + by_cohort * in_own) + random.normal(size=2000)
    raw = np.subtract(*(roc_auc_score(glaucoma[side], scores[side]) for side in (in_own, ~in_own)))
    return raw, matched_gap(TwoCohorts(glaucoma, scores, np.arange(2000), in_own), Factor(sharpness[:, None])).gap


def test_matching_removes_a_gap_that_quality_made_and_keeps_another(random):
    raw, matched = gap_of(random, apart=1.5, by_cohort=0)
    assert matched.ci_low < 0 < matched.ci_high < raw
    assert gap_of(random, apart=1.5, by_cohort=1)[1].ci_low > 0.05


def test_cohorts_with_no_quality_in_common_cannot_be_matched(random):
    assert gap_of(random, apart=12, by_cohort=0)[1].difference is None


def two_cohorts(random, size):
    """The second has smaller glaucomatous cups, more blur, a camera that adds 0.05, and a weaker other sign."""
    glaucoma, in_own = np.arange(size) % 2 == 1, np.arange(size) < size / 2
    cups, sharpness = random.normal(0.45 + glaucoma * (0.1 + 0.06 * in_own), 0.07), random.normal(0.7 * in_own)
    scores = 12 * cups + glaucoma * in_own / 2 + random.normal(size=size) * np.exp(-sharpness / 2)
    factors = {"cups": Factor((cups + 0.05 * ~in_own)[:, None], relative=True), "blur": Factor(sharpness[:, None])}
    return TwoCohorts(glaucoma, scores, np.arange(size), in_own), factors


def test_the_parts_add_up_to_the_gap_in_either_order_and_ignore_a_cameras_offset(random):
    cohorts, factors = two_cohorts(random, 600)
    own, other = (
        roc_auc_score(cohorts.glaucoma[side], cohorts.scores[side]) for side in (cohorts.in_own, ~cohorts.in_own)
    )
    split = split_gap(cohorts, factors)
    assert sum(part.difference for part in (*split.parts.values(), split.rest.gap)) == pytest.approx(own - other)
    offset = Factor(factors["cups"].measures + 0.2 * cohorts.in_own[:, None], relative=True)
    for name, part in split_gap(cohorts, {"blur": factors["blur"], "cups": offset}).parts.items():
        assert (part.difference, part.ci_low) == pytest.approx((split.parts[name].difference, split.parts[name].ci_low))


def test_each_parts_interval_is_as_wide_as_its_spread_over_many_draws(random):
    splits = [split_gap(*two_cohorts(random, 400)) for _ in range(150)]
    for parts in zip(*([*split.parts.values(), split.rest.gap] for split in splits), strict=True):
        stated_error = np.mean([(part.ci_high - part.ci_low) / (2 * 1.96) for part in parts])
        assert stated_error == pytest.approx(np.std([part.difference for part in parts]), rel=0.17)


def test_a_second_copy_of_every_photograph_narrows_no_interval(random):
    cohorts, factors = two_cohorts(random, 400)
    twice = np.tile(np.arange(400), 2)
    copied = TwoCohorts(cohorts.glaucoma[twice], cohorts.scores[twice], twice, cohorts.in_own[twice])
    once = split_gap(cohorts, factors).parts["cups"]
    doubled = split_gap(
        copied, {name: Factor(measures[twice], relative) for name, (measures, relative) in factors.items()}
    )
    assert doubled.parts["cups"].ci_low == pytest.approx(once.ci_low, abs=1e-4)


def test_the_distance_between_the_labels_has_welchs_error_and_in_standard_deviations_is_cohens(random):
    cases, controls = random.normal(0.7, 0.1, 60), random.normal(0.5, 0.05, 140)
    arrays = np.arange(200) < 60, np.r_[cases, controls], np.arange(200)
    distance, welch = separation(*arrays), stats.ttest_ind(cases, controls, equal_var=False)
    assert distance.value / distance.std_error == pytest.approx(welch.statistic, rel=0.01)
    cohens = (cases.mean() - controls.mean()) / np.sqrt((cases.var() + controls.var()) / 2)
    assert separation(*arrays, standardised=True).value == pytest.approx(cohens)


def test_spearman_equals_scipys_and_its_interval_is_near_fishers(random):
    a, b = random.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 400).T
    found, expected = spearman(a, b, np.arange(400)), stats.spearmanr(a, b).statistic
    fisher = np.tanh(np.arctanh(expected) + np.array([-1.96, 1.96]) * np.sqrt(1.06 / 397))
    assert found.value == pytest.approx(expected) and [found.ci_low, found.ci_high] == pytest.approx(fisher, abs=0.015)


def test_local_patients_teach_what_the_model_missed_without_the_test_labels(random):
    glaucoma, pool = np.arange(600) % 2 == 1, np.arange(600) < 300
    features = random.normal(size=(600, 20)) + glaucoma[:, None] * 0.5
    arguments = features, random.normal(size=600), glaucoma & pool, np.arange(600), pool
    areas = [
        np.mean([roc_auc_score(glaucoma[~pool], new) for *_, new in with_local_patients(*arguments, [size], 5, 0)])
        for size in (10, 100)
    ]
    assert 0.5 < areas[0] < areas[1] and areas[1] > 0.8


def test_self_training_drops_a_cue_that_is_noise_here_and_keeps_the_logits_scale(random):
    glaucoma = np.arange(400) % 2 == 1
    features = random.normal(size=(400, 40))
    features[:, :30] += glaucoma[:, None]
    logits = features[:, :3].sum(axis=1) + 3 * features[:, -1]
    slopes, intercept = self_trained(features, logits, rounds=2)
    new = features @ slopes + intercept
    assert roc_auc_score(glaucoma, logits) < 0.8 and roc_auc_score(glaucoma, new) > 0.88
    assert (new.mean(), new.std()) == pytest.approx((logits.mean(), logits.std()))
    assert self_trained(features, np.zeros(400), rounds=2) is None


def test_where_glaucoma_is_rare_self_training_helps_and_a_split_at_the_median_harms(random):
    """Normal eyes vary most along a direction that the model reads a little, and that says nothing of glaucoma."""
    glaucoma = np.arange(2000) % 10 == 0
    features = random.normal(size=(2000, 200))
    features[:, :30] += 1.2 * glaucoma[:, None]
    features[:, 100:] += 0.6 * random.normal(size=(2000, 1))
    logits = features[:, :3].sum(axis=1) + features[:, -3:].sum(axis=1) / 2
    unknown, known, median = (
        roc_auc_score(glaucoma, features @ self_trained(features, logits, 2, prevalence)[0])
        for prevalence in (None, 0.1, 0.5)
    )
    assert median < roc_auc_score(glaucoma, logits) < unknown < known
