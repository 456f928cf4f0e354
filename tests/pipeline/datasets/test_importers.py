import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image, ImageDraw
from scipy.io import savemat

from pipeline.imaging.reading import read_mask
from tests.drawing import circle, dicom, save, speckles, workbook, write

DISC, CUP = circle(), circle(radius=5)
NUMBERED = DISC.astype(np.uint8) + CUP


@pytest.fixture
def root(tmp_path):
    """Doubled, and littered as archives from a Mac are."""
    write(tmp_path / "download/__MACOSX/set/._Im001_ACRIMA.jpg", "")
    write(tmp_path / "download/set/set/.DS_Store", "")
    return tmp_path / "download/set/set"


@pytest.fixture
def imported(tmp_path, fundusgap):
    """The manifest's rows, with their masks read."""

    def run(dataset, *options):
        out = tmp_path / "out"
        shutil.rmtree(out, ignore_errors=True)
        outcome = fundusgap("import", dataset, tmp_path / "download", "--out", out, *options)
        assert outcome.status == 0, outcome.err
        rows = list(csv.DictReader((out / "manifest.csv").read_text().splitlines()))
        for row in rows:
            assert (out / row["image"]).is_file()
            for column in ("disc_mask", "cup_mask"):
                row[column] = read_mask(out / row[column], out / row["image"]) if row.get(column) else None
        return rows

    return run


def cells(rows, *columns):
    return [(Path(row["image"]).stem, *(row.get(column, "") for column in columns)) for row in rows]


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def has_both_masks(row):
    return np.array_equal(row["disc_mask"], DISC) and np.array_equal(row["cup_mask"], CUP)


def ring(x, y, radius):
    return [[x + radius * np.cos(angle), y + radius * np.sin(angle)] for angle in np.linspace(0, 2 * np.pi, 40)]


def test_a_partial_download_imports_with_its_counts_credit_and_a_warning(root, tmp_path, fundusgap):
    save(root / "Images/Im001_ACRIMA.jpg")
    outcome = fundusgap("import", "ACRIMA", tmp_path / "download", "--out", tmp_path / "out")
    assert outcome.status == 0
    assert all(text in outcome.out for text in ("705", "Diaz-Pinto", "CC BY 4.0"))
    assert "1 photographs for 705" in outcome.err
    assert "exists already" in fundusgap("import", "acrima", root, "--out", tmp_path / "out").err


@pytest.mark.parametrize(("dataset", "message"), [("hygd", "holds no hygd photograph"), ("r", "no importer 'r'")])
def test_the_wrong_folder_or_name_writes_nothing(root, tmp_path, fundusgap, dataset, message):
    outcome = fundusgap("import", dataset, root, "--out", tmp_path / "out")
    assert (outcome.status, message in outcome.err, (tmp_path / "out").exists()) == (2, True, False)


def test_acrima_reads_the_label_from_the_file_name_alone(root, imported):
    save(root / "my_g_mirror/Im001_ACRIMA.jpg"), save(root / "my_g_mirror/Im310_g_ACRIMA.JPG")
    assert cells(imported("acrima"), "label", "view") == [
        ("Im001_ACRIMA", "normal", "crop"),
        ("Im310_g_ACRIMA", "glaucoma", "crop"),
    ]


def test_hygd(root, imported):
    save(root / "Images/0_0.jpg"), save(root / "Images/150_13.jpg")
    write(
        root / "Labels.csv",
        "\ufeffImage Name,Patient,Label,Quality Score,",
        "150_13.jpg,150,GON-,4.5,",
        "0_0.jpg,0,GON+,6.18,",
    )
    assert cells(imported("hygd"), "patient", "label", "quality_score") == [
        ("0_0", "0", "glaucoma", "6.18"),
        ("150_13", "150", "normal", "4.5"),
    ]


def test_plain_folders(root, imported):
    for name in ("Glaucoma/visit 1/a.JPG", "Non-Glaucoma/b.png", "suspect/c.png", "unsorted/d.png"):
        save(root / name)
    assert cells(imported("folders"), "label") == [("a", "glaucoma"), ("b", "normal"), ("c", "")]


def test_a_project_folder_named_glaucoma_labels_nothing(root, imported):
    for name in ("controls/a.png", "glaucoma/b.png", "other/c.png", "suspects/d.png"):
        save(root / "glaucoma" / name)
    assert cells(imported("folders"), "label") == [("a", "normal"), ("b", "glaucoma"), ("d", "")]


