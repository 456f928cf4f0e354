"""How much of a classifier's maps lies on the disc."""

import pandas as pd

from dashboard.views.folds import first_fold_only
from dashboard.views.names import capitalised, model_phrase
from dashboard.views.run_data import RunData
from dashboard.views.sentences import missing, sample_size
from dashboard.views.tables import ESTIMATE, PLACE, Column, TableView, table_view
from pipeline.core.screening_terms import percent
from pipeline.core.vocabulary import OCCLUSION, PROTOCOL_THRESHOLD
from pipeline.core.wording import number

CALLS = {"any": "right or wrong", "right": "right", "wrong": "wrong"}
PEAKS = {"anywhere": "anywhere", "inside": "on the disc", "outside": "off the disc", "unmeasured": "not measured"}
MEASURE_NAMES = {"mass_in_disc": "Share of the map on the disc", "peak_in_disc": "Maps that peak on the disc"}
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
    chance = f"the {percent(row['chance'], 0)} that an even spread would give"
    if pd.isna(row["ci_low"]):
        return f"{headline}, beside {chance}.", f"From {sample_size(row)}, with {row['method']}.{omitted}"
    relation = "more than" if row["ci_low"] > row["chance"] else "less than" if row["ci_high"] < row["chance"] else ""
    return f"{headline}, {relation or 'not clearly different from'} {chance}.", (
        f"95% interval {percent(row['ci_low'], 0)} to {percent(row['ci_high'], 0)}, from {sample_size(row)}.{omitted} "
        "A map is coarse, and does not show which feature the model uses."
    )


def no_maps(data: RunData) -> tuple[str, str]:
    if data.supplied:
        return "Maps are measured on labelled photographs, and there are none.", "The Case page shows those made."
    return missing(data, "maps"), ""


def maps_title(data: RunData, models: list[str]) -> str:
    return capitalised(f"{' and '.join(dict.fromkeys(map(data.map_method, models)))} maps")


def maps_line(data: RunData, models: list[str]) -> str:
    """How to read them."""
    methods = set(map(data.map_method, models))
    weighed = "Yellow marks what counted most towards the likelier class. " * bool(methods - {OCCLUSION})
    covered = "In an occlusion map, yellow marks where covering the photograph moves the score most, either way. "
    return weighed + covered * (OCCLUSION in methods) + _DISCS + first_fold_only(data, "Maps are")


def mapped_photographs(data: RunData, model: str, cohort: str, call: str, peak: str) -> pd.DataFrame:
    """`call` is one of CALLS, and `peak` one of PEAKS."""

    def make() -> pd.DataFrame:
        scores = data.tested("predictions", model, cohort).set_index("image_id")["score"]
        rows = data.tested("cams", model, cohort).join(scores, on="image_id")
        right, inside = (rows["score"] >= call_threshold(data, model)) == rows["glaucoma"], rows["peak_in_disc"]
        peaks = {"inside": inside.astype(float) == 1, "outside": inside.astype(float) == 0, "unmeasured": inside.isna()}
        return rows[((right == (call == "right")) | (call == "any")) & peaks.get(peak, True)]

    return data.keep(("mapped", model, cohort, call, peak), make)


def call_threshold(data: RunData, model: str) -> float:
    threshold = data.default_threshold(model)
    return PROTOCOL_THRESHOLD if threshold is None else threshold


def attention(data: RunData, **where: str) -> TableView:
    measure: dict[str, Column] = {
        "Measure": lambda row: MEASURE_NAMES[row["measure"]],
        "By chance": lambda row: number(row["chance"]),
    }
    columns = PLACE | measure | ESTIMATE | {"No disc": "n_no_disc", "Empty map": "n_no_map"}
    line = "Photographs with no reliable outline of the disc, or with an empty map, are left out and counted."
    return table_view(data, "attention", "Attention measures", line, data.table("attention", **where), columns, **where)
