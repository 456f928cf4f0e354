"""Which cups a classifier misses: its sensitivity in thirds of a cohort's glaucoma photographs, by their ratio."""

from dashboard.views.names import model_phrase
from dashboard.views.run_data import RunData
from dashboard.views.tables import ESTIMATE, PLACE, Column, TableView, table_view
from dashboard.views.thresholds import threshold_column
from pipeline.core.arrays import Row
from pipeline.core.vocabulary import CUP_SIZES
from pipeline.core.wording import number, threshold_name, with_interval

TITLE = "Sensitivity by size of cup"
THIRDS = (
    "Each cohort’s glaucoma photographs are divided into thirds by their model-labelled vertical cup-to-disc ratio. "
    "Its level shifts between cameras, so the same ratio need not mean the same cup in two cohorts."
)


def ratio_range(row: Row) -> str:
    return f"{number(row['ratio_low'], 2)} to {number(row['ratio_high'], 2)}"


def cup_size_finding(data: RunData, model: str, cohort: str) -> str:
    """Empty where the run has no such figures."""
    rows = {
        row["cup_size"]: row
        for row in data.table("cup_sensitivity", model=model, test_cohort=cohort).to_dict("records")
    }
    smallest, largest = rows.get(CUP_SIZES[0]), rows.get(CUP_SIZES[-1])
    if not smallest or not largest or str(smallest["method"]).startswith("not estimable"):
        return ""
    return (
        f"Tested on {cohort} at {threshold_name(smallest['rule'], smallest['threshold'])}, {model_phrase(data, model)} "
        f"has a sensitivity of {with_interval(smallest)} in the third of glaucoma photographs with the smallest cups "
        f"(ratio {ratio_range(smallest)}), and of {with_interval(largest)} in the third with the largest "
        f"({ratio_range(largest)})."
    )


def cup_sensitivity(data: RunData, **where: str) -> TableView:
    cups: dict[str, Column] = {"Cups": "cup_size", "Ratio": ratio_range}
    columns = PLACE | cups | threshold_column(data) | ESTIMATE
    rows, line = data.table("cup_sensitivity", **where), f"{THIRDS} Counted by photograph."
    return table_view(data, "cup_sensitivity", TITLE, line, rows, columns, **where)
