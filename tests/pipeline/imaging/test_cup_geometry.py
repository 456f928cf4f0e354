import numpy as np
import pytest

from pipeline.imaging.cups import rim_to_disc_ratio, vertical_ratio, without_black, without_specks

ROWS, COLUMNS = np.indices((96, 96))


def ellipse(half_width, half_height, x=48.0, y=48.0):
    """Positive inside, and about the distance to the edge in pixels."""
    return ((1 - np.hypot((COLUMNS - x) / half_width, (ROWS - y) / half_height)) * half_height).astype(np.float32)


@pytest.mark.parametrize(
    ("cup", "ratio", "rim"),
    [
        (ellipse(18, 18), 18 / 36, (36 - 18) / 72),
        (ellipse(27, 9), 9 / 36, (36 - 27) / 72),
        (ellipse(12, 20.3, y=58), 20.3 / 36, (36 - 30.3) / 72),
        (ellipse(6, 6, x=68), 6 / 36, (36 - 26) / 72),
        (ellipse(18, 18, y=66), 18 / 36, 0),
        (np.full((96, 96), -9, np.float32), 0, 0.5),
    ],
    ids=["central", "wide", "low", "beside the centre", "at the edge", "no cup"],
)
def test_the_ratios_are_those_of_plane_geometry(cup, ratio, rim):
    disc = ellipse(36, 36)
    assert vertical_ratio(disc, cup) == pytest.approx(ratio, abs=0.002)
    assert rim_to_disc_ratio(disc, cup) == pytest.approx(rim, abs=0.005)


def test_a_speck_above_the_cup_adds_nothing_to_its_height():
    with_speck = np.maximum(ellipse(12, 12), ellipse(3, 3, y=20))
    assert vertical_ratio(ellipse(36, 36), without_specks(with_speck)) == pytest.approx(1 / 3, abs=0.01)


def test_a_black_border_takes_the_colour_beside_it_and_a_dim_view_stays():
    dim = np.full((96, 96, 3), (14, 7, 3), np.uint8)
    bordered = dim.copy()
    bordered[:, :20] = 0
    assert (without_black(bordered) == dim).all()
    assert (without_black(dim) == dim).all()
