"""What an export holds, in the order of the report."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from dashboard.export.checklists import checklists
from dashboard.figures.classification import reliability_chart, roc_chart
from dashboard.figures.flow import flow_chart
from dashboard.figures.forest import attention_chart, gap_chart, subgroup_chart
from dashboard.figures.remedies import remedy_charts
from dashboard.figures.screening import decision_chart, fairness_chart, thousand_chart, trade_off_chart
from dashboard.figures.segmentation import iou_chart
from dashboard.figures.shift import distance_chart, spread_chart, tsne_chart
from dashboard.figures.sites import difference_chart, leave_one_out_chart, roc_space_chart, sites_chart
from dashboard.figures.stress import stress_chart
from dashboard.figures.style import Chart
from dashboard.figures.training import training_chart
from dashboard.figures.why import QUALITY_MEASURES, causes_chart, matched_chart, quality_chart
from dashboard.views import attention, supplied
from dashboard.views.classification import metric_tables, readers
from dashboard.views.classification.calls import calls_finding
from dashboard.views.folds import whole_cohort_metrics
from dashboard.views.names import pair_label
from dashboard.views.overview import gaps
from dashboard.views.overview.cohorts import cohort_sizes
from dashboard.views.remedies import remedy_paragraphs, remedy_tables
from dashboard.views.run import provenance
from dashboard.views.run_data import Pair, RunData
from dashboard.views.screening import participants, sampling, targets
from dashboard.views.screening import sentences as screening_sentences
from dashboard.views.screening import tables as screening_tables
from dashboard.views.screening.fairness import fairness_finding
from dashboard.views.screening_data import Selection, screening_of
from dashboard.views.segmentation.discs import disc_counts, disc_finding
from dashboard.views.segmentation.outlines import outline_finding
from dashboard.views.sentences import default_pair
from dashboard.views.shift import distances as shift
from dashboard.views.shift.colouring import coloured
from dashboard.views.sites import sentences as site_sentences
from dashboard.views.sites import tables as site_tables
from dashboard.views.tables import TableView
from dashboard.views.why import causes
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, TASKS
from pipeline.core.wording import HEADLINE_METRIC

MOST_COHORTS_DRAWN = 8
MOST_SCREENINGS_DRAWN = 4
MOST_MODELS_DRAWN_BY_SITE = 4
WHY = "Why"


@dataclass(frozen=True)
class Part:
    title: str
    charts: list[Chart]
    tables: list[TableView]
    paragraphs: Sequence[tuple[str, str]] = ()  # each with its headline


def parts(data: RunData) -> list[Part]:
    """The parts of the report that the run has results for."""
    if data.combined:
        return [_sites(data), _run(data)]
    makers = (_sites, _stress, _classification, _why, _remedies, _readers, _segmentation, _attention, _shift, _run)
    held = [part for part in (*_screening_parts(data), *(make(data) for make in makers)) if part.charts or part.tables]
    if not data.tested_cohorts(CLASSIFICATION):
        return held
    charts = [chart for part in held for chart in part.charts]
    tables = [cohort_sizes(data), *(table for part in held for table in part.tables)]
    return [*held, Part("Checklists", [], list(checklists(data, charts, tables)))]


def screenings_drawn(data: RunData) -> list[Selection]:
    """The finding's model and cohort come first, then models away from their own cohorts."""
    screening, unremedied = screening_of(data), data.models(CLASSIFICATION, remedied=False)
    leading = default_pair(data, CLASSIFICATION) if data.tested_cohorts(CLASSIFICATION) else None
    pairs = [pair for pair in screening.screened if pair[0] in unremedied]
    pairs.sort(key=lambda pair: (pair != leading, pair[1] in unremedied[pair[0]]))
    return [screening.as_stated(*pair) for pair in pairs[:MOST_SCREENINGS_DRAWN]]


