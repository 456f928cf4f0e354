import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fundusgap as api
from pipeline.store.reader import Run, locate_run
from tests.drawing import write

HEADING = "image,cohort,model,label,score"
# Of the nine pairs, one is ranked wrongly and one is tied.
WORKED = [f"{n}.jpg,a,m,{int(n < 3)},{score}" for n, score in enumerate([0.9, 0.6, 0.4, 0.5, 0.4, 0.1])]


@pytest.fixture
def evaluated(tmp_path, fundusgap):
    def run(lines, readings=(), *options):
        if readings:
            options = ("--readings", write(tmp_path / "r.csv", "image,reader,grade", *readings), *options)
        outcome = fundusgap("evaluate", write(tmp_path / "p.csv", *lines), "--out", tmp_path / "out", *options)
        assert outcome.status == 0, outcome.err
        return Run(locate_run(tmp_path / "out"))

    return run


def values(run, table="metrics", **where):
    return run.table(table, **where).set_index("metric")["value"].to_dict()


def warnings(run):
    return "\n".join(run.table("warnings")["message"])


def simulated(cohorts="ab", models="ab"):
    """Each model is named after its own cohort, where it is better. Every fourth patient is validation."""
    random = np.random.default_rng(0)
    return [f"{HEADING},patient,trained_on,split,age"] + [
        f"{n}.jpg,{cohort},{model},{label},{1 / (1 + np.exp(-logit))},{n // 2},{model},"
        f"{'test' if n // 2 % 4 else 'validation'},{40 + n // 2}"
        for cohort in cohorts
        for model in models
        for n in range(160)
        for label in [n // 8 % 2]
        for logit in [(2 * label - 1) * (1.5 if cohort == model else 0.3) + random.normal()]
    ]


def test_a_worked_example(evaluated):
    found = values(evaluated([HEADING, *WORKED]))
    expected = {"auroc": 7.5 / 9, "accuracy": 4 / 6, "sensitivity": 2 / 3, "specificity": 2 / 3, "brier": 0.95 / 6}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_scores_on_another_scale_rank_but_give_no_probabilities(evaluated):
    run = evaluated([HEADING, *(f"{line}e2" for line in WORKED)])
    metrics = run.table("metrics").set_index("metric")
    assert metrics.at["auroc", "value"] == pytest.approx(7.5 / 9)
    for name in ("accuracy", "brier", "calibration_slope"):
        assert np.isnan(metrics.at[name, "value"]) and "not probabilities" in metrics.at[name, "method"]


def test_one_class_is_null_with_its_reason(evaluated):
    row = evaluated([HEADING, *WORKED[:3]]).table("metrics", metric="auroc").iloc[0]
    assert np.isnan(row["value"]) and row["method"] == "not estimable: the photographs all have one label"


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("0.jpg,a,m,1,0.9", "row 8: a duplicate: m already scored 0.jpg in row 2"),
        ("9.jpg,a,m,1,", "row 8: score is missing"),
        ("0.jpg,a,n,0,0.9", "row 8: conflicting labels: 0.jpg has 'normal', but 'glaucoma' in row 2"),
        ("0.jpg,a,n,1,0.9", "scored on different photographs: n lacks 5 of the 6 in a"),
    ],
)
def test_bad_predictions_get_a_message_and_no_run(tmp_path, fundusgap, extra, message):
    outcome = fundusgap("evaluate", write(tmp_path / "p.csv", HEADING, *WORKED, extra), "--out", tmp_path / "out")
    assert outcome.status == 2 and message in outcome.err
    assert not (tmp_path / "out").exists()


def test_gaps_comparisons_and_subgroups_follow_from_the_rows(evaluated):
    lines = simulated()
    run, rows = evaluated(lines), [line.split(",") for line in lines[1:]]

    def area(model, cohort, ages=range(200)):
        own = [row for row in rows if (row[2], row[1], row[7]) == (model, cohort, "test") and int(row[8]) in ages]
        return roc_auc_score([int(row[3]) for row in own], [float(row[4]) for row in own])

    gaps = run.table("gaps", metric="auroc")
    assert gaps["difference"].tolist() == pytest.approx(
        [area("a", "a") - area("a", "b"), area("b", "b") - area("b", "a")]
    )
    assert gaps["p_holm"].min() == pytest.approx(2 * gaps["p_value"].min(), abs=0)
    paired = run.table("comparisons", metric="auroc", test_cohort="b").iloc[0]
    assert (paired["model_a"], paired["difference"]) == ("a", pytest.approx(area("a", "b") - area("b", "b")))
    assert paired["ci_high"] < 0 and "(tests: 2)" in paired["family"]
    band = values(run, "subgroups", model="a", test_cohort="b", attribute="age", level="40 to 59")
    assert band["auroc"] == pytest.approx(area("a", "b", range(40, 60)))
    assert run.table("metrics", metric="auroc")[["n_images", "n_patients"]].drop_duplicates().to_numpy().tolist() == [
        [120, 60]
    ]


