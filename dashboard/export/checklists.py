"""For STARD-AI and TRIPOD+AI: which items this export answers, and where. Only what it holds is cited."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from dashboard.export.guidelines import METHODS, STARD_AI, TRAINING, TRIPOD_AI, Item
from dashboard.figures.style import Chart
from dashboard.views.run_data import RunData
from dashboard.views.tables import Column, TableView
from pipeline.core.vocabulary import CLASSIFICATION

ANSWERED, IN_PART, AUTHORS = "the export", "the export in part", "the authors"
_FIGURES = {"flow_": "flow diagram", "decision_": "decision curve"}  # by how their names start


def checklists(data: RunData, charts: Sequence[Chart], tables: Sequence[TableView]) -> Iterator[TableView]:
    places = {table.name: f"table “{table.title}”" for table in tables}
    places |= {kind: f"figure “{kind.capitalize()}”" for start, kind in _FIGURES.items() if _any_named(charts, start)}
    places |= {METHODS: "the methods paragraph", "predictions": "tables/predictions.csv"}
    if data.run.meta["profile"] != "evaluate" and data.models(CLASSIFICATION).keys() - set(data.supplied):
        places[TRAINING] = places[METHODS]
    if len(data.table("warnings")):
        places["warnings"] = "the report’s warnings"
    columns: dict[str, Column] = {"Item": "item", "Topic": "topic", "Answered by": "answered_by", "Where": "where"}
    columns["The authors must add"] = "authors_must_add"
    for name, title, source, items in (
        ("stard_ai", "STARD-AI", "Nature Medicine 2025;31:3283", STARD_AI),
        ("tripod_ai", "TRIPOD+AI", "BMJ 2024;385:e078378", TRIPOD_AI),
    ):
        line = f"The topics are a paraphrase, and no substitute for the checklist itself ({source})."
        yield TableView(name, f"{title} checklist", line, pd.DataFrame(_row(item, places) for item in items), columns)


def _any_named(charts: Sequence[Chart], start: str) -> bool:
    return any(chart.name.startswith(start) for chart in charts)


def _row(item: Item, places: Mapping[str, str]) -> dict[str, str | None]:
    where = "; ".join(dict.fromkeys(places[source] for source in item.sources.split(",") if source in places))
    answered_by, rest = (IN_PART if item.rest else ANSWERED, item.rest) if where else (AUTHORS, "All of it")
    about = {"item": item.number, "topic": item.topic, "answered_by": answered_by}
    return {**about, "where": where or None, "authors_must_add": rest or None}
