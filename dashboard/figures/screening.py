"""A thousand who are screened, sensitivity against referrals, the decision curve, and subgroups' differences."""

import numpy as np
import pandas as pd

from dashboard.figures.forest import MOST_ROWS, forest, reference_line
from dashboard.figures.style import MOST_POINTS, SYMBOLS, Chart, error_bars, figure, plain, translucent
from dashboard.views.colours import COLOURS, GREY
from dashboard.views.names import pair_label
from dashboard.views.people import whole_numbers
from dashboard.views.screening.targets import choices, trade_off_curve
from dashboard.views.screening_data import ScreeningData, Selection
from dashboard.views.sentences import withheld_levels
from dashboard.views.weighting import is_weighted, weighting
from pipeline.analysis.screening.accuracy import AS_RISK, AT_THRESHOLD, REFER_ALL, REFER_NONE
from pipeline.core.problems import counted
from pipeline.core.screening_terms import SCREENED, Outcome, percent, stated_percent
from pipeline.core.wording import threshold_text

_WITH_INTERVAL = ["value", "ci_low", "ci_high"]
ACROSS = 40  # More would overlap on a phone.
# Shape as well as colour tells the four apart, for print in grey.
_MARKS = {
    Outcome.FALSE_NEGATIVE: ("with glaucoma, missed", COLOURS[1], "x"),
    Outcome.TRUE_POSITIVE: ("with glaucoma, referred", COLOURS[0], "circle"),
    Outcome.FALSE_POSITIVE: ("without, referred", COLOURS[4], "diamond"),
    Outcome.TRUE_NEGATIVE: ("without, not referred", translucent(GREY, 0.55), "circle-open"),
}


