import numpy as np
import pytest

from pipeline.stats.overlap import overlap


def disc(radius):
    return np.hypot(*(np.indices((300, 300)) - 150)) <= radius


def test_two_rectangles_by_hand():
    truth, predicted = np.zeros((2, 6, 8), bool)
    truth[1:5, 0:4], predicted[1:5, 2:8] = True, True
    found = overlap(truth, predicted)
    assert (found.iou, found.dice, found.sensitivity, found.precision) == (8 / 32, 16 / 40, 8 / 16, 8 / 24)


def test_concentric_discs_are_their_difference_in_radii_apart():
    assert overlap(disc(100), disc(120)).boundary_distance == pytest.approx(0.2, abs=0.01)
    assert overlap(disc(100), disc(100)).boundary_distance == 0


def test_an_empty_prediction_scores_zero_and_has_no_precision():
    found = overlap(disc(50), disc(-1))
    assert (found.iou, found.dice, found.sensitivity, found.precision, found.boundary_distance) == (0, 0, 0, None, None)
