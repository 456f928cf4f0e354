"""A titled part of the report or of its supplement."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dashboard.figures.style import Chart
from dashboard.views.tables import TableView

Paragraph = tuple[str, str]  # a headline, and the sentences that bear it out


@dataclass(frozen=True)
class Panel:
    """A figure that is HTML, as a page shows it: photographs, or a matrix."""

    name: str
    title: str
    line: str
    html: str
    height: int = 0  # in pixels, at most. Only the report needs it, to keep to its length.


Exhibit = Chart | Panel | TableView


@dataclass(frozen=True)
class Part:
    title: str
    paragraphs: Sequence[Paragraph] = ()
    exhibits: Sequence[Exhibit] = ()
    warnings: Sequence[Paragraph] = ()

    @property
    def charts(self) -> list[Chart]:
        return [exhibit for exhibit in self.exhibits if isinstance(exhibit, Chart)]

    @property
    def panels(self) -> list[Panel]:
        return [exhibit for exhibit in self.exhibits if isinstance(exhibit, Panel)]

    @property
    def figures(self) -> list[Exhibit]:
        """In the order of the page."""
        return [*self.panels, *self.charts]

    @property
    def tables(self) -> list[TableView]:
        return [exhibit for exhibit in self.exhibits if isinstance(exhibit, TableView)]

    def __bool__(self) -> bool:
        return bool(self.paragraphs or self.exhibits or self.warnings)


def part_of(title: str, paragraphs: Iterable[Paragraph | None], exhibits: Iterable[Exhibit | None]) -> Part:
    """Without the tables that have no rows, and whatever is None."""
    kept = [exhibit for exhibit in exhibits if exhibit and (not isinstance(exhibit, TableView) or len(exhibit.rows))]
    return Part(title, list(filter(None, paragraphs)), kept)


def identity(exhibit: Exhibit) -> tuple[type, str, str]:
    """The same for an exhibit that is built twice."""
    return type(exhibit), exhibit.name, exhibit.title