def _screening_parts(data: RunData) -> Iterator[Part]:
    screening, drawn = screening_of(data), screenings_drawn(data)
    if not drawn:
        return
    tables = [participants.participants(data), participants.flow(screening), participants.missing_data(screening)]
    tables += [table for table in (sampling.strata(data), sampling.label_accuracy(data)) if len(table.rows)]
    one_a_cohort = {cohort: model for model, cohort in reversed(screening.screened)}
    flows = [(selection.model, selection.cohort) for selection in drawn]
    undrawn = [
        name for name in data.cohorts[:MOST_COHORTS_DRAWN] if all(selection.cohort != name for selection in drawn)
    ]
    flows += [(one_a_cohort[cohort], cohort) for cohort in undrawn if cohort in one_a_cohort]
    yield Part("Participants", [flow_chart(screening, *pair) for pair in flows], tables)
    charts = [
        draw(screening, selection) for selection in drawn for draw in (thousand_chart, decision_chart, fairness_chart)
    ]
    charts += [trade_off_chart(screening, selection) for selection in drawn if targets.choices(screening, selection)]
    tables = [view(screening) for view in (*screening_tables.RESULTS, screening_tables.fairness, targets.chosen_table)]
    paragraphs = []
    for shown in drawn:
        headline, paragraph = screening_sentences.answer(screening, shown)
        paragraphs.append((headline, " ".join([paragraph, *screening_sentences.caveats(screening, shown)])))
        paragraphs += targets.findings(screening, shown)
        subgroups = f"Subgroups: {pair_label(data, shown.model, shown.cohort)}"
        paragraphs.append((subgroups, fairness_finding(screening, shown)))
    if (pairs := sum(model not in data.parents for model, _ in screening.screened)) > len(drawn):
        paragraphs.append(("The rest", f"These are {len(drawn)} of {pairs:,} tests of a model. The tables cover all."))
    yield _part("Screening", charts, tables, paragraphs)


def _part(
    title: str, charts: Iterable[Chart | None], tables: Iterable[TableView], paragraphs: Iterable[tuple[str, str]] = ()
) -> Part:
    return Part(title, list(filter(None, charts)), [table for table in tables if len(table.rows)], list(paragraphs))


def _sites(data: RunData) -> Part:
    models = site_tables.pooled_models(data)[:MOST_MODELS_DRAWN_BY_SITE]
    compared = data.table("meta_comparisons", metric="auroc")[["model", "comparator", "metric"]]
    pairs = compared.head(MOST_MODELS_DRAWN_BY_SITE).to_numpy().tolist()
    charts = []
    for model in models:
        charts += [sites_chart(data, model, metric) for metric in site_tables.pooled_rows(data, model)]
        charts += [roc_space_chart(data, model), leave_one_out_chart(data, model, "auroc")]
    charts += [difference_chart(data, *pair) for pair in pairs]
    paragraphs = [site_sentences.full_finding(data, model) for model in models]
    if pairs:
        differences = (site_sentences.comparison_finding(data, *pair) for pair in pairs)
        paragraphs.append(("Model against model", " ".join(differences)))
    tables = [view(data) for view in site_tables.RESULTS]
    if not data.combined:  # A combined run's report opens with its sites.
        tables.append(site_tables.sites(data))
    return _part("Sites", charts, tables, paragraphs)


def _stress(data: RunData) -> Part:
    pairs = data.pairs("stress")[:MOST_COHORTS_DRAWN]
    paragraphs = [supplied.stress_finding(data, *pair) for pair in pairs]
    paragraphs += filter(None, (supplied.guess_finding(data, *pair) for pair in pairs))
    paragraphs += [
        (f"What {model} received", f"{supplied.how_fed(data, model)} {supplied.reference_check(data, model)[0]}")
        for model in data.supplied
    ]
    charts = (stress_chart(data, *pair) for pair in pairs)
    tables = [supplied.stress_table(data), *filter(None, [supplied.guess_table(data)])] if pairs else []
    return _part("Stress test", charts, tables, paragraphs)


