"""Find and read published runs."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import duckdb
import pandas as pd

from pipeline.core.problems import InputError, Notice, Problem, some_of
from pipeline.store.description import Description
from pipeline.store.filling import create_tables, insert
from pipeline.store.schema import DATABASE, FORMAT_VERSION, LATEST, TABLES
from pipeline.store.tables import Tables, notice_of

_CONNECTION: dict[str, str | bool | int | float | list[str]] = {"memory_limit": "160MB", "threads": 2}


def find_studies(folder: Path) -> dict[str, Path]:
    """`folder` is one study's results or a folder of them. Studies go by their folders' names."""
    if (folder / DATABASE).is_file():
        folder = folder.resolve().parent
    candidates = [folder] if list_runs(folder) else sorted(folder.glob("*/"))
    return {study.resolve().name: study for study in candidates if list_runs(study)}


def list_runs(study: Path) -> list[str]:
    """Newest first."""
    folders = (database.parent.name for database in study.glob(f"*/{DATABASE}"))
    return sorted((name for name in folders if not name.startswith(".")), reverse=True)


def latest_run(study: Path) -> str:
    """The run that `latest` names; where that was deleted, the newest run that is left."""
    pointer = study / LATEST
    named = pointer.read_text(encoding="utf-8", errors="replace").strip() if pointer.is_file() else None
    runs = list_runs(study)
    return named if named is not None and named in runs else runs[0]


def locate_run(folder: Path, run_id: str | None = None) -> Path:
    """`folder` is a run, or holds one study, of which `run_id` or else the latest run is meant."""
    if (folder / DATABASE).is_file() and run_id is None:
        return folder.resolve()
    studies = find_studies(folder)
    if len(studies) != 1:
        fix = (
            f"Name one of its folders: {some_of(studies)}"
            if studies
            else "Name a folder that `fundusgap run` has written"
        )
        raise InputError(Problem(str(folder), f"it holds {'several studies' if studies else 'no results'}", fix))
    (study,) = studies.values()
    run_id = run_id or latest_run(study)
    if run_id not in list_runs(study):
        raise InputError(Problem(str(study), f"it has no run {run_id!r}", f"Name one of: {some_of(list_runs(study))}"))
    return study / run_id


def attach(connection: duckdb.DuckDBPyConnection, run: Path) -> dict[str, list[str]]:
    """Attach a run's database as `run`. Returns the columns of each of its tables."""
    quoted = str(run / DATABASE).replace("'", "''")  # ATTACH takes no parameter.
    connection.execute(f"ATTACH '{quoted}' AS run (READ_ONLY)")
    listed = "SELECT table_name, list(column_name) FROM duckdb_columns() WHERE database_name = 'run' GROUP BY ALL"
    return dict(connection.execute(listed).fetchall())


