"""Guards against patient ids that would be misread, which would let one person into both training and test."""

import re
from collections import defaultdict
from collections.abc import Iterable

from pipeline.cells import folded
from pipeline.problems import Findings, counted
from pipeline.study.photographs import Photograph
from pipeline.study.tables import Table

_PATIENT_HEADING = re.compile(
    r"(id)?(patient|subject|participant)s?(id|no|nr|num|number|code)?|(pat|pt|person)(id|no|nr)"
    r"|(hospital|chart|medicalrecord)(no|number)|mrn|pid"
)


def looks_like_patient(heading: str) -> bool:
    return bool(_PATIENT_HEADING.fullmatch(re.sub(r"[\W_]", "", heading)))


def refuse_unread_patient_column(table: Table, findings: Findings, cure: str) -> None:
    if "patient" not in table.columns:
        for name in filter(looks_like_patient, table.columns):
            findings.error(table.file, f"the column {name} looks like patient ids, but would not be read so", cure)


def warn_of_divided_ids(photographs: Iterable[Photograph], findings: Findings) -> None:
    """Within one table and cohort, where an id that comes twice is most likely one person."""
    keys = defaultdict(set)
    for each in photographs:
        if each.patient is not None:
            keys[each.listed_in, each.cohort, folded(each.patient)].add(each.patient_key)
    if divided := [patient for (*_, patient), found in keys.items() if len(found) > 1]:
        findings.warn(
            f"Taken for different patients: {counted(len(divided), 'id')} that one table gives under several sources, "
            "or in several letter cases. If each is one person, they may lie in both training and test: "
            "spell them alike, and head a column of cameras camera, not source.",
            divided,
        )
