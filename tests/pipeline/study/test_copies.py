import shutil

import numpy as np
import pytest
from PIL import Image

from benchmarks.check import CHANGES
from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import STUDIO, photograph
from tests.drawing import checked, cohort, save, write

STUDY = ("[cohorts.a]", 'classification = "a/manifest.csv"', "[cohorts.b]", 'classification = "b/manifest.csv"')


@pytest.fixture(scope="module")
def eyes():
    """The same camera, framing and colour: only their vessels differ."""
    painted = (paint_eye(0.4, False, 0.3, np.random.default_rng(seed)) for seed in range(len(CHANGES)))
    return [photograph(eye, False, STUDIO, np.random.default_rng(0)).pixels for eye in painted]


def test_altered_copies_are_found_across_cohorts_and_different_eyes_are_not(tmp_path, eyes):
    cohort(tmp_path / "a"), cohort(tmp_path / "b")
    for number, (eye, change) in enumerate(zip(eyes, CHANGES.values(), strict=True)):
        save(tmp_path / f"a/{number}r.png", eye, format="BMP")
        save(tmp_path / f"b/{number}l.png", change(Image.fromarray(eye)), format="BMP")
    study, _, warnings = checked(tmp_path, *STUDY)
    assert [[copy.name for copy in each.photographs] for each in study.copies] == [
        [f"a/{number}r.png", f"b/{number}l.png"] for number in range(len(eyes))
    ]
    assert not any(each.identical for each in study.copies)
    assert "Copies under different patient ids: 7 sets" in warnings
    assert "different labels" not in warnings


@pytest.mark.parametrize("with_vessels", [True, False])
def test_a_large_jpeg_and_its_pixels_as_png_are_identical_copies(tmp_path, eyes, with_vessels):
    picture = Image.fromarray(eyes[0]) if with_vessels else Image.radial_gradient("L").convert("RGB")
    picture.resize((1100, 1000)).save(tmp_path / "a.jpg")
    Image.open(tmp_path / "a.jpg").save(tmp_path / "a.png", compress_level=0)
    write(tmp_path / "m.csv", "image", "a.jpg", "a.png")
    study = checked(tmp_path, "[cohorts.a]", 'classification = "m.csv"')[0]
    assert [copies.identical for copies in study.copies] == [True]
    assert {(found.width, found.height) for found in study.photographs.values()} == {(1100, 1000)}


def test_a_chain_of_copies_joins_its_patients_in_one_split(tmp_path):
    cohort(tmp_path / "a"), cohort(tmp_path / "b")
    for number in range(6):
        shutil.copy(tmp_path / f"a/{number}r.png", tmp_path / f"a/{number + 1}l.png")
    study, _, warnings = checked(tmp_path, *STUDY)
    chain = {f"a/{number}{eye}.png" for number in range(7) for eye in "rl"}
    assert len({split for use, split in study.splits.items() if study.photographs[use.image_id].name in chain}) == 1
    assert all(each.identical for each in study.copies)
    assert "Copies with different labels, which cannot both be right: 6 sets" in warnings


def test_featureless_pictures_are_not_copies_of_each_other(tmp_path):
    for level in (0, 100, 101):
        save(tmp_path / f"{level}.png", np.full((64, 64, 3), level, np.uint8))
    write(tmp_path / "m.csv", "image", "0.png", "100.png", "101.png")
    assert checked(tmp_path, "[cohorts.a]", 'classification = "m.csv"')[0].copies == []
