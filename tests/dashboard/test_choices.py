"""What a choice on a page offers, keeps and downloads, and what two runs are said to differ in."""

import pandas as pd
import pytest
import streamlit as st

import fundusgap
from dashboard.figures.shift import add_thumbnails, tsne_chart
from dashboard.ui.address import Address
from dashboard.views.case import details as case
from dashboard.views.run.changes import changes_finding, settings_changes
from dashboard.views.run_data import RunData
from dashboard.views.segmentation.outlines import beside
from dashboard.views.shift.colouring import coloured
from dashboard.views.shift.distances import shift_finding
from pipeline.store.reader import Run, locate_run
from pipeline.store.tables import Tables
from tests.dashboard.reading import html_of
from tests.dashboard.runs import scores_table


@pytest.fixture(scope="module")
def invented(studies):
    return Run(locate_run(studies / "invented"))


def with_rows(run, **tables):
    data = RunData(Run(run.folder))
    data.run = data.run.with_tables(Tables(**tables))
    return data


@pytest.mark.parametrize(("low", "verb"), [(0.9, "tells"), (0.45, "is not shown to tell")])
def test_shift_opens_with_the_auroc_of_telling_the_cohorts_apart(invented, low, verb):
    told = {"value": 0.95, "ci_low": low, "ci_high": 0.99}
    rows = [row | told if row["statistic"] == "classifier_auroc" else row for row in invented.rows("shift")]
    headline, detail = shift_finding(with_rows(invented, shift=rows), "untuned:crop")
    assert headline == f"A network {verb} the photographs of public and clinic apart, with an AUROC of 0.950."
    assert detail.index(f"{low:.3f} to 0.990") < detail.index("Wasserstein") < detail.index("by chance")


def test_with_folds_the_training_split_has_the_first_folds_points(invented):
    stored = invented.rows("splits", task="classification")
    folds = [
        {key: row[key] for key in row if key != "split"} | {"fold": 1, "first_fold_split": row["split"]}
        for row in stored
    ]
    data = with_rows(invented, splits=[row | {"split": "test"} for row in stored], folds=folds)
    points, _ = coloured(data, "untuned:crop", "cohort", "train")
    assert set(points.dropna(subset="level")["image_id"]) == {
        row["image_id"] for row in stored if row["split"] == "train"
    }


def test_each_thumbnail_lies_on_a_square_that_names_its_photograph_and_no_point_takes_the_click(invented):
    data = RunData(invented)
    points, colours = coloured(data, "untuned:crop", "cohort")
    figure = tsne_chart(points, colours, "", "").figure
    add_thumbnails(figure, data, points, colours, whole=False)
    *dots, squares = figure.data
    assert {trace.hoverinfo for trace in dots} == {"skip"} and len(figure.layout.images) > 10
    for image, x, base, (image_id,) in zip(
        figure.layout.images, squares.x, squares.base, squares.customdata, strict=True
    ):
        distances = (points.set_index("image_id")[["x", "y"]] - [image.x, image.y]).abs()
        inside = distances[distances.max(axis=1) <= squares.width / 2]
        assert (x, base + squares.width / 2) == pytest.approx((image.x, image.y))
        assert image_id == (inside**2).sum(axis=1).idxmin()


def test_the_rows_of_two_segmenters_gallery_have_both_overlaps(invented):
    rows, stored = beside(RunData(invented), "public", "clinic", "pooled"), invented.table("segmentations")
    for column, model in (("iou", "public"), ("iou_versus", "pooled")):
        expected = stored[stored["model"] == model].set_index("image_id")["iou"]
        assert rows[column].tolist() == expected[rows["image_id"]].tolist()


@pytest.mark.parametrize(
    ("table", "place", "note"),
    [
        ("unseen_predictions", {"cohort": "clinic"}, "whole cohort"),
        ("seen_in_training", {"task": "classification"}, "saw"),
    ],
)
def test_a_score_outside_the_test_results_is_shown_on_its_case(invented, table, place, note):
    image_id = invented.table("splits", cohort="clinic", split="train")["image_id"].iloc[0]
    data = with_rows(invented, **{table: [place | {"model": "public", "image_id": image_id, "score": 0.125}]})
    (row,) = case.scores(data, image_id).shown().to_dict("records")
    assert case.why_unscored(data, image_id) is None and row["Score"] == "0.125" and note in row["Note"]


@pytest.mark.parametrize(
    ("words", "files"),
    [
        ("clinic/scans/eye_00014.jpg,", [14]),
        ("C:\\Archive\\Scans\\EYE_00014.jpg", [14]),
        ("patient MRN000007", [14, 15]),
        ("“mrn000007”", [14, 15]),
        ("scans/other/eye_00014.jpg", []),
    ],
)
def test_a_name_is_found_as_warnings_and_cards_print_it(invented, words, files):
    assert case.search(RunData(invented), words)["path"].tolist() == [f"scans/eye_{number:05d}.jpg" for number in files]


def test_a_change_during_a_rerun_keeps_what_the_page_had_not_yet_read(monkeypatch):
    class Parameters(dict):
        to_dict = dict.copy

        def from_dict(self, changed):
            self.clear()
            self.update(changed)

    monkeypatch.setattr(st, "query_params", Parameters(threshold="0.5", cell="false_negative"))
    Address().change({"threshold": "0.6"})
    assert st.query_params == {"threshold": "0.6", "cell": "false_negative"}


def test_links_carry_the_prevalence_through_a_page_that_does_not_use_it(studies):
    assert "prevalence=0.03&amp;image=" in " ".join(html_of(studies / "invented", "Case", prevalence="0.03"))


def test_two_runs_differ_in_what_is_stated_of_their_models_and_cohorts(invented):
    models = [row | {"trained_on": ["clinic"]} if row["model"] == "public" else row for row in invented.rows("models")]
    cohorts = [row | {"labels_from_readers": row["cohort"] == "clinic"} for row in invented.rows("cohorts")]
    headline, detail = changes_finding(with_rows(invented, models=models, cohorts=cohorts), RunData(invented))
    assert headline.endswith(": 1 cohort with a changed labels_from_readers and 1 model with a changed trained_on.")
    assert detail == "Their settings are the same."


def test_a_model_that_is_left_out_is_one_change_and_so_is_a_threshold_that_differs_in_its_fifth_digit(tmp_path):
    table = scores_table()
    first = fundusgap.evaluate(table, tmp_path, threshold=0.40001, quiet=True)._data
    second = fundusgap.evaluate(table[table["model"] == "m"], tmp_path, threshold=0.40002, quiet=True)._data
    headline, detail = changes_finding(second, first)
    assert headline.endswith(": 1 model removed.") and detail == "Settings and versions that differ: 1."
    expected = pd.DataFrame({"Name": ["screening.threshold"], "This run": "0.40002", "The other": "0.40001"})
    assert settings_changes(second, first).shown().equals(expected)