def test_the_order_of_rows_changes_nothing(evaluated):
    heading, *rows = simulated()
    tables = [evaluated([heading, *order]).table("metrics") for order in (rows, rows[::-1])]
    first, second = (table.sort_values(["model", "test_cohort", "metric"], ignore_index=True) for table in tables)
    assert first.equals(second)


def test_the_frozen_threshold_comes_from_the_models_own_validation_rows_alone(evaluated):
    validation = [f"v{n}.jpg,a,m,{n // 2},{score},validation,a" for n, score in enumerate([0.1, 0.2, 0.3, 0.8])]
    elsewhere = [f"v{n}.jpg,b,m,{n // 2},{score},validation,a" for n, score in enumerate([0.5, 0.6, 0.9, 0.9])]
    run = evaluated(
        [
            f"{HEADING},split,trained_on",
            *validation,
            *elsewhere,
            "t.jpg,b,m,1,0.5,test,a",
            *(f"{line},test,a" for line in WORKED),
        ]
    )
    assert run.table("thresholds")["threshold"].tolist() == [0.5, 0.25]
    frozen = values(run, "threshold_metrics", rule="validation", test_cohort="a")
    assert (frozen["sensitivity"], frozen["specificity"]) == pytest.approx((1, 1 / 3))


def test_a_score_on_the_threshold_calls_glaucoma(evaluated):
    assert values(evaluated([HEADING, *WORKED]), "threshold_metrics")["specificity"] == pytest.approx(2 / 3)


def test_a_test_patients_validation_photograph_has_no_say_in_the_threshold(evaluated):
    validation = [f"v{n}.jpg,a,m,{n // 2},{score},validation,v{n}" for n, score in enumerate([0.1, 0.2, 0.6, 0.8])]
    tested = (f"{line},test,t{n}" for n, line in enumerate(WORKED))
    run = evaluated([f"{HEADING},split,patient", *validation, "other_eye.jpg,a,m,1,0.3,validation,t0", *tested])
    assert run.table("thresholds", rule="validation")["threshold"].item() == pytest.approx(0.4)


def test_paired_differences_are_those_of_the_models_metrics_and_subgroups_count_patients(evaluated):
    run = evaluated(simulated())
    a, b = (values(run, model=model, test_cohort="a") for model in "ab")
    paired = run.table("comparisons", test_cohort="a").set_index("metric")["difference"].to_dict()
    assert paired == pytest.approx({name: a[name] - b[name] for name in paired}) and "brier" in paired
    assert run.table("subgroups").eval("level_images == 2 * level_patients").all()


def test_a_gap_between_cohorts_that_share_patients_has_an_interval(evaluated):
    heading, *rows = simulated()
    gaps = evaluated([f"{heading},source", *(f"{row},one hospital" for row in rows)]).table("gaps", metric="auroc")
    assert gaps["p_value"].notna().all() and len(gaps) == 2


def test_without_validation_rows_no_threshold_is_chosen(evaluated):
    assert set(evaluated([HEADING, *WORKED]).table("threshold_metrics")["rule"]) == {"protocol"}


def test_a_patient_in_training_and_test_is_reported(evaluated):
    lines = [f"{line},p{number % 5},{'train' if number == 5 else 'test'}" for number, line in enumerate(WORKED)]
    assert "1 patient seen in training" in warnings(evaluated([f"{HEADING},patient,split", *lines]))


def graded(**readers):
    words = {
        "D": "definite glaucoma",
        "P": "probable glaucoma",
        "n": "nonglaucoma",
        "?": "nongradable",
        "!": "anomalous",
    }
    return [f"{n}.jpg,{reader},{words[mark]}" for reader, marks in readers.items() for n, mark in enumerate(marks)]