@pytest.mark.parametrize(
    ("glaucoma", "normal"),
    [
        ("glaucoma/Train/Glaucoma_Positive", "glaucoma/Train/Glaucoma_Negative"),
        ("train/RG", "train/NRG"),
        ("glaucoma/glaucoma_001", "normal/RG"),
        ("glaucoma/early_glaucoma", "normal/control_01"),
    ],
)
def test_common_names_of_label_folders(root, imported, glaucoma, normal):
    save(root / glaucoma / "a.png"), save(root / normal / "b.png")
    assert sorted(cells(imported("folders"), "label")) == [("a", "glaucoma"), ("b", "normal")]


@pytest.mark.parametrize(
    ("glaucoma", "normal"),
    [
        ("train/early_glaucoma", "train/anormal_control"),
        ("glaucoma/1", "glaucoma/0"),
        ("glaucoma/sick", "glaucoma/well"),
        ("Glaucoma/yes", "Glaucoma/Glaucoma absent"),
        ("advanced glaucoma", "normal"),
    ],
)
def test_unclear_folders_are_listed_until_the_user_says_what_they_mean(
    root, tmp_path, fundusgap, imported, glaucoma, normal
):
    save(root / glaucoma / "a.png"), save(root / normal / "b.png")
    outcome = fundusgap("import", "folders", root, "--out", tmp_path / "out")
    assert outcome.status == 2 and Path(glaucoma).name in outcome.err and "--label" in outcome.err
    rows = imported("folders", "--label", f"{glaucoma}=glaucoma", "--label", f"{normal}=normal")
    assert sorted(cells(rows, "label")) == [("a", "glaucoma"), ("b", "normal")]


def test_dicom_without_a_picture_is_no_photograph(root, imported):
    for label in ("glaucoma", "normal"):
        dicom(root / label / "IM1", speckles(label))
    for name, kind in (
        ("DICOMDIR", pydicom.uid.MediaStorageDirectoryStorage),
        ("a.dcm", pydicom.uid.BasicTextSRStorage),
    ):
        dataset = pydicom.Dataset()
        dataset.SOPClassUID, dataset.SOPInstanceUID = kind, "1.2"
        dataset.save_as(root / "glaucoma" / name, implicit_vr=True, enforce_file_format=True)
    assert cells(imported("folders"), "label") == [("IM1", "glaucoma"), ("IM1", "normal")]


def test_drishti_falls_back_on_its_decisions_workbook_and_names_the_files_that_it_lacks(
    root, tmp_path, imported, fundusgap
):
    for number in (1, 2):
        save(root / f"Training/Images/drishtiGS_00{number}.png")
    lacking = fundusgap("import", "drishti", root, "--out", tmp_path / "unlabelled").err
    assert "No label was found for 2 photographs" in lacking and "Drishti-GS1_diagnosis.xlsx" in lacking
    rows = [["IMAGE NUMBER", "TILT(Y/N)", "Normal/Glaucomal"], [2, "N", "G"], [1, "Y", "N"]]
    workbook(root / "Training/GT/Notching_&_Image__level_decisions.xlsx", rows)
    assert cells(imported("drishti-gs"), "label") == [("drishtiGS_001", "normal"), ("drishtiGS_002", "glaucoma")]


@pytest.mark.parametrize("folder", ["mask", "Masks", "gts", "Disc_Cup_Masks"])
@pytest.mark.parametrize("levels", [(0, 1, 2), (255, 128, 0), (0, 128, 255)])
def test_refuge_masks_as_png_in_any_coding(root, imported, folder, levels):
    save(root / "val/images/V0001.jpg"), save(root / f"val/{folder}/V0001.png", np.array(levels, np.uint8)[NUMBERED])
    assert has_both_masks(imported("refuge")[0])


