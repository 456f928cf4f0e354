"""Figures as SVG and PDF at the width of a journal page."""

import asyncio
import base64
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from choreographer import Browser, Tab
from choreographer.errors import ChromeNotFoundError
from plotly.offline import get_plotlyjs

from dashboard.export.documents import Numbered
from dashboard.export.plots import plot_json, template_json
from dashboard.figures.style import Chart
from dashboard.views.run_data import RunData
from dashboard.views.run_warnings import notices
from dashboard.views.sentences import marks
from pipeline.core.problems import InputError, Problem
from pipeline.core.wording import SYNTHETIC
from pipeline.tables.cells import printable

PIXELS_PER_MM = 96 / 25.4
LEAST_WIDTH = 420  # A narrower figure is drawn at this width and scaled down, so that its labels leave room to plot.
EXTRA_HEIGHT = 30  # For the synthetic mark and a wrapped legend, which would push out the axis title.
PATIENCE_SECONDS = 120  # for each answer of the browser
_SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


def write_figures(data: RunData, exhibits: Sequence[Numbered], folder: Path, width_mm: float) -> None:
    """A file's name starts with the figure's number in the report or the supplement."""
    folder.mkdir()
    charts, captions = {}, []
    if warnings := notices(data):
        captions.append("\n".join(["Warnings that bear on these figures", *map(str, warnings)]))
    for numbered in exhibits:
        if isinstance(chart := numbered.exhibit, Chart):
            number = re.sub(r"\d+", lambda digits: digits[0].zfill(2), numbered.number)
            name = f"{number}_{re.sub(r'[^A-Za-z0-9]+', '_', chart.name)[:100]}"
            charts[folder / name] = chart
            caption = f"{numbered.label}. {chart.title}. {chart.line} {SYNTHETIC if data.run.synthetic else ''}"
            captions.append(f"{name}\n{caption.strip()}")
    (folder / "captions.txt").write_text(printable("\n\n".join(captions)) + "\n", encoding="utf-8")
    print_charts(charts, width_mm, marks(data))


def print_charts(charts: Mapping[Path, Chart], width_mm: float, marked_as: Sequence[str]) -> None:
    """Writes each chart to its path, with the suffixes .svg and .pdf."""
    try:
        with ThreadPoolExecutor(1) as thread:  # A notebook's own thread has an event loop already.
            thread.submit(asyncio.run, _print(charts, round(width_mm * PIXELS_PER_MM), marked_as)).result()
    except ChromeNotFoundError:
        fix = "Install Chrome or Chromium, or leave the figures out with --only report,tables,bundle"
        raise InputError(Problem("figures", "drawing them takes a browser, and none was found", fix)) from None


async def _print(charts: Mapping[Path, Chart], width: int, marked_as: Sequence[str]) -> None:
    async with Browser() as browser:
        tab = await browser.create_tab("about:blank")
        await _evaluate(tab, f"{get_plotlyjs()};const template = {template_json()};{_SCRIPT}")
        for path, chart in charts.items():
            plot, height = plot_json(chart, **_for_print(chart, marked_as)), chart.figure.layout.height + EXTRA_HEIGHT
            svg = await _evaluate(tab, f"draw({plot}, {max(width, LEAST_WIDTH)}, {height}, {width})")
            pdf = await _send(tab, "Page.printToPDF", preferCSSPageSize=True, printBackground=True)
            path.with_suffix(".svg").write_text(svg, encoding="utf-8")
            path.with_suffix(".pdf").write_bytes(base64.b64decode(pdf["data"]))


def _for_print(chart: Chart, marked_as: Sequence[str]) -> dict[str, Any]:
    """Keys of the layout."""
    layout = {
        "font": {"family": "Arial, Helvetica, sans-serif", "color": "black", "size": 12},
        "legend": chart.figure.layout.legend.to_plotly_json() | {"maxheight": 10_000},  # Paper cannot scroll.
    }
    if marked_as:
        place = {"x": 0.99, "y": 0.99, "yanchor": "top", "yref": "container", "automargin": True, "pad": {"b": 6}}
        layout["title"] = {"text": ", ".join(marked_as).capitalize(), "font": {"size": 12}, **place}
    return layout


async def _evaluate(tab: Tab, script: str) -> Any:
    return (await _send(tab, "Runtime.evaluate", expression=script, awaitPromise=True))["result"].get("value")


async def _send(tab: Tab, command: str, **parameters: object) -> dict[str, Any]:
    answer = await asyncio.wait_for(tab.send_command(command, parameters), PATIENCE_SECONDS)
    if failure := answer.get("error") or answer["result"].get("exceptionDetails"):
        raise RuntimeError(f"the browser could not draw a figure: {failure}")
    return dict(answer["result"])
