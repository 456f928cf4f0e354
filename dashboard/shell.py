"""What surrounds every page: the study and run, the navigation, and the link to share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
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
    physicians,
    remedies,
    run,
    screening,
    segmentation,
    shift,
    sites,
    why,
)
from dashboard.ui.access import admitted, offer_sign_out
from dashboard.ui.address import Address, Gone
from dashboard.ui.theme import share_theme
from dashboard.ui.widgets import View, note
from dashboard.views import markup, run_warnings, sentences
from dashboard.views.classification.readers import pairs_with_readers
from dashboard.views.overview.decision.choice import decided_cohorts
from dashboard.views.remedies import remedy_pairs
from dashboard.views.run_data import Pair, RunData
from dashboard.views.sites.tables import pooled_models
from dashboard.views.why.causes import explained_pairs
from pipeline.analysis.phases import INTERIM
from pipeline.core.problems import InputError
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION
from pipeline.core.warning_kinds import Figure
from pipeline.core.wording import SYNTHETIC
from pipeline.store.reader import Run, find_studies, latest_run, list_runs

MOST_RUNS_OFFERED = 10
_STYLE = (Path(__file__).parent / "ui" / "streamlit.css").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Page:
    show: Callable[[View], None]
    pairs: Callable[[RunData], list[Pair]] = lambda data: []  # the selections that can follow a viewer to it
    offered: Callable[[RunData], object] = lambda data: True  # in the navigation; its address always opens
    label: str | None = None  # there, if not its title
    needs_photographs: bool = True  # or their scores, which a run from `combine` lacks
    figures: tuple[Figure, ...] = ()  # A warning that could change one of these stands under the page's answer.


def _tested(task: str) -> Callable[[RunData], list[Pair]]:
    return lambda data: data.pairs("metrics", task=task)


def _decided(data: RunData) -> list[Pair]:
    return [(model, cohort) for model, cohort in data.pairs("metrics") if cohort in decided_cohorts(data)]


def _pooled(data: RunData) -> list[Pair]:
    return [(model, "") for model in pooled_models(data)]


_BY_SCORE = (Figure.ACCURACY, Figure.BY_PHOTOGRAPH)
_BY_PATIENT = (Figure.ACCURACY, Figure.SCREENING)

PAGES = {
    "Overview": Page(overview.show, _decided, needs_photographs=False),
    "Sites": Page(
        sites.show,
        _pooled,
        lambda data: len(data.table("meta_analysis")),
        needs_photographs=False,
        figures=(*_BY_PATIENT, Figure.SITES),
    ),
    "Classification": Page(classification.show, _tested(CLASSIFICATION), figures=_BY_SCORE),
    "Physicians": Page(physicians.show, pairs_with_readers, pairs_with_readers, figures=(*_BY_SCORE, Figure.READERS)),
    "Screening": Page(screening.show, _tested(CLASSIFICATION), figures=_BY_PATIENT),
    "Why": Page(why.show, explained_pairs, figures=_BY_SCORE),
    "Remedies": Page(remedies.show, remedy_pairs, figures=_BY_SCORE),
    "Model": Page(
        model.show, lambda data: data.pairs("stress"), lambda data: data.supplied, figures=(Figure.ACCURACY,)
    ),
    "Attention": Page(attention.show, lambda data: data.pairs("attention")),
    "Segmentation": Page(segmentation.show, _tested(SEGMENTATION), figures=(Figure.SEGMENTATION,)),
    "Shift": Page(shift.show),
    "Case": Page(case.show, label="Case search"),
    "Audit": Page(audit.show, needs_photographs=False),
    "Run": Page(run.show, needs_photographs=False),
}


@st.cache_resource(max_entries=3, show_spinner=False)
def _open(study: Path, run_id: str) -> RunData:
    return RunData(Run(study / run_id))


def show(folder: Path) -> None:
    # Streamlit's pages only route: their layouts are drawn below, once the run is known.
    routes = {
        title: st.Page(lambda: None, title=title, url_path=title.lower(), default=title == "Overview")
        for title in PAGES
    }
    current = st.navigation(list(routes.values()), position="hidden")
    st.set_page_config(page_title=f"{current.title} · fundusgap", page_icon="👁", layout="wide")
    st.html(f"<style>{markup.STYLE}{_STYLE}</style>")
    if not admitted(folder):
        return
    studies = find_studies(folder)
    if not studies:
        line = (
            "Run “make pipeline” for the demo, or “fundusgap run study.toml” for your own study, and reload this page."
        )
        st.html(markup.heading("No results yet", line))
        offer_sign_out()
        return
    bar, body, address = st.container(key="bar", gap=None), None, Address()
    try:
        data, other_runs, open_run = _select_run(studies, address)
        body = st.empty()  # Not earlier: while it stands empty, the page can lose its scroll position.
        with body.container(gap="xsmall"):
            st.html(_status(data, address))
            opening = st.container(gap="xxsmall")
            pickers = st.container(horizontal=True, vertical_alignment="bottom", key="pickers")
            view = View(data, address, other_runs, open_run, current.url_path, opening, pickers)
            page = PAGES[current.title]
            (sites.say_no_photographs if data.combined and page.needs_photographs else page.show)(view)
            cohorts = [address.selected[name] for name in ("cohort", "own") if name in address.selected]
            if warnings := run_warnings.beside(data, page.figures, cohorts):
                opening.html(warnings)
    except (Gone, InputError) as error:
        if body is not None:
            body.empty()  # A container in its place would keep what the page had drawn.
        with st.container():
            st.html(
                markup.heading("This link cannot be shown", "Nothing is shown in its place, since that could mislead.")
            )
            note(str(error), warning=True)
            st.html(markup.links(_ways_onward(studies, address, isinstance(error, Gone))))
            offer_sign_out()
        return
    with bar:
        _fill_bar(view, routes, studies)
    address.spell_out()
    share_theme(route.url_path for route in routes.values())


def _status(data: RunData, address: Address) -> str:
    """What must be known beside any figure."""
    flags = [
        (None, text)
        for text, applies in ((SYNTHETIC, data.run.synthetic), (f"{INTERIM}: grading is not finished.", data.interim))
        if applies
    ]
    warned = [(address.link("audit"), call)] if (call := run_warnings.call_to_read(data)) else []
    return markup.status([*flags, *warned], sentences.kinds_of_model(data))


def _ways_onward(studies: dict[str, Path], address: Address, gone: bool) -> Iterator[tuple[str, str]]:
    """A run that cannot be opened may itself be the newest."""
    if gone:
        yield "./", "Open the newest results"
        return
    runs = sorted(((run_id, name) for name, folder in studies.items() for run_id in list_runs(folder)), reverse=True)
    others = [(run_id, name) for run_id, name in runs if run_id != address.selected.get("run")]
    for run_id, name in others[:MOST_RUNS_OFFERED]:
        yield f"./?{urlencode({'study': name, 'run': run_id})}", f"Open run {run_id} of {name}"


def _select_run(studies: dict[str, Path], address: Address) -> tuple[RunData, list[str], Callable[[str], RunData]]:
    """The selected run, the study's other runs, and the function that opens them."""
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
    return data, [other for other in runs if other != run_id], partial(_open, study)