def test_the_model_is_scored_on_exactly_what_the_reader_graded(evaluated):
    run = evaluated([HEADING, *WORKED], graded(A="DP?!nP", B="DnnnnP"))
    own = run.table("reader_metrics", reader="A").set_index("metric")
    assert own.loc[["sensitivity", "specificity", "accuracy"], "value"].tolist() == [1, 0.5, 0.75]
    assert own.loc["accuracy", ["n_images", "n_nongradable", "n_anomalous"]].tolist() == [4, 1, 1]
    matched = values(run, "reader_matched_metrics", reader="A")
    assert (matched["accuracy"], matched["auroc"], matched["sensitivity_at_reader_specificity"]) == (1, 1, 1)
    assert run.table("reader_comparisons", reader="A", metric="specificity")["difference"].item() == 0.5
    majority = run.table("reader_metrics", reader="majority", metric="accuracy").iloc[0]
    assert (majority["value"], majority["n_ties"]) == (pytest.approx(3 / 5), 1)


def test_readers_who_made_the_labels_are_also_scored_against_each_other(evaluated):
    run = evaluated([HEADING, *WORKED], graded(A="DDnPnn", B="DDDnnn", C="DnDnnP"), "--labels-from-readers", "a")
    rows = run.table("reader_metrics", metric="accuracy").set_index(["reader", "reference"])
    assert "majority" not in rows.index.get_level_values("reader")
    assert rows.loc["A", "label"][["value", "flattered"]].tolist() == [pytest.approx(4 / 6), True]
    # B and C tie on the second and the last; of the other four, A agrees on the first and the fifth.
    assert rows.loc["A", "other readers"][["value", "n_images", "n_ties"]].tolist() == [0.5, 4, 2]
    assert values(run, "reader_matched_metrics", reader="A", reference="other readers")["accuracy"] == 0.5
    assert "flattered" in warnings(run)


@pytest.mark.parametrize(
    ("heading", "marks", "message"),
    [("Set", ["Train", "Test"], "set marks training rows"), ("split", ["", "test"], "row 2: split is empty")],
)
def test_training_rows_are_never_taken_for_test(tmp_path, fundusgap, heading, marks, message):
    rows = (f"{line},{marks[number % 2]}" for number, line in enumerate(WORKED))
    outcome = fundusgap("evaluate", write(tmp_path / "p.csv", f"{HEADING},{heading}", *rows), "--out", tmp_path / "out")
    assert outcome.status == 2 and message in outcome.err


def test_letter_case_makes_no_second_cohort_model_or_reader(evaluated):
    lines = [f"{line},A" for line in (WORKED[0].replace(",a,m,", ",A,M,"), *WORKED[1:])]
    run = evaluated([f"{HEADING},trained_on", *lines], [*graded(**{"Dr é": "DDDnn"}), "5.jpg,dr\xa0e\u0301,normal"])
    assert run.table("metrics", metric="auroc")[["model", "test_cohort", "n_images"]].to_numpy().tolist() == [
        ["m", "a", 6]
    ]
    assert run.table("reader_metrics", metric="accuracy")["n_images"].tolist() == [6]
    assert list(run.table("models")["trained_on"][0]) == ["a"]


def test_what_makes_a_figure_doubtful_is_said(evaluated):
    rows = [f"{line},test,p{number // 2},camera {number % 2}" for number, line in enumerate(WORKED)]
    rows += [f"v{label}.jpg,a,m,{label},{label},validation,v{label}," for label in (0, 1)]
    run = evaluated([f"{HEADING},split,patient,source", *rows], graded(A="DDnnnn"), "--labels-from-readers", "a")
    for text in ("Taken for different patients: 3 ids", "2 scores of exactly 0 or 1", "adapted", "on 1 of 6 test"):
        assert text in warnings(run)


def test_ties_and_ungradable_photographs_are_counted_in_a_warning(evaluated):
    said = warnings(evaluated([HEADING, *WORKED], graded(A="DDnPn?", B="DDDnnn")))
    assert "Tied votes leave some of the 6 test photographs of a out" in said and "2 for majority" in said
    assert "anomalous grades leave" in said and "1 for A." in said


