import numpy as np
import pytest

from tests.drawing import checked, circle, cohort, save, speckles, write

STUDY = ("[cohorts.a]", 'segmentation = "a/manifest.csv"')
EYE = (speckles("eye") * [1, 0.5, 0.25]).astype(np.uint8)


def warnings_with(folder, photograph=EYE, disc=None, cup=None, view="full"):
    manifest = cohort(folder / "a", 8, masks=True, cup_mask=lambda _: "", view=lambda _: "full")
    save(folder / "a/odd.png", photograph), save(folder / "a/odd_disc.png", circle() if disc is None else disc)
    save(folder / "a/odd_cup.png", circle(radius=4) if cup is None else cup)
    write(manifest, manifest.read_text() + f"odd.png,x,normal,odd_disc.png,odd_cup.png,{view}")
    _, errors, warnings = checked(folder, *STUDY)
    assert not errors
    return "\n".join(line for line in warnings.splitlines() if "cannot show" in line)


@pytest.mark.parametrize(
    ("pixels", "fault"),
    [
        (EYE // 16, "almost black"),
        (EYE[..., ::-1], "blue"),
        (np.full_like(EYE, 120), "blank"),
        (circle().astype(np.uint8) * 255, "as a mask is"),
        (np.where(circle()[..., None], EYE, 255).astype(np.uint8), "mostly white"),
    ],
)
def test_a_photograph_that_no_fundus_could_be_is_named(tmp_path, pixels, fault):
    first, *_ = warnings_with(tmp_path, pixels).splitlines()
    assert first.startswith("1 photograph") and fault in first and first.endswith("See a/odd.png.")


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"disc": circle(x=32, y=24, radius=22)}, "too large"),
        ({"disc": circle((480, 640), radius=2)}, "too small"),
        ({"disc": circle(radius=12) & ~circle(radius=11)}, "not one filled, round region"),
        ({"disc": circle(radius=6) | circle(x=15, radius=6)}, "not one filled, round region"),
        ({"disc": circle(radius=5), "cup": circle()}, "swapped"),
        ({"photograph": EYE * ~circle(radius=12)[..., None]}, "on a black part"),
    ],
)
def test_a_mask_that_no_disc_could_have_is_named(tmp_path, changes, fault):
    found = warnings_with(tmp_path, **changes)
    assert found.startswith("1 disc mask") and fault in found and "odd_disc.png (of a/odd.png)" in found


@pytest.mark.parametrize(
    "changes",
    [{}, {"photograph": EYE[..., 0]}, {"disc": circle(x=63)}, {"disc": circle(x=32, y=24, radius=20), "view": "crop"}],
    ids=["ordinary", "red-free", "half a disc", "a crop"],
)
def test_sound_files_get_no_warning(tmp_path, changes):
    assert not warnings_with(tmp_path, **changes)
