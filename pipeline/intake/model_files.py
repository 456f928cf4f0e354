"""Model files as a study meets them: their names, the cohorts that they name, and their reference scores."""

import json
import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.model_file import ModelFile, read_model_file
from pipeline.config.study_file import Cohort
from pipeline.core.paths import relative_path
from pipeline.core.problems import Findings, InputError, Problem, one_of
from pipeline.intake.columns.dialect import CohortDialect
from pipeline.intake.manifests import COLUMNS, Catalogue
from pipeline.store.reader import Run
from pipeline.study.photographs import Photograph
from pipeline.tables.cells import folded
from pipeline.tables.paths import is_file

MODEL_FILES = "model_files.json"  # in a run's folder, and in no export
MOST_REFERENCE_ROWS = 100

ModelFiles = dict[Path, ModelFile]


def read_model_files(paths: Sequence[Path], taken: Collection[str] = ()) -> ModelFiles:
    """`taken` are the names of the study's other models."""
    files, findings = {path: read_model_file(path) for path in paths}, Findings()
    names = Counter(map(folded, [*taken, *(model_file.name for model_file in files.values())]))
    for path in (path for path, model_file in files.items() if names[folded(model_file.name)] > 1):
        findings.error(str(path), f"another model is named {files[path].name!r} too", "Give it another name")
    findings.raise_errors()
    return files


def check_trained_on(files: ModelFiles, cohorts: Collection[str], findings: Findings) -> None:
    for path, name in (
        (path, name) for path, model_file in files.items() for name in model_file.trained_on if name not in cohorts
    ):
        fix = f"Name {one_of(list(cohorts))}, or add that cohort's photographs as {name}=manifest, or remove trained_on"
        findings.error(str(path), f"trained_on names {name!r}, which is not a cohort here", fix)


class _ReferenceDialect(CohortDialect):
    """No study file speaks for this table, so a message must not point to one."""

    def naming(self, column: str) -> str:
        return ""

    def explaining(self, column: str) -> str:
        return "in the usual words"


def read_reference(path: Path, file: ModelFile, known: Collection[Photograph]) -> tuple[list[Photograph], list[float]]:
    """The reference table's first photographs, with their developer's scores. Each lies beside the table, or is among
    the `known` photographs.
    """
    findings = Findings()
    dialect = _ReferenceDialect("reference", Cohort(), path, findings)
    source = dialect.table_path(file.reference or "")
    table = dialect.read(source, ["image", "score"], COLUMNS)
    scores, catalogue = table.numbers("score", findings), Catalogue(path, findings, "reference")
    catalogue.add_table(table, source, "", dialect)
    findings.raise_errors()
    by_file = {photograph.file.resolve(): photograph for photograph in known}
    spelt = [
        ([folded(path.as_posix()) for path in (photograph.file, photograph.file.with_suffix(""))], photograph)
        for photograph in known
    ]
    photographs = []
    for listed, score in list(zip(catalogue.photographs.values(), scores, strict=True))[:MOST_REFERENCE_ROWS]:
        ending = folded("/" + listed.path.replace("\\", "/").removeprefix("./"))
        alike = (
            []
            if is_file(listed.file)
            else [photograph for paths, photograph in spelt if any(path.endswith(ending) for path in paths)]
        )
        photographs.append(by_file.get(listed.file.resolve(), alike[0] if len(alike) == 1 else listed))
        if not 0 <= score <= 1:
            findings.error(
                table.file, f"the score is {score:g}", "Give the probability of glaucoma, from 0 to 1", listed.row
            )
    findings.raise_errors()
    return photographs, scores[:MOST_REFERENCE_ROWS]


def note_model_files(paths: Mapping[str, Path], run: Path) -> None:
    """Record the model files' paths relative to the run's folder, for `score` to find them again."""
    if paths:
        relative = {name: relative_path(path.resolve(), run.resolve()) for name, path in paths.items()}
        (run / MODEL_FILES).write_text(json.dumps(relative, indent=2), encoding="utf-8")


def noted_model_files(run: Path) -> dict[str, Path]:
    file = run / MODEL_FILES
    noted = json.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}
    return {name: Path(os.path.normpath(run.resolve() / path)) for name, path in noted.items()}


def _present(name: str, path: Path | None) -> Path:
    if path is None or not path.is_file():
        what = f"the run holds no copy of {name}, and its model file is no longer where it was"
        raise InputError(Problem("--model", what, "Name that file with --model FILE.toml"))
    return path


@dataclass(frozen=True)
class Wanted:
    """The models of a run that `score` is to run."""

    names: list[str]  # empty for all
    files: ModelFiles  # of those that the run holds no copy of


def wanted_models(run: Run, asked: Sequence[str]) -> Wanted:
    """Each of `asked` is a model's name, or the model file of one that has moved."""
    known = run.table("models")["model"].unique().tolist()
    moved = read_model_files(
        [Path(requested) for requested in asked if requested not in known and requested.lower().endswith(".toml")]
    )
    names = [requested for requested in asked if Path(requested) not in moved] + [
        model_file.name for model_file in moved.values()
    ]
    if unknown := [name for name in names if name not in known]:
        raise InputError(Problem("--model", f"the run has no model {unknown[0]!r}", f"Name {one_of(known)}"))
    places = noted_model_files(run.folder) | {model_file.name: path for path, model_file in moved.items()}
    supplied = [name for name in names or known if name in run.description.supplied_models and not run.pseudonymised]
    return Wanted(names, read_model_files([_present(name, places.get(name)) for name in supplied]))
