"""Keeps the report to its number of pages. The sizes are those of report.css, and are estimated for a wide font."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from dashboard.export.part import Exhibit, Paragraph, Part
from dashboard.export.widths import longest, shared_out
from dashboard.figures.style import Chart
from dashboard.views.tables import TableView

MOST_PAGES = 12
MOST_ROWS = 16  # of a table. The supplement has the whole of a longer one.

# In pixels. They print at three quarters of their size, so that this is A4 less its margins.
PAGE_WIDTH, PAGE_HEIGHT = 907, 1345
TEXT, SMALL, HEADLINE = 16, 14, 22  # font sizes
LETTER, LINE = 0.56, 1.45  # in font sizes
SPACE, HEADING = 18, 70


def within_length(opening: Sequence[Paragraph], sections: Sequence[Part]) -> list[Part]:
    """The longest sections give up their last figures, tables and paragraphs until the report fits."""
    kept = list(sections)
    headline, *rest = opening
    opening_heights = [2 * HEADING + _text(headline[0], HEADLINE * 1.1), *map(_paragraph, [headline, *rest])]
    heights = [list(_heights(section)) for section in kept]
    # A page is kept in hand, since fonts and browsers differ.
    while _pages([*opening_heights, *(height for section in heights for height in section)]) >= MOST_PAGES:
        if not (spare := [place for place, section in enumerate(kept) if _shorter(section) is not section]):
            break
        place = max(spare, key=lambda place: (len(kept[place].exhibits) > 1, sum(heights[place])))
        kept[place] = _shorter(kept[place])
        heights[place] = list(_heights(kept[place]))
    return kept


def _shorter(section: Part) -> Part:
    """The section itself, if it has no exhibit left. So the methods and the limits stay whole."""
    if len(section.paragraphs) > 1 and len(section.exhibits) == 1:
        return replace(section, paragraphs=section.paragraphs[:-1])
    return replace(section, exhibits=section.exhibits[:-1]) if section.exhibits else section


def _pages(heights: Iterable[float]) -> int:
    """No block is split between pages, unless it is longer than one."""
    pages, used = 1, 0.0
    for height in heights:
        if used + height > PAGE_HEIGHT:
            pages, used = pages + math.ceil(height / PAGE_HEIGHT), height % PAGE_HEIGHT
        else:
            used += height
    return pages


def _heights(section: Part) -> Iterator[float]:
    """Of each block, in the order of the page."""
    blocks = [
        *map(_paragraph, section.paragraphs),
        *(_text(" ".join(warning), SMALL, PAGE_WIDTH - 30) + SPACE for warning in section.warnings),
        *(panel.height + _caption(panel, PAGE_WIDTH) for panel in section.panels),
        *map(_table, section.tables),
        *(_row_of(section.charts[place : place + 2]) for place in range(0, len(section.charts), 2)),
    ]
    yield HEADING + sum(blocks[:1])
    yield from blocks[1:]
    yield 2 * SMALL * LINE  # for the link to the supplement


def _row_of(charts: Sequence[Chart]) -> float:
    """Two stand side by side. One alone has its caption beside it."""
    if len(charts) == 1:
        return max(float(charts[0].figure.layout.height) + SPACE, _caption(charts[0], 0.36 * PAGE_WIDTH))
    return max(float(chart.figure.layout.height) + _caption(chart, 0.47 * PAGE_WIDTH) for chart in charts)


def _table(view: TableView) -> float:
    shown = view.shown(MOST_ROWS)
    rows = [list(shown.columns), *shown.to_numpy().tolist()]
    words, cells = longest(rows)
    widths = shared_out(words + 1, cells + 1, PAGE_WIDTH / (LETTER * SMALL))
    lines = sum(max(math.ceil(len(cell) / width) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return _caption(view, PAGE_WIDTH) + lines * SMALL * LINE + len(rows) * 7 + SPACE


def _caption(exhibit: Exhibit, width: float) -> float:
    return _text(f"Figure 10. {exhibit.title} (synthetic data). {exhibit.line}", SMALL, width) + SPACE


def _paragraph(paragraph: Paragraph) -> float:
    return _text(" ".join(paragraph), TEXT) + SPACE


def _text(text: str, font_size: float, width: float = PAGE_WIDTH) -> float:
    return math.ceil(len(text) * LETTER * font_size / width) * LINE * font_size
