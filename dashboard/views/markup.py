"""HTML for the pages and the report. Every piece of text passes through `escape` here, and none through Markdown."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import pandas as pd

from dashboard.views.glossary import MEANINGS, TERM
from pipeline.core import wording

STYLE = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
_POLICY = "default-src 'none'; img-src data: blob:; style-src 'unsafe-inline'; script-src 'unsafe-inline' 'unsafe-eval'"
MOST_COLUMNS_ON_A_PHONE = 3  # A wider table shows each row as a list there.


@dataclass(frozen=True)
class Card:
    pictures: Sequence[tuple[bytes, str]]  # each a JPEG or PNG, and its caption
    title: str
    detail: str = ""
    link: str | None = None
    absent: str = ""  # why it has no picture


def with_terms(text: str) -> str:
    """Escaped, with the first use of each term made to explain itself on hover, focus or touch."""
    parts, seen, end = [], set(), 0
    for found in TERM.finditer(text):
        if (place := (found.lastindex or 0) - 1) not in seen:
            seen.add(place)
            term = f'<span class="fg-term" tabindex="0" data-meaning="{escape(MEANINGS[place])}">'
            parts += [escape(text[end : found.start()]), term, escape(found[0]), "</span>"]
            end = found.end()
    return "".join([*parts, escape(text[end:])])


def heading(title: str, line: str = "") -> str:
    """A page's answer."""
    return f'<div class="fg-title"><h1>{with_terms(title)}</h1><p>{with_terms(line)}</p></div>'


def section(title: str, line: str = "") -> str:
    return f'<div class="fg-section"><h2>{with_terms(title)}</h2><p>{with_terms(line)}</p></div>'


def paragraph(text: str) -> str:
    return f'<p class="fg-text">{with_terms(text)}</p>'


def caption(text: str) -> str:
    return f'<p class="fg-caption">{with_terms(text)}</p>'


def note(text: str, warning: bool = False) -> str:
    style = "fg-note warning" if warning else "fg-note"
    return f'<div class="{style}">{with_terms(text)}</div>'


def warnings(texts: Iterable[str]) -> str:
    return f"<div>{''.join(note(text, warning=True) for text in texts)}</div>"


def folded(title: str, inner: str) -> str:
    """`inner` is HTML already, and shows once the title is clicked."""
    return f'<details class="fg-folded"><summary>{escape(title)}</summary>{inner}</details>'


def lead(text: str, link: str | None = None, words: str = "") -> str:
    """A finding, with a link to what bears it out."""
    return f'<div class="fg-note">{with_terms(text)} {anchor(link, escape(words)) if link else ""}</div>'


def status(flags: Iterable[tuple[str | None, str]], text: str) -> str:
    """Each flag is an address, if it has one, and its words."""
    shown = "".join(anchor(link, escape(words), "fg-flag") for link, words in flags)
    return f'<div class="fg-status">{shown}<div>{escape(text)}</div></div>'


def finding(title: str, verdict: str, text: str, style: str, inner: str = "") -> str:
    """`style` is a class of the style sheet, and `inner` is HTML already."""
    return (
        f'<div class="fg-finding {escape(style)}"><b>{with_terms(title)}</b> '
        f'<span class="fg-verdict">{escape(verdict)}</span><p>{with_terms(text)}</p>{inner}</div>'
    )


def findings(items: Iterable[tuple[str, str, str, str]]) -> str:
    return "".join(finding(*item) for item in items) or "<div></div>"


def links(targets: Iterable[tuple[str, str]]) -> str:
    """A row of links. Each target is an address and its words."""
    return f'<div class="fg-links">{"".join(anchor(link, escape(words)) for link, words in targets)}</div>'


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
        f'<div class="fg-tile"><span>{with_terms(a)}</span> <b>{escape(b)}</b> <span>{escape(c)}</span></div>'
        for a, b, c in items
    )
    return f'<div class="fg-tiles">{"".join(inner)}</div>'


def metric_tiles(rows: pd.DataFrame) -> str:
    return tiles(
        (wording.metric_name(row["metric"]), wording.number(row["value"]), wording.interval(row))
        for row in rows.to_dict("records")
    )


def table(shown: pd.DataFrame) -> str:
    head = "".join(f"<th>{with_terms(str(name))}</th>" for name in shown.columns)
    openings = [f'<td data-heading="{escape(str(name))}">' for name in shown.columns]
    body = "".join(
        f"<tr>{''.join(f'{td}{escape(str(cell))}</td>' for td, cell in zip(openings, row, strict=True))}</tr>"
        for row in shown.to_numpy()
    )
    style = "fg-table" + (" wide" if len(shown.columns) > MOST_COLUMNS_ON_A_PHONE else "")
    inner = f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody>"
    return f'<div class="fg-scroll"><table class="{style}">{inner}</table></div>'


def pair_matrix(names: Sequence[str], cells: Mapping[tuple[str, str], tuple[str, str]]) -> str:
    """A symmetric matrix: each cell a figure, with a line below it."""

    def cell(a: str, b: str) -> str:
        found = cells.get((a, b)) or cells.get((b, a))
        if found is None:
            return "<td></td>"
        inner = f"<b>{escape(found[0])}</b> <small>{escape(found[1])}</small>"
        return f'<td data-heading="{escape(b)}" style="background:#008cd222">{inner}</td>'

    head = "<th></th>" + "".join(f"<th>{escape(name)}</th>" for name in names)
    return grid([head, *(f"<th>{escape(a)}</th>" + "".join(cell(a, b) for b in names) for a in names)])


def gallery(cards: Iterable[Card], width_rem: float = 10, most_across: int = 6) -> str:
    """Pages hold a multiple of six cards, so six across leaves no ragged row."""
    style = f"--card:{width_rem}rem;--across:{most_across}"
    return f'<div class="fg-gallery" style="{style}">{"".join(map(card, cards))}</div>'


def groups(titled: Iterable[tuple[str, Sequence[Card]]]) -> str:
    """A few cards under each title, side by side."""
    inner = (
        f'<div style="--cards:{len(cards)}"><h3>{escape(title)}</h3><div>{"".join(map(card, cards))}</div></div>'
        for title, cards in titled
        if cards
    )
    return f'<div class="fg-groups">{"".join(inner)}</div>'


def card(content: Card) -> str:
    figures = "".join(
        f'<figure><img src="{data_address(picture)}" alt="{escape(label or content.title)}">'
        f"{f'<figcaption>{escape(label)}</figcaption>' if label else ''}</figure>"
        for picture, label in content.pictures
    )
    figures = figures or (content.absent and f'<div class="fg-absent">{escape(content.absent)}</div>')
    text = f"<p>{escape(content.title)} <span>{escape(content.detail)}</span></p>"
    return anchor(content.link, f'<div class="fg-strip">{figures}</div>{text}', "fg-card")


def document(title: str, body: str, style: str) -> str:
    """A file that opens offline and can load nothing. `body` is the whole element, and `style` follows STYLE."""
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f"<title>{escape(title)} · fundusgap</title>"
        '<meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<style>{STYLE}{style}</style></head>{body}</html>"
    )


def data_address(picture: bytes) -> str:
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def grid(lines: Iterable[str]) -> str:
    return (
        f'<div class="fg-scroll"><table class="fg-matrix">{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>'
    )
