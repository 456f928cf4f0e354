"""A stored table as people read it. The pages, the report, and the LaTeX and Word files all show these."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import pandas as pd

from dashboard.views.names import model_label
from dashboard.views.run_data import RunData
from dashboard.views.weighting import weighting_of
from pipeline.core.arrays import Row
from pipeline.core.wording import metric_name, p_value, with_reason

Column = str | Callable[[Row], object]
_OF_MODELS = ("model", "model_a", "model_b", "parent")


@dataclass(frozen=True)
class TableView:
    """`rows` is what downloads, at full precision; `columns` says how each row is shown."""

    name: str
    title: str
    line: str
    rows: pd.DataFrame
    columns: Mapping[str, Column]

    def shown(self, most: int | None = None) -> pd.DataFrame:
        def cell(row: Row, column: Column) -> str:
            value = row[column] if isinstance(column, str) else column(row)
            return "–" if pd.isna(value) else f"{value:,}" if type(value) is int else str(value)

        cells = [
            [cell(row, column) for column in self.columns.values()] for row in self.rows.iloc[:most].to_dict("records")
        ]
        return pd.DataFrame(cells, columns=list(self.columns))


def table_view(
    data: RunData, name: str, title: str, line: str, rows: pd.DataFrame, columns: Mapping[str, Column], /, **where: str
) -> TableView:
    """A table that shows models by their labels. `where` is what the rows were selected by: it names the file, and is
    no column.
    """

    def labelled(column: str) -> Column:
        return lambda row: model_label(data, row[column])

    shown = {
        heading: labelled(column) if isinstance(column, str) and column in _OF_MODELS else column
        for heading, column in columns.items()
        if column not in where
    }
    return TableView(selection_name(name, **where), title, line.rstrip() + weighting_of(data, rows), rows, shown)


def selection_name(name: str, /, **where: str) -> str:
    """For a download, such as errors_public_on_clinic."""
    return "_".join([name, *(f"on_{value}" if key == "test_cohort" else value for key, value in where.items())])


def file_name(name: str) -> str:
    """A user's names can hold anything, and a file's cannot."""
    return re.sub(r"[^\w.+@-]+", "_", name)[:150]


def explained(column: str) -> Column:
    return partial(with_reason, column=column)


METRIC: dict[str, Column] = {"Metric": lambda row: metric_name(row["metric"])}
ESTIMATE: dict[str, Column] = {
    "Estimate (95% interval)": explained("value"),
    "Photographs": "n_images",
    "Patients": "n_patients",
}
DIFFERENCE: dict[str, Column] = {
    "Difference (95% interval)": explained("difference"),
    "p": lambda row: p_value(row["p_value"]),
    "Holm p": lambda row: p_value(row["p_holm"]),
}
GAP: dict[str, Column] = {"Model": "model", "Training cohort": "own_cohort", "Other cohort": "other_cohort"}
PLACE: dict[str, Column] = {"Model": "model", "Tested on": "test_cohort"}
