"""`validate` from files to results, on models whose workings are known."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score

import fundusgap as api
from dashboard.views.run_data import RunData
from dashboard.views.screening.participants import participants
from dashboard.views.supplied import stress_finding
from pipeline.core.problems import InputError
from pipeline.store.blobs import pixels_of
from pipeline.store.reader import Run, locate_run
from tests.drawing import TINY, save, speckles, write
from tests.supplied import IMAGENET, SIZE, clinic, model_file, plain_inputs, save_onnx, small_network

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

READERS = """
def corner(pictures): return pictures[:, :6, :6].mean(axis=(1, 2, 3)) / 255
def disc(pictures): return pictures[:, 21:27, 25:31, 2].mean(axis=(1, 2)) / 255
def flat(pictures): return [0.3] * len(pictures)
def gated(pictures): return [0.1 if each[..., 0].mean() > 90 else 'ungradable' for each in pictures]
def backwards(pictures): return -9 * disc(pictures)
"""


def reader(folder, name, *lines):
    write(folder / "readers.py", READERS)
    return model_file(folder, f"function = 'readers:{name}'", f"size = {SIZE}", *lines, name=name)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("validate")
    clinic(folder / "public", 24, corner=True), clinic(folder / "north", 24)
    save_onnx(small_network(), folder / "net.onnx")
    return folder


@pytest.fixture(scope="module")
def run(folder):
    models = [reader(folder, name, "trained_on = 'public'", "threshold = 0.45") for name in ("corner", "disc")]
    models.append(model_file(folder, "file = 'net.onnx'", "positive = 1", *IMAGENET, name="net"))
    data = [folder / "public/manifest.csv", f"clinic={folder / 'north/manifest.csv'}"]
    return Run(api.validate(data, models, out=folder / "out", prevalence=0.1, quiet=True).folder)


def test_scores_and_metrics_are_a_plain_scripts_and_models_are_compared(folder, run):
    rows = run.table("splits", cohort="clinic").merge(run.table("images")).merge(run.table("predictions", model="net"))
    plain = (
        small_network()(plain_inputs(folder / "north" / path for path in rows["path"])).softmax(dim=1)[:, 1].tolist()
    )
    assert len(rows) == 48 and rows["score"].tolist() == pytest.approx(plain, abs=1e-4)
    stored = run.table("metrics", model="net", test_cohort="clinic", metric="auroc")["value"].item()
    assert stored == pytest.approx(roc_auc_score(rows["label"] == "glaucoma", plain))
    assert len(run.table("comparisons", metric="auroc")) == 6 and len(run.table("shift", group_b="clinic"))
    assert (
        set(run.table("screening", model="disc")["threshold"])
        == set(run.table("stress", model="disc")["threshold"])
        == {0.45}
    )


def test_the_run_has_each_models_sha256_its_exact_inputs_and_no_copy(folder, run):
    assert json.loads(run.meta["model_net"])["sha256"] == hashlib.sha256((folder / "net.onnx").read_bytes()).hexdigest()
    assert not list(run.folder.rglob("*.onnx")) and str(folder) not in str(run.meta)
    row = run.table("model_inputs", model="net", change="unchanged").merge(run.table("images")).iloc[0]
    file = folder / {"public": "public", "clinic": "north"}[row["source"]] / row["path"]
    assert (
        pixels_of(row["picture"]) == np.asarray(Image.open(file).resize((SIZE, SIZE), Image.Resampling.BILINEAR))
    ).all()


def test_maps_and_blanking_tell_a_corner_reader_from_a_disc_reader(run):
    mass = run.table("attention", test_cohort="public", measure="mass_in_disc").set_index("model")["value"]
    blanked = run.table("stress", test_cohort="public", change="disc blanked", metric="auroc").set_index("model")[
        "value"
    ]
    assert mass["corner"] == 0 and mass["disc"] > 0.5 and run.meta["maps_of_disc"] == "occlusion"
    assert blanked["corner"] == 1 and blanked["disc"] < 0.75


def test_with_trained_on_why_names_the_shortcut(run):
    """The corner is all that this model reads, so hiding it cannot help, and no harm is claimed."""
    verdicts = run.table("causes", other_cohort="clinic").set_index(["model", "cause"])["verdict"]
    assert verdicts["corner", "shortcut"] == "differs" and verdicts["disc", "shortcut"] == "not seen"
    assert (
        "its developer’s threshold of 0.45" in run.table("causes", model="corner", cause="threshold")["finding"].item()
    )
    assert verdicts["corner", "colour shortcut"] != "cannot tell"


def test_the_stress_test_counts_the_calls_that_change(run):
    scores = run.table("splits", cohort="clinic").merge(run.table("predictions", model="disc"))["score"]
    stored = run.table("stress", model="disc", test_cohort="clinic", change="darkened", metric="calls_changed")
    assert (
        stored["value"].item() == pytest.approx(((scores >= 0.45) & (scores / 2 < 0.45)).mean())
        and stored["value"].item() > 0
    )


def test_it_exports_and_scores_a_later_cohort_only_with_the_same_model(folder, run, tmp_path):
    api.export(run.folder, tmp_path / "export", only="report,tables", photographs=True, quiet=True)
    assert (
        "was tested as supplied" in (tmp_path / "export/methods.txt").read_text()
        and (tmp_path / "export/tables/stress.csv").exists()
    )
    manifest = clinic(tmp_path / "south")
    later = api.score(run.folder, manifest, cohort="south", model="disc", out=tmp_path / "later", quiet=True)
    assert later.table("metrics", test_cohort="south", metric="auroc")[["model", "value"]].to_numpy().tolist() == [
        ["disc", 1]
    ]
    assert set(later.table("stress", model="disc")["test_cohort"]) == {"public", "clinic", "south"}
    with pytest.raises(api.InputError, match="it differs in channels"):
        api.score(
            run.folder,
            manifest,
            cohort="south",
            model=reader(tmp_path, "disc", "channels = 'bgr'"),
            out=tmp_path,
            quiet=True,
        )


def test_constant_scores_and_a_backwards_model_are_warned_of_and_not_flipped(folder, tmp_path, fundusgap):
    models = [part for name in ("flat", "backwards") for part in ("--model", reader(tmp_path, name))]
    outcome = fundusgap("validate", folder / "north/manifest.csv", *models, "--out", tmp_path)
    assert all(words in outcome.err for words in ("the same score, 0.300", "outside 0 to 1", "clearly under 0.5"))
    assert "Screening by patient" in outcome.out
    assert Run(locate_run(tmp_path)).table("metrics", model="backwards", metric="auroc")["value"].item() < 0.05


def test_refusals_are_warned_of_and_count_as_changed_calls(tmp_path):
    manifest = clinic(tmp_path / "new", 3)
    save(tmp_path / "new/0.png", speckles(0, (96, 96)) // 4)
    run = api.validate(manifest, reader(tmp_path, "gated"), out=tmp_path / "out", quiet=True)
    assert "gated refused 1 test photograph as ungradable" in " ".join(run.table("warnings")["message"])
    darkened = run.table("stress", change="darkened").set_index("metric")["value"].to_dict()
    assert darkened == {"calls_changed": 1, "refused": 1}
    assert "changes 100% of its calls" in stress_finding(RunData(run._stored), "gated", "new")[0]


def test_probabilities_that_are_read_as_logits_stop(tmp_path):
    manifest = clinic(tmp_path / "new", 6, labels=False)
    with pytest.raises(InputError, match=r'it gives probabilities.*Set output = "probabilities"'):
        api.validate(manifest, reader(tmp_path, "disc", "output = 'logits'"), out=tmp_path / "out", quiet=True)


def test_unlabelled_patients_do_not_count_as_free_of_glaucoma(tmp_path):
    rows = pd.read_csv(manifest := clinic(tmp_path / "new", 4))
    rows.assign(label=rows["label"].astype(str).where(rows.index < 4)).to_csv(manifest, index=False)
    run = api.validate(manifest, reader(tmp_path, "disc"), out=tmp_path / "out", quiet=True)
    figures = participants(RunData(run._stored)).rows.set_index("characteristic")["new, test"]
    assert figures[["Patients without a label", "Patients with glaucoma"]].tolist() == ["2 (50.0%)", "1 (50.0%)"]


def test_a_reference_of_crops_cannot_vouch_for_whole_photographs(folder, tmp_path):
    save(tmp_path / "crop.png", speckles(0, (96, 96)))
    write(tmp_path / "theirs.csv", "image,score,view", "crop.png,0.3,crop")
    with pytest.raises(api.InputError, match="its developer scored crops around the disc, but its view is full"):
        api.validate(folder / "north/manifest.csv", reader(tmp_path, "flat", "reference = 'theirs.csv'"), out=tmp_path)


def test_without_labels_it_gives_scores_gradability_and_the_stress_test(tmp_path, fundusgap):
    manifest = clinic(tmp_path / "new", 3, labels=False)
    outcome = fundusgap("validate", manifest, "--model", reader(tmp_path, "disc"), "--out", tmp_path / "out")
    run = Run(locate_run(tmp_path / "out"))
    filled = pd.read_csv(run.folder / "scores.csv")[["score", "finder_gradable", "gradable"]].count()
    assert outcome.status == 0 and filled.tolist() == [6, 6, 0]
    assert set(run.table("stress")["metric"]) == {"calls_changed"} and run.table("metrics").empty
    assert fundusgap("export", tmp_path / "out", "--out", tmp_path / "export", "--only", "report,tables").status == 0
    assert "Photographs without a label (6) were scored" in (tmp_path / "export/methods.txt").read_text()


@pytest.mark.parametrize(
    ("makers", "named"),
    [
        (lambda net, x: net(x).softmax(dim=1)[:, 1], None),
        (
            lambda net, x: net(x).softmax(dim=1)[:, 0],
            "the positive class (output 0). They agree to 0.0000 with positive = 0",
        ),
        (lambda net, x: net(x.flip(1)).softmax(dim=1)[:, 1], "the channel order (BGR, not RGB)"),
        (lambda net, x: net(as_bytes(x)).softmax(dim=1)[:, 1], "the scale (values from 0 to 255)"),
        (lambda net, x: torch.arange(len(x)) % 2, "No usual setting"),
    ],
)
def test_a_reference_stops_a_model_that_is_fed_wrongly_and_names_the_mistake(
    folder, tmp_path, fundusgap, makers, named
):
    names = [f"{number}.png" for number in range(6)]
    scores = makers(small_network(), plain_inputs(folder / "north" / name for name in names)).tolist()
    write(
        tmp_path / "theirs.csv",
        "image,score",
        *(f"{Path(name).stem},{score}" for name, score in zip(names, scores, strict=True)),
    )
    path = model_file(
        tmp_path, f"file = '{folder / 'net.onnx'}'", "positive = 1", "reference = 'theirs.csv'", *IMAGENET
    )
    outcome = fundusgap("validate", folder / "north/manifest.csv", "--model", path, "--out", tmp_path / "out")
    assert outcome.status == 2 * bool(named) and (named or "gives its developer's scores on 6") in outcome.err
    assert ("Checking photographs" in outcome.err) == (not named)


def as_bytes(normalised):
    return 255 * (
        normalised * torch.tensor([0.229, 0.224, 0.225])[:, None, None]
        + torch.tensor([0.485, 0.456, 0.406])[:, None, None]
    )


def test_a_stopped_validation_goes_on_unless_the_functions_weights_changed(tmp_path):
    manifest, log, weight = clinic(tmp_path / "new", 3, labels=False), tmp_path / "log", write(tmp_path / "weight", "1")
    lines = (
        "def f(x):",
        f"    print(len(x), file=open({str(log)!r}, 'a'))",
        f"    return x.mean(axis=(1, 2, 3)) / 255 * float(open({str(weight)!r}).read())",
    )
    write(tmp_path / "logged.py", *lines)

    def pictures_shown():
        log.unlink(missing_ok=True)
        api.validate(
            manifest, model_file(tmp_path, "function = 'logged:f'", "size = 16"), out=tmp_path / "out", quiet=True
        )
        return sum(map(int, log.read_text().split()))

    first, again = pictures_shown(), pictures_shown()
    write(weight, "0.5")
    assert again < 6 < first == pictures_shown()


def test_a_study_tests_a_listed_model_beside_its_own_and_exports_its_own(folder, tmp_path, tiny, fundusgap):
    shutil.copytree(folder / "north", tmp_path / "a")
    reader(tmp_path, "disc")
    study = write(
        tmp_path / "s.toml",
        *TINY,
        "settings.precision = 'float32'",
        "models = 'disc.toml'",
        "cohorts.a.classification = 'a/manifest.csv'",
    )
    run = api.run(study, out=tmp_path / "out", quiet=True)
    assert run.table("metrics", metric="auroc")["model"].tolist() == ["a", "disc"] and len(
        run.table("stress", model="disc")
    )
    assert fundusgap("export", tmp_path / "out", "--out", tmp_path / "shared", "--only", "model").status == 0
    assert sorted(file.name for file in (tmp_path / "shared").rglob("*.*")) == ["a.onnx", "a.toml"]
    assert b"site-packages" not in (tmp_path / "shared/model/a.onnx").read_bytes()
    again = api.validate(
        tmp_path / "a/manifest.csv", tmp_path / "shared/model/a.toml", out=tmp_path / "again", quiet=True
    )
    before, after = (
        each.table("predictions", model="a").merge(each.table("images")).set_index("path")["score"]
        for each in (run, again)
    )
    assert after[before.index].tolist() == pytest.approx(before.tolist(), abs=1e-4)


def test_training_rows_are_refused_under_any_heading(tmp_path):
    rows = pd.read_csv(manifest := clinic(tmp_path / "a"))
    rows.assign(subset=["Train"] * 4 + ["test"] * 20).to_csv(manifest, index=False)
    with pytest.raises(api.InputError, match="the column subset marks training rows"):
        api.validate(manifest, reader(tmp_path, "disc"), out=tmp_path / "out", quiet=True)
