"""Quality by cohort, and what each possible cause does to the AUROC."""

import pandas as pd

from dashboard.figures.forest import forest, reference_line
from dashboard.figures.style import Chart, figure, label_rows
from dashboard.views.colours import COLOURS, GREY
from dashboard.views.names import pair_label
from dashboard.views.run_data import RunData
from dashboard.views.weighting import weighting
from dashboard.views.why.causes import NAMED, VERDICT_NAMES, Gap, cause_name, matched_on, ranked_causes
from dashboard.views.why.examples import quality_rows
from pipeline.core.vocabulary import Cause, Verdict
from pipeline.core.wording import metric_name

QUALITY_MEASURES = ("sharpness", "exposure", "contrast", "redness", "blueness", "field_of_view")
_VERDICT_COLOURS = {Verdict.COSTS: COLOURS[1], Verdict.DIFFERS: COLOURS[4]}
_OTHER_LOSSES = {
    Cause.THRESHOLD: " For the shift in the scores, it is the balanced accuracy that a local threshold wins back.",
    Cause.SHORTCUT: " For the shortcut, it is the AUROC that hiding everything but the disc wins back.",
}
_MEANING = {
    "sharpness": "Fine detail over coarse detail, on the disc crop.",
    "exposure": "The crop’s mean brightness.",
    "contrast": "Coarse detail over brightness, on the disc crop.",
    "redness": "Red’s share of the crop’s colour.",
    "blueness": "Blue’s share of the crop’s colour.",
    "field_of_view": "The lit field’s width in disc diameters.",
}


def quality_chart(data: RunData, measure: str, cohorts: list[str]) -> Chart | None:
    rows = quality_rows(data).dropna(subset=measure)
    shown = {cohort: values for cohort in cohorts if len(values := rows.loc[rows["cohort"] == cohort, measure])}
    if not shown:
        return None
    drawn = figure(0, metric_name(measure))
    for place, (cohort, values) in enumerate(shown.items()):
        names = "lowerfence", "q1", "median", "q3", "upperfence"
        box = {name: [value] for name, value in zip(names, values.quantile([0.05, 0.25, 0.5, 0.75, 0.95]), strict=True)}
        drawn.add_box(
            y=[place], orientation="h", marker_color=data.colours[cohort], showlegend=False, hoverinfo="x", **box
        )
    label_rows(drawn, [f"{cohort} (n = {len(values):,})" for cohort, values in shown.items()])
    line = f"{_MEANING[measure]} Boxes hold the middle half, and whiskers 90%, of all splits’ photographs."
    return Chart(f"quality_{measure}", metric_name(measure), line, drawn)


def causes_chart(data: RunData, gap: Gap) -> Chart | None:
    """The gap, and then every cause from the worst down, with the loss that it was measured to cause."""
    rows = ranked_causes(data, gap)
    if not rows["difference"].count():
        return None
    labels = [cause_name(cause) for cause in rows["cause"]]
    colours = [data.colours[gap.model], *(_VERDICT_COLOURS.get(verdict, GREY) for verdict in rows["verdict"].iloc[1:])]
    drawn = forest(rows, "difference", labels, colours, "AUROC lost")
    reference_line(drawn, 0)
    for place, row in enumerate(rows.to_dict("records")):
        if pd.isna(row["difference"]):
            words = "differs; loss not known" if row["verdict"] in NAMED else VERDICT_NAMES[row["verdict"]].lower()
            text = {"text": words, "font": {"size": 12, "color": GREY}, "showarrow": False}
            drawn.add_annotation(x=1, xref="paper", xanchor="right", y=place, **text)
    sizes = rows["n_images"][rows["difference"].notna()]
    least, most = f"{sizes.min():,.0f}", f"{sizes.max():,.0f}"
    intervals = "With 95% intervals" if rows["ci_low"].count() else "With no interval"
    line = (
        f"{intervals}, from {least if least == most else f'between {least} and {most}'} photographs. Red is shown to "
        "harm, and amber differs with no harm shown. The losses overlap, and do not add up to the gap."
    )
    line += "".join(_OTHER_LOSSES.get(cause, "") for cause in rows.loc[rows["difference"].notna(), "cause"])
    line += weighting(data, gap.own_cohort, gap.other_cohort)
    name = f"why_{gap.model}_{gap.own_cohort}_to_{gap.other_cohort}"
    return Chart(name, f"Causes, ranked: {pair_label(data, gap.model, gap.other_cohort)}", line, drawn)


def matched_chart(data: RunData, gap: Gap) -> Chart | None:
    rows = data.table("explanations", **gap._asdict()).dropna(subset="ci_low")
    rows = pd.concat([rows[rows["cause"] == cause] for cause in (Cause.RANKING, "quality")])
    if not (rows["cause"] == "quality").any():
        return None
    labels = [
        f"{'As it is' if row.cause == Cause.RANKING else f'At equal {matched_on(row.measure)}'} (n = {row.n_images:,})"
        for row in rows.itertuples()
    ]
    drawn = forest(rows, "difference", labels, [data.colours[gap.model]] * len(rows), "Gap in AUROC")
    reference_line(drawn, 0)
    line = (
        "Photographs are weighted so that the two cohorts match in a measure; quality is sharpness, exposure and "
        "contrast together. A gap that shrinks then goes with that measure. With 95% intervals."
    )
    line += weighting(data, gap.own_cohort, gap.other_cohort)
    name = f"matched_{gap.model}_{gap.own_cohort}_to_{gap.other_cohort}"
    return Chart(name, f"The gap at equal quality: {pair_label(data, gap.model, gap.other_cohort)}", line, drawn)
