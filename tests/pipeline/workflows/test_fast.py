"""The `fast` profile with its real backbone and finder, on a small drawn study, and `score` on that run."""

import shutil
from collections import Counter
from contextlib import redirect_stderr

import numpy as np
import pandas as pd
import pytest

import fundusgap as api
from pipeline.core import wording
from pipeline.core.progress import Progress
from pipeline.datasets.demo.study import write_demo
from pipeline.learning import models
from pipeline.learning.compute import choose_compute
from pipeline.learning.inference import classify
from pipeline.learning.weights import load_classifier
from pipeline.store.blobs import pixels_of
from pipeline.store.reader import Run
from tests.drawing import write

SETTINGS = """
[settings]
precision = "float32"
classification.size = 70
segmentation = { steps = 2, batch_size = 2 }
shift.permutations = 19
labels.patients = []
"""


def noting_passes(patch):
    """How often the backbone is shown each picture."""
    shown, real = Counter(), models.features_and_maps
    patch.setattr(models, "features_and_maps", lambda *given: shown.update(map(bytes, given[1])) or real(*given))
    return shown


@pytest.fixture(scope="module")
def fast(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fast")
    study = write_demo(folder, "smoke", Progress(quiet=True))
    study.write_text(study.read_text() + SETTINGS)
    with pytest.MonkeyPatch.context() as patch, (folder / "printed.txt").open("w") as file, redirect_stderr(file):
        shown = noting_passes(patch)
        return Run(api.run(study, out=folder / "out", profile="fast").folder), shown


def test_every_part_of_the_results_is_there_and_says_what_kind_of_model_made_it(fast):
    run = fast[0]
    assert len(run.table("metrics", metric=["auroc", "iou"], model=["public", "clinic", "pooled"])) == 12
    assert all(len(run.table(name)) for name in ("cams", "embeddings", "shift", "causes", "remedies", "cup_ratios"))
    assert set(run.table("models")["kind"]) == {
        "facebook/dinov2-small, with a logistic regression on its features",
        "the built-in disc finder, tuned on masks",
    }
    assert run.table("metrics", metric="iou")["value"].min() > 0.8
    checks = run.table("disc_checks").merge(run.table("splits", task="classification"))
    assert len(checks) == len(run.table("splits", task="classification")) and (checks["disc"] == "found").mean() > 0.9


def test_the_backbone_sees_each_crop_once_and_is_stored_once(fast):
    run, shown = fast
    crops = [bytes(pixels_of(blob)) for blob in run.table("probed_crops")["picture"]]
    assert crops and {shown[crop] for crop in crops} == {1}
    assert len(run.table("models", task="classification")) > 3
    assert sum(file.stat().st_size > 20e6 for file in run.folder.glob("weights/*")) == 1


def test_the_first_aurocs_are_the_final_ones_and_come_before_the_segmenters_train(fast):
    run, printed = fast[0], (fast[0].folder.parents[1] / "printed.txt").read_text()
    early = printed[: printed.index("\nSegmentation\n")]
    for row in run.rows("metrics", metric="auroc", model=["public", "clinic", "pooled"]):
        assert f"model {row['model']}, tested on {row['test_cohort']}: {wording.with_reason(row)}\n" in early
    assert wording.SYNTHETIC in early


def test_a_stored_last_layer_gives_the_stored_scores(fast):
    run = fast[0]
    rows = run.table("probed_crops").head(3).merge(run.table("predictions"))
    for model in ("clinic", "public+regularise"):
        network = load_classifier(
            run.folder / run.table("models", task="classification", model=model)["weights"].item()
        )
        own = rows[rows["model"] == model]
        found = classify(network, np.stack(own["picture"].map(pixels_of).tolist()), choose_compute("cpu", "float32"))
        assert found.scores == pytest.approx(own["score"].to_numpy(), abs=1e-3)


@pytest.fixture(scope="module")
def scored(fast, tmp_path_factory):
    run, folder = fast[0], tmp_path_factory.mktemp("scored")
    tested = run.table("splits", task="classification", cohort="clinic", split="test").merge(run.table("images"))
    for path in tested["path"]:
        shutil.copy(run.folder.parents[1] / "clinic" / path, folder)
    manifest = write(folder / "m.csv", "image", *tested["path"])
    return Run(api.score(run.folder, manifest, cohort="again", model="public", out=folder, quiet=True).folder), tested


def test_score_runs_only_the_model_that_is_named_and_crops_as_the_run_did(fast, scored):
    (run, _), (new, tested) = fast, scored
    table = pd.read_csv(new.folder / "scores.csv")
    before = tested.merge(run.table("predictions", model="public")).set_index("path")["score"]
    assert set(table["model"]) == set(new.table("causes", other_cohort="again")["model"]) == {"public"}
    assert table.set_index("image")["score"].to_dict() == pytest.approx(before.to_dict(), abs=1e-3)
    assert len(new.table("cams")) == len(run.table("cams")) + len(tested)
    # The run's maps are from cells that were kept in 16 bits, and the new ones straight from the backbone.
    again, cams = new.table("splits", cohort="again").merge(new.table("images")), new.table("cams", model="public")
    kept, direct = (np.stack(rows.merge(cams).sort_values("path")["map"].map(np.stack)) for rows in (tested, again))
    assert kept.any() and kept == pytest.approx(direct, abs=0.01 * float(direct.max()))


def test_score_keeps_what_the_run_holds(fast, scored):
    run, new = fast[0], scored[0]
    held = run.table("shift", statistic=["wasserstein_features", "classifier_auroc"])
    assert len(held.merge(new.table("shift"))) == len(held) and len(new.table("shift", group_b="again"))
    assert new.rows("probes")[: len(run.rows("probes"))] == run.rows("probes")
    assert not new.table("probes").duplicated(["probe", "model", "against", "image_id"]).any()
    assert set(new.table("spaces")["space"]) == set(run.table("spaces")["space"])


def test_score_names_the_models_that_there_are(fast, fundusgap):
    outcome = fundusgap("score", fast[0].folder, "m.csv", "--cohort", "new", "--model", "publik")
    assert outcome.status == 2 and "no model 'publik'. Name public, clinic" in outcome.err
