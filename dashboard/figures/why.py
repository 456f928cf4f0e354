"""Quality by cohort, and what each possible cause does to the AUROC."""

import pandas as pd

from dashboard.figures.forest import forest, reference_line
from dashboard.figures.style import Chart, figure, label_rows
from dashboard.views.colours import GREY
from dashboard.views.run_data import RunData
from pipeline.core.vocabulary import CLASSIFICATION, Cause
from pipeline.core.wording import metric_name

QUALITY_MEASURES = ("sharpness", "exposure", "contrast", "redness", "blueness", "field_of_view")
_MEANING = {
    "sharpness": "Fine detail over coarse detail, on the disc crop.",
    "exposure": "The crop’s mean brightness.",
    "contrast": "Coarse detail over brightness, on the disc crop.",
    "redness": "Red’s share of the crop’s colour.",
    "blueness": "Blue’s share of the crop’s colour.",
    "field_of_view": "The lit field’s width in disc diameters.",
}


def quality_rows(data: RunData) -> pd.DataFrame:
    return data.keep(
        ("quality rows",), lambda: data.members(CLASSIFICATION).merge(data.table("quality"), on="image_id")
    )


def quality_chart(data: RunData, measure: str, cohorts: list[str]) -> Chart | None:
    rows = quality_rows(data).dropna(subset=measure)
    shown = {cohort: values for cohort in cohorts if len(values := rows.loc[rows["cohort"] == cohort, measure])}
    if not shown:
        return None
    drawn = figure(90 + 44 * len(shown), metric_name(measure))
    for place, (cohort, values) in enumerate(shown.items()):
        names = "lowerfence", "q1", "median", "q3", "upperfence"
        box = {name: [value] for name, value in zip(names, values.quantile([0.05, 0.25, 0.5, 0.75, 0.95]), strict=True)}
        drawn.add_box(
            y=[place], orientation="h", marker_color=data.colours[cohort], showlegend=False, hoverinfo="x", **box
        )
    label_rows(drawn, [f"{cohort} (n = {len(values):,})" for cohort, values in shown.items()])
    line = f"{_MEANING[measure]} Boxes hold the middle half, and whiskers 90%, of all splits’ photographs."
    return Chart(f"quality_{measure}", metric_name(measure), line, drawn)


def effects_chart(data: RunData, model: str, own: str, other: str) -> Chart | None:
    """Everything that is a difference in AUROC, on one axis."""
    rows = data.table("explanations", model=model, own_cohort=own, other_cohort=other).dropna(subset="ci_low")
    labels = pd.Series([_effect_label(row.cause, row.measure, own) for row in rows.itertuples()], rows.index, object)
    rows = rows[labels.notna()]
    if rows.empty:
        return None
    is_gap = rows["cause"].isin([Cause.RANKING, "quality"])
    rows = pd.concat([rows[is_gap].sort_values("cause", ascending=False, kind="stable"), rows[~is_gap]])
    names = [f"{labels[index]} (n = {count:,})" for index, count in rows["n_images"].items()]
    colours = [data.colours[model] if is_gap[index] else GREY for index in rows.index]
    drawn = forest(rows, "difference", names, colours, "AUROC lost")
    reference_line(drawn, 0)
    line = (
        "With 95% intervals by patient, not adjusted for their number. The losses overlap, and do not add up to "
        "the gap."
    )
    return Chart(f"why_{model}_{own}_to_{other}", f"What is lost: {model}, {own} → {other}", line, drawn)


def _effect_label(cause: str, measure: str, own: str) -> str | None:
    if cause == Cause.RANKING:
        return "The gap"
    if measure.startswith("matched_"):
        return f"The gap at {measure.replace('_', ' ')}"
    return {"made_alike": f"{own} with the other’s {cause}", "predicted_discs": "Predicted discs for true"}.get(measure)
