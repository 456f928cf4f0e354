"""The causes of one gap, ranked, each with photographs that show it."""

from functools import partial

import streamlit as st

from dashboard.figures.style import Chart
from dashboard.figures.why import (
    QUALITY_MEASURES,
    causes_chart,
    cup_sensitivity_chart,
    matched_chart,
    quality_chart,
    ratio_chart,
    split_chart,
)
from dashboard.ui import widgets
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup
from dashboard.views.names import model_label
from dashboard.views.why import causes, cup_sizes
from dashboard.views.why import examples as cause_examples
from dashboard.views.why.causes import Gap
from pipeline.core.arrays import Row
from pipeline.core.wording import metric_name


def show(view: View) -> None:
    data = view.data
    if not (gaps := causes.explained_gaps(data)):
        view.answer("This run has no gap to explain.", causes.why_none(data))
        _cup_sizes_alone(view)
        return
    pairs = causes.explained_pairs(data)
    lacking = "no gap to explain: that takes a model without a remedy, on a cohort that it was not trained on"
    if not (pair := view.pick_pair(pairs, pairs[0], lacking, ["own", "measure"])):
        return
    owns = [gap.own_cohort for gap in gaps if (gap.model, gap.other_cohort) == pair]
    own = view.pick("Against its training cohort", "own", owns) if len(owns) > 1 else view.address.read("own", owns)
    gap = Gap(pair[0], own, pair[1])
    view.answer(*causes.why_finding(data, gap))
    left, right = st.columns([1, 1.4], gap="large")
    with left:
        view.chart(causes_chart(data, gap))
        view.chart(split_chart(data, gap))
    right.html(cause_examples.evidence(data, gap, view.case_link))
    _cup_sizes(view, gap.model, list(gap[1:]), ratio_chart(data, gap))
    widgets.note(causes.limits(data))
    if unnamed := causes.other_causes(data, gap):
        view.detail(
            "causes", "The causes that were not seen, or cannot be told", lambda: st.html(_others(view, gap, unnamed))
        )
    if len(data.table("quality")):
        view.detail("quality", "Image quality in the two cohorts", partial(_quality, view, gap), ["measure"])
    view.tables_detail(
        "figures",
        "The figures behind the causes",
        lambda: [
            causes.explanations(data, **gap._asdict()),
            cup_sizes.cup_sensitivity(data),
            causes.baselines(data),
            causes.measure_checks(data),
        ],
    )


def _cup_sizes(view: View, model: str, cohorts: list[str], ratios: Chart | None = None) -> None:
    if findings := [finding for cohort in cohorts if (finding := cup_sizes.cup_size_finding(view.data, model, cohort))]:
        st.html(markup.section("Which cups does it miss?") + "".join(map(markup.paragraph, findings)))
    view.charts(cup_sensitivity_chart(view.data, model, cohorts), ratios)


def _cup_sizes_alone(view: View) -> None:
    """They need no second cohort."""
    pairs = view.data.pairs("cup_sensitivity")
    if models := list(dict.fromkeys(model for model, _ in pairs)):
        model = view.pick("Model", "model", models, shown=partial(model_label, view.data))
        _cup_sizes(view, model, [cohort for tested, cohort in pairs if tested == model])
        view.tables_detail("figures", "The figures as a table", lambda: [cup_sizes.cup_sensitivity(view.data)])


def _others(view: View, gap: Gap, rows: list[Row]) -> str:
    return "".join(cause_examples.with_examples(view.data, gap, row, view.case_link) for row in rows)


def _quality(view: View, gap: Gap) -> None:
    data = view.data
    left, right = st.columns([1, 1.4], gap="large")
    with left:
        measured = cause_examples.quality_rows(data).loc[lambda rows: rows["cohort"].isin(gap[1:])]
        options = [name for name in QUALITY_MEASURES if measured[name].count()] or QUALITY_MEASURES
        measure = view.address.choose("Measure", "measure", options, shown=metric_name)
        view.chart(quality_chart(data, measure, list(gap[1:])))
        view.chart(matched_chart(data, gap))
        st.html(markup.caption(causes.unmatched(data, gap)))
    for cohort in gap[1:]:
        if cards := cause_examples.from_low_to_high(data, cohort, measure, view.case_link):
            title = f"{metric_name(measure)} in {cohort}, from low to high"
            right.html(markup.section(title) + markup.gallery(cards, 5))


if __name__ == "__main__":
    run_app()
