"""How well a segmenter outlines the disc, alone and against another."""

import pandas as pd

from dashboard.views import sentences
from dashboard.views.names import model_phrase
from dashboard.views.pictures import OUTLINE_KEY
from dashboard.views.run_data import PER_IMAGE, RunData
from pipeline.core.vocabulary import SEGMENTATION, SIGNIFICANT
from pipeline.core.wording import interval, number


def worst_first(data: RunData, model: str, cohort: str) -> pd.DataFrame:
    return data.keep(
        ("worst outlines", model, cohort),
        lambda: data.tested("segmentations", model, cohort).sort_values("iou", kind="stable"),
    )


def beside(data: RunData, model: str, cohort: str, versus: str | None) -> pd.DataFrame:
    """`worst_first`, and if there is a second model, its figures in columns that end in _versus."""
    rows = worst_first(data, model, cohort)
    if versus is None:
        return rows

    def make() -> pd.DataFrame:
        second = data.tested("segmentations", versus, cohort)[["image_id", *PER_IMAGE["segmentations"][1]]]
        second = second.set_index("image_id").add_suffix("_versus")
        return rows.assign(model=model, versus=versus).join(second, on="image_id")

    return data.keep(("outlines beside", model, cohort, versus), make)


def outline_finding(data: RunData, model: str, cohort: str, versus: str | None = None) -> tuple[str, str]:
    headline, detail = sentences.result(data, SEGMENTATION, model, cohort)
    if lost := int(worst_first(data, model, cohort)["precision"].isna().sum()):
        detail += f" It found no disc on {lost:,} of them."
    return headline, detail + (_against(data, model, cohort, versus) if versus else "")


def outline_key(data: RunData, model: str, versus: str | None) -> str:
    if versus is None:
        return OUTLINE_KEY
    first, second = (model_phrase(data, name, SEGMENTATION) for name in (model, versus))
    return f"White is the true outline, cyan that of {first}, and green that of {second}."


def _against(data: RunData, model: str, cohort: str, versus: str) -> str:
    rows = data.table("comparisons", task=SEGMENTATION, test_cohort=cohort, metric="iou")
    rows = rows[rows["model_a"].isin([model, versus]) & rows["model_b"].isin([model, versus])].dropna(subset="p_holm")
    if rows.empty:
        return ""
    row = rows.iloc[0].to_dict()
    if row["model_a"] != model:
        row |= {"difference": -row["difference"], "ci_low": -row["ci_high"], "ci_high": -row["ci_low"]}
    does = "does better than" if row["difference"] > 0 else "does worse than"
    does = does if row["p_holm"] < SIGNIFICANT else "is not shown to differ from"
    return (
        f" It {does} {model_phrase(data, versus, SEGMENTATION)}: the difference in IoU is {number(row['difference'])} "
        f"(95% interval {interval(row)}; Holm-adjusted {sentences.stated_p(row['p_holm'])})."
    )
