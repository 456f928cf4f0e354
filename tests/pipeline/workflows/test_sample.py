"""From an archive's scores to a sample, and from its grades to a result."""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import expit

import fundusgap as api
from pipeline.store.samples import read_sample
from pipeline.store.schema import TABLES
from pipeline.store.tables import Tables
from pipeline.workflows.reanalyse import _outdated_probes

PATIENTS = 600


def archive_table(patients=PATIENTS, seed=0):
    """Both eyes of each patient. `truth` is no input."""
    rng = np.random.default_rng(seed)
    numbers, glaucoma = np.arange(2 * patients), np.repeat(rng.random(patients) < 0.15, 2)
    return pd.DataFrame(
        {
            "image": [f"{number:04d}" for number in numbers],
            "cohort": "archive",
            "patient": [f"P{number // 2}" for number in numbers],
            "eye": np.tile(["OD", "OS"], patients),
            "label": "",
            "model": "vendor",
            "score": expit(rng.normal(size=2 * patients) + 2.2 * glaucoma - 1.8),
            "truth": np.where(glaucoma, "glaucoma", "normal"),
            "data": "synthetic",
        }
    )


def scored(table, folder):
    return api.evaluate(table.drop(columns="truth"), folder, quiet=True)


def grades_of(drawn, table):
    truth = table.drop_duplicates(["image", "cohort"])[["image", "cohort", "truth"]]
    return drawn.photographs[["image", "cohort"]].merge(truth).rename(columns={"truth": "grade"})


def by_patient(run, metric):
    return run.table("screening", unit="patient", ungradable="referred", metric=metric).iloc[0]


@pytest.fixture(scope="module")
def table():
    return archive_table()


@pytest.fixture(scope="module")
def run(table, tmp_path_factory):
    return scored(table, tmp_path_factory.mktemp("archive") / "scored")


@pytest.fixture(scope="module")
def drawn(run, tmp_path_factory):
    return api.sample(run, tmp_path_factory.mktemp("sample"), patients=150, prevalence=0.15, quiet=True)


@pytest.fixture(scope="module")
def graded(run, drawn, table, tmp_path_factory):
    return api.evaluate(
        run, tmp_path_factory.mktemp("graded"), sample=drawn, readings=grades_of(drawn, table), quiet=True
    )


def test_whole_patients_are_drawn_with_probabilities_that_account_for_everyone(drawn):
    listed = pd.read_csv(drawn.folder / "sample.csv", dtype={"image": str})
    assert list(listed) == ["image", "cohort", "patient", "stratum", "sampling_probability", "data"]
    assert (listed.groupby("patient").size() == 2).all()
    patients = listed.drop_duplicates(["patient", "stratum", "sampling_probability"])
    assert len(patients) == 150
    assert (1 / patients["sampling_probability"]).sum() == pytest.approx(PATIENTS)
    assert list(pd.read_csv(drawn.folder / "blank_sheet.csv")) == ["image", "cohort", "patient", "grade", "data"]


def test_the_result_is_the_inverse_probability_estimate_and_about_as_wide_as_predicted(drawn, graded, table):
    rows = drawn.photographs.merge(table).assign(referred=lambda rows: rows["score"] >= 0.5)
    patients = rows.groupby("patient").agg({"referred": "any", "truth": "first", "sampling_probability": "first"})
    for metric, label in (("sensitivity", "glaucoma"), ("specificity", "normal")):
        among = patients[patients["truth"] == label]
        expected = np.average(among["referred"] == (label == "glaucoma"), weights=1 / among["sampling_probability"])
        found = by_patient(graded, metric)
        assert found["value"] == pytest.approx(expected) and "weighted" in found["method"]
        assert found["ci_high"] - found["ci_low"] == pytest.approx(drawn.precision[metric].iloc[0], rel=0.4)
    assert graded.table("gradings")[["interim", "n_drawn", "n_graded"]].to_numpy().tolist() == [[False, 150, 150]]
    assert not [warning for warning in graded.warnings if "has a label" in warning or "nterim" in warning]


