"""The grades of a sample: one SQLite file in the sample's folder. Rows are added, and never changed or deleted."""

import json
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

from pipeline.core.problems import InputError, Problem

GRADES_FILE = "grades.sqlite"
GRADES_FORMAT = 1
PROTOCOL_GRADES = ("nonglaucoma", "probable glaucoma", "definite glaucoma", "anomalous", "nongradable")
HISTORY_COLUMNS = ("image_id", "reader", "role", "repeat", "replaced", "grade", "ratio", "note", "seconds", "graded_at")
LONGEST_NOTE = 2000
LOCK_WAIT_SECONDS = 30

_NOW = "TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))"
_TABLES = {
    "people": "name TEXT PRIMARY KEY, role TEXT NOT NULL, token TEXT NOT NULL UNIQUE",
    "panels": f"number INTEGER PRIMARY KEY, readers TEXT NOT NULL, adjudicator TEXT, named_at {_NOW}",
    "photographs": """number INTEGER PRIMARY KEY, image_id TEXT NOT NULL UNIQUE, patient TEXT NOT NULL,
        digest TEXT NOT NULL, batch INTEGER NOT NULL""",
    "presentations": """number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, reader TEXT NOT NULL REFERENCES people,
        image_id TEXT NOT NULL REFERENCES photographs (image_id), is_repeat INTEGER NOT NULL,
        UNIQUE (reader, image_id, is_repeat)""",
    "grades": f"""number INTEGER PRIMARY KEY, presentation TEXT NOT NULL REFERENCES presentations (id),
        grade TEXT NOT NULL CHECK (grade IN {PROTOCOL_GRADES}), ratio REAL CHECK (ratio BETWEEN 0 AND 1),
        note TEXT NOT NULL, seconds REAL, submission TEXT NOT NULL UNIQUE, graded_at {_NOW}""",
}
_SCHEMA = (
    *(f"CREATE TABLE {table} ({columns})" for table, columns in _TABLES.items()),
    *(
        f"CREATE TRIGGER no_{change}_{table} BEFORE {change} ON {table} BEGIN SELECT raise(ABORT, 'append only'); END"
        for table in _TABLES
        for change in ("update", "delete")
    ),
    "CREATE INDEX grades_of_presentation ON grades (presentation)",
    """CREATE VIEW current_grades AS
        SELECT presentations.number AS position, presentations.id AS presentation, reader, role, image_id, is_repeat,
            grades.number AS revision, grade, ratio, note, seconds, graded_at
        FROM presentations JOIN people ON people.name = reader LEFT JOIN grades
            ON grades.number = (SELECT max(number) FROM grades WHERE presentation = presentations.id)""",
    f"PRAGMA user_version = {GRADES_FORMAT}",
)


class Role(StrEnum):
    READER = "reader"
    ADJUDICATOR = "adjudicator"
    ORGANISER = "organiser"


@dataclass(frozen=True)
class Person:
    name: str
    role: str
    token: str  # the secret part of the person's link


@dataclass(frozen=True)
class Panel:
    """The people whom the latest `fundusgap grade` named."""

    readers: tuple[str, ...] = ()
    adjudicator: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.readers if self.adjudicator is None else (*self.readers, self.adjudicator)


@dataclass(frozen=True)
class GradedPhotograph:
    image_id: str
    patient: str
    digest: str
    batch: int  # Every reader grades the batches in the same order.


@dataclass(frozen=True)
class Presentation:
    """One photograph in one person's list, with the latest grade that they gave it there."""

    id: str  # random, so that it says nothing about the photograph
    reader: str
    role: str
    image_id: str
    is_repeat: bool
    revision: int | None  # the number of the latest grade
    grade: str | None
    ratio: float | None
    note: str | None
    seconds: float | None
    graded_at: str | None


@dataclass(frozen=True)
class Submission:
    id: str  # The browser chooses it, so that a grade that is sent twice is stored once.
    presentation: str
    replaces: int | None  # the revision that the reader saw
    grade: str
    ratio: float | None = None
    note: str = ""
    seconds: float | None = None


class StaleGradeError(Exception):
    """The presentation was graded elsewhere, as in another tab, since the reader saw it."""


