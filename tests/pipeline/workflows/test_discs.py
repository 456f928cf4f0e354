"""The built-in finder on drawn eyes that it never saw, whose discs are known."""

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

import fundusgap as api
from pipeline.core.problems import Findings
from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import STUDIO, photograph
from pipeline.imaging.discs import enclosing_circle
from pipeline.imaging.reading import read_mask
from pipeline.intake.folders import folder_table
from pipeline.learning.finder import FINDER_FILE
from pipeline.stats.overlap import overlap
from tests.drawing import checked, save, write


def shot(number):
    random = np.random.default_rng([99, number])
    return photograph(paint_eye(0.3 + 0.1 * number, False, 0.3, random), bool(number % 2), STUDIO, random)


def mask(out, row):
    return np.asarray(Image.open(out / row["disc_mask"])) > 0


def test_the_finder_is_small_enough_to_ship():
    assert FINDER_FILE.stat().st_size < 10e6


def test_a_manifest_gives_masks_and_a_manifest_in_its_order_with_its_columns(tmp_path, fundusgap):
    shots = {"b/1.png": shot(0), "a/1.png": shot(1), "=2.png": shot(2)}
    for name, each in shots.items():
        save(tmp_path / "in" / name, each.pixels)
    lines = (f"{name},00{number},glaucoma,6{number}" for number, name in enumerate(shots))
    manifest, out = write(tmp_path / "in/list.csv", "File name,patient,label,age", *lines), tmp_path / "out"
    outcome = fundusgap("discs", f"north={manifest}", "--out", out)
    rows = pd.read_csv(out / "discs.csv", dtype=str).to_dict("records")
    assert "found on 3, is doubtful on 0" in outcome.out
    assert [(row["disc"], row["gradable"], row["patient"], row["age"]) for row in rows] == [
        ("found", "true", f"00{number}", f"6{number}") for number in range(3)
    ]
    assert all(overlap(each.disc, mask(out, row)).iou > 0.85 for each, row in zip(shots.values(), rows, strict=True))
    study = checked(out, "cohorts.a = { classification = 'discs.csv', test_only = true }")[0]
    assert [each.file.resolve() for each in study.photographs.values()] == [tmp_path / "in" / name for name in shots]
    assert all(each.readable and each.disc_mask.is_file() for each in study.photographs.values())
    assert "exists already" in fundusgap("discs", manifest, "--out", out).err


def test_discs_csv_keeps_a_graders_verdict_and_the_split_and_its_masks_never_pass_for_an_experts(tmp_path):
    for number in range(2):
        save(tmp_path / f"{number}.png", shot(number).pixels)
    lines = "image,label,gradable,split,data", "0.png,1,no,train,synthetic", "1.png,0,yes,test,synthetic"
    api.discs(write(tmp_path / "m.csv", *lines), tmp_path / "out", quiet=True)
    rows = pd.read_csv(tmp_path / "out/discs.csv", dtype=str)[["disc", "gradable", "split", "data"]]
    assert rows.to_numpy().tolist() == [
        ["found", "false", "train", "synthetic"],
        ["found", "true", "test", "synthetic"],
    ]
    assert (
        "2 photographs with a model-labelled disc_mask"
        in checked(tmp_path, "cohorts.a.segmentation = 'out/discs.csv'")[2]
    )
    drafted = api.init(tmp_path / "out/discs.csv", tmp_path / "drafted.toml", quiet=True).read_text()
    assert "segmentation" not in drafted and checked(tmp_path, drafted)[0].file.synthetic
    assert [image.split("/")[-1] for image in folder_table(tmp_path, Findings()).columns["image"]] == ["0.png", "1.png"]


