import json

import numpy as np
import pytest
from safetensors.torch import load_file
from sklearn import metrics

from pipeline.config.settings import ClassifierRecipe, SegmenterRecipe
from pipeline.learning.networks import Classifier, Segmenter
from pipeline.store.blobs import mask_of
from pipeline.store.reader import Run, latest_run, locate_run
from pipeline.store.schema import TABLES
from tests.drawing import TINY, cohort, write
from tests.tiny import FEATURES

pytestmark = pytest.mark.usefixtures("tiny")


@pytest.fixture(scope="module")
def run(smoke_run):
    return Run(smoke_run)


def held_out(run, task, table):
    return run.table("splits", task=task, split="test").merge(run.table("images")).merge(run.table(table))


def test_every_model_is_tested_on_every_cohort(run):
    cells = run.table("metrics", metric=["auroc", "iou"])[["task", "model", "test_cohort"]]
    assert sorted(map(tuple, cells.to_numpy())) == [
        (task, model, cohort)
        for task in ("classification", "segmentation")
        for model in ("clinic", "pooled", "public")
        for cohort in ("clinic", "public")
    ]
    assert run.synthetic and json.loads(run.meta["settings"])["segmentation"]["size"] == 64


def test_no_patient_lies_in_two_splits_and_none_is_scored_after_training(run):
    splits = run.table("splits").merge(run.table("images"))
    assert splits.groupby(["task", "source", "patient"])["split"].nunique().max() == 1
    for table in ("predictions", "segmentations", "cams"):
        assert "train" not in set(splits.merge(run.table(table), on="image_id")["split"])


def test_classification_metrics_can_be_recomputed_from_the_rows(run):
    for (model, tested_on), rows in held_out(run, "classification", "predictions").groupby(["model", "cohort"]):
        truth, stored = rows["label"] == "glaucoma", run.table("metrics", model=model, test_cohort=tested_on)
        stored = stored[stored["task"] == "classification"].set_index("metric")["value"]
        assert stored["auroc"] == pytest.approx(metrics.roc_auc_score(truth, rows["score"]))
        assert stored["f1"] == pytest.approx(metrics.f1_score(truth, rows["score"] >= 0.5))


def test_iou_can_be_recomputed_from_the_stored_masks(run):
    rows = held_out(run, "segmentation", "segmentations").merge(run.table("pictures"))
    for row in rows.itertuples():
        truth, found = mask_of(row.disc_mask), mask_of(row.mask)
        assert truth.shape == (row.height, row.width)
        assert row.iou == pytest.approx((truth & found).sum() / (truth | found).sum())
    stored = run.table("metrics", metric="iou").set_index(["model", "test_cohort"])["value"]
    assert stored.to_dict() == pytest.approx(rows.groupby(["model", "cohort"])["iou"].mean().to_dict())


def test_the_cropper_is_the_best_on_validation(run):
    rows = run.table("splits", task="segmentation", split="validation").merge(run.table("segmentations"))
    assert run.meta["cropper"] == rows.groupby(["model", "cohort"])["iou"].mean().groupby("model").mean().idxmax()


def test_trust_in_the_cropper_rests_on_validation_photographs_alone(run):
    ious = run.table("splits", task="segmentation").merge(run.table("crop_checks")).groupby("split")["iou"].mean()
    assert float(run.meta["cropper_crop_iou"]) == pytest.approx(ious["validation"]) != ious["test"]


def test_no_photograph_is_dropped_and_those_without_a_disc_are_counted(run):
    assert set(run.table("crops")["image_id"]) == set(run.table("images")["image_id"])
    tested = run.table("splits", task="classification", split="test").merge(run.table("crops"))
    assert len(run.table("cams")) == 3 * len(tested)
    for row in run.table("attention").itertuples():
        own = tested[tested["cohort"] == row.test_cohort]
        assert row.n_no_disc == own["disc_origin"].isin(["not found", "untrusted"]).sum()
        assert row.n_images + row.n_no_disc + row.n_no_map == len(own)


def test_features_spread_and_distances(run):
    rows = run.table("embeddings", space="classifier:pooled").merge(run.table("splits", task="classification"))
    clinic = np.stack(rows.loc[rows["cohort"] == "clinic", "vector"].tolist()).astype(float)
    spread = run.table("spread", space="classifier:pooled", grouping="cohort", group_name="clinic")
    assert clinic.shape[1] == FEATURES
    assert spread["features"].item() == pytest.approx(np.trace(np.cov(clinic.T)), rel=1e-4)
    between = run.table("shift", space="untuned:whole:classification", statistic="wasserstein_features")
    assert between["group_b"].tolist() == ["clinic", "public/test", "clinic/test"]
    assert between["p_value"].iloc[0] <= 0.05


def test_the_weights_load_into_their_networks(run):
    for row in run.table("models", model="pooled").itertuples():
        network = Classifier(ClassifierRecipe()) if row.task == "classification" else Segmenter(SegmenterRecipe())
        assert not any(network.load_state_dict(load_file(run.folder / row.weights)))


def test_the_results_hold_no_path_of_this_machine(run):
    for name, columns in TABLES.items():
        if texts := [column for column, kind in columns.items() if kind == "VARCHAR"]:
            assert (
                not run.table(name, texts)
                .map(lambda cell: ".cache" in str(cell) or "pytest-" in str(cell))
                .any(axis=None)
            ), name


def test_given_masks_crop_and_judge_attention_without_a_segmenter(tmp_path, fundusgap):
    cohort(tmp_path / "a", 10, masks=True)
    fundusgap(
        "run", write(tmp_path / "s.toml", *TINY, "cohorts.a.classification = 'a/manifest.csv'"), "--out", tmp_path
    )
    run = Run(locate_run(tmp_path))
    assert set(run.table("crops")["framing"]) == {"disc"}
    assert run.table("cams")["disc_share"].tolist() == pytest.approx([np.pi / 3.2**2] * 4, abs=0.04)


def test_a_study_of_segmentation_alone_and_then_bad_input_that_leaves_it_untouched(tmp_path, fundusgap):
    cohort(tmp_path / "a", 5, masks=True)
    study, out = write(tmp_path / "s.toml", *TINY, "cohorts.a.segmentation = 'a/manifest.csv'"), tmp_path / "out"
    assert fundusgap("run", study, "--out", out).status == 0
    assert set(Run(locate_run(out)).table("metrics")["task"]) == {"segmentation"}
    before = latest_run(out), sorted(out.iterdir())
    (tmp_path / "a/0r.png").unlink()
    assert fundusgap("run", study, "--out", out).status == 2
    assert (latest_run(out), sorted(out.iterdir())) == before


def test_the_planted_demo_runs_and_is_marked(tmp_path, fundusgap):
    assert fundusgap("run", "--planted", "--profile", "smoke", "--out", tmp_path).status == 0
    run = Run(locate_run(tmp_path))
    assert run.synthetic and set(run.table("models")["model"]) == {"plain", "marked", "pooled"}
    seen = run.table("causes", model="plain", verdict=["differs", "costs"]).groupby("other_cohort")["cause"].agg(set)
    assert "sharpness" in seen["blurred"] and "colour" in seen["cast"] and "colour" not in seen["blurred"]
    assert not seen.get("same", set()) & {"sharpness", "colour"}
    assert "a study of its own" in fundusgap("run", "s.toml", "--planted").err
