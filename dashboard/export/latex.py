"""Tables as LaTeX, for the booktabs and longtable packages."""

import re
import textwrap
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from pylatexenc.latexencode import unicode_to_latex

from dashboard.export.widths import longest, shared_out
from dashboard.views.tables import TableView
from pipeline.core.arrays import Floats
from pipeline.core.wording import SYNTHETIC
from pipeline.tables.cells import printable

MOST_LINES_IN_A_FLOAT = 36
LONGEST_WORD, PADDING = 16, 2  # in letters
_LETTERS = {r"\footnotesize": 100, r"\scriptsize": 112, r"\tiny": 132}  # on a line of 16 cm
_BEYOND_PDFLATEX = re.compile(r"[^\x00-\xff\u0100-\u017e]")
_NOT_A_LETTER = re.compile(r"[^\w ]|_")


def escaped(text: str) -> str:
    """Letters stay as they are, since the commands for other scripts would need packages of their own."""
    one_line = re.sub(r"\s", " ", printable(text))
    commands = _NOT_A_LETTER.sub(lambda symbol: unicode_to_latex(symbol[0], unknown_char_warning=False), one_line)
    return commands.replace("|", r"\textbar{}")  # LaTeX's default fonts print a dash for it.


def as_latex(view: TableView, synthetic: bool) -> str:
    """The table as LaTeX. It fills at most the line, whatever the document's width."""
    shown = view.shown()
    cells = [list(shown.columns), *shown.to_numpy().tolist()]
    size, widths = _layout(cells)
    columns = "".join(rf"p{{\dimexpr{share:.4f}\linewidth-2\tabcolsep}}" for share in widths)
    head, *body = (" & ".join(map(_cell, row)) + r" \tabularnewline" for row in cells)
    words = f"{view.title}. {view.line} {SYNTHETIC if synthetic else ''}"
    caption = rf"\caption{{{escaped(words.strip())}}}"
    style = rf"{size}\setlength{{\tabcolsep}}{{3pt}}"
    text_lines = sum(
        max(len(text) // (share * _LETTERS[size]) + 1 for text, share in zip(row, widths, strict=True)) for row in cells
    )
    if text_lines <= MOST_LINES_IN_A_FLOAT:
        opening = [r"\begin{table}", rf"\centering{style}", caption, rf"\begin{{tabular}}{{{columns}}}"]
        lines = [*opening, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    else:
        opening = [f"{{{style}", rf"\begin{{longtable}}{{{columns}}}", caption + r" \\"]
        lines = [*opening, r"\toprule", head, r"\midrule", r"\endhead", *body, r"\bottomrule", r"\end{longtable}}"]
    text = "\n".join([*lines, ""])
    engine = "; compile with XeLaTeX or LuaLaTeX, for its names" if _BEYOND_PDFLATEX.search(text) else ""
    return rf"% Needs \usepackage{{booktabs,longtable}}{engine}" + f"\n{text}"


def _layout(cells: Sequence[Sequence[str]]) -> tuple[str, Floats]:
    """The largest type at which no word must be broken, and each column's share of the line."""
    words, whole = longest(cells)
    least, wanted = np.minimum(words, LONGEST_WORD) + PADDING, whole + PADDING
    size = next((size for size, letters in _LETTERS.items() if least.sum() <= letters), list(_LETTERS)[-1])
    return size, 0.999 * shared_out(least, wanted, _LETTERS[size]) / _LETTERS[size]


@lru_cache(4096)  # Most cells repeat a model, a cohort or a metric.
def _cell(text: str) -> str:
    return r"\raggedright " + " ".join(r"\allowbreak{}".join(map(escaped, _pieces(word))) for word in text.split())


def _pieces(word: str) -> list[str]:
    """A name, a path or a checksum can be longer than its column. It may break where its parts join, or anywhere."""
    parts = re.split(r"(?<=[/_+@])(?=.)", word)
    return [piece for part in parts for piece in (textwrap.wrap(part, 4) if len(part) > LONGEST_WORD else [part])]