def test_a_large_turned_jpeg_gets_an_upright_mask_of_its_own_size(tmp_path):
    eye, exif = shot(3), Image.Exif()
    exif[274] = 6
    large = cv2.resize(eye.pixels, None, fx=5, fy=5, interpolation=cv2.INTER_CUBIC)
    save(tmp_path / "in/eye.JPG", np.rot90(large).copy(), exif=exif)
    write(tmp_path / "in/._eye.JPG", "a resource fork")
    (row,) = api.discs(tmp_path / "in", tmp_path / "out", quiet=True).to_dict("records")
    assert overlap(np.kron(eye.disc, np.ones((5, 5), bool)), mask(tmp_path / "out", row)).iou > 0.85


def test_the_mask_of_a_photograph_that_is_stored_upside_down_reads_back(tmp_path):
    eye, exif = shot(3), Image.Exif()
    exif[274] = 3
    file = save(tmp_path / "in/eye.jpg", np.rot90(eye.pixels, 2).copy(), exif=exif)
    (row,) = api.discs(tmp_path / "in", tmp_path / "out", quiet=True).to_dict("records")
    assert overlap(eye.disc, read_mask(tmp_path / "out" / row["disc_mask"], file)).iou > 0.85


def test_what_shows_no_disc_is_ungradable_and_never_found(tmp_path):
    eye = shot(4)
    disc, (temple, flower) = enclosing_circle(eye.disc), load_sample_images().images
    without_disc = eye.pixels[:, : round(disc.x - 2.5 * disc.radius)]
    nothing = {"temple": temple, "flower": flower, "beside": without_disc, "black": 0 * eye.pixels}
    poor = {"dark": eye.pixels // 9, "blurred": cv2.GaussianBlur(eye.pixels, (0, 0), 7)}
    poor["cataract"] = (0.08 * cv2.GaussianBlur(eye.pixels, (0, 0), 2) + 0.92 * np.array([170, 110, 70])).astype(
        np.uint8
    )
    files = {name: save(tmp_path / f"{name}.png", pixels) for name, pixels in (nothing | poor).items()}
    rows = api.discs(pd.DataFrame({"image": map(str, files.values())}), tmp_path / "out", quiet=True)
    assert not rows["gradable"].any() and "found" not in set(rows["disc"][: len(nothing)])
    assert rows["disc_mask"].isna().tolist() == (rows["disc"] == "not found").tolist()


def test_an_unreadable_file_stops_it_unless_the_study_leaves_those_out(tmp_path, fundusgap):
    save(tmp_path / "eye.png", shot(0).pixels)
    manifest = write(tmp_path / "m.csv", "image", write(tmp_path / "bad.jpg", "text").name, "eye.png")
    outcome = fundusgap("discs", manifest, "--out", tmp_path / "out")
    assert outcome.status == 2 and "m.csv, row 2" in outcome.err and not (tmp_path / "out").exists()
    study = write(tmp_path / "s.toml", "leave_out_unreadable = true", "cohorts.a.classification = 'm.csv'")
    assert api.discs(study, tmp_path / "out", quiet=True)["reason"].tolist()[0] == "unreadable file"


@pytest.mark.parametrize(
    ("source", "by", "warned"), [("HYGD", "auto", True), ("HYGD", "segmenter", False), ("shrfs", "auto", False)]
)
def test_a_study_is_told_of_sets_that_the_finder_learnt_from(tmp_path_factory, source, by, warned):
    folder = tmp_path_factory.mktemp("study")
    save(folder / "0.png", shot(0).pixels)
    write(folder / "m.csv", "image,label,source", f"0.png,normal,{source}")
    warnings = checked(folder, "cohorts.a.classification = 'm.csv'", f"settings.crop.by = '{by}'")[2]
    assert ("finder learnt from (HYGD 1)" in warnings) == warned


def test_the_audit_names_a_photograph_with_too_few_vessels(tmp_path):
    eye = shot(0).pixels
    save(tmp_path / "clear.png", eye), save(tmp_path / "hazy.png", cv2.GaussianBlur(eye, (0, 0), 25))
    write(tmp_path / "m.csv", "image,label", "clear.png,normal", "hazy.png,normal")
    assert (
        "on 1 photograph to match any but an exact copy. See hazy.png."
        in checked(tmp_path, "cohorts.a.classification = 'm.csv'")[2]
    )
