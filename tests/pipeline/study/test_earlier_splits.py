import shutil
from collections import Counter

import pytest

from pipeline.core.problems import Findings
from pipeline.core.progress import Progress
from pipeline.intake.checked_study import read_study
from pipeline.intake.data import Data
from pipeline.intake.purposes.training import Training
from pipeline.store.writer import draft_run
from pipeline.study.describing import describe_study
from pipeline.study.earlier_splits import split_table
from pipeline.tables.writing import as_csv
from tests.drawing import cohort, write

ONE = ("[cohorts.a]", 'classification = "a/manifest.csv"')


def run(folder, *lines, out="out"):
    """Checks the study and publishes its splits, as a run does."""
    findings = Findings()
    training = Training(Data([str(write(folder / "s.toml", *lines))]), folder / out)
    study = read_study(training, findings, Progress(quiet=True))
    findings.raise_errors()
    with draft_run(folder / out) as draft:
        draft.publish(describe_study(study))
    return study


def by_patient(study):
    return {study.photographs[use.image_id].patient: split for use, split in study.splits.items()}


@pytest.fixture
def first(tmp_path):
    cohort(tmp_path / "a", 40)
    study = run(tmp_path, *ONE)
    cohort(tmp_path / "a", 60)
    return by_patient(study)


def test_added_patients_move_nobody_and_keep_the_shares(tmp_path, first):
    study = run(tmp_path, *ONE)
    assert first.items() <= by_patient(study).items()
    assert Counter(by_patient(study).values()) == {"train": 42, "validation": 6, "test": 12}
    assert "Kept the earlier split of 40 patients" in str(study.split_notes) and "20 new" in str(study.split_notes)
    assert not first.items() <= by_patient(run(tmp_path, *ONE, out="elsewhere")).items()


def test_an_unchanged_study_has_nothing_to_say(tmp_path):
    cohort(tmp_path / "a")
    assert not run(tmp_path, *ONE).split_notes and not run(tmp_path, *ONE).split_notes


def test_a_patient_keeps_their_split_under_new_file_names_and_after_an_absence(tmp_path, first):
    cohort(tmp_path / "a", 20)
    run(tmp_path, *ONE)
    cohort(tmp_path / "b", 60)
    assert first.items() <= by_patient(run(tmp_path, ONE[0], 'classification = "b/manifest.csv"')).items()


def test_a_patient_keeps_their_split_when_an_export_gives_their_file_names_to_another(tmp_path, first):
    lines = cohort(tmp_path / "a", 40, mrn=lambda n: f"p{(n + 2) % 40}").read_text()
    write(tmp_path / "a/manifest.csv", lines.replace("patient", "number").replace("mrn", "patient"))
    assert by_patient(run(tmp_path, *ONE)) == first


@pytest.mark.parametrize("change", ["seed = 1", "settings.classification.test_share = 0.4"])
def test_another_seed_or_share_splits_everyone_anew(tmp_path, first, change):
    assert run(tmp_path, change, *ONE).splits == run(tmp_path, change, *ONE, out="elsewhere").splits


def test_a_given_split_wins_and_those_whom_it_moves_are_counted(tmp_path, first):
    moved = next(patient for patient, split in first.items() if split == "train")
    cohort(tmp_path / "a", 40, split=lambda n: "test" * (f"p{n}" == moved))
    study = run(tmp_path, *ONE)
    assert by_patient(study) == first | {moved: "test"} and "Moved 1 patient" in str(study.split_notes)


def test_a_cohort_that_was_test_only_is_split_when_it_trains(tmp_path):
    cohort(tmp_path / "a"), cohort(tmp_path / "b")
    both = (*ONE, "[cohorts.b]", 'classification = "b/manifest.csv"')
    run(tmp_path, *both, "test_only = true")
    assert run(tmp_path, *both).splits == run(tmp_path, *both, out="elsewhere").splits


def test_the_table_of_splits_repeats_the_run_in_another_place(tmp_path, first):
    study = run(tmp_path, *ONE)
    shutil.copytree(tmp_path / "a", tmp_path / "far/photos")
    (tmp_path / "far/splits.csv").write_bytes(as_csv(split_table(study.photographs, study.splits), False))
    again = run(tmp_path / "far", 'splits = "splits.csv"', ONE[0], 'classification = "photos/manifest.csv"')
    assert by_patient(again) == by_patient(study)


def test_a_damaged_earlier_run_is_passed_over_aloud(tmp_path, first):
    next(tmp_path.glob("out/*/results.duckdb")).write_bytes(b"")
    assert "cannot be read, so its splits are not kept" in str(run(tmp_path, *ONE).split_notes)


def test_adding_patient_ids_keeps_the_shares(tmp_path):
    lines = cohort(tmp_path / "a", 60, person=lambda n: f"q{n % 20}").read_text().replace("patient", "number")
    write(tmp_path / "a/manifest.csv", lines)
    run(tmp_path, *ONE)
    write(tmp_path / "a/manifest.csv", lines.replace("person", "patient"))
    assert Counter(by_patient(run(tmp_path, *ONE)).values()) == {"train": 14, "validation": 2, "test": 4}
