"""A model whose scores move on another cohort, at the threshold that was frozen on validation."""

import duckdb
import pytest

from dashboard.views import sentences
from dashboard.views.run_data import RunData
from pipeline.store.reader import Run, locate_run
from tests.drawing import write


def evaluated(folder, fundusgap, glaucoma, normal):
    """At home, normal scores run from 0.05 to 0.15 and glaucoma from 0.25 to 0.45, so the frozen threshold is 0.2.

    Away, each label's scores are multiplied by the given factor.
    """
    lines = ["image,cohort,model,label,score,split,trained_on"]
    for cohort, split, factors in (
        ("home", "validation", (1, 1)),
        ("home", "test", (1, 1)),
        ("away", "test", (normal, glaucoma)),
    ):
        for label, (low, high) in enumerate([(0.05, 0.15), (0.25, 0.45)]):
            scores = (factors[label] * (low + (high - low) * step / 39) for step in range(40))
            lines += [f"{split}{label}{n},{cohort},m,{label},{score},{split},home" for n, score in enumerate(scores)]
    outcome = fundusgap("evaluate", write(folder / "p.csv", *lines), "--out", folder / "out")
    return Run(locate_run(folder / "out")), outcome.out


def test_a_collapse_at_the_frozen_threshold_is_the_finding_though_the_auroc_holds(tmp_path, fundusgap):
    run, printed = evaluated(tmp_path, fundusgap, 0.5, 0.5)  # Ten of the forty still reach 0.2.
    assert run.table("gaps", metric=["auroc", "sensitivity"])["difference"].tolist() == [0, 0]
    gap = run.table("threshold_gaps", metric="sensitivity").iloc[0]
    assert (gap["rule"], gap["threshold"], gap["difference"]) == ("validation", pytest.approx(0.2), 0.75)
    headline, detail = sentences.finding(RunData(run), "classification")
    assert (
        headline
        == "The m classifier misses more glaucoma when tested on away: at the validation threshold of 0.2, its "
        "sensitivity by patient falls from 100.0% on home to 25.0% on away."
    )
    assert "AUROC goes from 1.000 on home to 1.000 on away" in detail and "25.0% on away" in printed


def test_without_a_fall_the_auroc_is_the_finding(tmp_path, fundusgap):
    run, printed = evaluated(tmp_path, fundusgap, 1, 1)
    assert (
        "threshold"
        not in " ".join(sentences.finding(RunData(run), "classification")) + printed.partition("Published")[0]
    )


def test_a_run_stored_without_these_gaps_still_shows_the_fall(tmp_path, fundusgap):
    run, _ = evaluated(tmp_path, fundusgap, 0.5, 0.5)
    run.close()
    with duckdb.connect(run.folder / "results.duckdb") as connection:
        connection.execute("DROP TABLE screening_gaps; ALTER TABLE screening_outcomes DROP mean_count")
    assert (
        "sensitivity by patient falls from 100.0% on home to 25.0%"
        in sentences.finding(RunData(Run(run.folder)), "classification")[0]
    )


def test_why_uses_the_frozen_threshold(tmp_path, fundusgap):
    run, _ = evaluated(tmp_path, fundusgap, 0.5, 0.5)
    row = run.table("explanations", measure="balanced_accuracy").iloc[0]
    assert (row["own"], row["other"]) == (1, (0.25 + 1) / 2)


def test_why_says_which_label_moved(tmp_path, fundusgap):
    finding = evaluated(tmp_path, fundusgap, 1, 2)[0].table("causes", cause="threshold")["finding"].item()
    assert "scores of glaucoma lie no higher or lower and those of normal 5" in finding and "both" not in finding