@dataclass(frozen=True)
class GradeStore:
    """Each call opens its own connection, so any number of threads and processes may share the file."""

    file: Path

    @classmethod
    def create(cls, folder: Path) -> Self:
        """Opens the folder's store, and makes it first if there is none."""
        store = cls(folder / GRADES_FILE)
        with store._transaction(write=True, create=True) as database:
            if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                for statement in _SCHEMA:
                    database.execute(statement)
        store._check_format()
        return store

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """The folder's store, or None where grading has not begun."""
        store = cls(folder / GRADES_FILE)
        if not store.file.exists():
            return None
        store._check_format()
        return store

    def people(self) -> list[Person]:
        return [Person(*row) for row in self._rows("SELECT name, role, token FROM people ORDER BY rowid")]

    def panel(self) -> Panel:
        rows = self._rows("SELECT readers, adjudicator FROM panels ORDER BY number DESC LIMIT 1")
        return Panel(tuple(json.loads(rows[0][0])), rows[0][1]) if rows else Panel()

    def photographs(self) -> list[GradedPhotograph]:
        query = "SELECT image_id, patient, digest, batch FROM photographs ORDER BY number"
        return [GradedPhotograph(*row) for row in self._rows(query)]

    def presentations(self, reader: str | None = None) -> list[Presentation]:
        """One person's list in its order, or everyone's."""
        query = f"""SELECT presentation, reader, role, image_id, is_repeat, revision, grade, ratio, note, seconds,
            graded_at FROM current_grades {"" if reader is None else "WHERE reader = ?"} ORDER BY position"""
        return [Presentation(*row) for row in self._rows(query, () if reader is None else (reader,))]

    def digest_shown(self, reader: str, presentation: str) -> str | None:
        """The digest of a presentation's photograph, or None where the presentation is not in this person's list."""
        query = "SELECT digest FROM presentations JOIN photographs USING (image_id) WHERE reader = ? AND id = ?"
        return next((row[0] for row in self._rows(query, (reader, presentation))), None)

    def history(self) -> list[tuple]:
        """Every grade ever given, in order, as HISTORY_COLUMNS."""
        return self._rows(
            """SELECT image_id, reader, role, is_repeat,
                grades.number < max(grades.number) OVER (PARTITION BY presentation),
                grade, ratio, note, seconds, graded_at
            FROM grades JOIN presentations ON presentations.id = presentation JOIN people ON people.name = reader
            ORDER BY grades.number"""
        )

    def set_panel(self, panel: Panel) -> None:
        """Gives a link to each person who has none yet, the organiser included."""
        roles = {"": Role.ORGANISER} | dict.fromkeys(panel.readers, Role.READER)
        if panel.adjudicator:
            roles[panel.adjudicator] = Role.ADJUDICATOR
        with self._transaction(write=True) as database:
            database.executemany(
                "INSERT INTO people VALUES (?, ?, ?) ON CONFLICT (name) DO NOTHING",
                [(name, role.value, secrets.token_hex(16)) for name, role in roles.items()],
            )
            named = json.dumps(panel.readers), panel.adjudicator
            database.execute("INSERT INTO panels (readers, adjudicator) VALUES (?, ?)", named)

    def add_photographs(self, photographs: Iterable[GradedPhotograph]) -> None:
        with self._transaction(write=True) as database:
            query = "INSERT INTO photographs (image_id, patient, digest, batch) VALUES (?, ?, ?, ?)"
            database.executemany(query, map(astuple, photographs))

    def add_presentations(self, reader: str, order: Iterable[tuple[str, bool]]) -> None:
        """Extends a person's list. `order` holds image ids, each with whether it is a repeat."""
        with self._transaction(write=True) as database:
            database.executemany(
                "INSERT INTO presentations (id, reader, image_id, is_repeat) VALUES (?, ?, ?, ?)",
                [(secrets.token_hex(12), reader, image_id, is_repeat) for image_id, is_repeat in order],
            )

    def record(self, submission: Submission) -> None:
        """Returns once the grade is on disk."""
        with self._transaction(write=True) as database:
            if database.execute("SELECT 1 FROM grades WHERE submission = ?", (submission.id,)).fetchone():
                return
            query = "SELECT max(number) FROM grades WHERE presentation = ?"
            if database.execute(query, (submission.presentation,)).fetchone()[0] != submission.replaces:
                raise StaleGradeError
            database.execute(
                """INSERT INTO grades (submission, presentation, grade, ratio, note, seconds)
                VALUES (:id, :presentation, :grade, :ratio, :note, :seconds)""",
                vars(submission),
            )

    def _check_format(self) -> None:
        version = self._rows("PRAGMA user_version")[0][0]
        if version > GRADES_FORMAT:
            raise InputError(Problem(str(self.file), "a later release of fundusgap wrote it", "Upgrade fundusgap"))
        if version < 1:
            fix = "Restore it from a backup, or move it out of the sample's folder"
            raise InputError(Problem(str(self.file), "it is not a store of grades", fix))

    def _rows(self, query: str, parameters: Sequence[object] = ()) -> list[tuple]:
        with self._transaction() as database:
            return database.execute(query, parameters).fetchall()

    @contextmanager
    def _transaction(self, write: bool = False, create: bool = False) -> Iterator[sqlite3.Connection]:
        """With a rollback journal, not a write-ahead log, so that a copy of the one file holds every grade."""
        try:
            if not create:
                self.file.stat()  # SQLite would put an empty file in the place of a missing one.
            with closing(sqlite3.connect(self.file, LOCK_WAIT_SECONDS, isolation_level=None)) as database:
                database.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON")
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield database
                database.execute("COMMIT")
        except sqlite3.IntegrityError:
            raise
        except (OSError, sqlite3.DatabaseError) as error:
            what = f"the grades cannot be {'saved' if write else 'read'} ({error})"
            fix = "Check that the disk has room and that you may write to the folder, or restore the file from a backup"
            raise InputError(Problem(str(self.file), what, fix)) from None
