"""A folder of photographs and a sheet of patients, as a clinic has them."""

import pytest

import fundusgap as api
from pipeline.core.problems import Findings, InputError
from pipeline.intake.data import Data, read_data
from pipeline.intake.drafting import Naming
from pipeline.intake.patterns import suggested
from pipeline.study.checks.patients import warn_of_doubtful_ids
from tests.drawing import checked, save, workbook, write

NAMES = "007_OD_1.jpg", "007_OS_1.JPG", "12_OD_1.jpg", "12_OD_2.jpg", "30_OS_1.jpg"
SHEET = [
    ["Glaucoma clinic"],
    ["MRN", "Name", "Age", "Glaucoma OS", "Glaucoma OD"],
    [7, "A", 61, "no", "yes"],
    [12, "B", 70, "yes", "no"],
    [99, "C", 50, "no", "no"],
]
EXPECTED = [
    ("007", "right", "glaucoma"),
    ("007", "left", "normal"),
    *[("12", "right", "normal")] * 2,
    ("30", "left", None),
]


@pytest.fixture
def photos(tmp_path):
    for name in NAMES:
        save(tmp_path / "photos" / name, format="JPEG")
    return tmp_path / "photos"


def read(folder, pattern=None, labels=None):
    findings = Findings()
    found = read_data(Data([str(folder)], Naming(pattern, labels)), findings).photographs.values()
    findings.raise_errors()
    return list(found), str(findings.warnings)


def described(photographs):
    return [(each.patient, each.eye, each.label) for each in photographs]


def test_each_eye_gets_its_own_label_and_what_did_not_join_is_counted(photos):
    found, warnings = read(photos, labels=workbook(photos.parent / "sheet.xlsx", SHEET))
    assert described(found) == EXPECTED and found[0].attributes == {"age": "61"}
    assert all(
        words in warnings
        for words in ("no row for 1 photograph", "1 patient without", "Glaucoma OD labels the right eye")
    )


def test_init_writes_the_pattern_and_the_sheets_headings(photos):
    study = api.init(
        photos, photos.parent / "drafted.toml", labels=workbook(photos.parent / "sheet.xlsx", SHEET), quiet=True
    )
    assert 'pattern = "{patient}_{eye}_*.jpg"' in study.read_text()
    assert described(checked(photos.parent, study.read_text())[0].photographs.values()) == EXPECTED


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["patient,OD,OS", "7,yes,no", "007,no,no"], "row 3: the patient 007 has another label in row 2"),
        (["patient,OD,OS", "7,maybe,no"], "row 2: label is 'maybe'"),
        (["patient,OD,OS", "A7,yes,no"], "none of its patients"),
        (["patient,IOP OD,IOP OS", "7,21,14"], "no column looks like labels"),
        (["patient,No glaucoma OD,No glaucoma OS", "7,yes,no"], "no column looks like labels"),
        (["patient,Class,Glaucoma", "7,1,0"], "several columns could be the labels"),
        (["who,OD,OS", "7,yes,no"], "no column looks like patient ids"),
    ],
)
def test_a_sheet_that_cannot_be_joined_names_the_cause(photos, lines, message):
    with pytest.raises(InputError, match=message):
        read(photos, labels=write(photos.parent / "sheet.csv", *lines))


def test_a_sheet_with_a_row_for_each_eye_or_each_file(photos):
    by_eye = write(photos.parent / "eyes.csv", "patient,eye,diagnosis", "7,R,glaucoma", "7,L,normal", "12,R,normal")
    assert described(read(photos, labels=by_eye)[0]) == EXPECTED
    by_file = write(photos.parent / "files.csv", "file,label", "12_OD_2.jpg,glaucoma")
    assert described(read(photos, "{patient}_{eye}_*", by_file)[0]) == [("12", "right", "glaucoma")]


def test_a_sheet_and_a_pattern_leave_another_sources_own_labels_and_patients_alone(photos):
    save(photos.parent / "eye.png")
    public = write(photos.parent / "public.csv", "image,patient,eye,label", "eye.png,7,right,normal")
    naming, findings = Naming("{patient}_{eye}_*.jpg", workbook(photos.parent / "sheet.xlsx", SHEET)), Findings()
    found = read_data(Data([str(public), str(photos)], naming), findings).photographs.values()
    assert described(found) == [("7", "right", "normal"), *EXPECTED]
    assert "public.csv has labels of its own" in str(findings.warnings)


def test_a_photograph_or_a_sheet_of_patients_in_place_of_a_manifest_is_told_apart(photos):
    with pytest.raises(InputError, match="single photograph"):
        read(photos / NAMES[0])
    with pytest.raises(InputError, match="give it with --labels"):
        read(workbook(photos.parent / "sheet.xlsx", SHEET))


