"""One cohort's own column names and values, as its part of the study file gives them."""

from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from pipeline.cells import MISSING_WORDS, as_column_name, as_word
from pipeline.problems import Findings, some_of
from pipeline.study import spellings
from pipeline.study.icd import label_of_codes
from pipeline.study.locating import Locator
from pipeline.study.study_file import Cohort
from pipeline.study.tables import Table, read_table
from pipeline.vocabulary import NORMAL


class Dialect:
    def __init__(self, name: str, cohort: Cohort, study_file: Path, findings: Findings) -> None:
        self.name, self.cohort = name, cohort
        self._study_file, self._findings = study_file, findings
        self._locator = Locator(findings)
        self._headings: set[str] = set()

    def table_path(self, text: str) -> Path:
        return self._locator.locate(self._study_file.parent, text)

    def picture_path(self, table: Path, text: str) -> Path:
        """In the cohort's `folder` if it is there, else relative to its table."""
        if self.cohort.folder and (file := self._locator.locate(self.table_path(self.cohort.folder), text)).exists():
            return file
        return self._locator.locate(table.parent, text)

    def read(self, path: Path, required: Sequence[str]) -> Table:
        table = read_table(
            path, required, self._findings, {str(ours): theirs for ours, theirs in self.cohort.columns.items()}
        )
        self._headings |= table.headings
        for name in self.cohort.ignore_columns:
            if as_column_name(name) not in required:
                table.columns.pop(as_column_name(name), None)
        return table

    def choices(self, table: Table, column: str) -> list[str | None]:
        cure = f", or say what it means under [cohorts.{self.name}.values.{column}]"
        if column == "label" and self.cohort.icd_labels:
            cure += " (a bare H40 or 365 could be a suspect)"
        return table.choices(column, self.meanings(table, column), self._findings, cure)

    def meanings(self, table: Table, column: str) -> dict[str, str]:
        """The study file's own values come first, then diagnosis codes, then the common spellings."""
        meanings = dict(spellings.OF_COLUMN[column])
        cells = Counter(cell for cell in table.text(column) if cell)
        coded = {}
        if column == "label" and self.cohort.icd_labels:
            coded = {cell: label for cell in cells if (label := label_of_codes(cell))}
            meanings |= {as_word(cell): label for cell, label in coded.items()}
        for cell in cells:
            if meaning := self._own_meaning(table, column, cell):
                meanings[as_word(cell)] = meaning
                coded.pop(cell, None)
        if others := [cell for cell, _ in cells.most_common() if coded.get(cell) == NORMAL]:
            self._findings.warn(
                f"In {self.name}, codes for neither glaucoma nor a suspect count as normal: {some_of(others, 8)}."
            )
        return meanings

    def report_unused_names(self) -> None:
        """A misspelt heading would otherwise pass for a table without patient ids, or keep a column of names."""
        if self._headings:
            for heading in (*self.cohort.columns.values(), *self.cohort.ignore_columns):
                if as_column_name(heading) not in self._headings:
                    cure = f"Name one of {some_of(sorted(self._headings - {''}), 20)}"
                    self._findings.error(
                        str(self._study_file), f"no table of cohort {self.name!r} has a column {heading!r}", cure
                    )

    def _own_meaning(self, table: Table, column: str, cell: str) -> str | None:
        """A value that is spelt out wins over a pattern with *."""
        word = as_word(cell)
        listed = [
            (meaning, as_word(str(value)))
            for meaning, values in self.cohort.values.get(column, {}).items()
            for value in values
        ]
        found = {meaning for meaning, value in listed if value == word}
        if not found and word not in MISSING_WORDS:
            found = {meaning for meaning, value in listed if "*" in value and fnmatchcase(word, value)}
        if len(found) > 1:
            what = f"the {column} {cell!r} in {table.file} is listed as both {' and '.join(sorted(found))}"
            self._findings.error(str(self._study_file), what, "List it once")
        return spellings.OF_COLUMN[column][as_word(min(found))] if found else None
