"""One HTML file that needs nothing else: no server and no network."""

from collections.abc import Iterator, Sequence
from html import escape

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from dashboard.export.contents import MOST_COHORTS_DRAWN, WHY, Part
from dashboard.export.methods import methods_paragraph
from dashboard.figures.style import Chart
from dashboard.views import markup, sentences, supplied
from dashboard.views.cards import attention_cards, no_link, outline_cards, scored_cards
from dashboard.views.names import pair_label
from dashboard.views.overview import cohorts, matrices, summary
from dashboard.views.pictures import OUTLINE_KEY
from dashboard.views.run_data import RunData
from dashboard.views.tables import TableView
from dashboard.views.why.causes import explained_gaps
from dashboard.views.why.examples import evidence
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION
from pipeline.core.wording import HEADLINE_METRIC, SYNTHETIC

MOST_TABLE_ROWS = 2000
MOST_OPEN_ROWS = 25
EXAMPLES = 6

_POLICY = "default-src 'none'; img-src data: blob:; style-src 'unsafe-inline'; script-src 'unsafe-inline' 'unsafe-eval'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1d2330; background: #fff; }
body { max-width: 72rem; margin: 1.5rem auto; padding: 0 1.5rem; }
body > div, body > details, body > nav { margin: 1rem 0; }
body > h2 { font-size: 1.5rem; border-bottom: 1px solid #8886; margin: 2.5rem 0 0.5rem; }
nav { display: flex; flex-wrap: wrap; gap: 0 1rem; }
nav a { color: #0072b2; }
summary { cursor: pointer; font-weight: 600; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 30rem), 1fr)); gap: 1rem 2rem; }
.charts > div { break-inside: avoid; min-width: 0; max-width: 40rem; }
@media screen and (max-width: 640px) { body { padding: 0 0.8rem; } }
@media print {
  body { margin: 0; padding: 0; font-size: 13px; print-color-adjust: exact; }
  nav { display: none; }
  .charts { display: block; }
  .fg-scroll { max-height: none; overflow: visible; }
  .fg-table, .fg-matrix small { font-size: 9px; }
  .fg-table th, .fg-table td { padding: 0.1rem 0.4rem 0.1rem 0; }
  .fg-table td { overflow-wrap: anywhere; min-width: 4.6em; }
  .fg-matrix td { white-space: normal; }
  .fg-term { text-decoration: none; }
  tr, .fg-card, .fg-finding { break-inside: avoid; }
  h2, summary, .fg-section { break-after: avoid; }
  details::details-content { content-visibility: visible; }
}
"""
# For browsers that cannot open a collapsed table by a style.
_PRINT_ALL = "onbeforeprint = () => document.querySelectorAll('details').forEach(each => each.open = true)"


def report_html(data: RunData, parts: Sequence[Part], photographs: bool) -> str:
    description = data.run.description
    titles = ["Methods", *(part.title for part in parts), *["Photographs"] * photographs]
    body = [
        markup.brand(f"{description.study}, run {description.run}, published {description.published}"),
        "<nav>" + "".join(f'<a href="#{title}">{title}</a>' for title in titles) + "</nav>",
        *_summary(data),
        f'<h2 id="Methods">Methods</h2>{markup.paragraph(methods_paragraph(data))}',
    ]
    for part in parts:
        body.append(f'<h2 id="{part.title}">{part.title}</h2>')
        body += (markup.section(headline) + markup.paragraph(text) for headline, text in part.paragraphs)
        if part.title == WHY:
            body += _evidence(data)
        body.append(
            f'<div class="charts">{"".join(_chart(chart, sentences.marks(data)) for chart in part.charts)}</div>'
        )
        body += map(_table, part.tables)
    if photographs:
        body += ['<h2 id="Photographs">Photographs</h2>', *_examples(data)]
    pseudonyms = "" if data.combined else "File names and patient ids are pseudonyms. "
    body.append(markup.caption(f"{pseudonyms}fundusgap is a research tool, not a diagnostic device."))
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f"<title>{escape(description.study)} · fundusgap</title>"
        f'<meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<style>{markup.STYLE}{_STYLE}</style><script>{get_plotlyjs()}</script><script>{_PRINT_ALL}</script>"
        f"</head><body>{''.join(body)}</body></html>"
    )


def _summary(data: RunData) -> Iterator[str]:
    if data.run.synthetic:
        yield markup.note(SYNTHETIC, warning=True)
    yield markup.heading(*summary.main_finding(data))
    yield markup.warnings(cohorts.warnings(data))
    yield markup.caption(sentences.kinds_of_model(data))
    for task, metric in HEADLINE_METRIC.items():
        if len(rows := matrices.matrix_rows(data, task, metric)):
            yield markup.section(matrices.TITLES[task], matrices.matrix_line(data, task, metric))
            yield matrices.matrix(data, rows)
    yield from (markup.lead(lead.text) for lead in summary.further_findings(data))
    if len(data.cohorts) > MOST_COHORTS_DRAWN and not data.combined:
        yield markup.note(f"Figures are drawn for the first {MOST_COHORTS_DRAWN} cohorts; the tables cover all.")
    yield _table(cohorts.cohort_sizes(data))


def _evidence(data: RunData) -> Iterator[str]:
    for gap in explained_gaps(data)[:1]:
        yield markup.section(f"The evidence: {pair_label(data, gap.model, gap.other_cohort)}")
        yield f"<div>{evidence(data, gap, no_link)}</div>"


def _chart(chart: Chart, marks: Sequence[str]) -> str:
    figure = go.Figure(chart.figure).update_layout(template="plotly_white")
    drawn = figure.to_html(
        full_html=False, include_plotlyjs=False, default_height=figure.layout.height, config={"displayModeBar": False}
    )
    title = chart.title + "".join(f" ({mark})" for mark in marks)
    return f"<div>{markup.section(title)}{drawn}{markup.caption(chart.line)}</div>"


def _table(view: TableView) -> str:
    rest = len(view.rows) - MOST_TABLE_ROWS
    line = view.line + (f" tables/{view.name}.csv has {rest:,} more rows." if rest > 0 else "")
    inner = f"<summary>{escape(view.title)}</summary>{markup.caption(line)}{markup.table(view.shown(MOST_TABLE_ROWS))}"
    return f"<details{' open' if len(view.rows) <= MOST_OPEN_ROWS else ''}>{inner}</details>"


def _examples(data: RunData) -> Iterator[str]:
    """The worst cases of the model and cohort that the finding is about."""
    for model in data.supplied:
        yield markup.section(f"What {model} received", supplied.how_fed(data, model))
        yield from (
            markup.gallery(cards[:EXAMPLES]) for cards in supplied.input_cards(data, model, data.cohorts[0], no_link)
        )
    if data.tested_cohorts(CLASSIFICATION):
        model, cohort = sentences.default_pair(data, CLASSIFICATION)
        rows = data.tested("predictions", model, cohort)
        worst = rows.loc[(rows["score"].rank(pct=True) - rows["glaucoma"]).abs().nlargest(EXAMPLES).index]
        yield markup.section(f"The worst ranked photographs: {pair_label(data, model, cohort)}")
        if len(data.table("attention")):
            yield markup.gallery(
                attention_cards(data, worst["image_id"].tolist(), list(data.models(CLASSIFICATION)), no_link), 30
            )
        else:
            yield markup.gallery(scored_cards(data, worst, no_link))
    if data.models(SEGMENTATION):
        model, cohort = sentences.default_pair(data, SEGMENTATION)
        ids = data.tested("segmentations", model, cohort).nsmallest(EXAMPLES, "iou")["image_id"].tolist()
        yield markup.section(f"The worst outlines: {pair_label(data, model, cohort)}", OUTLINE_KEY)
        yield markup.gallery(outline_cards(data, model, ids, no_link))
