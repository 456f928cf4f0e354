"""DATA on a command line: manifests, COHORT=manifest, study files and folders of photographs, as one catalogue."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pipeline.config.study_file import Cohort, StudyFile, check_cohort_name, read_study_file
from pipeline.core.problems import Findings, InputError, Problem
from pipeline.study.check import read_tables
from pipeline.study.drafting import drafted_cohorts, named
from pipeline.study.folders import pictures_in
from pipeline.study.manifests import Catalogue
from pipeline.study.readings import Reading
from pipeline.tables.sheets import location_of

Source = str | pd.DataFrame | tuple[str, pd.DataFrame]
UNNAMED = "photographs"  # the cohort of a DataFrame that comes without a name


@dataclass(frozen=True)
class Data:
    file: StudyFile  # with the cohorts of all sources
    catalogue: Catalogue
    readings: list[Reading]


def read_data(sources: Sequence[Source], findings: Findings) -> Data:
    if not sources:
        raise InputError(Problem("DATA", "none is given", "Name a manifest, a study file or a folder of photographs"))
    parts = [_as_study(source, findings) for source in sources]
    findings.raise_errors()
    catalogue = Catalogue(parts[0][0], findings)
    readings = [each for path, file, frame in parts for each in read_tables(path, file, catalogue, findings, frame)]
    findings.raise_errors()
    files = [file for _, file, _ in parts]
    whole = {flag: any(getattr(file, flag) for file in files) for flag in ("synthetic", "leave_out_unreadable")}
    cohorts = {name: cohort for file in files for name, cohort in file.cohorts.items()}
    return Data(files[0].model_copy(update=whole | {"cohorts": cohorts}), catalogue, readings)


def _as_study(source: Source, findings: Findings) -> tuple[Path, StudyFile, pd.DataFrame | None]:
    """Where its paths start from, its cohorts, and the table that stands in for a manifest."""
    if not isinstance(source, str):
        name, frame = source if isinstance(source, tuple) else (UNNAMED, source)
        return location_of(frame), _one_cohort(name, findings), frame
    name, path = named(source)
    if path.is_dir():
        return path / name, _one_cohort(name, findings), pd.DataFrame({"image": list(map(str, pictures_in(path)))})
    if path.suffix.lower() == ".toml":
        return path, read_study_file(path, None, findings, must_train=False)[0], None
    check_cohort_name(name, "DATA", findings)
    return path, StudyFile.model_validate(tomllib.loads(drafted_cohorts([source], path.parent, Findings()))), None


def _one_cohort(name: str, findings: Findings) -> StudyFile:
    check_cohort_name(name, "DATA", findings)
    return StudyFile(cohorts={name: Cohort(classification=["."])})
