import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, norm

import fundusgap as api
from dashboard.views.classification.readers import reader_finding
from dashboard.views.run_data import RunData
from dashboard.views.screening.sentences import answer
from dashboard.views.screening_data import Selection, screening_of
from pipeline.config.screening import ScreeningSettings
from pipeline.config.study_file import read_study_file
from pipeline.core.problems import Findings
from pipeline.core.screening_terms import Handling, Unit
from pipeline.study.describing import describe_study
from tests.drawing import checked, cohort, write
from tests.screened import COUNTED, worked_table

FIXTURES = Path(__file__).parents[1] / "stats/fixtures"
PRIMARY = {"unit": "patient", "ungradable": "referred"}


@pytest.fixture
def evaluated(tmp_path):
    return lambda table, **options: api.evaluate(table, tmp_path / "out", quiet=True, **options)


@pytest.fixture(scope="module")
def worked(tmp_path_factory):
    options = {"threshold": 0.4, "prevalence": 0.05, "min_sensitivity": 0.4, "min_specificity": 0.9}
    return api.evaluate(worked_table(), tmp_path_factory.mktemp("worked"), bands={"age": [40, 60]}, **options)


def by(column, rows, values="value"):
    return rows.set_index(column)[values].to_dict()


def closed_forms(found, missed, false, cleared, prevalence):
    sensitivity, specificity = found / (found + missed), cleared / (cleared + false)
    right, wrong = prevalence * sensitivity, (1 - prevalence) * (1 - specificity)
    rates = {"sensitivity": sensitivity, "specificity": specificity, "referred": right + wrong}
    npv = (1 - prevalence) * specificity / (1 - right - wrong)
    return rates | {"ppv": right / (right + wrong), "npv": npv, "net_benefit": right - wrong * 0.4 / 0.6}


@pytest.mark.parametrize(("unit", "ungradable"), COUNTED)
def test_each_figure_is_its_closed_form(worked, unit, ungradable):
    counts, where = COUNTED[unit, ungradable], {"unit": unit, "ungradable": ungradable}
    rows, outcomes = worked.table("screening", **where), worked.table("screening_outcomes", **where)
    assert len(rows) == 6 and by("metric", rows) == pytest.approx(closed_forms(*counts, 0.05), abs=1e-12)
    assert tuple(outcomes["count"]) == counts and outcomes["value"].sum() == pytest.approx(1)
    assert by("outcome", outcomes)["false_negative"] == pytest.approx(0.05 * counts[1] / sum(counts[:2]))
    assert set(zip(rows["threshold"], rows["threshold_rule"], rows["prevalence"], strict=True)) == {
        (0.4, "stated", 0.05)
    }


def test_without_a_prevalence_it_is_the_samples_and_the_command_says_so(tmp_path, fundusgap):
    worked_table().to_csv(tmp_path / "p.csv", index=False)
    said = fundusgap("evaluate", tmp_path / "p.csv", "--out", tmp_path / "out", "--threshold", 0.4).out
    assert "case-control sample’s prevalence is not a clinic’s" in " ".join(said.split())
    for (unit, ungradable), counts in COUNTED.items():
        rows, own = api.load(tmp_path / "out").table("screening", unit=unit, ungradable=ungradable), sum(counts[:2])
        assert by("metric", rows) == pytest.approx(closed_forms(*counts, own / sum(counts)), abs=1e-12)
        assert set(rows["prevalence"]) == {own / sum(counts)} and not rows["prevalence_stated"].any()


@pytest.mark.parametrize("prevalence", [None, 0.03])
def test_net_benefit_is_that_of_dcurves(evaluated, prevalence):
    table = pd.read_csv(FIXTURES / "dcurves_data.csv").assign(image=lambda rows: rows.index, cohort="c", model="m")
    run, theirs = evaluated(table, threshold=0.4, prevalence=prevalence), pd.read_csv(FIXTURES / "dcurves_values.csv")
    theirs = theirs[theirs["prevalence"].fillna(0) == (prevalence or 0)].set_index(["unit", "model", "threshold"])
    stored = run.table("screening", metric="net_benefit", ungradable="referred")
    assert by("unit", stored) == pytest.approx(theirs["net_benefit"][:, "score", 0.4].to_dict(), abs=1e-9)
    names = {"fixed": "the model at its threshold", "score": "its score taken as the risk"}
    screening = screening_of(run._data)
    curve = screening.decision_curve(screening.as_stated("m", "c")).set_index(["strategy", "threshold_probability"])
    for (model, threshold), expected in theirs["net_benefit"]["patient"].items():
        if threshold <= 0.5:
            assert curve["value"][names.get(model, f"refer {model}"), threshold] == pytest.approx(expected, abs=1e-9)