def test_a_larger_sample_keeps_the_smaller_and_what_was_typed_into_its_tables(run, graded, drawn, tmp_path):
    folder = Path(shutil.copytree(drawn.folder, tmp_path / "sample"))
    typed = (folder / "blank_sheet.csv").read_bytes().replace(b",,", b",glaucoma,", 1)
    (folder / "blank_sheet.csv").write_bytes(typed)
    larger = api.sample(graded, folder, patients=250, quiet=True)  # A graded run has the same scores.
    assert larger.photographs["image"][:300].tolist() == drawn.photographs["image"].tolist()
    patients = larger.photographs.drop_duplicates("patient")
    assert (len(patients), (1 / patients["sampling_probability"]).sum()) == (250, pytest.approx(PATIENTS))
    assert (folder / "blank_sheet_edited_1.csv").read_bytes() == typed
    for options, message in (({"patients": 200}, "drawn already"), ({"patients": 300, "seed": 1}, "was drawn with 0")):
        with pytest.raises(api.InputError, match=message):
            api.sample(run, folder, **options)


def test_a_half_graded_sample_is_interim_and_reweighed_without_half_graded_patients(run, drawn, table, tmp_path):
    half = api.evaluate(run, tmp_path, sample=drawn, readings=grades_of(drawn, table)[:151], quiet=True)
    assert half.table("gradings")[["interim", "n_graded"]].to_numpy().tolist() == [[True, 75]]
    rows = drawn.photographs[:150].merge(table).drop_duplicates("patient")
    shares = (rows["truth"] == "glaucoma").groupby(rows["stratum"]).mean()
    sizes = drawn.strata.set_index("stratum")["patients"]
    assert by_patient(half, "sensitivity")["prevalence"] == pytest.approx((shares * sizes).sum() / PATIENTS)
    assert any("interim" in warning.lower() for warning in half.warnings)


def test_a_sheet_with_a_column_for_each_reader_follows_the_rule(run, drawn, table, tmp_path, fundusgap):
    grades = grades_of(drawn, table)
    sheet = drawn.photographs.assign(
        **{"Dr A": grades["grade"], "Dr B": grades["grade"], "Dr C": "", "notes": "normal"}
    )
    sheet.loc[:4, ["Dr A", "Dr B", "Dr C"]] = [
        ["nongradable", "ungradable", ""],
        ["anomalous", "anomalous", ""],
        ["Probable glaucoma", "nonglaucoma", "definite glaucoma"],
        ["probable glaucoma", "definite glaucoma", ""],
        ["probable glaucoma", "nonglaucoma", ""],
    ]
    # As a spreadsheet saves it: with semicolons, and without leading zeros.
    sheet.astype({"image": int}).to_csv(tmp_path / "grades.csv", sep=";", decimal=",", index=False)
    command = "evaluate", run.folder, "--sample", drawn.folder, "--readings", tmp_path / "grades.csv", "--out", tmp_path
    for options, unresolved, awaiting in (((), 1, 0), (("--adjudicator", "dr c"), 0, 1)):
        outcome = fundusgap(*command, *options)
        assert outcome.status == 0 and ("Interim result" in outcome.out) == bool(awaiting)
        result = api.load(tmp_path)
        labels = result.table("images").set_index("path")["label"].fillna("none")[sheet["image"][:5]]
        assert labels.tolist() == ["none", "none", "glaucoma", "glaucoma", "none"]
        counts = result.table("gradings")[["n_ungradable", "n_anomalous", "n_unresolved", "n_awaiting_adjudicator"]]
        assert counts.iloc[0].tolist() == [1, 1, unresolved, awaiting]
        assert result.table("sampling_strata")["n_graded"].sum() == 150
    assert set(result.table("readings")["reader"]) == {"Dr A", "Dr B"}
    assert any("its readers and an adjudicator" in warning for warning in result.warnings)
    assert not [warning for warning in result.warnings if "its readers' majority" in warning]
    again = api.evaluate(result, sample=drawn, readings=grades, quiet=True)
    assert again.table("left_out").empty and again.table("images")["label"].count() == 300


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sheet: sheet.assign(label="normal"), "label may or may not be a reader's"),
        (lambda sheet: sheet.assign(diabetes="yes"), "diabetes may or may not be a reader's"),
        (lambda sheet: sheet.assign(grade="1"), "no column holds grades"),
        (lambda sheet: sheet.assign(image="x" + sheet["image"]), "names no single photograph"),
        (lambda sheet: pd.concat([sheet, sheet[:1]]), "already graded"),
        (lambda sheet: sheet[::2], "none of its patients has been graded in full"),
    ],
)
def test_a_doubtful_sheet_is_refused(run, drawn, table, tmp_path, change, message):
    with pytest.raises(api.InputError, match=message):
        api.evaluate(run, tmp_path, sample=drawn, readings=change(grades_of(drawn, table)), quiet=True)


