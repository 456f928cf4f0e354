import numpy as np
import pytest

from pipeline.datasets.demo.anatomy import texture
from pipeline.imaging.colours import even_colour
from pipeline.imaging.quality import blanked, blurred, measure_quality, relit
from pipeline.imaging.windows import Circle

NOISE = sum(texture(np.random.default_rng(cells), cells, 128) for cells in (8, 20, 64))
CROP = (np.array([150, 90, 60]) + 9 * NOISE[..., None]).astype(np.uint8)


def test_a_flat_colour_by_hand():
    found = measure_quality(np.full((64, 64, 3), (200, 100, 50), np.uint8))
    expected = (0.299 * 200 + 0.587 * 100 + 0.114 * 50) / 255, 0, 4 / 7, 1 / 7
    assert (found.exposure, found.contrast, found.redness, found.blueness) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("change", "measure"), [({"gain": 0.6}, "exposure"), ({"contrast": 0.6}, "contrast")])
def test_a_change_of_light_moves_its_own_measure_alone(change, measure):
    before = vars(measure_quality(CROP))
    assert vars(measure_quality(relit(CROP, **change))) == pytest.approx(
        before | {measure: 0.6 * before[measure]}, rel=0.03
    )


def test_sharpness_falls_with_blur_and_ignores_the_fields_edge():
    values = [measure_quality(blurred(CROP, sigma)).sharpness for sigma in (0.3, 1, 2, 4)]
    assert values == sorted(values, reverse=True) and values[-1] < values[0] / 3
    edged = blurred(CROP, 2)
    edged[:, :20] = 0
    assert measure_quality(edged).contrast == pytest.approx(measure_quality(blurred(CROP, 2)).contrast, rel=0.25)


def test_evened_colours_forget_a_cast():
    cast = relit(CROP, np.array([0.7, 1.1, 1.5]))
    assert np.abs(even_colour(cast).astype(int) - even_colour(CROP)).mean() < 2


def test_blanking_leaves_nothing_of_the_disc_and_all_of_the_corners():
    hidden = blanked(CROP, Circle(64, 64, 40))
    assert (
        len(np.unique(hidden[40:88, 40:88].reshape(-1, 3), axis=0)) == 1 and (hidden[:30, :30] == CROP[:30, :30]).all()
    )
