"""DATA on a command line: manifests, COHORT=manifest, study files and folders of photographs, as one catalogue."""

import tomllib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from pipeline.config.study_file import Cohort, StudyFile, check_cohort_name, read_study_file
from pipeline.core.problems import Findings, InputError, Problem
from pipeline.intake.check import read_tables
from pipeline.intake.drafting import Naming, drafted_cohorts, named, names_its_cohort
from pipeline.intake.manifests import Catalogue
from pipeline.intake.patterns import warn_of_guess
from pipeline.study.readings import Reading
from pipeline.tables.sheets import location_of

Source: TypeAlias = str | pd.DataFrame | tuple[str, pd.DataFrame]
UNNAMED = "photographs"  # the cohort of a DataFrame that comes without a name


@dataclass(frozen=True)
class Data:
    file: StudyFile  # with the cohorts of all sources
    catalogue: Catalogue
    readings: list[Reading]
    models: list[Path]  # the model files that study files list


def read_data(sources: Sequence[Source], naming: Naming, findings: Findings) -> Data:
    if not sources:
        raise InputError(Problem("DATA", "none is given", "Name a manifest, a study file or a folder of photographs"))
    parts = [_as_study(source, naming, findings) for source in sources]
    _refuse_chance_namesakes(sources, [file for _, file, _ in parts], findings)
    findings.raise_errors()
    catalogue, readings = Catalogue(parts[0][0], findings), []
    for path, file, frame in parts:
        readings += read_tables(path, file, catalogue, findings, frame)
        if path.suffix.lower() != ".toml":
            findings.errors[:] = [_without_study_file(problem) for problem in findings.errors]
        findings.raise_errors()
    drafted = (file for path, file, _ in parts if path.suffix.lower() != ".toml" and not naming.pattern)
    for name, cohort in (each for file in drafted for each in file.cohorts.items()):
        if cohort.pattern:
            patients = {each.path: each.patient for each in catalogue.photographs.values() if each.cohort == name}
            warn_of_guess(cohort.pattern, name, patients, findings)
    files = [file for _, file, _ in parts]
    whole = {flag: any(getattr(file, flag) for file in files) for flag in ("synthetic", "leave_out_unreadable")}
    cohorts = {name: cohort for file in files for name, cohort in file.cohorts.items()}
    first = next((file for path, file, _ in parts if path.suffix.lower() == ".toml"), files[0])
    models = [path.parent / name for path, file, _ in parts for name in file.models]
    return Data(catalogue.marked(first.model_copy(update=whole | {"cohorts": cohorts})), catalogue, readings, models)


def _as_study(source: Source, naming: Naming, findings: Findings) -> tuple[Path, StudyFile, pd.DataFrame | None]:
    """Where its paths start from, its cohorts, and the table that stands in for a manifest."""
    if not isinstance(source, str):
        name, frame = source if isinstance(source, tuple) else (UNNAMED, source)
        sheet = naming.labels and {"file": str(naming.labels.absolute())}
        cohort = Cohort.model_validate({"classification": ["."], "pattern": naming.pattern, "labels": sheet})
        check_cohort_name(name, "DATA", findings)
        return location_of(frame), StudyFile(cohorts={name: cohort}), frame
    name, path = named(source)
    if path.suffix.lower() == ".toml":
        return path, read_study_file(path, None, findings, must_train=False)[0], None
    check_cohort_name(name, "DATA", findings)
    place = path.resolve().parent / "DATA" if path.is_dir() else path
    drafted = tomllib.loads(drafted_cohorts([source], place.parent, naming, Findings()))["cohorts"][name]
    listed = dict.fromkeys([*drafted.get("classification", []), *drafted.pop("segmentation", [])])
    cohort = Cohort.model_validate(drafted | {"classification": list(listed)})
    if guesses := [f"{' and '.join(theirs)} as {ours}" for ours, theirs in cohort.columns.items()]:
        findings.warn(f"Columns of {name} are read by their headings: {', '.join(guesses)}.")
    return place, StudyFile(cohorts={name: cohort}), None


def _refuse_chance_namesakes(sources: Sequence[Source], files: Sequence[StudyFile], findings: Findings) -> None:
    """Two sites that each have a labels.csv would be one cohort, in which their patients 1 are one person."""
    chosen = defaultdict(list)
    for source, file in zip(sources, files, strict=True):
        for name in file.cohorts:
            chosen[name].append(isinstance(source, tuple) or (isinstance(source, str) and names_its_cohort(source)))
    for name in (name for name, each in chosen.items() if len(each) > 1 and not all(each)):
        cure = "Name each as COHORT=path: differently, or alike if they number their patients together"
        findings.error("DATA", f"{len(chosen[name])} of its parts would each be the cohort {name!r}", cure)


def _without_study_file(problem: Problem) -> Problem:
    if "under [cohorts." not in problem.cure:
        return problem
    return replace(problem, cure=f"{problem.cure} in a study file, which `fundusgap init` drafts")