class Run:
    """One run, read-only. Threads may share it: every call takes a cursor of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._replaced = folder, Tables()
        with self._damage_reported():
            # Attached, since a user's own connection to the file would clash with these settings.
            self._connection = duckdb.connect(config=_CONNECTION)
            self._columns = attach(self._connection, folder)
        self.meta: dict[str, str] = dict(self.table("meta").to_numpy())
        version = self.meta.get("format_version")
        if version != str(FORMAT_VERSION):
            what = f"its format is {version}, and this fundusgap reads {FORMAT_VERSION}"
            raise InputError(Problem(folder.name, what, "Upgrade fundusgap"))

    def close(self) -> None:
        self._connection.close()

    def has(self, table: str, column: str | None = None) -> bool:
        """Whether the release that stored the run knew of this table, or of this column of it."""
        return table in self._columns and (column is None or column in self._columns[table])

    def with_tables(self, replaced: Tables) -> Self:
        """A reader that gives these tables in place of the stored ones. It is closed when this one is."""
        reader = copy(self)
        reader._replaced = replaced
        reader._columns = self._columns | reader._load_replaced(self._connection)
        return reader

    def attach_to(self, connection: duckdb.DuckDBPyConnection) -> dict[str, list[str]]:
        """For SQL that names each table by `source`. Returns the columns of each table that there is."""
        return attach(connection, self.folder) | self._load_replaced(connection)

    def source(self, table: str) -> str:
        return f"{'replaced' if table in dict(self._replaced.items()) else 'run'}.{table}"

    def _load_replaced(self, connection: duckdb.DuckDBPyConnection) -> dict[str, list[str]]:
        columns = {name: list(TABLES[name]) for name, _ in self._replaced.items()}
        with connection.cursor() as cursor:
            cursor.execute("ATTACH IF NOT EXISTS ':memory:' AS replaced; USE replaced")
            create_tables(cursor, columns)
            insert(cursor, self._replaced)
        return columns

    def tables_with_rows(self) -> list[str]:
        """In the order of the schema. Most runs leave most tables empty, and a query takes time even on those."""
        listed = "SELECT table_name FROM duckdb_tables() WHERE database_name = 'run' AND estimated_size > 0"
        with self._damage_reported(), self._connection.cursor() as cursor:
            stored = {name for (name,) in cursor.execute(listed).fetchall()}
        replaced = dict(self._replaced.items())
        return [name for name in TABLES if replaced.get(name, name in stored)]

    def verify(self) -> None:
        """Reads every block, so that damage is found before any work is done, and is not taken for a full disk."""
        with self._damage_reported(), self._connection.cursor() as cursor:
            for name in self.tables_with_rows():
                cursor.execute(f"SELECT max(hash(COLUMNS(*))) FROM {self.source(name)}").fetchall()

    @contextmanager
    def _damage_reported(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, UnicodeDecodeError) as error:  # A failed checksum is no DatabaseError.
            if "file handle conflict" in str(error) or "Could not set lock" in str(error):
                fix = "Close that connection, or open it with read_only=True (duckdb -readonly)"
                raise InputError(
                    Problem(f"run {self.folder.name}", f"its {DATABASE} is open for writing elsewhere", fix)
                ) from None
            fix = "Restore it from a backup, give the command that made it again, or choose another run"
            raise InputError(
                Problem(f"run {self.folder.name}", f"its {DATABASE} is damaged or unreadable", fix)
            ) from None

    @cached_property
    def description(self) -> Description:
        return Description.from_rows(self.rows("meta"))

    @property
    def synthetic(self) -> bool:
        return self.description.synthetic

    @property
    def pseudonymised(self) -> bool:
        return self.description.pseudonymised

    @property
    def warnings(self) -> list[Notice]:
        return list(map(notice_of, self.rows("warnings")))

    def table(self, name: str, columns: Sequence[str] | None = None, **where: str | Collection[str]) -> pd.DataFrame:
        """Rows in stored order. Each keyword names a column and the value, or values, that it must have."""
        with self._damage_reported(), self._connection.cursor() as cursor:
            return cursor.execute(*self._query(name, columns, where)).df()

    def stored_models_splits(self) -> pd.DataFrame:
        """`splits` as the stored models know them: with folds, those of the first."""
        rows = self.table("splits").merge(self.table("folds"), how="left")
        return rows.assign(split=rows["first_fold_split"].fillna(rows["split"]))[list(TABLES["splits"])]

    def rows(self, name: str, **where: str | Collection[str]) -> list[dict[str, Any]]:
        """A table's rows as plain values, with None for NULL, as `Tables` holds them."""
        with self._damage_reported(), self._connection.cursor() as cursor:
            found = cursor.execute(*self._query(name, None, where)).fetchall()
        return [dict(zip(TABLES[name], row, strict=True)) for row in found]

    def _query(
        self, name: str, columns: Sequence[str] | None, where: Mapping[str, str | Collection[str]]
    ) -> tuple[str, list[str]]:
        kinds = TABLES[name]

        def stored(column: str) -> str:
            kind = kinds[column]  # Only the schema's own names ever reach the query.
            return f'"{column}"' if self.has(name, column) else f"NULL::{kind}"

        selected = ", ".join(f'{stored(column)} AS "{column}"' for column in columns or kinds)
        tests, values = ["true"], []
        for column, wanted in where.items():
            if isinstance(wanted, str):
                tests.append(f"{stored(column)} = ?")
                values.append(wanted)
            else:
                tests.append(f"{stored(column)} IN ({', '.join('?' * len(wanted)) or 'NULL'})")
                values.extend(wanted)
        exists = self.has(name)
        source = f"FROM {self.source(name)} WHERE {' AND '.join(tests)}" if exists else "LIMIT 0"
        return f"SELECT {selected} {source}", values if exists else []
