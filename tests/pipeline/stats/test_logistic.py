import numpy as np
import pytest

from pipeline.stats.logistic import newton_logistic

DESIGN = np.array([[1.0, 0], [1, 0], [1, 1], [1, 1]])
OUTCOME = np.array([True, False, True, False])


def test_a_weighted_two_by_two_table_gives_its_log_odds():
    assert newton_logistic(DESIGN, OUTCOME, np.array([1, 3, 8, 2])) == pytest.approx(np.log([1 / 3, 12]))


def test_a_heavy_ridge_gives_the_gradient_at_zero_over_the_ridge():
    assert newton_logistic(DESIGN, np.ones(4, bool), ridge=1e6) == pytest.approx([2e-6, 1e-6], rel=1e-4)
