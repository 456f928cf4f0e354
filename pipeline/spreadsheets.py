"""Tables as CSV that a spreadsheet shows as text, never runs as a formula."""

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_csv(rows: pd.DataFrame, synthetic: bool) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8."""

    def defused(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell

    rows = rows.assign(data="synthetic") if synthetic else rows
    return rows.astype(object).map(defused).rename(columns=defused).to_csv(index=False).encode("utf-8-sig")
