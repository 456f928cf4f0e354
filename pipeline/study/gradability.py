"""A table's `gradable` column."""

from pipeline.core.problems import Findings, counted
from pipeline.core.screening_terms import GRADABLE
from pipeline.study.dialect import Dialect
from pipeline.tables.cells import MISSING_WORDS, as_word
from pipeline.tables.reading import Table

MARKED_UNGRADABLE = "marked so in its manifest"  # a reason in the table that `discs` writes
_SIMILAR_HEADINGS = ("ungradable", "ungradeable", "nongradable", "non_gradable", "gradeable", "gradability")


def gradability(table: Table, dialect: Dialect, findings: Findings) -> list[bool | None]:
    """None where a row does not say. It is also an attribute, which may hold anything, so nothing is refused."""
    if GRADABLE not in table.columns:
        for name in (name for name in _SIMILAR_HEADINGS if name in table.columns):
            findings.warn(
                f"The column {name} is only an attribute: it marks no photograph as ungradable. For that, name a "
                f"column {GRADABLE}, and write false where a photograph cannot be graded."
            )
        return [None] * len(table.rows)
    cells, meanings = table.columns[GRADABLE], dialect.meanings(table, GRADABLE)
    words = {cell: as_word(cell) for cell in set(cells)}
    if unknown := {cell for cell, word in words.items() if word not in meanings and word not in MISSING_WORDS}:
        rows = counted(sum(cell in unknown for cell in cells), "row")
        findings.warn(
            f"The column {GRADABLE} is neither true nor false in {rows}, which count as gradable. "
            f"Say which values mean ungradable {dialect.explaining(GRADABLE)}.",
            map(repr, sorted(unknown)),
        )
    known = {cell: meanings[word] == "true" for cell, word in words.items() if word in meanings}
    stated = [known.get(cell) for cell in cells]
    if not {"mask_origin", "reason"} <= set(table.columns):
        return stated
    return [_unless_the_finders(gradable, why) for gradable, why in zip(stated, table.text("reason"), strict=True)]


def _unless_the_finders(gradable: bool | None, reason: str | None) -> bool | None:
    """`discs` writes the finder's judgement in its manifest. Only marks and corrections are the user's."""
    if reason == MARKED_UNGRADABLE:
        return gradable
    return None if gradable == (not reason) else gradable
