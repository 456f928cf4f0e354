import gzip
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from pipeline.core.problems import InputError
from pipeline.store.grades import GRADES_FILE, GradedPhotograph, GradeStore, Panel, StaleGradeError, Submission
from pipeline.study.grading.adjudication import stored_decisions


@pytest.fixture
def store(tmp_path):
    store = GradeStore.create(tmp_path)
    store.add_photographs(GradedPhotograph(str(number), str(number), "", 0) for number in range(10))
    store.set_panel(Panel(("A", "B", "C")))
    for reader in "ABC":
        store.add_presentations(reader, [(str(number), False) for number in range(10)])
    return store


def query(store, statement):
    with closing(sqlite3.connect(store.file)) as database, database:
        return database.execute(statement).fetchall()


def test_a_correction_keeps_what_it_replaces(store):
    shown = store.presentations("A")[0]
    store.record(Submission("first", shown.id, None, "nonglaucoma", 0.3, "it's small"))
    store.record(Submission("second", shown.id, store.presentations("A")[0].revision, "anomalous"))
    assert store.presentations("A")[0].grade == "anomalous"
    history = query(store, "SELECT grade, ratio, note FROM grades")
    assert history == [("nonglaucoma", 0.3, "it's small"), ("anomalous", None, "")]
    for statement in ("DELETE FROM grades", "UPDATE grades SET note = ''"):
        with pytest.raises(sqlite3.IntegrityError, match="append only"):
            query(store, statement)


def test_a_grade_sent_twice_is_stored_once_and_a_stale_one_is_refused(store):
    shown = store.presentations("A")[0]
    for _ in range(2):
        store.record(Submission("first", shown.id, None, "nonglaucoma"))
    with pytest.raises(StaleGradeError):
        store.record(Submission("from another tab", shown.id, None, "definite glaucoma"))
    assert query(store, "SELECT grade FROM grades") == [("nonglaucoma",)]


def test_writers_at_once_lose_nothing(store):
    with ThreadPoolExecutor(6) as pool:
        list(
            pool.map(
                store.record, [Submission(s.id, s.id, None, "nonglaucoma", note=s.id) for s in store.presentations()]
            )
        )
    assert [shown.note == shown.id for shown in store.presentations()] == [True] * 30


def test_a_file_that_is_no_store_or_a_later_one_is_named_and_left_alone(tmp_path, store):
    query(store, "PRAGMA user_version = 2")
    with pytest.raises(InputError, match="later release"):
        GradeStore.find(tmp_path)
    (tmp_path / GRADES_FILE).write_text("not a database, but long enough to have a header of one")
    with pytest.raises(InputError, match="backup"):
        GradeStore.create(tmp_path)
    assert store.file.read_text().startswith("not a database")
    assert GradeStore.find(tmp_path / "elsewhere") is None


def test_a_store_of_format_1_always_opens_whole_and_takes_more_grades(tmp_path):
    """The file holds invented grades. Never write it again: a later release must read it as it is."""
    frozen = Path(__file__).with_name("grades_format_1.sqlite.gz")
    (tmp_path / GRADES_FILE).write_bytes(gzip.decompress(frozen.read_bytes()))
    store = GradeStore.find(tmp_path)
    assert store.panel() == Panel(("Zoë", "B"), "C")
    assert [person.token[:6] for person in store.people()] == ["f16bd1", "fbe44e", "0400ca", "845758"]
    assert [decision.outcome for _, decision in sorted(stored_decisions(store).items())] == [
        "normal",
        "glaucoma",
        "glaucoma",
        "awaiting the adjudicator",
        "ungradable",
        "anomalous",
        "normal",
        "awaiting readers",
    ]
    assert len(store.history()) == 19
    corrected = [row[4:9] for row in store.history() if row[:2] == ("photograph 0", "Zoë")]
    assert corrected == [(1, "definite glaucoma", None, "", 8.5), (0, "nonglaucoma", 0.35, "große Papille", 8.5)]
    (last,) = [shown for shown in store.presentations("B") if shown.grade is None]
    store.record(Submission("new", last.id, None, "nonglaucoma"))
    assert stored_decisions(store)["photograph 7"].label == "normal"
