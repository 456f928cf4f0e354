"""Photographs for the report and its supplement. A run's copy holds some only if they were asked for."""

from dashboard.export.part import Panel
from dashboard.views import markup, supplied
from dashboard.views.cards import attention_cards, no_link, outline_cards, scored_cards
from dashboard.views.names import pair_label
from dashboard.views.pictures import OUTLINE_KEY
from dashboard.views.run_data import RunData
from dashboard.views.sentences import default_pair
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION

EXAMPLES = 6
CARD_REM = 8  # so that all fit in one row
ROW_HEIGHT = 270


def worst_ranked(data: RunData, model: str, cohort: str, with_maps: bool = False) -> Panel | None:
    if not data.has_photographs:
        return None
    rows, tested = data.tested("predictions", model, cohort), pair_label(data, model, cohort)
    worst = rows.loc[(rows["score"].rank(pct=True) - rows["glaucoma"]).abs().nlargest(EXAMPLES).index]
    line = "Glaucoma with the lowest scores, and normal eyes with the highest."
    if with_maps:
        cards = attention_cards(data, worst["image_id"].tolist(), list(data.models(CLASSIFICATION)), no_link)
        return Panel("worst_maps", f"Maps of the worst ranked photographs: {tested}", line, markup.gallery(cards, 30))
    gallery = markup.gallery(scored_cards(data, worst, no_link), CARD_REM)
    return Panel("worst_ranked", f"The worst ranked photographs: {tested}", line, gallery, ROW_HEIGHT)


def worst_outlines(data: RunData) -> Panel | None:
    if not (data.has_photographs and data.tested_cohorts(SEGMENTATION)):
        return None
    model, cohort = default_pair(data, SEGMENTATION)
    ids = data.tested("segmentations", model, cohort).nsmallest(EXAMPLES, "iou")["image_id"].tolist()
    gallery = markup.gallery(outline_cards(data, model, ids, no_link), CARD_REM)
    title = f"The worst outlines: {pair_label(data, model, cohort)}"
    return Panel("worst_outlines", title, OUTLINE_KEY, gallery, ROW_HEIGHT)


def received(data: RunData, model: str) -> Panel | None:
    """What a user's model was given: as it was, and after each change of the stress test."""
    rows = [cards[:EXAMPLES] for cards in supplied.input_cards(data, model, data.cohorts[0], no_link) if cards]
    if not rows:
        return None
    html = "".join(markup.gallery(cards, CARD_REM) for cards in rows)
    return Panel(f"received_{model}", f"What {model} received", supplied.how_fed(data, model), html, 2 * ROW_HEIGHT)
