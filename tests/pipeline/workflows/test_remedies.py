"""Remedies and `score`, on one small study."""

import io
import json
import os
import shutil
from contextlib import redirect_stderr

import cv2
import duckdb
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from fundusgap import score
from pipeline.analysis.observations import Observations
from pipeline.analysis.why.cropping import cropping
from pipeline.analysis.why.evidence import Evidence, Gap
from pipeline.config.settings import Settings
from pipeline.core.cache import Cache, NoCache
from pipeline.core.problems import Findings, InputError
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import DiscOrigin
from pipeline.learning.compute import choose_compute
from pipeline.learning.inference import classify
from pipeline.learning.models import Runtime
from pipeline.learning.weights import load_classifier
from pipeline.remedies.planning import read_remedies
from pipeline.steps.context import RunContext
from pipeline.steps.cropping_probe import probe_cropping
from pipeline.steps.pretrained import fetch_weights
from pipeline.steps.stored_run import stored_models
from pipeline.store.reader import Run, list_runs, locate_run
from pipeline.store.schema import TABLES
from pipeline.store.tables import Tables
from tests.drawing import checked, cohort, save, speckles, write
from tests.tiny import run_command

pytestmark = pytest.mark.usefixtures("tiny")

SPY = '''
import os, numpy
from pipeline.remedies import Needs, Remedy

class Spy(Remedy):
    """Notes what it is shown."""

    needs = Needs.PHOTOGRAPHS
    nudge: float

    def adapt(self, network, target):
        assert target.glaucoma is None
        numpy.save(os.path.join(os.path.dirname(__file__), f"shown-{int(target.crops.sum())}"), target.crops)
        network.head.bias.data[1] += self.nudge
'''
REMEDIES = [
    "spy",
    "recalibrate",
    "leave_out",
    "small+normalise",
    "small+self_training",
    "augment",
    "balance",
    "batch_norm",
]


