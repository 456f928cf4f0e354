"""What the report shows, as a paper's results: of the model and cohort that the finding is about.

Each section lists its paragraphs and exhibits from the most important down, since the last ones give way in a report
that would run too long. The supplement has the rest of a section under the same title.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import pandas as pd

from dashboard.export import galleries
from dashboard.export.contents import (
    Title,
    fairness_paragraph,
    feeding_paragraph,
    leading_pairs,
    screening_paragraph,
    shift_charts,
)
from dashboard.export.part import Panel, Paragraph, Part, part_of
from dashboard.export.short_methods import short_methods
from dashboard.figures.classification import reader_chart, roc_chart
from dashboard.figures.cups import bland_altman_chart
from dashboard.figures.flow import flow_chart
from dashboard.figures.forest import attention_chart, gap_chart
from dashboard.figures.remedies import labels_chart, remedies_chart
from dashboard.figures.screening import decision_chart, thousand_chart, trade_off_chart
from dashboard.figures.segmentation import iou_chart
from dashboard.figures.sites import roc_space_chart, sites_chart
from dashboard.figures.stress import stress_chart
from dashboard.figures.style import Chart
from dashboard.figures.why import causes_chart, split_chart
from dashboard.views import attention, cups, run_warnings, supplied
from dashboard.views.classification import metric_tables, readers
from dashboard.views.classification.calls import calls_finding
from dashboard.views.overview import summary
from dashboard.views.overview.cohorts import cohort_sizes
from dashboard.views.overview.decision import sheet
from dashboard.views.overview.decision.choice import choice_for, decided_cohorts
from dashboard.views.overview.matrices import matrix_table
from dashboard.views.remedies import remedy_finding, remedy_pairs
from dashboard.views.run_data import Pair, RunData
from dashboard.views.screening import participants, targets
from dashboard.views.screening import tables as screening_tables
from dashboard.views.screening_data import screening_of
from dashboard.views.segmentation.outlines import outline_finding
from dashboard.views.sentences import result
from dashboard.views.shift.distances import shift_finding
from dashboard.views.sites import sentences as site_sentences
from dashboard.views.sites import tables as site_tables
from dashboard.views.tables import TableView
from dashboard.views.why import causes, cup_sizes
from pipeline.core.problems import Notice, counted
from pipeline.core.screening_terms import Handling, Unit
from pipeline.core.site_terms import LOGIT_METRICS
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION, Verdict
from pipeline.core.warning_kinds import Effect, Figure, Kind
from pipeline.core.wording import HEADLINE_METRIC, metric_name

MOST_MODELS_ACROSS = 5
DECISION_HEIGHT = 1250  # It is made to fit one page.
MOST_WARNINGS = 6  # in a section. The limits take three times as many, for a run whose warnings have no rank.
_READER_COLUMNS = ("Reader", "Against", "Sensitivity", "Specificity", "Photographs")
_FIGURES_IN = {
    Title.CLASSIFICATION: (Figure.ACCURACY, Figure.BY_PHOTOGRAPH),
    Title.READERS: (Figure.READERS,),
    Title.SCREENING: (Figure.SCREENING,),
    Title.SITES: (Figure.SITES,),
    Title.SEGMENTATION: (Figure.SEGMENTATION,),
}


def opening(data: RunData) -> list[Paragraph]:
    """The finding, and then the further ones, as on the Overview."""
    return [summary.main_finding(data), *(("", lead.text) for lead in summary.further_findings(data))]


def sections(data: RunData) -> list[Part]:
    """Those that the run has results for, each with the warnings that could change them."""
    makers = [_participants, _decision, _classification, _readers, _cup_ratio, _screening, _sites, _stress]
    makers += [_segmentation, _attention, _shift, _causes, _remedies]
    results = []
    shown = [notice for cohort in decided_cohorts(data)[:1] for notice in sheet.warnings_on(choice_for(data, cohort))]
    for section in filter(None, (make(data) for make in ((_participants, _sites) if data.combined else makers))):
        notices = run_warnings.bearing_on(data, _FIGURES_IN.get(Title(section.title), ()))
        notices = [notice for notice in notices if notice not in shown]
        results.append(replace(section, warnings=_warnings(notices, MOST_WARNINGS)))
        shown += notices
    return [Part(Title.METHODS, short_methods(data)), *results, _limits(data, shown)]


def _participants(data: RunData) -> Part:
    if data.combined or not (leading := leading_pairs(data, CLASSIFICATION)):
        return part_of(Title.PARTICIPANTS, [], [cohort_sizes(data)])
    screening, (model, _) = screening_of(data), leading[0]
    cohorts = [cohort for cohort in _compared_cohorts(data) if (model, cohort) in screening.screened]
    analysed = " ".join(participants.analysed_sentence(screening, model, cohort) for cohort in cohorts)
    table = participants.participants(data) if participants.fits_across(data) else cohort_sizes(data)
    flows = [flow_chart(screening, model, cohort) for cohort in cohorts]
    return part_of(Title.PARTICIPANTS, [("", analysed)], [*flows[:1], table, *flows[1:]])


def _decision(data: RunData) -> Part:
    """The opening has it in words."""
    if not (cohorts := decided_cohorts(data)):
        return Part(Title.DECISION)
    html = sheet.evidence(choice_for(data, cohorts[0]), data.run.description.screening.prevalence)
    title = f"Goals, referrals and missed cases, tested on {cohorts[0]}"
    return part_of(Title.DECISION, [], [Panel("decision", title, "", html, DECISION_HEIGHT)])


def _classification(data: RunData) -> Part:
    if not (leading := leading_pairs(data, CLASSIFICATION)):
        return Part(Title.CLASSIFICATION)
    model, cohort = leading[0]
    threshold = data.threshold_in_use(model)
    finding = (
        calls_finding(data, model, cohort, threshold.value)
        if threshold
        else result(data, CLASSIFICATION, model, cohort)
    )
    graded = [
        graded_cohort for _, graded_cohort in _nearest(data, readers.graded_pairs(data))
    ]  # Its curves are in the next.
    curves = [_curves(data, tested_on) for tested_on in _compared_cohorts(data) if tested_on not in graded]
    gaps = gap_chart(data, CLASSIFICATION, HEADLINE_METRIC[CLASSIFICATION])
    by_cup_size = cup_sizes.cup_size_finding(data, model, cohort)
    return part_of(
        Title.CLASSIFICATION,
        [finding, ("", by_cup_size) if by_cup_size else None],
        [_headline_table(data, CLASSIFICATION), *curves, gaps, galleries.worst_ranked(data, model, cohort)],
    )


def _readers(data: RunData) -> Part:
    if not (graded := _nearest(data, readers.graded_pairs(data))):
        return Part(Title.READERS)
    model, cohort = graded[0]
    table = readers.readers(data, test_cohort=cohort, reference=readers.fair_reference(data, cohort))
    columns = {heading: table.columns[heading] for heading in _READER_COLUMNS}
    table = replace(table, name="readers_primary", title=f"Readers on {cohort}", columns=columns)
    curves = [reader_chart(data, model, cohort), _curves(data, cohort)]
    return part_of(Title.READERS, [readers.reader_finding(data, model, cohort)], [*curves, table])


def _cup_ratio(data: RunData) -> Part:
    leading, compared = leading_pairs(data, CLASSIFICATION), cups.compared_with_experts(data)[:1]
    findings = [cups.comparison_finding(data, *pair) for pair in leading]
    findings += [cups.agreement_finding(data, *reference) for reference in compared]
    table = cups.comparisons(data)
    if len(rows := data.plain(table.rows)) < len(table.rows):
        table = replace(table, name=f"{table.name}_primary", title=f"{table.title}, without remedies", rows=rows)
    exhibits = [table, *(bland_altman_chart(data, *reference) for reference in compared)]
    return part_of(Title.CUP_RATIO, [("", finding) for finding in findings if finding], exhibits)


def _screening(data: RunData) -> Part:
    screening = screening_of(data)
    if not (leading := [pair for pair in leading_pairs(data, CLASSIFICATION) if pair in screening.screened]):
        return Part(Title.SCREENING)
    chosen = screening.as_stated(*leading[0])
    paragraphs = [screening_paragraph(screening, chosen), *targets.findings(screening, chosen)[:1]]
    if screening.selected("fairness", chosen)["p_holm"].count():
        paragraphs.append(fairness_paragraph(screening, chosen))
    draw_second = trade_off_chart if targets.choices(screening, chosen) else decision_chart
    accuracy, goals = (
        _primary_analysis(data, view(screening), chosen.cohort)
        for view in (screening_tables.accuracy, screening_tables.verdicts)
    )
    people = None if decided_cohorts(data) else thousand_chart(screening, chosen)  # A decision draws them itself.
    exhibits = [accuracy, goals, people, draw_second(screening, chosen)]
    return part_of(Title.SCREENING, paragraphs, exhibits)


def _sites(data: RunData) -> Part:
    """Of a single run, only where there are sites enough to say what a new one can expect."""
    if not (data.combined or data.table("meta_analysis")["prediction_low"].count()):
        return Part(Title.SITES)
    model = site_tables.pooled_models(data)[0]
    metrics = [metric for metric in site_tables.pooled_rows(data, model) if metric in LOGIT_METRICS]
    spread = " ".join(site_sentences.heterogeneity_finding(data, model, metric) for metric in metrics)
    paragraphs = [None if data.combined else site_sentences.sites_finding(data, model), ("", spread)]
    for compared in data.table("meta_comparisons", metric="auroc").head(1).itertuples():
        paragraphs.append(("", site_sentences.comparison_finding(data, compared.model, compared.comparator, "auroc")))
    forests = [sites_chart(data, model, metric) for metric in metrics]
    return part_of(Title.SITES, paragraphs, [site_tables.meta_analysis(data), *forests, roc_space_chart(data, model)])


def _stress(data: RunData) -> Part:
    if not (pairs := _nearest(data, data.pairs("stress"))):
        return Part(Title.STRESS)
    paragraphs = [supplied.stress_finding(data, *pairs[0]), supplied.guess_finding(data, *pairs[0])]
    paragraphs.append(feeding_paragraph(data, pairs[0][0]))
    return part_of(Title.STRESS, paragraphs, [stress_chart(data, *pairs[0]), galleries.received(data, pairs[0][0])])


def _segmentation(data: RunData) -> Part:
    if not (leading := leading_pairs(data, SEGMENTATION)):
        return Part(Title.SEGMENTATION)
    exhibits = [_headline_table(data, SEGMENTATION), iou_chart(data, leading[0][1]), galleries.worst_outlines(data)]
    return part_of(Title.SEGMENTATION, [outline_finding(data, *leading[0])], exhibits)


def _attention(data: RunData) -> Part:
    if not (leading := [pair for pair in leading_pairs(data, CLASSIFICATION) if pair in data.pairs("attention")]):
        return Part(Title.ATTENTION)
    measured = set(data.table("attention").dropna(subset="value")["test_cohort"])
    charts = [attention_chart(data, cohort, "mass_in_disc") for cohort in _compared_cohorts(data) if cohort in measured]
    return part_of(Title.ATTENTION, [attention.attention_finding(data, *leading[0])], charts)


def _shift(data: RunData) -> Part:
    if len(data.cohorts) < 2 or (spaces := data.table("spaces")["space"]).empty:
        return Part(Title.SHIFT)
    return part_of(Title.SHIFT, [shift_finding(data, spaces.iloc[0])], islice(shift_charts(data, spaces.iloc[0]), 2))


def _causes(data: RunData) -> Part:
    if not (gaps := causes.explained_gaps(data)):
        return Part(Title.CAUSES)
    harmful = [row for row in causes.named_causes(data, gaps[0]) if row["verdict"] == Verdict.COSTS]
    harms = [(causes.cause_name(row["cause"]), row["finding"]) for row in harmful]
    charts = [causes_chart(data, gaps[0]), split_chart(data, gaps[0])]
    return part_of(Title.CAUSES, [causes.why_finding(data, gaps[0]), *harms], charts)


def _remedies(data: RunData) -> Part:
    if not (pairs := _nearest(data, remedy_pairs(data))):
        return Part(Title.REMEDIES)
    charts = [remedies_chart(data, *pairs[0]), labels_chart(data, *pairs[0])]
    return part_of(Title.REMEDIES, [remedy_finding(data, *pairs[0])], charts)


def _limits(data: RunData, shown: Sequence[Notice]) -> Part:
    """`shown` are the warnings that stand beside their figures."""
    sentences = ["The labels are taken as true, and the results may not hold for other cameras or patients."]
    if data.combined:
        sentences += site_sentences.site_caveats(data, site_tables.pooled_models(data)[0])
    elif causes.explained_gaps(data):
        sentences.append(causes.limits(data))
    paragraphs = [("", " ".join(sentences))]
    others = [notice for notice in run_warnings.notices(data) if notice not in shown]
    if topics := dict.fromkeys(notice.kind.topic for notice in others if notice.kind.effect == Effect.LIMITS):
        paragraphs.append((f"{run_warnings.TITLES[Effect.LIMITS]} are in the supplement.", ". ".join(topics) + "."))
    serious = [notice for notice in others if notice.kind.effect in (Effect.CHANGES, Effect.UNKNOWN)]
    return Part(Title.LIMITS, paragraphs, warnings=_warnings(serious, 3 * MOST_WARNINGS))


def _warnings(notices: Sequence[Notice], most: int) -> list[Paragraph]:
    """Where there are too many, each kind comes once before any comes again."""
    kinds = [notice.kind for notice in notices]
    places = sorted(range(len(kinds)), key=lambda place: kinds[:place].count(kinds[place]))[:most]
    shown = [notices[place] for place in sorted(places)]
    warnings = [("" if notice.kind == Kind.UNRANKED else f"{notice.kind.topic}.", str(notice)) for notice in shown]
    if rest := len(notices) - len(shown):
        warnings.append(("", f"The supplement lists {counted(rest, 'more warning')} of these kinds."))
    return warnings


def _nearest(data: RunData, pairs: Sequence[Pair]) -> list[Pair]:
    """The finding's model and cohort if `pairs` has them, or else that model on another cohort, or else the first."""
    leading = leading_pairs(data, CLASSIFICATION)
    models = [model for model, _ in leading]
    return sorted(pairs, key=lambda pair: (pair not in leading, pair[0] not in models))[:1]


