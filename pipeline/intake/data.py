"""DATA on a command line: study files, manifests, folders of photographs and DataFrames, read as one study."""

import tomllib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from pipeline.config.settings import Settings
from pipeline.config.study_file import StudyFile, is_study_file, read_study_file
from pipeline.core.problems import Findings, InputError, Problem, one_of
from pipeline.core.vocabulary import CLASSIFICATION, SEGMENTATION
from pipeline.core.warning_kinds import Kind
from pipeline.intake.cohort_tables import read_tables
from pipeline.intake.drafting import Naming, drafted_cohorts, named, names_its_cohort
from pipeline.intake.manifests import Catalogue
from pipeline.intake.model_files import check_trained_on, read_model_files
from pipeline.intake.patterns import warn_of_guess
from pipeline.study.study import Study
from pipeline.tables.sheets import location_of

Source: TypeAlias = str | pd.DataFrame | tuple[str, pd.DataFrame]
UNNAMED = "photographs"  # the cohort of a DataFrame that comes without a name


@dataclass(frozen=True)
class Data:
    sources: Sequence[Source]
    naming: Naming = field(default_factory=Naming)


class _Part(NamedTuple):
    """One source as a study file, which is drafted if the source is none."""

    path: Path  # which the file's paths are relative to
    file: StudyFile
    settings: Settings
    frame: pd.DataFrame | None  # which stands in for a manifest

    @property
    def drafted(self) -> bool:
        return not is_study_file(self.path)


def read_data(
    data: Data, findings: Findings, *, trains: bool = False, profile: str | None = None, cohort: str | None = None
) -> Study:
    """The photographs and readings that `data` lists, with the settings of its first study file.

    With `cohort`, only the cohort of that name is read, with image ids that no other cohort of any study has.
    """
    if not data.sources:
        raise InputError(Problem("DATA", "none is given", "Name a manifest, a study file or a folder of photographs"))
    parts = [_part(source, data.naming, trains, profile, cohort, findings) for source in data.sources]
    _refuse_chance_namesakes(data.sources, parts, findings)
    catalogue, readings = Catalogue(parts[0].path, findings, *([cohort] if cohort else [])), []
    for part in parts:
        before = len(findings.errors)
        readings += read_tables(part.path, part.file, catalogue, findings, part.frame)
        if part.drafted:
            findings.errors[before:] = map(_without_study_file, findings.errors[before:])
            _warn_of_guessed_pattern(part.file, data.naming, catalogue, findings)
    first = next((part for part in parts if not part.drafted), parts[0])
    joined = {
        "synthetic": any(part.file.synthetic for part in parts),
        "leave_out_unreadable": any(part.file.leave_out_unreadable for part in parts),
        "cohorts": {name: cohort for part in parts for name, cohort in part.file.cohorts.items()},
        "models": [
            name if part is first else str(part.path.absolute().parent / name)
            for part in parts
            for name in part.file.models
        ],
    }
    file = catalogue.marked(first.file.model_copy(update=joined))
    return Study(first.path, file, first.settings, catalogue.photographs, catalogue.uses, readings, not findings.errors)


def with_model_files(study: Study, findings: Findings, paths: Sequence[Path] = ()) -> Study:
    """The study with the user's own models: those in `paths`, or else those that its study file lists."""
    with findings.collecting():
        paths = paths or [study.path.parent / name for name in study.file.models]
        study = replace(study, model_files=read_model_files(paths, study.models(CLASSIFICATION)))
        check_trained_on(study.model_files, study.cohorts(CLASSIFICATION), findings)
    return study


def _part(
    source: Source, naming: Naming, trains: bool, profile: str | None, cohort: str | None, findings: Findings
) -> _Part:
    entries: dict[str, Any] | None = None
    frame = None
    if isinstance(source, str):
        name, path = named(source)
        if not is_study_file(path):
            path = path.resolve().parent / "DATA" if path.is_dir() else path
            entries = _drafted_cohort(source, cohort or name, path.parent, naming, trains, findings)
    else:
        name, frame = source if isinstance(source, tuple) else (UNNAMED, source)
        path, sheet = location_of(frame), naming.labels and {"file": str(naming.labels.absolute())}
        entries = {CLASSIFICATION: ["."], "pattern": naming.pattern, "labels": sheet}
    content = entries and {"name": name if trains else UNNAMED, "cohorts": {cohort or name: entries}}
    file, settings = read_study_file(path, profile, findings, trains, content)
    if cohort:
        if cohort not in file.cohorts:
            fix = f"Give --cohort {one_of(list(file.cohorts) or ['NAME'])}"
            findings.error(str(path), f"it has no cohort {cohort!r}", fix)
        findings.raise_errors()
        file = file.model_copy(update={"cohorts": {cohort: file.cohorts[cohort]}})
    return _Part(path, file, settings, frame)


def _drafted_cohort(
    source: str, name: str, folder: Path, naming: Naming, trains: bool, findings: Findings
) -> dict[str, Any]:
    """The entries that `init` would write for a manifest or a folder."""
    (entries,) = tomllib.loads(drafted_cohorts([source], folder, naming, Findings()))["cohorts"].values()
    if not trains:  # A photograph is scored whether it has a label or only a mask.
        entries[CLASSIFICATION] = list(dict.fromkeys(entries.get(CLASSIFICATION, []) + entries.pop(SEGMENTATION, [])))
    guesses = [
        f"{theirs if isinstance(theirs, str) else ' and '.join(theirs)} as {ours}"
        for ours, theirs in entries.get("columns", {}).items()
    ]
    if guesses:
        findings.warn(f"Columns of {name} are read by their headings: {', '.join(guesses)}.", kind=Kind.HOW_READ)
    return dict(entries)


def _warn_of_guessed_pattern(file: StudyFile, naming: Naming, catalogue: Catalogue, findings: Findings) -> None:
    for name, cohort in file.cohorts.items():
        if cohort.pattern and not naming.pattern and not findings.errors:
            photographs = (photograph for photograph in catalogue.photographs.values() if photograph.cohort == name)
            patients = {photograph.path: photograph.patient for photograph in photographs}
            warn_of_guess(cohort.pattern, name, patients, findings)


def _refuse_chance_namesakes(sources: Sequence[Source], parts: Sequence[_Part], findings: Findings) -> None:
    """Two sites that each have a labels.csv would be one cohort, in which their patients 1 are one person."""
    named_by_user = defaultdict(list)
    for source, part in zip(sources, parts, strict=True):
        for name in part.file.cohorts:
            named_by_user[name].append(
                names_its_cohort(source) if isinstance(source, str) else isinstance(source, tuple)
            )
    for name, chosen in named_by_user.items():
        if len(chosen) > 1 and not all(chosen):
            fix = "Name each as COHORT=path: differently, or alike if they number their patients together"
            findings.error("DATA", f"{len(chosen)} of its parts would each be the cohort {name!r}", fix)
            findings.raise_errors()


def _without_study_file(problem: Problem) -> Problem:
    if "under [cohorts." not in problem.cure:
        return problem
    return replace(problem, cure=f"{problem.cure} in a study file, which `fundusgap init` drafts")