def test_the_other_tables_stay_at_their_own_thresholds_and_on_scored_photographs(worked):
    rows = worked.table("metrics").set_index("metric")
    assert (rows.at["specificity", "value"], rows.at["auroc", "n_images"]) == (42 / 46, 62)
    assert "refused 2 test photographs" in " ".join(worked.warnings)


def test_the_threshold_is_the_stated_one_else_the_frozen_one_else_the_default(evaluated):
    test = worked_table().query("score != 'ungradable'")
    validation = test[:2].assign(image=["v1", "v2"], patient=["v1", "v2"], label=[1, 0], score=[0.3, 0.2])
    frozen = pd.concat([test.assign(split="test"), validation.assign(split="validation")])
    bare = test.assign(split="test")
    models = [frozen.assign(model="a"), frozen.assign(model="b"), bare.assign(model="c")]
    run = evaluated(pd.concat([*models, bare.assign(model="d", score=test["score"] * 9)]), threshold={"A": 0.7})
    rows = run.table("screening", metric="sensitivity", **PRIMARY)
    assert by("model", rows[:3], "threshold") == {"a": 0.7, "b": 0.25, "c": 0.5}
    assert rows["threshold_rule"][:3].tolist() == ["stated", "validation", "protocol"]
    assert by("model", rows[:3]) == {"a": 0.6, "b": 0.7, "c": 0.6}
    assert np.isnan(rows["value"][3]) and "state one with --threshold" in rows["method"][3]


def test_ungradable_photographs_are_counted_by_label_and_by_the_users_bands(worked):
    rows = worked.table("ungradable_rates", unit="patient").fillna({"level": "all"})
    counts = {row.level: (row.count, row.total) for row in rows.itertuples()}
    bands = {"under 40": (0, 5), "40 to under 60": (2, 10), "60 and over": (2, 17)}
    assert counts == {"all": (4, 32), "glaucoma": (2, 12), "normal": (2, 20)} | bands
    assert worked.table("ungradable_rates", unit="photograph", attribute=None)["count"].item() == 6


def test_a_verdict_on_each_minimum(worked):
    rows = worked.table("verdicts", **PRIMARY).set_index("metric")
    assert rows["verdict"].to_dict() == {"sensitivity": "met", "specificity": "not met"}
    assert rows.at["sensitivity", "ci_low"] == pytest.approx(binomtest(9, 12).proportion_ci(method="wilson").low)
    unclear = worked.table("verdicts", unit="patient", ungradable="left out", metric="sensitivity").iloc[0]
    cases = ((norm.ppf(0.975) * np.sqrt(0.24) + norm.ppf(0.8) * np.sqrt(35 / 144)) / (7 / 12 - 0.4)) ** 2
    assert (unclear["verdict"], unclear["patients_needed"]) == ("too few patients to tell", np.ceil(cases * 32 / 12))


def plain(size, wrong, **columns):
    """One photograph a patient, the even ones with glaucoma. The calls on those in `wrong` are wrong."""
    numbers = np.arange(size)
    labels = numbers % 2 == 0
    table = pd.DataFrame({"image": numbers, "patient": numbers, "label": labels, "cohort": "clinic", "model": "m"})
    return table.assign(score=np.where(labels ^ np.isin(numbers, wrong), 0.9, 0.1), **columns)


