"""Figures as SVG and PDF at the width of a journal page."""

import re
from collections.abc import Sequence
from pathlib import Path

import kaleido
import plotly.graph_objects as go
from kaleido.errors import ChromeNotFoundError

from dashboard.figures.style import Chart
from pipeline.core.problems import InputError, Problem
from pipeline.core.wording import SYNTHETIC
from pipeline.tables.cells import printable

FORMATS = ("svg", "pdf")
PIXELS_PER_MM = 96 / 25.4
EXTRA_HEIGHT = 50  # For the synthetic mark and a wrapped legend, which would push out the axis title.


def write_figures(
    charts: Sequence[Chart],
    folder: Path,
    width_mm: float,
    synthetic: bool,
    marks: Sequence[str],
    warnings: Sequence[str],
) -> None:
    folder.mkdir()
    jobs, captions = [], (["\n".join(["Warnings that bear on these figures", *warnings])] if warnings else [])
    for number, chart in enumerate(charts, 1):
        name = f"{number:02d}_{re.sub(r'[^A-Za-z0-9]+', '_', chart.name)[:100]}"
        figure = _for_print(chart.figure, marks)
        size = {"width": round(width_mm * PIXELS_PER_MM), "height": figure.layout.height + EXTRA_HEIGHT}
        jobs += [
            {"fig": figure, "path": folder / f"{name}.{kind}", "opts": size | {"format": kind}} for kind in FORMATS
        ]
        captions.append(f"{name}\n{chart.title}. {chart.line} {SYNTHETIC * synthetic}".strip())
    (folder / "captions.txt").write_text(printable("\n\n".join(captions)) + "\n", encoding="utf-8")
    try:
        # Without mathjax=False, Kaleido fetches MathJax from the network.
        kaleido.write_fig_from_object_sync(jobs, kopts={"mathjax": False}, cancel_on_error=True)
    except ChromeNotFoundError:
        fix = "Install Chrome or Chromium, or leave the figures out with --only report,tables,bundle"
        raise InputError(Problem("figures", "drawing them takes a browser, and none was found", fix)) from None


def _for_print(figure: go.Figure, marks: Sequence[str]) -> go.Figure:
    printed = go.Figure(figure)
    printed.update_layout(
        template="plotly_white", font={"family": "Arial, Helvetica, sans-serif", "color": "black", "size": 12}
    )
    if marks:
        printed.update_layout(
            margin_t=48,
            title={"text": ", ".join(marks).capitalize(), "x": 0.99, "y": 0.99, "yanchor": "top", "font_size": 12},
        )
    return printed
