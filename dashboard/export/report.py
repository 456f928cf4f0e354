"""The report and its supplement, each as one HTML file that needs no server and no network."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

from plotly.offline import get_plotlyjs

from dashboard.export.contents import Title
from dashboard.export.documents import Document, Documents, Numbered
from dashboard.export.length import MOST_ROWS
from dashboard.export.main_text import opening
from dashboard.export.methods import SUPPLEMENTARY, full_methods
from dashboard.export.part import Paragraph, Part, identity
from dashboard.export.plots import plot_json, template_json
from dashboard.figures.style import Chart
from dashboard.views import markup, sentences
from dashboard.views.overview.decision import sheet
from dashboard.views.overview.decision.choice import decided_cohorts
from dashboard.views.run_data import RunData
from dashboard.views.tables import TableView
from pipeline.core.wording import SYNTHETIC

MOST_SUPPLEMENT_ROWS = 2000
MOST_OPEN_ROWS = 25

_STYLE = Path(__file__).with_name("report.css").read_text(encoding="utf-8")
_SCRIPT = """
for (const source of document.querySelectorAll('script.plot')) {
  const {data, layout} = JSON.parse(source.textContent);
  Plotly.newPlot(source.previousElementSibling, data, {...layout, template}, {displayModeBar: false, responsive: true});
}
// For browsers that cannot open a collapsed table by a style.
onbeforeprint = () => document.querySelectorAll('details').forEach(table => table.open = true);
"""


def report_html(data: RunData, documents: Documents) -> str:
    report, supplement = documents.report, documents.supplement
    (headline, detail), *further = opening(data)
    body = [
        *_head(data, "report", [part.title for part in report.parts], (supplement.file, "Supplement")),
        f"<h1>{markup.with_terms(headline)}</h1>",
        _paragraph(("", detail)),
        f'<div class="further">{"".join(map(_paragraph, further))}</div>',
    ]
    more = {
        part.title: _link(supplement, part.title, _numbers(supplement, part) or part.title) for part in supplement.parts
    }
    more[Title.METHODS] = _link(supplement, Title.METHODS, "the methods in full")
    for part in report.parts:
        link = f'<nav class="more">In the supplement: {more[part.title]}.</nav>' if part.title in more else ""
        body.append(_section(part.title, [*_blocks(data, part, report, supplement), link]))
    return _page(f"{data.run.description.study}: report", [*body, _foot(data)], "report")


def supplement_html(data: RunData, documents: Documents) -> str:
    report, supplement = documents.report, documents.supplement
    methods = (f"<h3>{escape(heading)}</h3>{_paragraph(('', text))}" for heading, text in full_methods(data))
    body = [
        *_head(
            data, "supplement", [Title.METHODS, *(part.title for part in supplement.parts)], (report.file, "Report")
        ),
        "<h1>Supplement</h1>",
        f'<p>This holds all that the <a href="{report.file}">report</a> leaves out. Read the report first.</p>',
        _section(Title.METHODS, methods, SUPPLEMENTARY),
    ]
    in_report = {part.title for part in report.parts}
    for part in supplement.parts:
        back = f'<nav class="more">In the report: {_link(report, part.title, part.title)}.</nav>'
        body.append(_section(part.title, [back if part.title in in_report else "", *_blocks(data, part, supplement)]))
    return _page(f"{data.run.description.study}: supplement", [*body, _foot(data)], "supplement")


def _page(title: str, body: Iterable[str], style: str) -> str:
    """A document that opens offline and prints on A4. `body` is HTML already, and `style` a class of report.css."""
    inner = "".join(body)
    scripts = f"<script>{get_plotlyjs()}</script><script>const template = {template_json()};{_SCRIPT}</script>"
    scripts = scripts if "plotly-graph-div" in inner else ""
    return markup.document(title, f'<body class="{style}">{inner}{scripts}</body>', _STYLE)


def _head(data: RunData, name: str, titles: Sequence[str], other: tuple[str, str]) -> Iterator[str]:
    """`other` is the other document's file and name."""
    description = data.run.description
    yield markup.brand(f"{description.study}, {name} of run {description.run}, published {description.published}")
    links = "".join(f'<a href="#{_anchor(title)}">{escape(title)}</a>' for title in titles)
    links += f'<a href="{sheet.FILE}"><b>The decision on one page</b></a>' if decided_cohorts(data) else ""
    yield f'<nav class="contents">{links}<a href="{other[0]}"><b>{other[1]}</b></a></nav>'
    if data.run.synthetic:
        yield markup.note(SYNTHETIC, warning=True)


def _foot(data: RunData) -> str:
    pseudonyms = "" if data.combined else " File names and patient ids are pseudonyms."
    return markup.caption(
        f"{sentences.kinds_of_model(data)}{pseudonyms} fundusgap is a research tool, not a diagnostic device."
    )