def _classification(data: RunData) -> Part:
    tables = [
        *_task_tables(data, CLASSIFICATION),
        whole_cohort_metrics(data),
        metric_tables.threshold_metrics(data),
        gaps.threshold_gaps(data),
    ]
    paragraphs = [
        calls_finding(data, *pair, threshold.value)
        for pair in _leading(data, CLASSIFICATION)
        if (threshold := data.threshold_in_use(pair[0]))
    ]
    return _part("Classification", _task_charts(data, CLASSIFICATION), tables, paragraphs)


def _why(data: RunData) -> Part:
    explained = causes.explained_gaps(data)[:MOST_COHORTS_DRAWN]
    charts = [
        *(causes_chart(data, gap) for gap in explained),
        *(quality_chart(data, measure, data.cohorts[:MOST_COHORTS_DRAWN]) for measure in QUALITY_MEASURES),
        *(matched_chart(data, gap) for gap in explained),
    ]
    tables = (view(data) for view in (causes.causes, causes.explanations, causes.baselines, causes.measure_checks))
    return _part(WHY, charts, tables, (causes.why_finding(data, gap) for gap in explained))


def _remedies(data: RunData) -> Part:
    most = MOST_COHORTS_DRAWN
    return _part("Remedies", remedy_charts(data, most), remedy_tables(data), remedy_paragraphs(data, most))


def _readers(data: RunData) -> Part:
    views = readers.readers, readers.model_against_readers, readers.model_at_readers, readers.agreement
    paragraphs = (readers.reader_finding(data, *pair) for pair in readers.graded_pairs(data)[:MOST_COHORTS_DRAWN])
    return _part("Readers", [], (view(data) for view in views), paragraphs)


def _segmentation(data: RunData) -> Part:
    paragraphs = [outline_finding(data, *pair) for pair in _leading(data, SEGMENTATION)]
    tables = [*_task_tables(data, SEGMENTATION), disc_counts(data)]
    return _part(
        "Segmentation", _task_charts(data, SEGMENTATION), tables, filter(None, [*paragraphs, disc_finding(data)])
    )


def _attention(data: RunData) -> Part:
    cohorts = data.table("attention").dropna(subset="value")["test_cohort"].unique()[:MOST_COHORTS_DRAWN]
    charts = (attention_chart(data, cohort, measure) for cohort in cohorts for measure in attention.MEASURE_NAMES)
    pairs = [pair for pair in _leading(data, CLASSIFICATION) if pair in data.pairs("attention")]
    paragraphs = (attention.attention_finding(data, *pair) for pair in pairs)
    return _part("Attention", charts, [attention.attention(data)], paragraphs)


def _shift(data: RunData) -> Part:
    spaces = data.table("spaces")["space"].tolist()
    charts = (chart for space in spaces for chart in _shift_charts(data, space))
    paragraphs = (shift.shift_finding(data, space) for space in spaces[:1])
    return _part("Shift", charts, [shift.distances(data), shift.spread(data)], paragraphs)


def _run(data: RunData) -> Part:
    views = gaps.seed_gaps, provenance.seed_metrics, provenance.trials, provenance.provenance
    charts = (training_chart(data, task) for task in TASKS)
    return _part("The run", charts, (view(data) for view in views), [provenance.run_finding(data)])


def _leading(data: RunData, task: str) -> list[Pair]:
    """The model and cohort of the task's finding, if it has one."""
    return [default_pair(data, task)] if data.tested_cohorts(task) else []


def _task_tables(data: RunData, task: str) -> list[TableView]:
    views = gaps.gaps, metric_tables.comparisons, metric_tables.metrics, metric_tables.subgroups
    return [view(data, task) for view in views]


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


def _shift_charts(data: RunData, space: str) -> Iterator[Chart | None]:
    seen_by = shift.space_name(data, space)
    if len(data.points(space)):
        yield tsne_chart(*coloured(data, space, "source"), f"tsne_{space}", f"t-SNE: {seen_by}")
    for chart in (distance_chart(data, space, "wasserstein_features"), spread_chart(data, space, "source", "features")):
        yield chart and replace(chart, title=f"{chart.title}: {seen_by}")
