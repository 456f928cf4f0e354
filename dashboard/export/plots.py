"""Charts as the JSON that plotly.js draws, in the report and for the figure files."""

from typing import Any

import plotly.io as pio

from dashboard.figures.style import Chart


def plot_json(chart: Chart, **layout: Any) -> str:
    """With further keys of the layout, and no template. It can stand inside a script."""
    plot = chart.figure.to_plotly_json()
    plot["layout"] = {key: value for key, value in plot["layout"].items() if key != "template"} | layout
    return str(pio.json.to_json_plotly(plot))


def template_json() -> str:
    """One for all charts: copying a template into a figure takes longer than building the figure."""
    template = pio.templates["plotly_white"].to_plotly_json()
    for axis in ("xaxis", "yaxis"):
        template["layout"][axis]["title"]["font"] = {"size": 14}
    return str(pio.json.to_json_plotly(template))
