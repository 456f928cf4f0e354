"""The meta-analysis of several sites as tables, for the Sites page and the report."""

import pandas as pd

from dashboard.views.run_data import RunData
from dashboard.views.tables import METRIC, Column, TableView, table_view
from pipeline.core.arrays import Row
from pipeline.core.screening_terms import percent, stated_percent
from pipeline.core.site_terms import chance_text, estimate_text, interval_text
from pipeline.core.wording import number, p_value

_MODEL: dict[str, Column] = {"Model": "model"}
_POOLED: dict[str, Column] = {
    "Sites": "n_sites",
    "Mean (95% interval)": estimate_text,
    "95% prediction interval": lambda row: interval_text(row, "prediction"),
}


def pooled_models(data: RunData) -> list[str]:
    """The pooled models, those with the most sites first. The results have no say in the order."""
    sites = data.table("meta_analysis").groupby("model", sort=False)["n_sites"].max()
    return list(sites.sort_values(ascending=False, kind="stable").index)


def pooled_rows(data: RunData, model: str) -> dict[str, Row]:
    """By metric."""
    return {row["metric"]: row for row in data.table("meta_analysis", model=model).to_dict("records")}


def site_rows(data: RunData, model: str, metric: str, comparator: str | None = None) -> pd.DataFrame:
    """Each site's estimate for all of its patients, or its difference from the comparator."""
    rows = data.table("site_estimates", model=model, metric=metric)
    compared = rows["comparator"].isna() if comparator is None else rows["comparator"] == comparator
    return rows[compared & rows["subgroup"].isna()]


def included_sites(data: RunData) -> pd.DataFrame:
    sites = data.table("sites")
    return sites[sites["left_out"].isna()]


def meta_analysis(data: RunData, **where: str) -> TableView:
    rows = data.table("meta_analysis", **where)
    columns = _MODEL | METRIC | _POOLED
    if rows["goal_chance"].notna().any():
        columns["Chance of the goal at a new site"] = _goal
    line = "The mean is over sites like these. The prediction interval is for the true value at one new site."
    return table_view(data, "meta_analysis", "Across the sites", line, rows, columns, **where)


def heterogeneity(data: RunData, **where: str) -> TableView:
    columns = _MODEL | METRIC | {"τ²": lambda row: number(row["tau2"]), "I² (95% interval)": i2_text}
    columns |= {"Q": lambda row: number(row["q"], 1), "p": lambda row: p_value(row["q_p_value"]), "Method": "method"}
    line = (
        "τ² is the variance between sites: of the logit for the AUROC, sensitivity and specificity. I² is the share of "
        "the variation that is more than chance, and Cochran’s Q tests whether there is any."
    )
    rows = data.table("meta_analysis", **where).dropna(subset="tau2")
    rows = rows[["model", "metric", "n_sites", "tau2", "i2", "i2_low", "i2_high", "q", "q_p_value", "method"]]
    return table_view(data, "heterogeneity", "Heterogeneity", line, rows, columns, **where)


def leave_one_out(data: RunData, **where: str) -> TableView:
    columns = _MODEL | METRIC | {"Without": "site"} | _POOLED
    line = "The same analysis without one site, to show whether the result rests on it."
    rows = data.table("leave_one_out", **where)
    return table_view(data, "leave_one_out", "Each site left out in turn", line, rows, columns, **where)


def site_estimates(data: RunData, **where: str) -> TableView:
    rows = data.table("site_estimates", **where)
    columns = _MODEL | METRIC | {"Site": "site"}
    columns |= {"Estimate (95% interval)": estimate_text, "Weight": lambda row: percent(row["weight"])}
    line = "In the CSV file, effect and effect_variance are the inputs of the meta-analysis."
    rows = rows[rows["comparator"].isna() & rows["subgroup"].isna()].drop(columns=["comparator", "subgroup"])
    return table_view(data, "site_estimates", "Each site’s estimates", line, rows, columns, **where)


def comparisons(data: RunData) -> TableView:
    columns = _MODEL | {"Minus": "comparator"} | METRIC | _POOLED
    line = (
        "Each site compared the two on the same patients, each at its threshold. Differences in sensitivity and "
        "specificity are in percentage points. The intervals are not adjusted for their number."
    )
    return table_view(data, "meta_comparisons", "Model against model", line, data.table("meta_comparisons"), columns)


def subgroups(data: RunData, **where: str) -> TableView:
    columns = _MODEL | METRIC | {"Subgroup": "subgroup"} | _POOLED
    line = (
        "Those that at least two sites shared under the same name. Two subgroups can be of different sites, so "
        "a difference between them may be one between sites."
    )
    rows = data.table("meta_subgroups", **where)
    return table_view(data, "meta_subgroups", "Subgroups across the sites", line, rows, columns, **where)


def sites(data: RunData) -> TableView:
    rows = data.table("sites")
    units = "Photographs" if (rows["unit"] == "photograph").any() else "Patients"
    columns: dict[str, Column] = {
        "Site": "site",
        f"{units} with glaucoma": lambda row: _count(row, "with_glaucoma"),
        f"{units} without": lambda row: _count(row, "without_glaucoma"),
        "All photographs": lambda row: _count(row, "photographs"),
        "Labels": "labels",
        "Sampling": "sampling",
    }
    if rows["left_out"].notna().any():
        columns["Left out, since"] = "left_out"
    return TableView("sites", "The sites", "Only the labelled test set is counted.", rows, columns)


RESULTS = (meta_analysis, heterogeneity, comparisons, subgroups, site_estimates, leave_one_out)


def i2_text(row: Row) -> str:
    if pd.isna(row["i2_high"]):
        return f"{percent(row['i2'], 0)} (the sites agree too closely for an interval)"
    return f"{percent(row['i2'], 0)} ({percent(row['i2_low'], 0)} to {percent(row['i2_high'], 0)})"


def _count(row: Row, column: str) -> int | str | None:
    if pd.notna(row[column]):
        return int(row[column])
    return "withheld" if pd.isna(row["left_out"]) else None


def _goal(row: Row) -> str | None:
    if pd.isna(row["goal_chance"]):
        return None
    return f"{chance_text(row['goal_chance'])} (goal: {stated_percent(row['goal'])})"
