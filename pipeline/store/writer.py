"""Publish a run. Readers see the whole of it or none of it, and it never changes afterwards."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from pipeline.core.problems import InputError, Problem
from pipeline.store.drafts import PREFIX, draft_folder
from pipeline.store.filling import create_tables, index_pictures, insert
from pipeline.store.reader import Run, attach
from pipeline.store.schema import DATABASE, FORMAT_VERSION, LATEST, SPLIT_TABLE, TABLES, WEIGHTS
from pipeline.store.tables import Tables, meta


@dataclass(frozen=True)
class Draft:
    """A hidden folder on the same disk as the study's runs, for the weights and the database."""

    run_id: str
    folder: Path
    study_folder: Path

    def add(self, tables: Tables) -> None:
        """What is written now need not wait in memory until the run is published."""
        with self._connected() as connection:
            insert(connection, tables)

    def add_files(self, files: Mapping[str, Path]) -> None:
        """By their names in the run. Linked, where the disk allows it, so that unchanged weights take no more space."""
        for name, file in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            try:
                (self.folder / name).hardlink_to(file)
            except OSError:
                shutil.copyfile(file, self.folder / name)

    def carry_over(self, run: Path, tables: Iterable[str]) -> None:
        """Copy the named tables of an earlier run, as far as it has them, and its weights and splits."""
        with closing(Run(run)) as earlier:
            earlier.verify()  # Else its damage would be taken for a full disk.
            with_rows = earlier.tables_with_rows()
        with self._connected() as connection:
            stored = attach(connection, run)
            for table in (table for table in tables if table in with_rows):
                columns = ", ".join(f'"{column}"' for column in stored[table] if column in TABLES[table])
                connection.execute(f"INSERT INTO {table} BY NAME SELECT {columns} FROM run.{table}")
        files = (*run.glob(f"{WEIGHTS}/*"), *run.glob(SPLIT_TABLE))
        self.add_files({file.relative_to(run).as_posix(): file for file in files})

    def publish(self, tables: Tables) -> Path:
        tables += meta(
            format_version=FORMAT_VERSION, run=self.run_id, published=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
        )
        with self._connected() as connection:
            insert(connection, tables)
            index_pictures(connection)
        pointer = self.folder / LATEST
        pointer.write_text(self.run_id + "\n", encoding="utf-8")
        for file in self.folder.rglob("*"):
            if file.is_file() and os.access(file, os.W_OK):  # A linked file may be read-only, and is on disk already.
                with file.open("rb+") as opened:
                    os.fsync(opened.fileno())
        run = self.folder.rename(self.study_folder / self.run_id)
        (run / LATEST).replace(run.parent / LATEST)
        return run

    def _connected(self) -> duckdb.DuckDBPyConnection:
        new = not (self.folder / DATABASE).exists()
        # Vacuuming would merge each new block of pictures with the earlier ones, which takes all of them into memory.
        connection = duckdb.connect(self.folder / DATABASE, config={"max_vacuum_tasks": 0})
        if new:
            create_tables(connection)
        return connection


@contextmanager
def draft_run(study_folder: Path) -> Iterator[Draft]:
    """Opened before training, so that a folder that cannot be written is found at once."""
    with writing_to(study_folder), draft_folder(study_folder) as folder:
        yield Draft(folder.name.removeprefix(PREFIX), folder, study_folder)


@contextmanager
def writing_to(study_folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        what = f"the results cannot be written ({getattr(error, 'strerror', None) or error})"
        raise InputError(
            Problem(str(study_folder), what, "Free some space, or choose another folder with --out")
        ) from error
