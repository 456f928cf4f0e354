"""A page's CSV has the screen's headings and units first, and names the units that differ."""

import re
from io import BytesIO
from unittest.mock import patch

import pandas as pd
import pytest
import streamlit as st

from dashboard.shell import PAGES
from tests.dashboard.reading import as_text, html_of


def page_and_downloads(folder, title):
    """The page's HTML, and each CSV file that it offers, by name."""
    files = {}

    def offer(label, content, name, *_, **__):
        if label == "CSV":
            files[name] = pd.read_csv(BytesIO(content()), dtype=str, keep_default_na=False)

    with patch.object(st, "download_button", offer):
        return " ".join(html_of(folder, title)), files


@pytest.fixture(scope="module")
def pages(studies):
    return {title: page_and_downloads(studies / "invented", title) for title in PAGES}


def test_every_table_on_every_page_has_a_download_that_starts_with_its_headings_and_cells(pages):
    def plain(cells):
        """A count has no commas in a file, an empty cell no dash, and a formula's sign an apostrophe before it."""
        return [" ".join(cell.removeprefix("'").replace(",", "").split()).strip("–") for cell in cells]

    checked = 0
    for title, (html, files) in pages.items():
        for table in re.findall(r'<table class="fg-table.*?</table>', html, flags=re.DOTALL):
            headings, first = (
                plain(map(as_text, re.findall(r"<t[hd][ >].*?</t[hd]>", row, flags=re.DOTALL)))
                for row in table.split("<tr>")[1:3]
            )
            offered = [(plain(file.columns), plain(file.iloc[0])) for file in files.values()]
            width = len(headings)
            assert (headings, first) in [(names[:width], cells[:width]) for names, cells in offered], title
            checked += 1
    assert checked > 20


def test_a_rate_per_thousand_is_given_as_on_the_screen_and_then_as_a_named_fraction(pages):
    _, files = pages["Screening"]
    for start, heading, stored in (
        ("screening_referrals", "Referred of 1,000", "stored_referred"),
        ("decision_", "Net benefit of 1,000 screened", "stored_value"),
    ):
        row = next(file for name, file in files.items() if name.startswith(start)).iloc[0]
        assert float(row[heading].split()[0]) == pytest.approx(1000 * float(row[stored]), abs=0.5)
        assert "fraction of 1" in row["stored_units"]
    (maps,) = (file for name, file in pages["Attention"][1].items() if name.startswith("maps_"))
    assert "Share of the map on the disc (0 to 1)" in maps
