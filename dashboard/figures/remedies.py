"""Each remedy against its parent, and what local labels add."""

import pandas as pd

from dashboard.figures.forest import forest, reference_line
from dashboard.figures.style import Chart, figure, plain, translucent
from dashboard.views.colours import GREY
from dashboard.views.folds import fold_count
from dashboard.views.names import capitalised, pair_label
from dashboard.views.remedies import curve_name, family_curves, remedy_pairs, remedy_rows
from dashboard.views.run_data import RunData
from dashboard.views.weighting import weighting, weighting_of
from pipeline.core.advice import CHANGES
from pipeline.core.remedy_names import remedy_name
from pipeline.core.vocabulary import CLASSIFICATION, Update
from pipeline.core.wording import metric_name, number


def remedies_chart(data: RunData, parent: str, cohort: str) -> Chart | None:
    rows = remedy_rows(data)
    rows = rows[(rows["parent"] == parent) & (rows["target_cohort"] == cohort)].dropna(subset="difference")
    if rows.empty:
        return None
    labels = [
        capitalised(remedy_name(row.model, parent))
        + ("\n(needs local labels)" if row.needs == "labels" else "\n(chosen)" if row.recommended else "")
        for row in rows.itertuples()
    ]
    colours = [data.colours[parent] if chosen else GREY for chosen in rows["recommended"]]
    drawn = forest(rows, "difference", labels, colours, "Change in AUROC")
    reference_line(drawn, 0)
    line = (
        f"With the remedy minus without, on the same {rows['n_images'].max():,.0f} test photographs. Right of 0 is "
        "better. The 95% intervals are by patient, and are not adjusted for their number."
    )
    line += " Folds may choose differently, so the gain above need not be one of these." if fold_count(data) else ""
    line += weighting(data, cohort)
    return Chart(f"remedies_{parent}_on_{cohort}", f"Each remedy: {pair_label(data, parent, cohort)}", line, drawn)


def updates_chart(data: RunData, model: str, cohort: str) -> Chart | None:
    rows = data.table("local_updates", model=model, test_cohort=cohort).dropna(subset="difference")
    if rows.empty:
        return None
    labels = [f"{metric_name(row.metric)} after {CHANGES[Update(row.change)]}" for row in rows.itertuples()]
    drawn = forest(rows, "difference", labels, [data.colours[model]] * len(rows), "Change")
    reference_line(drawn, 0)
    line = "After minus before, with 95% intervals by patient. Right of 0 is better."
    line += weighting_of(data, rows)
    return Chart(
        f"updates_{model}_on_{cohort}", f"Fitted to the cohort: {pair_label(data, model, cohort)}", line, drawn
    )


def labels_chart(data: RunData, parent: str, cohort: str) -> Chart | None:
    if (curves := family_curves(data, parent, cohort)).empty:
        return None
    drawn = figure(330, "Labelled local patients added", "AUROC")
    for model, curve in curves.groupby("model", sort=False):
        colour, x = GREY if model == parent else data.colours[parent], curve["patients"].tolist()
        outline = {"x": x + x[::-1], "y": curve["most"].tolist() + curve["least"].tolist()[::-1]}
        drawn.add_scatter(
            **outline,
            fill="toself",
            fillcolor=translucent(colour, 0.18),
            mode="none",
            hoverinfo="skip",
            showlegend=False,
        )
        name = curve_name(data, model)
        drawn.add_scatter(x=x, y=curve["mean"].tolist(), mode="lines+markers", line_color=colour, name=plain(name))
    local = data.metrics(CLASSIFICATION, cohort, cohort)["value"].get("auroc")
    if pd.notna(local):
        ends = [0, int(curves["patients"].max())]
        style = {"color": data.colours[cohort], "dash": "dash"}
        drawn.add_scatter(
            x=ends, y=[local, local], mode="lines", line=style, name=plain(f"trained on {cohort}: {number(local)}")
        )
    drawn.update_layout(showlegend=True).update_xaxes(tickvals=sorted(set(curves["patients"].tolist())))
    tested = data.metrics(CLASSIFICATION, parent, cohort).at["auroc", "n_images"]
    line = (
        f"The mean and range of {curves['draws'].max()} random draws of training patients, on the same {tested:,} test "
        "photographs, whose own sampling error is not drawn. Retraining the whole network may gain more."
    )
    return Chart(f"labels_{parent}_on_{cohort}", f"How many labels: {pair_label(data, parent, cohort)}", line, drawn)


def remedy_charts(data: RunData, most: int) -> list[Chart | None]:
    """For the report."""
    charts = remedies_chart, labels_chart, updates_chart
    return [draw(data, *pair) for pair in remedy_pairs(data)[:most] for draw in charts]
