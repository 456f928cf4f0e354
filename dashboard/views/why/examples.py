"""Photographs that show each cause of a gap: typical ones of both cohorts, and those that were altered to test it."""

import pandas as pd

from dashboard.views import markup
from dashboard.views.cards import Link, crop_cards, whole_cards, why_no_picture
from dashboard.views.folds import first_fold_only
from dashboard.views.markup import Card
from dashboard.views.run_data import RunData
from dashboard.views.segmentation.discs import checked_photographs
from dashboard.views.why.causes import Gap, cause_finding, named_causes, ranked_causes
from pipeline.analysis.why.evidence import DISC_ALONE, PREDICTED_DISC, TRUE_DISC, UNCHANGED
from pipeline.analysis.why.examples import typical
from pipeline.core.arrays import Row
from pipeline.core.vocabulary import CLASSIFICATION, CUP_RATIO, TEST, Cause, Disc
from pipeline.core.wording import number
from pipeline.store.cup_ratios import usable_ratios

Groups = list[tuple[str, list[Card]]]

ALTERED = {
    Cause.SHARPNESS: "blurred to match",
    Cause.EXPOSURE: "relit to match",
    Cause.CONTRAST: "contrast matched",
    Cause.COLOUR: "tinted to match",
    Cause.SHORTCUT: "disc blanked out",
}
HOW_CHOSEN = (
    "Each pair is one glaucoma and one normal test photograph, typical of its cohort in what is compared, with the "
    "classifier’s score. They illustrate a finding, and do not prove it."
)
FROM_SCORES = (
    "Case mix, image quality, shortcuts and cropping need the photographs, and this run was made from scores alone."
)
IN_A_RANGE = 6


def evidence(data: RunData, gap: Gap, link: Link) -> str:
    """As HTML: each cause that was seen, with its examples. Without one, the gap itself."""
    rows = named_causes(data, gap) or ranked_causes(data, gap).iloc[:1].to_dict("records")
    if data.has_photographs:
        line = HOW_CHOSEN + first_fold_only(data, "Altered photographs are")
    else:
        line = FROM_SCORES if data.table("quality").empty else why_no_picture(data)
    return "".join(with_examples(data, gap, row, link) for row in rows) + markup.caption(line)


def with_examples(data: RunData, gap: Gap, row: Row, link: Link) -> str:
    """As HTML, for a row of `causes`."""
    return markup.finding(*cause_finding(row), markup.groups(examples(data, gap, row["cause"], link)))


def from_low_to_high(data: RunData, cohort: str, measure: str, link: Link) -> list[Card]:
    rows = quality_rows(data).dropna(subset=measure)
    rows = rows[rows["cohort"] == cohort].sort_values(measure, kind="stable")
    if rows.empty or not data.has_photographs:
        return []
    shown = rows.iloc[sorted({int((place + 0.5) * len(rows) / IN_A_RANGE) for place in range(IN_A_RANGE)})]
    return crop_cards(data, shown, shown[measure].map(number).tolist(), link, brief=True)


def quality_rows(data: RunData) -> pd.DataFrame:
    """The quality measures and the cup-to-disc ratio of the classification photographs, in all splits."""

    def make() -> pd.DataFrame:
        ratios = usable_ratios(data.table("cup_ratios")).set_index("image_id")["ratio"].rename(CUP_RATIO)
        return data.members(CLASSIFICATION).merge(data.table("quality"), on="image_id").join(ratios, on="image_id")

    return data.keep(("quality rows",), make)


def examples(data: RunData, gap: Gap, cause: str, link: Link) -> Groups:
    """None where the run holds no photographs."""
    if not data.has_photographs:
        return []
    stored = _stored(data, gap, cause)
    if cause == Cause.CROPPING:
        return _cropping(data, gap, stored, link)
    groups = []
    for cohort in gap[1:]:
        rows = stored[stored["cohort"] == cohort]
        plain = _stored_cards(data, rows[rows["probe"] == UNCHANGED], link)
        groups.append((cohort, plain or _typical_cards(data, gap, cohort, cause, link)))
        for probe, altered in rows[rows["probe"] != UNCHANGED].groupby("probe", sort=False):
            words = "only the disc shown" if probe == DISC_ALONE else ALTERED[Cause(cause)]
            groups.append((f"{cohort}, {words}", _stored_cards(data, altered, link)))
    return groups


def _stored(data: RunData, gap: Gap, cause: str) -> pd.DataFrame:
    where = {"cohort": gap.other_cohort} if cause == Cause.CROPPING else gap._asdict()
    return data.table("cause_examples", **where | {"model": gap.model, "cause": cause})


def _stored_cards(data: RunData, rows: pd.DataFrame, link: Link) -> list[Card]:
    labels = data.images["label"]
    return [
        Card([(bytes(row.picture), "")], _title(labels[row.image_id], row.score), link=link(row.image_id))
        for row in rows.dropna(subset="picture").itertuples()
    ]


def _typical_cards(data: RunData, gap: Gap, cohort: str, cause: str, link: Link) -> list[Card]:
    def choose() -> pd.DataFrame:
        rows = quality_rows(data)
        rows = rows[(rows["cohort"] == cohort) & (rows["split"] == TEST)]
        rows = rows.merge(data.table("predictions", model=gap.model)[["image_id", "score"]], on="image_id")
        return typical(rows, Cause(cause))

    rows = data.keep(("typical", gap.model, cohort, cause), choose)
    titles = [_title(row.label, row.score) for row in rows.itertuples()]
    if cause == Cause.CASE_MIX:
        titles = [f"{title}\nratio {number(ratio, 2)}" for title, ratio in zip(titles, rows[CUP_RATIO], strict=True)]
    return (whole_cards if cause == Cause.FIELD_OF_VIEW else crop_cards)(data, rows, titles, link, brief=True)


def _cropping(data: RunData, gap: Gap, stored: pd.DataFrame, link: Link) -> Groups:
    checked = checked_photographs(data)
    failed = checked[(checked["cohort"] == gap.other_cohort) & checked["disc"].isin([Disc.NOT_FOUND, Disc.DOUBTFUL])]
    titles = [f"disc {disc}" for disc in failed["disc"][:2]]
    groups = [(f"{gap.other_cohort}, failed crops", crop_cards(data, failed[:2], titles, link, brief=True))]
    for probe, words in (
        (TRUE_DISC, "the most changed, by the given mask"),
        (PREDICTED_DISC, "the same by the predicted disc"),
    ):
        groups.append((f"{gap.other_cohort}, {words}", _stored_cards(data, stored[stored["probe"] == probe], link)))
    if any(cards for _, cards in groups):
        return groups
    return [(cohort, _typical_cards(data, gap, cohort, Cause.CROPPING, link)) for cohort in gap[1:]]


def _title(label: str | None, score: float) -> str:
    return f"{'no label' if pd.isna(label) else label}\nscore {number(score, 2)}"
