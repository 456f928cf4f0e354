"""Everything about one photograph."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.ui import widgets
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup, sentences
from dashboard.views.cards import attention_cards, crop_cards, doubts, outline_cards
from dashboard.views.pictures import OUTLINE_KEY, Pictures, encoded, outlined
from dashboard.views.table_views import TableView
from pipeline.core.vocabulary import CLASSIFICATION, GLAUCOMA, NORMAL, Framing
from pipeline.core.wording import number, threshold_text

FRAMING = {Framing.DISC: "Cropped to the disc", Framing.AS_GIVEN: "As it arrived", Framing.WHOLE: "Whole"}


def show(view: View) -> None:
    data = view.data
    image_id = view.chosen_image(data.images.index.to_series())
    if image_id is None:
        _search(view)
        return
    image = data.images.loc[image_id]
    uses = data.run.table("splits", image_id=image_id)
    served = [f"{use.split} for {use.task} in {use.cohort}" for use in uses.itertuples()]
    served += [
        f"left out of {use.task} in {use.cohort}: {use.reason}"
        for use in data.run.table("left_out", image_id=image_id).itertuples()
    ]
    st.html(
        markup.heading(
            image["path"],
            f"{'No label' if pd.isna(image['label']) else image['label'].capitalize()}; {'; '.join(served)}.",
        )
    )
    left, right = st.columns([1.4, 1], gap="large")
    with left:
        _pictures(view, image_id)
    with right:
        _scores(view, image_id)
        _facts(view, image_id)
        readings = data.run.table("readings", image_id=image_id)
        view.table(TableView("grades", "Grades", "", readings, {"Reader": "reader", "Grade": "grade"}))
    _others(view, image_id)


def _search(view: View) -> None:
    address, images = view.address, view.data.images
    st.html(markup.heading("Find a photograph", "Or click one in any gallery."))
    words = st.session_state["search"] = address.selected["search"] = address.asked.get("search", "")
    st.text_input(
        "Part of a file name, or a patient id",
        key="search",
        on_change=lambda: address.change({"search": st.session_state["search"]}),
    )
    found = images[
        images["path"].str.contains(words.strip(), case=False, regex=False) | (images["patient"] == words.strip())
    ]
    rows = found[["path", "source", "label"]].reset_index()
    view.gallery(rows, lambda page: crop_cards(view.data, page, _titles(page), view.case_link), per_page=18)


def _pictures(view: View, image_id: str) -> None:
    data = view.data
    pictures = Pictures(data.run, [image_id])
    stored = pictures.rows("pictures").get(image_id, {})
    if stored.get("photograph") is None:
        widgets.note("This run holds no photographs.")
        return
    strip = [(outlined(stored["photograph"], stored["disc_mask"], None), "The photograph")]
    if image_id in data.crops().index:
        crop = data.crops().loc[image_id]
        strip.append(
            (
                pictures.attended(image_id, side=384),
                f"{FRAMING[crop['framing']]}; disc: {crop['disc_origin']}{doubts(data, image_id)}",
            )
        )
    st.html(markup.card(markup.Card(encoded(*strip), "")))
    if mapped := data.run.table("cams", ["model"], image_id=image_id)["model"].tolist():
        line = "For each model’s predicted class; yellow is where it weighs most."
        st.html(markup.section(sentences.maps_title(data, mapped), line))
        st.html(markup.card(attention_cards(data, [image_id], list(data.models(CLASSIFICATION)), lambda _: None)[0]))
    if models := data.run.table("segmentations", ["model"], image_id=image_id)["model"].tolist():
        st.html(markup.section("Segmenters", OUTLINE_KEY))
        cards = (outline_cards(data, model, [image_id], lambda _: None)[0] for model in models)
        st.html(markup.gallery(replace(card, detail=model) for card, model in zip(cards, models, strict=True)))


def _scores(view: View, image_id: str) -> None:
    def call(row: Mapping[str, Any]) -> str | None:
        threshold = view.data.default_threshold(row["model"])
        if threshold is None:
            return None
        return f"{GLAUCOMA if row['score'] >= threshold else NORMAL} at {threshold_text(threshold)}"

    rows = view.data.run.table("predictions", image_id=image_id)
    view.table(
        TableView(
            "scores", "Scores", "", rows, {"Model": "model", "Score": lambda row: number(row["score"]), "Call": call}
        )
    )


def _facts(view: View, image_id: str) -> None:
    image = view.data.images.loc[image_id]
    facts = [
        ("source", image["source"]),
        ("patient", image["patient"] if image["has_patient_id"] else "no id"),
        ("eye", image["eye"]),
    ]
    if pd.notna(image["width"]):
        facts.append(("size", f"{image['width']:.0f} × {image['height']:.0f} px"))
    facts += view.data.run.table("attributes", ["attribute", "value"], image_id=image_id).itertuples(index=False)
    rows = pd.DataFrame(facts, columns=["name", "value"]).dropna()
    view.table(TableView("facts", "About it", "", rows, {"Name": "name", "Value": "value"}))


def _others(view: View, image_id: str) -> None:
    data = view.data
    group = data.images[data.images["patient_code"] == data.images.at[image_id, "patient_code"]].drop(image_id)
    if len(group):
        st.html(
            markup.section(
                "The patient’s other photographs", "With those of any patient who shares a copy of a photograph."
            )
        )
        rows = group[["path", "source", "label"]].reset_index()
        view.gallery(rows, lambda page: crop_cards(data, page, _titles(page), view.case_link), per_page=6)
    neighbours = data.run.table("neighbours", image_id=image_id)
    if len(neighbours):
        st.html(markup.section("Nearest in each cohort", "Of other patients, by the untuned network’s features."))
        rows = neighbours[neighbours["space"] == neighbours["space"].iloc[0]]
        rows = rows.assign(image_id=rows["neighbour_id"]).join(data.images["label"], on="image_id")
        titles = [
            f"{row.cohort}: {'no label' if pd.isna(row.label) else row.label}, {row.distance:.1f} away"
            for row in rows.itertuples()
        ]
        st.html(markup.gallery(crop_cards(data, rows, titles, view.case_link), 7.4, most_across=9))


def _titles(rows: pd.DataFrame) -> list[str]:
    return [", ".join(filter(pd.notna, (row.source, row.label))) for row in rows.itertuples()]


if __name__ == "__main__":
    run_app()
