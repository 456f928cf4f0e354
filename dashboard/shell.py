"""What surrounds every page: the study and run, the navigation, and the link to share."""

from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from pathlib import Path
from urllib.parse import urlencode

import streamlit as st

from dashboard.pages import (
    attention,
    audit,
    case,
    classification,
    model,
    overview,
    remedies,
    run,
    screening,
    segmentation,
    shift,
    why,
)
from dashboard.ui.access import admitted
from dashboard.ui.address import Address, Gone
from dashboard.ui.widgets import View, note
from dashboard.views import markup, sentences
from dashboard.views.run_data import RunData
from pipeline.core.problems import InputError
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION
from pipeline.core.wording import SYNTHETIC
from pipeline.store.reader import Run, find_studies, latest_run, list_runs

MOST_RUNS_OFFERED = 10

# Each page's layout, and the task whose cohort and model follow a viewer to it.
PAGES: dict[str, tuple[Callable[[View], None], str | None]] = {
    "Overview": (overview.show, None),
    "Segmentation": (segmentation.show, SEGMENTATION),
    "Classification": (classification.show, CLASSIFICATION),
    "Screening": (screening.show, CLASSIFICATION),
    "Model": (model.show, None),
    "Attention": (attention.show, CLASSIFICATION),
    "Shift": (shift.show, None),
    "Why": (why.show, CLASSIFICATION),
    "Remedies": (remedies.show, CLASSIFICATION),
    "Case": (case.show, None),
    "Audit": (audit.show, None),
    "Run": (run.show, None),
}


@st.cache_resource(max_entries=3, show_spinner=False)
def _open(study: Path, run_id: str) -> RunData:
    return RunData(Run(study / run_id))


def show(folder: Path) -> None:
    # Streamlit's pages only route: their layouts are drawn below, once the run is known.
    pages = {
        title: st.Page(lambda: None, title=title, url_path=title.lower(), default=title == "Overview")
        for title in PAGES
    }
    current = st.navigation(list(pages.values()), position="hidden")
    st.set_page_config(page_title=f"{current.title} · fundusgap", page_icon="👁", layout="wide")
    st.html(f"<style>{markup.STYLE}</style>")
    if not admitted():
        return
    studies = find_studies(folder)
    if not studies:
        line = (
            "Run “make pipeline” for the demo, or “fundusgap run study.toml” for your own study, and reload this page."
        )
        st.html(markup.heading("No results yet", line))
        return
    bar = st.container(horizontal=True, vertical_alignment="center", key="bar", gap="xsmall")
    body = st.empty()
    address = Address()
    try:
        view = _select_run(studies, address)
        with body.container(gap="xsmall"):
            if view.data.run.synthetic:
                note(SYNTHETIC, warning=True)
            st.html(markup.caption(sentences.kinds_of_model(view.data)))
            PAGES[current.title][0](view)
    except (Gone, InputError) as error:
        with body.container():
            st.html(
                markup.heading("This link cannot be shown", "Nothing is shown in its place, since that could mislead.")
            )
            note(str(error), warning=True)
            st.html("".join(_ways_onward(studies, address, isinstance(error, Gone))))
        return
    with bar:
        _fill_bar(view, pages, studies)
    address.spell_out()


def _ways_onward(studies: dict[str, Path], address: Address, gone: bool) -> Iterator[str]:
    """A run that cannot be opened may itself be the newest."""
    if gone:
        yield markup.anchor("./", "Open the newest results")
        return
    runs = sorted(((run_id, name) for name, folder in studies.items() for run_id in list_runs(folder)), reverse=True)
    others = [(run_id, name) for run_id, name in runs if run_id != address.selected.get("run")]
    for run_id, name in others[:MOST_RUNS_OFFERED]:
        yield markup.anchor(
            f"./?{urlencode({'study': name, 'run': run_id})}", f"<p>{escape(f'Open run {run_id} of {name}')}</p>"
        )


def _select_run(studies: dict[str, Path], address: Address) -> View:
    newest = max(studies, key=lambda name: latest_run(studies[name]))
    holders = [name for name, folder in studies.items() if address.asked.get("run") in list_runs(folder)]
    study = studies[address.read("study", list(studies), holders[0] if holders else newest)]
    latest = latest_run(study)  # Read first: a run that is published meanwhile is then in the list.
    runs = list_runs(study)
    run_id = address.read("run", runs, latest)
    data = _open(study, run_id)
    for parameter, known in (("cohort", data.cohorts), ("model", data.all_models), ("image", data.images.index)):
        if parameter in address.asked and address.asked[parameter] not in known:
            raise Gone(parameter, address.asked[parameter])
    return View(data, address, [other for other in runs if other != run_id], partial(_open, study))


def _fill_bar(view: View, pages: dict[str, st.Page], studies: dict[str, Path]) -> None:
    address, data = view.address, view.data
    study, run_id = address.selected["study"], address.selected["run"]
    st.html(markup.brand(study), width="content")
    st.space("small")
    for title, page in pages.items():
        if title == "Model" and not data.supplied:
            continue
        carried = {"study": study, "run": run_id}
        if task := PAGES[title][1]:
            fitting = {"cohort": data.tested_cohorts(task), "model": list(data.models(task))}
            carried |= {key: address.selected[key] for key in fitting if address.selected.get(key) in fitting[key]}
        st.page_link(page, query_params=carried)
    st.space("stretch")
    latest = latest_run(studies[study])
    others = [key for key in address.selected if key != "study"]
    with st.popover("Latest run" if run_id == latest else "Earlier run", icon=":material/history:"):
        address.choose("Study", "study", list(studies), study, resets=others)
        runs = sorted([run_id, *view.other_runs], reverse=True)
        address.choose("Run", "run", runs, run_id, resets=[key for key in others if key != "run"])
    with st.popover("Link", icon=":material/link:"):
        st.html(
            markup.caption(
                "It names this run and all that is selected, so it will show this view after newer runs land."
            )
        )
        st.code(f"{st.context.url}?{urlencode(address.selected)}", language=None, wrap_lines=True)