def drawn(folder, patients):
    """Crops, so that what a remedy is shown can be told from its pixels."""
    manifest = cohort(folder, patients, view=lambda _: "crop")
    for file in folder.glob("*.png"):
        save(file, speckles(file.parts[-2:], (64, 64)))
    return manifest


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("remedies")
    drawn(folder / "a", 10), drawn(folder / "b", 10)
    cohort(folder / "masks", 7, masks=True, source=lambda _: "masks")
    write(folder / "spy.py", SPY)
    study = write(
        folder / "study.toml",
        "profile = 'smoke'",
        "cohorts.a = { classification = 'a/manifest.csv', segmentation = 'masks/manifest.csv' }",
        "cohorts.b.classification = 'b/manifest.csv'",
        "cohorts.seen = { classification = 'masks/manifest.csv', test_only = true }",
        "[settings]",
        "precision = 'float32'",
        f"remedies = {REMEDIES}",
        "remedy.spy = { kind = 'spy:Spy', nudge = 1.5 }",
        "remedy.small = { kind = 'backbone', weights = 'timm/resnet18.a1_in1k', size = 96 }",
        "classification = { steps = 2, batch_size = 4, learning_rate = 1e-4 }",
        "segmentation = { steps = 1, batch_size = 2 }",
        "labels.patients = [4, 100]",
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        run_command("run", study, "--out", folder / "out")
    return folder


@pytest.fixture(scope="module")
def run(folder):
    return Run(locate_run(folder / "out"))


def scores(run, model):
    return run.table("predictions", model=model).set_index("image_id")["score"].sort_index()


def test_a_remedy_of_ones_own_is_shown_its_targets_training_photographs_and_nothing_else(folder, run):
    rows = run.table("splits", task="classification", split="train").merge(run.table("images"))
    expected = [
        {np.asarray(Image.open(folder / name / path)).tobytes() for path in own["path"]}
        for name, own in rows.groupby("cohort")
    ]
    shown = [{crop.tobytes() for crop in np.load(file)} for file in folder.glob("shown-*")]
    assert len(shown) == 2 and all(each in expected for each in shown)
    assert logit(scores(run, "a+spy")).to_numpy() == pytest.approx(logit(scores(run, "a")).to_numpy() + 1.5, abs=1e-4)


def test_a_backbone_of_another_size_sees_the_photographs_own_pixels(folder, run):
    model, image = "a+small+normalise", run.table("splits", cohort="b", split="test").merge(run.table("images")).iloc[0]
    network = load_classifier(run.folder / run.table("models", model=model)["weights"].item())
    pixels = cv2.resize(np.asarray(Image.open(folder / "b" / image["path"])), (96, 96))
    expected = classify(network, pixels[None], choose_compute("cpu", "float32")).scores.item()
    assert scores(run, model)[image["image_id"]] == pytest.approx(expected, abs=1e-5)


def test_the_cropping_card_says_whose_photographs_it_tried(run):
    finding = run.table("causes", model="b", other_cohort="a", cause="cropping")["finding"].item()
    assert finding.startswith("No disc had to be found on the test photographs of a")
    tables = Tables(**{name: run.rows(name) for name in TABLES})
    evidence = Evidence(Observations(tables), tables)
    all_predicted = dict.fromkeys(run.table("images")["image_id"], DiscOrigin.PREDICTED)
    text = cropping(evidence, Gap("b", "b", "a"), run.table("probes", model="b"), all_predicted).text
    assert "with masks from masks (none of them in that test set)" in text


def test_cropping_is_not_tried_on_a_photograph_that_the_classifier_trained_on(folder):
    members = list(checked(folder / "masks", "cohorts.a.segmentation = 'manifest.csv'")[0].photographs.values())[:3]
    context = RunContext(Settings(), 0, Runtime(choose_compute("cpu")), NoCache(folder), Progress(quiet=True))
    run = Run(locate_run(folder / "out"))
    models = stored_models(run, context.runtime)
    rows = probe_cropping(context, models.classifiers, models.cropper, members, lambda _, key: key == members[0].id)
    assert {row["image_id"] for row in rows["probes"]} == {each.id for each in members[1:]}


def test_each_remedy_says_what_it_needed(run):
    needs = run.table("remedies").set_index(["model", "target_cohort"])["needs"]
    assert (
        needs["a+spy", "b"] == needs["a+small+self_training", "b"] == "photographs"
        and needs["a+recalibrate", "b"] == "labels"
    )
    assert needs["a+small+normalise", "b"] == needs["pooled+leave_out@b", "b"] == "nothing"
    assert needs["pooled+small+normalise", "b"] == "labels"


def test_too_few_patients_to_choose_on_means_keeping_the_model(run):
    assert not run.table("remedies")["recommended"].any()
    advice = run.table("recommendations")
    assert {("a", "b"), ("b", "a")} <= set(zip(advice["parent"], advice["target_cohort"], strict=True))
    assert advice["model"].isna().all() and (advice["gain"] == 0).all() and "seen" not in set(advice["target_cohort"])


def test_a_model_is_also_tested_on_all_of_each_cohort_that_it_used_nothing_of(run):
    whole = run.table("whole_cohort_metrics", metric="auroc").set_index(["model", "test_cohort"])
    assert {("a", "b"), ("b", "a"), ("a+augment", "b"), ("pooled+leave_out@b", "b")} <= set(whole.index)
    assert not {("a", "a"), ("pooled", "b"), ("a+spy", "b"), ("a", "seen")} & set(whole.index)
    rows = run.table("unseen_predictions", model="a").merge(run.table("images"))
    assert len(rows) == whole["n_images"]["a", "b"] == len(run.table("splits", task="classification", cohort="b"))
    assert whole["value"]["a", "b"] == pytest.approx(roc_auc_score(rows["label"] == "glaucoma", rows["score"]))


def test_remedies_are_compared_with_their_parents_alone_in_a_family_of_their_own(run):
    rows = run.table("comparisons", task="classification", metric="auroc")
    remedied = rows[rows["model_a"].str.contains("+", regex=False)]
    assert len(remedied) and (remedied["model_b"] == remedied["model_a"].str.partition("+")[0]).all()
    assert set(remedied["family"]).isdisjoint(rows.drop(remedied.index)["family"])
    assert set(remedied.loc[remedied["model_a"] == "a+recalibrate", "difference"]) == {0}


def test_augment_and_balance_train_anew_with_their_own_settings(run):
    settings = run.table("trials", task="classification").set_index("model")["settings"].map(json.loads)
    assert settings["a+augment"] == settings["a"] | {"colour_jitter": 1, "spoil": True}
    assert settings["pooled+balance"] == settings["pooled"] | {"balance_sources": True} and "a+balance" not in settings
    assert (scores(run, "a+augment") != scores(run, "a")).all()


def test_batch_norm_takes_its_statistics_from_the_targets_training_photographs(folder, run):
    rows = run.table("splits", task="classification", cohort="b", split="train").merge(run.table("images"))
    crops = np.stack([np.asarray(Image.open(folder / "b" / path)) for path in rows["path"]])
    parent, adapted = (
        load_classifier(run.folder / run.table("models", model=name, task="classification")["weights"].item())
        for name in ("a", "a+batch_norm")
    )
    first = parent.backbone.conv1(parent.backbone.colours(torch.tensor(crops).permute(0, 3, 1, 2) / 255))
    assert adapted.backbone.bn1.running_mean.tolist() == pytest.approx(first.mean((0, 2, 3)).tolist(), abs=1e-3)
    assert torch.equal(adapted.head.weight, parent.head.weight)


def test_leaving_one_of_two_cohorts_out_is_the_others_model(run):
    assert scores(run, "pooled+leave_out@b").to_numpy() == pytest.approx(scores(run, "a").to_numpy(), abs=1e-5)


def test_label_draws_start_from_the_models_own_auroc_and_skip_sizes_that_the_cohort_lacks(run):
    draws = run.table("label_draws", model="a", target_cohort="b")
    assert draws[["patients", "n_images"]].to_numpy().tolist() == [[0, 0]] + [[4, 8]] * 3
    assert draws["auroc"][0] == run.table("metrics", model="a", test_cohort="b", metric="auroc")["value"].item()


@pytest.fixture(scope="module")
def scored(folder, run):
    """One training and one test photograph of the run under new names, and new patients, some without a label."""
    known = run.table("splits", task="classification", cohort="a").merge(run.table("images")).groupby("split").first()
    lines = drawn(folder / "new", 8).read_text().splitlines()
    lines[1:5] = [line.replace("normal", "").replace("glaucoma", "") for line in lines[1:5]]
    for split in ("train", "test"):
        shutil.copy(folder / "a" / known["path"][split], folder / f"new/={split}.png")
        lines.append(f"={split}.png,{split},glaucoma,crop")
    with redirect_stderr(io.StringIO()) as said:
        manifest = write(folder / "new/manifest.csv", *lines)
        run_command("score", folder / "out", manifest, "--cohort", "new", "--out", folder / "scored")
    return Run(locate_run(folder / "scored")), said.getvalue(), known


def test_score_gives_a_known_photograph_its_known_score_under_every_model(run, scored):
    new, _, known = scored
    table = pd.read_csv(new.folder / "scores.csv", encoding="utf-8-sig")
    again = table[table["image"] == "'=test.png"].set_index("model")["score"]
    before = run.table("predictions", image_id=known["image_id"]["test"]).set_index("model")["score"]
    assert len(table) == 18 * len(before) and again.to_dict() == pytest.approx(before.to_dict(), abs=0.02)


def test_score_leaves_out_what_a_model_trained_on(scored):
    new, said, _ = scored
    table = pd.read_csv(new.folder / "scores.csv", encoding="utf-8-sig").query("seen_in_training")
    assert "on new: 1 photograph of 1 patient seen in training" in said and set(table["image"]) == {"'=train.png"}
    assert {"a", "pooled", "b+spy"} <= set(table["model"]) and "b" not in set(table["model"])


def test_score_adds_a_test_cohort_whose_metrics_leave_out_the_unlabelled(folder, run, scored):
    new = scored[0]
    rows = new.table("splits", cohort="new").merge(new.table("images")).merge(new.table("predictions", model="b"))
    labelled, stored = (
        rows.dropna(subset="label"),
        new.table("metrics", model="b", test_cohort="new", metric="auroc").iloc[0],
    )
    assert set(rows["split"]) == {"test"} and (len(rows), stored["n_images"]) == (18, 14)
    assert stored["value"] == pytest.approx(roc_auc_score(labelled["label"] == "glaucoma", labelled["score"]))
    assert new.rows("metrics", test_cohort=["a", "b", "seen"]) == run.rows("metrics") and list_runs(folder / "out") == [
        run.folder.name
    ]
    assert new.rows("remedies") == run.rows("remedies") and len(new.table("pictures")) == len(new.table("images"))


def test_score_changes_nothing_of_a_finished_model_even_with_its_validation_patients(folder, run, tmp_path, fundusgap):
    drawn(tmp_path / "again", 10)
    cohort = "[cohorts.again]", "classification = 'again/manifest.csv'", "shares_patients_with = ['a']"
    outcome = fundusgap(
        "score", folder / "out", write(tmp_path / "s.toml", *cohort), "--cohort", "again", "--out", tmp_path
    )
    assert "on again: 16 photographs of 8 patients seen in training or validation" in outcome.err
    new, old = Run(locate_run(tmp_path)), ["a", "b", "seen"]
    assert run.table("thresholds", rule="validation")["threshold"].count()
    assert all(new.rows(table) == run.rows(table) for table in ("thresholds", "models"))
    assert new.rows("threshold_metrics", test_cohort=old) == run.rows("threshold_metrics")
    blanked = run.table("probes", probe="disc blanked")
    assert len(blanked.merge(new.table("probes"))) == len(blanked) > 0


def test_score_asks_about_record_numbers_that_the_run_knows(folder, tmp_path):
    lines = drawn(tmp_path / "new", 8).read_text().replace(",p", ",MRN4471").replace("MRN4471atient", "patient")
    manifest = write(tmp_path / "new/manifest.csv", lines)
    shutil.copytree(folder / "out", tmp_path / "out", copy_function=os.link, ignore=shutil.ignore_patterns("*.duckdb"))
    database = shutil.copy(next(folder.glob("out/*/results.duckdb")), next(tmp_path.glob("out/2*")))
    with duckdb.connect(database) as connection:
        connection.execute("UPDATE images SET patient = replace(patient, 'p', 'MRN4471') WHERE source = 'a'")
    with pytest.raises(InputError, match="a and new have 8 patient ids in common"):
        score(tmp_path / "out", manifest, cohort="new", quiet=True)


def test_score_without_labels_still_reports_shift_quality_and_discs(smoke_run, tmp_path, fundusgap):
    eyes = sorted(smoke_run.parent.glob(".cache/demo/*/clinic/c00*.jpg"))[:8]
    for eye in eyes:
        save(tmp_path / eye.name, np.asarray(Image.open(eye))[::-1] // 3)
    manifest = write(tmp_path / "m.csv", "image", *(eye.name for eye in eyes))
    outcome = fundusgap("score", smoke_run.parent, manifest, "--cohort", "dark", "--out", tmp_path / "out")
    run = Run(locate_run(tmp_path / "out"))
    assert "Of the 8 without a mask" in outcome.out and run.table("metrics", test_cohort="dark").empty
    assert (
        run.table("shift", space="untuned:whole:classification", group_b="dark", statistic="wasserstein_features")[
            "p_value"
        ].max()
        <= 0.05
    )
    assert set(run.table("causes", other_cohort="dark", cause=["ranking", "threshold"])["verdict"]) == {"cannot tell"}
    assert len(run.table("quality")) == len(run.table("images"))
    assert fundusgap("export", tmp_path / "out", "--out", tmp_path / "export", "--only", "report,tables").status == 0


@pytest.mark.parametrize(
    ("name", "message"), [("A", "has a cohort 'A' already"), ("pooled", "cannot be named"), ("c", "does not exist")]
)
def test_score_refuses_bad_input_and_publishes_nothing(folder, tmp_path, fundusgap, name, message):
    outcome = fundusgap("score", folder / "out", write(tmp_path / "m.csv", "image", "absent.png"), "--cohort", name)
    assert outcome.status == 2 and message in outcome.err and len(list_runs(folder / "out")) == 1


def test_score_refuses_a_run_without_weights(tmp_path, fundusgap):
    table = write(tmp_path / "p.csv", "image,cohort,model,label,score", "a,c,m,1,0.9", "b,c,m,0,0.2")
    fundusgap("evaluate", table, "--out", tmp_path / "out")
    assert "no weights to score with" in fundusgap("score", tmp_path / "out", table, "--cohort", "d").err


def test_offline_a_profiles_remedy_is_left_out_aloud_and_a_named_one_stops_the_run(tmp_path, monkeypatch, tiny):
    def offline(name, *_):
        if "dino" in name:
            raise OSError("no network")
        return tiny

    monkeypatch.setattr("pipeline.learning.pretrained.hf_hub_download", offline)
    cohort(tmp_path / "a", 10), cohort(tmp_path / "b", 10)
    cohorts = [f"cohorts.{name}.classification = '{name}/manifest.csv'" for name in "ab"]

    def fetched(*lines):
        study = checked(tmp_path, *cohorts, *lines)[0]
        return fetch_weights(study, read_remedies(study.settings, "", Findings()), Cache(tmp_path))

    starts = fetched()
    assert list(starts.remedies) == ["cup_ratio"] and not starts.complete
    assert "dinov2+regularise is left out" in str(starts.tables["warnings"])
    with pytest.raises(InputError, match="no network"):
        fetched("settings.remedies = ['dinov2']")
