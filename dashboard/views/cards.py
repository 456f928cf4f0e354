"""Rows of photographs as gallery cards."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd

from dashboard.views.markup import Card
from dashboard.views.names import model_label
from dashboard.views.pictures import Pictures, encoded, outlined
from dashboard.views.run_data import RunData
from pipeline.core.screening_terms import percent
from pipeline.core.vocabulary import Disc
from pipeline.core.wording import number

Link = Callable[[str], str | None]
Encoded = list[tuple[bytes, str]]  # the pictures of one card
MISSED_IOU = 0.2


def no_link(image_id: str) -> None:
    return None


def why_no_picture(data: RunData, image_id: str | None = None) -> str:
    if image_id and data.has_photographs and data.images.loc[[image_id], "burned_in"].isin([True]).any():
        return "No picture: text that identifies the patient is burned into it, so exports leave it out."
    if data.has_photographs:
        return "Its file could not be read."
    if data.run.description.from_scores:
        return "No picture: this run was made from scores alone."
    return "No picture: photographs were left out of this export."


def crop_cards(
    data: RunData, rows: pd.DataFrame, titles: Sequence[str], link: Link, with_disc: bool = False, brief: bool = False
) -> list[Card]:
    """A photograph that was never cropped is shown whole. A `brief` card has its title alone."""
    ids = rows["image_id"].tolist()

    def make() -> dict[str, Encoded]:
        pictures = Pictures(data.run, ids)
        draw = pictures.attended if with_disc else pictures.crop
        return {image_id: encoded((draw(image_id) or pictures.whole(image_id), "")) for image_id in ids}

    # Pictures are kept, since finding a few in a large run scans its whole table.
    return _cards(data, data.keep(("crop pictures", with_disc, *ids), make), ids, titles, link, brief)


def whole_cards(
    data: RunData, rows: pd.DataFrame, titles: Sequence[str], link: Link, brief: bool = False
) -> list[Card]:
    pictures = Pictures(data.run, ids := rows["image_id"].tolist())
    drawn = {image_id: encoded((pictures.whole(image_id), "")) for image_id in ids}
    return _cards(data, drawn, ids, titles, link, brief)


def _cards(
    data: RunData,
    pictures: dict[str, Encoded],
    ids: Sequence[str],
    titles: Sequence[str],
    link: Link,
    brief: bool,
) -> list[Card]:
    return [
        Card(
            pictures[image_id],
            title if brief else title + doubts(data, image_id),
            "" if brief else data.images.at[image_id, "path"],
            link(image_id),
            why_no_picture(data, image_id),
        )
        for image_id, title in zip(ids, titles, strict=True)
    ]


def doubts(data: RunData, image_id: str) -> str:
    """To follow a title."""
    checks = data.disc_checks()
    if image_id not in checks.index:
        return ""
    disc, reason = checks.loc[image_id, ["disc", "reason"]]
    found = {Disc.DOUBTFUL: "; doubtful disc", Disc.NOT_FOUND: "; no disc found"}.get(disc, "")
    return found + ("" if pd.isna(reason) else "; ungradable" if disc == Disc.NOT_FOUND else f"; ungradable: {reason}")


def scored_cards(data: RunData, rows: pd.DataFrame, link: Link) -> list[Card]:
    return crop_cards(data, rows, [f"{row.label}, scored {number(row.score)}" for row in rows.itertuples()], link)


def outline_cards(
    data: RunData, model: str, ids: Sequence[str], link: Link, with_whole: bool = False, versus: str | None = None
) -> list[Card]:
    """Cards with the model's outline, and that of `versus` on the same photograph. An outline that misses the disc is
    shown on the whole photograph.
    """
    # They are kept, since masks are stored at the photograph's full size and take long to read.
    key = "outline cards", model, versus, with_whole, *ids
    cards = data.keep(key, lambda: _outline_cards(data, model, ids, with_whole, versus))
    return [replace(card, link=link(image_id)) for card, image_id in zip(cards, ids, strict=True)]


def _outline_cards(data: RunData, model: str, ids: Sequence[str], with_whole: bool, versus: str | None) -> list[Card]:
    pictures = Pictures(data.run, ids)
    stored = pictures.rows("pictures")
    found = [pictures.rows("segmentations", model=name) for name in (model, versus) if name]
    cards = []
    for image_id in ids:
        image, given = data.images.loc[image_id], stored.get(image_id, {})
        rows = [by_image[image_id] for by_image in found if image_id in by_image]
        masks = given.get("disc_mask"), *(row["mask"] for row in rows)
        missed = any(row["iou"] < MISSED_IOU for row in rows)
        whole = outlined(given.get("photograph"), *masks) if with_whole or missed else None
        size = image["width"], image["height"]
        close = pictures.outlined_crop(image_id, size, *masks) if with_whole or not missed else None
        overlaps = (f"{number(row['iou'])}{'' if row['predicted_pixels'] else ' (no disc found)'}" for row in rows)
        title, drawn = f"IoU {' against '.join(overlaps)}", encoded((whole, ""), (close, ""))
        cards.append(Card(drawn, title, image["path"], absent=why_no_picture(data, image_id)))
    return cards


def attention_cards(data: RunData, ids: Sequence[str], models: Sequence[str], link: Link) -> list[Card]:
    """The crop, then each model's map with its score and the share of it on the disc."""
    cards = data.keep(("attention cards", tuple(models), *ids), lambda: _attention_cards(data, ids, models))
    return [replace(card, link=link(image_id)) for card, image_id in zip(cards, ids, strict=True)]


def _attention_cards(data: RunData, ids: Sequence[str], models: Sequence[str]) -> list[Card]:
    pictures = Pictures(data.run, ids)
    cams = {model: pictures.rows("cams", model=model) for model in models}
    scores = {model: pictures.rows("predictions", model=model) for model in models}
    inputs = {model: pictures.rows("mapped_inputs", model=model) for model in models if model in data.supplied}
    cards = []
    for image_id in ids:
        image = data.images.loc[image_id]
        label = ("no label" if pd.isna(image["label"]) else image["label"]) + doubts(data, image_id)
        strip = [(pictures.attended(image_id), label)]
        for model in (model for model in models if image_id in cams[model]):
            cam = cams[model][image_id]
            share = (
                "no disc outline"
                if cam["disc_share"] is None
                else "empty map"
                if cam["mass_in_disc"] is None
                else f"{percent(cam['mass_in_disc'], 0)} on disc"
            )
            model_input = inputs.get(model, {}).get(image_id)
            heated = (
                pictures.own_input(image_id, model_input, cam["map"])
                if model_input
                else pictures.attended(image_id, cam["map"])
            )
            score = number(scores[model][image_id]["score"], 2)
            strip.append((heated, f"{model_label(data, model)}\nscore {score}, {share}"))
        title = "" if (drawn := encoded(*strip)) else "\n".join(words.replace("\n", ": ") for _, words in strip)
        cards.append(Card(drawn, title, image["path"], absent=why_no_picture(data, image_id)))
    return cards