def test_non_inferiority_to_a_reader_a_model_and_the_own_cohort(evaluated):
    ours, home = plain(400, range(0, 80, 2)), plain(400, range(1, 120, 2), cohort="home")
    other = plain(400, range(0, 76, 2), model="other")
    # The reader grades half of the photographs, misses nothing, and cannot grade ten normal ones.
    grades = np.where(ours["label"], "glaucoma", np.where(ours["image"] < 20, "nongradable", "normal"))
    readings = ours[["image", "cohort"]].assign(reader="Dr A", grade=grades)[:200]
    run = evaluated(pd.concat([ours, home, other]).assign(trained_on="home"), readings=readings, margin=0.05)
    rows = run.table("verdicts", model="m", test_cohort="clinic", **PRIMARY)
    found = {(row.comparator, row.metric): (round(row.value, 9), row.verdict) for row in rows.itertuples()}
    assert found == {
        ("Dr A", "sensitivity"): (-0.4, "not met"),
        ("Dr A", "specificity"): (0.1, "met"),
        ("other", "sensitivity"): (-0.01, "met"),
        ("other", "specificity"): (0, "met"),
        ("home", "sensitivity"): (-0.2, "not met"),
        ("home", "specificity"): (0.3, "met"),
    }
    left_out = run.table("verdicts", model="m", goal="reader", unit="patient", ungradable="left out")
    assert by("metric", left_out) == pytest.approx({"sensitivity": -0.4, "specificity": 0})
    named = evaluated(pd.concat([ours, other]), readings=readings, margin=0.05, against="dr a")
    assert set(named.table("verdicts")["comparator"]) == {"Dr A"}


def test_a_reader_who_helped_make_the_labels_is_judged_against_the_others(evaluated):
    table = plain(40, [])
    right, wrong = (np.where(table["label"] ^ (table["image"] < n), "glaucoma", "normal") for n in (0, 10))
    grades = {"A": right, "B": right, "C": wrong}
    readings = pd.concat(table[["image"]].assign(reader=name, grade=own) for name, own in grades.items())
    rows = evaluated(table, readings=readings, labels_from_readers="clinic", margin=0.1).table("verdicts", **PRIMARY)
    assert by("comparator", rows, "n_patients") == {"A": 30, "B": 30, "C": 40}


def test_an_idle_margin_is_reported(evaluated):
    assert "The margin is not used" in " ".join(evaluated(plain(40, []), margin=0.2).warnings)


def test_fairness_finds_the_subgroup_that_is_missed_and_adjusts_for_the_others(evaluated):
    site = np.where(np.arange(300) < 60, "van", np.where(np.arange(300) < 140, "shop", "ward"))
    rows = evaluated(plain(300, [*range(0, 30, 2), 299], site=site)).table("fairness", **PRIMARY)
    assert set(rows["reference_level"]) == {"ward"} and rows["family"][0].endswith("(tests: 4)")
    (clear,) = rows[rows["p_holm"] < 0.05].itertuples()
    assert (clear.level, clear.metric, clear.difference, clear.n_patients) == ("van", "sensitivity", -0.5, 30)
    assert clear.p_holm == pytest.approx(4 * clear.p_value)


def test_eyes_are_compared_by_photograph_alone(worked):
    assert set(worked.table("fairness", attribute=["eye", "gradable"])["unit"]) == {"photograph"}
    assert worked.table("fairness", attribute="gradable").empty


def test_models_that_refuse_different_photographs_are_compared_on_those_that_both_scored(evaluated):
    first, second = plain(40, [0, 2]), plain(40, [], model="n").astype({"score": object})
    second.loc[[0, 1], "score"] = ["Ungradable", "not gradable"]
    readings = first[["image"]].assign(reader="A", grade="glaucoma")
    run = evaluated(pd.concat([first, second]), readings=readings)
    (row,) = run.table("comparisons", metric="sensitivity").itertuples()
    assert row.difference == pytest.approx(-1 / 19) and row.method.endswith("38 photographs that both scored")
    paired = run.table("reader_comparisons", metric="sensitivity")
    assert by("model", paired, "difference") == pytest.approx({"m": -1 / 19, "n": 0})


