"""Photographs that show each cause of a gap: typical ones of both cohorts, and those that were altered to test it."""

import pandas as pd

from dashboard.views.cards import Link, crop_cards, whole_cards
from dashboard.views.causes import Gap
from dashboard.views.discs import checked_photographs
from dashboard.views.markup import Card
from dashboard.views.run_data import RunData
from pipeline.analysis.why.evidence import BLANKED, MEASURES, PREDICTED_DISC, TRUE_DISC, UNCHANGED, typical
from pipeline.core.vocabulary import CLASSIFICATION, TEST, Cause, Disc
from pipeline.core.wording import number

Groups = list[tuple[str, list[Card]]]

ALTERED = {
    Cause.SHARPNESS: "blurred to match",
    Cause.EXPOSURE: "relit to match",
    Cause.CONTRAST: "contrast matched",
    Cause.COLOUR: "tinted to match",
    Cause.SHORTCUT: "disc blanked out",
}
HOW_CHOSEN = (
    "The examples are typical ones: of each label, the test photograph nearest its cohort’s median in what is being "
    "compared. Under each are its label and the classifier’s score. Two examples prove nothing by themselves."
)


def quality_rows(data: RunData) -> pd.DataFrame:
    """Of all splits."""
    return data.keep(
        ("quality rows",), lambda: data.members(CLASSIFICATION).merge(data.table("quality"), on="image_id")
    )


def examples(data: RunData, gap: Gap, cause: str, link: Link) -> Groups:
    """None where the run holds no photographs."""
    if not data.has_photographs:
        return []
    stored = _stored(data, gap, cause)
    if cause == Cause.CROPPING:
        return _cropping(data, gap, stored, link)
    if stored.empty:
        return [(cohort, _typical_cards(data, gap, cohort, cause, link)) for cohort in gap[1:]]
    groups = stored.groupby(["cohort", stored["probe"] != UNCHANGED], sort=False)
    return [
        (f"{cohort}, {ALTERED[Cause(cause)]}" if altered else cohort, _stored_cards(data, rows, link))
        for (cohort, altered), rows in groups
    ]


def lacking_examples(data: RunData) -> str:
    """For a run from before altered photographs were stored."""
    altered = data.run.table("probes", ["probe"], probe=BLANKED).size and data.has_photographs
    lacks = altered and data.run.table("cause_examples", ["image_id"]).empty
    return " This run was stored without its altered photographs: run it again to see them." * bool(lacks)


def _stored(data: RunData, gap: Gap, cause: str) -> pd.DataFrame:
    where = {"cohort": gap.other_cohort} if cause == Cause.CROPPING else gap._asdict()
    return data.run.table("cause_examples", None, **where | {"model": gap.model, "cause": cause})


def _stored_cards(data: RunData, rows: pd.DataFrame, link: Link) -> list[Card]:
    labels = data.images["label"]
    return [
        Card([(bytes(row.picture), "")], _title(labels[row.image_id], row.score), link=link(row.image_id))
        for row in rows.itertuples()
    ]


def _typical_cards(data: RunData, gap: Gap, cohort: str, cause: str, link: Link) -> list[Card]:
    def choose() -> pd.DataFrame:
        rows = quality_rows(data)
        rows = rows[(rows["cohort"] == cohort) & (rows["split"] == TEST)]
        rows = rows.merge(data.table("predictions", model=gap.model)[["image_id", "score"]], on="image_id")
        measures = ["redness", "blueness"] if cause == Cause.COLOUR_SHORTCUT else MEASURES.get(Cause(cause), ["score"])
        return typical(rows, measures)

    rows = data.keep(("typical", gap.model, cohort, cause), choose)
    titles = [_title(row.label, row.score) for row in rows.itertuples()]
    return (whole_cards if cause == Cause.FIELD_OF_VIEW else crop_cards)(data, rows, titles, link, brief=True)


def _cropping(data: RunData, gap: Gap, stored: pd.DataFrame, link: Link) -> Groups:
    checked = checked_photographs(data)
    failed = checked[(checked["cohort"] == gap.other_cohort) & checked["disc"].isin([Disc.NOT_FOUND, Disc.DOUBTFUL])]
    titles = [f"disc {disc}" for disc in failed["disc"][:2]]
    groups = [(f"{gap.other_cohort}, failures", crop_cards(data, failed[:2], titles, link, brief=True))]
    for probe, words in ((TRUE_DISC, "cropped by the given mask"), (PREDICTED_DISC, "by the predicted disc")):
        groups.append((f"{gap.other_cohort}, {words}", _stored_cards(data, stored[stored["probe"] == probe], link)))
    if any(cards for _, cards in groups):
        return groups
    return [(cohort, _typical_cards(data, gap, cohort, Cause.CROPPING, link)) for cohort in gap[1:]]


def _title(label: str | None, score: float) -> str:
    return f"{'no label' if pd.isna(label) else label}\nscore {number(score, 2)}"
