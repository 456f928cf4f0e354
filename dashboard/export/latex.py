"""Tables as LaTeX, for the booktabs and longtable packages."""

from dashboard.views.tables import TableView
from pipeline.core.wording import SYNTHETIC

MOST_ROWS_IN_A_FLOAT = 40
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # which \\ would take for its argument
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "×": r"$\times$",
        "–": "--",
        "’": "'",
        "\n": " ",
        "\r": " ",
    }
)


def escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def as_latex(view: TableView, synthetic: bool) -> str:
    shown = view.shown()
    head, *body = (" & ".join(map(escaped, row)) + r" \\" for row in (shown.columns, *shown.to_numpy()))
    caption = rf"\caption{{{escaped(f'{view.title}. {view.line} {SYNTHETIC * synthetic}'.strip())}}}"
    columns = "l" * len(shown.columns)
    if len(body) <= MOST_ROWS_IN_A_FLOAT:
        opening = [r"\begin{table}", r"\centering\footnotesize", caption, rf"\begin{{tabular}}{{{columns}}}"]
        lines = [*opening, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    else:
        opening = [r"{\footnotesize", rf"\begin{{longtable}}{{{columns}}}", caption + r" \\"]
        lines = [*opening, r"\toprule", head, r"\midrule", r"\endhead", *body, r"\bottomrule", r"\end{longtable}}"]
    return "\n".join([r"% Needs \usepackage{booktabs,longtable}", *lines, ""])
