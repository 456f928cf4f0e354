import numpy as np
import pytest

from pipeline.core.problems import Findings
from pipeline.study.checks.shared_patients import overlaps_beyond_chance
from pipeline.study.groups import Place
from pipeline.study.patient_ids import patient_ids
from pipeline.tables.reading import read_table
from tests.drawing import checked, cohort, dicom, speckles, workbook, write

ONE = ("[cohorts.a]", 'classification = "a/manifest.csv"')
TWO = (*ONE, "[cohorts.b]", 'classification = "b/manifest.csv"')


def ids_in(path):
    findings = Findings()
    return patient_ids(read_table(path, ["patient"], findings), findings, ""), "".join(map(str, findings.errors))


def with_ids(folder, of_patient, patients=20):
    lines = cohort(folder, patients, mrn=of_patient).read_text()
    write(folder / "manifest.csv", lines.replace("patient", "number").replace("mrn", "patient"))


def test_ids_that_were_taken_for_numbers_read_as_they_were_written(tmp_path):
    cells = {"3.0": "3", "3": "3", "1e+05": "100000", "1.23456789012E+11": "123456789012", "12.1": "12.1", "7E3": "7E3"}
    cells["3.000"] = "3.000"  # three thousand, in a German spreadsheet
    assert ids_in(write(tmp_path / "t.csv", "patient", *cells)) == (list(cells.values()), "")


@pytest.mark.parametrize("cell", ["1.23457E+11", "1,23457E+11", "1E+12", "9.9e+15"])
def test_an_id_that_a_spreadsheet_rounded_is_refused(tmp_path, cell):
    assert (
        f"row 2: a spreadsheet has rounded the patient id to {cell}"
        in ids_in(write(tmp_path / "t.csv", "n;patient", f"1;{cell}"))[1]
    )


def test_a_workbook_keeps_fifteen_digits_and_no_more(tmp_path):
    ids, errors = ids_in(workbook(tmp_path / "t.xlsx", [["patient"], [123456789012345], [1234567890123456789]]))
    assert ids[0] == "123456789012345" and "row 2" not in errors and "row 3: a spreadsheet has rounded" in errors


@pytest.mark.parametrize(("word", "patients"), [("NA", 1), ("Unknown", 3), ("n.a.", 2), ("99999", 12), ("0", 3)])
def test_a_placeholder_is_no_patient(tmp_path, word, patients):
    with_ids(tmp_path / "a", lambda n: word if n < patients else f"x{n}", 30)
    study, _, warnings = checked(tmp_path, *ONE)
    assert len(set(study.groups.values())) == 30 - patients + 2 * patients
    assert f"The patient id of {2 * patients} photographs stands for a missing one" in warnings


def test_a_patient_numbered_0_is_a_patient(tmp_path):
    with_ids(tmp_path / "a", lambda n: n)
    assert len(set(checked(tmp_path, *ONE)[0].groups.values())) == 20


def test_an_id_with_and_without_its_zeros_is_one_patient(tmp_path):
    with_ids(tmp_path / "a", lambda n: "007" if n == 0 else n)
    study, _, warnings = checked(tmp_path, *ONE)
    assert len(set(study.groups.values())) == 19 and "See 007 and 7." in warnings


def test_dicom_files_with_one_patient_id_are_refused_by_that_tag(tmp_path):
    for number in range(8):
        dicom(tmp_path / f"a/{number}.dcm", speckles(number), PatientID="TRIAL7")
    write(tmp_path / "a/manifest.csv", "image,label", *(f"{number}.dcm,{number % 2}" for number in range(8)))
    assert "has the same PatientID tag, so the cohort is one patient" in checked(tmp_path, *ONE)[1]


def overlap_is_reported(a, b):
    ids = {Place(name, name): set(map(str, own)) for name, own in (("a", a), ("b", b))}
    return any(overlaps_beyond_chance(ids))


@pytest.mark.parametrize(
    ("a", "b", "reported"),
    [
        (range(100), range(60), False),
        ([f"P{n:03d}" for n in range(1, 50)], [f"P{n:03d}" for n in range(1, 200, 2)], False),
        (range(40100, 40140), range(50100, 50140), False),
        (["NA", 8812], ["NA", 9120], False),
        ([f"MRN{n}" for n in range(40100, 40140)], [f"mrn0{n}" for n in range(40130, 40170)], True),
        ([8812345, 7012391], [8812345, 9912001], True),
        (["483920-01", "512007-01"], ["483920-01", "990113-01"], True),
        (range(1, 800, 3), range(1, 800, 3), True),
        (["smith", "jones"], ["smith", "okoro"], True),
    ],
)
def test_which_overlaps_are_beyond_chance(a, b, reported):
    assert overlap_is_reported(a, b) is reported


@pytest.mark.parametrize(("size", "top"), [(50, 300), (300, 5000), (300, 10**6)])
def test_two_sites_that_number_their_patients_independently_are_seldom_reported(size, top):
    random = np.random.default_rng(0)
    assert sum(overlap_is_reported(*(random.choice(top, size) for _ in "ab")) for _ in range(100)) <= 2


@pytest.fixture
def two_cameras(tmp_path):
    with_ids(tmp_path / "a", lambda n: f"00{480000 + 37 * n}")
    with_ids(tmp_path / "b", lambda n: 480000 + 37 * n, 16)
    return tmp_path


def patients_in_two_splits(study):
    found = {(int(study.photographs[use.image_id].patient), split) for use, split in study.splits.items()}
    return len(found) - len(dict(found))


def test_the_same_record_numbers_in_two_cohorts_are_refused_until_the_study_file_says_which_it_is(two_cameras):
    assert "a and b have 16 patient ids in common" in checked(two_cameras, *TWO)[1]
    study, errors, warnings = checked(two_cameras, *TWO, "shares_patients_with = ['a']")
    assert not errors and "share 16 patients" in warnings and not patients_in_two_splits(study)
    study, errors, _ = checked(two_cameras, *TWO, "shares_patients_with = []")
    assert not errors and len(set(study.groups.values())) == 36
    assert "names 'c', which is no cohort" in checked(two_cameras, *TWO, "shares_patients_with = ['c']")[1]


def test_naming_one_cohort_says_nothing_of_a_third(two_cameras):
    with_ids(two_cameras / "c", lambda n: 480000 + 37 * n, 12)
    third = "[cohorts.c]", "classification = 'c/manifest.csv'"
    errors = checked(two_cameras, *TWO, "shares_patients_with = ['a']", *third)[1]
    assert "b and c have 12" in errors and "a and b have" not in errors


def test_a_source_for_each_patient_is_warned_of(tmp_path):
    cohort(tmp_path / "a", source=lambda n: f"name {n}")
    assert "20 sources have one patient each" in checked(tmp_path, "cohorts.a.classification = 'a/manifest.csv'")[2]
