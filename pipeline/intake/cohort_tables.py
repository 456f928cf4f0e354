"""The tables that a study file's cohorts name: manifests, folders and readings."""

from pathlib import Path

import pandas as pd

from pipeline.config.study_file import StudyFile, is_study_file
from pipeline.core.problems import Findings
from pipeline.core.vocabulary import CLASSIFICATION, TASKS
from pipeline.intake.columns.dialect import CohortDialect
from pipeline.intake.columns.sampling import settle_sampling
from pipeline.intake.folders import add_photographs
from pipeline.intake.manifests import Catalogue
from pipeline.study.patient_ids import drop_placeholder_ids
from pipeline.study.readings import COLUMNS, Reading, label_by_majority, readings_of


def read_tables(
    path: Path, file: StudyFile, catalogue: Catalogue, findings: Findings, frame: pd.DataFrame | None = None
) -> list[Reading]:
    """Add the cohorts' photographs to `catalogue`. `frame` stands in for the one manifest that `file` names."""
    dialects = [CohortDialect(name, cohort, path, findings) for name, cohort in file.cohorts.items()]
    for dialect in dialects:
        for task in TASKS:
            for manifest in getattr(dialect.cohort, task):
                with findings.collecting():
                    source = dialect.table_path(manifest) if frame is None else frame
                    add_photographs(catalogue, source, task, dialect, findings)
    catalogue.fill_from_tags()
    grades: dict[tuple[str, str], Reading] = {}
    for dialect in dialects:
        readings = _read_cohort_readings(dialect, catalogue, grades, is_study_file(path), findings)
        if dialect.cohort.labels_from_readers:
            label_by_majority(dialect.name, readings, catalogue.photographs, findings)
        dialect.report_unused_names()
    drop_placeholder_ids(catalogue.photographs.values(), findings)
    settle_sampling(catalogue.uses, catalogue.photographs, findings)
    return list(grades.values())


def _read_cohort_readings(
    dialect: CohortDialect,
    catalogue: Catalogue,
    grades: dict[tuple[str, str], Reading],
    named: bool,
    findings: Findings,
) -> list[Reading]:
    """A cohort's readings. They are also added to `grades`, the readings of all cohorts by photograph and reader.

    Unless a study file has `named` the table, it was only found beside the manifest, and may cover other photographs.
    """
    classified = {use.image_id for use in catalogue.uses if (use.task, use.cohort) == (CLASSIFICATION, dialect.name)}
    if dialect.cohort.classification and not classified:
        return []  # Its manifest could not be read, which is reported already.
    fix = f"Give a path, relative to this table, that a classification manifest of {dialect.name!r} lists"
    readings: list[Reading] = []
    for path in map(dialect.table_path, dialect.cohort.readings):

        def identify(image: str, _cohort: str, path: Path = path) -> str | None:
            image_id = catalogue.id_of(dialect.photograph_path(path, image))
            return image_id if image_id in classified else None

        with findings.collecting():
            table = dialect.read(path, COLUMNS)
            meanings = dialect.choices(table, "grade")
            for reading in readings_of(table, meanings, identify, fix if named else None, findings):
                if grades.setdefault((reading.image_id, reading.reader), reading) != reading:
                    image = catalogue.photographs[reading.image_id].path
                    what = f"{reading.reader} gives {image} another grade in another table"
                    findings.error(table.file, what, "Keep one grade")
                readings.append(reading)
    return list(dict.fromkeys(readings))
