"""The pieces that pages are laid out from."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.figures.style import Chart
from dashboard.ui.address import Address, Gone
from dashboard.views import markup
from dashboard.views.markup import Card
from dashboard.views.run_data import RunData
from dashboard.views.sentences import default_pair
from dashboard.views.table_views import TableView
from pipeline.core.problems import counted
from pipeline.core.vocabulary import TEST
from pipeline.tables.writing import as_csv

MOST_TABLE_ROWS = 200

Changes = Mapping[str, str | None]


@dataclass(frozen=True)
class View:
    data: RunData
    address: Address
    other_runs: Sequence[str]
    open_run: Callable[[str], RunData]

    def case_link(self, image_id: str) -> str:
        return self.address.link("case", image=image_id)

    def choose_cohort_and_model(self, task: str, places: Sequence[Any], resets: Sequence[str] = ()) -> tuple[str, str]:
        default_model, default_cohort = default_pair(self.data, task)
        if "image" in self.address.asked:
            testing = self.data.run.table("splits", task=task, image_id=self.address.asked["image"], split=TEST)
            default_cohort = min(testing["cohort"], default=default_cohort)
        with places[0]:
            cohort = self.address.choose(
                "Tested on", "cohort", self.data.tested_cohorts(task), default_cohort, resets=[*resets, "image"]
            )
        models = self.data.tested_models(task, cohort)
        with places[1]:
            # A model that was not scored on this cohort stays on offer, for the page to say so.
            default = default_model if default_model in models else models[0]
            model = self.address.choose("Model", "model", list(self.data.models(task)), default, resets=resets)
        return cohort, model

    def chart(
        self, chart: Chart, on_select: Callable[[Mapping[str, Any]], Changes] | None = None, lasso: bool = False
    ) -> None:
        """`on_select` turns a selection into changes of the address, which alone decides what is shown."""
        with st.container(gap=None):
            st.html(markup.section(chart.title))
            self._plot(chart, on_select, lasso)
            st.html(markup.caption(chart.line))

    def _plot(self, chart: Chart, on_select: Callable[[Mapping[str, Any]], Changes] | None, lasso: bool) -> None:
        tools = {
            "displayModeBar": lasso,
            "displaylogo": False,
            "modeBarButtonsToRemove": ["select2d", "toImage", "autoScale2d"],
        }
        if on_select is None:
            st.plotly_chart(chart.figure, config=tools, key=chart.name, alt=chart.title)
        else:
            # A new key for each state of the address, so that Plotly keeps no selection of its own.
            key = f"{chart.name}-{self.address.selected | self.address.asked}"

            def selected() -> None:
                selection = st.session_state[key]["selection"]
                if selection["points"] or selection["lasso"]:
                    self.address.change(on_select(selection))

            chart.figure.update_layout(dragmode="lasso" if lasso else False)
            modes: tuple[Any, ...] = ("points", "lasso") if lasso else ("points",)
            st.plotly_chart(
                chart.figure, config=tools, key=key, on_select=selected, selection_mode=modes, alt=chart.title
            )

    def gallery(
        self,
        rows: pd.DataFrame,
        cards: Callable[[pd.DataFrame], list[Card]],
        per_page: int = 12,
        width_rem: float = 10,
        name: str = "photographs",
    ) -> None:
        """Only the first gallery of a page has the parameter `page`; others are named after themselves."""
        if rows.empty:
            st.html(markup.note("No photograph fits this selection."))
            return
        pages = math.ceil(len(rows) / per_page)
        parameter = "page" if name == "photographs" else f"{name}_page"
        page = int(self.address.read(parameter, [str(number + 1) for number in range(pages)]))
        st.html(markup.gallery(cards(rows.iloc[(page - 1) * per_page : page * per_page]), width_rem))
        with st.container(horizontal=True, vertical_alignment="center"):
            if pages > 1:
                for label, target in (("Previous", page - 1), ("Next", page + 1)):
                    turn = partial(self.address.change, {parameter: str(target)})
                    st.button(label, key=f"{name}-{label}", disabled=not 1 <= target <= pages, on_click=turn)
            st.html(
                markup.caption(f"{counted(len(rows), 'photograph')}, page {page} of {pages:,}. Click one to open it.")
            )
            self.download(name, rows.drop(columns=["patient_code", "glaucoma"], errors="ignore"))

    def chosen_image(self, among: pd.Series) -> str | None:
        image_id = self.address.asked.get("image")
        if image_id is not None:
            if not (among == image_id).any():
                raise Gone("image", image_id)
            self.address.selected["image"] = image_id
        return image_id

    def linked_photograph(
        self, rows: pd.DataFrame, cards: Callable[[pd.DataFrame], list[Card]], width_rem: float = 10
    ) -> None:
        """For pages on which only a link can choose one."""
        if image_id := self.chosen_image(rows["image_id"]):
            st.html(markup.section("The chosen photograph"))
            st.html(markup.gallery(cards(rows[rows["image_id"] == image_id]), width_rem))

    def table(self, view: TableView) -> None:
        if view.rows.empty:
            return
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.html(markup.section(view.title, view.line))
            self.download(view.name, view.rows)
        rest = len(view.rows) - MOST_TABLE_ROWS
        st.html(
            markup.table(view.shown(MOST_TABLE_ROWS))
            + (markup.caption(f"The download has {rest:,} more rows.") if rest > 0 else "")
        )

    def download(self, name: str, rows: pd.DataFrame) -> None:
        content = partial(as_csv, rows, self.data.run.synthetic)
        options: dict[str, Any] = {"type": "tertiary", "icon": ":material/download:", "on_click": "ignore"}
        st.download_button("CSV", content, f"{name}.csv", "text/csv", key=f"download-{name}", **options)


def note(text: str, warning: bool = False) -> None:
    st.html(markup.note(text, warning))
