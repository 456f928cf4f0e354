"""Archives as they come: DICOM exports, names without their subfolders, wide score tables and other drives."""

import ntpath
import os
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pandas as pd
import pytest
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

import fundusgap as api
from pipeline.core import paths
from pipeline.core.problems import Findings, InputError
from pipeline.intake.data import Data, read_data
from pipeline.intake.drafting import Naming
from pipeline.store.photograph_files import note_photograph_files, noted_photograph_files
from tests.drawing import checked, dicom, save, speckles, write

SHEET = "Patient ID,Glaucoma OD,Glaucoma OS", "1,yes,no", "2,no,no", "3,no,yes"
LABELS = {("1", "right"): "glaucoma", ("3", "left"): "glaucoma"}


def read(source, labels=None, pattern=None):
    """The photographs, and the warnings as text."""
    findings = Findings()
    study = read_data(Data([str(source)], Naming(pattern, labels)), findings)
    findings.raise_errors()
    return list(study.photographs.values()), "\n".join(map(str, findings.warnings))


def photograph(path, patient="1", eye="R", **tags):
    return dicom(path, speckles(path), PatientID=patient, ImageLaterality=eye, **tags)


def without_picture(path, storage_class):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = storage_class, uid.generate_uid()
    dataset.save_as(path, implicit_vr=True, enforce_file_format=True)


def export(folder, name="DICOM/{number}"):
    """Both eyes of three patients."""
    for number, (patient, eye) in enumerate((patient, eye) for patient in "123" for eye in "RL"):
        photograph(folder / name.format(number=number, eye=eye), patient, eye, StudyDate="20240131", Manufacturer="M")
    return folder


@pytest.mark.parametrize("name", ["{number}", "DICOM/{number}", "IM{number}_{eye}.dcm", "1.2.840.{number}"])
def test_a_sheet_is_joined_by_the_tags_however_the_files_are_named(tmp_path, name):
    photographs, _ = read(export(tmp_path / "export", name), write(tmp_path / "sheet.csv", *SHEET))
    assert [(found.patient, found.eye, found.label, found.visit, found.attributes) for found in photographs] == [
        (patient, eye, LABELS.get((patient, eye), "normal"), "2024-01-31", {"camera": "M"})
        for patient in "123"
        for eye in ("right", "left")
    ]


def test_what_is_no_colour_fundus_photograph_is_skipped_and_counted(tmp_path):
    folder = export(tmp_path / "export")
    for number in "12":
        photograph(folder / f"DICOM/scan{number}", SOPClassUID=uid.OphthalmicTomographyImageStorage)
    dicom(folder / "DICOM/grey", speckles("grey")[..., 0], "MONOCHROME2")
    without_picture(folder / "DICOM/report", uid.EncapsulatedPDFStorage)
    without_picture(folder / "DICOMDIR", uid.MediaStorageDirectoryStorage)
    save(folder / "program/logo.png")
    (folder / "program/table.bin").write_bytes(b"\x08\x00" + bytes(range(200)))
    photographs, warnings = read(folder)
    assert len(photographs) == 6
    assert "2 OCT scans, 1 infrared or other grey image, 1 report, 1 index or data file." in warnings
    assert "as a viewer's or as previews: 1 other picture." in warnings


def test_other_photographs_beside_dicom_are_read_but_not_its_previews(tmp_path):
    export(tmp_path, "{number}.dcm")
    for name in ("0.jpg", "Thumbnails/a.jpg", "older/a.jpg"):
        save(tmp_path / name)
    save(tmp_path / "older/b", format="JPEG")
    assert [found.path for found in read(tmp_path)[0]][6:] == ["older/a.jpg", "older/b"]


