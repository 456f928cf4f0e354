"""A study as commit ac3a915 left it. Never write the archive anew.

It holds drawn photographs, readers' grades and screening goals. Its run has a last layer on the tests' tiny ResNet,
named a, and a user's own model, named vendor. It stores its metrics at 0.5 alone, and screening by an earlier rule.
"""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fundusgap
from dashboard.views import run_warnings
from tests.fundusgap.test_released import scores

THRESHOLDS = {"a": 0.4, "vendor": 0.44}  # of study.toml and vendor.toml


@pytest.fixture
def released(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("released_ac3a915.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "released_ac3a915")
    return fundusgap.load("out")


def shown_warnings(run):
    return " ".join(map(str, run_warnings.notices(run._data)))


def cases_of_b(run):
    """The cohort's photographs with glaucoma, with whether each model refers each."""
    manifest = pd.read_csv("b/manifest.csv").query("label == 'glaucoma'").set_index("image")
    return manifest.join(scores(run, "b")[list(THRESHOLDS)] >= pd.Series(THRESHOLDS))


def test_it_is_exported_by_todays_rules_with_one_notice_and_stays_as_stored(released):
    database = released.folder / "results.duckdb"
    before, stored_screening, cases = database.read_bytes(), released.table("screening"), cases_of_b(released)
    assert released.figure("roc").data and "An earlier release stored this run" in shown_warnings(released)
    fundusgap.export(released, "export", only=["report", "tables", "bundle"], quiet=True)

    shared = fundusgap.load("export/bundle/artifacts")
    for model in THRESHOLDS:
        place = {"model": model, "test_cohort": "b", "metric": "sensitivity"}
        assert shared.table("metrics_in_use", **place)["value"].item() == pytest.approx(cases[model].mean())
        # The disc finder judged most of these drawings ungradable, and the release referred those too.
        referred = (cases[model] | ~cases["gradable"]).groupby(cases["patient"]).any()
        by_patient = shared.table("screening", unit="patient", ungradable="referred", **place)["value"].item()
        assert by_patient == pytest.approx(referred.mean())
    for text in (Path("export/supplement.html").read_text("utf-8"), shown_warnings(shared)):
        assert text.count("An earlier release stored") == 1 and "count them as ungradable" not in text

    assert released.table("metrics_in_use").empty and released.table("screening").equals(stored_screening)
    assert "count them as ungradable" in " ".join(released.warnings) and database.read_bytes() == before


@pytest.mark.usefixtures("tiny")
def test_its_models_give_the_scores_that_they_gave_and_keep_their_goals(released):
    photographs = pd.read_csv("b/manifest.csv").assign(
        image=lambda rows: "b/" + rows["image"], disc_mask="b/disc.png", patient=lambda rows: "new " + rows["patient"]
    )
    again = fundusgap.score("out", photographs, cohort="again", quiet=True)
    assert np.allclose(scores(again, "again"), scores(released, "b"), atol=1e-4)
    in_use = again.table("metrics_in_use", test_cohort="again", metric="sensitivity")
    assert dict(zip(in_use["model"], in_use["threshold"], strict=True)) == THRESHOLDS
    assert set(again.table("verdicts", test_cohort="again", goal="minimum")["bound"]) == {0.7}
    assert "An earlier release" not in shown_warnings(again)
