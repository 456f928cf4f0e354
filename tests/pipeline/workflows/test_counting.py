"""Who and what is counted in the primary analysis, on tables whose answers can be counted by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import fundusgap
from dashboard.views.screening.sentences import answer
from dashboard.views.screening_data import screening_of
from pipeline.analysis.observations import Observations
from pipeline.analysis.screening.measure import measure_screening
from pipeline.analysis.screening.screened import screen
from pipeline.store.tables import Tables
from tests.drawing import checked, cohort

PRIMARY = {"unit": "patient", "ungradable": "referred"}
NUMBERS = np.arange(200)


def scored(referred, **columns):
    """One photograph a patient, the first 80 with glaucoma."""
    table = pd.DataFrame(
        {"image": NUMBERS, "patient": NUMBERS, "label": NUMBERS < 80, "cohort": "clinic", "model": "m"}
    )
    return table.assign(score=np.where(referred, 0.9, 0.1), **columns)


def rates(run, **where):
    rows = run.table("screening", metric=["sensitivity", "specificity"], **PRIMARY, **where)
    return rows["value"].tolist()


def said(run):
    screening = screening_of(run._data)
    return " ".join(answer(screening, screening.as_stated("m", "clinic")))


@pytest.mark.parametrize("named", [True, False], ids=["with visits", "without"])
def test_a_model_that_refers_one_visit_in_four_finds_a_quarter(tmp_path, named):
    visits = pd.concat(
        scored((NUMBERS + visit) % 4 == 0, visit=visit, eye="R").assign(image=NUMBERS + 200 * visit)[
            : 80 if visit else 200
        ]
        for visit in range(8)
    )
    run = fundusgap.evaluate(visits if named else visits.drop(columns="visit"), tmp_path, min_sensitivity=0.85)
    assert rates(run) == [0.25, 0.75] and set(run.table("verdicts")["verdict"]) == {"not met"}
    assert "20 of 80 patients with glaucoma were referred" in said(run)


def test_refusals_that_halve_the_specificity_are_the_headline(tmp_path):
    home = scored((NUMBERS < 70) | (NUMBERS >= 176), cohort="home", trained_on="home")
    clinic = home.assign(cohort="clinic", score=home["score"].astype(object).mask(NUMBERS >= 128, "ungradable"))
    headline = fundusgap.evaluate(pd.concat([home, clinic]), tmp_path).headline
    assert "specificity by patient falls from 80.0% on home to 40.0% on clinic" in headline
    assert "referred (0.0% on home and 36.0% on clinic)" in headline


def test_the_same_patients_on_two_cameras_get_a_paired_test(tmp_path):
    cameras = pd.concat([scored(NUMBERS < 67, cohort="home"), scored(NUMBERS < 52)])
    run = fundusgap.evaluate(cameras.assign(source="one", trained_on="home"), tmp_path, margin=0.1)
    (gap,) = run.table("screening_gaps", metric="sensitivity", **PRIMARY).itertuples()
    mcnemar = binomtest(0, 15).pvalue
    assert gap.difference == pytest.approx(15 / 80) and mcnemar / 3 < gap.p_value < 3 * mcnemar
    assert "falls from 83.8% on home to 65.0% on clinic" in run.headline and "paired on the patients" in gap.method
    verdicts = run.table("verdicts", test_cohort="clinic", **PRIMARY).set_index("metric")
    assert verdicts.at["specificity", "verdict"] == "met" and verdicts.at["sensitivity", "ci_high"] < -0.09
    assert run.table("gaps", metric="auroc")["p_value"].item() < 0.001


@pytest.mark.parametrize(
    ("grade", "difference", "verdict", "note"),
    [
        ("anomalous", -22 / 82, "not met", "Counted as the reader’s referrals, they make the verdict “met”"),
        ("nongradable", 16 / 120, "met", "left out rather than referred, the verdict is “not met”"),
    ],
)
def test_a_verdict_that_turns_on_what_a_reader_did_not_grade_says_so(tmp_path, grade, difference, verdict, note):
    table = scored(NUMBERS < 102)
    grades = np.where(NUMBERS < 80, "glaucoma", np.where(NUMBERS >= 162, grade, "normal"))
    run = fundusgap.evaluate(table, tmp_path, readings=table[["image"]].assign(reader="A", grade=grades), margin=0.1)
    (row,) = run.table("verdicts", metric="specificity", **PRIMARY).itertuples()
    assert (row.value, row.verdict) == (pytest.approx(difference), verdict) and note in row.note and note in said(run)


def test_the_finders_judgement_is_only_a_second_analysis_and_gives_way_to_the_users():
    """Of ten normal eyes the finder judges four ungradable, and the user says that one of those is gradable."""
    ids = [str(number) for number in range(10)]
    observed = Observations(
        Tables(
            images=[
                {"image_id": key, "label": "normal", "patient_group": key, "gradable": key == "0" or None}
                for key in ids
            ],
            disc_checks=[{"image_id": key, "gradable": key > "3"} for key in ids],
            splits=[{"task": "classification", "cohort": "c", "image_id": key, "split": "test"} for key in ids],
            predictions=[{"model": "m", "image_id": key, "score": 0.1} for key in ids],
            models=[{"task": "classification", "model": "m", "trained_on": [], "probabilities": True}],
            cohorts=[{"cohort": "c"}],
        )
    )
    screened = screen(observed, observed.samples("classification", "predictions", ["score"]), {"m": {"protocol": 0.5}})
    rows = (
        measure_screening(observed, screened, {})
        .frame("screening")
        .query("metric == 'specificity' and unit == 'patient'")
    )
    assert rows.set_index("ungradable")["value"].to_dict() == {
        "referred": 1,
        "left out": 1,
        "referred, with the finder’s": 0.7,
    }


def test_the_finders_judgement_in_its_own_manifest_is_not_taken_for_the_users(tmp_path):
    marks = {
        0: ("false", "blurred"),
        1: ("false", "marked so in its manifest"),
        2: ("false", ""),
        3: ("true", "blurred"),
    }
    columns = {
        "gradable": lambda patient: marks.get(patient, ("true", ""))[0],
        "reason": lambda patient: marks.get(patient, ("true", ""))[1],
        "mask_origin": lambda patient: "",
    }
    cohort(tmp_path / "a", **columns)
    study, errors, _ = checked(tmp_path, "[cohorts.a]", "classification = 'a/manifest.csv'")
    stated = [photograph.gradable for photograph in study.photographs.values()]
    assert not errors and [stated.count(mark) for mark in (False, True, None)] == [4, 2, 34]
