"""Readers' grades."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from pipeline.core.problems import Findings, InputError, Problem, counted
from pipeline.core.screening_terms import NO_MAJORITY
from pipeline.core.vocabulary import GLAUCOMA, GRADE_CALLS, MAJORITY, NORMAL
from pipeline.core.warning_kinds import Kind
from pipeline.study.photographs import Photograph
from pipeline.tables.cells import MISSING_WORDS
from pipeline.tables.reading import Table

COLUMNS = ("image", "reader", "grade")
MOST_READERS = 200  # Every pair of them gets a kappa.

# From a row's image and, if the table has the column, its cohort, to an image id.
Identify = Callable[[str, str], str | None]


@dataclass(frozen=True)
class Reading:
    image_id: str
    reader: str
    grade: str


def readings_of(
    table: Table, grades: list[str | None], identify: Identify, fix: str | None, findings: Findings
) -> list[Reading]:
    """The table's readings, where `grades` are the meanings of its grades.

    `fix` is for a photograph that `identify` does not know. Without one, such rows are passed over with a warning.
    """
    images, readers = table.filled("image", findings), table.filled("reader", findings)
    if (count := len(set(readers))) > MOST_READERS:
        what = f"it has {count:,} readers, and the limit is {MOST_READERS:,}"
        raise InputError(Problem(table.file, what, "Check that the reader column is the right one"))
    first_row: dict[tuple[str, str], int] = {}
    readings, unknown = [], set()
    for row, image, cohort, reader, cell, grade in zip(
        table.rows, images, table.text("cohort"), readers, table.columns["grade"], grades, strict=True
    ):
        if not image or not reader:
            continue
        image_id = identify(image, cohort)
        if image_id is None:
            unknown.add(image)
            if fix:
                findings.error(table.file, f"{image} names no single photograph that is classified", fix, row)
        elif grade is None:
            if cell.casefold() in MISSING_WORDS:  # A misspelt one is reported already.
                findings.error(table.file, "grade is missing", "Write nongradable, or remove the row", row)
        elif reader.casefold() == MAJORITY:
            worked_out = "Remove these rows: the majority is worked out from the other readers"
            findings.error(table.file, f"a reader is named {reader!r}", worked_out, row)
        elif (earlier := first_row.setdefault((image_id, reader), row)) != row:
            findings.error(table.file, f"{reader} already graded {image} in row {earlier}", "Keep one grade", row)
        else:
            readings.append(Reading(image_id, reader, grade))
    if unknown and not fix:
        what = f"{Path(table.file).name} grades {counted(len(unknown), 'photograph')} that its manifest does not list."
        findings.warn(f"{what} Those grades are not read.", sorted(unknown), kind=Kind.HOW_READ)
    return readings


def majority_labels(readings: Iterable[Reading]) -> dict[str, str]:
    """The label that most readers gave each photograph. Ties have none."""
    lead: dict[str, int] = defaultdict(int)
    for reading in readings:
        lead[reading.image_id] += {True: 1, False: -1, None: 0}[GRADE_CALLS[reading.grade]]
    return {image_id: GLAUCOMA if votes > 0 else NORMAL for image_id, votes in lead.items() if votes}


def label_by_majority(
    cohort: str, readings: list[Reading], photographs: dict[str, Photograph], findings: Findings
) -> None:
    disputed, undecided, labels = [], [], majority_labels(readings)
    graded = [photographs[image_id] for image_id in dict.fromkeys(reading.image_id for reading in readings)]
    for photograph in (photograph for photograph in graded if not photograph.suspect):
        label = labels.get(photograph.id)
        photograph.label = photograph.label or label
        if photograph.label is None:
            photograph.why_no_label = NO_MAJORITY
            undecided.append(photograph.name)
        elif label not in (None, photograph.label):
            disputed.append(photograph.name)
    if undecided:
        findings.warn(
            f"The readers of {cohort} tie, or make no call, on {len(undecided):,} of {len(graded):,} graded "
            "photographs, which get no label and are left out. The rest are the easier cases, so every figure on "
            f"{cohort} is flattered. Add a reader, or give those photographs a label in the manifest.",
            undecided,
            kind=Kind.UNDECIDED_LEFT_OUT,
            cohort=cohort,
        )
    if disputed:
        findings.warn(
            f"{cohort} has labels_from_readers, but its manifest differs from their majority on "
            f"{counted(len(disputed), 'photograph')}. The manifest's label is used.",
            disputed,
            kind=Kind.READERS_DIFFER_FROM_LABELS,
            cohort=cohort,
        )