def test_a_patient_who_was_not_drawn_gets_no_label_in_a_weighted_cohort(graded, table, tmp_path):
    sheet = table.loc[table["score"] >= 0.5, ["image", "truth"]].rename(columns={"truth": "grade"})
    with pytest.raises(api.InputError, match="patients who have none"):
        api.evaluate(graded, tmp_path, readings=sheet, labels_from_readers=["archive"], quiet=True)


def test_probes_are_outdated_by_new_labels_only_if_they_were_chosen_for_their_earlier_ones(graded):
    images = graded._stored.rows("images")
    labelled = {image["image_id"] for image in images if image["label"]}
    relabelled = Tables(images=({**image, "label": "normal"} for image in images))

    def outdated(probed, regraded):
        stored = Tables(images=images, probes=({"image_id": image_id} for image_id in probed))
        return dict(_outdated_probes(graded._stored, stored, regraded))

    assert outdated(labelled, relabelled) == {"archive": labelled}
    assert not outdated(labelled, Tables(images=images))
    assert not outdated([image["image_id"] for image in images[:100]], relabelled)


def test_training_patients_and_ungradable_ones_keep_the_weights_and_a_summary_awaits_the_adjudicator(table, tmp_path):
    table = table.assign(seen_in_training=table.index < 200)
    both = pd.concat([table, table.assign(model="vendor2", seen_in_training=False)])
    drawn = api.sample(run := scored(both, tmp_path / "run"), tmp_path / "sample", patients=150, quiet=True)
    rows = drawn.photographs.merge(table)
    assert rows["seen_in_training"].any(), "their grades count for the other model"
    ungradable = rows["patient"].isin(rows["patient"].unique()[1::5])
    first = rows["truth"].mask(ungradable, "nongradable")
    sheet = rows[["image"]].assign(A=first, B=first, adjudicator="")
    sheet.loc[:1, ["A", "B"]] = ["glaucoma", "normal"]
    sheet.loc[0, "adjudicator"] = "nongradable"
    result = api.evaluate(run, sample=drawn, readings=sheet, quiet=True)
    counted = rows[~ungradable & ~rows["seen_in_training"] & (rows.index > 1) & (rows["truth"] == "normal")]
    patients = counted.groupby("patient").agg({"score": "max", "sampling_probability": "first"})
    expected = np.average(patients["score"] < 0.5, weights=1 / patients["sampling_probability"])
    assert by_patient(result, "specificity")["value"] == pytest.approx(expected)
    assert result.table("sampling_strata")[["n_patients", "n_graded"]].sum().tolist() == [PATIENTS, 150]
    assert not [warning for warning in result.warnings if "refused" in warning]
    summary = api.export(result, tmp_path / "summary", only="summary", quiet=True).folder / "summary.json"
    assert "a sample, partly graded, weighted by stated probabilities" in summary.read_text("utf-8")
    assert '"graded by 2 readers, with an adjudicator"' in summary.read_text("utf-8"), "a sheet need not be blind"


def test_patients_whom_every_model_saw_are_not_drawn_and_the_sample_stands_for_the_others(table, tmp_path, capsys):
    seen = table.index < 200
    run = scored(table.assign(seen_in_training=seen, label=table["truth"].where(seen, "")), tmp_path / "run")
    for patients in (100, 150):
        drawn = api.sample(run, tmp_path / "sample", patients=patients)
        run = api.evaluate(run, sample=drawn, readings=grades_of(drawn, table), quiet=True)
    assert "leaves out 100 patients whom every model saw in training" in " ".join(capsys.readouterr().err.split())
    assert not set(drawn.photographs["patient"]) & set(table["patient"][seen])
    assert run.table("sampling_strata")[["n_patients", "n_graded"]].sum().tolist() == [PATIENTS - 100, 150]
    assert run.table("images")[["label", "earlier_label"]].count().tolist() == [300, 200]
    normal = drawn.photographs.merge(table).query("truth == 'normal'")
    patients = normal.groupby("patient").agg({"score": "max", "sampling_probability": "first"})
    expected = np.average(patients["score"] < 0.5, weights=1 / patients["sampling_probability"])
    assert by_patient(run, "specificity")["value"] == pytest.approx(expected)
    assert by_patient(run, "specificity")["method"].endswith("stated sampling probabilities")


def test_a_sample_of_another_run_is_refused(table, drawn, tmp_path, fundusgap):
    other = scored(table.assign(score=1 - table["score"]), tmp_path / "other").folder
    for command in (("evaluate", other, "--sample"), ("sample", other, "--patients", 200, "--out")):
        outcome = fundusgap(*command, drawn.folder)
        assert outcome.status == 2 and "sample of another run" in outcome.err


