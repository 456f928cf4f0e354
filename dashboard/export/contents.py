"""What an export holds, in the order of the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from dashboard.export.checklists import checklists
from dashboard.figures.classification import reliability_chart, roc_chart
from dashboard.figures.flow import flow_chart
from dashboard.figures.forest import attention_chart, gap_chart, subgroup_chart
from dashboard.figures.remedies import labels_chart, remedies_chart
from dashboard.figures.screening import decision_chart, fairness_chart, thousand_chart
from dashboard.figures.segmentation import iou_chart
from dashboard.figures.shift import distance_chart, spread_chart, tsne_chart
from dashboard.figures.stress import stress_chart
from dashboard.figures.style import Chart
from dashboard.figures.training import training_chart
from dashboard.figures.why import QUALITY_MEASURES, effects_chart, quality_chart
from dashboard.views import participants, screening_sentences, screening_tables, supplied, table_views, why_views
from dashboard.views.colouring import coloured
from dashboard.views.discs import disc_counts
from dashboard.views.run_data import RunData
from dashboard.views.screening_data import Selection, screening_of
from dashboard.views.sentences import default_pair
from dashboard.views.table_views import TableView
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, TASKS
from pipeline.core.wording import HEADLINE_METRIC, metric_name, with_interval

MOST_COHORTS_DRAWN = 8
MOST_SCREENINGS_DRAWN = 4
PARTICIPANTS, SCREENING = "Participants", "Screening"


@dataclass(frozen=True)
class Part:
    title: str
    charts: list[Chart]
    tables: list[TableView]
    paragraphs: Sequence[tuple[str, str]] = ()  # each with its headline


def parts(data: RunData) -> list[Part]:
    """Those that the run has."""
    of_readers = (
        table_views.readers,
        table_views.model_against_readers,
        table_views.model_at_readers,
        table_views.agreement,
    )
    everything: list[tuple[str, Iterator[Chart | None] | list[Chart | None], list[TableView]]] = [
        (
            "Classification",
            _task_charts(data, CLASSIFICATION),
            [
                *_task_tables(data, CLASSIFICATION),
                table_views.threshold_metrics(data),
                table_views.threshold_gaps(data),
            ],
        ),
        (
            "Why",
            _why_charts(data),
            [
                view(data)
                for view in (why_views.causes, why_views.explanations, why_views.baselines, why_views.measure_checks)
            ],
        ),
        ("Remedies", _remedy_charts(data), [why_views.remedies(data), why_views.labels(data)]),
        ("Readers", [], [view(data) for view in of_readers]),
        ("Segmentation", _task_charts(data, SEGMENTATION), [*_task_tables(data, SEGMENTATION), disc_counts(data)]),
        ("Attention", _attention_charts(data), [table_views.attention(data)]),
        ("Shift", _shift_charts(data), [table_views.shift(data), table_views.spread(data)]),
        (
            "The run",
            [training_chart(data, task) for task in TASKS],
            [
                table_views.seed_gaps(data),
                table_views.seed_metrics(data),
                table_views.trials(data),
                table_views.provenance(data),
            ],
        ),
    ]
    found = (
        Part(title, [chart for chart in charts if chart], [table for table in tables if len(table.rows)])
        for title, charts, tables in everything
    )
    held = [part for part in (*_screening_parts(data), _supplied_part(data), *found) if part.charts or part.tables]
    if not data.tested_cohorts(CLASSIFICATION):
        return held
    charts = [chart for part in held for chart in part.charts]
    tables = [table_views.cohort_sizes(data), *(table for part in held for table in part.tables)]
    return [*held, Part("Checklists", [], list(checklists(data, charts, tables)))]


def numbered_charts(contents: Sequence[Part]) -> list[Chart]:
    """Those of screening come last, so that the others keep the file names that scripts know them by."""
    in_order = sorted(contents, key=lambda part: part.title in (PARTICIPANTS, SCREENING))
    return [chart for part in in_order for chart in part.charts]


def screenings_drawn(data: RunData) -> list[Selection]:
    """The finding's model and cohort come first, then models away from their own cohorts."""
    screening, own = screening_of(data), data.models(CLASSIFICATION, remedied=False)
    leading = default_pair(data, CLASSIFICATION) if data.tested_cohorts(CLASSIFICATION) else None
    pairs = [pair for pair in screening.screened if pair[0] in own]
    pairs.sort(key=lambda pair: (pair != leading, pair[1] in own[pair[0]]))
    return [screening.as_stated(*pair) for pair in pairs[:MOST_SCREENINGS_DRAWN]]


