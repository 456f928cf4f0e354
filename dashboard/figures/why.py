"""Quality and size of cup by cohort, and what each possible cause does to the AUROC."""

from collections.abc import Mapping, Sequence

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.forest import forest, reference_line
from dashboard.figures.style import Chart, figure, label_rows
from dashboard.views.colours import COLOURS, GREY
from dashboard.views.names import model_label, pair_label
from dashboard.views.run_data import RunData
from dashboard.views.thresholds import threshold_of_row
from dashboard.views.weighting import is_weighted, weighting, weighting_of
from dashboard.views.why import cup_sizes
from dashboard.views.why.causes import (
    NAMED,
    VERDICT_NAMES,
    Gap,
    cause_name,
    gap_parts,
    matched_gaps,
    matched_on,
    ranked_causes,
)
from dashboard.views.why.examples import quality_rows
from pipeline.analysis.why.matched import UNEXPLAINED
from pipeline.core.vocabulary import CUP_RATIO, LABELS, TEST, Cause, Verdict
from pipeline.core.wording import metric_name

QUALITY_MEASURES = ("sharpness", "exposure", "contrast", "redness", "blueness", "field_of_view")
_VERDICT_COLOURS = {Verdict.COSTS: COLOURS[1], Verdict.DIFFERS: COLOURS[4]}
_OTHER_LOSSES = {
    Cause.CASE_MIX: " For case mix, it is its part of the gap.",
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
    drawn = _boxes(shown, [data.colours[cohort] for cohort in shown], measure)
    line = f"{_MEANING[measure]} Boxes hold the middle half, and whiskers 90%, of all splits’ photographs."
    return Chart(f"quality_{measure}", metric_name(measure), line, drawn)


def ratio_chart(data: RunData, gap: Gap) -> Chart | None:
    if data.table("explanations", measure="ratio_distance", **gap._asdict()).empty:
        return None
    rows = quality_rows(data).dropna(subset=CUP_RATIO)
    rows = rows[rows["split"] == TEST].merge(data.table("predictions", model=gap.model)[["image_id"]])
    groups = {
        (cohort, label): rows[(rows["cohort"] == cohort) & (rows["label"] == label)]
        for cohort in gap[1:]
        for label in LABELS
    }
    shown = {f"{cohort}, {label}": group[CUP_RATIO] for (cohort, label), group in groups.items()}
    drawn = _boxes(shown, [data.colours[cohort] for cohort, _ in groups], CUP_RATIO)
    line = (
        "Model-labelled. Boxes hold the middle half, and whiskers 90%, of the test photographs. A camera can shift "
        "both boxes of a cohort, so compare the distance between them."
    )
    if any(is_weighted(data, cohort) for cohort in gap[1:]):
        line += " The boxes are of the graded photographs, and are not weighted."
    name = f"ratios_{gap.model}_{gap.own_cohort}_to_{gap.other_cohort}"
    return Chart(name, f"Size of the cups in {gap.own_cohort} and {gap.other_cohort}", line, drawn)


def _boxes(groups: Mapping[str, pd.Series], colours: Sequence[str], measure: str) -> go.Figure:
    drawn = figure(0, metric_name(measure))
    for place, (values, colour) in enumerate(zip(groups.values(), colours, strict=True)):
        names = "lowerfence", "q1", "median", "q3", "upperfence"
        box = {name: [value] for name, value in zip(names, values.quantile([0.05, 0.25, 0.5, 0.75, 0.95]), strict=True)}
        drawn.add_box(y=[place], orientation="h", marker_color=colour, showlegend=False, hoverinfo="x", **box)
    label_rows(drawn, [f"{name} (n = {len(values):,})" for name, values in groups.items()])
    return drawn


def cup_sensitivity_chart(data: RunData, model: str, cohorts: Sequence[str]) -> Chart | None:
    rows = pd.concat([data.table("cup_sensitivity", model=model, test_cohort=cohort) for cohort in cohorts])
    if (rows := rows.dropna(subset="value")).empty:
        return None
    records = rows.to_dict("records")
    labels = [
        f"{row['test_cohort']}, {row['cup_size']}\n{cup_sizes.ratio_range(row)} (n = {row['n_images']:,})"
        for row in records
    ]
    drawn = forest(rows, "value", labels, [data.colours[row["test_cohort"]] for row in records], "Sensitivity")
    drawn.update_xaxes(range=[-0.02, 1.02])
    line = f"{cup_sizes.THIRDS} Counted by photograph, at a threshold of {threshold_of_row(data, records[0])}."
    line += f" With 95% intervals.{weighting_of(data, rows)}"
    name = f"cup_sensitivity_{model}_on_{'_and_'.join(cohorts)}"
    return Chart(name, f"{cup_sizes.TITLE}: {model_label(data, model)}", line, drawn)


def split_chart(data: RunData, gap: Gap) -> Chart | None:
    if (rows := gap_parts(data, gap)).empty:
        return None
    colours = [GREY if cause == UNEXPLAINED else data.colours[gap.model] for cause in rows["cause"]]
    drawn = forest(
        rows, "difference", [cause_name(cause) for cause in rows["cause"]], colours, "Part of the gap in AUROC"
    )
    reference_line(drawn, 0)
    line = (
        f"These parts add up to the gap on {rows['n_images'].iloc[0]:,} photographs. Each is what the gap loses when "
        "the cohorts are weighted to match in it, and is negative if the gap then grows. Quality is sharpness, "
        "exposure and contrast. A part goes with its measure, which does not prove a cause. With 95% intervals."
    )
    line += weighting(data, gap.own_cohort, gap.other_cohort)
    name = f"split_{gap.model}_{gap.own_cohort}_to_{gap.other_cohort}"
    return Chart(name, f"The gap in parts: {pair_label(data, gap.model, gap.other_cohort)}", line, drawn)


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
    if not matched_gaps(data, gap)["ci_low"].count():
        return None
    whole = data.table("explanations", cause=Cause.RANKING.value, **gap._asdict())
    rows = pd.concat([whole, matched_gaps(data, gap)]).dropna(subset="ci_low")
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
    return Chart(name, f"The gap among like photographs: {pair_label(data, gap.model, gap.other_cohort)}", line, drawn)
