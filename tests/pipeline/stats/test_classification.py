import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from benchmarks.simulation import Scenario
from pipeline.stats.calibration import calibration_intercept, calibration_slope, reliability_curve
from pipeline.stats.classification import classification_metrics, ranking_metrics
from pipeline.stats.curves import sensitivity_at_specificity, youden_threshold
from pipeline.stats.means import mean, proportion

QUICK = settings(max_examples=120, derandomize=True, deadline=None, database=None)
SAMPLES = st.lists(st.tuples(st.booleans(), st.integers(0, 8), st.integers(0, 6)), min_size=1, max_size=30)


def arrays(rows):
    glaucoma, steps, patients = map(np.array, zip(*rows, strict=True))
    return glaucoma, steps / 8, patients


def figures(estimates):
    return np.array([[each.value, each.std_error, each.ci_low, each.ci_high] for each in estimates.values()], float)


def test_values_match_scikit_learn_with_ties():
    glaucoma, scores, patients = Scenario(80, 0.8).draw(np.random.default_rng(0))
    scores = scores.round(1)
    called = scores >= 0.5
    rate, height, _ = reference.roc_curve(glaucoma, scores, drop_intermediate=False)
    expected = {
        "auroc": reference.roc_auc_score(glaucoma, scores),
        "average_precision": reference.average_precision_score(glaucoma, scores),
        "sensitivity_at_90_specificity": height[rate <= 0.1].max(),
        "sensitivity_at_95_specificity": height[rate <= 0.05].max(),
        "accuracy": reference.accuracy_score(glaucoma, called),
        "balanced_accuracy": reference.balanced_accuracy_score(glaucoma, called),
        "sensitivity": reference.recall_score(glaucoma, called),
        "specificity": reference.recall_score(~glaucoma, ~called),
        "precision": reference.precision_score(glaucoma, called),
        "f1": reference.f1_score(glaucoma, called),
        "brier": reference.brier_score_loss(glaucoma, scores),
    }
    ours = classification_metrics(glaucoma, scores, patients, probabilities=True, threshold=0.5)
    assert {name: ours[name].value for name in expected} == pytest.approx(expected)


def test_standard_errors_match_a_bootstrap_of_patients():
    random = np.random.default_rng(2)
    glaucoma, scores, patients = Scenario(150, 0.8).draw(random)
    rows_of = [np.flatnonzero(patients == patient) for patient in range(150)]
    draws = []
    for _ in range(300):
        rows = np.concatenate([rows_of[patient] for patient in random.integers(0, 150, 150)])
        draws.append(figures(classification_metrics(glaucoma[rows], scores[rows], patients[rows], True, 0.5))[:, 0])
    ours = classification_metrics(glaucoma, scores, patients, True, 0.5)
    for (name, estimate), spread in zip(ours.items(), np.std(draws, axis=0), strict=True):
        assert estimate.std_error == pytest.approx(spread, rel=0.3 if "_at_" in name else 0.15), name


@pytest.mark.parametrize(("hits", "size"), [(0, 12), (7, 20), (19, 20), (30, 30)])
def test_one_photograph_a_patient_gives_wilsons_interval(hits, size):
    estimate = proportion(np.arange(size) < hits, np.arange(size))
    assert (estimate.ci_low, estimate.ci_high) == pytest.approx(binomtest(hits, size).proportion_ci(method="wilson"))


def test_photographs_that_always_agree_count_once():
    estimate = proportion(np.repeat(np.arange(20) < 7, 4), np.repeat(np.arange(20), 4))
    assert (estimate.ci_low, estimate.ci_high) == pytest.approx(binomtest(7, 20).proportion_ci(method="wilson"))
    assert (estimate.n_images, estimate.n_patients) == (80, 20)


def test_a_symmetric_mean_has_students_interval_and_a_failure_stretches_it_down():
    even = mean(np.array([0.6, 0.7, 0.8, 0.9, 1.0]), np.arange(5), bounds=(0, np.inf))
    assert even.ci_high - 0.8 == pytest.approx(2.776445 * np.sqrt(0.025 / 5))
    failed = mean(np.r_[0, np.full(19, 0.9)], np.arange(20))
    assert failed.value - failed.ci_low > 2 * (failed.ci_high - failed.value)


