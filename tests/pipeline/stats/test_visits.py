"""The rule by patient, against an enumeration of every screening, and in simulation."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.follow_up import FollowUp, rates
from pipeline.stats.goals import paired
from pipeline.stats.screening import Referrals
from pipeline.stats.visits import UNKNOWN_EYE, Visits

EYE = st.lists(st.booleans(), min_size=1, max_size=3)


def of_one_patient(*photographs, kept=None):
    """Each photograph is (visit, eye, glaucoma, referred). Returns the (label, weight, chance of referral) entries."""
    visits, eyes, glaucoma, referred = (np.array(column) for column in zip(*photographs, strict=True))
    counted = Referrals.of_patients(
        Visits.of(glaucoma.astype(bool), np.zeros(len(eyes), int), eyes, visits),
        referred.astype(bool),
        np.ones(len(eyes), bool) if kept is None else np.array(kept, bool),
    )
    return list(zip(counted.glaucoma.tolist(), counted.weights.round(9), counted.referred.round(9), strict=True))


@given(st.lists(st.tuples(EYE, EYE), min_size=1, max_size=3))
def test_the_chance_is_the_mean_over_visits_and_over_one_photograph_of_each_eye(visits):
    photographs = [(v, eye, 0, call) for v, eyes in enumerate(visits) for eye in (0, 1) for call in eyes[eye]]
    expected = np.mean([np.mean([right or left for right, left in product(*eyes)]) for eyes in visits])
    assert of_one_patient(*photographs) == of_one_patient(*photographs * 2) == [(False, 1, pytest.approx(expected))]


@given(st.lists(st.booleans(), min_size=2, max_size=6))
def test_of_unknown_eyes_any_two_photographs_are_a_screening(calls):
    expected = np.mean([any(pair) for pair in combinations(calls, 2)])
    assert of_one_patient(*((0, UNKNOWN_EYE, 1, call) for call in calls)) == [(True, 1, pytest.approx(expected))]


@pytest.mark.parametrize("later", [0, 1], ids=["no visit column", "a visit column"])
def test_a_false_referral_at_a_normal_visit_does_not_find_the_later_glaucoma(later):
    before, after = [(0, 0, 0, 1), (0, 1, 0, 0)], [(later, 0, 1, 0), (later, 1, 0, 0)]
    assert of_one_patient(*before, *after * 5) == [(False, 0.5, 1), (True, 0.5, 0)]


def test_a_visit_of_the_healthy_eye_alone_changes_nothing():
    assert of_one_patient((0, 0, 1, 1), (0, 1, 0, 0), (1, 1, 0, 0), (2, 0, 1, 0)) == [(True, 1, 1)]


def test_a_screening_is_left_out_only_if_neither_eye_is_gradable():
    photographs = (0, 0, 1, 1), (0, 1, 0, 0), (1, 0, 1, 1), (1, 1, 0, 1)
    assert of_one_patient(*photographs, kept=[0, 1, 0, 0]) == [(True, 0.5, 0)]


def test_a_paired_comparison_takes_the_same_photographs_for_both():
    patients = np.repeat(np.arange(20), 4)
    visits = Visits.of(np.ones(80, bool), patients, np.arange(80) % 2)
    ours = Referrals.of_patients(visits, np.arange(80) % 4 == 0, np.ones(80, bool))
    low, high = paired(ours, ours, ours, ours.glaucoma).limits()
    assert ours.sensitivity.value == 0.5 and low == pytest.approx(-high) and 0.1 < high < 0.2


@pytest.mark.parametrize("columns", [("eye", "visit"), ("eye",), ("visit",), ()])
@pytest.mark.parametrize("one_eye", [0, 0.6, 1])
def test_noise_is_no_better_than_chance_however_the_photographs_depend_on_the_label(columns, one_eye):
    found = rates(FollowUp(20_000, separation=0, one_eye=one_eye, columns=columns), np.random.default_rng(1))
    assert found.sensitivity.value + found.specificity.value == pytest.approx(1, abs=0.02)


def test_a_real_model_keeps_its_rates_and_its_intervals_cover():
    design, random = FollowUp(300), np.random.default_rng(2)
    draws = [rates(design, random) for _ in range(400)]
    for metric, truth in zip(("sensitivity", "specificity"), design.truth(), strict=True):
        estimates = [getattr(draw, metric).estimate for draw in draws]
        assert np.mean([estimate.value for estimate in estimates]) == pytest.approx(truth, abs=0.005)
        assert 0.92 <= np.mean([estimate.ci_low <= truth <= estimate.ci_high for estimate in estimates]) <= 0.98
