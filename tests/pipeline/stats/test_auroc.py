from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline.stats.auroc import auroc
from pipeline.stats.comparisons import paired_auroc

FIXTURES = Path(__file__).with_name("fixtures")
DATA = pd.read_csv(FIXTURES / "proc_data.csv")
PROC = pd.read_csv(FIXTURES / "proc_values.csv").to_dict("records")


def columns(case):
    rows = DATA[DATA["case"] == case]
    return rows["label"].to_numpy() == 1, rows["a"].to_numpy(), rows["b"].to_numpy(), np.arange(len(rows))


@pytest.mark.parametrize("expected", PROC, ids=lambda row: row["case"])
def test_area_standard_error_and_paired_test_match_proc(expected):
    glaucoma, a, b, patients = columns(expected["case"])
    for name, scores in (("a", a), ("b", b)):
        estimate = auroc(glaucoma, scores, patients)
        assert estimate.value == pytest.approx(expected[f"auroc_{name}"], abs=1e-9)
        assert estimate.std_error == pytest.approx(expected[f"std_error_{name}"], abs=1e-9)
    test = paired_auroc(glaucoma, a, b, patients)
    for name in ("p_value", "ci_low", "ci_high"):
        assert getattr(test, name) == pytest.approx(expected[name], abs=1e-9)


@pytest.mark.parametrize("expected", PROC, ids=lambda row: row["case"])
def test_repeating_each_patients_photograph_adds_no_information(expected):
    glaucoma, a, b, patients = (np.repeat(column, 3) for column in columns(expected["case"]))
    assert auroc(glaucoma, a, patients).std_error == pytest.approx(expected["std_error_a"], abs=1e-9)
    assert paired_auroc(glaucoma, a, b, patients).p_value == pytest.approx(expected["p_value"], abs=1e-9)


def test_clustered_variance_is_obuchowskis_formula_written_out():
    random = np.random.default_rng(1)
    patients = random.integers(0, 12, 50)
    glaucoma, scores = random.random(50) < 0.4, random.integers(0, 6, 50).astype(float)
    x, y = scores[glaucoma], scores[~glaucoma]
    psi = (x[:, None] > y) + 0.5 * (x[:, None] == y)
    theta, ids = psi.mean(), np.unique(patients)
    v10 = np.array([(psi.mean(axis=1) - theta)[patients[glaucoma] == each].sum() for each in ids])
    v01 = np.array([(psi.mean(axis=0) - theta)[patients[~glaucoma] == each].sum() for each in ids])
    i10, i01, m, n = len(set(patients[glaucoma])), len(set(patients[~glaucoma])), len(x), len(y)
    s10, s01 = i10 / ((i10 - 1) * m) * (v10**2).sum(), i01 / ((i01 - 1) * n) * (v01**2).sum()
    s11 = len(ids) / (len(ids) - 1) * (v10 * v01).sum()
    assert auroc(glaucoma, scores, patients).std_error ** 2 == pytest.approx(s10 / m + s01 / n + 2 * s11 / (m * n))


def test_a_perfect_score_keeps_an_interval_that_narrows_with_more_patients():
    lows = []
    for size in (10, 40, 400):
        estimate = auroc(np.arange(size) >= size / 2, np.arange(size, dtype=float), np.arange(size))
        assert (estimate.value, estimate.std_error, estimate.ci_high) == (1, 0, 1)
        lows.append(estimate.ci_low)
    assert 0.5 < lows[0] < lows[1] < lows[2] < 0.999


def test_two_perfect_models_are_not_proved_equal():
    glaucoma, scores = np.arange(20) >= 10, np.arange(20.0)
    test = paired_auroc(glaucoma, scores, 2 * scores, np.arange(20))
    assert test.ci_low < test.difference == 0 < test.ci_high
    assert test.p_value == 1


def test_one_class_has_no_area():
    one_class = auroc(np.ones(4, bool), np.array([0.1, 0.2, 0.8, 0.9]), np.arange(4))
    assert one_class.value is None
    assert "one label" in one_class.method


def test_a_large_sample_is_counted_as_it_would_be_sorted():
    random = np.random.default_rng(0)
    glaucoma, scores, patients = random.random(4000) < 0.5, random.random(4000), random.integers(0, 3000, 4000)
    assert auroc(glaucoma, scores, patients) == auroc(glaucoma, scores, 1000 * patients - 7)
