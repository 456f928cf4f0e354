import numpy as np
import pytest
from scipy.stats import beta, binom

from benchmarks.targets import Clinic, simulate
from pipeline.core.screening_terms import Target
from pipeline.stats.design import Sampled
from pipeline.stats.targets import CannotChoose, TradeOff
from pipeline.stats.visits import Visits


def trade_off(cases, controls, prevalence=None, design=None):
    scores = np.r_[cases, controls].astype(float)
    glaucoma, patients = np.arange(len(scores)) < len(cases), np.arange(len(scores))
    return TradeOff.of(Visits.of(glaucoma, patients), scores, patients, design, prevalence)


def test_a_threshold_for_sensitivity_has_the_distribution_of_its_order_statistic():
    choice = trade_off(np.arange(71, 101), np.arange(100) + 0.5).choose(Target.SENSITIVITY, 0.9)
    sensitivity = choice.estimates["sensitivity"]
    assert choice.threshold == 74  # the 27th highest of 30
    assert sensitivity.value == pytest.approx(26 / 30)
    assert (sensitivity.ci_low, sensitivity.ci_high) == pytest.approx(beta.ppf([0.025, 0.975], 27, 4))
    assert choice.miss_chance == pytest.approx(binom.sf(26, 30, 0.9), abs=1e-4)
    assert choice.estimates["specificity"].value == pytest.approx(0.74)


@pytest.mark.parametrize(("prevalence", "threshold"), [(None, 995), (0.1, 191)])
def test_referrals_are_counted_at_the_stated_prevalence(prevalence, threshold):
    # 15% of the 240 patients are 36 cases. At a prevalence of 10%, all cases take 10 points, and 11 controls 4.95.
    found = trade_off(np.arange(991, 1031), np.arange(2, 202), prevalence)
    assert found.choose(Target.REFERRALS, 0.15).threshold == threshold


def test_a_samples_weights_count():
    # The two lowest cases stand for five patients each, so 3 of 30 may be missed, and that is neither of them.
    strata = np.r_[0, 0, [1] * 20, [0] * 18]
    design = Sampled.stratified(np.arange(40), strata, np.array([100, 20]))
    cases, controls = np.arange(30, 52), np.arange(18)
    assert trade_off(cases, controls, design=design).choose(Target.SENSITIVITY, 0.9).threshold == 30
    assert trade_off(cases, controls).choose(Target.SENSITIVITY, 0.9).threshold == 32


def test_the_curve_is_the_screening_result_at_every_threshold_with_any_visits_and_eyes():
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(40), random.integers(1, 7, 40))
    glaucoma = (patients < 15) & (random.random(len(patients)) < 0.8)
    scores = np.where(random.random(len(patients)) < 0.05, np.inf, random.integers(0, 12, len(patients)))
    visits = Visits.of(glaucoma, patients, random.integers(-1, 2, len(patients)), random.integers(0, 2, len(patients)))
    found = TradeOff.of(visits, scores, patients, None, 0.03)
    for threshold, sensitivity, referred in zip(found.thresholds, *found.curve(), strict=True):
        expected = found.referrals(scores >= threshold).metrics(0.03)
        assert (sensitivity, referred) == pytest.approx((expected["sensitivity"].value, expected["referred"].value))


def test_tied_scores_keep_their_value_and_close_ones_get_enough_digits():
    graded = trade_off([3] * 19 + [1], [1] * 50 + [3] * 5).choose(Target.SENSITIVITY, 0.9)
    assert (graded.threshold, graded.estimates["sensitivity"].value) == (3, 0.95)
    cases = 0.99991234 + np.arange(-1, 9) * 1e-6
    assert trade_off(cases, [0.1] * 10).choose(Target.SENSITIVITY, 0.9).threshold == 0.999912


@pytest.mark.parametrize(
    ("cases", "controls", "target", "value", "reason"),
    [
        (range(9), range(50), Target.SENSITIVITY, 0.8, r"with glaucoma \(9, and this target needs 10"),
        (range(50), range(50), Target.SENSITIVITY, 0.99, r"with glaucoma \(50, and this target needs 100"),
        (range(50), range(50), Target.REFERRALS, 0.01, r"without glaucoma \(50, and this target needs 100"),
        ([0] * 5 + [1] * 15, [0] * 20, Target.SENSITIVITY, 0.9, "only by referring every patient"),
        ([1] * 20, [0] * 70 + [np.inf] * 10, Target.REFERRALS, 0.05, "ungradable photographs alone refer 10.0%"),
        ([1] * 20, [0] * 80, Target.REFERRALS, 0.05, "even the highest score refers 20.0%"),
        ([], range(50), Target.REFERRALS, 0.05, "both with and without glaucoma"),
    ],
)
def test_no_threshold_is_chosen_where_none_can_be(cases, controls, target, value, reason):
    with pytest.raises(CannotChoose, match=reason):
        trade_off(cases, controls).choose(target, value)


@pytest.mark.parametrize("clinic", [Clinic(30), Clinic(100), Clinic(200, sampled=True)])
def test_sensitivity_on_new_patients_lies_inside_the_interval(clinic):
    found = simulate(clinic, Target.SENSITIVITY, 300)  # The simulation's standard error is 1.3 points.
    assert 92 <= found["sensitivity covered"] <= 98 and abs(found["bias of sensitivity"]) < 1.5
