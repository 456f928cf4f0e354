"""Publish a run. Readers see the whole of it or none of it, and it never changes afterwards."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import duckdb
import pyarrow as pa

from pipeline.problems import InputError, Problem
from pipeline.store.results import Results
from pipeline.store.schema import DATABASE, FORMAT_VERSION, LATEST, TABLES

ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Draft:
    """A hidden folder beside the study's runs, for the weights and then the database."""

    run_id: str
    folder: Path

    def publish(self, results: Results) -> Path:
        results.note(
            format_version=FORMAT_VERSION, run=self.run_id, published=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
        )
        write_database(self.folder / DATABASE, results)
        pointer = self.folder / LATEST
        pointer.write_text(self.run_id + "\n", encoding="utf-8")
        for file in self.folder.rglob("*"):
            if file.is_file():
                with file.open("rb+") as opened:
                    os.fsync(opened.fileno())
        run = self.folder.rename(self.folder.with_name(self.run_id))
        (run / LATEST).replace(run.parent / LATEST)
        return run


@contextmanager
def draft_run(study_folder: Path) -> Iterator[Draft]:
    """Opened before training, so that a folder that cannot be written is found at once."""
    run_id = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"  # Ids sort by age, even within one second.
    draft = Draft(run_id, study_folder / f".draft-{run_id}")
    try:
        draft.folder.mkdir(parents=True)
        yield draft
    except (OSError, duckdb.IOException) as error:
        what = f"the results cannot be written ({getattr(error, 'strerror', None) or error})"
        raise InputError(
            Problem(str(study_folder), what, "Free some space, or choose another folder with --out")
        ) from error
    finally:
        shutil.rmtree(draft.folder, ignore_errors=True)


def write_database(path: Path, results: Results) -> None:
    with duckdb.connect(path) as connection:
        connection.begin()
        create_tables(connection)
        for name, filled in results.rows.items():
            schema = connection.table(name).to_arrow_table().schema
            rows = iter(filled)
            while chunk := list(islice(rows, ROWS_AT_ONCE)):
                # from_pandas stores NaN as NULL.
                arrays = [pa.array([row.get(f.name) for row in chunk], f.type, from_pandas=True) for f in schema]
                connection.from_arrow(pa.table(arrays, schema=schema)).insert_into(name)
        connection.commit()
        index_pictures(connection)


def create_tables(connection: duckdb.DuckDBPyConnection) -> None:
    for name, columns in TABLES.items():
        declared = ", ".join(f'"{column}" {kind}' for column, kind in columns.items())
        connection.execute(f"CREATE TABLE {name} ({declared})")


def index_pictures(connection: duckdb.DuckDBPyConnection) -> None:
    """Without an index, fetching a gallery's dozen pictures reads thousands of their neighbours."""
    for name, columns in TABLES.items():
        if "BLOB" in columns.values():
            connection.execute(f"CREATE INDEX {name}_by_image ON {name} (image_id)")
