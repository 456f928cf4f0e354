import json
import tomllib

import pytest

from tests.drawing import cohort, save, workbook, write


def test_a_drafted_study_passes_the_check(tmp_path, fundusgap):
    manifests = cohort(tmp_path / "north", masks=True), cohort(tmp_path / 'St. "Eye" clinic')
    study = tmp_path / "studies/mine.toml"
    assert fundusgap("init", *manifests, "--out", study).status == 0
    assert tomllib.loads(study.read_text())["cohorts"] == {
        "north": {"segmentation": ["../north/manifest.csv"], "classification": ["../north/manifest.csv"]},
        'St. "Eye" clinic': {"classification": ['../St. "Eye" clinic/manifest.csv']},
    }
    assert fundusgap("check", study).status == 0


def test_a_hospital_workbook_needs_no_editing(tmp_path, fundusgap):
    rows = [["Fundus export"], ["Patient ID", "Patient name", "Photo file", "ICD-10", "Laterality"]]
    for number in range(18):
        save(tmp_path / f"photos/{number}.jpg")
        rows.append([number, "Some One", f"{number}.jpg", ("H40.11", "Z01.00", "H40.01")[number % 3], "OS"])
    study = tmp_path / "study.toml"
    fundusgap("init", f"clinic={workbook(tmp_path / 'export.xlsx', rows)}", "--out", study)
    report = json.loads(fundusgap("check", study, "--json").out)
    assert (report["errors"], report["labels"]) == ([], {"glaucoma": 6, "normal": 6})
    assert tomllib.loads(study.read_text())["cohorts"]["clinic"]["ignore_columns"] == ["patient_name"]


def test_labels_that_cannot_be_guessed_are_left_for_the_user(tmp_path, fundusgap):
    manifest = write(tmp_path / "m.csv", "image,label", "a.jpg,GON+", "b.jpg,GON-")
    assert "GON+, GON-" in fundusgap("init", manifest, "--out", tmp_path / "s.toml").err
    assert "label is 'GON+'" in fundusgap("check", tmp_path / "s.toml").err


def test_a_study_file_is_never_overwritten(tmp_path, fundusgap):
    study = write(tmp_path / "study.toml", "# mine")
    assert fundusgap("init", cohort(tmp_path / "a", 2), "--out", study).status == 2
    assert study.read_text() == "# mine\n"


@pytest.mark.parametrize("files", [["IM0001", "b.jpg"], ["", "b.jpg"], ["IM0001", "IM0002"]])
def test_the_header_is_found_whatever_the_first_row_holds(tmp_path, fundusgap, files):
    rows = (f"{number};Some One;1950-01-01;{file};yes" for number, file in enumerate(files))
    table = write(tmp_path / "a.csv", "Export;March", "Patient No.;Patient's name;Birthdate;File name;Glaucoma", *rows)
    fundusgap("init", table, "--out", tmp_path / "s.toml")
    drafted = tomllib.loads((tmp_path / "s.toml").read_text())["cohorts"]["a"]
    assert drafted["columns"] == {"image": "file_name", "patient": "patient_no.", "label": "glaucoma"}
    assert drafted["ignore_columns"] == ["patient's_name", "birthdate"]