def test_a_manifest_loses_its_scans_too_unless_the_cohort_keeps_them(tmp_path):
    photograph(tmp_path / "a", ImageType=["ORIGINAL", "PRIMARY", "", "REDFREE"])
    photograph(tmp_path / "b", "2")
    assert [found.path for found in read(write(tmp_path / "both.csv", "image,label", "a,1", "b,0"))[0]] == ["b"]
    with pytest.raises(InputError, match=r'only 1 red-free image.*keep_dicom = \["red-free"\]'):
        read(write(tmp_path / "one.csv", "image,label", "a,1"))
    study = write(tmp_path / "study.toml", "cohorts.a = { classification = 'both.csv', keep_dicom = 'red-free' }")
    assert [found.path for found in read(study)[0]] == ["a", "b"]


def test_a_photograph_without_its_eye_gets_no_label(tmp_path):
    photograph(export(tmp_path / "export") / "odd", "1", "B")
    photographs, warnings = read(tmp_path / "export", write(tmp_path / "sheet.csv", *SHEET))
    assert [found.path for found in photographs if found.label is None] == ["odd"]
    assert "for 1 photograph whose DICOM tags give no eye" in warnings


def test_file_names_give_the_patients_where_the_tags_do_not_fit_the_sheet(tmp_path):
    for patient in "123":
        photograph(tmp_path / f"export/{patient}_R.dcm", f"MRN{patient}")
    photographs, _ = read(tmp_path / "export", write(tmp_path / "sheet.csv", *SHEET))
    assert [(found.patient, found.label) for found in photographs] == [
        ("1", "glaucoma"),
        ("2", "normal"),
        ("3", "normal"),
    ]


def test_one_manifest_s_patient_wins_over_the_tag_in_another(tmp_path):
    photograph(tmp_path / "a", "ANON7")
    write(tmp_path / "first.csv", "image,label", "a,1")
    write(tmp_path / "second.csv", "image,patient", "a,P1")
    study = write(
        tmp_path / "study.toml", "cohorts.a.classification = 'first.csv'", "cohorts.b.classification = 'second.csv'"
    )
    assert [found.patient for found in read(study)[0]] == ["P1"]


def two_visits(tmp_path, heading, *dates):
    for date in ("20240102", "20240305"):
        photograph(tmp_path / "export" / date, StudyDate=date)
    rows = (f'1,"{date}",{label},no' for date, label in zip(dates, ("no", "yes"), strict=True))
    sheet = write(tmp_path / "sheet.csv", f"MRN,{heading},Glaucoma OD,Glaucoma OS", *rows)
    return [found.label for found in read(tmp_path / "export", sheet)[0]]


@pytest.mark.parametrize(
    ("heading", "first", "second"),
    [
        ("Exam date", "2024-01-02 00:00:00", "2024-03-05T09:30"),
        ("Date", "02/01/2024", "05/03/2024"),
        ("Date", "1/2/24", "3/5/24 9:30 AM"),
        ("StudyDate", "20240102", "20240305"),
        ("Visit", "2-Jan-24", "March 5, 2024"),
        ("Date", "45293", "45356.4"),
        ("Untersuchung", "02.01.2024", "05.03.2024"),
    ],
)
def test_each_visit_gets_the_label_of_its_date(tmp_path, heading, first, second):
    assert two_visits(tmp_path, heading, first, second) == ["normal", "glaucoma"]


def test_dates_that_fit_both_ways_are_refused(tmp_path):
    with pytest.raises(InputError, match="could have the day or the month first"):
        two_visits(tmp_path, "Date", "02/01/2024", "01/02/2024")


def test_dicom_without_colour_is_named_where_its_tags_do_not_tell(tmp_path):
    dicom(export(tmp_path / "a") / "grey", speckles("grey")[..., :1].repeat(3, axis=2))
    assert "No colour in 1 DICOM file" in checked(tmp_path, "cohorts.a.classification = 'a'")[2]


def spread(folder):
    for number in range(6):
        save(folder / f"train/{number % 3}/T{number}.JPG")
        save(folder / f"train/masks/T{number}.png")
    return write(folder / "labels.csv", "Eye ID,Label,Fellow Eye ID", *(f"T{n},{n % 2},T{n ^ 1}" for n in range(6)))


