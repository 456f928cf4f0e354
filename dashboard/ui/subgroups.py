"""A chart of subgroups, with the photographs of the one that is clicked beside it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.figures.forest import make_rows_clickable, subgroup_chart, subgroup_rows
from dashboard.ui.address import Changes
from dashboard.ui.widgets import Cards, View
from dashboard.views import markup
from dashboard.views.run_data import Pair
from dashboard.views.tables import selection_name

PARAMETERS = ["attribute", "level"]
CARDS = 6


def show_subgroups(view: View, task: str, pair: Pair, metric: str, tested: pd.DataFrame, cards: Cards) -> None:
    """`tested` are the pair's test photographs, the worst first."""
    data, address = view.data, view.address
    rows, chart = subgroup_rows(data, task, *pair, metric), subgroup_chart(data, task, *pair, metric)
    make_rows_clickable(chart.figure, rows)

    def pick(selection: Mapping[str, Any]) -> Changes:
        row = rows.iloc[selection["points"][0]["customdata"][0]]
        return {"attribute": row["attribute"], "level": row["level"]}

    left, right = st.columns([1.2, 1], gap="large")
    with left:
        view.chart(chart, pick)
    with right:
        if "attribute" not in address.asked:
            st.html(markup.note("Click a row of the chart to see that subgroup’s photographs here."))
            return
        attribute = address.read("attribute", rows["attribute"].tolist() or [""])
        level = address.read("level", rows.loc[rows["attribute"] == attribute, "level"].tolist())
        st.html(markup.section(f"Where {attribute} is {level}", "The worst first."))
        name = selection_name(f"{attribute}_{level}", model=pair[0], test_cohort=pair[1])
        chosen = tested[tested["image_id"].map(data.levels(attribute)) == level]
        view.gallery(name, chosen, cards, CARDS, turned_by="subgroup_page")
