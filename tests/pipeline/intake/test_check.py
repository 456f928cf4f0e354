import json
import re
import shutil
from pathlib import Path

import pytest

from pipeline.config.study_file import read_study_file
from pipeline.core.problems import Findings
from tests.drawing import checked, circle, cohort, dicom, save, speckles, write

ONE = ("[cohorts.a]", 'classification = "a/manifest.csv"')


def edit(path, old, new):
    assert old in path.read_text()
    write(path, path.read_text().replace(old, new))


def test_the_json_report(tmp_path, fundusgap):
    cohort(tmp_path / "a")
    shutil.copy(tmp_path / "a/1r.png", tmp_path / "a/3l.png")
    outcome = fundusgap("check", write(tmp_path / "study.toml", *ONE), "--json")
    report = json.loads(outcome.out)
    assert outcome.status == 0
    assert any("different patient ids" in warning for warning in report.pop("warnings"))
    assert report == {
        "images": 40,
        "labels": {"glaucoma": 20, "normal": 20},
        "patients": 20,
        "duplicates": [["1r.png", "3l.png"]],
        "errors": [],
    }


def test_every_problem_is_listed_at_once_with_file_and_row(tmp_path, fundusgap):
    manifest = cohort(tmp_path / "a", masks=True)
    edit(manifest, "p1,glaucoma", "p1,glucoma")
    edit(manifest, "2r.png,p2,normal,disc.png", "2r.png,p2,normal,empty.png")
    save(tmp_path / "a/empty.png", circle(radius=-1))
    (tmp_path / "a/0r.png").unlink()
    (tmp_path / "a/0l.png").write_text("not a picture")
    study = write(tmp_path / "study.toml", "sead = 1", *ONE, 'readings = "no.csv"', "[settings.crop]", "margin = -1")
    outcome = fundusgap("check", study)
    assert outcome.status == 2
    for expected in (
        "sead is not a known key",
        "settings.crop.margin is -1",
        "no.csv: there is no such file",
        f"manifest.csv, row 2: the photograph {tmp_path / 'a/0r.png'} does not exist",
        f"manifest.csv, row 3: the photograph {tmp_path / 'a/0l.png'} is damaged",
        "manifest.csv, row 4: label is 'glucoma'",
        f"manifest.csv, row 6: the disc_mask {tmp_path / 'a/empty.png'} marks nothing",
    ):
        assert expected in outcome.err


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["name = "], "not valid TOML"),
        (["seed = 0"], "it has no cohort"),
        (['name = "../up"', *ONE], "cannot be a folder's"),
        (['profile = "swift"', *ONE], "there is no profile 'swift'"),
        (["[cohorts.pooled]", ONE[1]], "cannot be named 'pooled'"),
        ([*ONE, "test_only = true"], "every cohort is test_only"),
        ([*ONE, 'segmentation = "a/manifest.csv"'], "no segmentation photograph with a disc_mask"),
        ([*ONE, "[cohorts.a.columns]", 'patient = "MRN"'], "has a column 'MRN'"),
        (["[cohorts.a]", 'classification = ["a/manifest.csv", "a/manifest.csv"]'], "listed twice"),
    ],
)
def test_a_faulty_study_is_refused_in_json_too(tmp_path, fundusgap, lines, message):
    cohort(tmp_path / "a", 8)
    outcome = fundusgap("check", write(tmp_path / "study.toml", *lines), "--json")
    assert outcome.status == 2
    assert message in "\n".join(json.loads(outcome.out)["errors"])


def test_an_id_under_two_sources_of_one_table_is_reported(tmp_path):
    edit(cohort(tmp_path / "a", source=lambda _: "Topcon"), "3l.png,p3,glaucoma,Topcon", "3l.png,p3,glaucoma,Zeiss")
    assert "Taken for different patients: 1 id " in checked(tmp_path, *ONE)[2]


@pytest.mark.parametrize("heading", ["Patient ID", "Patient No.", "Patient #", "MRN", "SubjectID"])
def test_a_column_that_looks_like_patient_ids_is_not_passed_over(tmp_path, heading):
    edit(cohort(tmp_path / "a", 4), "patient", heading)
    assert "looks like patient ids" in checked(tmp_path, *ONE)[1]


def test_unreadable_files_are_left_out_only_on_request_and_counted(tmp_path):
    cohort(tmp_path / "a")
    (tmp_path / "a/0r.png").write_bytes(b"")
    study, errors, warnings = checked(tmp_path, "leave_out_unreadable = true", *ONE)
    assert not errors
    assert (len(study.splits), list(study.left_out.values())) == (39, ["an unreadable file"])
    assert "a/0r.png (row 2)" in warnings


