"""A table's `gradable` column."""

from dataclasses import replace

from pipeline.core.problems import Findings
from pipeline.core.screening_terms import GRADABLE
from pipeline.intake.columns.dialect import Dialect
from pipeline.tables import spellings
from pipeline.tables.reading import Table

MARKED_UNGRADABLE = "marked so in its manifest"  # a reason in the table that `discs` writes
_HEADINGS = (GRADABLE, "gradeable", "gradability", "is_gradable")
_OPPOSITE_HEADINGS = ("ungradable", "ungradeable", "nongradable", "non_gradable", "not_gradable", "is_ungradable")


def gradability(table: Table, dialect: Dialect, findings: Findings) -> list[bool | None]:
    """None where a row does not say. The column is also an attribute."""
    heading = next(filter(table.columns.__contains__, (*_HEADINGS, *_OPPOSITE_HEADINGS)), None)
    if heading is None:
        return [None] * len(table.rows)
    if heading in _HEADINGS:
        words = dialect.choices(replace(table, columns={GRADABLE: table.columns[heading]}), GRADABLE)
    else:
        opposites = {word: "false" if truth == "true" else "true" for word, truth in spellings.TRUTH.items()}
        words = table.choices(heading, spellings.GRADABILITY | opposites, findings)
    stated = [None if word is None else word == "true" for word in words]
    if not {"mask_origin", "reason"} <= set(table.columns):
        return stated
    return [_unless_the_finders(gradable, why) for gradable, why in zip(stated, table.text("reason"), strict=True)]


def _unless_the_finders(gradable: bool | None, reason: str | None) -> bool | None:
    """`discs` writes the finder's judgement in its manifest. Only marks and corrections are the user's."""
    if reason == MARKED_UNGRADABLE:
        return gradable
    return None if gradable == (not reason) else gradable
