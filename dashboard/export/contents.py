"""All that an export holds, in order. main_text.py picks the report from it, and the rest is the supplement."""

from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum

from dashboard.export import galleries
from dashboard.export.part import Exhibit, Panel, Paragraph, Part, part_of
from dashboard.figures.classification import reliability_chart, roc_chart
from dashboard.figures.cups import bland_altman_chart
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
from dashboard.figures.why import (
    QUALITY_MEASURES,
    causes_chart,
    cup_sensitivity_chart,
    matched_chart,
    quality_chart,
    ratio_chart,
    split_chart,
)
from dashboard.views import attention, cups, run_warnings, supplied
from dashboard.views.cards import no_link
from dashboard.views.classification import metric_tables, readers
from dashboard.views.classification.calls import calls_finding
from dashboard.views.folds import whole_cohort_metrics
from dashboard.views.names import pair_label
from dashboard.views.overview import gaps, matrices
from dashboard.views.overview.cohorts import cohort_sizes
from dashboard.views.overview.decision.choice import choice_for, decided_cohorts
from dashboard.views.remedies import remedy_paragraphs, remedy_tables
from dashboard.views.run import provenance
from dashboard.views.run_data import Pair, RunData
from dashboard.views.screening import participants, sampling, targets
from dashboard.views.screening import sentences as screening_sentences
from dashboard.views.screening import tables as screening_tables
from dashboard.views.screening.fairness import fairness_finding
from dashboard.views.screening_data import ScreeningData, Selection, screening_of
from dashboard.views.segmentation.discs import disc_counts, disc_finding
from dashboard.views.segmentation.outlines import outline_finding
from dashboard.views.sentences import default_pair
from dashboard.views.shift import distances as shift
from dashboard.views.shift.colouring import coloured
from dashboard.views.sites import sentences as site_sentences
from dashboard.views.sites import tables as site_tables
from dashboard.views.tables import TableView
from dashboard.views.why import causes, cup_sizes
from dashboard.views.why.examples import evidence
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, TASKS
from pipeline.core.wording import HEADLINE_METRIC

MOST_COHORTS_DRAWN = 8
MOST_SCREENINGS_DRAWN = 4
MOST_MODELS_DRAWN_BY_SITE = 4


class Title(StrEnum):
    """The report and the supplement link to each other's parts by these."""

    METHODS = "Methods"
    PARTICIPANTS = "Participants"
    DECISION = "The decision"
    CLASSIFICATION = "Classification"
    READERS = "Comparison with readers"
    CUP_RATIO = "The cup-to-disc ratio"
    SCREENING = "Screening"
    SITES = "Sites"
    STRESS = "Stress test"
    SEGMENTATION = "Disc segmentation"
    ATTENTION = "Attention"
    SHIFT = "Shift between cohorts"
    CAUSES = "Causes of the gap"
    REMEDIES = "Remedies"
    LIMITS = "Limits"
    RUN = "The run"
    CHECKLISTS = "Checklists"


def parts(data: RunData) -> list[Part]:
    """Those that the run has results for."""
    results = [_classification, _readers, _cup_ratio, _screening, _sites, _stress]
    results += [_segmentation, _attention, _shift, _why]
    makers = [_sites] if data.combined else [_participants, *results, _remedies]
    return list(filter(None, (make(data) for make in (*makers, _limits, _run))))


def leading_pairs(data: RunData, task: str) -> list[Pair]:
    """The model and cohort of the task's finding, if it has one."""
    if task == CLASSIFICATION and (cohorts := decided_cohorts(data)):
        return [(choice_for(data, cohorts[0]).leader, cohorts[0])]
    return [default_pair(data, task)] if data.tested_cohorts(task) else []


def screenings_drawn(data: RunData) -> list[Selection]:
    """The finding's model and cohort come first, then models away from their own cohorts."""
    screening, unremedied = screening_of(data), data.models(CLASSIFICATION, remedied=False)
    leading = leading_pairs(data, CLASSIFICATION)
    pairs = [pair for pair in screening.screened if pair[0] in unremedied]
    pairs.sort(key=lambda pair: (pair not in leading, pair[1] in unremedied[pair[0]]))
    return [screening.as_stated(*pair) for pair in pairs[:MOST_SCREENINGS_DRAWN]]


def screening_paragraph(screening: ScreeningData, chosen: Selection) -> Paragraph:
    headline, paragraph = screening_sentences.answer(screening, chosen)
    return headline, " ".join([paragraph, *screening_sentences.caveats(screening, chosen)])


def fairness_paragraph(screening: ScreeningData, chosen: Selection) -> Paragraph:
    return f"Subgroups: {pair_label(screening.data, chosen.model, chosen.cohort)}", fairness_finding(screening, chosen)


def feeding_paragraph(data: RunData, model: str) -> Paragraph:
    return f"What {model} received", f"{supplied.how_fed(data, model)} {supplied.reference_check(data, model)[0]}"


