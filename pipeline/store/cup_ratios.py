"""Which rows of `cup_ratios` may give a figure."""

import pandas as pd


def usable_ratios(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with a ratio, without the photographs that the cup segmenter learnt from."""
    return rows[rows["ratio"].notna() & ~rows["learnt_from"].isin([True])].astype({"ratio": float})
