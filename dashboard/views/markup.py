"""HTML for the pages and the report. Every piece of text passes through `escape` here, and none through Markdown."""

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import pandas as pd

from pipeline.core import wording

STYLE = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
MOST_MATRIX_COHORTS = 8


@dataclass(frozen=True)
class Card:
    pictures: Sequence[tuple[bytes, str]]  # each a JPEG or PNG, and its caption
    title: str
    detail: str = ""
    link: str | None = None


def heading(title: str, line: str = "") -> str:
    return f'<div class="fg-title"><h1>{escape(title)}</h1><p>{escape(line)}</p></div>'


def section(title: str, line: str = "") -> str:
    return f'<div class="fg-section"><h2>{escape(title)}</h2><p>{escape(line)}</p></div>'


def caption(text: str) -> str:
    return f'<p class="fg-caption">{escape(text)}</p>'


def note(text: str, warning: bool = False) -> str:
    return f'<div class="fg-note{" warning" * warning}">{escape(text)}</div>'


def findings(items: Iterable[tuple[str, str, str, str]]) -> str:
    """Each a title, a verdict, its reasons, and a class of the style sheet."""
    return (
        "".join(
            f'<div class="fg-finding {escape(style)}"><b>{escape(title)}</b> '
            f"<span>{escape(verdict)}</span><p>{escape(text)}</p></div>"
            for title, verdict, text, style in items
        )
        or "<div></div>"
    )


def anchor(link: str | None, inner: str, style: str = "") -> str:
    """`inner` is HTML already."""
    return (
        f'<a class="{style}" href="{escape(link)}" target="_self">{inner}</a>'
        if link
        else f'<div class="{style}">{inner}</div>'
    )


def brand(study: str) -> str:
    return f'<div class="fg-brand">fundusgap <span>{escape(study)}</span></div>'


def tiles(items: Iterable[tuple[str, str, str]]) -> str:
    inner = (
        f'<div class="fg-tile"><span>{escape(a)}</span> <b>{escape(b)}</b> <span>{escape(c)}</span></div>'
        for a, b, c in items
    )
    return f'<div class="fg-tiles">{"".join(inner)}</div>'


def metric_tiles(rows: pd.DataFrame) -> str:
    return tiles(
        (wording.metric_name(row["metric"]), wording.number(row["value"]), wording.interval(row))
        for row in rows.to_dict("records")
    )


def table(shown: pd.DataFrame) -> str:
    head = "".join(f"<th>{escape(str(name))}</th>" for name in shown.columns)
    body = "".join(f"<tr>{''.join(f'<td>{escape(str(cell))}</td>' for cell in row)}</tr>" for row in shown.to_numpy())
    inner = f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody>"
    return f'<div class="fg-scroll"><table class="fg-table">{inner}</table></div>'


def matrix(
    rows: pd.DataFrame,
    trained_on: Mapping[str, list[str]],
    colours: Mapping[str, str],
    link: Callable[[str, str], str | None] = lambda model, cohort: None,
) -> str:
    """One metric's rows as models × cohorts, or turned the other way where the cohorts would not fit across."""
    cells = {(row["model"], row["test_cohort"]): row for row in rows.to_dict("records")}
    sizes = rows.groupby("test_cohort", sort=False)[["n_images", "n_patients"]].max()
    shade = _shades(rows)

    def name(text: str, small: str = "") -> str:
        dot = f'<span class="fg-dot" style="background:{colours[text]}"></span>'
        return f"<th>{dot}{escape(text)}<small>{small}</small></th>"

    def cell(model: str, cohort: str) -> str:
        if (row := cells.get((model, cohort))) is None:
            return "<td><small>not tested</small></td>"
        below = "not estimable" if pd.isna(row["value"]) else wording.interval(row)
        inner = anchor(
            link(model, cohort), f"<b>{escape(wording.number(row['value']))}</b> <small>{escape(below)}</small>"
        )
        own = "own" * (cohort in trained_on[model])
        style = f"background:rgba(0,140,210,{shade(row['value']):.2f})"
        return f'<td class="{own}" title="{escape(row["method"])}" style="{style}">{inner}</td>'

    models = {model: name(model) for model in dict.fromkeys(rows["model"])}
    cohorts = {
        cohort: name(cohort, f"{n:,} photographs<br>{patients:,} patients")
        for cohort, n, patients in sizes.itertuples()
    }
    if len(cohorts) <= MOST_MATRIX_COHORTS:
        corner, head = "tested on →<br>model ↓", cohorts
        lines = [label + "".join(cell(model, cohort) for cohort in cohorts) for model, label in models.items()]
    else:
        corner, head = "model →<br>tested on ↓", models
        lines = [label + "".join(cell(model, cohort) for model in models) for cohort, label in cohorts.items()]
    return _grid([f"<th><small>{corner}</small></th>{''.join(head.values())}", *lines])


def pair_matrix(names: Sequence[str], cells: Mapping[tuple[str, str], tuple[str, str]]) -> str:
    """A symmetric matrix: each cell a figure, with a line below it."""

    def cell(a: str, b: str) -> str:
        found = cells.get((a, b)) or cells.get((b, a))
        if found is None:
            return "<td></td>"
        return f'<td style="background:#008cd222"><b>{escape(found[0])}</b> <small>{escape(found[1])}</small></td>'

    head = "<th></th>" + "".join(f"<th>{escape(name)}</th>" for name in names)
    return _grid([head, *(f"<th>{escape(a)}</th>" + "".join(cell(a, b) for b in names) for a in names)])


def gallery(cards: Iterable[Card], width_rem: float = 10, most_across: int = 6) -> str:
    """Pages hold a multiple of six cards, so six across leaves no ragged row."""
    style = f"--card:{width_rem}rem;--across:{most_across}"
    return f'<div class="fg-gallery" style="{style}">{"".join(map(card, cards))}</div>'


def card(content: Card) -> str:
    figures = "".join(
        f'<figure><img src="{data_address(picture)}" alt="{escape(label or content.title)}">'
        f"{f'<figcaption>{escape(label)}</figcaption>' if label else ''}</figure>"
        for picture, label in content.pictures
    )
    text = f"<p>{escape(content.title)} <span>{escape(content.detail)}</span></p>"
    return anchor(content.link, f'<div class="fg-strip">{figures}</div>{text}', "fg-card")


def data_address(picture: bytes) -> str:
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def _grid(lines: Iterable[str]) -> str:
    return (
        f'<div class="fg-scroll"><table class="fg-matrix">{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>'
    )


def _shades(rows: pd.DataFrame) -> Callable[[float], float]:
    """Deeper is better, on a fixed scale from 0.5 to 1, so that a trifling difference never looks large."""
    higher_is_better = (
        not rows["metric"].isin(["brier", "boundary_distance", "calibration_slope", "calibration_intercept"]).any()
    )
    return lambda value: 0.05 + 0.45 * (2 * value - 1) ** 2 if higher_is_better and value > 0.5 else 0.05
