"""Pages as their HTML, with every detail open and without a browser."""

import re
from html import unescape
from unittest.mock import patch

import streamlit as st
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest

from dashboard.shell import PAGES


def _app(folder):
    from dashboard.shell import show

    show(folder)


def html_of(folder, title, **parameters):
    """Each piece of HTML on the page."""
    app = AppTest.from_function(_app, args=[folder], default_timeout=120)
    app.query_params.update({key: value for key, value in ({"open": "all"} | parameters).items() if value})
    with (
        patch.object(st, "navigation", lambda pages, position: next(page for page in pages if page.title == title)),
        # Each AppTest would search every installed package for components, of which the dashboard uses none.
        patch.object(BidiComponentManager, "discover_and_register_components"),
    ):
        app.run()
    assert not app.exception, (title, app.exception[0].value, app.exception[0].stack_trace)
    return [each.proto.body for each in app.get("html") if not each.proto.body.startswith(("<style", "<script"))]


def as_text(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", re.sub(r"</?span[^>]*>", "", html))).split())


def text_of(folder, title, **parameters):
    return as_text(" ".join(html_of(folder, title, **parameters)))


def texts_of(folder):
    """Of every page."""
    texts = {title: text_of(folder, title) for title in PAGES}
    assert not [title for title, text in texts.items() if "cannot be shown" in text]
    return texts


def exported_html(export):
    """Of the report and its supplement."""
    return "".join((export / file).read_text("utf-8") for file in ("report.html", "supplement.html"))


def passages(html):
    """The prose, without tables, cards and scripts. A title stays with what follows it, up to the next title."""
    html = re.sub(r"<(script|style|table|nav|title)\b.*?</\1>", "", html, flags=re.DOTALL)
    html = re.sub(r'<(a|span) class="reference".*?</\1>', "", html)  # The numbers of figures and tables.
    html = re.sub(
        r'<div class="fg-strip">.*?</p>|<div class="fg-(brand|tiles)">.*?</span></div>(?!<div class="fg-tile)',
        "",
        html,
        flags=re.DOTALL,
    )
    return [
        text
        for part in re.split(
            r'(?=<h[12]\b|<summary|<figure class|<p class="passage|<div class="fg-(?:note|finding))', html
        )
        if (text := as_text(part))
    ]