def test_a_hospital_export_with_its_own_names_codes_and_paths(tmp_path):
    codes = {"A": "H40.11", "B": "H40.003", "C": "H25.9", "D": "POAG", "E": "365.11"}
    for name in codes:
        save(tmp_path / f"Photos/{name}.JPG")
    rows = [f"D:\\export\\photos\\{name}.jpg;00{name};{code};OD;Some One" for name, code in codes.items()]
    write(tmp_path / "export.csv", "File;MRN;Dx;Side;Name", *rows)
    study, _, warnings = checked(
        tmp_path,
        *("[cohorts.a]", 'classification = "export.csv"', "icd_labels = true", 'ignore_columns = "Name"'),
        'columns = { image = "File", patient = "MRN", label = "Dx", eye = "Side" }',
        'values.label.glaucoma = ["poag"]',
    )
    assert [
        (each.path, each.patient, each.label, each.eye, each.attributes) for each in study.photographs.values()
    ] == [
        (f"{name}.jpg", f"00{name}", label, "right", {})
        for name, label in zip(codes, ["glaucoma", None, "normal", "glaucoma", "glaucoma"], strict=True)
    ]
    assert "1 photograph with a suspect's diagnosis" in warnings


def test_dicom_tags_fill_in_what_the_manifest_lacks_and_nothing_else(tmp_path):
    tags = {"PatientID": "007", "PatientName": "Some^One", "PatientBirthDate": "19500101", "Manufacturer": "Maker"}
    for side in "RL":
        dicom(tmp_path / f"{side}.dcm", speckles(side), ImageLaterality=side, **tags)
    write(tmp_path / "a/manifest.csv", "image,label", "../R.dcm,1", "../L.dcm,1")
    study, *_ = checked(tmp_path, *ONE)
    assert [(each.patient, each.eye, each.attributes) for each in study.photographs.values()] == [
        ("007", side, {"camera": "Maker"}) for side in ("right", "left")
    ]
    assert len(set(study.groups.values())) == 1


def test_what_predicts_the_label_alone_is_named_and_what_does_not_is_not(tmp_path):
    columns = {"source": lambda n: "AB"[n % 2], "iop": lambda n: 12 + n % 7 + 9 * (n % 2), "age": lambda n: n // 2}
    cohort(tmp_path / "a", 40, **columns)
    for patient in range(1, 40, 2):
        for name in (f"{patient}r.png", f"{patient}l.png"):
            save(tmp_path / "a" / name, speckles(name, (60, 80)))
    warnings = checked(tmp_path, *ONE)[2]
    for name in ("source", "iop", "picture size"):
        assert f"{name} alone predicts the label (AUROC 1.00" in warnings
    assert "age alone" not in warnings
    assert "has 4 glaucoma patients: too few for a useful interval" in warnings


def test_labels_from_readers_are_their_majority_and_a_tie_has_none(tmp_path):
    grades = {"a": ("probable glaucoma", "definite glaucoma", "nonglaucoma"), "b": ("normal", "glaucoma", "anomalous")}
    for name in grades:
        save(tmp_path / f"a/{name}.png")
    write(tmp_path / "a/manifest.csv", "image", "a.png", "b.png")
    rows = (f"{name}.png,r{reader},{grade}" for name in grades for reader, grade in enumerate(grades[name]))
    write(tmp_path / "a/readings.csv", "image,reader,grade", *rows)
    study, _, warnings = checked(tmp_path, *ONE, 'readings = "a/readings.csv"', "labels_from_readers = true")
    assert [each.label for each in study.photographs.values()] == ["glaucoma", None]
    assert list(study.left_out.values()) == ["no majority of readers"]
    assert "tie, or make no call, on 1 of 2 graded photographs" in warnings and "easier cases" in warnings


def test_a_sign_of_the_disease_is_no_shortcut(tmp_path):
    cohort(tmp_path / "a", 40, **dict.fromkeys(["expert_cdr", "rim_area", "primary_site"], lambda n: n % 2))
    assert re.findall(r"(\w+) alone predicts", checked(tmp_path, *ONE)[2]) == ["primary_site"]


def test_photographs_without_an_id_are_counted_among_those_that_are_used(tmp_path):
    edit(cohort(tmp_path / "a"), "patient", "visit")
    study, _, warnings = checked(tmp_path, "settings.classification.sample = 15", *ONE)
    assert len(study.splits) == 30 and "No patient id for 30 photographs" in warnings


def test_the_example_study_file_is_valid():
    findings = Findings()
    study, _ = read_study_file(Path(__file__).parents[3] / "examples/published_design.toml", None, findings)
    assert not findings.errors
    assert len(study.cohorts["public"].classification) == 3