@pytest.mark.parametrize("by_folder", [False, True])
def test_names_are_found_in_subfolders(tmp_path, by_folder):
    table = spread(tmp_path)
    photographs, _ = read(tmp_path / "train", table) if by_folder else read(table)
    assert [(found.file.relative_to(tmp_path).as_posix(), found.label) for found in photographs] == [
        (f"train/{number % 3}/T{number}.JPG", ["normal", "glaucoma"][number % 2]) for number in range(6)
    ]


def test_a_name_in_two_subfolders_is_refused(tmp_path):
    table = spread(tmp_path)
    save(tmp_path / "train/1/T0.JPG")
    with pytest.raises(InputError, match=r"T0 fits several files: 0.T0\.JPG, 1.T0\.JPG"):
        read(table)


def test_a_column_of_scores_for_each_model(tmp_path):
    rows = {"image": list("abcd"), "label": [0, 0, 1, 1], "ResNet": [0.1, 0.2, 0.7, 0.8], "vit": [0.1, 0.6, 0.5, 0.8]}
    pd.DataFrame(rows).to_csv(table := tmp_path / "clinic.csv", index=False)
    with pytest.raises(InputError, match=r'--column "score=ResNet" --column "score=vit".*a row for each model'):
        api.evaluate(table, tmp_path / "out", quiet=True)
    metrics = api.evaluate(table, tmp_path / "out", column={"score": ["resnet", "vit"]}, quiet=True).table("metrics")
    aurocs = metrics[metrics["metric"] == "auroc"]
    assert aurocs[["model", "test_cohort", "value"]].to_numpy().tolist() == [
        ["ResNet", "clinic", 1],
        ["vit", "clinic", 0.75],
    ]


@pytest.mark.parametrize(("second", "fault"), [("b", "sums up the others"), ("c", "no column is named c")])
def test_a_faulty_table_with_a_column_for_each_model(tmp_path, second, fault):
    table = write(tmp_path / "clinic.csv", "image,label,a,b", "x,0,0.1,0.2", "y,1,0.7,0.9", "Total,,0.8,1.1")
    with pytest.raises(InputError, match=fault):
        api.evaluate(table, tmp_path / "out", column={"score": ["a", second]}, quiet=True)


@pytest.mark.parametrize(
    ("path", "written"),
    [(r"C:\photos\a.jpg", "../photos/a.jpg"), (r"D:\a.jpg", "D:/a.jpg"), (r"\\pacs\eye\a.jpg", "//pacs/eye/a.jpg")],
)
def test_a_path_on_windows(monkeypatch, path, written):
    class WindowsPath(PureWindowsPath):
        def absolute(self):
            return self

    monkeypatch.setattr(paths, "os", SimpleNamespace(path=ntpath, sep="\\", fspath=os.fspath))
    assert paths.relative_path(WindowsPath(path), WindowsPath(r"C:\study")) == written


def test_photographs_on_another_drive(tmp_path, monkeypatch):
    def across_drives(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr(
        paths, "os", SimpleNamespace(path=SimpleNamespace(relpath=across_drives), sep=os.sep, fspath=os.fspath)
    )
    folder, sheet = export(tmp_path / "export"), write(tmp_path / "sheet.csv", *SHEET)
    photographs, _ = read(api.init(folder, tmp_path / "study/study.toml", labels=sheet, quiet=True))
    assert [found.name for found in photographs] == [f"DICOM/{number}" for number in range(6)]
    note_photograph_files({"id": photographs[0].file}, tmp_path)
    assert noted_photograph_files(tmp_path) == {"id": folder / "DICOM/0"}


def test_only_one_function_makes_relative_paths():
    sources = (
        file
        for name in ("pipeline", "dashboard", "fundusgap")
        for file in (Path(paths.__file__).parents[2] / name).rglob("*.py")
    )
    assert [file.name for file in sources if "relpath" in file.read_text(encoding="utf-8")] == ["paths.py"]
