"""The figures by name, for `Run.figure`. Each one's parameters are what can be selected."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from inspect import signature

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.classification import reliability_chart, roc_chart
from dashboard.figures.cups import bland_altman_chart
from dashboard.figures.flow import flow_chart
from dashboard.figures.forest import attention_chart, gap_chart, subgroup_chart
from dashboard.figures.remedies import labels_chart, remedies_chart
from dashboard.figures.screening import decision_chart, fairness_chart, thousand_chart, trade_off_chart
from dashboard.figures.segmentation import iou_chart
from dashboard.figures.shift import distance_chart, tsne_chart
from dashboard.figures.sites import leave_one_out_chart, roc_space_chart, sites_chart
from dashboard.figures.stress import stress_chart
from dashboard.figures.style import Chart, plain
from dashboard.figures.training import training_chart
from dashboard.figures.why import QUALITY_MEASURES, causes_chart, quality_chart
from dashboard.views.run_data import RunData
from dashboard.views.screening_data import ScreeningData, Selection, screening_of
from dashboard.views.sentences import default_pair, main_task, marks
from dashboard.views.shift.colouring import coloured
from dashboard.views.sites.tables import pooled_models
from dashboard.views.why.causes import Gap
from pipeline.core.problems import InputError, Problem, one_of, some_of
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, TASKS
from pipeline.core.wording import HEADLINE_METRIC

TITLE_HEIGHT = 70
_TASK_OF = {"iou": SEGMENTATION}


def _roc(data: RunData, cohort: str, model: str) -> Chart | None:
    return roc_chart(data, cohort, [model])


def _attention(data: RunData, cohort: str) -> Chart | None:
    measured = data.table("attention", test_cohort=cohort)["value"].count()
    return attention_chart(data, cohort, "mass_in_disc") if measured else None


def _causes(data: RunData, model: str, cohort: str) -> Chart | None:
    own = data.table("causes", model=model, other_cohort=cohort)["own_cohort"]
    return causes_chart(data, Gap(model, own.iloc[0], cohort)) if len(own) else None


def _distances(data: RunData, space: str) -> Chart | None:
    chart = distance_chart(data, space, "wasserstein_features")
    return chart and replace(chart, title=f"{chart.title}: {space}")


def _tsne(data: RunData, space: str) -> Chart | None:
    return tsne_chart(*coloured(data, space, "source"), "tsne", f"t-SNE: {space}") if len(data.points(space)) else None


def _of_screening(draw: Callable[[ScreeningData, Selection], Chart | None]) -> Callable[..., Chart | None]:
    return lambda data, model, cohort: draw(screening_of(data), screening_of(data).as_stated(model, cohort))


_OF_SITES: dict[str, Callable[..., Chart | None]] = {
    "sites": sites_chart,
    "roc_space": roc_space_chart,
    "leave_one_out": leave_one_out_chart,
}
FIGURES: dict[str, Callable[..., Chart | None]] = {
    "roc": _roc,
    "calibration": lambda data, model, cohort: reliability_chart(data, model, cohort),
    "bland_altman": bland_altman_chart,
    "screening": _of_screening(thousand_chart),
    "trade_off": _of_screening(trade_off_chart),
    "decision": _of_screening(decision_chart),
    "fairness": _of_screening(fairness_chart),
    "flow": lambda data, model, cohort: flow_chart(screening_of(data), model, cohort),
    "stress": lambda data, model, cohort: stress_chart(data, model, cohort),
    "gaps": lambda data, task, metric: gap_chart(data, task, metric),
    "subgroups": lambda data, task, model, cohort, metric: subgroup_chart(data, task, model, cohort, metric),
    "iou": lambda data, cohort: iou_chart(data, cohort),
    "attention": _attention,
    "causes": _causes,
    "quality": lambda data, measure: quality_chart(data, measure, data.cohorts),
    "remedies": lambda data, model, cohort: remedies_chart(data, model, cohort),
    "labels": lambda data, model, cohort: labels_chart(data, model, cohort),
    "tsne": _tsne,
    "distances": _distances,
    "training": lambda data, task: training_chart(data, task),
    **_OF_SITES,
}


def named_chart(data: RunData, name: str, selection: Mapping[str, str]) -> Chart:
    if name not in FIGURES:
        raise InputError(Problem("figure", f"there is none named {name!r}", f"Use {one_of(list(FIGURES))}"))
    _, *takes = signature(FIGURES[name]).parameters
    if unknown := [key for key in selection if key not in takes]:
        raise InputError(Problem(name, f"it has no {some_of(unknown)} to select", f"Select by {one_of(takes)}"))
    charts = (FIGURES[name](data, **chosen) for chosen in _candidates(data, name, takes, selection))
    if (chart := next(filter(None, charts), None)) is None:
        of = "".join(f", for {key} {value!r}" for key, value in selection.items())
        raise InputError(Problem(name, f"this run has nothing to draw{of}", "Select another, or another figure"))
    return chart


def titled_figure(data: RunData, name: str, selection: Mapping[str, str]) -> go.Figure:
    chart = named_chart(data, name, selection)
    figure = go.Figure(chart.figure)
    text = chart.title + "".join(f" ({mark})" for mark in marks(data))
    title = {"text": plain(text), "y": 0.98, "yanchor": "top"}
    height = figure.layout.height + TITLE_HEIGHT
    return figure.update_layout(
        template="plotly_white", title=title, height=height, margin_t=TITLE_HEIGHT, meta=chart.line
    )


def _candidates(data: RunData, name: str, takes: list[str], selection: Mapping[str, str]) -> list[dict[str, str]]:
    """Every way to complete the selection, those nearest to the headline first."""
    if "space" in takes:
        rows = data.table("spaces")
    elif name in _OF_SITES:
        rows = pd.DataFrame({"model": pooled_models(data)}, dtype=str).merge(data.table("meta_analysis"))
    elif name == "bland_altman":
        rows = data.table("ratio_agreement")
    elif name == "stress":
        rows = data.table("stress").rename(columns={"test_cohort": "cohort"})
    elif "measure" in takes:
        rows = pd.DataFrame({"measure": list(QUALITY_MEASURES)})
    else:
        rows = data.table("metrics").rename(columns={"test_cohort": "cohort"})
        task = selection.get("task", main_task(data)) if "task" in takes else _TASK_OF.get(name, CLASSIFICATION)
        if task in TASKS and (rows := rows[rows["task"] == task]).size:
            model, cohort = default_pair(data, task)
            usual = {"model": model, "cohort": cohort, "metric": HEADLINE_METRIC[task]}
            rows = rows.iloc[(rows[list(usual)] != pd.Series(usual)).sum(axis=1).argsort(kind="stable")]
            rows = rows if "metric" in selection else rows[rows["metric"] == usual["metric"]]
    for key, value in selection.items():
        if (choices := rows[key].unique().tolist()) and value not in choices:
            raise InputError(Problem(name, f"there is no {key} {value!r}", f"Name one of: {some_of(choices, 20)}"))
        rows = rows[rows[key] == value]
    return list(rows[takes].drop_duplicates().to_dict("records"))
