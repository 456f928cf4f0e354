"""The figures by name, for `Run.figure`. Each one's parameters are what can be selected."""

from collections.abc import Callable, Mapping
from inspect import signature

import plotly.graph_objects as go

from dashboard.figures.classification import reliability_chart, roc_chart
from dashboard.figures.forest import attention_chart, gap_chart, subgroup_chart
from dashboard.figures.remedies import labels_chart, remedies_chart
from dashboard.figures.segmentation import iou_chart
from dashboard.figures.shift import distance_chart, tsne_chart
from dashboard.figures.style import Chart, plain
from dashboard.figures.training import training_chart
from dashboard.figures.why import QUALITY_MEASURES, effects_chart, quality_chart
from dashboard.views.colouring import coloured
from dashboard.views.run_data import RunData
from dashboard.views.sentences import default_pair, main_task
from pipeline.core.problems import InputError, Problem, one_of, some_of
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, TASKS
from pipeline.core.wording import HEADLINE_METRIC

TITLE_HEIGHT = 70


def _roc(data: RunData, cohort: str, model: str) -> Chart | None:
    return roc_chart(data, cohort, [model])


def _attention(data: RunData, cohort: str) -> Chart | None:
    measured = data.table("attention", test_cohort=cohort)["value"].count()
    return attention_chart(data, cohort, "mass_in_disc") if measured else None


def _causes(data: RunData, model: str, cohort: str) -> Chart | None:
    own = data.table("causes", model=model, other_cohort=cohort)["own_cohort"]
    return effects_chart(data, model, own.iloc[0], cohort) if len(own) else None


def _tsne(data: RunData, space: str) -> Chart | None:
    return tsne_chart(*coloured(data, space, "source"), "tsne", f"t-SNE: {space}") if len(data.points(space)) else None


FIGURES: dict[str, Callable[..., Chart | None]] = {
    "roc": _roc,
    "calibration": lambda data, model, cohort: reliability_chart(data, model, cohort),
    "gaps": lambda data, task, metric: gap_chart(data, task, metric),
    "subgroups": lambda data, task, model, cohort, metric: subgroup_chart(data, task, model, cohort, metric),
    "iou": lambda data, cohort: iou_chart(data, cohort),
    "attention": _attention,
    "causes": _causes,
    "quality": lambda data, measure: quality_chart(data, measure, data.cohorts),
    "remedies": lambda data, model, cohort: remedies_chart(data, model, cohort),
    "labels": lambda data, model, cohort: labels_chart(data, model, cohort),
    "tsne": _tsne,
    "distances": lambda data, space: distance_chart(data, space, "wasserstein_features"),
    "training": lambda data, task: training_chart(data, task),
}


def titled_figure(data: RunData, name: str, selection: Mapping[str, str]) -> go.Figure:
    if name not in FIGURES:
        raise InputError(Problem("figure", f"there is none named {name!r}", f"Use {one_of(list(FIGURES))}"))
    _, *takes = signature(FIGURES[name]).parameters
    if unknown := [key for key in selection if key not in takes]:
        raise InputError(Problem(name, f"it has no {some_of(unknown)} to select", f"Select by {one_of(takes)}"))
    chosen = _completed(data, name, takes, selection)
    if (chart := FIGURES[name](data, **chosen)) is None:
        of = ", ".join(f"{key} {value!r}" for key, value in chosen.items())
        raise InputError(Problem(name, f"this run has nothing to draw for {of}", "Select another, or another figure"))
    figure = go.Figure(chart.figure)
    title = {"text": plain(chart.title + " (synthetic data)" * data.run.synthetic), "y": 0.98, "yanchor": "top"}
    height = figure.layout.height + TITLE_HEIGHT
    return figure.update_layout(
        template="plotly_white", title=title, height=height, margin_t=TITLE_HEIGHT, meta=chart.line
    )


def _completed(data: RunData, name: str, takes: list[str], selection: Mapping[str, str]) -> dict[str, str]:
    def choose(key: str, choices: list[str], default: str = "") -> str:
        if not choices:
            raise InputError(Problem(name, "this run has no results to draw it from", "Choose another figure"))
        if (value := selection.get(key, default if default in choices else choices[0])) not in choices:
            raise InputError(Problem(name, f"there is no {key} {value!r}", f"Name one of: {some_of(choices, 20)}"))
        return value

    if "space" in takes:
        return {"space": choose("space", data.table("spaces")["space"].tolist())}
    if "measure" in takes:
        return {"measure": choose("measure", list(QUALITY_MEASURES))}
    tasks = TASKS if "task" in takes else [SEGMENTATION if name == "iou" else CLASSIFICATION]
    task = choose("task", [task for task in tasks if data.tested_cohorts(task)], main_task(data))
    model, cohort = default_pair(data, task)
    cohort = choose("cohort", data.tested_cohorts(task), cohort)
    chosen = {
        "task": task,
        "cohort": cohort,
        "model": choose("model", data.tested_models(task, cohort), model),
        "metric": choose("metric", data.table("metrics", task=task)["metric"].unique().tolist(), HEADLINE_METRIC[task]),
    }
    return {key: chosen[key] for key in takes}
