import numpy as np
import pandas as pd
import pytest

import fundusgap as api
from dashboard.export.contents import parts
from dashboard.views.screening.methods import screening_methods
from pipeline.config.study_file import read_study_file
from pipeline.core.problems import Findings


def table():
    """30 patients with glaucoma score 0.71 to 1, and 100 without it 0.005 to 0.995. Each second eye scores 0."""
    scores = np.r_[np.arange(71, 101) / 100, (np.arange(100) + 0.5) / 100]
    right = pd.DataFrame({"patient": range(130), "label": [1] * 30 + [0] * 100, "score": scores, "eye": "right"})
    rows = pd.concat([right, right.assign(eye="left", score=0.001, label=0)], ignore_index=True)
    return rows.assign(image=rows.index.map("{}.jpg".format), cohort="clinic", model="m")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    options = {"prevalence": 0.1, "min_sensitivity": 0.7, "prespecified": True}
    return api.evaluate(table(), tmp_path_factory.mktemp("plain"), quiet=True, **options)


def test_a_finished_run_gets_its_thresholds_in_words_and_nothing_else_changes(plain, tmp_path, fundusgap):
    ended = fundusgap("evaluate", plain.folder, "--out", tmp_path, "--target-sensitivity", 0.9, "--max-referrals", 0.05)
    printed, run = " ".join(ended.out.split()), api.load(tmp_path)
    # Beta(27, 4) has the limits, 0.1 × 26/30 + 0.9 × 26/100 is 0.321, and Binomial(30, 0.9) is 27 or more in 65%.
    expected = [
        "To catch 90% of patients with glaucoma on clinic with m, refer from a score of 0.74.",
        "should catch 86.7% (73.5 to 96.2%) of those with glaucoma, and refer 321 (",
        "The chance that it catches less than 90% is 65%.",
        "To refer at most 50 of 1,000 patients on clinic with m, refer from a score of 0.965.",
        "No threshold reaches both targets",
    ]
    assert [sentence for sentence in expected if sentence not in printed] == []
    assert all(run.table(name).equals(plain.table(name)) for name in ("thresholds", "screening", "verdicts"))
    assert run._stored.description.screening.prespecified
    screening = next(part for part in parts(run._data) if part.title == "Screening")
    assert sum("refer from a score of 0.74." in headline for headline, _ in screening.paragraphs) == 1
    shown = next(view for view in screening.tables if view.name == "chosen_thresholds").shown()
    assert shown[["Threshold", "Sensitivity"]].iloc[0].tolist() == ["0.74", "86.7% (73.5 to 96.2%)"]
    points = {trace.name: trace.y for trace in run.figure("trade_off").data}
    assert points["new patients, from 0.74"] == pytest.approx([26 / 30])
    assert "leave-one-patient-out cross-validation" in " ".join(screening_methods(run._data))


def test_verdicts_at_a_threshold_that_the_same_patients_chose_say_so(plain, tmp_path):
    run = api.evaluate(plain, tmp_path, target_sensitivity=0.9, threshold=0.74, quiet=True)
    assert run.table("verdicts")["note"].str.contains("no independent test").all() and len(run.table("verdicts"))
    assert any("no independent test" in warning for warning in run.warnings)


def test_too_few_cases_are_named_and_a_percentage_is_refused(tmp_path, fundusgap):
    table().to_csv(tmp_path / "scores.csv", index=False)
    command = "evaluate", tmp_path / "scores.csv", "--out", tmp_path / "out", "--target-sensitivity"
    printed = " ".join(fundusgap(*command, 0.99).out.split())
    assert "too few patients with glaucoma (30, and this target needs 100 or more)" in printed
    refused = fundusgap(*command, 90)
    assert refused.status == 2 and "--target-sensitivity" in refused.err and "90% is 0.9" in refused.err


def test_a_study_file_takes_the_targets(tmp_path):
    (tmp_path / "study.toml").write_text("[screening]\ntarget_sensitivity = 0.9\nmax_referrals = 0.05\n")
    screening = read_study_file(tmp_path / "study.toml", None, Findings())[0].screening
    assert (screening.target_sensitivity, screening.max_referrals) == (0.9, 0.05)