def _compared_cohorts(data: RunData) -> list[str]:
    """The finding's cohort, and then one that its model was trained on."""
    model, cohort = leading_pairs(data, CLASSIFICATION)[0]
    tested = data.pairs("metrics", task=CLASSIFICATION)
    own = [name for name in data.models(CLASSIFICATION)[model] if name != cohort and (model, name) in tested]
    return [cohort, *own[:1]]


def _curves(data: RunData, cohort: str) -> Chart | None:
    return roc_chart(data, cohort, data.tested_models(CLASSIFICATION, cohort, remedied=False))


def _headline_table(data: RunData, task: str) -> TableView | None:
    """Models side by side, or a row for each where they would not fit across."""
    if len(data.models(task, remedied=False)) <= MOST_MODELS_ACROSS:
        return matrix_table(data, task)
    view = metric_tables.metrics(data, task, metric=HEADLINE_METRIC[task])
    title = f"{metric_name(HEADLINE_METRIC[task])} of each model on each cohort"
    return replace(view, title=title, rows=_cohort_first(data.plain(view.rows), leading_pairs(data, task)[0][1]))


def _primary_analysis(data: RunData, view: TableView, cohort: str) -> TableView:
    """A screening table's rows by patient with ungradable photographs referred, for the models without a remedy."""
    rows = data.plain(view.rows)
    rows = rows[(rows["unit"] == Unit.PATIENT) & rows["ungradable"].isin([Handling.REFERRED, screening_tables.NONE])]
    columns = {heading: column for heading, column in view.columns.items() if column not in ("unit", "ungradable")}
    line = f"By patient, with ungradable photographs referred. {view.line}"
    title = f"{view.title}: the primary analysis"
    return TableView(f"{view.name}_primary", title, line, _cohort_first(rows, cohort), columns)


def _cohort_first(rows: pd.DataFrame, cohort: str) -> pd.DataFrame:
    return rows.sort_values("test_cohort", key=lambda names: names != cohort, kind="stable")
