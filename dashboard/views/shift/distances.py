"""How far cohorts lie apart in a network's features, and how varied each is."""

import pandas as pd

from dashboard.views import markup
from dashboard.views.names import capitalised, model_phrase
from dashboard.views.run_data import RunData
from dashboard.views.sentences import default_pair
from dashboard.views.tables import Column, TableView, table_view
from pipeline.core.arrays import Row
from pipeline.core.vocabulary import SIGNIFICANT
from pipeline.core.wording import interval, metric_name, number, p_value, stated_p, with_interval


def space_name(data: RunData, space: str) -> str:
    row = data.table("spaces", space=space).iloc[0]
    return capitalised(model_phrase(data, row["model"], row["task"])) if pd.notna(row["model"]) else row["title"]


def shift_finding(data: RunData, space: str) -> tuple[str, str]:
    """The shift between the two cohorts that the main finding is about, as far as these features have them."""
    rows = data.table("shift", space=space, contrast="cohorts", statistic="wasserstein_features").dropna(subset="value")
    rows = rows[rows["null_mean"] > 0]
    if rows.empty:
        return "There are no two cohorts to compare in these features.", "The map shows how the photographs vary."
    space_row = data.table("spaces", space=space).iloc[0]
    of_model = pd.notna(space_row["model"])
    viewer = model_phrase(data, space_row["model"], space_row["task"]) if of_model else "a network trained on neither"
    wanted = set(data.trained_on[space_row["model"]] if of_model else ())
    if data.tested_cohorts(space_row["task"]):
        model, cohort = default_pair(data, space_row["task"])
        wanted = {*(wanted or data.trained_on[model]), cohort}
    row = rows.loc[rows[["group_a", "group_b"]].isin(wanted).sum(axis=1).idxmax()]
    pair = {"group_a": row["group_a"], "group_b": row["group_b"]}
    photographs = f"photographs of {row['group_a']} and {row['group_b']}"
    distance = (
        f"They lie {row['value'] / row['null_mean']:.2f} times as far apart as two random groups of their patients: "
        f"the Wasserstein distance between their features is {number(row['value'], 2)}, against "
        f"{number(row['null_mean'], 2)} by chance (unadjusted {stated_p(row['p_value'])}). "
        "Looking different does not by itself lower a model’s AUROC."
    )
    told_apart = data.table("shift", space=space, statistic="classifier_auroc", **pair).dropna(subset="ci_low")
    if told_apart.empty:
        look = "look different" if row["p_value"] <= SIGNIFICANT else "are not shown to look different"
        return f"The {photographs} {look} to {viewer}.", distance
    area = told_apart.iloc[0]
    tells = "tells" if area["ci_low"] > 0.5 else "is not shown to tell"
    return (
        f"A network {tells} the {photographs} apart, with an AUROC of {number(area['value'])}.",
        f"Its 95% interval is {interval(area)}, where 0.5 is guessing and 1 is never confusing the two. It is a "
        f"logistic regression on the features of {viewer}, cross-validated by patient. {distance}",
    )


def cohort_distances(data: RunData, space: str, statistic: str) -> str | None:
    """As a matrix."""
    rows = data.table("shift", space=space, statistic=statistic, contrast="cohorts")
    cells = {
        (row.group_a, row.group_b): (
            number(row.value, 2),
            f"chance {number(row.null_mean, 2)}" + (f", {stated_p(row.p_value)}" if pd.notna(row.p_value) else ""),
        )
        for row in rows.itertuples()
    }
    names = [name for name in data.cohorts if any(name in pair for pair in cells)]
    return markup.pair_matrix(names, cells) if cells else None


def distances(data: RunData, **where: str) -> TableView:
    def value(row: Row) -> str:
        if pd.isna(row["value"]):
            return str(row["method"])
        return number(row["value"]) if pd.isna(row["ci_low"]) else with_interval(row)

    columns: dict[str, Column] = {
        "Features": "space",
        "Groups": lambda row: f"{row['group_a']} and {row['group_b']}",
        "Statistic": lambda row: metric_name(row["statistic"]),
        "Value": value,
        "By chance": lambda row: number(row["null_mean"]),
        "p": lambda row: p_value(row["p_value"]),
        "Photographs": lambda row: f"{row['n_a']:,} and {row['n_b']:,}",
    }
    line = (
        "By chance is the mean distance after assigning the patients to the two groups at random. "
        "p is not adjusted, and cannot fall below 1 / (permutations + 1)."
    )
    return table_view(data, "shift", "All distances", line, data.table("shift", **where), columns, **where)


def spread(data: RunData, **where: str) -> TableView:
    columns: dict[str, Column] = {
        "Features": "space",
        "By": "grouping",
        "Group": "group_name",
        "In the t-SNE plane": lambda row: number(row["tsne"]),
        "In feature space": lambda row: number(row["features"]),
        "Photographs": "n_images",
    }
    line = "How varied each group is: the trace of its covariance. The whole t-SNE map has a spread of 1."
    return table_view(data, "spread", "Spread", line, data.table("spread", **where), columns, **where)
