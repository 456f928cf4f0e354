"""How much of a classifier's maps lies on the disc."""

import math

import pandas as pd

from dashboard.views.folds import folds_of_maps
from dashboard.views.names import capitalised, model_phrase
from dashboard.views.run_data import RunData
from dashboard.views.sentences import missing, sample_size
from dashboard.views.tables import ESTIMATE, PLACE, Column, TableView, table_view
from pipeline.core.arrays import Row
from pipeline.core.screening_terms import percent, points
from pipeline.core.vocabulary import CLASSIFICATION, OCCLUSION
from pipeline.core.wording import number, with_interval

CALLS = {"any": "right or wrong", "right": "right", "wrong": "wrong"}
PEAKS = {"anywhere": "anywhere", "inside": "on the disc", "outside": "off the disc", "unmeasured": "not measured"}
MEASURE_NAMES = {"mass_in_disc": "Share of the map on the disc", "peak_in_disc": "Maps that peak on the disc"}
LEAST_EXCESS = 0.01  # of a map, over chance
LEAST_DISC_WIDTH = 2  # in tiles or cells
CHANCE = "Chance is what the same model’s maps of other patients give on each photograph’s disc."
_DISCS = "A white outline is a given disc, and a cyan one a predicted disc."


def attention_finding(data: RunData, model: str, cohort: str) -> tuple[str, str]:
    row = data.table("attention", model=model, test_cohort=cohort, measure="mass_in_disc").iloc[0]
    subject = f"Tested on {cohort}, {model_phrase(data, model)}"
    reasons = {"with no reliable outline of the disc": row["n_no_disc"], "with an empty map": row["n_no_map"]}
    omitted = ", and ".join(f"{count:,} {why}" for why, count in reasons.items() if count)
    omitted = omitted and f" Photographs left out: {omitted}."
    if pd.isna(row["value"]):
        return f"{subject} has no map that can be set against the disc.", omitted.strip()
    headline = f"{subject} puts {percent(row['value'], 0)} of its attention on the disc"
    limits = (
        f"95% interval {percent(row['ci_low'], 0)} to {percent(row['ci_high'], 0)}, from {sample_size(row)}."
        if pd.notna(row["ci_low"])
        else f"From {sample_size(row)}, with {row['method']}."
    )
    comparison, explanation = _against_chance(row)
    coarse = too_coarse(data, row)
    sentences = (
        limits + omitted,
        explanation,
        f"An even spread would put {percent(row['chance'], 0)} there.",
        coarse or "A map is coarse, and does not show which feature the model uses.",
    )
    return f"{headline}{comparison}{', but its maps are too coarse for the disc' if coarse else ''}.", " ".join(
        sentences
    )


def _against_chance(row: Row) -> tuple[str, str]:
    """The end of the headline, and a sentence that bears it out."""
    if pd.isna(row["other_maps"]):
        if row["n_patients"] < 2:
            return "", "Its chance level takes the maps of other patients, and there are none."
        return "", "There is no chance level from other patients’ maps."
    chance = f"the {percent(row['other_maps'], 0)} that its maps of other patients give by chance"
    if row["excess"] and pd.isna(row["excess_ci_low"]):
        return f", beside {chance}", "There are too few patients to test the difference."
    difference = (
        f"The difference is {points(row['excess'])} points (95% interval {points(row['excess_ci_low'])} to "
        f"{points(row['excess_ci_high'])})."
        if pd.notna(row["excess_ci_low"])
        else "The two are the same."
    )
    if row["excess_ci_low"] > 0 and row["excess"] >= LEAST_EXCESS:
        return f", more than {chance}", difference
    if row["excess_ci_high"] < 0 and row["excess"] <= -LEAST_EXCESS:
        return f", less than {chance}", difference
    return f", about {chance}" if abs(row["excess"]) < LEAST_EXCESS else f", not clearly different from {chance}", (
        f"{difference} Where the disc lies in the same place in every picture, as in crops, a model that looks at the "
        "disc cannot be told from one that looks at that place."
    )


def too_coarse(data: RunData, row: Row) -> str:
    """A sentence where the disc is narrower than two of a map's tiles or cells, for a row of `attention`."""
    width = disc_width(data, row)
    if not width < LEAST_DISC_WIDTH:
        return ""
    parts = "occlusion tiles" if data.map_method(row["model"]) == OCCLUSION else "of a map’s cells"
    return (
        f"The disc is only about {width:.1f} {parts} wide, so even a model that reads nothing else would have much of "
        "its map off the disc. Blanking out the disc is the better test."
    )


