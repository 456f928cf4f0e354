"""Each gap taken apart."""

import pandas as pd
import streamlit as st

from dashboard.figures.why import QUALITY_MEASURES, effects_chart, quality_chart, quality_rows
from dashboard.ui import widgets
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup, why_views
from dashboard.views.cards import crop_cards
from pipeline.core.vocabulary import Verdict
from pipeline.core.wording import metric_name, number

EXAMPLES = 6


def show(view: View) -> None:
    data, address = view.data, view.address
    gaps = data.table("causes")[["model", "own_cohort", "other_cohort"]].drop_duplicates()
    if gaps.empty:
        st.html(markup.heading("Why"))
        widgets.note(
            "This run takes no gap apart. That needs a classifier that is tested both on a cohort that it trained on "
            "and on another."
        )
        return
    title, *pickers = st.columns([5, 1.2, 1.2, 1.2], vertical_alignment="bottom")
    asked = gaps[gaps["model"] == address.asked.get("model")]
    with pickers[0]:
        default = (asked if len(asked) else gaps)["other_cohort"].iloc[0]
        other = address.choose("Tested on", "cohort", data.cohorts, default, resets=["model", "own"])
    gaps = gaps[gaps["other_cohort"] == other]
    with pickers[1]:
        model = address.choose("Model", "model", data.all_models, next(iter(gaps["model"]), None), resets=["own"])
    gaps = gaps[gaps["model"] == model]
    if gaps.empty:
        title.html(markup.heading("Why"))
        widgets.note(
            f"No gap of {model} on {other} is taken apart. That is done for the largest gaps of models without a "
            "remedy, on cohorts that they did not train on."
        )
        return
    with pickers[2]:
        own = address.choose("Against", "own", gaps["own_cohort"].tolist())
    where = {"model": model, "own_cohort": own, "other_cohort": other}
    causes = data.table("causes", **where)
    title.html(markup.heading(*why_views.why_finding(causes)))
    left, right = st.columns([1.35, 1], gap="large")
    with left:
        st.html(_findings(causes))
    with right:
        if chart := effects_chart(data, model, own, other):
            view.chart(chart)
        _unmatched(data.table("explanations", cause="quality", **where))
        widgets.note(why_views.LIMITS)
    if data.table("quality").empty:
        widgets.note("Quality, shortcuts and cropping need the photographs: this run was made from scores alone.")
    else:
        _quality(view, own, other)
    view.table(why_views.baselines(data))
    view.table(why_views.measure_checks(data))
    view.table(why_views.explanations(data, **where))


def _findings(causes: pd.DataFrame) -> str:
    ordered = causes.sort_values("verdict", key=lambda column: column.map(list(Verdict).index), kind="stable")
    return markup.findings(
        (
            why_views.cause_name(row.cause),
            why_views.VERDICT_NAMES[row.verdict],
            row.finding,
            row.verdict.replace(" ", "-"),
        )
        for row in ordered.itertuples()
    )


def _unmatched(matched: pd.DataFrame) -> None:
    if len(failed := matched[matched["difference"].isna()]):
        names = ", ".join(measure.removeprefix("matched_").replace("_", " ") for measure in failed["measure"])
        st.html(markup.caption(f"Too few photographs of the two cohorts are alike to give the gap at matched {names}."))


def _quality(view: View, own: str, other: str) -> None:
    data = view.data
    left, right = st.columns([1, 1.35], gap="large")
    with left:
        measure = view.address.choose("Quality", "measure", QUALITY_MEASURES, shown=metric_name)
        if chart := quality_chart(data, measure, [own, other]):
            view.chart(chart)
    rows = quality_rows(data).dropna(subset=measure).sort_values(measure, kind="stable")
    with right:
        for cohort in (own, other):
            if len(ranked := rows[rows["cohort"] == cohort]):
                shown = ranked.iloc[sorted({int((place + 0.5) * len(ranked) / EXAMPLES) for place in range(EXAMPLES)})]
                st.html(markup.section(f"{cohort}, from low to high {metric_name(measure).lower()}"))
                st.html(markup.gallery(crop_cards(data, shown, shown[measure].map(number).tolist(), view.case_link), 5))


if __name__ == "__main__":
    run_app()