def _participants(data: RunData) -> Part:
    screening, drawn = screening_of(data), screenings_drawn(data)
    tables = [cohort_sizes(data)]
    if drawn:
        tables += [participants.participants(data), participants.flow(screening), participants.missing_data(screening)]
        tables += [sampling.strata(data), sampling.label_accuracy(data)]
    flows = [(selection.model, selection.cohort) for selection in drawn]
    first_models = {cohort: model for model, cohort in reversed(screening.screened)}
    undrawn = [name for name in data.cohorts[:MOST_COHORTS_DRAWN] if all(cohort != name for _, cohort in flows)]
    flows += [(first_models[cohort], cohort) for cohort in undrawn if cohort in first_models]
    only_some = f"Figures are drawn for the first {MOST_COHORTS_DRAWN} cohorts; the tables cover all."
    paragraphs = [("", only_some)] if len(data.cohorts) > MOST_COHORTS_DRAWN else []
    return part_of(Title.PARTICIPANTS, paragraphs, [*(flow_chart(screening, *pair) for pair in flows), *tables])


def _screening(data: RunData) -> Part:
    screening, drawn = screening_of(data), screenings_drawn(data)
    if not drawn:
        return Part(Title.SCREENING)
    charts = [
        draw(screening, selection) for selection in drawn for draw in (thousand_chart, decision_chart, fairness_chart)
    ]
    charts += [trade_off_chart(screening, selection) for selection in drawn if targets.choices(screening, selection)]
    tables = [view(screening) for view in (*screening_tables.RESULTS, screening_tables.fairness, targets.chosen_table)]
    paragraphs = []
    for shown in drawn:
        paragraphs += [screening_paragraph(screening, shown), *targets.findings(screening, shown)]
        paragraphs.append(fairness_paragraph(screening, shown))
    if (pairs := sum(model not in data.parents for model, _ in screening.screened)) > len(drawn):
        paragraphs.append(("The rest", f"These are {len(drawn)} of {pairs:,} tests of a model. The tables cover all."))
    return part_of(Title.SCREENING, paragraphs, [*charts, *tables])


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
    if not data.combined:  # A combined run's sites are its participants.
        tables.append(site_tables.sites(data))
    return part_of(Title.SITES, paragraphs, [*charts, *tables])


def _stress(data: RunData) -> Part:
    pairs = data.pairs("stress")[:MOST_COHORTS_DRAWN]
    paragraphs = [supplied.stress_finding(data, *pair) for pair in pairs]
    paragraphs += filter(None, (supplied.guess_finding(data, *pair) for pair in pairs))
    paragraphs += [feeding_paragraph(data, model) for model in data.supplied]
    pictures = (galleries.received(data, model) for model in data.supplied)
    charts = (stress_chart(data, *pair) for pair in pairs)
    tables = [supplied.stress_table(data), supplied.guess_table(data)] if pairs else []
    return part_of(Title.STRESS, paragraphs, [*pictures, *charts, *tables])


def _classification(data: RunData) -> Part:
    tables = [
        *_task_tables(data, CLASSIFICATION),
        whole_cohort_metrics(data),
        metric_tables.threshold_metrics(data),
        gaps.threshold_gaps(data),
    ]
    paragraphs = [
        calls_finding(data, *pair, threshold.value)
        for pair in leading_pairs(data, CLASSIFICATION)
        if (threshold := data.threshold_in_use(pair[0]))
    ]
    return part_of(
        Title.CLASSIFICATION,
        paragraphs,
        [
            *_task_figures(data, CLASSIFICATION),
            *(galleries.worst_ranked(data, *pair) for pair in leading_pairs(data, CLASSIFICATION)),
            *tables,
        ],
    )


def _cup_ratio(data: RunData) -> Part:
    pairs = [pair for pair in data.pairs("baseline_comparisons") if pair[0] not in data.parents]
    findings = (cups.comparison_finding(data, *pair) for pair in pairs[:MOST_COHORTS_DRAWN])
    charts = (bland_altman_chart(data, *compared) for compared in cups.compared_with_experts(data)[:MOST_COHORTS_DRAWN])
    paragraphs = [("", finding) for finding in findings if finding]
    return part_of(Title.CUP_RATIO, paragraphs, [*charts, cups.comparisons(data), cups.agreement(data)])


def _why(data: RunData) -> Part:
    explained = causes.explained_gaps(data)[:MOST_COHORTS_DRAWN]
    models = list(data.models(CLASSIFICATION, remedied=False))[:MOST_COHORTS_DRAWN]
    one_for_each_two_cohorts = {frozenset(gap[1:]): gap for gap in explained}.values()
    charts = [
        *(draw(data, gap) for gap in explained for draw in (causes_chart, split_chart)),
        *(ratio_chart(data, gap) for gap in one_for_each_two_cohorts),
        *(cup_sensitivity_chart(data, model, data.cohorts[:MOST_COHORTS_DRAWN]) for model in models),
        *(quality_chart(data, measure, data.cohorts[:MOST_COHORTS_DRAWN]) for measure in QUALITY_MEASURES),
        *(matched_chart(data, gap) for gap in explained),
    ]
    views = causes.causes, causes.explanations, cup_sizes.cup_sensitivity, causes.baselines, causes.measure_checks
    tables = (view(data) for view in views)
    panels = (
        Panel(
            "evidence",
            f"The evidence: {pair_label(data, gap.model, gap.other_cohort)}",
            "",
            evidence(data, gap, no_link),
        )
        for gap in explained[:1]
    )
    return part_of(Title.CAUSES, (causes.why_finding(data, gap) for gap in explained), [*panels, *charts, *tables])