def test_billing_codes_are_checked_on_agreements_and_disagreements_and_suspects_are_drawn(table, tmp_path):
    chance = np.repeat(np.random.default_rng(1).random(PATIENTS), 2)
    billed = np.where(chance < np.where(table["truth"] == "glaucoma", 0.6, 0.05), "glaucoma", "normal")
    coded = table.assign(label=np.where(chance > 0.95, "suspect", billed))
    drawn = api.sample(run := scored(coded, tmp_path / "run"), tmp_path / "sample", patients=200, quiet=True)
    rows = drawn.photographs.merge(coded)
    patients = rows.groupby("patient").agg(
        {"score": "max"} | dict.fromkeys(["label", "truth", "sampling_probability"], "first")
    )
    assert pd.crosstab(patients["label"], patients["score"] >= 0.5).stack().gt(0).sum() == 6
    result = api.evaluate(run, sample=drawn, readings=grades_of(drawn, table), quiet=True)
    cases = patients[(patients["truth"] == "glaucoma") & (patients["label"] != "suspect")]
    found = result.table("label_accuracy", unit="patient", metric="sensitivity").iloc[0]
    expected = np.average(cases["label"] == "glaucoma", weights=1 / cases["sampling_probability"])
    assert found["ci_low"] < found["value"] == pytest.approx(expected)
    assert result.table("images")["label"].count() == 400 and result.table("left_out").empty
    assert not [warning for warning in result.warnings if "suspect" in warning]


def test_several_models_and_cohorts_share_one_sample_and_a_patient_is_drawn_once(table, tmp_path):
    second_camera = table[:400].assign(cohort="handheld", image="h" + table["image"][:400])
    both = pd.concat([table, second_camera]).assign(source="hospital")
    rival = both.assign(model="rival", score=archive_table(seed=1)["score"] * 40 - 20)
    run = scored(pd.concat([both, rival]), tmp_path / "run")
    drawn = api.sample(run, tmp_path / "sample", patients=150, prevalence=0.15, quiet=True)
    assert len(drawn.precision) == 4 and drawn.photographs["patient"].nunique() == 150
    result = api.evaluate(run, sample=drawn, readings=grades_of(drawn, both), quiet=True)
    assert result.table("sampling_strata").groupby("cohort")["n_patients"].sum().tolist() == [PATIENTS, 200]


def test_the_number_of_photographs_biases_nothing(tmp_path):
    """Noise for scores, and glaucoma patients come back more often, so that they fill the high strata."""
    rng, first = np.random.default_rng(0), archive_table(1500).assign(visit="1")
    returning = first[first["truth"] == "glaucoma"]
    later = [returning.assign(visit=str(visit), image=returning["image"] + f"v{visit}") for visit in (2, 3, 4)]
    visits = pd.concat([first, *later]).assign(score=lambda rows: rng.random(len(rows)) ** 3)
    drawn = api.sample(run := scored(visits, tmp_path / "run"), tmp_path / "sample", patients=600, quiet=True)
    result = api.evaluate(run, sample=drawn, readings=grades_of(drawn, visits), quiet=True)
    sensitivity, specificity = by_patient(result, "sensitivity"), by_patient(result, "specificity")
    assert sensitivity["value"] + specificity["value"] == pytest.approx(1, abs=0.07)
    assert sensitivity["prevalence"] == pytest.approx(len(returning) / len(first), abs=0.04)


def test_photographs_are_found_followed_and_held_to_their_checksums(tmp_path, fundusgap):
    table, photos, out = archive_table(12), tmp_path / "photos", tmp_path / "sample"
    (photos / "2024").mkdir(parents=True)
    for shade, name in enumerate(table["image"]):
        Image.new("RGB", (40, 40), (shade, 0, 0)).save(photos / "2024" / f"{name}.png")
    run = scored(table, tmp_path / "run")
    assert not api.sample(run, out, patients=8, quiet=True).has_files
    assert api.sample(run, out, patients=8, photographs=photos, quiet=True).has_files
    drawn = api.sample(run, out, patients=10, quiet=True)
    assert drawn.has_files
    photos = photos.rename(tmp_path / "moved")
    assert len(read_sample(out).missing_photographs()) == 20
    assert api.sample(run, out, patients=10, photographs=photos, quiet=True).has_files
    Image.new("RGB", (40, 40), "white").save(photos / "2024" / f"{drawn.photographs['image'][0]}.png")
    for command in (("evaluate", run.folder, "--sample"), ("sample", run.folder, "--patients", 11, "--out")):
        outcome = fundusgap(*command, out)
        assert outcome.status == 2 and "has changed since it was drawn" in outcome.err


