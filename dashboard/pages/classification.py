"""ROC curves, the photographs behind each kind of error, calibration, subgroups and readers."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.figures.classification import reliability_chart, roc_chart
from dashboard.figures.forest import subgroup_chart, subgroup_rows
from dashboard.ui import widgets
from dashboard.ui.address import Gone
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import Changes, View
from dashboard.views import markup, sentences, table_views
from dashboard.views.cards import crop_cards, scored_cards
from pipeline.core.problems import some_of
from pipeline.core.vocabulary import CLASSIFICATION, Rule
from pipeline.core.wording import interval, metric_name, number, threshold_text
from pipeline.stats.calls import call_metrics
from pipeline.tables.cells import as_number

# Each cell of the confusion matrix: its words, its label and its call.
CELLS = {
    "true_positive": ("Glaucoma found", True, True),
    "false_negative": ("Glaucoma missed", True, False),
    "false_positive": ("Falsely flagged", False, True),
    "true_negative": ("Normal cleared", False, False),
}
ERRORS = "errors"
LARGEST_ON_A_SLIDER = 1e15  # A browser counts its steps in doubles.


def show(view: View) -> None:
    data = view.data
    if not data.tested_cohorts(CLASSIFICATION):
        st.html(markup.heading("Glaucoma classification"))
        unlabelled = "No photograph has a label, so no score can be judged."
        widgets.note(unlabelled if data.models(CLASSIFICATION) else sentences.missing(data, "classifiers"))
        return
    title, *pickers = st.columns([5.3, 1.3, 1.3], vertical_alignment="bottom")
    cohort, model = view.choose_cohort_and_model(CLASSIFICATION, pickers, resets=["threshold", "attribute", "level"])
    if model not in data.tested_models(CLASSIFICATION, cohort):
        widgets.note(f"{model} was not tested on {cohort}.")
        return
    tested = data.tested("predictions", model, cohort)
    area = data.metrics(CLASSIFICATION, model, cohort).loc["auroc"]
    detail = area["method"].capitalize() if pd.isna(area["ci_low"]) else f"95% interval {interval(area)}"
    title.html(
        markup.heading(
            f"The {model} classifier on {cohort}: AUROC {number(area['value'])}",
            f"{detail}; {sentences.size_of(tested)}.",
        )
    )
    view.linked_photograph(tested, lambda rows: scored_cards(data, rows, view.case_link))

    left, right = st.columns(2, gap="large")
    with right:
        threshold = _threshold(view, model, tested)
        tested = tested.assign(called=tested["score"] >= threshold)
        cell = _confusion(view, tested)
    with left:
        if chart := roc_chart(data, cohort, [model], threshold):
            view.chart(chart)
        else:
            widgets.note("There is no ROC curve: the test photographs all have one label.")
    _photographs(view, model, cohort, tested, cell, threshold)

    left, right = st.columns(2, gap="large")
    with left:
        if chart := reliability_chart(data, model, cohort):
            view.chart(chart)
        else:
            widgets.note("There is no calibration: this model’s scores are not probabilities.")
    with right:
        _subgroups(view, model, cohort)
    _readers(view, model, cohort, tested)
    view.table(table_views.metrics(data, CLASSIFICATION, model=model, test_cohort=cohort))
    view.table(table_views.threshold_metrics(data, model=model, test_cohort=cohort))
    view.table(table_views.comparisons(data, CLASSIFICATION, test_cohort=cohort))


def _threshold(view: View, model: str, tested: pd.DataFrame) -> float:
    frozen = view.data.thresholds(model)
    scores = [tested["score"].min(), tested["score"].max(), *frozen.values()]
    low, high = (
        (0.0, 1.0) if Rule.PROTOCOL in frozen else (float(math.floor(min(scores))), math.floor(max(scores)) + 1.0)
    )
    asked = view.address.asked.get("threshold", str(next(iter(frozen.values()), low / 2 + high / 2)))
    threshold = as_number(asked)
    if threshold is None or not low <= threshold <= high:
        raise Gone("threshold", asked)
    view.address.selected["threshold"] = str(threshold)
    rule = next((rule for rule, value in frozen.items() if value == threshold), None)
    line = {
        "makers": "Its makers’ threshold.",
        "protocol": "The protocol’s threshold.",
        "validation": "Chosen on validation photographs, then frozen.",
        None: "For exploring only: a threshold picked on test photographs flatters the model.",
    }[rule]
    st.html(markup.section(f"At a threshold of {threshold_text(threshold)}", line))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.session_state["threshold"] = threshold
        if max(-low, high) <= LARGEST_ON_A_SLIDER:
            st.slider(
                "Threshold",
                low,
                high,
                step=(high - low) / 100,
                key="threshold",
                label_visibility="collapsed",
                on_change=lambda: view.address.change({"threshold": str(round(st.session_state["threshold"], 10))}),
            )
        for rule, value in frozen.items():
            st.button(rule.capitalize(), on_click=partial(view.address.change, {"threshold": str(value)}))
    return threshold


def _confusion(view: View, tested: pd.DataFrame) -> str:
    chosen = view.address.read("cell", [ERRORS, "all", *CELLS])
    with st.container(key="confusion"):
        for is_case in (True, False):
            cells = {cell: about for cell, about in CELLS.items() if about[1] == is_case}
            for column, (cell, (words, _, called)) in zip(st.columns(2), cells.items(), strict=True):
                count = ((tested["glaucoma"] == is_case) & (tested["called"] == called)).sum()
                column.button(
                    f"**{count:,}** {words.lower()}",
                    key=cell,
                    width="stretch",
                    type="primary" if cell == chosen else "secondary",
                    on_click=partial(
                        view.address.change,
                        {"cell": ERRORS if cell == chosen else cell, "attribute": None, "level": None},
                    ),
                )
    estimates = call_metrics(*(tested[column].to_numpy() for column in ("glaucoma", "called", "patient_code")))
    rows = [{"metric": name} | estimates[name].row() for name in ("sensitivity", "specificity", "accuracy")]
    st.html(markup.metric_tiles(pd.DataFrame(rows)))
    st.html(markup.caption("With 95% intervals by patient. Click a count to see its photographs below."))
    return chosen


def _photographs(view: View, model: str, cohort: str, tested: pd.DataFrame, cell: str, threshold: float) -> None:
    if cell in CELLS:
        title, is_case, called = CELLS[cell]
        rows = tested[(tested["glaucoma"] == is_case) & (tested["called"] == called)]
    else:
        title, rows = ("Errors", tested[tested["glaucoma"] != tested["called"]]) if cell == ERRORS else ("All", tested)
    if "attribute" in view.address.asked:
        known = subgroup_rows(view.data, CLASSIFICATION, model, cohort, "auroc")
        attribute = view.address.read("attribute", known["attribute"].tolist() or [""])
        level = view.address.read("level", known.loc[known["attribute"] == attribute, "level"].tolist())
        rows = rows[rows["image_id"].map(view.data.levels(attribute)) == level]
        title += f" with {attribute} {level}"
    st.html(markup.section(title, "The most confidently wrong first."))
    wrongness = (rows["score"] - threshold).where(~rows["glaucoma"], threshold - rows["score"])
    view.gallery(
        rows.iloc[(-wrongness).argsort(kind="stable")], lambda page: scored_cards(view.data, page, view.case_link)
    )


def _subgroups(view: View, model: str, cohort: str) -> None:
    data = view.data
    chart_place = st.container()
    options = data.metrics(CLASSIFICATION, model, cohort).index.tolist()
    metric = view.address.choose(
        "Metric of the subgroups. Click a point to see its photographs above.", "metric", options, shown=metric_name
    )
    rows = subgroup_rows(data, CLASSIFICATION, model, cohort, metric)

    def pick(selection: Mapping[str, Any]) -> Changes:
        row = rows.iloc[selection["points"][0]["customdata"][0]]
        return {"cell": "all", "attribute": row["attribute"], "level": row["level"]}

    with chart_place:
        view.chart(subgroup_chart(data, CLASSIFICATION, model, cohort, metric), pick)


def _readers(view: View, model: str, cohort: str, tested: pd.DataFrame) -> None:
    data = view.data
    readers = table_views.readers(data, test_cohort=cohort)
    if readers.rows.empty:
        graded = some_of(data.table("reader_metrics")["test_cohort"].unique())
        widgets.note(
            f"No reader graded the test photographs of {cohort}." + (f" Readers graded {graded}." if graded else "")
        )
        return
    view.table(readers)
    where = {"model": model, "test_cohort": cohort, "reference": table_views.fair_reference(data, cohort)}
    rows = tested.join(data.votes(), on="image_id", how="inner")
    lead = (2 * rows["for_glaucoma"] - rows["calls"]) / rows["calls"].clip(lower=1)
    against = lead.where(~rows["called"], -lead)
    rows = rows[against > 0].iloc[(-against[against > 0]).argsort(kind="stable")]
    st.html(
        markup.section(
            "Where the model and the readers disagree",
            "At the threshold above, against the readers’ majority; the most united first.",
        )
    )

    def cards(page: pd.DataFrame) -> list[markup.Card]:
        titles = [
            f"{row.for_glaucoma:.0f} of {row.calls} say glaucoma; scored {number(row.score)}; labelled {row.label}"
            for row in page.itertuples()
        ]
        return crop_cards(data, page, titles, view.case_link)

    view.gallery(rows, cards, per_page=6, name="disagreements")
    view.table(table_views.model_against_readers(data, **where))
    view.table(table_views.model_at_readers(data, **where))
    view.table(table_views.agreement(data, test_cohort=cohort))


if __name__ == "__main__":
    run_app()
