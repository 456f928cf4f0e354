"""The intervals against their definitions, solved numerically; and quick versions of benchmarks/screening.py."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import xlogy
from scipy.stats import binom, binomtest, norm

from benchmarks.screening import coverage, planned_study
from benchmarks.two_eyes import Clinic
from pipeline.stats.clusters import correlation_between
from pipeline.stats.comparisons import correlated
from pipeline.stats.goals import alone, between_cohorts, judge, paired
from pipeline.stats.screening import Referrals
from pipeline.stats.shares import Share

Z = norm.ppf(0.975)


def share(hits, total):
    return Share((np.arange(total) < hits).astype(float), np.ones(total), total)


def referrals(found, missed, false, cleared):
    counts = [found, missed, false, cleared]
    glaucoma, referred = np.repeat([True, True, False, False], counts), np.repeat([True, False, True, False], counts)
    return Referrals.of_photographs(glaucoma, referred, np.arange(sum(counts)), np.ones(sum(counts), bool))


def wilson(hits, total):
    return tuple(binomtest(hits, total).proportion_ci(method="wilson"))


def likeliest(log_likelihood, low, high):
    return minimize_scalar(lambda x: -log_likelihood(x), bounds=(low, high), options={"xatol": 1e-12}).x


def disagreeing(wins, losses, total, eyes=1):
    order = np.repeat(np.arange(total), eyes)
    everyone = np.ones(len(order), bool)
    ours, theirs = (order < wins) | (order >= wins + losses), order >= wins
    counted = (Referrals.of_photographs(everyone, calls, order, everyone) for calls in (ours, theirs, ours | theirs))
    return paired(*counted, everyone)


def test_referrals_at_a_prevalence_join_two_wilson_intervals():
    (low, high), (least, most) = wilson(40, 50), wilson(30, 200)
    found = referrals(40, 10, 30, 170).metrics(0.1)["referred"]
    down, up = np.hypot(0.1 * (0.8 - low), 0.9 * (0.15 - least)), np.hypot(0.1 * (high - 0.8), 0.9 * (most - 0.15))
    assert (found.value, found.ci_low, found.ci_high) == pytest.approx((0.215, 0.215 - down, 0.215 + up), abs=1e-9)


def test_the_predictive_values_limits_are_where_the_likelihood_ratios_interval_ends():
    (low, high), (least, most) = wilson(40, 50), wilson(30, 200)
    found = referrals(40, 10, 30, 170).metrics(0.1)["ppv"]
    lowest, highest = (9 * limit / (1 - limit) for limit in (found.ci_low, found.ci_high))
    assert 0.8 - lowest * 0.15 == pytest.approx(np.hypot(0.8 - low, lowest * (most - 0.15)), abs=1e-9)
    assert highest * 0.15 - 0.8 == pytest.approx(np.hypot(high - 0.8, highest * (0.15 - least)), abs=1e-9)


def test_a_sample_without_errors_is_not_certain():
    metrics = referrals(20, 0, 0, 40).metrics(0.03)
    assert (metrics["ppv"].value, metrics["ppv"].ci_high, metrics["npv"].value) == (1, 1, 1)
    assert metrics["ppv"].ci_low < 0.3 and metrics["npv"].ci_low < 0.996


@pytest.mark.parametrize("prevalence", [None, 0.03])
def test_what_the_sample_cannot_support_is_null_with_its_reason(prevalence):
    assert referrals(0, 9, 0, 9).metrics(prevalence)["ppv"].method == "not estimable: nobody is referred"
    assert referrals(9, 0, 9, 0).metrics(prevalence)["npv"].method == "not estimable: everyone is referred"
    assert referrals(0, 0, 3, 9).metrics(prevalence)["npv"].method == "not estimable: no glaucoma in the sample"
    few = referrals(3, 1, 3, 90).net_benefit(0.1, prevalence)
    assert few.value is not None and few.ci_low is None and "fewer than 5 patients" in few.method


def test_subgroups_of_different_patients_get_newcombes_interval():
    """statsmodels gives these for 56 of 70 against 48 of 80."""
    first = Share(np.r_[np.arange(70) < 56, np.zeros(80)], np.r_[np.ones(70), np.zeros(80)], 70)
    second = Share(np.r_[np.zeros(70), np.arange(80) < 48], np.r_[np.zeros(70), np.ones(80)], 80)
    found = correlated(first, second)
    assert (found.difference, found.ci_low, found.ci_high) == pytest.approx((0.2, 0.0524315, 0.3338727), abs=1e-6)


@pytest.mark.parametrize(("wins", "losses", "total"), [(12, 5, 60), (0, 0, 30), (0, 4, 25), (20, 40, 160)])
def test_the_paired_limits_are_where_the_score_test_just_rejects(wins, losses, total):
    for limit in disagreeing(wins, losses, total).limits():
        lost = likeliest(
            lambda q: xlogy(wins, q + limit) + xlogy(losses, q) + xlogy(total - wins - losses, 1 - 2 * q - limit),  # noqa: B023
            max(0, -limit),
            (1 - limit) / 2,
        )
        spread = np.sqrt(total * (2 * lost + limit - limit**2))
        assert (abs(wins - losses - total * limit) - 1 / 8) / spread == pytest.approx(Z, abs=1e-6)


@pytest.mark.parametrize(("a", "m", "b", "n"), [(56, 70, 48, 80), (10, 10, 30, 30), (3, 10, 0, 20)])
def test_the_independent_limits_are_where_the_score_test_just_rejects(a, m, b, n):
    for limit in between_cohorts(share(a, m), share(b, n)).limits():
        first = likeliest(
            lambda p: binom.logpmf(a, m, p) + binom.logpmf(b, n, p - limit),  # noqa: B023
            max(0, limit),
            min(1, 1 + limit),
        )
        variance = (first * (1 - first) / m + (first - limit) * (1 - first + limit) / n) * (m + n) / (m + n - 1)
        assert (abs(a / m - b / n - limit) - 1 / 3 / m) / np.sqrt(variance) == pytest.approx(Z, abs=1e-6)


def test_a_second_eye_that_always_agrees_adds_nothing_to_a_comparison():
    assert disagreeing(12, 5, 60, eyes=2).limits() == pytest.approx(disagreeing(12, 5, 60).limits())


@pytest.mark.parametrize(("m", "n", "rate"), [(40, 8, 0.98), (30, 30, 0.8), (15, 50, 0.9)])
def test_a_model_at_the_margin_passes_against_its_own_cohort_under_3_percent_of_the_time(m, n, rate):
    chances = np.outer(binom.pmf(range(m + 1), m, rate - 0.05), binom.pmf(range(n + 1), n, rate))
    verdicts = {
        (a, b): judge(between_cohorts(share(a, m), share(b, n)), -0.05, m).verdict
        for a, b in np.argwhere(chances > 1e-6)
    }
    assert 0 < sum(chances[counts] for counts, verdict in verdicts.items() if verdict == "met") <= 0.03


@pytest.mark.parametrize(("hits", "verdict"), [(97, "met"), (70, "not met"), (86, "too few patients to tell")])
def test_a_verdict_follows_wilsons_interval(hits, verdict):
    found = judge(alone(share(hits, 100)), 0.8, 1000)
    assert found.verdict == verdict and (found.ci_low, found.ci_high) == pytest.approx(wilson(hits, 100), abs=1e-9)
    assert (found.patients_needed is None) == (verdict != "too few patients to tell")


def test_the_patients_needed_would_tell_four_times_in_five():
    cases = judge(alone(share(86, 100)), 0.8, 1000).patients_needed // 10
    telling = [hits for hits in range(cases * 4 // 5, cases + 1) if wilson(hits, cases)[0] > 0.8]
    assert binom.pmf(telling, cases, 0.86).sum() == pytest.approx(0.8, abs=0.03)
    assert judge(alone(share(80, 100)), 0.8, 1000).patients_needed is None


def test_the_intervals_cover_with_two_correlated_eyes():
    covered = coverage(Clinic(300, 0.3, ungradable=0.05), draws=250)
    assert {name: shares for name, shares in covered.items() if not 90.5 <= np.mean(shares) <= 98.5} == {}


@pytest.mark.parametrize("aim", [{"width": 0.15}, {"margin": 0.1}, {"min_sensitivity": 0.75}], ids=str)
def test_studies_of_the_planned_size_reach_their_aim(aim):
    population = {"sensitivity": 0.85, "specificity": 0.9, "prevalence": 0.3, "eyes": 2, "ungradable": 0.2}
    found = planned_study(population | aim, draws=500)
    assert found["reached"] == pytest.approx(found["asked"], rel=0.06)


def test_shared_patients_who_never_disagree_leave_a_gap_as_uncertain_as_a_paired_test_does():
    rate = share(96, 120)
    limits = between_cohorts(rate, rate, correlation_between(rate.influence(), rate.influence())).limits()
    assert limits == pytest.approx((-wilson(0, 120)[1], wilson(0, 120)[1]), abs=0.006)