def test_a_gradable_column_in_the_users_own_words_and_one_that_differs_by_model(evaluated):
    def marked(run):
        return by("model", run.table("ungradable_rates", unit="photograph", attribute=None), "count")

    table = plain(20, [], gradable=["poor"] * 3 + [""] + ["good"] * 16)
    with pytest.raises(api.InputError, match="gradable is 'poor'"):
        evaluated(table)
    assert marked(evaluated(table.drop(columns="gradable").assign(Ungradable=table.index < 4))) == {"m": 4}
    own = table.rename(columns={"gradable": "Quality"}).assign(score=[None, *table["score"][1:]])
    words = {"gradable.false": "poor", "gradable.true": "good"}
    assert marked(evaluated(own, column={"gradable": "Quality"}, value=words)) == {"m": 3}
    both = pd.concat([table.assign(gradable=table.index > 4), table.assign(model="n", gradable=table.index > 1)])
    assert marked(evaluated(both)) == {"m": 5, "n": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--prevalence 3", "--prevalence: 3 is out of range. Give a share above 0 and below 1: 3% is 0.03"),
        ("--prevalence 0", "0 is out of range"),
        ("--prevalence nan", "'nan' is not a number"),
        ("--margin -0.05", "--margin: -0.05 is out of range"),
        ("--min-sensitivity 85", "85% is 0.85"),
        ("--threshold 40", "--threshold: 40 is outside the range of the scores of m, 0 to 1"),
        ("--threshold 40%", "'40%' is not a number"),
        ("--threshold 0.4 --threshold 0.5", "it is given twice"),
        ("--threshold vendor=0.4", "there is no classifier 'vendor'. Name one of: m"),
        ("--margin 0.1 --against Nobody", "there is no reader or model 'Nobody'. Name one of: own cohort, model:m"),
        ("--against m", "non-inferiority needs a margin"),
        ("--bands weight=60", "there is no attribute 'weight'. Name one of: gradable, age"),
        ("--bands gradable=1", "gradable holds 'False', 'True'"),
        ("--bands age=60,40", "those of age do not rise"),
        ("--bands 40,60", "Write it as in age=40,60,80"),
    ],
)
def test_a_bad_setting_gets_its_cure_and_no_run(tmp_path, fundusgap, options, message):
    worked_table().to_csv(tmp_path / "p.csv", index=False)
    outcome = fundusgap("evaluate", tmp_path / "p.csv", "--out", tmp_path / "out", *options.split())
    assert outcome.status == 2 and message in outcome.err and not (tmp_path / "out/latest").exists()


def test_a_study_files_section_is_checked_and_gives_way_to_flags(tmp_path):
    lines = ["[cohorts.a]", "classification = 'a.csv'", "[screening]", "against = 'Dr A'", "thresholds.a = 0.3"]
    findings = Findings()
    stated = read_study_file(write(tmp_path / "s.toml", *lines, "prevalence = 3", "marign = 1"), None, findings)[0]
    errors = "\n".join(map(str, findings.errors))
    assert "screening.prevalence: 3 is out of range" in errors and "screening.marign is not a known key" in errors
    merged = stated.screening.overridden_by(ScreeningSettings(threshold=0.6, prevalence=0.1))
    assert (merged.threshold_of("a"), merged.prevalence, merged.against) == (0.6, 0.1, ["Dr A"])


def test_a_manifest_marks_ungradable_photographs(tmp_path):
    cohort(tmp_path / "a", gradable=lambda patient: {0: "FALSE", 1: "no", 2: ""}.get(patient, "true"))
    study, errors, _ = checked(tmp_path, "[cohorts.a]", "classification = 'a/manifest.csv'")
    marks = [row["gradable"] for row in describe_study(study)["images"]]
    assert not errors and [marks.count(each) for each in (False, None, True)] == [4, 2, 34]


def test_run_refuses_an_unknown_reader_before_it_trains(tmp_path, fundusgap):
    cohort(tmp_path / "a")
    lines = ["[cohorts.a]", "classification = 'a/manifest.csv'", "[screening]", "margin = 0.1", "against = 'Dr B'"]
    outcome = fundusgap("run", write(tmp_path / "s.toml", *lines), "--out", tmp_path / "out")
    assert outcome.status == 2 and "s.toml, screening.against: there is no reader or model 'Dr B'" in outcome.err


def test_plan_is_near_the_textbook_formula(fundusgap):
    options = ["--sensitivity", 0.85, "--specificity", 0.9, "--prevalence", 0.05, "--width", 0.1]
    found = json.loads(fundusgap("plan", *options, "--json").out)
    cases = norm.ppf(0.975) ** 2 * 0.85 * 0.15 / 0.05**2
    assert (found["glaucoma_patients"], found["patients"]) == pytest.approx((cases, cases / 0.05), rel=0.02)
    assert f"Enrol {found['patients']:,} patients" in fundusgap("plan", *options).out


def test_plan_refers_the_ungradable_as_the_primary_analysis_does(fundusgap):
    goals = {"prevalence": 0.1, "min_sensitivity": 0.8, "min_specificity": 0.75}
    referring = api.plan(sensitivity=0.9, specificity=0.9, ungradable=0.1, **goals)
    assert referring.patients == api.plan(sensitivity=0.91, specificity=0.81, **goals).patients
    options = "--sensitivity 0.9 --specificity 0.9 --prevalence 0.1 --min-specificity 0.85 --ungradable 0.1"
    outcome = fundusgap("plan", *options.split())
    assert outcome.status == 2 and "no study of any size can show specificity above 0.85 when 0.81" in outcome.err


