"""Which discs were found and which photographs are gradable, as pages and the report both say it."""

import pandas as pd

from dashboard.views.cards import Link, crop_cards
from dashboard.views.markup import Card
from dashboard.views.names import capitalised, model_phrase
from dashboard.views.run_data import RunData
from dashboard.views.tables import Column, TableView
from pipeline.core.problems import counted
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, TEST, VALIDATION, Disc, DiscOrigin
from pipeline.core.wording import number

_WORST_FIRST = {Disc.NOT_FOUND: 0, Disc.DOUBTFUL: 1}


def checked_photographs(data: RunData) -> pd.DataFrame:
    """A row for each photograph of each cohort that classifies: lost discs, then doubtful ones, then ungradables."""

    def make() -> pd.DataFrame:
        rows = data.members(CLASSIFICATION).join(data.crops(), on="image_id").join(data.disc_checks(), on="image_id")
        rows = rows[rows["disc"].isin(list(Disc))]
        order = rows.assign(lost=rows["disc"].map(_WORST_FIRST), sound=rows["reason"].isna())
        return rows.loc[order.sort_values(["lost", "sound", "confidence"], kind="stable").index]

    return data.keep(("checked photographs",), make)


def checked_cards(data: RunData, rows: pd.DataFrame, link: Link) -> list[Card]:
    unchecked_and_lost = rows["gradable"].isna() & (rows["disc"] == Disc.NOT_FOUND)
    titles = rows["source"] + unchecked_and_lost.map({True: "; no disc found", False: ""})
    return crop_cards(data, rows, titles.tolist(), link, with_disc=True)


def disc_counts(data: RunData) -> TableView:
    checked = checked_photographs(data).dropna(subset="gradable")
    rows = [
        {"cohort": cohort, "photographs": len(cohort_rows)}
        | {disc.value.replace(" ", "_"): int((cohort_rows["disc"] == disc).sum()) for disc in Disc}
        | {"ungradable": int(cohort_rows["reason"].count())}
        | {
            "reasons": ", ".join(f"{why} {count:,}" for why, count in cohort_rows["reason"].value_counts().items())
            or None
        }
        for cohort in data.cohorts
        if len(cohort_rows := checked[checked["cohort"] == cohort])
    ]
    columns: dict[str, Column] = {
        "Cohort": "cohort",
        "Photographs": "photographs",
        "Mask given": "given",
        "Disc found": "found",
        "Doubtful": "doubtful",
        "Not found": "not_found",
        "Ungradable": "ungradable",
        "Why ungradable": "reasons",
    }
    line = "Of all splits. Discs without a mask, and gradability, are model-labelled."
    return TableView("discs", "Discs and gradability", line, pd.DataFrame(rows, dtype=object), columns)


def disc_finding(data: RunData) -> tuple[str, str] | None:
    """For a run that tests no segmenter."""
    rows = checked_photographs(data).drop_duplicates("image_id")
    if rows.empty:
        return None
    counts, checked = rows["disc"].value_counts(), rows["gradable"].count()
    searched = counted(int(len(rows) - counts.get(Disc.GIVEN, 0)), "photograph")
    found, doubtful, lost = (f"{counts.get(disc, 0):,}" for disc in (Disc.FOUND, Disc.DOUBTFUL, Disc.NOT_FOUND))
    headline = (
        f"Of {searched} without a mask, the disc was found on {found}, doubtful on {doubtful} "
        + f"and not found on {lost}."
    )
    if counts.get(Disc.GIVEN, 0) == len(rows):
        headline = f"{counted(len(rows), 'photograph')} came with a disc mask, so no disc had to be found."
    if whole := int((data.crops()["disc_origin"] == DiscOrigin.NO_SEGMENTER).sum()):
        headline += f" It was not searched for on {whole:,} more."
    line = "These judgements are model-labelled, so look the photographs over."
    if checked:
        line = f"Of {counted(int(checked), 'photograph')}, {rows['reason'].count():,} were judged ungradable. {line}"
    return headline, line


def how_cropped(data: RunData) -> str:
    rows, description = checked_photographs(data).drop_duplicates("image_id"), data.run.description
    sought = counted(int((rows["disc"] != Disc.GIVEN).sum()), "photograph")
    order = "Discs that were not found come first, then doubtful ones, then ungradable photographs."
    if (rows["disc"] == Disc.GIVEN).all():
        return "Each of these came with a mask. Ungradable ones come first."
    if not description.cropper:
        return f"{description.segmenter or 'The built-in disc finder'} searched the {sought} without a mask. {order}"
    checks = data.table("crop_checks").merge(data.members(SEGMENTATION).drop_duplicates("image_id"), on="image_id")
    by_split = checks.groupby("split")["iou"].mean()
    also = " The built-in disc finder searched those of a later cohort." if description.finder else ""
    return (
        f"{capitalised(model_phrase(data, description.cropper, SEGMENTATION))} did best on the validation set, so it "
        f"searched the photographs without a mask.{also} Shown only a crop, its IoU is "
        f"{number(by_split.get(VALIDATION))} on validation and {number(by_split.get(TEST))} on test. {order}"
    )