def test_drishti_takes_three_of_four_experts_and_five_readers(root, imported, tmp_path):
    save(root / "Training/Images/GLAUCOMA/drishtiGS_002.png"), save(root / "Test/Images/drishtiGS_001.png")
    truth = root / "Training/GT/drishtiGS_002"
    soft = np.select([circle(radius=8), DISC, circle(radius=13)], [255, 191, 128]).astype(np.uint8)
    save(truth / "SoftMap/drishtiGS_002_ODsegSoftmap.png", soft)
    save(truth / "SoftMap/drishtiGS_002_cupsegSoftmap.png", CUP.astype(np.uint8) * 255)
    write(truth / "drishtiGS_002_cdrValues.txt", "0.8 0.7 0.9 0.6")
    sheet = [[], [], [], ["", "Drishti-GS File", "Patient ID", "Marking"], []]
    sheet.append([1, "drishtiGS_001'", 1077987, -1, -1, 1, -1, -1, "Normal"])
    sheet.append([2, "drishtiGS_002'", 1077987, 1, 1, 1, -1, 1, "Glaucomatous"])
    workbook(root.parent / "Drishti-GS1_diagnosis.xlsx", sheet)
    rows = imported("drishti-gs")
    assert cells(rows, "patient", "label", "expert_cdr", "split") == [
        ("drishtiGS_001", "1077987", "normal", "", ""),
        ("drishtiGS_002", "1077987", "glaucoma", "0.7500", ""),
    ]
    assert rows[0]["disc_mask"] is None and has_both_masks(rows[1])
    readings = csv.DictReader((tmp_path / "out/readings.csv").read_text().splitlines())
    assert "".join(row["grade"][0] for row in readings) == "nngnn" + "gggng"
    assert [row["split"] for row in imported("drishti-gs", "--published-split")] == ["test", "train"]


def test_rim_one_is_imported_once_and_its_eye_is_not_the_stereo_half(root, imported):
    name = "r3_S-4-R_left_half"
    first = save(root / f"RIM-ONE_DL_images/partitioned_by_hospital/test_set/glaucoma/{name}.png")
    save(root / f"RIM-ONE_DL_images/partitioned_randomly/training_set/glaucoma/{name}.png", Image.open(first))
    for part, mask in (("Disc", DISC), ("Cup", CUP)):
        save(root / f"RIM-ONE_DL_reference_segmentations/glaucoma/{name}-1-{part}-T.png", mask)
    rows = imported("rim-one-dl")
    assert cells(rows, "label", "eye", "view", "published_split") == [(name, "glaucoma", "right", "crop", "test")]
    assert has_both_masks(rows[0])


def test_refuge_has_white_backgrounds_and_two_label_sheets(root, imported):
    for name in ("Training400/Non-Glaucoma/n0001", "Training400/Glaucoma/g0001", "Val/V0001", "Test400/T0001"):
        save(root / f"{name}.jpg")
        save(root / f"Disc_Cup_Masks/{name[-5:]}.bmp", (255 - 127 * DISC - 128 * CUP).astype(np.uint8))
    workbook(root / "Fovea_locations.xlsx", [["ID", "ImgName", "Glaucoma Label"], [1, "V0001.jpg", 1]])
    workbook(root / "Glaucoma_label_and_Fovea_location.xlsx", [["ImgName", "Label(Glaucoma=1)"], ["T0001.jpg", 0]])
    rows = imported("refuge")
    assert dict(cells(rows, "label")) == {
        "g0001": "glaucoma",
        "n0001": "normal",
        "V0001": "glaucoma",
        "T0001": "normal",
    }
    assert all(map(has_both_masks, rows))


def test_refuge_from_the_kaggle_bundle_has_no_test_labels(root, imported):
    for part, name in (("val", "V0001"), ("test", "T0001")):
        save(root / f"{part}/Images/{name}.jpg"), save(root / f"{part}/Images_Cropped/{name}.jpg")
        save(root / f"{part}/Masks/{name}.png", NUMBERED)
    write(root / "val/index.json", json.dumps({"0": {"ImgName": "V0001.jpg", "Label": 1}}))
    rows = imported("refuge")
    assert cells(rows, "label") == [("T0001", ""), ("V0001", "glaucoma")]
    assert all(map(has_both_masks, rows))


def test_papila_keeps_suspects_apart_unless_asked(root, imported):
    for eye, diagnosis in (("OD", 1), ("OS", 2)):
        save(root / f"FundusImages/RET002{eye}.jpg")
        save(root / f"ExpertsSegmentations/ImagesWithContours/Opht_cont_RET002{eye}.jpg")
        sheet = [["", "Age"], [], ["ID"], ["#002", 47, 1, diagnosis]]
        workbook(root / f"ClinicalData/patient_data_{eye.lower()}.xlsx", sheet)
    for name, radius in (("exp1", 9.6), ("exp2", 13), ("exp2 2", 3)):
        lines = (f"{x} {y}" for x, y in ring(40, 20, radius))
        write(root / f"ExpertsSegmentations/Contours/RET002OD_disc_{name}.txt", *lines)
    rows = imported("papila")
    assert cells(rows, "patient", "eye", "label", "age", "sex") == [
        ("RET002OD", "002", "right", "glaucoma", "47", "female"),
        ("RET002OS", "002", "left", "", "47", "female"),
    ]
    assert iou(rows[0]["disc_mask"], DISC) > 0.93
    assert imported("papila", "--suspects", "normal")[1]["label"] == "normal"


