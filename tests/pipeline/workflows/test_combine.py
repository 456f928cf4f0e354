"""From a site's run to its summary, and from summaries to a meta-analysis."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from fundusgap import InputError, combine, evaluate, export
from tests.sites import rate, score_table, symmetric, write_summary

FROZEN = Path(__file__).with_name("summary_version_1.json")
FIXTURES = Path(__file__).parents[1] / "stats" / "fixtures"


def summarised(table, folder, threshold=0.4, **options):
    run = evaluate(table, folder / "results", threshold=threshold, quiet=True)
    return export(run, folder / "out", only="summary", quiet=True, **options).folder / "summary.json"


def cohort_of(file):
    (cohort,) = json.loads(file.read_text("utf-8"))["cohorts"]
    return cohort


def referrals(table, model):
    """By patient: whether they have glaucoma, and whether either eye is referred."""
    rows = table[table["model"] == model]
    return rows.assign(referred=rows["score"] >= 0.4).groupby(["patient", "sex"])[["label", "referred"]].max()


def test_a_summary_has_the_sites_figures_and_nothing_of_a_patient(tmp_path):
    table = score_table(0)
    file = summarised(table, tmp_path, attribute="sex")
    assert [entry.name for entry in file.parent.iterdir()] == ["summary.json"]
    assert not any(word in file.read_text("utf-8") for word in ("secret", ".jpg", "photo-", "patient-"))
    cohort, (vendor, other) = cohort_of(file), (referrals(table, model) for model in ("vendor", "open"))
    assert [cohort[key] for key in ("photographs", "with_glaucoma", "without_glaucoma")] == [240, 40, 80]
    model, rows = cohort["models"][0], table[table["model"] == "vendor"]
    assert model["estimates"]["auroc"]["value"] == pytest.approx(roc_auc_score(rows["label"], rows["score"]))
    found, found_by_other = (calls.loc[calls["label"] == 1, "referred"] for calls in (vendor, other))
    expected = rate(found.sum(), 40)
    assert model["estimates"]["sensitivity"] == pytest.approx(expected | {"std_error": found.sem()})
    difference = cohort["differences"][0]["estimates"]["sensitivity"]["value"]
    assert difference == pytest.approx(found.mean() - found_by_other.mean())
    by_sex = {group["level"]: group["estimates"]["sensitivity"]["value"] for group in model["subgroups"]}
    assert by_sex == pytest.approx(found.groupby("sex").mean().to_dict())


def test_a_summary_has_each_models_checksum_and_no_attribute_that_was_not_named(tmp_path):
    run = evaluate(score_table(0), tmp_path / "results", quiet=True)
    run.close()
    (run.folder / "open.safetensors").write_bytes(b"weights")
    with duckdb.connect(run.folder / "results.duckdb") as stored:  # as `validate` and `run` record their models
        stored.execute("INSERT INTO meta VALUES ('model_vendor', ?)", ['{"sha256": "abc", "view": "crop"}'])
        stored.execute("UPDATE models SET weights = 'open.safetensors' WHERE model = 'open'")
    file = export(run, tmp_path / "out", only="summary", quiet=True).folder / "summary.json"
    assert [(model["sha256"], model["preprocessing"]) for model in cohort_of(file)["models"]] == [
        ("abc", '{"view": "crop"}'),
        (hashlib.sha256(b"weights").hexdigest(), None),
    ]
    assert "female" not in file.read_text("utf-8")


def test_a_label_with_fewer_than_ten_patients_leaves_no_figure_and_no_total(tmp_path):
    table = score_table(0)
    table = table[(table["label"] == 0) | (table.index % 240 < 54)]
    cohort = cohort_of(summarised(table, tmp_path, attribute="sex"))
    assert [cohort[key] for key in ("photographs", "with_glaucoma", "without_glaucoma")] == [None, None, 80]
    assert all(list(part["estimates"]) == ["specificity"] for part in (*cohort["models"], *cohort["differences"]))
    assert not cohort["models"][0]["subgroups"]
    with pytest.raises(InputError, match="each label has fewer than 10"):
        summarised(score_table(0, patients=12), tmp_path / "tiny")


def test_a_sampled_cohort_says_so_and_is_weighted(tmp_path):
    table = score_table(0, patients=240).query("model == 'vendor'")
    referred = table["score"].ge(0.4).groupby(table["patient"]).transform("any")
    table = table.assign(sampling_probability=np.where(referred, 1, 0.25))
    cohort, patients = cohort_of(summarised(table, tmp_path)), referrals(table, "vendor")
    found = patients.loc[patients["label"] == 1, "referred"]
    assert cohort["sampling"] == "a sample, weighted by stated probabilities"
    weighted = found.sum() / (found.sum() + 4 * (~found).sum())
    assert cohort["models"][0]["estimates"]["sensitivity"]["value"] == pytest.approx(weighted)


@pytest.mark.parametrize("case", ["five_sites", "no_missed_case"])
def test_the_table_agrees_with_metafor(tmp_path, case):
    sites, expected = (
        pd.read_csv(FIXTURES / f"metafor_{name}.csv", index_col=0).loc[case] for name in ("data", "values")
    )
    files = [
        write_summary(tmp_path / f"{n}.json", *counts)
        for n, counts in enumerate(sites[["hits", "patients"]].to_numpy().tolist())
    ]
    goal = expit(2 * expected["mean"] - expected["knha_prediction_high"])
    run = combine(files, tmp_path / "study", min_sensitivity=goal, quiet=True)
    row = run.table("meta_analysis", metric="sensitivity").iloc[0]
    logits = expected[["mean", "knha_ci_high", "knha_prediction_high"]].astype(float)
    assert row[["value", "ci_high", "prediction_high"]].tolist() == pytest.approx(expit(logits).tolist())
    assert row[["tau2", "n_sites", "prediction_low", "goal_chance"]].tolist() == pytest.approx(
        [expected["tau2"], len(sites), goal, 0.975]
    )
    without_first = run.table("leave_one_out", metric="sensitivity", site="0")["value"].item()
    assert without_first == pytest.approx(expit(expected["mean_without_first"]))


def test_differences_are_pooled_in_one_direction_whatever_the_sites_order(tmp_path):
    files = []
    for site, (pair, difference) in enumerate([("ab", 0.01), ("ba", -0.02), ("ab", 0.03)]):
        models = [{"name": name, "estimates": {"auroc": symmetric(0.8 + site / 100, 0.02)}} for name in pair]
        differences = [{"model_a": pair[0], "model_b": pair[1], "estimates": {"auroc": symmetric(difference, 0.005)}}]
        files.append(write_summary(tmp_path / f"{site}.json", cohort={"models": models, "differences": differences}))
    row = combine(files, tmp_path / "study", quiet=True).table("meta_comparisons").iloc[0]
    assert row[["model", "comparator"]].tolist() == ["a", "b"]
    assert row[["value", "ci_high"]].tolist() == pytest.approx([0.02, 0.02 + 4.302653 * 0.01 / 3**0.5])


def test_a_run_with_three_cohorts_gets_what_their_summaries_give(tmp_path):
    tables = {name: score_table(seed, cohort=name, separation=1 + seed) for seed, name in enumerate("abc")}
    whole = evaluate(pd.concat(tables.values()), tmp_path / "whole", threshold=0.4, quiet=True)
    files = {name: summarised(table, tmp_path / name) for name, table in tables.items()}
    combined = combine(files, tmp_path / "study", quiet=True)
    for table in ("meta_analysis", "meta_comparisons", "leave_one_out"):
        assert len(whole.table(table))
        pd.testing.assert_frame_equal(whole.table(table), combined.table(table))
    screening = whole.table("screening", unit="patient", ungradable="referred", metric="sensitivity")
    assert whole.table("site_estimates", metric="sensitivity", comparator=None)["value"].tolist() == pytest.approx(
        screening["value"].tolist()
    )


def test_training_cohorts_and_shared_patients_do_not_count_as_sites(tmp_path):
    tables = [score_table(seed, cohort=name) for seed, name in enumerate(["home", "a", "b"])]
    again = score_table(9, 60, cohort="a").assign(cohort="a again", image=lambda rows: "second-" + rows["image"])
    table = pd.concat([*tables, again]).assign(source="region", trained_on="home")
    run = evaluate(table, tmp_path / "results", quiet=True)
    assert set(run.table("site_estimates")["site"]) == {"a", "b"}
    assert run.table("meta_analysis")["prediction_low"].isna().all()
    assert run.table("sites").set_index("site")["left_out"].dropna().to_dict() == {
        "home": "vendor, open trained on it",
        "a again": "it shares patients with a",
    }
    export(run, tmp_path / "all", only="summary", quiet=True)
    export(run, tmp_path / "one", only="summary", cohort="a again", model="open", quiet=True)
    assert [model["name"] for model in cohort_of(tmp_path / "one/summary.json")["models"]] == ["open"]
    assert combine(tmp_path / "all", tmp_path / "study", quiet=True).table("sites")["site"].tolist() == [
        "all: a",
        "all: b",
    ]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (
            {"model": {"sha256": "b" * 64}},
            "different models are named 'vendor': sha256 aaaaaaaaaaaa at north; sha256 bbbbbbbbbbbb at south",
        ),
        ({"model": {"preprocessing": '{"channels": "bgr"}'}}, "prepare photographs differently"),
        ({"model": {"threshold": 0.5}}, "different thresholds for 'vendor': 0.4 at north; 0.5 at south"),
        ({"cohort": {"unit": "photograph"}}, "by patient at north; by photograph at south"),
        ({"cohort": {"ungradable": "left out"}}, "referred at north; left out at south"),
        ({"area": 0.9}, "north, south are the same patients' results"),
        ({"run": "north"}, "north, south are the same patients' results"),
        ({"min_sensitivity": 0.9}, "different goals: 80% at north; 90% at south"),
        ({"version": 2, "new": 1}, "a later fundusgap wrote it"),
        ({"format": "other"}, "not a fundusgap summary"),
        ({"cohorts": []}, "damaged at cohorts"),
        ({"area": 9.0}, "outside 0 to 1"),
        ({"area": float("nan")}, "finite number"),
        ({"model": {"estimates": {"auroc": symmetric(0.9, 0.01) | {"value": 0.99}}}}, "outside its interval"),
        ({"model": {"treshold": 0.5}}, "treshold"),
    ],
)
def test_summaries_that_do_not_go_together_are_refused_by_name(tmp_path, fundusgap, change, said):
    north = write_summary(tmp_path / "north.json", min_sensitivity=0.8)
    south = write_summary(tmp_path / "other.json", **{"area": 0.85} | change)
    outcome = fundusgap("combine", north, f"south={south}", "--out", tmp_path / "study")
    assert outcome.status == 2 and said in outcome.err and "south" in outcome.err
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: b"",
        lambda text: b"\xff\x00PK" + text,
        lambda text: b"[" * 100_000,
        lambda text: text.replace(b'"threshold": 0.4', b'"threshold": 0.4, "threshold": 0.5'),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, fundusgap, damage):
    (tmp_path / "east.json").write_bytes(damage(FROZEN.read_bytes()))
    outcome = fundusgap("combine", tmp_path / "east.json", "--out", tmp_path / "study")
    assert outcome.status == 2 and outcome.err.startswith("Error: east") and "damaged" in outcome.err


def test_the_same_file_twice_or_a_missing_one_is_refused(tmp_path, fundusgap):
    for files, said in (([FROZEN, FROZEN], "Give each summary once"), (["west=absent.json"], "west (absent.json)")):
        outcome = fundusgap("combine", *files, "--out", tmp_path)
        assert outcome.status == 2 and said in outcome.err


def test_a_frozen_summary_is_read_whole_however_it_was_saved_and_without_torch(tmp_path):
    (tmp_path / "north.json").write_text(FROZEN.read_text("utf-8"), encoding="utf-16", newline="\r\n")
    cohort = cohort_of(FROZEN)
    run = combine(tmp_path / "north.json", tmp_path / "study", quiet=True)
    assert run.synthetic and run.table("sites").loc[0, "with_glaucoma"] == cohort["with_glaucoma"]
    stored = {(row.model, row.metric): row.value for row in run.table("meta_analysis").itertuples()}
    assert len(stored) == 10 and stored == {
        (model["name"], metric): estimate["value"]
        for model in cohort["models"]
        for metric, estimate in model["estimates"].items()
    }
    program = "import sys, fundusgap; fundusgap.combine(*sys.argv[1:]).headline; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program, FROZEN, tmp_path / "again"], check=True)


def test_what_a_reader_must_know_of_a_site_is_a_warning(tmp_path):
    north = write_summary(tmp_path / "north.json", area=0.1, synthetic=False, warnings=2)
    changes = {"model": {"sha256": None}, "cohort": {"sampling": "a sample, partly graded"}}
    said = " ".join(combine([north, write_summary(tmp_path / "south.json", **changes)], tmp_path, quiet=True).warnings)
    assert "under 0.5 for vendor at north" in said and "runs of north had warnings" in said
    assert "no checksum from south" in said and "not finished at south" in said and "south are synthetic" in said
