"""What Streamlit runs for `fundusgap grade`: the pages, and the routes that a reader's page calls."""

import sys
from pathlib import Path

import streamlit as st

from dashboard.grading.organiser import show_progress
from dashboard.grading.routes import routes
from dashboard.grading.worklist import person_with
from dashboard.views import markup
from pipeline.core.wording import SYNTHETIC
from pipeline.store.grades import GRADES_FILE, LONGEST_NOTE, PROTOCOL_GRADES, GradeStore, Role
from pipeline.store.samples import read_sample

SAMPLE = read_sample(Path(sys.argv[1]))


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def show() -> None:
    st.set_page_config(page_title="Grading · fundusgap", page_icon="👁", layout="wide")
    st.html(f"<style>{markup.STYLE}{_asset('page.css')}</style>")
    store = GradeStore(SAMPLE.folder / GRADES_FILE)
    person = person_with(store, st.query_params.get("key", ""))
    if person is None:
        st.html(markup.heading("This link opens nothing", "Ask the organiser for your own link, and copy all of it."))
    elif person.role == Role.ORGANISER:
        if SAMPLE.synthetic:
            st.html(markup.note(SYNTHETIC, warning=True))
        show_progress(store)
    else:
        script = _asset("viewer.js") + _asset("reader.js")
        page = st.components.v2.component("reader", html="<div></div>", css=_asset("reader.css"), js=script)
        shown = {"name": person.name, "role": person.role, "key": person.token, "synthetic": SAMPLE.synthetic}
        page(data=shown | {"html": _asset("reader.html"), "grades": PROTOCOL_GRADES, "longestNote": LONGEST_NOTE})


app = st.App(show, routes=routes(SAMPLE.folder))