def _remedies(data: RunData) -> Part:
    most = MOST_COHORTS_DRAWN
    return part_of(Title.REMEDIES, remedy_paragraphs(data, most), [*remedy_charts(data, most), *remedy_tables(data)])


def _readers(data: RunData) -> Part:
    views = readers.readers, readers.model_against_readers, readers.model_at_readers, readers.agreement
    paragraphs = (readers.reader_finding(data, *pair) for pair in readers.graded_pairs(data)[:MOST_COHORTS_DRAWN])
    return part_of(Title.READERS, paragraphs, (view(data) for view in views))


def _segmentation(data: RunData) -> Part:
    paragraphs = [outline_finding(data, *pair) for pair in leading_pairs(data, SEGMENTATION)]
    tables = [*_task_tables(data, SEGMENTATION), disc_counts(data)]
    figures = [*_task_figures(data, SEGMENTATION), galleries.worst_outlines(data)]
    return part_of(Title.SEGMENTATION, [*paragraphs, disc_finding(data)], [*figures, *tables])


def _attention(data: RunData) -> Part:
    cohorts = data.table("attention").dropna(subset="value")["test_cohort"].unique()[:MOST_COHORTS_DRAWN]
    charts = (attention_chart(data, cohort, measure) for cohort in cohorts for measure in attention.MEASURE_NAMES)
    pairs = [pair for pair in leading_pairs(data, CLASSIFICATION) if pair in data.pairs("attention")]
    paragraphs = (attention.attention_finding(data, *pair) for pair in pairs)
    maps = (galleries.worst_ranked(data, *pair, with_maps=True) for pair in pairs)
    return part_of(Title.ATTENTION, paragraphs, [*maps, *charts, attention.attention(data)])


def _shift(data: RunData) -> Part:
    spaces = data.table("spaces")["space"].tolist()
    charts = (chart for space in spaces for chart in shift_charts(data, space))
    paragraphs = (shift.shift_finding(data, space) for space in spaces[:1])
    return part_of(Title.SHIFT, paragraphs, [*charts, shift.distances(data), shift.spread(data)])


def _limits(data: RunData) -> Part:
    return part_of(Title.LIMITS, [], [run_warnings.warnings_table(data)])


def _run(data: RunData) -> Part:
    views = gaps.seed_gaps, provenance.seed_metrics, provenance.trials, provenance.provenance
    charts = (training_chart(data, task) for task in TASKS)
    return part_of(Title.RUN, [provenance.run_finding(data)], [*charts, *(view(data) for view in views)])


def _task_tables(data: RunData, task: str) -> list[TableView]:
    views = gaps.gaps, metric_tables.comparisons, metric_tables.metrics, metric_tables.subgroups
    return [*filter(None, [matrices.matrix_table(data, task)]), *(view(data, task) for view in views)]


def _task_figures(data: RunData, task: str) -> Iterator[Exhibit | None]:
    metric = HEADLINE_METRIC[task]
    if len(rows := matrices.matrix_rows(data, task, metric)):
        line = matrices.matrix_line(data, task, metric)
        yield Panel(f"{task}_matrix", matrices.TITLES[task], line, matrices.matrix(data, rows))
    yield gap_chart(data, task, metric)
    for cohort in data.tested_cohorts(task)[:MOST_COHORTS_DRAWN]:
        models = data.tested_models(task, cohort, remedied=False)
        yield roc_chart(data, cohort, models) if task == CLASSIFICATION else iou_chart(data, cohort)
        for model in models:
            if task == CLASSIFICATION:
                yield reliability_chart(data, model, cohort)
            if len(data.table("subgroups", task=task, model=model, test_cohort=cohort, metric=metric)) > 1:
                yield subgroup_chart(data, task, model, cohort, metric)


def shift_charts(data: RunData, space: str) -> Iterator[Chart | None]:
    seen_by = shift.space_name(data, space)

    def titled(chart: Chart | None) -> Chart | None:
        return chart and replace(chart, title=f"{chart.title}: {seen_by}")

    yield titled(distance_chart(data, space, "classifier_auroc"))
    if len(data.points(space)):
        yield tsne_chart(*coloured(data, space, "source"), f"tsne_{space}", f"t-SNE: {seen_by}")
    yield titled(distance_chart(data, space, "wasserstein_features"))
    yield titled(spread_chart(data, space, "source", "features"))