def thousand_chart(screening: ScreeningData, chosen: Selection) -> Chart | None:
    outcomes = screening.selected("screening_outcomes", chosen)
    rates = screening.selected("screening", chosen).set_index("metric").loc[["sensitivity", "specificity"]]
    if rates["ci_low"].isna().any():  # A thousand marks would lend a handful of patients a certainty that they lack.
        return None
    drawn, start, shares = figure(350), 0, outcomes.set_index("outcome")["value"]
    for outcome, count in whole_numbers(shares.to_dict()).items():
        (words, colour, symbol), places = _MARKS[outcome], np.arange(start, start + count)
        drawn.add_scatter(
            x=(places % ACROSS).astype(float).tolist() or [np.nan],  # An empty trace would drop out of the legend.
            y=(places // ACROSS).astype(float).tolist() or [np.nan],
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 7},
            name=f"{count:,} {words}" if count or not shares[outcome] else f"under 1 {words}",
            hoverinfo="skip",
        )
        start += count
    drawn.update_xaxes(visible=False, range=[-1, ACROSS], fixedrange=True)
    drawn.update_yaxes(visible=False, range=[SCREENED // ACROSS, -1], fixedrange=True)
    drawn.update_layout(legend={"itemclick": False, "itemdoubleclick": False})
    line = f"Each mark is one {chosen.unit}, rounded to whole ones. {_setting(screening, chosen, outcomes)}"
    title = f"{SCREENED:,} {chosen.unit}s: {pair_label(screening.data, chosen.model, chosen.cohort)}"
    return Chart(f"thousand_{chosen.model}_on_{chosen.cohort}", title, line, drawn)


def trade_off_chart(screening: ScreeningData, chosen: Selection) -> Chart | None:
    chosen = Selection(chosen.model, chosen.cohort, chosen.prevalence)  # always by patient, with ungradables referred
    curve = trade_off_curve(screening, chosen)
    rates = screening.selected("screening", chosen).set_index("metric")
    if curve is None:
        return None
    curve = curve.iloc[np.unique(np.linspace(0, len(curve) - 1, MOST_POINTS).round().astype(int))]
    drawn = figure(400, f"Referred of {SCREENED:,} patients", "Sensitivity")
    drawn.add_scatter(
        x=(SCREENED * curve["referred"]).tolist(),
        y=curve["sensitivity"].tolist(),
        text=[f"from {threshold_text(value)}" if value < np.inf else "ungradables alone" for value in curve.threshold],
        mode="lines",
        line={"color": GREY, "width": 2},
        name="these patients, at each threshold",
        hovertemplate="%{text}: %{y:.1%} caught, %{x:.0f} referred<extra></extra>",
    )
    points = {"threshold in use": (rates.loc["sensitivity"], rates.loc["referred"])}
    for choice in (choice for choice in choices(screening, chosen) if choice.was_chosen):
        name = f"new patients, from {choice.threshold}"
        points[name] = pd.Series(choice.metrics["sensitivity"]), pd.Series(choice.metrics["referred"])
    furthest = 0.0
    for (name, estimates), colour, symbol in zip(points.items(), COLOURS, SYMBOLS, strict=False):
        sensitivity, referred = (pd.DataFrame([row[_WITH_INTERVAL]]).astype(float) for row in estimates)
        if sensitivity.notna().all(axis=None) and referred.notna().all(axis=None):
            furthest = max(furthest, referred["ci_high"].item())
            drawn.add_scatter(
                x=(SCREENED * referred["value"]).tolist(),
                y=sensitivity["value"].tolist(),
                error_x=error_bars(SCREENED * referred),
                error_y=error_bars(sensitivity),
                mode="markers",
                marker={"color": colour, "symbol": symbol, "size": 11},
                name=plain(name),
                hovertemplate="%{y:.1%} caught, %{x:.0f} referred",
            )
    # Beyond a sensitivity of 95%, the line is nearly flat.
    furthest = max(furthest, curve.loc[curve["sensitivity"] >= 0.95, "referred"].min())
    drawn.update_xaxes(range=[0, SCREENED * min(1.15 * furthest, 1)])
    drawn.update_yaxes(tickformat=".0%", range=[0, 1.02])
    line = "A lower threshold catches more and refers more. A point picked from the line would look better here than "
    line += "on new patients"
    line += "; the points for new patients are cross-validated." if len(points) > 1 else "."
    line += f" Bars are 95% intervals. {_setting(screening, chosen, rates)}"
    title = f"Sensitivity against referrals: {pair_label(screening.data, chosen.model, chosen.cohort)}"
    return Chart(f"trade_off_{chosen.model}_on_{chosen.cohort}", title, line, drawn)


def decision_chart(screening: ScreeningData, chosen: Selection) -> Chart | None:
    rows = screening.decision_curve(chosen)
    modelled = rows[rows["strategy"].isin([AT_THRESHOLD, AS_RISK])]
    if not modelled["ci_low"].count():
        return None
    drawn = figure(380, "Threshold probability", "Net benefit of 1,000 screened")
    lines = {
        AT_THRESHOLD: {"color": COLOURS[0], "width": 3},
        AS_RISK: {"color": COLOURS[2], "width": 1.8},
        REFER_ALL: {"color": COLOURS[1], "width": 1.8, "dash": "dash"},
        REFER_NONE: {"color": GREY, "width": 1.8, "dash": "dot"},
    }
    for strategy, curve in rows.groupby("strategy", sort=False):
        x, (value, low, high) = (
            curve["threshold_probability"],
            (SCREENED * curve[c] for c in ("value", "ci_low", "ci_high")),
        )
        if low.notna().all():
            fill = translucent(str(lines[strategy]["color"]), 0.2 if strategy == AT_THRESHOLD else 0.1)
            band = {"fill": "toself", "fillcolor": fill, "mode": "none", "hoverinfo": "skip", "showlegend": False}
            drawn.add_scatter(x=[*x, *x[::-1]], y=[*low, *high[::-1]], **band)
        hover = "%{y:.1f} at %{x:.0%}"
        drawn.add_scatter(
            x=x.tolist(), y=value.tolist(), mode="lines", line=lines[strategy], name=strategy, hovertemplate=hover
        )
    top = SCREENED * max(rows["prevalence"].iloc[0], modelled["ci_high"].fillna(0).max())
    # At a low prevalence, every line has left the picture long before the last threshold probability.
    visible = modelled.loc[SCREENED * modelled["value"] > -0.3 * top, "threshold_probability"]
    last = min(max(1.3 * max(visible, default=0), 0.1), rows["threshold_probability"].max())
    drawn.update_xaxes(tickformat=".0%", range=[0, last])
    drawn.update_yaxes(range=[-0.3 * top, 1.05 * top])
    line = (
        "A threshold probability of 10% says that finding one case is worth nine needless referrals. At yours, the "
        f"highest line is the best policy. Shading is a pointwise 95% band. {_setting(screening, chosen, rows)}"
    )
    if (rows["strategy"] == AS_RISK).any():
        line += " The score taken as the risk refers from that probability up, and is not recalibrated."
    title = f"Decision curve: {pair_label(screening.data, chosen.model, chosen.cohort)}"
    return Chart(f"decision_{chosen.model}_on_{chosen.cohort}", title, line, drawn)


def fairness_chart(screening: ScreeningData, chosen: Selection) -> Chart | None:
    tested = screening.selected("fairness", chosen).dropna(subset="ci_low")
    if tested.empty:
        return None
    rows = tested.nsmallest(MOST_ROWS, "p_value").sort_index()
    labels = [f"{row.metric}, {row.attribute}: {row.level}" for row in rows.itertuples()]
    colours = [COLOURS[0 if metric == "sensitivity" else 2] for metric in rows["metric"]]
    drawn = forest(rows, "difference", labels, colours, "Subgroup − largest")
    reference_line(drawn, 0)
    drawn.update_xaxes(tickformat=".0%")
    line = f"By {chosen.unit}, with 95% intervals that are not adjusted for their number. Left of 0 is worse."
    largest = rows.drop_duplicates("attribute")
    line += f" The largest are {'; '.join(largest['attribute'] + ': ' + largest['reference_level'])}."
    line += f" The clearest {len(rows)} of {len(tested):,} are drawn." if len(rows) < len(tested) else ""
    line += weighting(screening.data, chosen.cohort)
    title = f"Subgroup differences: {pair_label(screening.data, chosen.model, chosen.cohort)}"
    return Chart(f"fairness_{chosen.model}_on_{chosen.cohort}", title, line + withheld_levels(screening.data), drawn)


def _setting(screening: ScreeningData, chosen: Selection, rows: pd.DataFrame) -> str:
    whose = "the cohort’s" if is_weighted(screening.data, chosen.cohort) else "the sample’s"
    prevalence = (
        f"{whose} prevalence of {percent(rows['prevalence'].iloc[0])}"
        if chosen.prevalence is None
        else f"a prevalence of {stated_percent(chosen.prevalence)}"
    )
    screened = screening.screened[chosen.model, chosen.cohort]
    handled = f", with ungradables {chosen.handling}" if screened.ungradable_in(chosen.handling).any() else ""
    patients = screened.referrals(chosen.unit, chosen.handling).prevalence.patients
    line = f"By {chosen.unit}, at {prevalence}{handled}; from {counted(patients, 'test patient')}."
    return line + weighting(screening.data, chosen.cohort)
