"""What all figures share."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

import pandas as pd
import plotly.graph_objects as go

from pipeline.tables.cells import printable

SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x", "star")
FAINT = "rgba(138,138,138,0.22)"
LONGEST_LINE = 27  # of a row's label, so that a phone has room for the plot
LINE_HEIGHT = 16
LEAST_ROW_HEIGHT = 28
LEAST_HEIGHT = 134  # Any lower, and an axis's title covers its ticks.
MOST_POINTS = 2000
SAMPLED_POINTS = 750  # of a larger set. Drawing the points is most of the time that such a page takes.


@dataclass(frozen=True)
class Chart:
    """A figure never goes out without its n and a line on how to read it."""

    name: str
    title: str
    line: str
    figure: go.Figure


def plain(text: object) -> str:
    """Plotly reads tags in any label, and dollar signs when it prints."""
    return escape(printable(str(text)), quote=False).replace("$", "&#36;").replace("%{", "%&#123;")


def translucent(colour: str, opacity: float) -> str:
    return f"rgba({','.join(str(channel) for channel in bytes.fromhex(colour[1:]))},{opacity})"


def figure(height: int, x_title: str = "", y_title: str = "") -> go.Figure:
    axis = {"automargin": True, "zeroline": False, "gridcolor": FAINT, "showgrid": True, "tickfont": {"size": 13}}
    return go.Figure(
        layout={
            "height": max(height, LEAST_HEIGHT),
            "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
            "font": {"size": 14},
            "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "font": {"size": 14}},
            "xaxis": axis | {"title": {"text": plain(x_title), "standoff": 14}},
            "yaxis": axis | {"title": {"text": plain(y_title), "standoff": 14}},
            "hovermode": "closest",
        }
    )


def error_bars(rows: pd.DataFrame, column: str = "value") -> dict[str, object]:
    above, below = rows["ci_high"] - rows[column], rows[column] - rows["ci_low"]
    return {"type": "data", "array": above.tolist(), "arrayminus": below.tolist(), "thickness": 1.8, "width": 0}


def label_rows(drawn: go.Figure, labels: Iterable[str]) -> None:
    """Makes room for them, too. Rows are numbered from the top, since Plotly would read a label such as 007 as 7."""
    lines = [[line for part in label.split("\n") for line in _wrapped(part)] for label in labels]
    texts = ["<br>".join(map(plain, label_lines)) for label_lines in lines]
    drawn.update_yaxes(tickvals=list(range(len(texts))), ticktext=texts, range=[len(texts) - 0.4, -0.6], showgrid=False)
    row_height = max(LEAST_ROW_HEIGHT, 12 + LINE_HEIGHT * max(map(len, lines), default=0))
    legend_height = 30 if drawn.layout.showlegend else 0
    drawn.update_layout(height=max(LEAST_HEIGHT, 70 + row_height * len(lines) + legend_height))


def _wrapped(text: str) -> list[str]:
    """An n in brackets stays on one line."""
    joined = re.sub(r"\(n = [\d,]+( and [\d,]+)?\)", lambda n: n[0].replace(" ", "\0"), text)
    return [line.replace("\0", " ") for line in textwrap.wrap(joined, LONGEST_LINE, break_on_hyphens=False)]


def thinned(rows: pd.DataFrame, traces: int = 1) -> tuple[pd.DataFrame, str]:
    """No more points than a browser draws at once, and words to say so."""
    if len(rows) <= MOST_POINTS // traces:
        return rows, ""
    drawn = SAMPLED_POINTS // traces
    return rows.sample(drawn, random_state=0), f" A random {drawn:,} are drawn."
