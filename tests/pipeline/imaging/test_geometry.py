import numpy as np
import pytest

from pipeline.config.settings import CropSettings
from pipeline.imaging.discs import crop_window, enclosing_circle, largest_blob
from pipeline.imaging.windows import Circle, Window, cut, cut_mask, lit_window, paste
from tests.drawing import circle


def test_the_margin_is_in_radii_or_in_pixels():
    disc = Circle(200, 100, 50)
    assert crop_window(disc, CropSettings()) == Window(120, 20, 160)
    assert crop_window(disc, CropSettings(margin_px=40)) == Window(110, 10, 180)


def test_specks_and_holes_do_not_count():
    disc = circle()
    assert np.array_equal(largest_blob(disc & ~circle(radius=3) | circle(x=8, y=8, radius=4)), disc)


def test_an_empty_mask_has_no_disc():
    empty = np.zeros((40, 40), bool)
    assert enclosing_circle(empty) is None
    assert not largest_blob(empty).any()


def test_a_disc_cut_by_the_frame_keeps_its_centre_and_radius():
    found = enclosing_circle(circle((200, 200), x=10, y=100, radius=40))
    assert (found.x, found.y, found.radius) == pytest.approx((10.5, 100.5, 40.5), abs=1)


def test_a_window_past_the_frame_is_padded_not_stretched():
    picture = np.arange(1, 5, dtype=np.uint8).reshape(2, 2)
    assert cut(picture, Window(-1, 1, 3), 3).tolist() == [[0, 3, 4], [0, 0, 0], [0, 0, 0]]
    assert not cut(picture, Window(5, -9, 3), 3).any()


@pytest.mark.parametrize("scale", [0.5, 1, 3])
def test_a_window_is_pasted_back_where_it_was_cut(scale):
    disc, window = circle((300, 400), x=250, y=120, radius=40), Window(180, 40, 150)
    shape = (int(300 * scale), int(400 * scale))
    pasted = paste(cut_mask(disc, window, 96) - 0.5, window, disc.shape, shape, outside=-1) > 0
    assert (np.argwhere(pasted).mean(axis=0) + 0.5) / scale == pytest.approx((120.5, 250.5), abs=0.3)
    assert pasted.sum() / scale**2 == pytest.approx(np.pi * 40**2, rel=0.02)


def test_black_margins_are_no_part_of_the_field():
    field = lit_window(np.dstack([circle((200, 250), x=140, y=100, radius=90).astype(np.uint8) * 150] * 3))
    assert (*field.centre, field.side) == pytest.approx((140, 100, 180), abs=2)
