"""Tables as CSV files."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from pipeline.tables.cells import escaped_formula

SYNTHETIC_COLUMN, SYNTHETIC = "data", "synthetic"  # the mark of a synthetic table, on each of its rows


def as_csv(rows: pd.DataFrame, synthetic: bool) -> bytes:
    """For a spreadsheet, which must show text and never run it. Excel misreads UTF-8 without a byte-order mark."""

    def defused(cell: object) -> object:
        return escaped_formula(cell) if isinstance(cell, str) else cell

    rows = rows.assign(**{SYNTHETIC_COLUMN: SYNTHETIC}) if synthetic else rows
    return rows.astype(object).map(defused).rename(columns=defused).to_csv(index=False).encode("utf-8-sig")


def write_table(path: Path, rows: Sequence[Mapping[str, str]]) -> None:
    """For fundusgap itself to read."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
