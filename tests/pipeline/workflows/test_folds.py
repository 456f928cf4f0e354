"""`--folds`, on drawn crops whose brightness is the sign of glaucoma."""

from contextlib import redirect_stderr

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import fundusgap as api
from pipeline.analysis.observations import Observations
from pipeline.analysis.why.evidence import Evidence, Gap
from pipeline.analysis.why.matched import matched_rows
from pipeline.core import wording
from pipeline.learning.compute import choose_compute
from pipeline.learning.inference import classify
from pipeline.learning.models import Runtime, TrainedClassifier
from pipeline.learning.predictor import Picture
from pipeline.learning.weights import classifier_weights, load_classifier
from pipeline.store.reader import Run, locate_run
from pipeline.store.tables import Tables
from tests.drawing import checked, cohort, save, speckles, write
from tests.tiny import run_command, tiny_resnet

REMEDIES = """
from pipeline.remedies import Blend, Needs, Remedy

class Negate(Remedy):
    def blend(self, own, target):
        return Blend(slope=-1)

class Grey(Remedy):
    def plan(self, plan, target):
        return plan.with_recipe(grey=True)

class Reverse(Remedy):
    needs = Needs.PHOTOGRAPHS

    def refit_last_layer(self, features, target):
        import numpy
        assert target.glaucoma is None
        slopes = numpy.linalg.lstsq(features - features.mean(0), target.logits.mean() - target.logits, rcond=1e-3)[0]
        return slopes, 0.0
"""
FROZEN = "classification = { frozen = true, standardise = false }"


def drawn(folder, patients, sign):
    """Glaucoma is brighter by `sign`, and a patient's two eyes look alike."""
    manifest = cohort(folder, patients, view=lambda _: "crop")
    for file in folder.glob("*.png"):
        patient = int(file.stem[:-1])
        tint = np.random.default_rng([patient, len(folder.name)]).normal(0, 8, 3)
        save(file, (speckles(file.parts[-2:], (64, 64)) + tint + sign * (patient % 2)).clip(0, 255).astype(np.uint8))
    return manifest


