"""Each model's result on its training cohort, minus that on another."""

from dataclasses import replace

import pandas as pd

from dashboard.views.directions import direction, has_ideal, lower_is_better, shortfall
from dashboard.views.run_data import RunData
from dashboard.views.screening_data import screening_of
from dashboard.views.tables import DIFFERENCE, GAP, METRIC, Column, TableView, explained, table_view
from dashboard.views.thresholds import counted_at, threshold_column
from pipeline.core.arrays import Row
from pipeline.core.screening_terms import percent, points, with_limits
from pipeline.core.vocabulary import TEST
from pipeline.core.wording import HEADLINE_METRIC, number, p_value
from pipeline.stats.comparisons import undecided, unpaired
from pipeline.stats.estimate import Z_95, Estimate

_PLACE = ["model", "own_cohort", "other_cohort"]
_SIDES = ("own", "other")
_VALUES: dict[str, Column] = {
    "On the training cohort": lambda row: number(row["own"]),
    "On the other": lambda row: number(row["other"]),
}


def gap_rows(data: RunData, task: str, metric: str) -> pd.DataFrame:
    """The gaps of the models without a remedy, with both values and their n. The gap that worsens most comes first."""

    def make() -> pd.DataFrame:
        stored = data.plain(data.table("gaps", task=task, metric=metric))
        rows = _with_values(data, stored if len(stored) else _untested(data, task, metric))
        worsening = shortfall(metric, rows["other"]) - shortfall(metric, rows["own"])
        return rows.iloc[(-worsening).fillna(float("inf")).to_numpy(float).argsort(kind="stable")]

    return data.keep(("gap rows", task, metric), make)


def how_to_read(metric: str) -> str:
    if has_ideal(metric):
        return f"{direction(metric)} So a gap of either sign can mean a worse result on the other cohort."
    sign = "below" if lower_is_better(metric) else "above"
    return f"{direction(metric)} So a gap {sign} 0 is a worse result on the other cohort."


def gaps(data: RunData, task: str, **where: str) -> TableView:
    """The table of gaps in one `metric`, or in all metrics that are tested."""
    line = "A model’s result on its training cohort minus that on another. "
    if metric := where.get("metric"):
        rows = gap_rows(data, task, metric)
        line += f"{how_to_read(metric)} "
    else:
        rows = _with_values(data, data.plain(data.table("gaps", task=task)))
        line += "For the Brier score and the boundary distance, lower is better. "
    line += counted_at(data, rows)
    columns = GAP | METRIC | (threshold_column(data) if rows["threshold"].count() else {}) | _VALUES | DIFFERENCE
    tested = rows["family"].notna().any()
    line += "Holm p allows for all these gaps in one metric." if tested else "Gaps in this metric are not tested."
    return table_view(data, f"{task}_gaps", f"Gaps in {task}", line, rows, columns, **where)


def remedied_gaps(data: RunData, task: str) -> TableView:
    rows = data.table("gaps", task=task)
    rows = _with_values(data, rows[rows["model"].isin(data.parents.keys())])
    line = f"As for the models without a remedy. {counted_at(data, rows)}"
    line += "Holm p allows for these gaps alone, in one metric."
    columns = GAP | METRIC | threshold_column(data, task) | _VALUES | DIFFERENCE
    return table_view(data, "remedied_gaps", "Gaps of remedied models", line, rows, columns)


def threshold_gaps(data: RunData) -> TableView:
    line = (
        "By patient, with ungradable photographs referred, at each model’s threshold in use. Holm p allows for all "
        "these gaps, in both metrics."
    )
    columns = GAP | METRIC | threshold_column(data)
    columns |= {
        "On the training cohort": lambda row: percent(row["own"]),
        "On the other": lambda row: percent(row["other"]),
        "Gap in points (95% interval)": lambda row: with_limits(row, points, "difference"),
        "Holm p": lambda row: p_value(row["p_holm"]),
    }
    title = "Gaps in sensitivity and specificity by patient"
    return table_view(data, "screening_gaps", title, line, data.plain(screening_of(data).primary_gaps()), columns)


def seed_gaps(data: RunData) -> TableView:
    columns = GAP | METRIC
    columns |= {
        "Mean gap (95% interval)": explained("difference"),
        "Standard deviation": lambda row: number(row["spread"]),
        "Seeds": "n_seeds",
    }
    line = (
        "Each model was trained again with other seeds. This interval shows only how much training varies: a gap "
        "must also be clear by its interval over patients."
    )
    return table_view(data, "seed_gaps", "Gaps over seeds", line, data.table("seed_gaps"), columns)


def _with_values(data: RunData, rows: pd.DataFrame) -> pd.DataFrame:
    values = data.table("metrics")[["task", "model", "metric", "test_cohort", "value", "n_images"]]
    for side in _SIDES:
        rows = rows.merge(
            values.rename(columns={"test_cohort": f"{side}_cohort", "value": side, "n_images": f"n_{side}"})
        )
    return rows


def _untested(data: RunData, task: str, metric: str) -> pd.DataFrame:
    """A run stores gaps only in the metrics that it tests. The others follow from the two stored intervals."""
    like = data.plain(data.table("gaps", task=task, metric=HEADLINE_METRIC[task]))
    estimates = data.table("metrics", task=task, metric=metric).set_index(["model", "test_cohort"])
    members = data.members(task)
    members = members[members["split"] == TEST].groupby("cohort")["patient_code"].agg(set)
    rows = []
    for gap in like.to_dict("records"):
        on_own, on_other = (_estimate(estimates.loc[gap["model"], gap[f"{side}_cohort"]]) for side in _SIDES)
        found = unpaired(on_own, on_other)
        if found.difference is not None and members[gap["own_cohort"]] & members[gap["other_cohort"]]:
            found = undecided(
                "the two test sets share patients, and only the tested metrics are paired", found.difference
            )
        place = {key: gap[key] for key in ("task", *_PLACE)} | {"metric": metric}
        place |= estimates.loc[(gap["model"], gap["own_cohort"]), ["rule", "threshold"]].to_dict()
        rows.append(place | found.row() | {"p_value": None})
    return pd.DataFrame(rows, columns=like.columns).astype(like.dtypes.drop("rule").to_dict())


def _estimate(row: Row) -> Estimate:
    """A stored row as an estimate. Its limits are exact only at 95%, so they give an interval but no p-value."""
    value, low, high = (None if pd.isna(row[name]) else float(row[name]) for name in ("value", "ci_low", "ci_high"))
    known = Estimate(value, None, low, high, row["n_images"], row["n_patients"], row["method"])
    if value is None or low is None or high is None:
        return known
    return replace(known, limits=lambda z: (value - (value - low) * z / Z_95, value + (high - value) * z / Z_95))
