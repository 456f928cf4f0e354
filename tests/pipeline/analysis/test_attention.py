"""Maps whose relation to the disc is known."""

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from pipeline.analysis.attention import measure_attention
from pipeline.analysis.observations import Observations
from pipeline.stats.attention import attention, excess_over_other_maps
from pipeline.stats.means import mean
from pipeline.store.tables import Tables
from tests.drawing import circle

SIDE, CELLS = 128, 8


def bump(x, y):
    rows, columns = np.indices((CELLS, CELLS)) * SIDE / CELLS
    return np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * 14**2))


def measured(cams, discs, patients=None):
    keys = [{"image_id": f"{number:03}"} for number in range(len(cams))]
    patients = range(len(cams)) if patients is None else patients
    tables = Tables(
        cohorts=[{"cohort": "c"}],
        models=[{"task": "classification", "model": "m", "trained_on": ["c"]}],
        images=(key | {"label": "normal", "patient_group": str(who)} for key, who in zip(keys, patients, strict=True)),
        splits=(key | {"task": "classification", "cohort": "c", "split": "test"} for key in keys),
        cams=(
            key | {"model": "m", "map": cam.tolist()} | vars(attention(cam, disc))
            for key, cam, disc in zip(keys, cams, discs, strict=True)
        ),
    )
    return {row["measure"]: row for row in measure_attention(Observations(tables))["attention"]}


def discs_at(centres):
    return [circle((SIDE, SIDE), x, y, 24) for x, y in centres]


CENTRES = np.random.default_rng(0).uniform(44, 84, (30, 2))


def test_a_map_that_only_favours_the_middle_is_at_chance_though_it_beats_an_even_spread():
    rows = measured([bump(64, 64) * strength for strength in range(1, 31)], discs_at(CENTRES))
    for row in rows.values():
        assert row["ci_low"] > row["chance"] and row["excess"] == 0 and row["other_maps"] == row["value"]


def test_chance_is_the_mean_over_every_map_on_every_other_disc():
    cams, discs = [bump(*centre) for centre in CENTRES], np.array(discs_at(CENTRES))
    pixels = np.indices((SIDE, SIDE)) * CELLS / SIDE
    enlarged = np.array([map_coordinates(cam, pixels, order=1, mode="nearest") for cam in cams])
    masses = np.einsum("myx,dyx->md", enlarged / enlarged.sum(axis=(1, 2), keepdims=True), discs)
    peaks = [np.unravel_index(picture.argmax(), picture.shape) for picture in enlarged]
    hits = np.array([discs[:, y, x] for y, x in peaks])
    rows, others = measured(cams, discs), ~np.eye(len(cams), dtype=bool)
    for row, pairs in ((rows["mass_in_disc"], masses), (rows["peak_in_disc"], hits)):
        assert (row["value"], row["other_maps"]) == pytest.approx(
            (pairs[~others].mean(), pairs[others].mean()), abs=1e-3
        )
        assert row["excess_ci_low"] > 0
    assert rows["mass_in_disc"]["chance"] == pytest.approx(np.pi * 24**2 / SIDE**2, abs=0.003)


def test_a_patients_own_photographs_are_no_other_maps():
    cams, discs = [bump(*centre) for centre in CENTRES[:6]], discs_at(CENTRES[:6])
    once, repeated = (measured(cams * times, discs * times, list(range(6)) * times) for times in (1, 4))
    for name in ("other_maps", "excess_ci_low"):
        assert repeated["mass_in_disc"][name] == pytest.approx(once["mass_in_disc"][name])


def test_maps_of_two_shapes_are_each_set_against_their_own_and_one_patient_against_none():
    cams = [bump(64, 64)[:: 1 + number % 2] for number in range(30)]
    assert measured(cams, discs_at(CENTRES))["mass_in_disc"]["excess"] == 0
    assert "excess" not in measured(cams, discs_at(CENTRES), [0] * 30)["mass_in_disc"]


def test_maps_that_ignore_the_disc_are_called_above_chance_in_about_one_study_of_forty():
    random, patients, verdicts = np.random.default_rng(0), np.arange(80) // 2, []
    for _ in range(400):
        maps = random.dirichlet([1, 4, 4, 1], 40)[patients] / 2 + random.dirichlet([1, 4, 4, 1], 80) / 2
        discs = random.beta([1, 6, 6, 1], [6, 2, 2, 6], (40, 4))[patients]
        verdicts.append(mean(excess_over_other_maps(maps, discs, patients), patients, (-1, 1)).ci_low > 0)
    assert 0.005 <= np.mean(verdicts) <= 0.05
