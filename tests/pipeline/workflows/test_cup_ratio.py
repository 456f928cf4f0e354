"""The built-in cup-to-disc ratio through the commands, on drawn eyes whose cups are known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

import fundusgap as api
from dashboard.figures.cups import bland_altman_chart
from dashboard.views import cups
from dashboard.views.run_data import RunData
from pipeline.config.settings import SegmenterRecipe
from pipeline.core.vocabulary import DiscOrigin, Framing
from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import STUDIO, photograph
from pipeline.imaging.discs import enclosing_circle
from pipeline.imaging.windows import Window, cut
from pipeline.learning import cup_measuring
from pipeline.learning.compute import choose_compute
from pipeline.learning.models import Runtime
from pipeline.steps import stored_run
from pipeline.steps.crops import Crop
from pipeline.steps.cups import Decoded, StudyTrainedCups
from pipeline.store.pseudonyms import copy_with_pseudonyms
from pipeline.store.reader import Run
from pipeline.study.checks.training_data import CUP_SEGMENTERS_SETS, public_set_of
from pipeline.study.photographs import Photograph
from tests.dashboard.claims import Claims
from tests.drawing import checked, circle, save, write
from tests.supplied import model_file

EYES = 12


def shot(number):
    """Odd numbers have the large cups."""
    random = np.random.default_rng([77, number])
    return photograph(paint_eye(0.3 + 0.4 * (number % 2) + number / 200, False, 0.3, random), False, STUDIO, random)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The first two eyes arrive as tight crops. The last picture shows no eye."""
    folder, rows = tmp_path_factory.mktemp("cups"), []
    for number in range(EYES):
        eye, cropped = shot(number), number < 2
        window = enclosing_circle(eye.disc).window(1.5)
        save(folder / f"photos/{number}.png", cut(eye.pixels, window, 160) if cropped else eye.pixels)
        row = {"image": f"photos/{number}.png", "label": number % 2, "view": "crop" if cropped else "full"}
        rows.append(row | {"vertical_cdr": round(eye.cup.any(axis=1).sum() / eye.disc.any(axis=1).sum(), 3)})
        if number == 3:
            save(folder / "disc.png", eye.disc), save(folder / "cup.png", eye.cup)
            rows[-1] |= {"disc_mask": "disc.png", "cup_mask": "cup.png"}
    save(folder / "photos/wall.png", np.full((96, 96, 3), 120, np.uint8))
    rows.append({"image": "photos/wall.png", "label": 0, "view": "full"})
    pd.DataFrame(rows).to_csv(folder / "clinic.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def run(folder):
    return api.validate(f"clinic={folder / 'clinic.csv'}", out=folder / "out", quiet=True)


def image_id(run, name):
    return run.table("images").set_index("path").at[f"photos/{name}.png", "image_id"]


def test_with_no_model_the_ratio_is_tested_and_a_picture_with_no_disc_gets_none(folder, run):
    rows = run.table("cup_ratios").merge(run.table("images")).merge(run.table("predictions", model="cup_ratio"))
    truth = pd.read_csv(folder / "clinic.csv").set_index("image")["vertical_cdr"][rows["path"]]
    assert len(rows) == EYES and (rows["score"] == rows["ratio"]).all()
    assert np.abs(rows["ratio"] - truth.to_numpy()).mean() < 0.12
    assert run.table("refusals")["image_id"].tolist() == [image_id(run, "wall")]
    auroc = run.table("metrics", metric="auroc")["value"].item()
    assert auroc == pytest.approx(roc_auc_score(rows["label"] == "glaucoma", rows["ratio"])) and auroc > 0.9
    assert run.table("baselines").empty and run.table("baseline_comparisons").empty


def test_the_ratio_has_no_threshold_or_calibration_until_one_is_given(folder, run, fundusgap, tmp_path):
    assert run.table("thresholds")["threshold"].isna().all() and run.table("reliability").empty
    assert run.table("metrics", metric=["sensitivity", "specificity", "brier"])["value"].isna().all()
    assert run.table("screening", metric="sensitivity")["value"].isna().all()
    assert "no default threshold" in fundusgap("evaluate", run.folder, "--out", tmp_path).out
    again = api.evaluate(run.folder, tmp_path, threshold=0.99, quiet=True)
    assert again.table("metrics_in_use", metric="sensitivity")["value"].item() == 0
    assert len(again.table("cup_outlines")) == len(again.table("cup_ratios")) == EYES
    from_scores = api.evaluate(run.folder / "scores.csv", tmp_path / "from scores", quiet=True)
    assert from_scores.table("metrics", metric="sensitivity")["value"].isna().all()
    refused = fundusgap("validate", folder / "clinic.csv", "--threshold", 65, "--out", tmp_path)
    assert refused.status == 2 and "0 to 1" in refused.err


def test_case_and_the_plot_show_the_stored_ratios(run):
    data, measured = RunData(run._stored), run.table("cup_ratios").set_index("image_id")
    masked = image_id(run, 3)
    assert measured["mask_ratio"].dropna().index.tolist() == [masked]
    assert measured.at[masked, "mask_ratio"] == pytest.approx(0.715, abs=0.06)
    assert f"{measured.at[masked, 'ratio']:.2f}" in cups.cup_line(data, masked) and cups.cup_card(data, masked)
    assert "no cup-to-disc ratio" in cups.cup_line(data, image_id(run, "wall"))
    differences = bland_altman_chart(data, "clinic", "column").figure.data[0].y
    bias = run.table("ratio_agreement", reference="column", statistic="mean_error")["value"].item()
    assert len(differences) == EYES and np.mean(differences) == pytest.approx(bias)


def test_outlines_and_a_columns_ratios_leave_only_on_request(run, tmp_path):
    copy_with_pseudonyms(run._stored, tmp_path / "default", photographs=False)
    copy_with_pseudonyms(run._stored, tmp_path / "asked", photographs=True, attributes=["vertical_cdr"])
    default, asked = Run(tmp_path / "default"), Run(tmp_path / "asked")
    assert not default.table("cup_outlines")[["disc", "cup"]].count().any()
    assert set(default.table("expert_ratios")["reference"]) == {"masks"}
    assert "--attribute" in bland_altman_chart(RunData(default), "clinic", "column").line
    assert asked.table("cup_outlines")["cup"].count() == len(asked.table("expert_ratios", reference="column")) == EYES


def test_score_measures_with_the_runs_copy_and_gives_no_figure_for_a_training_set(run, tmp_path, monkeypatch):
    for number in (20, 21):
        save(tmp_path / f"drishtiGS_0{number}.png", shot(number).pixels)
    manifest = write(tmp_path / "m.csv", "image,label,cdr", "drishtiGS_020.png,0,0.4", "drishtiGS_021.png,1,0.8")
    assert (run.folder / "weights/cup_segmenter.safetensors").read_bytes() == (
        cup_measuring.CUP_SEGMENTER_FILE.read_bytes()
    )
    monkeypatch.setattr(stored_run, "CUP_SEGMENTER_FILE", tmp_path / "a later release's")
    scored = api.score(run.folder, manifest, cohort="graded", out=tmp_path / "out", quiet=True)
    assert scored.table("cup_ratios")["learnt_from"].sum() == len(scored.table("seen_in_training")) == 2
    assert (
        scored.table("metrics", test_cohort="graded").empty and scored.table("ratio_agreement", cohort="graded").empty
    )
    assert scored.table("warnings")["message"].str.contains("cup segmenter learnt from .Drishti-GS 2").any()


def test_a_users_model_is_compared_with_the_same_ratios(folder, run, fundusgap, tmp_path):
    write(tmp_path / "flat.py", "def predict(pictures): return pictures[:, 8, 8, 0] / 255")
    model = model_file(tmp_path, "function = 'flat:predict'", "size = 16", "view = 'full'", name="vendor")
    outcome = fundusgap("validate", f"clinic={folder / 'clinic.csv'}", "--model", model, "--out", tmp_path / "out")
    validated = api.load(tmp_path / "out")
    row = validated.table("baseline_comparisons").iloc[0]
    assert row["baseline_auroc"] == validated.table("baselines")["value"].item()
    assert row["baseline_auroc"] == run.table("metrics", metric="auroc")["value"].item()
    data = RunData(validated._stored)
    sentences = [cups.comparison_finding(data, "vendor", "clinic"), cups.agreement_finding(data, "clinic", "column")]
    assert not list(Claims(validated.folder / "results.duckdb").faults(sentences))
    assert "measuring the cup" in " ".join(outcome.out.split()) and row["n_without_ratio"] == 1


def test_discs_writes_cups_that_never_pass_for_an_experts_and_keeps_the_users_ratios(folder, tmp_path):
    given = pd.read_csv(folder / "clinic.csv").iloc[[0, 3, 4, EYES]].assign(visit="first")
    given.assign(image=[folder / name for name in given["image"]], disc_mask=None, cup_mask=None).to_csv(
        tmp_path / "m.csv", index=False
    )
    api.discs(tmp_path / "m.csv", tmp_path / "discs", quiet=True)
    rows = pd.read_csv(tmp_path / "discs/discs.csv")
    assert rows.iloc[3][["cup_mask", "vertical_cdr", "rim_to_disc", "cup_doubtful"]].isna().all()
    assert rows["given_vertical_cdr"][:3].tolist() == given["vertical_cdr"][:3].tolist()
    assert rows["vertical_cdr"][1] > rows["vertical_cdr"][2] and rows["rim_to_disc"][1] < rows["rim_to_disc"][2]
    assert set(rows["visit"]) == {"first"} and all(
        (tmp_path / "discs" / name).is_file() for name in rows["cup_mask"][:3]
    )
    # An expert has checked the discs, and not the cups.
    rows.assign(mask_origin=None).to_csv(tmp_path / "discs/discs.csv", index=False)
    again = api.validate(tmp_path / "discs/discs.csv", out=tmp_path / "out", quiet=True).table("expert_ratios")
    assert set(again["reference"]) == {"column"}
    assert sorted(again["expert_ratio"]) == sorted(given["vertical_cdr"][:3])


@pytest.mark.parametrize(("source", "known"), [("Drishti-GS1", True), ("drishti", True), ("Drishti Eye Centre", False)])
def test_a_clinic_is_not_taken_for_the_set_that_it_shares_a_word_with(source, known):
    listed = Photograph("id", Path("photos/1.png"), "1.png", "1.png", "m.csv", 2, "clinic", given_source=source)
    assert (public_set_of(listed, CUP_SEGMENTERS_SETS) == "Drishti-GS") == known


def test_a_study_file_that_names_cup_steps_still_opens(folder):
    lines = "settings.why.cup_steps = 80", "cohorts.a = { classification = 'clinic.csv', test_only = true }"
    _, errors, notices = checked(folder, *lines)
    assert "cup_steps" not in errors and "cup_steps has no effect" in notices


def test_an_earlier_releases_cup_segmenter_reads_the_classifiers_crop(tmp_path):
    """Its network is replaced by one that outlines the red channel as the disc, and the green as the cup."""

    class Channels(torch.nn.Module):
        recipe = SegmenterRecipe(size=96, cups=True)

        def forward(self, pictures):
            return 40 * pictures[:, :2] - 20

    class Stored(StudyTrainedCups):
        def network(self):
            return Channels()

    shape = (200, 300)
    pixels = np.dstack([circle(shape, 200, 90, radius) for radius in (40, 16, 0)]).astype(np.uint8) * 255
    crop = Crop(pixels, b"", None, Framing.DISC, DiscOrigin.PREDICTED, Window.around(200, 90, 64), None)
    decoded = [Decoded(None, pixels, crop), Decoded(None, pixels, replace(crop, framing=Framing.WHOLE))]
    cup, without_disc = Stored("cups", tmp_path, Runtime(choose_compute("cpu", "float32"))).measure(decoded, None)
    assert cup.ratio == pytest.approx(0.4, abs=0.02) and cup.rim_to_disc is None and without_disc is None
