"""Create the schema's tables in a DuckDB database, and fill them."""

from collections.abc import Iterable
from itertools import islice

import duckdb
import pyarrow as pa

from pipeline.store.schema import TABLES
from pipeline.store.tables import Tables

ROWS_AT_ONCE = 2000
_ARROW_TYPES = {
    "VARCHAR": pa.string(),
    "BLOB": pa.binary(),
    "BOOLEAN": pa.bool_(),
    "BIGINT": pa.int64(),
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
}


def create_tables(connection: duckdb.DuckDBPyConnection, names: Iterable[str] = TABLES) -> None:
    """In one transaction, since each commit waits for the disk."""
    columns = {name: ", ".join(f'"{column}" {kind}' for column, kind in TABLES[name].items()) for name in names}
    statements = (f"CREATE OR REPLACE TABLE {name} ({declared})" for name, declared in columns.items())
    connection.execute("; ".join(["BEGIN", *statements, "COMMIT"]))


def _arrow_type(kind: str) -> pa.DataType:
    return pa.list_(_arrow_type(kind.removesuffix("[]"))) if kind.endswith("[]") else _ARROW_TYPES[kind]


def insert(connection: duckdb.DuckDBPyConnection, tables: Tables) -> None:
    connection.begin()
    for name, filled in tables.items():
        schema = pa.schema((column, _arrow_type(kind)) for column, kind in TABLES[name].items())
        rows = iter(filled)
        while chunk := list(islice(rows, ROWS_AT_ONCE)):
            # from_pandas stores NaN as NULL.
            arrays = [pa.array([row.get(f.name) for row in chunk], f.type, from_pandas=True) for f in schema]
            connection.from_arrow(pa.table(arrays, schema=schema)).insert_into(name)
    connection.commit()
    connection.execute("CHECKPOINT")  # The one at closing would keep quiet about a full disk.


def index_pictures(connection: duckdb.DuckDBPyConnection) -> None:
    """Without an index, fetching a gallery's dozen pictures reads thousands of their neighbours."""
    for name, columns in TABLES.items():
        if "BLOB" in columns.values():
            connection.execute(f"CREATE INDEX {name}_by_image ON {name} (image_id)")
