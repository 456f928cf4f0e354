"""What a page's CSV button gives: the screen's headings and units, and a name for any unit that differs."""

import pandas as pd

from dashboard.views.attention import MEASURE_NAMES
from dashboard.views.tables import TableView
from pipeline.core.wording import metric_name

STORED_UNITS = "Columns named stored_ are unrounded. They give a rate, or a difference of rates, as a fraction of 1."
_OF_PHOTOGRAPHS = {
    "mass_in_disc": f"{MEASURE_NAMES['mass_in_disc']} (0 to 1)",
    "disc_share": "Share of the picture that is disc (0 to 1)",
    "peak_in_disc": "Map peaks on the disc",
    "boundary_distance": metric_name("boundary_distance"),
    "called": "Classified as glaucoma",
}


def table_download(view: TableView) -> pd.DataFrame:
    """The table as it is shown, and then the stored values that its cells were made from."""
    rows, shown = view.rows.reset_index(drop=True), view.shown()
    copied = {heading: column for heading, column in view.columns.items() if isinstance(column, str)}
    for heading, column in copied.items():
        shown[heading] = rows[column].astype(object).map(str, na_action="ignore")  # A count has no commas.
    stored = rows.drop(columns=list(copied.values())).add_prefix("stored_")
    if stored.select_dtypes(float).columns.size:
        stored["stored_units"] = STORED_UNITS
    return pd.concat([shown, stored], axis="columns")


def gallery_download(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each photograph."""
    return rows.drop(columns=["patient_code", "glaucoma"], errors="ignore").rename(columns=_OF_PHOTOGRAPHS)
