"""Rows of photographs as gallery cards."""

from collections.abc import Callable, Sequence

import pandas as pd

from dashboard.views.markup import Card
from dashboard.views.pictures import Pictures, encoded, outlined
from dashboard.views.run_data import RunData
from pipeline.core import wording
from pipeline.core.vocabulary import Disc

Link = Callable[[str], str | None]


def crop_cards(
    data: RunData, rows: pd.DataFrame, titles: Sequence[str], link: Link, with_disc: bool = False
) -> list[Card]:
    ids = rows["image_id"].tolist()
    pictures = Pictures(data.run, ids)
    draw = pictures.attended if with_disc else pictures.crop
    return [
        Card(
            encoded((draw(image_id), "")),
            title + doubts(data, image_id),
            data.images.at[image_id, "path"],
            link(image_id),
        )
        for image_id, title in zip(ids, titles, strict=True)
    ]


def doubts(data: RunData, image_id: str) -> str:
    """To follow a title."""
    checks = data.disc_checks()
    if image_id not in checks.index:
        return ""
    disc, reason = checks.loc[image_id, ["disc", "reason"]]
    return "; doubtful disc" * (disc == Disc.DOUBTFUL) + ("" if pd.isna(reason) else f"; ungradable: {reason}")


def scored_cards(data: RunData, rows: pd.DataFrame, link: Link) -> list[Card]:
    return crop_cards(
        data, rows, [f"{row.label}, scored {wording.number(row.score)}" for row in rows.itertuples()], link
    )


def outline_cards(data: RunData, model: str, ids: Sequence[str], link: Link, with_whole: bool = False) -> list[Card]:
    """A disc that was missed, or found elsewhere, is shown on the whole photograph."""
    pictures = Pictures(data.run, ids)
    stored, found = pictures.rows("pictures"), pictures.rows("segmentations", model=model)
    cards = []
    for image_id in ids:
        image, given, row = data.images.loc[image_id], stored.get(image_id, {}), found[image_id]
        masks = given.get("disc_mask"), row["mask"]
        missed = row["iou"] < 0.2
        whole = outlined(given.get("photograph"), *masks) if with_whole or missed else None
        close = (
            pictures.outlined_crop(image_id, (image["width"], image["height"]), *masks)
            if with_whole or not missed
            else None
        )
        title = f"IoU {wording.number(row['iou'])}{'' if row['predicted_pixels'] else ', no disc found'}"
        cards.append(Card(encoded((whole, ""), (close, "")), title, image["path"], link(image_id)))
    return cards


def attention_cards(data: RunData, ids: Sequence[str], models: Sequence[str], link: Link) -> list[Card]:
    """The crop, then each model's map with its score and the share of it on the disc."""
    pictures = Pictures(data.run, ids)
    cams = {model: pictures.rows("cams", model=model) for model in models}
    scores = {model: pictures.rows("predictions", model=model) for model in models}
    inputs = {model: pictures.rows("mapped_inputs", model=model) for model in models if model in data.supplied}
    cards = []
    for image_id in ids:
        image = data.images.loc[image_id]
        label = "no label" if pd.isna(image["label"]) else image["label"]
        strip, lines = [(pictures.attended(image_id), label)], []
        for model in (model for model in models if image_id in cams[model]):
            cam = cams[model][image_id]
            share = (
                "no disc"
                if cam["disc_share"] is None
                else "no map"
                if cam["mass_in_disc"] is None
                else f"{cam['mass_in_disc']:.0%} on disc"
            )
            score = f"{model}: {wording.number(scores[model][image_id]['score'], 2)}"
            lines.append(f"{score}, {share}")
            own = inputs.get(model, {}).get(image_id)
            heated = pictures.own_input(image_id, own, cam["map"]) if own else pictures.attended(image_id, cam["map"])
            strip.append((heated, f"{score}\n{share}"))
        drawn = encoded(*strip)
        cards.append(Card(drawn, "" if drawn else "; ".join([label, *lines]), image["path"], link(image_id)))
    return cards
