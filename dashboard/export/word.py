"""The tables as one Word file, to paste into a manuscript."""

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

from docx import Document, document
from docx.enum.section import WD_ORIENT
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Mm, Pt

from dashboard.export.widths import longest, shared_out
from dashboard.views.tables import TableView
from pipeline.core.wording import SYNTHETIC
from pipeline.tables.cells import printable

MOST_ROWS = 150
PAGE_MM, MARGIN_MM = (297, 210), 15  # A4, on its side
LETTER_MM, PADDING_MM = 1.9, 5


def write_word(views: Mapping[str, TableView], title: str, synthetic: bool, path: Path) -> None:
    """`views` are by their labels in the report and the supplement."""
    word = Document()
    page = word.sections[0]
    page.orientation, (page.page_width, page.page_height) = WD_ORIENT.LANDSCAPE, map(Mm, PAGE_MM)
    page.left_margin = page.right_margin = page.bottom_margin = Mm(MARGIN_MM)
    page.header.paragraphs[0].text = mark = SYNTHETIC if synthetic else ""
    word.styles["Normal"].font.name, word.styles["Normal"].font.size = "Arial", Pt(9)
    word.core_properties.author, word.core_properties.comments = "fundusgap", ""
    word.add_heading(printable(title), 1)
    for label, view in views.items():
        word.add_heading(printable(f"{label}. {view.title}"), 2)
        rest = len(view.rows) - MOST_ROWS
        line = f"{view.line} {mark}" + (f" {view.name}.csv has {rest:,} more rows." if rest > 0 else "")
        word.add_paragraph(printable(line.strip())).paragraph_format.keep_with_next = True
        _add_table(word, view)
    word.save(str(path))


def _add_table(word: document.Document, view: TableView) -> None:
    shown = view.shown(MOST_ROWS)
    lines = [list(shown.columns), *shown.to_numpy().tolist()]
    table = word.add_table(0, len(shown.columns), "Table Grid")
    table.autofit = False
    least, wanted = (PADDING_MM + LETTER_MM * letters for letters in longest(lines))
    for column, width in zip(table.columns, shared_out(least, wanted, PAGE_MM[0] - 2 * MARGIN_MM), strict=True):
        column.width = Mm(width)
    widths = [column.width.twips for column in table.columns]
    rows = "".join(_row(line, widths, is_heading=number == 0) for number, line in enumerate(lines))
    table._tbl.extend(parse_xml(f"<w:tbl {nsdecls('w')}>{rows}</w:tbl>"))


def _row(texts: Sequence[str], widths: Sequence[int], is_heading: bool) -> str:
    """As Word's XML, since python-docx is slow to add cells one by one. A heading repeats on each page."""
    repeated, bold = ("<w:trPr><w:tblHeader/></w:trPr>", "<w:rPr><w:b/></w:rPr>") if is_heading else ("", "")
    cells = (
        f'<w:tc><w:tcPr><w:tcW w:type="dxa" w:w="{width}"/></w:tcPr>'
        f'<w:p><w:r>{bold}<w:t xml:space="preserve">{escape(printable(text))}</w:t></w:r></w:p></w:tc>'
        for text, width in zip(texts, widths, strict=True)
    )
    return f"<w:tr>{repeated}{''.join(cells)}</w:tr>"
