"""The pieces that pages are laid out from: an answer, pickers, a picture, and details on request."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dashboard.figures.style import Chart
from dashboard.ui.address import Address, Changes, Gone
from dashboard.views import markup
from dashboard.views.downloads import gallery_download, table_download
from dashboard.views.markup import Card
from dashboard.views.names import capitalised, model_label, pair_label
from dashboard.views.run_data import Pair, RunData
from dashboard.views.tables import TableView, file_name
from pipeline.core.problems import counted
from pipeline.core.vocabulary import TEST
from pipeline.tables.writing import as_csv

MOST_TABLE_ROWS = 200
MOST_WAYS_ONWARD = 12

OnSelect = Callable[[Mapping[str, Any]], Changes]
Cards = Callable[[pd.DataFrame], list[Card]]


@dataclass(frozen=True)
class View:
    data: RunData
    address: Address
    other_runs: Sequence[str]
    open_run: Callable[[str], RunData]
    page: str  # its path
    opening: DeltaGenerator  # above the pickers, though it depends on them
    pickers: DeltaGenerator

    def answer(self, headline: str, detail: str = "") -> None:
        self.opening.html(markup.heading(headline, detail))

    def case_link(self, image_id: str) -> str:
        return self.address.link("case", image=image_id)

    def pick(
        self,
        label: str,
        parameter: str,
        options: Iterable[str],
        default: str | None = None,
        shown: Callable[[str], str] = str,
        resets: Sequence[str] = (),
    ) -> str:
        """In the row under the answer."""
        with self.pickers:
            return self.address.choose(label, parameter, list(options), default, shown, resets)

    def pick_pair(self, pairs: Sequence[Pair], default: Pair, lacking: str, resets: Sequence[str] = ()) -> Pair | None:
        """Offers only `pairs`. For a link to another it gives None, says that the pair has `lacking`, and leads on."""
        asked = self.address.asked
        fitting = [pair for pair in pairs if pair == (asked.get("model", pair[0]), asked.get("cohort", pair[1]))]
        if not fitting:
            self._lead_on(pairs, lacking)
            return None
        testing = set(
            self.data.run.table("splits", image_id=asked["image"], split=TEST)["cohort"] if "image" in asked else ()
        )
        model, cohort = max(
            fitting, key=lambda pair: (pair[1] in testing, pair[0] == default[0], pair[1] == default[1])
        )
        models = [candidate for candidate, on in pairs if on == cohort]

        def moved(to: str) -> Changes:
            return {"model": model if (model, to) in pairs else None} | dict.fromkeys([*resets, "image"])

        self.pick("Model", "model", models, model, partial(model_label, self.data), resets)
        with self.pickers:
            self.address.choose("Tested on", "cohort", list(dict.fromkeys(on for _, on in pairs)), cohort, also=moved)
        return model, cohort

    def _lead_on(self, pairs: Sequence[Pair], lacking: str) -> None:
        asked: dict[str, str] = {
            key: self.address.asked[key] for key in ("model", "cohort") if key in self.address.asked
        }
        self.address.selected |= asked
        words = {"model": model_label(self.data, asked.get("model", "")), "cohort": f"tested on {asked.get('cohort')}"}
        self.answer(f"The selection “{', '.join(words[key] for key in asked)}” has {lacking}.", "Choose one of these.")
        nearest = sorted(pairs, key=lambda pair: (pair[0] != asked.get("model"), pair[1] != asked.get("cohort")))
        st.html(
            markup.links(
                (self.address.link(self.page, model=model, cohort=on), capitalised(pair_label(self.data, model, on)))
                for model, on in nearest[:MOST_WAYS_ONWARD]
            )
        )

    def detail(self, name: str, title: str, draw: Callable[[], object], parameters: Sequence[str] = ()) -> None:
        """Drawn only once it is opened. `parameters` are those that it alone reads. `title` is no user's text."""
        key = f"detail-{name}"
        is_open = st.session_state[key] = self.address.is_open(name, parameters)
        with st.expander(title, is_open, key=key, on_change=partial(self.address.toggle, name)):
            if is_open:
                draw()

    def tables_detail(self, name: str, title: str, make: Callable[[], Iterable[TableView]]) -> None:
        self.detail(name, title, lambda: self.tables(*make()))

    def chart(self, chart: Chart | None, on_select: OnSelect | None = None, lasso: bool = False) -> None:
        """`on_select` turns a selection into changes of the address, which alone decides what is shown."""
        if chart:
            with st.container(gap=None):
                st.html(markup.section(chart.title))
                self._plot(chart, on_select, lasso)
                st.html(markup.caption(chart.line))

    def charts(self, *charts: Chart | None) -> None:
        """Side by side."""
        for chart, column in zip(filter(None, charts), st.columns(2, gap="large"), strict=False):
            with column:
                self.chart(chart)

    def _plot(self, chart: Chart, on_select: OnSelect | None, lasso: bool) -> None:
        tools = {
            "displayModeBar": "hover" if lasso else False,
            "displaylogo": False,
            "modeBarButtonsToRemove": ["select2d", "toImage", "autoScale2d"],
        }
        chart.figure.update_layout(dragmode="lasso" if lasso else False)  # A finger must be able to scroll past it.
        if on_select is None:
            st.plotly_chart(chart.figure, config=tools, key=chart.name, alt=chart.title)
            return
        # A new key for each state of the address, so that Plotly keeps no selection of its own.
        key = f"{chart.name}-{self.address.selected | self.address.asked}"

        def selected() -> None:
            selection = st.session_state[key]["selection"]
            if selection["lasso" if lasso else "points"]:
                self.address.change(on_select(selection))

        # Streamlit would set this once the chart is drawn, and so draw it again.
        chart.figure.update_layout(clickmode="event" if lasso else "event+select")
        mode: Any = "lasso" if lasso else "points"
        st.plotly_chart(chart.figure, config=tools, key=key, on_select=selected, selection_mode=mode, alt=chart.title)

    def gallery(
        self,
        name: str,
        rows: pd.DataFrame,
        cards: Cards,
        per_page: int = 12,
        width_rem: float = 9,
        turned_by: str = "page",
    ) -> None:
        """`name` is that of its download, and `turned_by` its parameter, which ends in “page”."""
        if rows.empty:
            note("No photograph fits this selection.")
            return
        pages = math.ceil(len(rows) / per_page)
        page = int(self.address.read(turned_by, [str(number + 1) for number in range(pages)]))
        st.html(markup.gallery(cards(rows.iloc[(page - 1) * per_page : page * per_page]), width_rem))
        with st.container(horizontal=True, vertical_alignment="center", key=f"gallery-{turned_by}"):
            if pages > 1:
                for label, target in (("Previous", page - 1), ("Next", page + 1)):
                    turn = partial(self.address.change, {turned_by: str(target)})
                    st.button(label, key=f"{turned_by}-{label}", disabled=not 1 <= target <= pages, on_click=turn)
            st.html(
                markup.caption(f"{counted(len(rows), 'photograph')}, page {page} of {pages:,}. Click one to open it.")
            )
            self._download(name, partial(gallery_download, rows))

    def chosen_image(self, among: pd.Series) -> str | None:
        image_id = self.address.asked.get("image")
        if image_id is not None:
            if not (among == image_id).any():
                raise Gone("image", image_id)
            self.address.selected["image"] = image_id
        return image_id

    def linked_photograph(self, rows: pd.DataFrame, cards: Cards, width_rem: float = 9) -> None:
        """Show the chosen photograph, on pages where only a link can choose one."""
        if image_id := self.chosen_image(rows["image_id"]):
            st.html(markup.section("The chosen photograph"))
            st.html(markup.gallery(cards(rows[rows["image_id"] == image_id]), width_rem))

    def tables(self, *views: TableView) -> None:
        """Show the tables that have rows, each with its download."""
        for view in (view for view in views if len(view.rows)):
            with st.container(horizontal=True, vertical_alignment="bottom"):
                st.html(markup.section(view.title, view.line))
                self.download(view)
            rest = len(view.rows) - MOST_TABLE_ROWS
            more = markup.caption(f"The download has {rest:,} more rows.") if rest > 0 else ""
            st.html(markup.table(view.shown(MOST_TABLE_ROWS)) + more)

    def download(self, view: TableView) -> None:
        self._download(view.name, partial(table_download, view))

    def _download(self, name: str, rows: Callable[[], pd.DataFrame]) -> None:
        """The file is made only when it is asked for."""
        content, file = lambda: as_csv(rows(), self.data.run.synthetic), f"{file_name(name)}.csv"
        options: dict[str, Any] = {"type": "tertiary", "icon": ":material/download:", "on_click": "ignore"}
        st.download_button("CSV", content, file, "text/csv", key=f"download-{name}", **options)


def note(text: str, warning: bool = False) -> None:
    st.html(markup.note(text, warning))
