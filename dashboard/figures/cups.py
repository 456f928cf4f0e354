"""The measured cup-to-disc ratio against experts', as a Bland–Altman plot."""

import pandas as pd

from dashboard.figures.style import Chart, figure, plain, thinned, translucent
from dashboard.views import cups
from dashboard.views.colours import GREY
from dashboard.views.run_data import RunData
from pipeline.core.cup_terms import EXPERTS
from pipeline.core.wording import number

LEAST_REACH = 0.2  # of the axis of differences, either way from 0
BARS_AT = 1.02
WITHHELD = "This export lacks the points. To add them, name each column of experts’ ratios with --attribute."
_LINES = {
    "upper_limit": ("upper limit", "dash"),
    "mean_error": ("bias", "solid"),
    "lower_limit": ("lower limit", "dash"),
}


def bland_altman_chart(data: RunData, cohort: str, reference: str) -> Chart | None:
    """Each point's `customdata` is its photograph's id."""
    if not (statistics := cups.agreement_statistics(data, cohort, reference)):
        return None
    pairs, only_some = thinned(cups.ratio_pairs(data, cohort, reference))
    differences = pairs["ratio"] - pairs["expert_ratio"]
    drawn = figure(380, "Mean of the two ratios", "Measured minus expert")
    drawn.add_scatter(
        x=((pairs["ratio"] + pairs["expert_ratio"]) / 2).tolist(),
        y=differences.tolist(),
        mode="markers",
        marker={"color": translucent(data.colours[cohort], 0.65), "size": 7},
        customdata=pairs[["image_id"]].to_numpy().tolist(),
        hovertext=[
            f"{plain(pair.path)}<br>measured {number(pair.ratio, 2)}, expert {number(pair.expert_ratio, 2)}"
            for pair in pairs.itertuples()
        ],
        hoverinfo="text",
        showlegend=False,
    )
    heights = [LEAST_REACH, *differences.abs()]
    for statistic, (name, dash) in _LINES.items():
        if pd.isna((row := statistics[statistic])["value"]):
            continue
        if pd.notna(row["ci_low"]):
            bar = {"x0": BARS_AT, "x1": BARS_AT, "y0": row["ci_low"], "y1": row["ci_high"]}
            drawn.add_shape(type="line", line={"color": GREY, "width": 4}, opacity=0.6, **bar)
            heights += [abs(row["ci_low"]), abs(row["ci_high"])]
        drawn.add_hline(row["value"], line={"color": GREY, "dash": dash, "width": 1.6})
        label = f"{name} {number(row['value'], 2)}"
        drawn.add_annotation(x=0, y=row["value"], text=label, showarrow=False, xanchor="left", yanchor="bottom")
        heights.append(abs(row["value"]))
    reach = 1.15 * max(heights)
    drawn.update_xaxes(range=[0, 1.04]).update_yaxes(range=[-reach, reach])
    points = f"Each point is a photograph.{only_some}"
    if len(cups.ratio_pairs(data, cohort, reference)) < statistics["mean_error"]["n_images"]:
        points = WITHHELD
    line = f"{cups.agreement_finding(data, cohort, reference)} Bars show 95% intervals. {points}"
    title = f"Bland–Altman plot: the measured cup-to-disc ratio against {EXPERTS[reference]}, on {cohort}"
    return Chart(f"bland_altman_{cohort}_{reference}", title, line, drawn)
