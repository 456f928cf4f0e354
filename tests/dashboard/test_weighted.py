"""The pages, figures, report and terminal of a cohort in which only some patients are graded."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fundusgap
from dashboard.views.screening.participants import flow, participants
from dashboard.views.screening_data import screening_of
from fundusgap.cli.run_summary import print_run
from tests.dashboard.reading import exported_html, passages, text_of

ASSUMPTION = "nothing but the scores decided who was graded"


def archive():
    """All 100 referred patients are graded, and 60 have glaucoma. Of the other 900, 90 are graded, and 4 have it.

    Weighted, sensitivity is 60 / (60 + 40) and specificity 860 / 900. Unweighted, sensitivity would be 60 / 64.
    """
    number = np.arange(1000)
    referred, graded = number < 100, (number < 100) | (number % 10 == 0)
    glaucoma = np.where(referred, number % 5 < 3, np.isin(number, [100, 200, 400, 800]))
    return pd.DataFrame(
        {"image": number, "patient": number, "cohort": "archive", "model": "m"}
        | {"score": np.where(referred, 0.99 - number / 250, 0.45 - number / 2500)}
        | {"label": np.where(graded, np.where(glaucoma, "glaucoma", "normal"), None)}
        | {"sampling_probability": np.where(referred, 1, np.where(graded, 0.1, np.nan))}
        | {"stratum": np.where(referred, "referred", "other")}
    )


def without_design(table):
    return table.drop(columns=["sampling_probability", "stratum"])


def printed(run, capsys):
    print_run(run._stored)
    return " ".join(capsys.readouterr().out.split())


@pytest.fixture(scope="module")
def stated(tmp_path_factory):
    return fundusgap.evaluate(archive(), tmp_path_factory.mktemp("stated"), quiet=True)


def test_the_roc_curve_and_the_threshold_slider_are_weighted(stated):
    graded = archive().dropna(subset="label")
    area = roc_auc_score(
        graded["label"] == "glaucoma", graded["score"], sample_weight=1 / graded["sampling_probability"]
    )
    figure = stated.figure("roc")
    curve = next(trace for trace in figure.data if trace.mode == "lines")
    assert np.trapezoid(curve.y, curve.x) == pytest.approx(area) and "weighted" in figure.layout.meta
    # From 0.35 up, two more graded patients have glaucoma, and each stands for ten.
    text = text_of(stated.folder, "Classification", threshold="0.35", open="")
    assert "Sensitivity 0.800" in text and "misses an estimated 20.0% of glaucoma" in text
    assert "the 190 graded patients stand for all 1,000" in text and ASSUMPTION not in text


def test_the_participants_and_the_flow_diagram_show_both_phases(stated):
    figures = participants(stated._data).rows.set_index("characteristic")["archive, test"]
    assert figures["Patients with glaucoma"] == "64 graded (10.0% weighted)"
    stages = flow(screening_of(stated._data)).rows.set_index("stage")["patients"]
    assert stages[["Phase one: scored", "Not drawn for grading", "Phase two: drawn for grading"]].tolist() == [
        1000,
        810,
        190,
    ]


def test_estimated_probabilities_bring_their_assumption_to_every_result(tmp_path, capsys):
    run = fundusgap.evaluate(without_design(archive()), tmp_path / "out", quiet=True)
    screening, terminal = text_of(run.folder, "Screening", open=""), printed(run, capsys)
    assert "sensitivity is 60.0%" in screening and "specificity is 95.6%" in screening and "60.0%" in terminal
    out = fundusgap.export(run, tmp_path / "export", only="report", quiet=True).folder
    report, methods = passages(exported_html(out)), (out / "methods.txt").read_text("utf-8")
    opening = next(passage for passage in report if "has a weighted AUROC of" in passage)
    for text in (run._repr_html_(), screening, terminal, opening, methods, run.figure("decision").layout.meta):
        assert ASSUMPTION in text
    assert "held 1,000 patients. In the second, 190 were graded" in methods
    assert not [passage for passage in report if "93.8%" in passage or "0.938" in passage]


def test_where_a_range_of_scores_has_no_label_the_headline_says_whom_to_grade(tmp_path, capsys):
    table = without_design(archive())
    run = fundusgap.evaluate(table.assign(label=table["label"].where(table["score"] >= 0.5)), tmp_path, quiet=True)
    pages = [text_of(run.folder, title) for title in ("Classification", "Screening")]
    for text in (run.headline, *pages):
        assert "grade a random sample of the 900 patients with these scores: m under 0.5" in text
        assert "100.0%" not in text and "1.000" not in text
    assert "fundusgap sample" in printed(run, capsys)


def test_a_run_without_any_label_says_what_to_do_next(tmp_path, capsys):
    run = fundusgap.evaluate(without_design(archive()).assign(label=None), tmp_path / "out", quiet=True)
    out = fundusgap.export(run, tmp_path / "export", only="report", quiet=True).folder
    report = " ".join(passages(exported_html(out)))
    for text in (run.headline, text_of(run.folder, "Screening"), printed(run, capsys), report):
        assert "fundusgap sample" in text


def test_a_half_graded_sample_is_marked_interim_everywhere(tmp_path, capsys):
    table = archive()
    half_graded = table.assign(label=table["label"].mask(table["image"] // 10 % 2 == 1))
    run = fundusgap.evaluate(half_graded, tmp_path / "out", quiet=True)
    assert run.headline.startswith("Interim result") and printed(run, capsys).startswith("Interim result")
    assert "Interim result" in text_of(run.folder, "Audit") and "(interim)" in run.figure("roc").layout.title.text
    tables = fundusgap.export(run, tmp_path / "export", only="tables", quiet=True).folder / "tables"
    assert pd.read_csv(tables / "screening_accuracy.csv")["interim"].all()
    assert "Interim result" in (tables / "screening_accuracy.tex").read_text("utf-8")
