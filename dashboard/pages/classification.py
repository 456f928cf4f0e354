"""A classifier's ROC curve and its errors, and on request readers, calibration and subgroups."""

import math
from functools import partial

import pandas as pd
import streamlit as st

from dashboard.figures.classification import reliability_chart, roc_chart
from dashboard.figures.cups import bland_altman_chart
from dashboard.ui import subgroups, widgets
from dashboard.ui.address import Gone
from dashboard.ui.points import opening_cases
from dashboard.ui.restart import run_app
from dashboard.ui.widgets import View
from dashboard.views import cups, folds, markup, sentences
from dashboard.views.cards import scored_cards
from dashboard.views.classification import calls, metric_tables, readers
from dashboard.views.classification.calls import ALL, CELLS, ERRORS
from dashboard.views.tables import selection_name
from pipeline.core.cup_terms import EXPERTS, NO_THRESHOLD
from pipeline.core.vocabulary import CLASSIFICATION, Rule
from pipeline.core.wording import metric_name
from pipeline.tables.cells import as_number

LARGEST_ON_A_SLIDER = 1e15  # A browser counts its steps in doubles.


def show(view: View) -> None:
    data = view.data
    if not (pairs := data.pairs("metrics", task=CLASSIFICATION)):
        view.answer(*sentences.nothing_classified(data))
        _cup_detail(view)
        return
    default = sentences.default_pair(data, CLASSIFICATION)
    if not (pair := view.pick_pair(pairs, default, "no test result", ["threshold", *subgroups.PARAMETERS])):
        return
    model, cohort = pair
    where = {"model": model, "test_cohort": cohort}
    if (
        data.run.description.tests_cup_ratio
        and not data.threshold_in_use(model)
        and "threshold" not in view.address.asked
    ):
        _ratio_without_threshold(view, model, cohort)
        return
    threshold = _threshold(view, model, data.tested("predictions", model, cohort))
    called = calls.calls(data, model, cohort, threshold)
    view.answer(*calls.calls_finding(data, model, cohort, threshold))
    if (ungraded := readers.ungraded(data, cohort)) is None:
        link = view.address.link("physicians", model=model, cohort=cohort)
        view.opening.html(markup.lead(readers.reader_finding(data, model, cohort)[0], link, "See the physicians"))
    if against_cup := cups.comparison_finding(data, model, cohort):
        view.opening.html(markup.note(against_cup))
    view.linked_photograph(called, lambda rows: scored_cards(data, rows, view.case_link))

    left, right = st.columns([1, 1.35], gap="large")
    with left:
        if chart := roc_chart(data, cohort, [model], threshold):
            view.chart(chart)
        else:
            widgets.note(f"There is no ROC curve: {_why_not(view, model, cohort, 'auroc')}.")
        st.html(
            markup.metric_tiles(calls.rates(data, model, cohort, called))
            + markup.caption(calls.rates_line(data, model, cohort, threshold))
        )
    with right:
        _photographs(view, where, called, _confusion(view, cohort, called), threshold)

    readers_detail = partial(widgets.note, ungraded) if ungraded else partial(_readers, view, where, called)
    view.detail("readers", "Where the model and the physicians disagree", readers_detail, ["disagreements_page"])
    _cup_detail(view, cohort)
    _subgroups_detail(view, model, cohort, called)
    view.detail("calibration", "Calibration", partial(_calibration, view, model, cohort))
    view.tables_detail(
        "metrics",
        "Every metric, and model against model",
        lambda: [
            metric_tables.metrics(data, CLASSIFICATION, **where),
            folds.whole_cohort_metrics(data, **where),
            metric_tables.threshold_metrics(data, **where),
            metric_tables.comparisons(data, CLASSIFICATION, test_cohort=cohort),
        ],
    )


def _ratio_without_threshold(view: View, model: str, cohort: str) -> None:
    """No calls are shown, since any threshold that the page chose could be taken for a result."""
    data = view.data
    view.answer(*sentences.result(data, CLASSIFICATION, model, cohort))
    view.opening.html(markup.note(NO_THRESHOLD))
    median = round(data.tested("predictions", model, cohort)["score"].median(), 2)
    view.pickers.button("Explore a threshold", on_click=partial(view.address.change, {"threshold": str(median)}))
    left, right = st.columns([1, 1.35], gap="large")
    with left:
        view.chart(roc_chart(data, cohort, [model]))
    with right:
        order = "Glaucoma with the smallest cups, and normal eyes with the largest, come first."
        st.html(markup.section("Where the ratio and the label disagree most", order))
        rows = calls.calls(data, model, cohort, median).drop(columns="called")
        name = selection_name("ratios", test_cohort=cohort)
        view.gallery(name, rows, lambda page: scored_cards(data, page, view.case_link))
    _cup_detail(view, cohort)
    _subgroups_detail(view, model, cohort, rows)


