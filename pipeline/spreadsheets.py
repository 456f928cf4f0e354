"""Tables as CSV that a spreadsheet shows as text, never runs as a formula."""

import pandas as pd

from pipeline.cells import escaped_formula


def as_csv(rows: pd.DataFrame, synthetic: bool) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8."""

    def defused(cell: object) -> object:
        return escaped_formula(cell) if isinstance(cell, str) else cell

    rows = rows.assign(data="synthetic") if synthetic else rows
    return rows.astype(object).map(defused).rename(columns=defused).to_csv(index=False).encode("utf-8-sig")
