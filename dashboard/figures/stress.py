"""How many of a model's calls each change to its photographs alters."""

from dashboard.figures.forest import forest
from dashboard.figures.style import Chart
from dashboard.views.names import pair_label
from dashboard.views.run_data import RunData
from dashboard.views.weighting import weighting_of
from pipeline.core.vocabulary import STRESS


def stress_chart(data: RunData, model: str, cohort: str) -> Chart | None:
    rows = data.table("stress", model=model, test_cohort=cohort, metric="calls_changed").dropna(subset="value")
    rows = rows[rows["change"].isin(STRESS)]
    if rows.empty:
        return None
    names = [f"{STRESS[row.change]} (n = {row.n_images:,})" for row in rows.itertuples()]
    drawn = forest(rows, "value", names, [data.colours[model]] * len(rows), "Calls that change")
    drawn.update_xaxes(tickformat=".0%", rangemode="tozero")
    line = f"At the threshold of {data.threshold_in_use(model)}, with 95% intervals by patient."
    line += weighting_of(data, rows)
    return Chart(f"stress_{model}_on_{cohort}", f"Stress test: {pair_label(data, model, cohort)}", line, drawn)
