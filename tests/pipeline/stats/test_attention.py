import numpy as np
import pytest

from pipeline.stats.attention import attention, enlarge

DISC = np.hypot(*(np.indices((128, 128)) - 63.5)) <= 40


def test_a_map_that_ignores_the_photograph_scores_chance():
    found = attention(np.ones((4, 4)), DISC)
    assert found.mass_in_disc == pytest.approx(np.pi * 40**2 / 128**2, abs=0.003)
    assert found.mass_in_disc == pytest.approx(found.disc_share)
    assert found.peak_chance == 5 / 16


@pytest.mark.parametrize(("cell", "inside"), [((1, 2), True), ((3, 2), True), ((1, 1), False), ((0, 2), False)])
def test_the_peak_is_the_centre_of_the_strongest_cell(cell, inside):
    cam = np.zeros((4, 4))
    cam[cell] = 1
    assert attention(cam, DISC).peak_in_disc is inside


def test_a_cell_is_drawn_as_a_tent_around_the_pixel_that_it_looks_at():
    cam = np.zeros((4, 4))
    cam[2, 1] = 1
    down, across = ((1 - abs(np.arange(128) - centre) / 32).clip(0) for centre in (64, 32))
    assert enlarge(cam, (128, 128)) == pytest.approx(np.outer(down, across))


def test_an_all_zero_map_or_no_disc_is_no_measure():
    for found in (attention(np.zeros((4, 4)), DISC), attention(np.ones((4, 4)), None)):
        assert (found.peak_in_disc, found.mass_in_disc) == (None, None)
