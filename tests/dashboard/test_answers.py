"""What pages say, where the truth was put into a table of scores or an invented run."""

import re

import pandas as pd
import pytest

import fundusgap
from dashboard.export.methods import methods_text
from dashboard.views.classification.readers import reader_finding
from dashboard.views.overview import gaps
from dashboard.views.run_data import RunData
from pipeline.store.reader import Run, locate_run
from tests.dashboard.reading import as_text, html_of, text_of
from tests.dashboard.runs import scores_table


@pytest.fixture(scope="module")
def dropping(tmp_path_factory):
    return fundusgap.evaluate(scores_table(), tmp_path_factory.mktemp("dropping"), quiet=True)


@pytest.mark.parametrize(
    ("models_errors", "readers_errors", "verdict"),
    [(0, 40, "does better than"), (40, 0, "does worse than"), (10, 12, "is not shown to differ from")],
)
def test_the_sentence_on_physicians(tmp_path, models_errors, readers_errors, verdict):
    rows = pd.DataFrame({"image": range(100), "cohort": "clinic", "model": "m", "label": [0, 1] * 50})
    scores = rows.assign(score=0.1 + 0.8 * (rows["label"] ^ (rows.index < models_errors)))
    grades = (rows["label"] ^ (rows.index >= 100 - readers_errors)).astype(int).map({0: "normal", 1: "glaucoma"})
    readings = rows[["image"]].assign(reader="Dr A", grade=grades)
    run = fundusgap.evaluate(scores, tmp_path, readings=readings, quiet=True)
    headline, detail = reader_finding(run._data, "m", "clinic")
    assert headline == f"Tested on clinic, the m classifier {verdict} the reader Dr A."
    assert f"is {1 - models_errors / 100:.3f} against {1 - readers_errors / 100:.3f}" in detail
    assert "95% interval" in detail


def test_every_metric_has_its_gap_and_a_worse_brier_score_is_not_taken_for_a_better(dropping):
    data, stored = dropping._data, dropping.table("metrics", model="m").set_index(["metric", "test_cohort"])["value"]
    for metric in stored.unstack().dropna().index:
        row = gaps.gap_rows(data, "classification", metric).query("model == 'm'").iloc[0]
        assert row["difference"] == pytest.approx(stored[metric, "home"] - stored[metric, "away"])
        assert row["ci_low"] < row["difference"] < row["ci_high"]
    assert gaps.gap_rows(data, "classification", "brier")["model"].tolist() == ["m", "n"]  # Only m does worse away.
    html = " ".join(html_of(dropping.folder, "Overview", metric="brier"))
    home, away = map(float, re.findall(r"rgba\(0,140,210,([\d.]+)\)", html)[:2])
    assert home > away and "a gap below 0 is a worse result" in as_text(html)


def test_precision_is_shown_with_the_number_of_photographs_called_glaucoma(dropping):
    called = scores_table().query("score >= 0.5").groupby(["model", "cohort"]).size()
    shown = re.findall(r"n = (\d+) ", text_of(dropping.folder, "Overview", metric="precision", open="matrix"))
    assert list(map(int, shown)) == [called[model, cohort] for model in "mn" for cohort in ("home", "away")]


def test_the_overview_leaves_remedied_models_out_of_its_gaps(studies):
    assert len(Run(locate_run(studies / "marked")).table("gaps").query("model.str.endswith('+invented')"))
    assert "+invented" not in text_of(studies / "marked", "Overview")


def test_right_calls_are_not_captioned_as_wrong_ones(studies):
    text = text_of(studies / "invented", "Classification", cell="true_positive", open="none")
    assert "Glaucoma found Right calls" in text and "confidently wrong" not in text


def test_a_link_of_the_first_release_opens_the_details_that_it_selects_in(studies):
    old = {"open": None, "space": "untuned:crop", "statistic": "classifier_auroc"}
    text = text_of(studies / "invented", "Shift", **old)
    assert "AUROC of telling them apart, beside chance" in text and "Spread in feature space" not in text


def test_two_runs_differ_by_the_labels_that_changed(tmp_path):
    table = scores_table()
    first = fundusgap.evaluate(table, tmp_path, quiet=True)
    table.loc[table["image"].isin(["away0.jpg", "away1.jpg"]), "label"] = 1
    second = fundusgap.evaluate(table, tmp_path, quiet=True)
    text = text_of(tmp_path, "Run", run=second.id, against=first.id)
    assert f"The inputs differ from run {first.id}: 2 photographs with a changed label." in text
    assert "away1.jpg label – glaucoma normal" in text and "changed in label" in text


def test_a_patient_is_found_by_id_and_a_photograph_without_a_score_says_why(studies):
    assert "patient id of 2 photographs" in text_of(studies / "invented", "Case", search="mrn000007")
    trained = Run(locate_run(studies / "invented")).table("splits", split="train")["image_id"].iloc[0]
    assert "not tested on training photographs" in text_of(studies / "invented", "Case", image=trained)


def test_photographs_that_were_not_drawn_for_the_sample_are_said_to_be_so(studies):
    data = RunData(Run(locate_run(studies / "invented")))
    data.run.description.settings["classification"]["sample"] = 361
    data.table("left_out").loc[0] = "classification", "public", data.images.index[0], "no place in the sample"
    assert "a random sample of at most 361 photographs of each label" in methods_text(data)
    assert "no place" not in methods_text(data)


def test_a_case_counts_the_calls_of_the_models_without_a_remedy(studies):
    run = Run(locate_run(studies / "marked"))
    scores = run.table("predictions").merge(run.table("thresholds", rule="validation"))
    scores = scores[~scores["model"].str.endswith("+invented")]
    calls = (scores["score"] >= scores["threshold"]).groupby(scores["image_id"]).sum()
    image_id = calls.index[calls.between(1, 2)][0]
    said = f"without a remedy that call it glaucoma at their thresholds: {calls[image_id]} of 3."
    assert said in text_of(studies / "marked", "Case", image=image_id)
