import numpy as np
import pytest
import torch

from pipeline.config.settings import SegmenterRecipe
from pipeline.learning.compute import choose_compute
from pipeline.learning.disc_finding import find_discs
from pipeline.stats.overlap import overlap
from tests.drawing import circle

SHAPE = (600, 900)


class Brightness(torch.nn.Module):
    """Calls whatever is bright a disc, which leaves only the geometry to be tested."""

    recipe = SegmenterRecipe()

    def forward(self, pictures):
        return 30 * (pictures[:, :1].float() - 0.65)


def find_disc(network, pixels, compute, cropped=False):
    return find_discs(network, [(pixels, cropped)], compute)[0]


def found(bright, cropped=False):
    pixels = np.dstack([np.where(bright, 250, 80).astype(np.uint8)] * 3)
    return find_disc(Brightness(), pixels, choose_compute("cpu"), cropped)


@pytest.mark.parametrize(("x", "y", "radius"), [(450, 300, 50), (700, 120, 18), (20, 400, 60)])
def test_a_disc_is_outlined_where_it_lies_even_small_or_at_the_edge(x, y, radius):
    disc = circle(SHAPE, x, y, radius)
    assert overlap(disc, found(disc).mask(SHAPE)).iou > 0.95


def test_a_reflection_does_not_win_over_the_disc():
    disc = circle(SHAPE, 600, 300, 50)
    assert overlap(disc, found(disc | circle(SHAPE, 200, 100, 12)).mask(SHAPE)).iou > 0.95


def test_a_larger_but_fainter_patch_does_not_win_over_the_disc():
    disc = circle(SHAPE, 650, 300, 40)
    pixels = np.dstack([np.select([disc, circle(SHAPE, 250, 300, 60)], [250, 180], 80).astype(np.uint8)] * 3)
    assert overlap(disc, find_disc(Brightness(), pixels, choose_compute("cpu")).mask(SHAPE)).iou > 0.95


def test_a_black_corner_is_no_disc_however_sure_the_network():
    class Confused(Brightness):
        def forward(self, pictures):
            return torch.where(pictures[:, :1] < 0.05, 30, super().forward(pictures))

    disc = circle(SHAPE, 500, 300, 40)
    pixels = np.dstack([np.select([disc, circle(SHAPE, 450, 300, 300)], [250, 80], 0).astype(np.uint8)] * 3)
    assert overlap(disc, find_disc(Confused(), pixels, choose_compute("cpu")).mask(SHAPE)).iou > 0.95


def test_a_crop_is_outlined_at_another_resolution():
    outline = found(circle((200, 200), 100, 90, 60), cropped=True)
    assert overlap(circle((400, 400), 200.5, 180.5, 120), outline.mask((400, 400))).iou > 0.97


def test_nothing_and_a_streak_are_no_disc():
    blank = np.zeros(SHAPE, bool)
    assert found(blank) is None
    blank[295:305, 100:800] = True
    assert found(blank) is None


@pytest.mark.parametrize("careful", [True, False])
def test_searches_side_by_side_keep_to_their_own_photographs(careful):
    discs = [
        circle(SHAPE, 200, 200, 50),
        np.zeros(SHAPE, bool),
        circle((200, 200), 100, 90, 60),
        circle(SHAPE, 700, 400, 30),
    ]
    photographs = [(np.dstack([np.where(disc, 250, 80).astype(np.uint8)] * 3), len(disc) == 200) for disc in discs]
    outlines = find_discs(Brightness(), photographs, choose_compute("cpu"), careful)
    assert outlines[1] is None
    assert all(overlap(discs[n], outlines[n].mask(discs[n].shape)).iou > 0.95 for n in (0, 2, 3))


def test_a_published_segmenter_takes_one_look_at_the_whole_photograph():
    network, looks, disc = Brightness(), [], circle(SHAPE, 450, 300, 120)
    network.recipe = SegmenterRecipe(procedure="published", size=256)
    network.register_forward_hook(lambda _, given, __: looks.append(len(given[0])))
    outline = find_disc(network, np.dstack([np.where(disc, 250, 80).astype(np.uint8)] * 3), choose_compute("cpu"))
    assert looks == [1] and overlap(disc, outline.mask(SHAPE)).iou > 0.95


def test_a_disc_in_a_dark_photograph_is_found_once_the_lighting_is_evened():
    class Paler(Brightness):
        def forward(self, pictures):
            return 30 * (pictures[:, 1:2].float() - 0.45)

    disc = circle(SHAPE, 500, 300, 45)
    pixels = np.dstack([np.where(disc, 70, 40).astype(np.uint8)] * 3)
    assert overlap(disc, find_disc(Paler(), pixels, choose_compute("cpu")).mask(SHAPE)).iou > 0.9
