"""The pictures of one photograph's case."""

from dataclasses import replace

import pandas as pd

from dashboard.views.cards import Link, attention_cards, crop_cards, doubts, no_link, outline_cards
from dashboard.views.markup import Card
from dashboard.views.names import model_label
from dashboard.views.pictures import Pictures, encoded, outlined
from dashboard.views.run_data import RunData
from pipeline.core.vocabulary import DiscOrigin, Framing

NEIGHBOURS_LINE = "Of other patients, by the features of a network that was trained on none of these cohorts."
_FRAMINGS = {
    Framing.DISC: "The crop around the disc",
    Framing.AS_GIVEN: "Not cropped again, since it arrived cropped",
    Framing.WHOLE: "Used whole, with no disc to crop around",
}
_ORIGINS = {
    DiscOrigin.GIVEN: "; the white outline is its given mask",
    DiscOrigin.PREDICTED: "; the cyan outline is model-labelled",
    DiscOrigin.UNTRUSTED: "; its outline is too unreliable to show",
}


def photograph_card(data: RunData, image_id: str) -> Card | None:
    """Whole, and as the classifiers saw it."""
    pictures = Pictures(data.run, [image_id])
    stored = pictures.rows("pictures").get(image_id, {})
    if stored.get("photograph") is None:
        return None
    strip = [(outlined(stored["photograph"], stored["disc_mask"]), "The photograph")]
    if image_id in data.crops().index:
        framing, origin = data.crops().loc[image_id]
        words = _FRAMINGS[framing] + _ORIGINS.get(origin, "") + doubts(data, image_id)
        strip.append((pictures.attended(image_id, side=384), words))
    return Card(encoded(*strip), "")


def map_card(data: RunData, image_id: str, models: list[str]) -> Card:
    return replace(attention_cards(data, [image_id], models, no_link)[0], detail="")


def segmenter_cards(data: RunData, image_id: str) -> list[Card]:
    return [
        replace(outline_cards(data, model, [image_id], no_link)[0], detail=model_label(data, model))
        for model in data.run.table("segmentations", ["model"], image_id=image_id)["model"]
    ]


def neighbour_cards(data: RunData, image_id: str, link: Link) -> list[Card]:
    rows = data.run.table("neighbours", image_id=image_id)
    if rows.empty or not data.has_photographs:
        return []
    rows = rows[rows["space"] == rows["space"].iloc[0]]
    rows = rows.assign(image_id=rows["neighbour_id"]).join(data.images["label"], on="image_id")
    titles = [f"{row.cohort}, {'no label' if pd.isna(row.label) else row.label}" for row in rows.itertuples()]
    return crop_cards(data, rows, titles, link)