def _section(title: str, blocks: Iterable[str], heading: str = "") -> str:
    return f'<section id="{_anchor(title)}"><h2>{escape(heading or title)}</h2>{"".join(blocks)}</section>'


def _blocks(data: RunData, part: Part, document: Document, supplement: Document | None = None) -> Iterator[str]:
    """`supplement` is given for the report, whose text cites its exhibits and whose long tables are cut short."""
    panels, tables, charts = (
        [document.numbered[identity(exhibit)] for exhibit in exhibits]
        for exhibits in (part.panels, part.tables, part.charts)
    )
    cited = _cited(document, part) if supplement else ""
    yield from (_paragraph(paragraph, "" if place else cited) for place, paragraph in enumerate(part.paragraphs))
    for topic, text in part.warnings:
        yield f'<div class="fg-note warning"><b>{escape(topic)}</b> {markup.with_terms(text)}</div>'
    marks = "".join(f" ({mark})" for mark in sentences.marks(data))
    yield from (_figure(panel, marks) for panel in panels)
    rows = [
        f'<div class="charts">{"".join(_figure(chart, marks) for chart in charts[place : place + 2])}</div>'
        for place in range(0, len(charts), 2)
    ]
    shown_tables = [_table(table, supplement) for table in tables]
    yield from [*shown_tables, *rows] if supplement else [*rows, *shown_tables]


def _paragraph(paragraph: Paragraph, cited: str = "") -> str:
    """`cited` is HTML. It follows the headline, or the text if there is none."""
    headline, text = (markup.with_terms(words) for words in paragraph)
    if not headline:
        return f'<p class="passage">{text.removesuffix(".")}{cited}.</p>' if cited else f'<p class="passage">{text}</p>'
    stop = "" if headline.endswith("?") else "."
    return f'<p class="passage"><b>{headline.removesuffix(".")}{cited}{stop}</b> {text}</p>'


def _figure(numbered: Numbered, marks: str) -> str:
    exhibit = numbered.exhibit
    assert not isinstance(exhibit, TableView)
    if isinstance(exhibit, Chart):
        plot = f'<script class="plot" type="application/json">{plot_json(exhibit)}</script>'
        drawn = f'<div class="plotly-graph-div" style="height:{exhibit.figure.layout.height}px"></div>{plot}'
    else:
        drawn = exhibit.html
    caption = f"<figcaption>{_title(numbered, marks)} {markup.with_terms(exhibit.line)}</figcaption>"
    return f'<figure class="exhibit" id="{_anchor(numbered.label)}"><div>{drawn}</div>{caption}</figure>'


def _table(numbered: Numbered, supplement: Document | None) -> str:
    view, most = numbered.exhibit, MOST_ROWS if supplement else MOST_SUPPLEMENT_ROWS
    assert isinstance(view, TableView)
    rest = ""
    if len(view.rows) > most:
        whole = supplement and supplement.numbered[identity(view)].label
        place = _link(supplement, whole, whole) if supplement and whole else escape(f"tables/{view.name}.csv")
        rest = f'<nav class="more">These are the first {most:,} of {len(view.rows):,} rows. {place} has all.</nav>'
    inner = f"<summary>{_title(numbered)}</summary>{markup.caption(view.line)}{markup.table(view.shown(most))}{rest}"
    state = " open" if supplement or len(view.rows) <= MOST_OPEN_ROWS else ""
    return f'<details class="exhibit" id="{_anchor(numbered.label)}"{state}>{inner}</details>'


def _title(numbered: Numbered, marks: str = "") -> str:
    title = markup.with_terms(numbered.exhibit.title + marks)
    return f'<b><span class="reference">{numbered.label}.</span> {title}.</b>'


def _cited(document: Document, part: Part) -> str:
    words = _numbers(document, part)
    return f'<span class="reference"> ({words})</span>' if words else ""


def _numbers(document: Document, part: Part) -> str:
    """Of a part's exhibits, such as “Figures S3 to S9, Table S4”."""
    ranges = []
    for exhibits in (part.figures, part.tables):
        if numbered := [document.numbered[identity(exhibit)] for exhibit in exhibits]:
            first, last = numbered[0], numbered[-1]
            joint = "and" if len(numbered) == 2 else "to"
            ranges.append(first.label if first is last else f"{first.kind}s {first.number} {joint} {last.number}")
    return ", ".join(ranges)


def _link(document: Document, target: str, words: str) -> str:
    return f'<a href="{document.file}#{_anchor(target)}">{escape(words)}</a>'


def _anchor(title: str) -> str:
    return escape(title.replace(" ", "-"))