def test_plan_allows_for_two_eyes():
    def patients(**options):
        return api.plan(sensitivity=0.85, specificity=0.9, prevalence=0.05, width=0.1, **options).patients

    assert patients(eyes=2, bilateral=1, correlation=0.6) == pytest.approx(patients() * 1.6 / 2, abs=2)
    assert patients(eyes=2, bilateral=0) == patients()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "it has no aim"),
        ("--width 10", "--width: 10 is out of range"),
        ("--width 0.1 --eyes 3", "Give 1 or 2"),
        ("--width 0.1 --ungradable 1", "--ungradable: 1 is out of range"),
        ("--min-sensitivity 0.9", "Give a goal below --sensitivity"),
        ("--width 0.00001", "that takes over 100,000,000 patients"),
    ],
)
def test_plan_refuses_what_cannot_be_planned(fundusgap, options, message):
    outcome = fundusgap("plan", "--sensitivity", 0.85, "--specificity", 0.9, "--prevalence", 0.05, *options.split())
    assert outcome.status == 2 and message in outcome.err


@pytest.mark.usefixtures("tiny")
def test_score_takes_the_flags_and_keeps_what_the_earlier_run_stated(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parents[2] / "fundusgap/released.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "released")
    photographs = pd.read_csv("b/manifest.csv")[:8].assign(image=lambda rows: "b/" + rows["image"])
    api.score("out", photographs.assign(gradable=[False] * 3 + [True] * 5), cohort="c", threshold=0.3, prevalence=0.1)
    run = api.score("out", photographs, cohort="d", prevalence=0.02)
    assert set(run.table("screening")[["threshold", "prevalence"]].itertuples(index=False)) == {(0.3, 0.02)}
    rates = run.table("ungradable_rates", model="a", test_cohort=["c", "d"], unit="photograph", attribute=None)
    assert by("test_cohort", rates, "count") == {"c": 3, "d": 0}


def graded_by_two():
    """Of 100 normal eyes, each reader flags 20 of their own, and the model those 40. All find the 100 with glaucoma."""
    number = np.arange(200)
    flagged = {"A": (number >= 100) | (number < 20), "B": number >= 80}
    scores = np.where(flagged["A"] | flagged["B"], 0.2, 0.01)
    table = pd.DataFrame({"image": number, "cohort": "c", "model": "m", "label": number >= 100, "score": scores})
    grades = (
        pd.DataFrame({"image": number, "reader": name, "grade": np.where(calls, "glaucoma", "normal")})
        for name, calls in flagged.items()
    )
    return table, pd.concat(grades)


def test_the_majority_of_two_readers_is_not_either_of_them(evaluated):
    table, readings = graded_by_two()
    run = evaluated(table, readings=readings, threshold=0.1, margin=0.05)
    row = run.table("verdicts", comparator="majority", metric="specificity", **PRIMARY).iloc[0]
    assert row["comparator_value"] == 1 and "without 40 photographs with a tied vote" in row["method"]


def test_a_stated_threshold_is_the_one_in_use_everywhere(evaluated):
    table, readings = graded_by_two()
    run = evaluated(table, readings=readings, threshold=0.1)
    assert by("metric", run.table("threshold_metrics", rule="stated"))["specificity"] == 0.6
    assert "At the given threshold of 0.1" in reader_finding(RunData(run._stored), "m", "c")[1]
    assert by("metric", run.table("metrics"))["sensitivity"] == 0


def test_without_a_false_positive_the_headline_gives_the_most_referrals(evaluated):
    table, _ = graded_by_two()
    run = evaluated(table.iloc[np.r_[20:26, 100:140]], threshold=0.1, prevalence=0.03)
    most = run.table("screening", metric="referred", **PRIMARY)["ci_high"].item()
    headline, _ = answer(screening_of(RunData(run._stored)), Selection("m", "c", 0.03, Unit.PATIENT, Handling.REFERRED))
    assert most > 0.3 and f"could refer up to {1000 * most:.0f} and" in headline


def test_ungradable_photographs_that_count_at_their_scores_are_warned_of(worked):
    assert "mark 4 scored test photographs as ungradable" in " ".join(worked.table("warnings")["message"])
