"""Readers' grades."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from pipeline.problems import Findings
from pipeline.study import spellings
from pipeline.study.tables import read_table
from pipeline.vocabulary import GLAUCOMA, GRADE_CALLS, MAJORITY, NORMAL


# From a row's image and, if the table has the column, its cohort, to an image id.
Identify = Callable[[str, str], str | None]


@dataclass(frozen=True)
class Reading:
    image_id: str
    reader: str
    grade: str


def read_readings(path: Path, identify: Identify, cure: str, findings: Findings) -> list[Reading]:
    """`cure` is for a photograph that `identify` does not know."""
    table = read_table(path, ["image", "reader", "grade"], findings)
    images, readers = table.filled("image", findings), table.filled("reader", findings)
    reported = len(findings.errors)
    grades = table.choices("grade", spellings.GRADE, findings)
    misspelt = {problem.row for problem in findings.errors[reported:]}
    first_row: dict[tuple[str, str], int] = {}
    readings = []
    for row, image, cohort, reader, grade in zip(
        table.rows, images, table.text("cohort"), readers, grades, strict=True
    ):
        if not image or not reader or row in misspelt:
            continue
        image_id = identify(image, cohort)
        if image_id is None:
            findings.error(table.file, f"{image} names no single photograph that is classified", cure, row)
        elif grade is None:
            findings.error(table.file, "grade is missing", "Write nongradable, or remove the row", row)
        elif reader.casefold() == MAJORITY:
            cure_majority = "Remove these rows: the majority is worked out from the other readers"
            findings.error(table.file, f"a reader is named {reader!r}", cure_majority, row)
        elif (earlier := first_row.setdefault((image_id, reader), row)) != row:
            findings.error(table.file, f"{reader} already graded {image} in row {earlier}", "Keep one grade", row)
        else:
            readings.append(Reading(image_id, reader, grade))
    return readings


def majority_labels(readings: Iterable[Reading]) -> dict[str, str]:
    """The label that most readers gave each photograph. Ties have none."""
    lead: dict[str, int] = defaultdict(int)
    for reading in readings:
        lead[reading.image_id] += {True: 1, False: -1, None: 0}[GRADE_CALLS[reading.grade]]
    return {image_id: GLAUCOMA if votes > 0 else NORMAL for image_id, votes in lead.items() if votes}