def test_a_sheets_own_values_are_interpreted_once(photos):
    write(photos.parent / "dx.csv", "patient,OD,OS", "7,POAG,cataract", "12,none,NTG")
    keys = "classification = 'photos'", "pattern = '{patient}_{eye}_*'", "labels = 'dx.csv'"
    values = "values.label.glaucoma = ['POAG', 'NTG']", "values.label.normal = ['*', 'none']"
    assert described(read(write(photos.parent / "s.toml", "[cohorts.c]", *keys, *values))[0]) == EXPECTED


def test_two_sites_whose_files_have_one_name_are_not_merged_by_chance(tmp_path):
    sites = [tmp_path / name / "labels.csv" for name in ("north", "south")]
    for site in sites:
        save(site.with_name("a.png")), write(site, "image,patient,label", "a.png,1,normal")
    with pytest.raises(InputError, match="2 of its parts would each be the cohort 'labels'"):
        read_data(Data(list(map(str, sites))), Findings())
    assert list(read_data(Data([f"both={site}" for site in sites]), Findings()).file.cohorts) == ["both"]


def test_a_name_that_does_not_fit_the_pattern_is_refused(photos):
    with pytest.raises(InputError, match=r"does not fit 1 name: 12_OD_2\.jpg"):
        read(photos, "{patient}_{eye}_1.jpg")


def test_folders_named_after_both_labels_give_them(tmp_path):
    save(tmp_path / "Glaucoma/a/1.png"), save(tmp_path / "Glaucoma/b/2.png")
    assert described(read(tmp_path)[0]) == [(None, None, None)] * 2
    save(tmp_path / "healthy/3.png")
    assert [each.label for each in read(tmp_path)[0]] == ["glaucoma", "glaucoma", "normal"]


def test_folders_that_each_number_their_patients_from_one_are_warned_of(tmp_path):
    for name in ("glaucoma/1_OD.png", "glaucoma/2_OD.png", "normal/1_OD.png", "normal/2_OS.png"):
        save(tmp_path / name)
    warn_of_doubtful_ids(read_data(Data([str(tmp_path)]), Findings()), findings := Findings())
    assert [each.examples for each in findings.warnings] == ["the right eye of 1"]


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        (["1_left.png", "1_right.png", "2_left.png"], "{patient}_{eye}.png"),
        (["a/OD/x.jpg", "b/OS/y.tif"], "{patient}/{eye}/*.*"),
        (["RET002OD.jpg", "RET004OS.jpg"], "{patient}{eye}.jpg"),
        (["0_0.jpg", "0_1.jpg", "1_0.jpg"], "{patient}_*.jpg"),
        (["a_20230105_101000_OD.jpg", "a_20230105_101200_OS.jpg", "b_20230301_090000_OD.jpg"], "{patient}_*_{eye}.jpg"),
        (["a_2023-01-05_OD.jpg", "a_2023-01-05_OS.jpg", "b_2023-03-01_OD.jpg"], "{patient}_*_{eye}.jpg"),
        (["a/2023_01_05_OD.jpg", "a/2023_01_05_OS.jpg", "b/2024_03_01_OD.jpg"], "{patient}/*_{eye}.jpg"),
        (["a/1_OD.jpg", "a/2_OD.jpg", "b/1_OD.jpg"], "{patient}/*_{eye}.jpg"),
        (["a/img1_OD.jpg", "a/img2_OS.jpg", "b/img3_OD.jpg"], "{patient}/*_{eye}.jpg"),
        (["2023-01-05/7_OD.jpg", "2023-01-05/8_OD.jpg", "2023-03-01/7_OD.jpg"], "{patient}_{eye}.jpg"),
        (["20230105001_OD.jpg", "20230105002_OS.jpg"], "{patient}_{eye}.jpg"),
        (["40_1_OD.jpg", "40_1_OS.jpg", "40_2_OD.jpg", "41_1_OD.jpg"], "{patient}_*_{eye}.jpg"),
        (["IMG_001.jpg", "IMG_002.jpg"], None),
        (["paper.jpg", "label.jpg"], None),
        (["glaucoma/1.jpg", "glaucoma/2.jpg", "normal/1.jpg"], None),
    ],
)
def test_the_pattern_that_is_suggested(names, pattern):
    assert suggested(names) == pattern


def test_a_sheets_split_is_kept(photos):
    sheet = write(photos.parent / "sheet.csv", "patient,label,split", "7,1,train", "12,0,test", "30,0,test")
    uses = read_data(Data([str(photos)], Naming(None, sheet)), Findings()).uses
    assert [use.given_split for use in uses] == ["train", "train", "test", "test", "test"]


def test_labels_that_are_listed_in_the_other_order_than_the_eyes_are_refused(photos):
    write(photos / "list.csv", "photo_OD,photo_OS,dx_OD,dx_OS", "007_OD_1.jpg,007_OS_1.JPG,1,0")
    columns = "columns = { image = ['photo_OD', 'photo_OS'], label = ['dx_OS', 'dx_OD'] }"
    errors = checked(photos, "[cohorts.a]", "classification = 'list.csv'", columns)[1]
    assert "the label in dx_OS would go with the photograph in photo_OD" in errors