def test_calibration_recovers_a_planted_slope_and_intercept():
    random = np.random.default_rng(3)
    true_logits = random.normal(0, 1.5, 20_000)
    glaucoma, patients = random.random(20_000) < expit(true_logits), np.arange(20_000)
    too_extreme = expit(2 * true_logits)
    slope = calibration_slope(glaucoma, too_extreme, patients).value
    fitted = LogisticRegression(C=np.inf, tol=1e-10).fit(logit(too_extreme)[:, None], glaucoma)
    assert slope == pytest.approx(fitted.coef_[0, 0], abs=1e-4)
    assert slope == pytest.approx(0.5, abs=0.03)
    assert calibration_intercept(glaucoma, expit(true_logits - 1), patients).value == pytest.approx(1, abs=0.06)


def test_separated_labels_have_no_slope():
    assert calibration_slope(np.arange(8) > 3, np.arange(1, 9) / 10, np.arange(8)).value is None


def test_reliability_bins_hold_every_score_once():
    scores = np.array([0, 0.05, 0.1, 0.3, 0.95, 1])
    bins = reliability_curve(np.array([0, 1, 0, 0, 1, 1], bool), scores, np.arange(6))
    assert [(each.low, each.glaucoma_share.n_images, each.glaucoma_share.value) for each in bins] == [
        (0, 2, 0.5),
        (0.1, 1, 0),
        (0.3, 1, 0),
        (0.9, 2, 1),
    ]


def test_sensitivity_at_exactly_ninety_percent_specificity_allows_one_false_alarm_in_ten():
    scores = np.r_[np.arange(10.0), 7.5, 8.5, 9.5]
    estimate = sensitivity_at_specificity(np.arange(13) >= 10, scores, np.arange(13), 0.9)
    assert estimate.value == pytest.approx(2 / 3)


def test_youdens_threshold_lies_halfway_and_is_absent_below_chance():
    glaucoma, scores = np.array([0, 0, 1, 1], bool), np.array([0.1, 0.2, 0.4, 0.9])
    assert youden_threshold(glaucoma, scores) == pytest.approx(0.3)
    assert youden_threshold(~glaucoma, scores) is None


def test_scores_on_another_scale_have_only_ranking_metrics():
    glaucoma, scores, patients = Scenario(40, 0.8).draw(np.random.default_rng(0))
    found = classification_metrics(glaucoma, logit(scores), patients, probabilities=False, threshold=0.5)
    assert {name for name, each in found.items() if each.value is not None} == {
        "auroc",
        "average_precision",
        "sensitivity_at_90_specificity",
        "sensitivity_at_95_specificity",
    }
    assert "not probabilities" in found["brier"].method


@QUICK
@given(SAMPLES, st.randoms(use_true_random=False))
def test_row_order_patient_names_and_monotone_rescaling_change_no_ranking_metric(rows, random):
    before = ranking_metrics(*arrays(rows))
    glaucoma, scores, patients = arrays(random.sample(rows, len(rows)))
    names = np.array(random.sample(range(100), 7))
    after = ranking_metrics(glaucoma, np.exp(9 * scores) - 40, names[patients])
    np.testing.assert_allclose(figures(after), figures(before), atol=1e-7)


@QUICK
@given(SAMPLES)
def test_every_estimate_lies_in_its_interval_or_says_why_it_has_none(rows):
    for name, each in classification_metrics(*arrays(rows), probabilities=True, threshold=0.5).items():
        if each.ci_low is None:
            assert each.method.startswith("not estimable: " if each.value is None else "no interval: "), name
        else:
            low, high = (-np.inf, np.inf) if name.startswith("calibration") else (0, 1)
            assert low <= each.ci_low <= each.value + 1e-12, name
            assert each.value - 1e-12 <= each.ci_high <= high, name
            assert each.ci_low < each.ci_high, name