def _fill_bar(view: View, routes: dict[str, st.Page], studies: dict[str, Path]) -> None:
    address, data = view.address, view.data
    study, run_id = address.selected["study"], address.selected["run"]
    others = [key for key in address.selected if key != "study"]
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="masthead"):
        st.html(markup.brand(study), width="content")
        with st.container(horizontal=True, gap=None, key="navigation"):
            for title, page in PAGES.items():
                if page.offered(data) and not (data.combined and page.needs_photographs):
                    carried = address.carried() | _carried(address, page.pairs(data))
                    st.page_link(routes[title], label=page.label, query_params=carried)
        with st.popover("Latest run" if run_id == latest_run(studies[study]) else "Earlier run"):
            address.choose("Study", "study", list(studies), study, resets=others)
            runs = sorted([run_id, *view.other_runs], reverse=True)
            address.choose("Run", "run", runs, run_id, resets=[key for key in others if key != "run"])
        with st.popover("Link"):
            line = "It names this run and all that is selected, so it will show this view after newer runs land."
            st.html(markup.caption(line))
            st.code(f"{st.context.url}?{urlencode(address.selected)}", language=None, wrap_lines=True)
        offer_sign_out()


def _carried(address: Address, pairs: list[Pair]) -> dict[str, str]:
    """As much of the selection as the next page has something for."""
    model, cohort = address.selected.get("model", ""), address.selected.get("cohort", "")
    if cohort and (model, cohort) in pairs:
        return {"cohort": cohort, "model": model}
    if any(model == paired_model for paired_model, _ in pairs):
        return {"model": model}
    return {"cohort": cohort} if cohort and any(cohort == paired_cohort for _, paired_cohort in pairs) else {}
