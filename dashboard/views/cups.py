"""The measured cup-to-disc ratio: against each model, against experts, and on one photograph."""

import pandas as pd

from dashboard.views.markup import Card
from dashboard.views.names import model_phrase
from dashboard.views.pictures import Pictures, encoded
from dashboard.views.run_data import RunData
from dashboard.views.tables import DIFFERENCE, ESTIMATE, PLACE, Column, TableView, table_view
from dashboard.views.weighting import is_weighted, weighting
from pipeline.core.arrays import Row
from pipeline.core.cup_terms import (
    CROSS_VALIDATED,
    EXPERTS,
    agreement_sentence,
    comparison_sentence,
    comparison_verdict,
)
from pipeline.core.problems import counted
from pipeline.core.wording import metric_name, number

Compared = tuple[str, str]  # a cohort, and where its experts' ratios come from
_STATISTICS = {
    "mean_error": "Bias (measured minus expert)",
    "lower_limit": "Lower 95% limit of agreement",
    "upper_limit": "Upper 95% limit of agreement",
}


def comparison_finding(data: RunData, model: str, cohort: str) -> str | None:
    """Does the model beat measuring the cup? None where no cup was measured."""
    rows = data.table("baseline_comparisons", model=model, test_cohort=cohort)
    if rows.empty:
        return None
    return comparison_sentence(rows.iloc[0], model_phrase(data, model), is_weighted(data, cohort))


def comparisons(data: RunData, **where: str) -> TableView:
    columns: dict[str, Column] = {
        "Beats it?": comparison_verdict,
        "Model’s AUROC": lambda row: number(row["auroc"]),
        "Ratio’s AUROC": lambda row: number(row["baseline_auroc"]),
    }
    line = (
        "Each model against the model-labelled vertical cup-to-disc ratio alone, on the test photographs that have "
        "both a score and a ratio. The difference is the model’s AUROC minus the ratio’s, by a paired test by patient."
    )
    rows, shown = (
        data.table("baseline_comparisons", **where),
        PLACE | columns | DIFFERENCE | {"Photographs": "n_images"},
    )
    return table_view(data, "baseline_comparisons", "Against measuring the cup", line, rows, shown, **where)


def compared_with_experts(data: RunData, **where: str) -> list[Compared]:
    rows = data.table("ratio_agreement", **where)
    return list(dict.fromkeys(zip(rows["cohort"], rows["reference"], strict=True)))


def agreement_statistics(data: RunData, cohort: str, reference: str) -> dict[str, Row]:
    rows = data.table("ratio_agreement", cohort=cohort, reference=reference)
    return {row["statistic"]: row for row in rows.to_dict("records")}


def agreement_finding(data: RunData, cohort: str, reference: str) -> str:
    sentence = agreement_sentence(agreement_statistics(data, cohort, reference))
    return " ".join(filter(None, [sentence + weighting(data, cohort), learnt_from_note(data, cohort)]))


def ratio_pairs(data: RunData, cohort: str, reference: str) -> pd.DataFrame:
    """The measured and the expert's ratio of the cohort's photographs that have both. An export may lack them."""

    def make() -> pd.DataFrame:
        pairs = data.table("expert_ratios", reference=reference).merge(data.table("cup_ratios"), on="image_id")
        pairs = pairs[pairs["image_id"].isin(_image_ids(data, cohort))]
        return pairs[["image_id", "ratio", "expert_ratio"]].join(data.images["path"], on="image_id")

    return data.keep(("ratio pairs", cohort, reference), make)


def agreement(data: RunData, **where: str) -> TableView:
    columns: dict[str, Column] = {
        "Cohort": "cohort",
        "Against": lambda row: EXPERTS[row["reference"]],
        "Statistic": lambda row: _STATISTICS.get(row["statistic"]) or metric_name(row["statistic"]),
    }
    line = (
        "The model-labelled vertical cup-to-disc ratio against experts’, on photographs that the cup segmenter did not "
        "learn from. Where your table has several columns of ratios, their mean counts."
    )
    rows, title = data.table("ratio_agreement", **where), "The measured cup against experts"
    return table_view(data, "ratio_agreement", title, line, rows, columns | ESTIMATE, **where)


def learnt_from_note(data: RunData, cohort: str) -> str:
    rows = data.table("cup_ratios")
    count = int(rows.loc[rows["learnt_from"].isin([True]), "image_id"].isin(_image_ids(data, cohort)).sum())
    if not count:
        return ""
    learnt = f"The cup segmenter learnt from {counted(count, 'photograph')} of {cohort}"
    return f"{learnt}, so no figure on the ratio includes {'them' if count > 1 else 'it'}. {CROSS_VALIDATED}"


def _image_ids(data: RunData, cohort: str) -> pd.Series:
    return data.keep(("image ids", cohort), lambda: data.run.table("splits", ["image_id"], cohort=cohort)["image_id"])


def cup_line(data: RunData, image_id: str) -> str | None:
    """One photograph's ratios, or why it has none. None in a run that never looked for its cup."""
    rows = data.run.table("cup_ratios", image_id=image_id).dropna(subset="ratio")
    if rows.empty:
        was_measured = data.run.description.cup_segmenter and image_id in data.crops().index
        return _why_no_ratio(data, image_id) if was_measured else None
    cup = rows.astype(object).where(rows.notna(), None).iloc[0]
    rim = "" if cup["rim_to_disc"] is None else f", and the narrowest rim-to-disc ratio {number(cup['rim_to_disc'], 2)}"
    sentences = [f"The vertical cup-to-disc ratio is {number(cup['ratio'], 2)}{rim} (model-labelled)."]
    if cup["doubtful"]:
        sentences.append("The measurement is doubtful: check it against the photograph.")
    for expert in data.run.rows("expert_ratios", image_id=image_id):
        sentences.append(f"By {EXPERTS[expert['reference']]}, it is {number(expert['expert_ratio'], 2)}.")
    if cup["learnt_from"]:
        sentences.append("The cup segmenter learnt from this photograph, so no figure includes its ratio.")
    return " ".join(sentences)


def _why_no_ratio(data: RunData, image_id: str) -> str | None:
    """The earlier cohorts of a run from an earlier release may never have been measured."""
    cohorts = data.run.table("splits", ["cohort"], image_id=image_id)["cohort"]
    measured = data.table("cup_ratios")["image_id"]
    if data.run.description.added_cohorts and not any(measured.isin(_image_ids(data, name)).any() for name in cohorts):
        return None
    return "It has no cup-to-disc ratio, since no disc could be outlined on it."


def cup_card(data: RunData, image_id: str) -> Card | None:
    """The disc as it is, and with the outlines that were measured."""
    pictures = Pictures(data.run, [image_id]).measured_cup(image_id, data.images.at[image_id, "width"])
    captions = "The disc", "The disc in cyan and the cup in green, both model-labelled"
    return Card(encoded(*zip(pictures, captions, strict=True)), "") if pictures else None
