import json
import tomllib

import pytest

from tests.drawing import checked, cohort, save, workbook, write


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


def drafted(folder, fundusgap, *lines):
    """What `init` warns of, the cohort that it drafts, and the study's photographs."""
    outcome = fundusgap("init", write(folder / "a.csv", *lines), "--out", folder / "study.toml")
    text = (folder / "study.toml").read_text()
    study, errors, warnings = checked(folder, text)
    assert "does not exist" not in errors
    return outcome.err + warnings, tomllib.loads(text)["cohorts"]["a"], list(study.photographs.values())


def test_the_column_whose_files_exist_is_chosen(tmp_path, fundusgap):
    for name in ("full/a.png", "masks/a.png"):
        save(tmp_path / name)
    lines = "label,file_name,od_mask,fundus", "1,old.jpg,masks/a.png,/full/a.png"
    assert drafted(tmp_path, fundusgap, *lines)[1]["columns"]["image"] == "fundus"


def test_names_without_a_suffix_are_found(tmp_path, fundusgap):
    files = [save(tmp_path / "photos" / name) for name in ("0.JPG", "1.png", "v1.2.tif")]
    _, own, photographs = drafted(tmp_path, fundusgap, "class,id", "0,0", "1,1", "1,V1.2")
    assert (own["columns"]["image"], own["folder"]) == ("id", "photos")
    assert [each.file for each in photographs] == files


def test_a_name_that_fits_two_files_is_not_guessed(tmp_path):
    save(tmp_path / "a.jpg"), save(tmp_path / "a.png"), write(tmp_path / "m.csv", "image,label", "a,1")
    _, errors, warnings = checked(tmp_path, "cohorts.a.classification = 'm.csv'")
    assert "does not exist" in errors and "fit several files" in warnings


@pytest.fixture
def eyes(tmp_path):
    for name in ("1l", "1r", "2r"):
        save(tmp_path / f"{name}.png")


def test_both_eyes_of_a_row_are_read_each_with_its_own_label(tmp_path, fundusgap, eyes):
    lines = (
        "Left-Fundus,Right-Fundus,Right-Dx,Left-Dx,Glaucoma",
        "1l.png,1r.png,glaucoma,healthy,1",
        ",2r.png,healthy,,0",
    )
    said, _, photographs = drafted(tmp_path, fundusgap, *lines)
    assert "second column of photographs, Right-Fundus" in said and "Glaucoma, is the patient's" in said
    assert [(each.path, each.eye, each.label, each.attributes) for each in photographs] == [
        ("1l.png", "left", "normal", {}),
        ("1r.png", "right", "glaucoma", {}),
        ("2r.png", "right", "normal", {}),
    ]
    assert photographs[0].patient == photographs[1].patient != photographs[2].patient


def test_one_label_for_both_eyes_is_warned_of(tmp_path, fundusgap, eyes):
    said, _, photographs = drafted(tmp_path, fundusgap, "mrn,image_OD,image_OS,label", "7,1r.png,1l.png,1")
    assert said.count("is the patient's") == 2 and [each.patient for each in photographs] == ["7", "7"]


def test_a_column_of_photographs_that_is_not_read_is_warned_of(tmp_path, eyes):
    write(tmp_path / "m.csv", "image,other,label", "1l.png,1r.png,1")
    assert "other of m.csv names 1 more picture" in checked(tmp_path, "cohorts.a.classification = 'm.csv'")[2]
