"""What `fundusgap grade` does before it serves, and what its organiser is told."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks.browser import free_port
from benchmarks.grading import write_drawn_sample
from dashboard.grading import server
from dashboard.grading.organiser import agreement_table, progress_html
from dashboard.grading.worklist import adjudicator_list, person_with, time_left
from pipeline.datasets.demo.anatomy import paint_eye
from pipeline.datasets.demo.cameras import STUDIO, photograph
from pipeline.store.grades import GradedPhotograph, GradeStore, Panel, Submission
from pipeline.store.grading_pictures import read_picture
from pipeline.study.grading.order import enrol
from tests.drawing import save, speckles


@pytest.fixture
def sample(tmp_path):
    return write_drawn_sample(tmp_path / "grading", [save(tmp_path / f"{name}.png") for name in "abcd"], (10, 4, 20))


@pytest.fixture
def grade(fundusgap, monkeypatch, tmp_path):
    """The command, which returns where it would begin to serve."""
    monkeypatch.setattr(server, "run_streamlit", lambda *arguments: None)
    return lambda *flags: fundusgap("grade", tmp_path / "grading", "--port", free_port(), *flags)


def give(store, shown, grade, **more):
    store.record(Submission(f"{shown.id}{shown.revision}", shown.id, shown.revision, grade, **more))


def keys_in(printed):
    return {line.split("http")[0].strip(): line.split("key=")[1] for line in printed.splitlines() if "key=" in line}


def test_links_outlast_a_restart_and_close_for_someone_who_is_not_named(sample, grade):
    keys = keys_in(grade("--reader", "Zoë", "--reader", "Ben", "--adjudicator", "Cy").out)
    assert list(keys) == ["Reader Zoë", "Reader Ben", "Adjudicator Cy", "Organiser"] and len(set(keys.values())) == 4
    assert keys_in(grade().out) == keys
    store = GradeStore.find(sample.folder)
    give(store, store.presentations("Ben")[0], "nonglaucoma", note="=1+1", ratio=0.4)
    alone = grade("--reader", " zoë")
    assert keys_in(alone.out)["Reader Zoë"] == keys["Reader Zoë"]
    assert "Ben is not named this time" in alone.err and person_with(store, keys["Reader Ben"]) is None
    (logged,) = pd.read_csv(sample.folder / "grading_log.csv").to_dict("records")
    assert (logged["reader"], logged["ratio"], logged["note"], logged["data"]) == ("Ben", 0.4, "'=1+1", "synthetic")
    assert store.presentations("Ben")[0].image_id.endswith(logged["image"])
    assert "Ben was named as reader" in grade("--reader", "Zoë", "--adjudicator", "Ben").err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "as in --reader"),
        (("--reader", " "), "cannot be a name"),
        (("--reader", "A,B"), "once for each person"),
        (("--reader", "A", "--adjudicator", "a"), "named twice"),
        (("--reader", "A", "--host", "not an address"), "--host"),
    ],
)
def test_bad_flags(sample, grade, flags, message):
    outcome = grade(*flags)
    assert outcome.status == 2 and message in outcome.err
    assert GradeStore.find(sample.folder) is None


def test_a_changed_or_missing_photograph_stops_it_with_the_fix(sample, grade, tmp_path):
    original = (tmp_path / "b.png").rename(tmp_path / "moved")
    missing = grade("--reader", "A")
    assert missing.status == 2 and "b.png" in missing.err and "--photographs" in missing.err
    shutil.copy(original, tmp_path / "b.png")
    assert grade("--reader", "A").status == 0
    save(tmp_path / "b.png", speckles("another eye"))
    changed = grade()
    assert changed.status == 2 and "b.png has changed since it was drawn. Put the original file back" in changed.err
    write_drawn_sample(sample.folder, [tmp_path / f"{name}.png" for name in "abcd"], (10, 4, 20))
    assert "begun for another sample" in grade().err


def test_the_copies_suffice_once_they_are_made(sample, grade, tmp_path):
    grade("--reader", "A")
    (tmp_path / "a.png").unlink()
    assert grade().status == 0


def test_the_disc_is_found_in_the_upright_picture_and_a_damaged_file_stops_nobody(grade, tmp_path):
    random = np.random.default_rng(0)
    shot = photograph(paint_eye(0.5, False, 0.5, random), False, STUDIO, random)
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    (tmp_path / "damaged.jpg").write_text("no picture")
    files = [save(tmp_path / "turned.jpg", np.rot90(shot.pixels), exif=exif), tmp_path / "damaged.jpg"]
    sample = write_drawn_sample(tmp_path / "grading", files, None)
    assert "1 photograph cannot be opened" in grade("--reader", "A").err
    picture = read_picture(sample.folder, sample.photographs[0].digest)
    assert Image.open(io.BytesIO(picture.jpeg)).size == (STUDIO.width, STUDIO.height)
    rows, columns = np.nonzero(shot.disc)
    assert picture.disc_view[:2] == pytest.approx((columns.mean(), rows.mean()), abs=5)
    assert 1.8 < picture.disc_view[2] / np.ptp(rows) < 2.8


def test_the_organiser_sees_a_worked_kappa_and_the_adjudicator_only_the_disagreements(tmp_path):
    # Agreement 35/50 = 0.7, by chance 0.5 × 0.6 + 0.5 × 0.4 = 0.5: kappa is 0.4. Two more have one call only.
    yes, no = "probable glaucoma", "nonglaucoma"
    pairs = [(yes, "definite glaucoma")] * 20 + [(yes, no)] * 5 + [(no, yes)] * 10 + [(no, no)] * 15
    pairs += [(no, "nongradable"), ("anomalous", yes)]
    store, panel = GradeStore.create(tmp_path), Panel(("A", "<i>B"), "C")
    patients = {str(number): str(number) for number in range(len(pairs))}
    enrol(store, [GradedPhotograph(key, key, "", 1) for key in patients], panel)
    for place, name in enumerate(panel.readers):
        for shown in store.presentations(name):
            grade = pairs[int(shown.image_id)][place]
            give(store, shown, grade)
    between, within, _ = agreement_table(store.presentations(), patients).to_numpy()
    assert between[1] == "35 of 52 (67%)" and between[2].startswith("0.400 (")
    assert within[1] == "3 of 3 (100%)"
    disputed = {int(shown.image_id) for shown in adjudicator_list(store.presentations(), panel)}
    assert disputed == {*range(20, 35), 50, 51}
    page = progress_html(store)
    assert "complete for 35 of 52 patients" in page and "0 of 17" in page and "<i>" not in page


def test_time_left_is_at_the_recent_pace_and_a_break_counts_as_two_minutes(tmp_path):
    store = GradeStore.create(tmp_path)
    enrol(store, [GradedPhotograph(str(number), str(number), "", 1) for number in range(200)], Panel(("A",)))
    for shown, seconds in zip(store.presentations("A"), [10] * 9 + [3600], strict=False):
        give(store, shown, "nonglaucoma", seconds=seconds)
    assert time_left(store.presentations("A")) == "about 1 h 10 min"  # 200 left, at (90 + 120) / 10 s