def _screening_parts(data: RunData) -> Iterator[Part]:
    screening, drawn = screening_of(data), screenings_drawn(data)
    if not drawn:
        return
    tables = [participants.participants(data), participants.flow(screening), participants.missing_data(screening)]
    one_a_cohort = {cohort: model for model, cohort in reversed(screening.screened)}
    flows = [(each.model, each.cohort) for each in drawn]
    undrawn = [name for name in data.cohorts[:MOST_COHORTS_DRAWN] if all(each.cohort != name for each in drawn)]
    flows += [(one_a_cohort[cohort], cohort) for cohort in undrawn if cohort in one_a_cohort]
    yield Part(PARTICIPANTS, [flow_chart(screening, *pair) for pair in flows], tables)
    charts = (draw(screening, each) for each in drawn for draw in (thousand_chart, decision_chart, fairness_chart))
    tables = [
        view(screening)
        for view in (
            screening_tables.accuracy,
            screening_tables.at_prevalence,
            screening_tables.verdicts,
            screening_tables.two_by_two,
            screening_tables.ungradable_rates,
            screening_tables.fairness,
        )
    ]
    paragraphs = []
    for each in drawn:
        headline, paragraph = screening_sentences.answer(screening, each)
        paragraphs.append((headline, " ".join([paragraph, *screening_sentences.caveats(screening, each)])))
    if (pairs := sum(model not in data.parents for model, _ in screening.screened)) > len(drawn):
        paragraphs.append(("The rest", f"These are {len(drawn)} of {pairs:,} tests of a model. The tables cover all."))
    yield Part(SCREENING, list(filter(None, charts)), [table for table in tables if len(table.rows)], paragraphs)


def _supplied_part(data: RunData) -> Part:
    pairs = list(data.table("stress")[["model", "test_cohort"]].drop_duplicates().to_numpy()[:MOST_COHORTS_DRAWN])
    paragraphs = [supplied.stress_finding(data, *pair) for pair in pairs]
    paragraphs += [
        (f"How {model} was fed", f"{supplied.how_fed(data, model)} {supplied.reference_check(data, model)[0]}")
        for model in data.supplied
    ]
    charts = [chart for pair in pairs if (chart := stress_chart(data, *pair))]
    return Part("Stress test", charts, [supplied.stress_table(data)] if pairs else [], paragraphs)


def matrices(data: RunData) -> Iterator[TableView]:
    """The headline metrics, with a row for each cohort and a column for each model."""
    for task, metric in HEADLINE_METRIC.items():
        rows = data.plain(data.table("metrics", task=task, metric=metric))
        if len(rows):
            cohorts: dict[str, dict[str, object]] = {}
            for row in rows.to_dict("records"):
                sizes = {"Tested on": row["test_cohort"], "Photographs": row["n_images"], "Patients": row["n_patients"]}
                cohorts.setdefault(row["test_cohort"], sizes)[f"Model {row['model']}"] = with_interval(row)
            wide = pd.DataFrame(list(cohorts.values()))
            title = f"{metric_name(metric)} of each model on each cohort"
            yield TableView(
                f"{task}_matrix", title, "With 95% intervals by patient.", wide, {name: name for name in wide}
            )


def _task_tables(data: RunData, task: str) -> list[TableView]:
    return [
        view(data, task)
        for view in (table_views.gaps, table_views.comparisons, table_views.metrics, table_views.subgroups)
    ]


def _task_charts(data: RunData, task: str) -> Iterator[Chart | None]:
    metric = HEADLINE_METRIC[task]
    yield gap_chart(data, task, metric)
    for cohort in data.tested_cohorts(task)[:MOST_COHORTS_DRAWN]:
        models = data.tested_models(task, cohort, remedied=False)
        yield roc_chart(data, cohort, models) if task == CLASSIFICATION else iou_chart(data, cohort)
        for model in models:
            if task == CLASSIFICATION:
                yield reliability_chart(data, model, cohort)
            if len(data.table("subgroups", task=task, model=model, test_cohort=cohort, metric=metric)) > 1:
                yield subgroup_chart(data, task, model, cohort, metric)


def _why_charts(data: RunData) -> Iterator[Chart | None]:
    gaps = data.table("causes")[["model", "own_cohort", "other_cohort"]].drop_duplicates()
    yield from (effects_chart(data, *gap) for gap in gaps.to_numpy()[:MOST_COHORTS_DRAWN])
    yield from (quality_chart(data, measure, data.cohorts[:MOST_COHORTS_DRAWN]) for measure in QUALITY_MEASURES)


def _remedy_charts(data: RunData) -> Iterator[Chart | None]:
    for parent in data.models(CLASSIFICATION, remedied=False) if data.parents or len(data.table("label_draws")) else ():
        for cohort in data.tested_cohorts(CLASSIFICATION)[:MOST_COHORTS_DRAWN]:
            yield from (remedies_chart(data, parent, cohort), labels_chart(data, parent, cohort))


def _attention_charts(data: RunData) -> Iterator[Chart]:
    for cohort in data.table("attention").dropna(subset="value")["test_cohort"].unique()[:MOST_COHORTS_DRAWN]:
        yield from (attention_chart(data, cohort, measure) for measure in ("mass_in_disc", "peak_in_disc"))


def _shift_charts(data: RunData) -> Iterator[Chart | None]:
    for space, title in data.table("spaces")[["space", "title"]].to_numpy():
        if len(data.points(space)):
            yield tsne_chart(*coloured(data, space, "source"), f"tsne_{space}", f"t-SNE: {title}")
        for chart in (
            distance_chart(data, space, "wasserstein_features"),
            spread_chart(data, space, "source", "features"),
        ):
            yield chart and replace(chart, title=f"{chart.title}: {title}")
