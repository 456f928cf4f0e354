"""A study as commit dda22bf left it, with a remedy written against that commit. Never write the archive anew.

It holds invented photographs, and a run with the weights of the tests' tiny ResNet.
"""

import tarfile
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from scipy.special import logit

import fundusgap

pytestmark = pytest.mark.usefixtures("tiny")


@pytest.fixture
def released(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("released.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "released")
    remedy = Path("mine.py")  # It reads one name that no doc showed, for which the changelog gives this step.
    remedy.write_text(remedy.read_text().replace("plan.frozen", "plan.recipe.frozen"))
    monkeypatch.syspath_prepend(tmp_path / "released")
    return fundusgap.load("out")


def scores(run, cohort):
    rows = run.table("splits", cohort=cohort).merge(run.table("images")).merge(run.table("predictions"))
    return rows.pivot(index="path", columns="model", values="score")


def test_it_opens_and_exports(released):
    assert released.table("metrics", model="a", metric="auroc")["value"].tolist() == pytest.approx([0.75, 5 / 12], 0.01)
    assert "from 0.750 on a to 0.417 on b" in released._repr_html_() and released.figure("roc").data
    fundusgap.export(released, "export", only=["report", "tables", "bundle"])
    assert len(pd.read_csv("export/tables/predictions.csv")) == len(released.table("predictions"))


def test_its_models_give_the_scores_that_they_gave(released):
    photographs = pd.read_csv("b/manifest.csv").assign(image=lambda rows: "b/" + rows["image"])
    again = fundusgap.score("out", photographs, cohort="again")
    assert scores(again, "again").to_numpy() == pytest.approx(scores(released, "b").to_numpy(), abs=1e-4)
    assert again.table("thresholds").equals(released.table("thresholds"))


def test_its_study_and_remedy_run(released):
    run = fundusgap.run("study.toml", out="out")
    assert run.id != released.id and run.table("splits").equals(released.table("splits"))
    logits = logit(scores(run, "b"))
    assert logits["a+sharper"].to_numpy() == pytest.approx(2 * (logits["a"].to_numpy() + 1), abs=1e-4)


def test_a_classifier_that_learnt_from_any_uncropped_photograph_gets_no_crops_unasked(released):
    released.close()
    with duckdb.connect(released.folder / "results.duckdb") as connection:
        connection.execute("UPDATE crops SET framing = 'as given', disc_origin = 'no segmenter'")
        first = "SELECT min(image_id) FROM splits WHERE split = 'train'"
        connection.execute(f"UPDATE crops SET framing = 'whole' WHERE image_id = ({first})")
    assert fundusgap.score("out", "b/manifest.csv", cohort="again").table("meta", key="finder").empty


def test_a_warning_of_a_stated_threshold_goes_when_another_is_stated(released):
    def said(cohort, threshold):
        run = fundusgap.score("out", "b/manifest.csv", cohort=cohort, threshold=threshold)
        return " ".join(run.table("warnings")["message"])

    assert "threshold of 0.999" in said("one", 0.999) and "threshold of 0.999" not in said("two", 0.5)


def test_a_remedy_that_changes_no_score_is_warned_of(released):
    study = Path("study.toml").read_text().replace('["sharper"]', '["sharper", "idle"]')
    Path("study.toml").write_text(study + 'remedy.idle.kind = "pipeline.remedies:Remedy"\n')
    said = " ".join(fundusgap.run("study.toml", out="out").table("warnings")["message"])
    assert "“idle”, the model a gives the same scores" in said and "“sharper”" not in said
