"""Tables in a user's own column names and values, as a study file or `evaluate`'s options give them."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from pipeline.config.study_file import Cohort, Terms
from pipeline.core.problems import Findings, InputError, Problem, one_of, some_of
from pipeline.intake.columns.sampling import with_sampling_headings
from pipeline.intake.columns.visits import with_visit_heading
from pipeline.tables import spellings
from pipeline.tables.both_eyes import numbered_names, one_row_a_photograph
from pipeline.tables.cells import MISSING_WORDS, as_column_name, as_word
from pipeline.tables.paths import Locator, is_file
from pipeline.tables.reading import Table, read_table
from pipeline.tables.sheets import TableSource


class Dialect:
    def __init__(self, terms: Terms, source: str, findings: Findings) -> None:
        """`source` is where the user gave the terms."""
        self._terms, self._source, self._findings = terms, source, findings
        self._headings: set[str] = set()

    @property
    def tables(self) -> str:
        return "table"

    @property
    def icd_labels(self) -> bool:
        return self._terms.icd_labels

    def own_headings(self, column: str) -> list[str]:
        """The headings that the user gave for one of our columns."""
        return self._terms.columns.get(column, [])

    def naming(self, column: str) -> str:
        """How the user gives their own heading for the column."""
        return f"with --column {column}=HEADING"

    def explaining(self, column: str) -> str:
        """How the user says what their own values in the column mean."""
        return f"with --value {column}.MEANING=VALUE"

    def read(self, source: TableSource, required: Sequence[str], optional: Collection[str] = ()) -> Table:
        names = numbered_names(self._terms.columns)
        needed = {*optional, *names}
        table = read_table(source, required, self._findings, needed, names, self._terms.ignore_columns, self.naming)
        self.note_headings(table)
        return with_sampling_headings(
            with_visit_heading(one_row_a_photograph(table, self._terms.columns, self._findings))
        )

    def note_headings(self, table: Table) -> None:
        self._headings |= table.headings.keys()

    def choices(self, table: Table, column: str) -> list[str | None]:
        fix = f", or say what it means {self.explaining(column)}"
        return table.choices(column, self.meanings(table, column), self._findings, fix)

    def meanings(self, table: Table, column: str) -> dict[str, str]:
        """By word. The user's values come first, then the common spellings that those leave no doubt about."""
        stated = {
            as_word(cell): meaning
            for cell in set(table.text(column)) - {""}
            if (meaning := self._own_meaning(table, column, cell))
        }
        listed = {
            as_word(str(value)): spellings.OF_COLUMN[column][as_word(meaning)]
            for meaning, values in self._terms.values.get(column, {}).items()
            for value in values
        }
        return spellings.still_usual(column, listed) | stated

    def eyes(self, table: Table) -> list[str | None]:
        """Each row's eye: right, left, or else as it is written."""
        meanings = self.meanings(table, "eye")
        return list(map(cache(lambda cell: meanings.get(as_word(cell), cell) or None), table.text("eye")))

    def report_unused_names(self) -> None:
        """A misspelt heading would otherwise pass for a table without patient ids, or keep a column of names."""
        if self._headings:
            for heading in (*numbered_names(self._terms.columns).values(), *self._terms.ignore_columns):
                if as_column_name(heading) not in self._headings:
                    fix = f"Name one of {some_of(sorted(self._headings - {''}), 20)}"
                    self._findings.error(self._source, f"no {self.tables} has a column {heading!r}", fix)

    def _own_meaning(self, table: Table, column: str, cell: str) -> str | None:
        """A value that is spelt out wins over a pattern with *."""
        word = as_word(cell)
        listed = [
            (meaning, as_word(str(value)))
            for meaning, values in self._terms.values.get(column, {}).items()
            for value in values
        ]
        found = {meaning for meaning, value in listed if value == word}
        if not found and word not in MISSING_WORDS:
            found = {meaning for meaning, value in listed if "*" in value and fnmatchcase(word, value)}
        if len(found) > 1:
            what = f"the {column} {cell!r} in {table.file} is listed as both {' and '.join(sorted(found))}"
            self._findings.error(self._source, what, "List it once")
        return spellings.OF_COLUMN[column][as_word(min(found))] if found else None


class CohortDialect(Dialect):
    """Also finds the files that a cohort's tables name."""

    def __init__(self, name: str, cohort: Cohort, study_file: Path, findings: Findings) -> None:
        super().__init__(cohort, str(study_file), findings)
        self.name, self.cohort = name, cohort
        self._folder, self._locator = study_file.parent, Locator(findings)
        self._photograph_paths: dict[tuple[Path, str], Path] = {}

    @property
    def tables(self) -> str:
        return f"table of cohort {self.name!r}"

    def naming(self, column: str) -> str:
        return f"as {column} under [cohorts.{self.name}.columns]"

    def explaining(self, column: str) -> str:
        return f"under [cohorts.{self.name}.values.{column}]"

    def table_path(self, text: str) -> Path:
        return self._locator.locate(self._folder, text)

    def picture_path(self, table: Path, text: str) -> Path:
        """In the cohort's `folder` if it is there, else relative to its table."""
        if self.cohort.folder and (file := self._locator.locate(self.table_path(self.cohort.folder), text)).exists():
            return file
        return self._locator.locate(table.parent, text)

    def photograph_path(self, table: Path, text: str) -> Path:
        """As `picture_path`, or else the one file of that name in the subfolders of the cohort's `folder`."""
        if (table, text) not in self._photograph_paths:
            file = self.picture_path(table, text)
            if self.cohort.folder and not is_file(file):
                folder = self.table_path(self.cohort.folder)
                fitting = self._locator.in_subfolders(folder, text)
                if len(fitting) > 1:
                    what = f"{text} fits several files: {some_of(found.relative_to(folder) for found in fitting)}"
                    self._findings.error(str(table), what, "Write each name with its subfolder and suffix")
                file = fitting[0] if fitting else file
            self._photograph_paths[table, text] = file
        return self._photograph_paths[table, text]


def terms_from_options(
    columns: Sequence[str], values: Sequence[str], ignored: Sequence[str], known: Sequence[str]
) -> Terms:
    """Each of `columns` is OURS=HEADING, and each of `values` [COLUMN.]MEANING=VALUE, for the label by default."""
    headings: dict[str, list[str]] = {}
    for ours, _, heading in (option.partition("=") for option in columns):
        given = headings.setdefault(ours, [])
        if heading not in given:
            given.append(heading)
        if ours not in known or not heading or (len(given) > 1 and ours != "score"):  # Each model may have its scores.
            fix = f"Write it once, as in score=Probability, for {one_of(known)}"
            raise InputError(Problem("--column", f"{ours!r} cannot be given the heading {heading!r}", fix))
    meanings: dict[str, dict[str, list[str | int]]] = {}
    for key, _, value in (option.partition("=") for option in values):
        column, _, meaning = key.rpartition(".")
        meanings.setdefault(column or "label", {}).setdefault(meaning, []).append(value)
    try:
        if not all(option.partition("=")[2] for option in values):
            raise ValueError
        return Terms(columns=headings, values=meanings, ignore_columns=list(ignored))
    except ValueError:
        fix = "Write it as in glaucoma=GON+ or normal=GON-; for another column than label, as in split.train=fit"
        raise InputError(Problem("--value", f"{some_of(values)} cannot be used", fix)) from None