def test_origa_never_resizes_an_untrimmed_mask(root, imported):
    for name in ("001", "002", "003"):
        save(root / f"Images/{name}.jpg"), save(root / f"Images_Square/{name}.jpg")
    save(root / "Masks/001.png", NUMBERED)
    (root / "Semi-automatic-annotations").mkdir()
    savemat(root / "Semi-automatic-annotations/002.mat", {"mask": np.pad(NUMBERED, ((0, 0), (9, 9)))})
    savemat(root / "Semi-automatic-annotations/003.mat", {"mask": NUMBERED})
    write(root / "OrigaList.csv", "Eye,Filename,ExpCDR,Set,Glaucoma", "OS,002.jpg,0.7,B,1", "OD,001.jpg,0.5,A,0")
    rows = imported("origa")
    assert cells(rows, "label", "eye") == [("001", "normal", "right"), ("002", "glaucoma", "left"), ("003", "", "")]
    assert [has_both_masks(row) for row in rows] == [True, False, True]
    assert rows[1]["disc_mask"] is None


def test_g1020_keeps_the_disc_that_holds_the_cup(root, imported):
    shapes = [("disc", ring(14, 30, 13)), ("disc", ring(40, 20, 9.6)), ("cup", ring(40, 20, 5))]
    shapes.append(("discLoc", [[0, 0], [60, 40]]))
    for name, drawn in (("image_0", shapes), ("image_7", shapes[2:])):
        save(root / f"Images/{name}.jpg"), save(root / f"NerveRemoved_Images/{name}.jpg")
        write(root / f"Images/{name}.json", json.dumps({"shapes": [{"label": a, "points": b} for a, b in drawn]}))
    write(root / "G1020.csv", "imageID,binaryLabels", "image_7.jpg,0", "image_0.jpg,1")
    rows = imported("g1020")
    assert cells(rows, "label") == [("image_0", "glaucoma"), ("image_7", "normal")]
    assert iou(rows[0]["disc_mask"], DISC) > 0.93
    assert rows[1]["disc_mask"] is None


@pytest.mark.parametrize("kind", ["tif", "jpg"])
def test_riga_outlines_are_recovered_from_the_pen(root, imported, kind):
    clean = Image.new("RGB", (400, 300), (190, 90, 40))
    for folder, x in (("MESSIDOR", 150), ("Magrabia/MagrabiFemale", 250)):
        save(root / folder / f"image1prime.{kind}", clean)
        for reader, radius in enumerate((56, 58, 60, 60, 62, 80), 1):
            marked = clean.copy()
            pen = ImageDraw.Draw(marked)
            for each in (radius, 30):
                pen.arc((x - each, 140 - each, x + each, 140 + each), 10, 360, (0, 40 * reader, 200), 3)
            save(root / folder / f"Image1{f'-{reader}' * (reader > 1)}.{kind}", marked)
    save(root / "BinRushed/BinRushed1/image1-1.jpg", clean)
    rows = imported("riga")
    assert [row["collection"] for row in rows] == ["MESSIDOR", "Magrabia"]
    for row, x in zip(rows, (150, 250), strict=True):
        assert iou(row["disc_mask"], circle((300, 400), x, 140, 60.5)) > 0.95
        assert iou(row["cup_mask"], circle((300, 400), x, 140, 30.5)) > 0.9


def test_riga_plus_takes_the_majority_of_its_masks(root, imported):
    save(root / "RIGA/MESSIDOR_Base1/Labeled/image1.tif"), save(root / "RIGA/MESSIDOR_Base1/Unlabeled/image2.tif")
    for reader in range(1, 7):
        levels = 255 * (DISC if reader > 2 else circle(radius=14)) - 127 * CUP
        save(root / f"RIGA-mask/MESSIDOR_Base1/Labeled/image1-{reader}.tif", levels.astype(np.uint8))
    (row,) = imported("riga")
    assert has_both_masks(row)