def test_a_frozen_sample_with_its_run_and_grades_is_still_analysed_and_enlarged(tmp_path):
    """Never make this file again. Of 47 not referred, 21 were graded normal; of 13 referred, 7 of 9 have glaucoma."""
    with tarfile.open(Path(__file__).parents[1] / "store/sample_1.tar.xz") as frozen:
        frozen.extractall(tmp_path, filter="data")
    result = api.evaluate(tmp_path / "scored", sample=tmp_path / "grading", quiet=True)
    assert by_patient(result, "specificity")["value"] == pytest.approx(47 / (47 + 13 * 2 / 9))
    assert result.table("gradings")[["interim", "blind"]].to_numpy().tolist() == [[False, True]]
    assert api.sample(result, tmp_path / "grading", patients=40, quiet=True).has_files
    result = api.evaluate(result, sample=tmp_path / "grading", quiet=True)
    assert result.table("gradings")[["interim", "n_drawn", "n_graded"]].to_numpy().tolist() == [[True, 40, 30]]
    assert by_patient(result, "specificity")["value"] == pytest.approx(47 / (47 + 13 * 2 / 9))


def test_a_folder_with_other_files_is_left_alone(run, tmp_path):
    (tmp_path / "sample.csv").write_text("mine")
    with pytest.raises(api.InputError, match="holds no sample"):
        api.sample(run, tmp_path, patients=50)


def test_a_run_analysed_again_has_the_tables_of_a_fresh_analysis(table, tmp_path):
    labelled = table.assign(label=table["truth"]).drop(columns="truth")
    readings = pd.DataFrame({"image": table["image"][:200], "reader": "A", "grade": table["truth"][:200]})
    first = api.evaluate(labelled, tmp_path / "a", threshold=0.99999, prevalence=0.03, quiet=True)
    again = api.evaluate(first, threshold=0.3, readings=readings, quiet=True)
    fresh = api.evaluate(labelled, tmp_path / "b", threshold=0.3, prevalence=0.03, readings=readings, quiet=True)
    assert again.folder.parent == first.folder.parent and sorted(again.warnings) == sorted(fresh.warnings)
    for name in TABLES.keys() - {"meta", "warnings", "thresholds"}:
        pd.testing.assert_frame_equal(again.table(name), fresh.table(name), obj=name)


def test_a_study_analysed_again_keeps_every_table_and_loads_no_torch(smoke_run, tmp_path):
    code = "import sys, fundusgap; fundusgap.evaluate(*sys.argv[1:], quiet=True); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, smoke_run, tmp_path], check=True)
    before, after = api.load(smoke_run), api.load(tmp_path)
    assert sorted(before.warnings) == sorted(after.warnings)
    for name in TABLES.keys() - {"meta", "warnings"}:
        pd.testing.assert_frame_equal(after.table(name), before.table(name), obj=name)


def test_a_study_knows_its_photographs_and_notices_others_of_the_same_names(smoke_run, tmp_path):
    drawn = api.sample(smoke_run, tmp_path / "sample", patients=1000, cohort="clinic", quiet=True)
    sample = read_sample(drawn.folder)
    assert drawn.has_files and any(photograph.disc_window for photograph in sample.photographs)
    files = [sample.file_of(photograph) for photograph in sample.photographs]
    (tmp_path / "other").mkdir()
    for file, wrong in zip(files, np.roll(files, 1), strict=True):
        shutil.copy(wrong, tmp_path / "other" / file.name)
    with pytest.raises(api.InputError, match="is not the photograph that the run scored") as refused:
        api.sample(smoke_run, tmp_path / "new", patients=1000, cohort="clinic", photographs=tmp_path / "other")
    assert len(refused.value.problems) == len(files)


def test_the_planned_number_gives_the_width_and_is_far_below_a_random_samples():
    rates = {"sensitivity": 0.7, "specificity": 0.98, "prevalence": 0.05, "width": 0.25}
    planned = api.plan(**rates, archive=5000)
    assert 0.25 < planned.patients / api.plan(**rates).patients < 0.6
    assert json.loads(planned.as_json())["archive"] == 5000
    with pytest.raises(api.InputError, match="all 500 patients are too few"):
        api.plan(**rates, archive=500)
