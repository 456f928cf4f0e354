"""The causes of one gap, ranked, each with photographs that show it."""

from functools import partial

import streamlit as st

from dashboard.figures.why import QUALITY_MEASURES, causes_chart, matched_chart, quality_chart
from dashboard.ui import widgets
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import markup
from dashboard.views.why import causes
from dashboard.views.why import examples as cause_examples
from dashboard.views.why.causes import Gap
from pipeline.core.arrays import Row
from pipeline.core.wording import metric_name


def show(view: View) -> None:
    data = view.data
    if not (gaps := causes.explained_gaps(data)):
        view.answer("This run has no gap to explain.", causes.why_none(data))
        return
    pairs = causes.explained_pairs(data)
    lacking = "no gap to explain: that takes a model without a remedy, on a cohort that it was not trained on"
    if not (pair := view.pick_pair(pairs, pairs[0], lacking, ["own"])):
        return
    owns = [gap.own_cohort for gap in gaps if (gap.model, gap.other_cohort) == pair]
    own = view.pick("Against its training cohort", "own", owns) if len(owns) > 1 else view.address.read("own", owns)
    gap = Gap(pair[0], own, pair[1])
    view.answer(*causes.why_finding(data, gap))
    left, right = st.columns([1, 1.4], gap="large")
    with left:
        view.chart(causes_chart(data, gap))
    right.html(cause_examples.evidence(data, gap, view.case_link))
    widgets.note(causes.LIMITS)
    if unnamed := causes.other_causes(data, gap):
        view.detail(
            "causes", "The causes that were not seen, or cannot be told", lambda: st.html(_others(view, gap, unnamed))
        )
    if len(data.table("quality")):
        view.detail("quality", "Image quality in the two cohorts", partial(_quality, view, gap), ["measure"])
    view.tables_detail(
        "figures",
        "The figures behind the causes",
        lambda: [causes.explanations(data, **gap._asdict()), causes.baselines(data), causes.measure_checks(data)],
    )


def _others(view: View, gap: Gap, rows: list[Row]) -> str:
    return "".join(cause_examples.with_examples(view.data, gap, row, view.case_link) for row in rows)


def _quality(view: View, gap: Gap) -> None:
    data = view.data
    left, right = st.columns([1, 1.4], gap="large")
    with left:
        measure = view.address.choose("Measure", "measure", QUALITY_MEASURES, shown=metric_name)
        view.chart(quality_chart(data, measure, list(gap[1:])))
        view.chart(matched_chart(data, gap))
        st.html(markup.caption(causes.unmatched(data, gap)))
    for cohort in gap[1:]:
        if cards := cause_examples.from_low_to_high(data, cohort, measure, view.case_link):
            title = f"{metric_name(measure)} in {cohort}, from low to high"
            right.html(markup.section(title) + markup.gallery(cards, 5))


if __name__ == "__main__":
    run_app()