def published(folder, *settings, folds=3, head=()):
    write(folder / "own_remedies.py", REMEDIES)
    names = sorted(each.parent.name for each in folder.glob("*/manifest.csv"))
    cohorts = (
        f"cohorts.{name} = {{ classification = '{name}/manifest.csv', shares_patients_with = [] }}" for name in names
    )
    lines = (
        "profile = 'smoke'",
        *cohorts,
        *head,
        "[settings]",
        "precision = 'float32'",
        "labels.patients = [6]",
        *settings,
    )
    with pytest.MonkeyPatch.context() as patch, (folder / "printed.txt").open("w") as file, redirect_stderr(file):
        patch.syspath_prepend(folder)
        run_command("run", write(folder / "study.toml", *lines), "--folds", folds, "--out", folder / "out")
    return Run(locate_run(folder / "out"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The sign is the other way round in `bb`, so reversing the model is a remedy there. `ccc` has no sign."""
    folder = tmp_path_factory.mktemp("folds")
    drawn(folder / "a", 36, 18), drawn(folder / "bb", 36, -18), drawn(folder / "ccc", 36, 0)
    kinds = "remedy = { grey.kind = 'own_remedies:Grey', reverse.kind = 'own_remedies:Reverse' }"
    return published(folder, FROZEN, "remedies = ['grey', 'reverse']", kinds)


def scored(run, model, cohort):
    rows = run.table("folds", cohort=cohort).merge(run.table("images")).merge(run.table("predictions", model=model))
    return rows.assign(glaucoma=rows["label"] == "glaucoma")


def mean_auroc(rows):
    by_fold = [(roc_auc_score(own["glaucoma"], own["score"]), own["glaucoma"].sum()) for _, own in rows.groupby("fold")]
    return np.average([area for area, _ in by_fold], weights=[cases for _, cases in by_fold])


def test_each_patient_is_tested_once_and_the_folds_are_even(run):
    rows = run.table("folds").merge(run.table("images"))
    assert len(rows) == 216 and (rows.groupby("patient_group")["fold"].nunique() == 1).all()
    assert set(rows.groupby(["cohort", "label", "fold"]).size()) == {12}
    assert (
        set(run.table("predictions").groupby("model").size()) == {216}
        and not run.table("predictions").duplicated(["model", "image_id"]).any()
    )
    assert set(run.table("metrics", metric="auroc")["n_patients"]) == {36}


@pytest.mark.parametrize(("model", "cohort"), [("a", "a"), ("a", "bb"), ("pooled", "ccc")])
def test_the_auroc_is_the_mean_of_the_folds(run, model, cohort):
    stored = run.table("metrics", model=model, test_cohort=cohort, metric="auroc")["value"].item()
    assert stored == pytest.approx(mean_auroc(scored(run, model, cohort)))


def test_each_auroc_is_printed_once_before_the_folds_remedies_as_it_is_published(run):
    printed = (run.folder.parents[1] / "printed.txt").read_text()
    early = printed[: printed.index("Fold 1 of 3")]
    for row in run.rows("metrics", metric="auroc", model=["a", "bb", "ccc", "pooled"]):
        assert f"model {row['model']}, tested on {row['test_cohort']}: {wording.with_reason(row)}\n" in early
    assert printed.count("AUROC (95% interval) of model") == 12
    assert early[: early.index("model a, tested on a")].count("Running the backbone: done") == 1


def test_no_model_has_seen_the_patients_that_it_is_tested_on(run):
    """Each patient's tint could be learnt by heart."""
    areas = run.table("metrics", metric="auroc").set_index(["model", "test_cohort"])
    assert areas["ci_low"]["ccc", "ccc"] < 0.5 and areas["ci_low"]["a", "a"] > 0.6


def test_intervals_are_widened_only_where_the_folds_share_training_patients(run):
    methods = run.table("metrics", metric="auroc").set_index(["model", "test_cohort"])["method"]
    assert "shared training patients" in methods["a", "a"] and "shared" not in methods["a", "bb"]
    assert run.table("fold_variances")["factor"].between(1, 2).all()


def test_a_remedy_is_chosen_in_each_fold_and_its_gain_is_that_of_those_choices(run):
    advice = run.table("recommendations").set_index(["parent", "target_cohort"])
    chosen = run.table("remedy_choices", parent="a", target_cohort="bb")
    assert chosen["fold"].tolist() == [1, 2, 3] and advice["model"]["a", "bb"] == "a+reverse@bb"
    followed = pd.concat(
        scored(run, row.model, "bb").query(f"fold == {row.fold}") for row in chosen.fillna("a").itertuples()
    )
    row = advice.loc["a", "bb"]
    assert row["gain"] == pytest.approx(mean_auroc(followed) - mean_auroc(scored(run, "a", "bb")))
    assert row["share"] == pytest.approx(
        row["gain"] / run.table("gaps", model="a", other_cohort="bb", metric="auroc")["difference"].item()
    )
    assert pd.isna(advice["model"]["a", "ccc"]) and pd.isna(advice["share"]["a", "ccc"])
    assert run.table("remedies", parent="a").query("recommended")["model"].tolist() == ["a+reverse@bb"]


def test_label_draws_start_from_the_cross_validated_auroc(run):
    draws = run.table("label_draws", model="a", target_cohort="bb").groupby("patients")["auroc"].mean()
    assert draws[0] == pytest.approx(mean_auroc(scored(run, "a", "bb"))) and draws[6] != draws[0]


def test_no_threshold_is_fitted_to_the_scores_of_several_folds_models(run):
    assert run.table("local_updates").empty


def test_a_model_that_a_remedy_changed_afterwards_is_not_called_calibrated(run):
    methods = run.table("thresholds", rule="validation").set_index("model")["method"]
    assert "before a remedy" in methods["a+reverse@bb"] and "remedy" not in methods["a"]


def test_a_test_only_cohort_is_scored_by_the_first_fold_and_its_patients_train_in_none(tmp_path):
    drawn(tmp_path / "a", 24, 18), drawn(tmp_path / "later", 10, 18).rename(tmp_path / "later/list.csv")
    later = "cohorts.later = { classification = 'later/list.csv', test_only = true, shares_patients_with = ['a'] }"
    run = published(tmp_path, FROZEN, folds=2, head=[later])
    shared = scored(run, "a", "a").loc[lambda rows: rows["patient"].str[1:].astype(int) < 10]
    assert len(shared) == 20 and set(shared["fold"]) == {1}
    rows = run.table("splits", cohort="later").merge(run.table("images")).merge(run.table("predictions"))
    stored = run.table("metrics", test_cohort="later", metric="auroc")["value"].item()
    assert len(rows) == 20 and stored == pytest.approx(roc_auc_score(rows["label"] == "glaucoma", rows["score"]))
    assert set(run.table("local_updates")["test_cohort"]) == {"later"}


def test_a_remedy_is_not_tested_on_the_photographs_that_chose_it(tmp_path):
    drawn(tmp_path / "a", 24, 30), drawn(tmp_path / "bb", 24, -30)
    run = published(tmp_path, FROZEN, "remedies = ['negate']", "remedy.negate.kind = 'own_remedies:Negate'", folds=1)
    assert run.table("recommendations", parent="a")["model"].item() == "a+negate"
    assert run.table("whole_cohort_metrics", test_cohort="bb", metric="auroc")["model"].tolist() == ["a"]


def test_every_test_photograph_has_a_map_from_the_fold_that_tested_it(run, tiny):
    assert run.table("cams").groupby("model")["image_id"].agg(["size", "nunique"]).eq(216).all(axis=None)
    rows = scored(run, "a", "a").merge(run.table("cams", model="a"))
    file = run.folder / run.table("models", model="a")["weights"].item()
    first_fold = TrainedClassifier(
        "a", classifier_weights(file), Runtime(choose_compute("cpu", "float32")), mapped=True
    )
    crops = [Picture.of_crop(path, np.asarray(Image.open(run.folder.parents[1] / "a" / path))) for path in rows["path"]]
    again, stored = np.stack([found.map for found in first_fold.predict(crops)]), np.stack(rows["map"].map(np.stack))
    same = np.abs(again - stored).max(axis=(1, 2)) < 0.01 * stored.max()
    assert same[rows["fold"] == 1].all() and same[rows["fold"] > 1].mean() < 0.5


def test_the_run_keeps_the_first_folds_models(run, tmp_path, fundusgap, tiny):
    first = scored(run, "a", "a").query("fold == 1")
    trained = run.table("folds", cohort="a").merge(run.table("images")).query("first_fold_split == 'train'")["path"]
    paths = [*first["path"], trained.iloc[0]]
    manifest = write(run.folder.parents[1] / "a/again.csv", "image,view", *(f"{path},crop" for path in paths))
    outcome = fundusgap("score", run.folder, manifest, "--cohort", "again", "--model", "a", "--out", tmp_path)
    new = Run(locate_run(tmp_path))
    table = pd.read_csv(new.folder / "scores.csv").set_index("image")
    assert table["score"][first["path"]].tolist() == pytest.approx(first["score"].tolist(), abs=1e-4)
    assert table.index[table["seen_in_training"]].tolist() == paths[-1:] and "1 patient seen in training" in outcome.err
    assert all(new.rows(name) == run.rows(name) for name in ("metrics", "recommendations", "thresholds", "folds"))


def test_networks_trained_in_full_are_calibrated_in_each_fold(tmp_path):
    drawn(tmp_path / "a", 24, 30)
    run = published(tmp_path, "classification = { steps = 2, batch_size = 4 }", folds=2)
    with tiny_resnet():
        network = load_classifier(run.folder / run.table("models")["weights"].item())
    rows = scored(run, "a", "a")

    def scores(own):
        crops = np.stack([np.asarray(Image.open(tmp_path / "a" / path)) for path in own["path"]])
        return classify(network, crops, choose_compute("cpu", "float32")).scores

    first, validation = rows.query("fold == 1"), rows.query("first_fold_split == 'validation'")
    assert scores(first) == pytest.approx(first["score"].to_numpy(), abs=1e-4)
    # The score equation of a logistic regression's intercept, with both labels weighed alike.
    assert pd.Series(scores(validation)).groupby(validation["glaucoma"].to_numpy()).mean().mean() == pytest.approx(
        0.5, abs=1e-3
    )
    assert run.table("thresholds")["threshold"].tolist() == [0.5, 0.5]
    assert sorted(run.table("cams")["image_id"]) == sorted(rows["image_id"])


@pytest.mark.parametrize(
    ("columns", "folds", "message"),
    [
        ({}, 6, "6 folds need 6 patients of each label, but a has 5 glaucoma patients. Use at most 5 folds"),
        ({"split": lambda patient: "test" if patient < 2 else ""}, 2, 'ignore_columns = ["split"]'),
        ({}, 0, "--folds"),
    ],
)
def test_folds_that_cannot_be_drawn_are_refused_with_the_cure(tmp_path, fundusgap, columns, folds, message):
    cohort(tmp_path / "a", 10, **columns)
    study = write(tmp_path / "s.toml", "cohorts.a.classification = 'a/manifest.csv'")
    outcome = fundusgap("run", study, "--folds", folds, "--out", tmp_path / "out")
    assert outcome.status == 2 and message in outcome.err


def test_a_patient_of_two_cohorts_has_one_fold_and_trains_in_neither_there(tmp_path):
    cohort(tmp_path / "a", 12), cohort(tmp_path / "b", 20)
    cohorts = "cohorts.a.classification = 'a/manifest.csv'", "cohorts.b.classification = 'b/manifest.csv'"
    study, errors, _ = checked(tmp_path, "folds = 3", *cohorts, "cohorts.b.shares_patients_with = ['a']")
    assert not errors and len(set(study.groups.values())) == 20 and study.fold_numbers == [1, 2, 3]
    for splits in study.fold_splits.values():
        assert len({(study.groups[use.image_id], split) for use, split in splits.items()}) == 20


@pytest.mark.parametrize(
    ("patients", "columns", "folds"),
    [(10, {}, 5), (8, {}, 1), (10, {"split": lambda patient: "test" * (patient < 2)}, 1)],
)
def test_init_turns_folds_on_where_they_can_be_drawn(tmp_path, fundusgap, patients, columns, folds):
    fundusgap("init", cohort(tmp_path / "a", patients, **columns), "--out", tmp_path / "s.toml")
    study, errors, _ = checked(tmp_path, (tmp_path / "s.toml").read_text())
    assert not errors and len(study.fold_numbers) == folds


@pytest.mark.parametrize("patients", [4, 5, 6, 7])
def test_with_few_patients_every_fold_can_be_trained_or_the_study_is_refused(tmp_path, patients):
    cohort(tmp_path / "a", patients)
    study, errors, _ = checked(tmp_path, "folds = 2", "cohorts.a.classification = 'a/manifest.csv'")
    complete = all(set(splits.values()) == {"train", "validation", "test"} for splits in study.fold_splits.values())
    assert bool(errors) != complete


@pytest.mark.parametrize(("patients", "warned"), [(6, True), (8, False)])
def test_a_fold_whose_validation_photographs_have_one_label_is_warned_of(tmp_path, patients, warned):
    """Of three glaucoma patients, the fold that tests two has one left, who must train."""
    manifest = pd.read_csv(cohort(tmp_path / "a", 20))
    manifest.loc[2 * patients :, "label"] = "normal"
    manifest.to_csv(tmp_path / "a/manifest.csv", index=False)
    _, errors, warnings = checked(tmp_path, "folds = 2", "cohorts.a.classification = 'a/manifest.csv'")
    assert not errors and ("In 1 of 2 folds, the validation photographs" in warnings) == warned


def test_matching_by_quality_does_not_rank_one_folds_scores_against_anothers(run):
    def matched(stretched):
        tables = {name: run.rows(name) for name in ("images", "cohorts", "splits", "folds", "models", "fold_variances")}
        alike = np.random.default_rng(0).random((216, 3))
        quality = pd.DataFrame(
            alike, columns=["sharpness", "exposure", "contrast"], index=run.table("images")["image_id"]
        )
        tables["quality"] = quality.reset_index().to_dict("records")
        rows = run.table("predictions", model="a").merge(run.table("folds"))
        scores = rows.assign(score=rows["score"] + stretched * rows["fold"])[["image_id", "score"]]
        return matched_rows(Evidence(Observations(Tables(**tables)), Tables()), Gap("a", "a", "bb"), scores)

    assert matched(0)[0]["own"] > 0.6 and matched(1) == matched(0)


def test_evaluate_gives_the_runs_aurocs_and_intervals_from_its_exported_predictions(run, tmp_path):
    api.export(run.folder, tmp_path / "export", only="tables", quiet=True)
    again = api.evaluate(tmp_path / "export/tables/predictions.csv", tmp_path / "again", quiet=True)._stored
    ours, theirs = (
        found.table("metrics", metric="auroc").set_index(["model", "test_cohort"]).sort_index()
        for found in (again, run)
    )
    columns = ["value", "ci_low", "ci_high", "n_images"]
    pd.testing.assert_frame_equal(ours[columns], theirs[columns], atol=1e-9)
