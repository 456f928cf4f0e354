"""A search for photographs and patients, and everything about one photograph."""

import pandas as pd
import streamlit as st

from dashboard.ui import widgets
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import cups, markup
from dashboard.views.attention import maps_line, maps_title
from dashboard.views.cards import crop_cards, why_no_picture
from dashboard.views.case import details as case
from dashboard.views.case import pictures as case_pictures
from dashboard.views.pictures import OUTLINE_KEY
from dashboard.views.tables import selection_name


def show(view: View) -> None:
    data, address = view.data, view.address
    image_id = view.chosen_image(data.images.index.to_series())
    words = st.session_state["search"] = "" if image_id else address.asked.get("search", "")
    view.pickers.text_input(
        "Search by patient id or file name",
        key="search",
        icon=":material/search:",
        width=420,
        on_change=lambda: address.change({"search": st.session_state["search"], "image": None}),
    )
    if image_id is None:
        address.selected["search"] = words
        view.answer(*case.search_finding(found := case.search(data, words), words))
        if len(found):
            _gallery(view, selection_name("photographs", words=f"matching_{words}" if words else "all"), found, 18)
        return
    view.answer(data.images.at[image_id, "path"], case.case_line(data, image_id))
    left, right = st.columns([1.4, 1], gap="large")
    with left:
        _pictures(view, image_id)
    with right:
        if reason := case.why_unscored(data, image_id):
            widgets.note(reason)
        view.tables(case.scores(data, image_id), case.grades(data, image_id), case.facts(data, image_id))
    if len(others := case.same_patient(data, image_id)):
        line = "With those of any patient who shares a copy of a photograph."
        st.html(markup.section("The patient’s other photographs", line))
        _gallery(view, selection_name("same_patient_as", image=image_id), others, 6)
    if cards := case_pictures.neighbour_cards(data, image_id, view.case_link):
        st.html(markup.section("The most similar photographs in each cohort", case_pictures.NEIGHBOURS_LINE))
        st.html(markup.gallery(cards, 7.4, most_across=9))


def _gallery(view: View, name: str, rows: pd.DataFrame, per_page: int) -> None:
    view.gallery(name, rows, lambda page: crop_cards(view.data, page, case.titles(page), view.case_link), per_page)


def _cup(view: View, image_id: str) -> None:
    if line := cups.cup_line(view.data, image_id):
        card = cups.cup_card(view.data, image_id)
        st.html(markup.section("The measured cup", line) + (markup.gallery([card], 26, 1) if card else ""))


def _pictures(view: View, image_id: str) -> None:
    data = view.data
    if (card := case_pictures.photograph_card(data, image_id)) is None:
        widgets.note(why_no_picture(data, image_id))
        _cup(view, image_id)
        return
    st.html(markup.card(card))
    _cup(view, image_id)
    if mapped := data.run.table("cams", ["model"], image_id=image_id)["model"].tolist():
        st.html(markup.section(maps_title(data, mapped), maps_line(data, mapped)))
        st.html(markup.gallery([case_pictures.map_card(data, image_id, mapped)], 10 * (1 + len(mapped)), 1))
    elif reason := case.why_unmapped(data, image_id):
        widgets.note(reason)
    if cards := case_pictures.segmenter_cards(data, image_id):
        st.html(markup.section("Each segmenter’s outline", OUTLINE_KEY) + markup.gallery(cards))


if __name__ == "__main__":
    run_app()
