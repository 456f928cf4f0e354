"""A run, its export and `evaluate` on the exported predictions give the same figures by patient."""

import numpy as np
import pandas as pd
import pytest

import fundusgap as api
from dashboard.export.photograph_rows import photograph_rows
from dashboard.views.run_data import RunData
from pipeline.store.pseudonyms import copy_with_pseudonyms
from pipeline.store.reader import Run


def by_patient(run):
    rows = run.table("screening", unit="patient", ungradable="referred").set_index("metric")
    return rows.loc[["sensitivity", "specificity"], ["value", "ci_low", "ci_high"]].to_numpy(float)


def test_an_eye_that_is_neither_left_nor_right_is_unknown(tmp_path):
    rows = pd.DataFrame({"patient": np.arange(80) // 2, "eye": ["left", "right"] * 40, "cohort": "a", "model": "m"})
    rows = rows.assign(image=rows.index, label=rows["patient"] % 2, score=np.random.default_rng(0).random(80))
    rows.loc[:19, "eye"] = ["unknown", "both"] * 10
    run = api.evaluate(rows, tmp_path, quiet=True, trust_scores=True)._stored
    referred = rows.groupby("patient").agg({"score": "max", "label": "max"})
    glaucoma, normal = ((referred["score"] >= 0.5)[referred["label"] == label].mean() for label in (1, 0))
    assert by_patient(run)[:, 0] == pytest.approx([glaucoma, 1 - normal])


def test_a_sampled_cohort_with_visits_suspects_and_no_majority(tmp_path):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"patient": np.arange(1200) // 4, "eye": ["left", "right"] * 600, "cohort": "a", "model": "m"})
    glaucoma = (random.random(300) < 0.3)[rows["patient"]]
    rows = rows.assign(image=rows.index, visit=["2021-03-04", "2021-03-04", "2022-05-06", "2022-05-06"] * 300)
    rows["score"] = 0.3 * glaucoma + 0.7 * random.random(300)[rows["patient"]] * random.uniform(0.8, 1, 1200)
    high = rows.groupby("patient")["score"].transform("max") >= 0.5
    rows["label"] = np.where(glaucoma, "glaucoma", "normal")
    rows.loc[rows["patient"] % 10 == 0, "label"] = "suspect"
    rows.loc[rows["patient"] % 10 == 5, "label"] = "no majority of readers"
    rows.loc[rows["patient"] % 20 == 5, "label"] = "a grade of anomalous"
    rows.loc[~high & (rows["patient"] % 5 > 1), "label"] = ""
    run = api.evaluate(rows, tmp_path / "run", quiet=True)._stored
    reasons = {"a suspect's diagnosis": 120, "no majority of readers": 60, "a grade of anomalous": 60}
    assert run.table("left_out")["reason"].value_counts().to_dict() == reasons and run.rows("sampling_strata")
    copy_with_pseudonyms(run, tmp_path / "copy" / run.folder.name, photographs=False)
    exported = dict(photograph_rows(RunData(Run(tmp_path / "copy" / run.folder.name))))["predictions"]
    assert "2021" not in "".join(exported["visit"])
    again = api.evaluate(exported, tmp_path / "again", quiet=True)._stored
    assert again.table("left_out")["reason"].value_counts().to_dict() == reasons
    assert np.isfinite(by_patient(run)).all() and by_patient(again) == pytest.approx(by_patient(run))


def test_patients_in_two_cohorts_stay_the_same_people(tmp_path):
    rows = pd.DataFrame({"patient": np.arange(80) // 2, "cohort": ["a", "b"] * 40, "model": "m", "source": "clinic"})
    rows = rows.assign(image=rows.index, label=rows["patient"] % 2, score=np.random.default_rng(0).random(80))
    run = api.evaluate(rows, tmp_path / "run", quiet=True, trust_scores=True)._stored
    exported = dict(photograph_rows(RunData(run)))["predictions"]
    again = api.evaluate(exported, tmp_path / "again", quiet=True, trust_scores=True)._stored
    assert again.table("images")["patient_group"].nunique() == 40
