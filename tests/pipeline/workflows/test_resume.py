"""The cache, through the command: kills, changes, full disks, two runs, and Ray."""

import errno
import json
import os
import pickle
import shutil
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from pipeline.core import cache
from pipeline.store.reader import Run, latest_run, list_runs, locate_run
from pipeline.store.schema import TABLES
from tests.drawing import checked, cohort, save, speckles, write
from tests.tiny import COMMAND, ENVIRONMENT, run_command

pytestmark = pytest.mark.usefixtures("tiny")

STEPS = 16
CHECKPOINTS = ".cache/trainings/*/checkpoint.pt"
STUDY = (
    "profile = 'smoke'",
    "cohorts.a.classification = 'a/manifest.csv'",
    "cohorts.b.classification = 'b/manifest.csv'",
    f"settings.classification = {{ steps = {STEPS}, batch_size = 4 }}",
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resume")
    for name in "ab":
        cohort(folder / name, 10)
    write(folder / "checkpointed.toml", *STUDY, "settings.checkpoint_seconds = 0")
    run_command("run", write(folder / "study.toml", *STUDY), "--out", folder / "out")
    return folder


@pytest.fixture
def copy(study, tmp_path):
    return shutil.copytree(study, tmp_path / "moved", copy_function=os.link)


def same(first, second, tables=("predictions", "metrics", "shift", "spread", "training_curves", "causes")):
    runs = [Run(locate_run(each)) for each in (first, second)]
    return all(runs[0].table(table).equals(runs[1].table(table)) for table in tables)


def wait_for(process, found):
    while not (answer := found()):
        assert process.poll() is None, "the run ended first"
        time.sleep(0.02)
    return answer


def trainings(out):
    return {each.name for each in (out / ".cache/trainings").iterdir()}


def test_a_killed_run_goes_on_to_the_same_numbers(study, tmp_path, fundusgap):
    arguments = "run", study / "checkpointed.toml", "--out", tmp_path
    with subprocess.Popen([*COMMAND, *arguments], env=ENVIRONMENT) as process:
        done = wait_for(process, lambda: list(tmp_path.glob(".cache/trainings/*/outcome-end.json")))
        wait_for(
            process,
            lambda: [each for each in tmp_path.glob(CHECKPOINTS) if each.parent != done[0].parent],
        )
        process.kill()
    written = done[0].stat().st_mtime_ns
    assert not list_runs(tmp_path) and not (tmp_path / "latest").exists()
    outcome = fundusgap(*arguments)
    assert outcome.status == 0 and "classified whole" in outcome.err
    assert same(study / "out", tmp_path) and done[0].stat().st_mtime_ns == written
    assert Run(locate_run(tmp_path)).table("predictions")["score"].nunique() > 10
    assert not [*tmp_path.rglob("*.part"), *tmp_path.rglob("checkpoint.pt"), *tmp_path.rglob(".draft-*")]


def test_an_unchanged_study_is_published_again_whole_and_without_torch(study, copy):
    arguments = ["run", str(copy / "study.toml"), "--out", str(copy / "out")]
    code = (
        f"import sys; from fundusgap.cli import app; app({arguments}, standalone_mode=False); assert 'torch' not "
        "in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    first, again = (Run(locate_run(folder / "out")) for folder in (study, copy))
    assert again.meta["same_as"] == first.meta["run"] != again.meta["run"] == again.folder.name
    assert all(first.rows(table) == again.rows(table) for table in TABLES.keys() - {"meta"})
    assert all((again.folder / file).is_file() for file in again.table("models")["weights"])


def test_a_changed_photograph_retrains_only_the_models_of_its_cohort(study, copy, fundusgap):
    before = Run(locate_run(copy / "out"))
    changed = copy / "b" / before.table("splits", cohort="b", split="train").merge(before.table("images"))["path"][0]
    changed.unlink()
    save(changed, speckles("another"))
    assert fundusgap("run", copy / "study.toml", "--out", copy / "out").status == 0
    after = Run(locate_run(copy / "out"))
    assert len(trainings(copy / "out") - trainings(study / "out")) == 2
    assert [
        before.rows("predictions", model=name) == after.rows("predictions", model=name) for name in ("a", "b", "pooled")
    ] == [True, False, False]


def test_added_patients_leave_the_others_splits_and_the_table_repeats_the_run(study, copy, fundusgap):
    for file in (copy / "b").iterdir():
        file.unlink()
    cohort(copy / "b", 16)
    for file in (study / "b").glob("*.png"):
        shutil.copy(file, copy / "b")
    outcome = fundusgap("run", copy / "study.toml", "--out", copy / "out")
    before, after = (Run(locate_run(folder / "out")) for folder in (study, copy))
    assert len(before.table("splits").merge(after.table("splits"))) == 40
    assert "Kept the earlier split of 20 patients" in outcome.err
    assert after.table("warnings")["message"].str.contains("6 new patients").any()
    (copy / "study.toml").unlink()
    elsewhere, *_ = checked(copy, f"splits = 'out/{after.folder.name}/splits.csv'", *STUDY)
    assert {use.image_id: split for use, split in elsewhere.splits.items()} == dict(
        after.table("splits", ["image_id", "split"]).to_numpy()
    )


def test_damaged_results_and_cache_entries_are_computed_again(study, copy, fundusgap):
    damaged = [next(copy.glob("out/*/results.duckdb")), *(min(kind.iterdir()) for kind in copy.glob("out/.cache/*/"))]
    for entry in damaged:
        file = max(entry.iterdir(), key=lambda file: file.stat().st_size) if entry.is_dir() else entry
        content = file.read_bytes()
        file.unlink()
        file.write_bytes(content if file.parent.name == "runs" else content[: len(content) // 2])
    refused = fundusgap("export", copy / "out", "--out", copy / "export")
    assert refused.status == 2 and "results.duckdb is damaged" in refused.err
    assert len(damaged) > 6 and fundusgap("run", copy / "study.toml", "--out", copy / "out").status == 0
    assert same(study / "out", copy / "out")


def test_further_seeds_add_tables_and_change_no_other(study, copy, fundusgap):
    assert fundusgap("run", copy / "study.toml", "--out", copy / "out", "--seeds", 2).status == 0
    run = Run(locate_run(copy / "out"))
    assert same(study / "out", copy / "out") and len(trainings(copy / "out")) == 6
    areas = run.table("seed_metrics", model="a").pivot(index="seed", columns="test_cohort", values="value")
    gap = run.table("seed_gaps", model="a").iloc[0]
    assert areas.loc[0].tolist() == run.table("metrics", model="a", metric="auroc")["value"].tolist()
    assert (gap["n_seeds"], gap["difference"]) == (2, pytest.approx((areas["a"] - areas["b"]).mean()))
    both = run.table("seed_results", model="a").merge(run.table("predictions"))
    assert len(both) == 8 and (both["value"] != both["score"]).all()


def test_a_full_disk_harms_no_published_run(study, copy, fundusgap, monkeypatch):
    def full(descriptor):
        if os.fstat(descriptor).st_size > 5 * 10**5:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    outcome = fundusgap("run", copy / "study.toml", "--out", copy / "out", "--seeds", 2)
    assert outcome.status == 2 and "No space left on device" in outcome.err and "Free some space" in outcome.err
    assert list_runs(copy / "out") == [latest_run(study / "out")] == [latest_run(copy / "out")]
    assert same(study / "out", copy / "out") and not list((copy / "out").rglob("*.part"))


def test_a_second_run_waits_for_the_first_and_the_cache_is_not_cleared_under_it(copy, fundusgap):
    out = copy / "out"
    with cache.Cache(out).held(pytest.fail):
        second = subprocess.Popen(
            [sys.executable, "-m", "fundusgap", "run", copy / "study.toml", "--out", out],
            stderr=subprocess.PIPE,
            text=True,
        )
        assert any("Waiting for another run" in line for line in second.stderr)
        assert "a run is using its cache" in fundusgap("cache", out, "--clear").err and len(list_runs(out)) == 1
    second.communicate()
    assert second.returncode == 0 and len(list_runs(out)) == 2


def test_the_cache_is_shown_and_cleared_and_the_run_stays_whole(copy, fundusgap):
    assert "trainings" in fundusgap("cache", copy).out and trainings(copy / "out")
    assert fundusgap("cache", copy / "out", "--clear").status == 0
    run = Run(locate_run(copy / "out"))
    assert "holds 0 MB" in fundusgap("cache", copy).out
    assert all((run.folder / file).stat().st_size > 2 * 10**5 for file in run.table("models")["weights"])


def test_a_cache_cannot_hold_code(tmp_path):
    (tmp_path / "entry").write_bytes(pickle.dumps(os.getcwd))
    with pytest.raises(pickle.UnpicklingError):
        cache.load(tmp_path / "entry")


def test_ray_survives_a_worker_that_is_killed_in_mid_trial(study, tmp_path):
    arguments = (
        "run",
        study / "checkpointed.toml",
        "--out",
        tmp_path,
        "--ray",
        "local",
        "--trials-at-once",
        "2",
        "--device",
        "cpu",
    )
    with subprocess.Popen([*COMMAND, *arguments], env=ENVIRONMENT) as process:
        children = partial(psutil.Process(process.pid).children, recursive=True)
        victim = wait_for(
            process, lambda: next(filter(is_training, children()), None) if any(tmp_path.glob(CHECKPOINTS)) else None
        )
        commands = list(map(command_of, children()))
        assert sum(command.startswith("ray::") and "Agent" not in command for command in commands) >= 2
        assert not any("dashboard.py" in command for command in commands), "it would ask cloud metadata addresses"
        victim.kill()
    assert process.returncode == 0
    ours, local = (Run(locate_run(out)) for out in (tmp_path, study / "out"))
    assert ours.table("trials")[["steps", "ending"]].to_numpy().tolist() == [[STEPS, "complete"]] * 3
    # Another number of threads rounds differently, and training then drifts, so only first steps are compared.
    first_losses = [run.table("training_curves").query("step == 1")["loss"].tolist() for run in (ours, local)]
    assert first_losses[0] == pytest.approx(first_losses[1], abs=0.05)


def is_training(process):
    return command_of(process).startswith("ray::") and "_work" in command_of(process)


def command_of(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


def test_a_shrunk_paper_run(tmp_path, fundusgap):
    cohort(tmp_path / "a", 14, masks=True)
    shrunk = "size = 64, prune_after = 1, pruning = true, search.batch_size = [4, 8]"
    study = write(
        tmp_path / "s.toml",
        "cohorts.a = { segmentation = 'a/manifest.csv', classification = 'a/manifest.csv' }",
        f"settings.segmentation = {{ sample = 14, trials = 2, epochs = 2, shift_px = 8, {shrunk} }}",
        f"settings.classification = {{ sample = 12, trials = 3, epochs = 3, patience = 1, {shrunk} }}",
        "settings.precision = 'float32'",
        "settings.weights.segmenter = 'imagenet'",
        "settings.shift = { whole_size = 64, permutations = 19 }",
    )
    estimated = fundusgap("run", study, "--profile", "paper", "--out", tmp_path, "--estimate")
    assert "Estimate: 5 trainings" in estimated.err and "GB" in estimated.err and not list_runs(tmp_path)
    assert fundusgap("run", study, "--profile", "paper", "--out", tmp_path).status == 0
    run = Run(locate_run(tmp_path))
    for task, count, criterion in (("segmentation", 2, "pixel_accuracy"), ("classification", 3, "accuracy")):
        trials = run.table("trials", task=task)
        (winner,) = trials[trials["selected"]].itertuples()
        assert (
            len(trials) == count
            and set(trials["criterion"]) == {criterion}
            and (trials["ending"] == "pruned").sum() == count - 1
        )
        assert winner.validation_score == trials["validation_score"].max()
        assert {json.loads(each)["batch_size"] for each in trials["settings"]} <= {4, 8}
    validation = (
        run.table("splits", task="classification", split="validation")
        .merge(run.table("images"))
        .merge(run.table("predictions"))
    )
    assert winner.validation_score == ((validation["score"] >= 0.5) == (validation["label"] == "glaucoma")).mean()
    assert run.table("splits")["task"].value_counts().to_dict() == {"classification": 24, "segmentation": 14}
    assert set(run.table("crops")["side"]) == {2 * 10 + 1 + 2 * 40}
    assert fundusgap("export", tmp_path, "--out", tmp_path / "export", "--only", "report").status == 0
    assert "best on validation of 3 trials" in (tmp_path / "export/methods.txt").read_text()
