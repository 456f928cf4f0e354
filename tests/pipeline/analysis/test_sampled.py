"""`evaluate` on archives of which only some patients are graded."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fundusgap
from pipeline.analysis.stored import StoredObservations
from pipeline.analysis.thresholds import metrics_at
from pipeline.stats.design import BY_ESTIMATED, BY_STATED, WEIGHTED
from pipeline.store.reader import Run
from pipeline.store.schema import TABLES

FIXTURES = Path(__file__).parents[1] / "stats" / "fixtures"
SURVEY = pd.read_csv(FIXTURES / "survey_values.csv").set_index(["unit", "metric"])
DESIGN = ["stratum", "sampling_probability"]


def survey_table():
    rows = pd.read_csv(FIXTURES / "survey_data.csv").astype({"label": "Int64"})
    return rows.assign(image=[f"{number}.jpg" for number in rows.index], cohort="clinic", model="m")


def archive(size=2000, seed=0):
    """One photograph a patient. The model finds about two cases in three."""
    random = np.random.default_rng(seed)
    label = (random.random(size) < 0.1).astype(int)
    score = expit(2.2 * label - 1.8 + random.normal(size=size))
    rows = {"image": [f"{number}.jpg" for number in range(size)], "label": label, "score": score}
    return pd.DataFrame(rows).astype({"label": "Int64"}).assign(cohort="clinic", model="m")


def graded_if(rows, graded):
    return rows.assign(label=rows["label"].where(graded))


def referred_and_a_tenth(rows, threshold=0.5):
    return (rows["score"] >= threshold) | ((rows["score"] < threshold).cumsum() % 10 == 0)


def sensitivity_by_hand(rows, weights):
    return weights[rows["label"].isin([1]) & (rows["score"] >= 0.5)].sum() / weights[rows["label"].isin([1])].sum()


@pytest.fixture
def evaluated(tmp_path):
    def evaluate(rows, **options):
        return fundusgap.evaluate(
            rows.drop(columns=["reader_a", "reader_b"], errors="ignore"), tmp_path / "out", **options
        )

    return evaluate


def screening(run, unit="patient"):
    return run.table("screening", unit=unit, ungradable="referred", model="m").set_index("metric")


def messages(run):
    return " ".join(run.table("warnings")["message"])


@pytest.fixture(scope="module")
def survey_run(tmp_path_factory):
    """With a second model, a second cohort, readers and goals, so that most tables have rows."""
    rows = survey_table()
    readings = rows.dropna(subset="label").melt(["image", "cohort"], ["reader_a", "reader_b"], "reader", "grade")
    readings["grade"] = readings["grade"].map({0: "nonglaucoma", 1: "definite glaucoma"})
    rows = pd.concat([rows.drop(columns=["reader_a", "reader_b"]), archive(200).assign(cohort="home")])
    rows["image"] = rows["image"].where(rows["cohort"] == "clinic", "home" + rows["image"])
    second = rows.assign(model="n", score=(rows["score"] + np.random.default_rng(0).random(len(rows)) / 2) / 1.5)
    table = pd.concat([rows, second]).assign(trained_on="home").astype({"patient": "Int64", "stratum": "Int64"})
    return fundusgap.evaluate(table, tmp_path_factory.mktemp("out"), readings=readings, min_sensitivity=0.8, margin=0.1)


def test_estimates_equal_those_of_rs_survey_package(survey_run):
    def values(table, **where):
        return survey_run.table(table, test_cohort="clinic", **where).set_index("metric")["value"]

    found = {}
    for unit in ("patient", "photograph"):
        rows = survey_run.table("screening", model="m", test_cohort="clinic", unit=unit, ungradable="referred")
        found |= {(unit, row.metric): row.value for row in rows.itertuples()}
        found[unit, "prevalence"] = rows["prevalence"].iloc[0]
    readers = {"test_cohort": "clinic", "reader": "reader_a", "metric": "sensitivity"}
    by_photograph = values("metrics", model="m").to_dict() | {
        "auroc_of_women": values("subgroups", model="m", attribute="sex", level="F")["auroc"],
        "reader_sensitivity": survey_run.table("reader_metrics", **readers)["value"].item(),
        "sensitivity_less_readers": survey_run.table("reader_comparisons", model="m", **readers)["difference"].item(),
        "cohen_kappa": survey_run.table("agreement", statistic="cohen_kappa")["value"].item(),
    }
    assert by_photograph["precision"] == pytest.approx(SURVEY.at[("photograph", "ppv"), "value"], abs=1e-8)
    found |= {("photograph", name): value for name, value in by_photograph.items()}
    assert [found[key] for key in SURVEY.index] == pytest.approx(SURVEY["value"].tolist(), abs=1e-8)


def test_standard_errors_equal_those_of_surveys_two_phase_design(survey_run):
    found = screening(survey_run).query("test_cohort == 'clinic'")["std_error"]
    expected = SURVEY.loc["patient", "std_error"].dropna()
    assert found[expected.index].tolist() == pytest.approx(expected.tolist(), rel=0.005)


def test_every_figure_of_a_sampled_cohort_says_that_it_is_weighted_and_no_other_does(survey_run):
    tables = set()
    for name, columns in TABLES.items():
        cohort = next((column for column in ("test_cohort", "other_cohort") if column in columns), None)
        if cohort and "method" in columns:
            rows = survey_run.table(name)
            rows = rows[~rows["method"].str.startswith("not estimable")]
            assert (rows["method"].str.count(BY_STATED) == (rows[cohort] == "clinic")).all(), name
            tables |= {name} if len(rows) else set()
    assert {"gaps", "comparisons", "verdicts", "fairness", "local_updates", "explanations", "reliability"} <= tables


def test_pages_rebuild_the_same_weights_from_a_stored_run(survey_run):
    sample = StoredObservations(Run(survey_run.folder)).samples("classification", "predictions", ["score"])
    stored = survey_run.table("metrics", model="m", test_cohort="clinic", metric="sensitivity").iloc[0]
    found = metrics_at(sample["m", "clinic"], 0.5)["sensitivity"]
    assert (found.value, found.ci_low, found.method) == (stored["value"], stored["ci_low"], stored["method"])


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("ungraded", ["with a probability", "without one", "absent"])
def test_stated_probabilities_give_the_same_estimate_however_the_table_lists_the_ungraded(evaluated, named, ungraded):
    rows = survey_table() if named else survey_table().drop(columns="stratum")
    if ungraded == "without one":
        rows["sampling_probability"] = rows["sampling_probability"].where(rows["label"].notna())
    run = evaluated(rows.dropna(subset="label") if ungraded == "absent" else rows)
    expected = SURVEY.loc["patient", "value"].drop("prevalence")
    assert screening(run)["value"][expected.index].tolist() == pytest.approx(expected.tolist(), abs=1e-8)
    assert run.table("sampling_strata")["n_patients"].sum() == 600


@pytest.mark.parametrize("undrawn", ["with a probability", "without one", "absent"])
def test_patients_who_are_graded_so_far_stand_for_their_stratum(evaluated, undrawn):
    rows = archive()
    stratum, drawn = rows["score"] >= 0.5, referred_and_a_tenth(rows)
    rows = rows.assign(stratum=stratum, sampling_probability=drawn.groupby(stratum).transform("mean"))
    graded = drawn & (np.random.default_rng(1).random(len(rows)) < np.where(stratum, 0.6, 0.4))
    expected = sensitivity_by_hand(graded_if(rows, graded), 1 / graded.groupby(stratum).transform("mean"))
    if undrawn != "with a probability":
        rows["sampling_probability"] = rows["sampling_probability"].where(drawn)
    run = evaluated(graded_if(rows, graded)[drawn | (undrawn != "absent")])
    assert screening(run).at["sensitivity", "value"] == pytest.approx(expected)
    assert f"interim: {graded.sum()} of the {drawn.sum()} drawn patients" in messages(run)


def test_an_ungradable_mark_is_not_a_grade(evaluated):
    rows = archive().assign(gradable=np.arange(2000) % 7 > 0)
    graded = referred_and_a_tenth(rows)
    rows["sampling_probability"] = graded.groupby(rows["score"] >= 0.5).transform("mean")
    found = evaluated(graded_if(rows, graded)).table("metrics", metric="sensitivity")["value"].item()
    assert found == pytest.approx(sensitivity_by_hand(graded_if(rows, graded), 1 / rows["sampling_probability"]))


def test_with_every_probability_one_nothing_changes(evaluated):
    rows = archive(300)
    plain = evaluated(rows).table("metrics")
    run = evaluated(rows.assign(sampling_probability=1, stratum=rows["score"] > 0.3))
    pd.testing.assert_frame_equal(run.table("metrics"), plain)
    assert run.table("sampling_strata").empty


def test_probabilities_are_estimated_where_the_referred_were_graded_more_often(evaluated):
    rows = archive()
    graded = referred_and_a_tenth(rows)
    run = evaluated(graded_if(rows, graded))
    weights = 1 / graded.groupby(rows["score"] >= 0.5).transform("mean")
    found = screening(run).loc["sensitivity"]
    assert found["value"] == pytest.approx(sensitivity_by_hand(graded_if(rows, graded), weights))
    assert BY_ESTIMATED in found["method"] and "nothing but the scores decided" in messages(run)
    assert run.table("sampling_strata")["scores"].tolist() == ["m under 0.5", "m from 0.5"]


def test_selection_is_found_at_a_score_of_another_model_that_is_no_threshold(evaluated):
    rows = archive()
    other = rows.assign(
        model="n", score=expit(2 * rows["label"].astype(int) - 2 + np.random.default_rng(2).normal(size=2000))
    )
    graded = referred_and_a_tenth(other, 0.35)
    run = evaluated(pd.concat([graded_if(rows, graded), graded_if(other, graded)]))
    weights = 1 / graded.groupby(other["score"] >= 0.35).transform("mean")
    expected = sensitivity_by_hand(graded_if(rows, graded), weights)
    assert screening(run).at["sensitivity", "value"] == pytest.approx(expected, abs=0.005)


def test_labels_that_are_missing_at_random_leave_the_figures_unweighted(evaluated):
    rows = graded_if(archive(600), archive(600)["score"].rank() % 3 > 0)
    run = evaluated(rows)
    assert "There is no label for 200 of the 600 photographs" in messages(run)
    found = run.table("metrics")
    pd.testing.assert_frame_equal(found, evaluated(rows.dropna(subset="label")).table("metrics"))


@pytest.mark.parametrize(("lowest_graded", "stated"), [(0.5, False), (0.3, False), (0.5, True)])
def test_a_range_of_scores_with_no_label_gives_only_the_positive_predictive_value(evaluated, lowest_graded, stated):
    rows = archive()
    graded = rows["score"] >= lowest_graded
    if stated:
        rows["sampling_probability"] = np.where(graded, 0.999, np.nan)
    run = evaluated(graded_if(rows, graded), min_sensitivity=0.8)
    assert screening(run)["value"].dropna().to_dict() == {
        "ppv": pytest.approx(rows["label"][rows["score"] >= 0.5].mean())
    }
    assert run.table("metrics").dropna(subset="value")["metric"].tolist() == ["precision"]
    assert run.table("verdicts")["value"].isna().all() and "met" not in set(run.table("verdicts")["verdict"])
    assert (
        f"no label for any of the {(~graded).sum():,} patients with these scores: m under {lowest_graded}"
        in messages(run)
    )


def test_eyes_that_were_chosen_by_their_scores_are_weighted_one_by_one(evaluated):
    rows = archive().assign(patient=np.arange(2000) // 2)
    graded = referred_and_a_tenth(rows)
    run = evaluated(graded_if(rows, graded))
    expected = sensitivity_by_hand(graded_if(rows, graded), 1 / graded.groupby(rows["score"] >= 0.5).transform("mean"))
    assert screening(run, "photograph").at["sensitivity", "value"] == pytest.approx(expected)
    assert screening(run)["value"].isna().all() and "grade both eyes" in messages(run)


def test_a_threshold_from_a_sampled_validation_set_is_weighted(evaluated):
    """Unweighted, the best cut lies under 0.6. The one case at 0.2 stands for ten, which moves it under that."""
    scores, labels = [0.1, 0.15, 0.2, 0.3, 0.35, 0.4, 0.6, 0.7, 0.8, 0.9], [0, 0, 1, 0, 0, 0, 1, 1, 1, 1]
    validation = archive(10).assign(score=scores, label=labels, split="validation", image=list("abcdefghij"))
    validation["sampling_probability"] = [0.1] * 3 + [1] * 7
    run = evaluated(pd.concat([validation, archive(50).assign(split="test")]).assign(trained_on="clinic"))
    chosen = run.table("thresholds", rule="validation").iloc[0]
    assert chosen["threshold"] == pytest.approx(0.175) and WEIGHTED in chosen["method"]


def test_a_table_with_no_label_is_a_run_to_sample_from(evaluated):
    run = evaluated(graded_if(archive(50), np.zeros(50, bool)))
    assert run.table("metrics").empty and len(run.table("predictions")) == 50
    assert "fundusgap sample" in messages(run)
