"""Divides an export between the report and its supplement, and numbers the tables and figures of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from dashboard.export.checklists import checklists
from dashboard.export.contents import Title, parts
from dashboard.export.length import MOST_ROWS, within_length
from dashboard.export.main_text import opening, sections
from dashboard.export.part import Exhibit, Part, identity
from dashboard.views.run_data import RunData
from dashboard.views.tables import TableView
from pipeline.core.vocabulary import CLASSIFICATION


@dataclass(frozen=True)
class Numbered:
    kind: str  # Figure or Table
    number: str  # such as 3 or S3
    exhibit: Exhibit

    @property
    def label(self) -> str:
        return f"{self.kind} {self.number}"


@dataclass(frozen=True)
class Document:
    file: str
    prefix: str  # of its numbers
    parts: Sequence[Part]

    @cached_property
    def numbered(self) -> dict[object, Numbered]:
        """By `identity`, in the order of the pages."""
        by_kind: dict[str, Sequence[Exhibit]] = {
            "Figure": [figure for part in self.parts for figure in part.figures],
            "Table": [table for part in self.parts for table in part.tables],
        }
        return {
            identity(exhibit): Numbered(kind, f"{self.prefix}{number}", exhibit)
            for kind, exhibits in by_kind.items()
            for number, exhibit in enumerate(exhibits, 1)
        }


@dataclass(frozen=True)
class Documents:
    report: Document
    supplement: Document

    @property
    def numbered(self) -> list[Numbered]:
        """Each exhibit once. A table that the report cuts short has its number in the supplement."""
        return list((self.report.numbered | self.supplement.numbered).values())


def documents_of(data: RunData) -> Documents:
    """Whatever the report does not show whole is in the supplement."""
    wanted = sections(data)
    report = Document("report.html", "", within_length(opening(data), wanted))
    rest = _without(_joined([*parts(data), *wanted]), report.parts)
    documents = Documents(report, Document("supplement.html", "S", rest))
    if data.combined or not data.tested_cohorts(CLASSIFICATION):
        return documents
    places = [
        (found.label, found.exhibit)
        for document in (report, documents.supplement)
        for found in document.numbered.values()
    ]
    with_checklists = [*rest, Part(Title.CHECKLISTS, exhibits=list(checklists(data, places)))]
    return Documents(report, replace(documents.supplement, parts=with_checklists))


def _joined(some_parts: Sequence[Part]) -> list[Part]:
    """Parts of one title become one, with each paragraph and exhibit once."""
    joined = []
    for title in dict.fromkeys(part.title for part in some_parts):
        namesakes = [part for part in some_parts if part.title == title]
        paragraphs = dict.fromkeys(paragraph for part in namesakes for paragraph in part.paragraphs)
        exhibits = {identity(exhibit): exhibit for part in namesakes for exhibit in part.exhibits}
        joined.append(Part(title, list(paragraphs), list(exhibits.values())))
    return joined


def _without(everything: Sequence[Part], shown: Sequence[Part]) -> list[Part]:
    paragraphs = {paragraph for part in shown for paragraph in part.paragraphs}
    placed = {identity(exhibit) for part in shown for exhibit in part.exhibits if not _is_cut_short(exhibit)}
    rest = []
    for part in everything:
        exhibits = [exhibit for exhibit in part.exhibits if identity(exhibit) not in placed]
        placed.update(map(identity, exhibits))
        rest.append(Part(part.title, [text for text in part.paragraphs if text not in paragraphs], exhibits))
    return list(filter(None, rest))


def _is_cut_short(exhibit: Exhibit) -> bool:
    return isinstance(exhibit, TableView) and len(exhibit.rows) > MOST_ROWS
