"""If a server's first visitor follows a link to a page, Streamlit runs that page's file instead of app.py."""

import runpy
from pathlib import Path


def run_app() -> None:
    runpy.run_path(str(Path(__file__).parents[1] / "app.py"))["main"]()