def test_a_users_own_headings_and_values(evaluated):
    words = [line.replace(",m,1,", ",m,GON+,").replace(",m,0,", ",m,GON-,") for line in WORKED]
    lines = ["File,Site,model,Dx,P(glaucoma),Part,Name", *(f"{line},holdout,Some One" for line in words)]
    columns = ("image=File", "cohort=Site", "label=Dx", "score=P(glaucoma)", "split=Part")
    options = [f"--column={each}" for each in columns] + ["--ignore-column=Name"]
    options += [f"--value={each}" for each in ("glaucoma=GON+", "label.normal=GON-", "split.test=holdout")]
    run = evaluated(lines, (), *options)
    assert values(run)["auroc"] == pytest.approx(7.5 / 9) and run.table("attributes").empty


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--column=patient=MRN", "no table has a column 'MRN'"),
        ("--column=colour=x", "'colour' cannot be given"),
        ("--value=sick=1", "sick=1 cannot be used"),
        ("--value=glaucoma", "glaucoma cannot be used"),
    ],
)
def test_a_mistaken_heading_or_value_is_refused(tmp_path, fundusgap, option, message):
    outcome = fundusgap("evaluate", write(tmp_path / "p.csv", HEADING, *WORKED), "--out", tmp_path / "out", option)
    assert outcome.status == 2 and message in outcome.err


def test_ids_as_decimals_still_show_a_leak(evaluated):
    lines = [f"{line},{n},test" for n, line in enumerate(WORKED)] + ["t.jpg,a,m,1,0.5,3.0,train"]
    assert "1 patient seen in training" in warnings(evaluated([f"{HEADING},patient,split", *lines]))


def test_the_same_record_numbers_in_two_cohorts_are_warned_of(evaluated):
    lines = [f"{line.replace(',a,', f',{name},')},77{n}05" for name in "ab" for n, line in enumerate(WORKED)]
    assert "a and b have 6 patient ids in common" in warnings(evaluated([f"{HEADING},patient", *lines]))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_huge_scores_give_what_their_ranks_give(evaluated):
    heading, *rows = (line.split(",") for line in simulated(models="a"))
    lines = [",".join([*row[:4], str((2 * float(row[4]) - 1) * 1.7e308), *row[5:]]) for row in rows]
    huge, usual = evaluated([",".join(heading), *lines]), evaluated(simulated(models="a"))
    for table, where in (("metrics", {"metric": "auroc"}), ("threshold_metrics", {"rule": "validation"})):
        assert huge.table(table, **where)["value"].tolist() == usual.table(table, **where)["value"].tolist()


def test_many_models_are_each_compared_with_the_first(evaluated):
    run = evaluated([HEADING, *(line.replace(",m,", f",m{number},") for number in range(31) for line in WORKED)])
    assert run.table("comparisons", metric="auroc")["model_a"].tolist() == ["m0"] * 30
    assert "compared with the first alone, m0" in warnings(run)


def test_models_past_the_limit_are_refused(tmp_path, fundusgap):
    table = write(tmp_path / "p.csv", HEADING, *(f"a,c,m{number},1,0.5" for number in range(1001)))
    assert "1,001 models, and the limit is 1,000" in fundusgap("evaluate", table, "--out", tmp_path / "out").err


def test_a_pipe_in_a_windows_code_page_gets_every_sign(tmp_path):
    table = write(tmp_path / "p.csv", HEADING, *(line.replace(",a,", ",北京 −1,") for line in WORKED))
    command = [sys.executable, "-m", "fundusgap", "evaluate", table, "--out", tmp_path / "out"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).decode("cp1252")
    assert "\\u5317\\u4eac -1" in printed and "0.833" in printed


def test_a_value_that_the_user_explains_is_not_missing(evaluated):
    run = evaluated([HEADING, *(line.replace(",m,0,", ",m,-,") for line in WORKED)], (), "--value=normal=-")
    assert values(run)["auroc"] == pytest.approx(7.5 / 9)


def test_a_single_precision_score_on_the_threshold_calls_glaucoma(tmp_path):
    table = pd.DataFrame({"image": ["a", "b"], "cohort": "c", "model": "m", "label": [1, 0]})
    run = api.evaluate(table.assign(score=np.float32([0.7, 0.1])), tmp_path, threshold=0.7, quiet=True)
    assert values(run, "threshold_metrics", rule="stated")["sensitivity"] == 1
