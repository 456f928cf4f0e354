import numpy as np
import pytest

from pipeline.stats.agreement import cohen_kappa, fleiss_kappa, majority

NONE = np.nan


def test_cohens_kappa_of_a_two_by_two_table():
    # Observed agreement is 35 / 50 and chance is 0.5 × 0.6 + 0.5 × 0.4, so kappa is (0.7 − 0.5) / 0.5.
    a, b = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0], [NONE, 1]], [20, 5, 10, 15, 4], axis=0).T
    kappa = cohen_kappa(a, b, np.arange(54))
    assert (kappa.value, kappa.n_images) == pytest.approx((0.4, 50))
    # The large-sample standard error of Fleiss, Cohen and Everitt is 0.127 for this table.
    assert kappa.std_error == pytest.approx(0.127, rel=0.05)
    assert kappa.ci_low < 0.4 < kappa.ci_high


def test_fleiss_kappa_by_hand():
    # Agreeing pairs are 1, 1/3, 1/3 and 1; half of the calls are glaucoma, so kappa is (2/3 − 1/2) / (1/2).
    calls = np.array([[1, 1, 1], [1, 1, 0], [1, 0, 0], [0, 0, 0], [1, NONE, NONE]])
    assert fleiss_kappa(calls, np.arange(5)).value == pytest.approx(1 / 3)


def test_readers_who_only_ever_make_one_call_have_no_kappa():
    assert cohen_kappa(np.ones(5), np.ones(5), np.arange(5)).value is None


def test_a_tie_has_no_majority_and_no_call_is_no_tie():
    verdict, tied = majority(np.array([[1, 1, 0], [1, 0, NONE], [NONE, NONE, NONE], [0, NONE, NONE]]))
    np.testing.assert_array_equal(verdict, [1, NONE, NONE, 0])
    assert tied.tolist() == [False, True, False, False]