def _cup_detail(view: View, cohort: str | None = None) -> None:
    """Experts' ratios need no label, so those of any cohort can be chosen. `cohort` is the one to start with."""
    data, compared = view.data, cups.compared_with_experts(view.data)

    def draw() -> None:
        if compared:
            by_key = {f"{name}:{reference}": (name, reference) for name, reference in compared}
            names = {key: f"{name}, against {EXPERTS[reference]}" for key, (name, reference) in by_key.items()}
            first = next((key for key, (name, _) in by_key.items() if name == cohort), None)
            chosen = view.address.choose("Experts’ ratios", "experts", list(by_key), first, names.__getitem__)
            with opening_cases():
                view.chart(bland_altman_chart(data, *by_key[chosen]))
        elif note := cohort and cups.learnt_from_note(data, cohort):
            widgets.note(note)
        view.tables(
            cups.agreement(data), cups.comparisons(data, test_cohort=cohort) if cohort else cups.comparisons(data)
        )

    if compared or len(data.table("baseline_comparisons")):
        view.detail("cup", "The measured cup, against models and experts", draw, ["experts"])


def _threshold(view: View, model: str, tested: pd.DataFrame) -> float:
    fixed = view.data.thresholds(model)
    scores = [tested["score"].min(), tested["score"].max(), *fixed.values()]
    low, high = (
        (0.0, 1.0) if Rule.PROTOCOL in fixed else (float(math.floor(min(scores))), math.floor(max(scores)) + 1.0)
    )
    in_use = view.data.threshold_in_use(model)
    asked = view.address.asked.get("threshold", str(in_use.value if in_use else low / 2 + high / 2))
    threshold = as_number(asked)
    if threshold is None or not low <= threshold <= high:
        raise Gone("threshold", asked)
    view.address.selected["threshold"] = str(threshold)
    with view.pickers:
        st.session_state["threshold"] = threshold
        if max(-low, high) <= LARGEST_ON_A_SLIDER:
            st.slider(
                "Threshold",
                low,
                high,
                step=(high - low) / 100,
                key="threshold",
                on_change=lambda: view.address.change({"threshold": str(round(st.session_state["threshold"], 10))}),
            )
        for rule, value in fixed.items():
            label = calls.RULE_BUTTONS[rule] + (" (in use)" if in_use and rule == in_use.rule else "")
            st.button(label, on_click=partial(view.address.change, {"threshold": str(value)}))
    return threshold


def _confusion(view: View, cohort: str, called: pd.DataFrame) -> str:
    chosen = view.address.read("cell", list(CELLS))
    with st.container(key="confusion", horizontal=True):
        for cell in (cell for cell in CELLS if cell not in (ERRORS, ALL)):
            changes = {"cell": ERRORS if cell == chosen else cell}
            st.button(
                calls.cell_label(view.data, cohort, called, cell),
                key=cell,
                width="stretch",
                type="primary" if cell == chosen else "secondary",
                on_click=partial(view.address.change, changes),
            )
    return chosen


def _photographs(view: View, where: dict[str, str], called: pd.DataFrame, cell: str, threshold: float) -> None:
    data, rows, title = view.data, calls.in_cell(called, cell), CELLS[cell].title
    name = selection_name(title.lower(), **where, threshold=f"at_{threshold:.4g}")
    st.html(markup.section(title, f"{CELLS[cell].order} Click a count above for its photographs."))
    view.gallery(name, rows, lambda page: scored_cards(data, page, view.case_link))


def _why_not(view: View, model: str, cohort: str, metric: str) -> str:
    return str(view.data.metrics(CLASSIFICATION, model, cohort).at[metric, "method"]).removeprefix("not estimable: ")


def _calibration(view: View, model: str, cohort: str) -> None:
    if chart := reliability_chart(view.data, model, cohort):
        view.charts(chart)
    else:
        widgets.note(f"There is no calibration: {_why_not(view, model, cohort, 'brier')}.")


def _subgroups_detail(view: View, model: str, cohort: str, called: pd.DataFrame) -> None:
    def draw() -> None:
        options = view.data.metrics(CLASSIFICATION, model, cohort).index.tolist()
        metric = view.address.choose("Metric", "metric", options, shown=metric_name)
        cards = partial(scored_cards, view.data, link=view.case_link)
        subgroups.show_subgroups(view, CLASSIFICATION, (model, cohort), metric, called, cards)

    view.detail("subgroups", "Subgroups", draw, ["metric", *subgroups.PARAMETERS])


def _readers(view: View, where: dict[str, str], called: pd.DataFrame) -> None:
    data = view.data
    st.html(markup.caption(readers.DISAGREEMENTS_LINE))
    view.gallery(
        selection_name("disagreements", **where),
        readers.disagreements(data, called),
        lambda page: readers.disagreement_cards(data, page, view.case_link),
        per_page=6,
        turned_by="disagreements_page",
    )


if __name__ == "__main__":
    run_app()