def disc_width(data: RunData, row: Row) -> float:
    """The mean disc's diameter in a map's tiles or cells, for a row of `attention`. NaN without a disc."""
    model, cohort = row["model"], row["test_cohort"]

    def make() -> float:
        cams = data.tested("cams", model, cohort).dropna(subset="disc_share")
        if cams.empty:
            return math.nan
        cam = data.run.rows("cams", model=model, image_id=cams["image_id"].iloc[0])[0]["map"]
        cells = len(cam) * len(cam[0]) / (4 if _stored_twice_as_fine(data, model) else 1)
        return math.sqrt(4 / math.pi * cams["disc_share"].mean() * cells)

    return data.keep(("disc width", model, cohort), make)


def _stored_twice_as_fine(data: RunData, model: str) -> bool:
    """Whether its maps are of tiles, or of the patches of a vision transformer that the study used."""
    backbone = data.run.description.settings.get(CLASSIFICATION, {}).get("backbone") or ""
    return data.map_method(model) == OCCLUSION or (model not in data.supplied and backbone.startswith("vit"))


def no_maps(data: RunData) -> tuple[str, str]:
    if data.run.description.tests_cup_ratio:
        return (
            "The cup-to-disc ratio has no attention maps.",
            "The Case page shows the outlines that it was measured on.",
        )
    if data.supplied:
        return "Maps are measured on labelled photographs, and there are none.", "The Case page shows those made."
    return missing(data, "maps"), ""


def maps_title(data: RunData, models: list[str]) -> str:
    return capitalised(f"{' and '.join(dict.fromkeys(map(data.map_method, models)))} maps")


def maps_line(data: RunData, models: list[str]) -> str:
    """The line on how to read these models' maps."""
    methods = set(map(data.map_method, models))
    weighed = (
        "Yellow marks what counted most towards the likelier class, whatever the threshold. "
        if methods - {OCCLUSION}
        else ""
    )
    covered = "In an occlusion map, yellow marks where covering the photograph moves the score most, either way. "
    return weighed + (covered if OCCLUSION in methods else "") + _DISCS + folds_of_maps(data)


def mapped_photographs(data: RunData, model: str, cohort: str, call: str, peak: str) -> pd.DataFrame:
    """`call` is one of CALLS, and `peak` one of PEAKS."""

    def make() -> pd.DataFrame:
        scores = data.tested("predictions", model, cohort).set_index("image_id")["score"]
        rows = data.tested("cams", model, cohort).join(scores, on="image_id")
        if call != "any" and (threshold := data.threshold_in_use(model)):
            right = (rows["score"] >= threshold.value) == rows["glaucoma"]
            rows = rows[right if call == "right" else ~right]
        inside = rows["peak_in_disc"]
        peaks = {"inside": inside.astype(float) == 1, "outside": inside.astype(float) == 0, "unmeasured": inside.isna()}
        return rows[peaks[peak]] if peak in peaks else rows

    return data.keep(("mapped", model, cohort, call, peak), make)


def attention(data: RunData, **where: str) -> TableView:
    def excess(row: Row) -> str | None:
        estimate = {"value": row["excess"], "ci_low": row["excess_ci_low"], "ci_high": row["excess_ci_high"]}
        return None if pd.isna(row["excess"]) else with_interval(estimate)

    columns: dict[str, Column] = {
        **PLACE,
        "Measure": lambda row: MEASURE_NAMES[row["measure"]],
        **ESTIMATE,
        "By chance": lambda row: number(row["other_maps"]),
        "Over chance (95% interval)": excess,
        "Even spread": lambda row: number(row["chance"]),
        "Disc’s width in cells": lambda row: number(disc_width(data, row), 1),
        "No disc": "n_no_disc",
        "Empty map": "n_no_map",
    }
    line = (
        f"{CHANCE} A map is too coarse for a disc that is under two of its cells or tiles wide. Photographs with no "
        "reliable outline of the disc, or with an empty map, are left out and counted."
    )
    return table_view(data, "attention", "Attention measures", line, data.table("attention", **where), columns, **where)
