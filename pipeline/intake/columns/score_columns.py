"""A table of scores, with a row for each photograph and model or with a column for each model."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.core.problems import InputError, Problem, some_of
from pipeline.intake.columns.dialect import Dialect
from pipeline.tables.both_eyes import numbered_names
from pipeline.tables.cells import MISSING_WORDS, as_column_name, as_number, as_word
from pipeline.tables.reading import Table
from pipeline.tables.sheets import TableSource
from pipeline.tables.writing import SYNTHETIC_COLUMN

UNNAMED_COHORT = "scores"  # of a DataFrame with a column for each model and none for the cohort
_SUMMARIES = ("total", "grand total", "sum", "mean", "average")
_OF_A_PHOTOGRAPH = ("image", "label")


def read_scores(source: TableSource, required: Sequence[str], known: Collection[str], dialect: Dialect) -> Table:
    """With a row for each photograph and model.

    The user must say which columns are models: an age or a cup-to-disc ratio looks like a score too.
    """
    headings = dialect.own_headings("score")
    if headings:
        names = numbered_names({"score": headings})
        table = dialect.read(source, _OF_A_PHOTOGRAPH, [*known, *names])
        if absent := [heading for name, heading in names.items() if name not in table.columns]:
            fix = f"Name one of {some_of(table.headings.values(), 20)}"
            raise InputError(Problem(table.file, f"no column is named {', '.join(absent)}", fix))
        if len(headings) > 1 or "model" not in table.columns:
            cohort = Path(table.file).stem if isinstance(source, Path) else UNNAMED_COHORT
            return _one_row_a_model(table, names, known, cohort)
        if table.columns.keys() >= set(required):
            return table
    try:
        return dialect.read(source, required, known)
    except InputError as error:
        if headings or not (likely := _likely_scores(source, known, dialect)):
            raise
        options = " ".join(f'--column "score={heading}"' for heading in likely[:3])
        fix = (
            f"If the scores are in a column for each model, such as {some_of(likely)}, name each: {options}. "
            "Or give each photograph a row for each model, with the columns cohort, model and score"
        )
        raise InputError(*(replace(problem, cure=fix) for problem in error.problems)) from None


def _likely_scores(source: TableSource, known: Collection[str], dialect: Dialect) -> list[str]:
    """The headings of columns with fractions, in a table that has neither `model` nor `score`."""
    try:
        table = dialect.read(source, _OF_A_PHOTOGRAPH)
    except InputError:
        return []
    if table.columns.keys() & {"model", "score"}:
        return []
    return [
        table.headings[name]
        for name, cells in table.attributes(known).items()
        if name in table.headings and any((as_number(cell) or 0) % 1 for cell in cells)
    ]


def _one_row_a_model(table: Table, headings: dict[str, str], known: Collection[str], cohort: str) -> Table:
    """`headings` has the user's heading for each column of scores. A model may leave a whole cohort empty."""
    if "model" in table.columns:
        what = "it has a column model, and several columns are named as scores"
        raise InputError(Problem(table.file, what, "Name one, or give --ignore-column model"))
    if as_word(table.columns["image"][-1]).rstrip(":") in _SUMMARIES:
        raise InputError(Problem(table.file, "the last row sums up the others", "Remove it", table.rows[-1]))
    cohorts = table.names("cohort") if "cohort" in table.columns else [cohort] * len(table.rows)
    cells: list[tuple[int, str]] = []
    for name in headings:
        pairs = zip(cohorts, table.columns[name], strict=True)
        scored = {cohort for cohort, cell in pairs if cell.casefold() not in MISSING_WORDS} or set(cohorts)
        cells += [(index, name) for index, cohort in enumerate(cohorts) if cohort in scored or not cohort]
    shared = table.attributes(known) | {name: table.columns[name] for name in known if name in table.columns}
    shared |= {SYNTHETIC_COLUMN: table.columns[SYNTHETIC_COLUMN]} if table.synthetic else {}
    shared = {name: column for name, column in shared.items() if name not in headings} | {"cohort": cohorts}
    models = {name: table.headings[as_column_name(heading)] for name, heading in headings.items()}
    columns = {name: [column[index] for index, _ in cells] for name, column in shared.items()}
    columns["model"] = [models[name] for _, name in cells]
    columns["score"] = [table.columns[name][index] for index, name in cells]
    return replace(table, rows=[table.rows[index] for index, _ in cells], columns=columns)
