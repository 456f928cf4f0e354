"""The commands that show, export and combine results."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from fundusgap.arguments import (
    Location,
    Summaries,
    as_list,
    as_named_paths,
    as_optional_path,
    as_path,
    require_between,
)
from fundusgap.runs import Run, announced, load
from fundusgap.screening_flags import as_screening
from fundusgap.shadowing import require_own
from pipeline.config.screening import Names
from pipeline.core.problems import InputError, Problem
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import ARTIFACTS

if TYPE_CHECKING:
    from dashboard.export.exporting import Exported


def dashboard(folder: Location = ARTIFACTS, *, port: int = 8501) -> None:
    """Show results in a browser, on this machine only, until it is interrupted."""
    require_between("--port", port, 1, 65535)
    require_own("dashboard")
    from dashboard.launch import serve

    serve(as_path(folder), port, must_exist=as_path(folder) != ARTIFACTS)


def export(
    folder: Location,
    out: Location,
    *,
    run: str | None = None,
    only: Names = "report,tables,figures,bundle",
    photographs: bool = False,
    key: Location | None = None,
    width_mm: float = 160,
    attribute: Names = (),
    model: Names = (),
    cohort: Names = (),
    quiet: bool = False,
) -> Exported:
    """Write a report, tables, figures and a bundle to host, or `only` some, with pseudonyms, to a new folder.

    `key` is a CSV file to write the key to the pseudonyms to. `attribute` names columns that identify nobody. The
    result lists the attributes that were `shared` as subgroups, and those `withheld`. With "model" in `only`, it
    writes the classifiers that `model` names, or all without a remedy, as ONNX files with their model files. With
    "summary", it writes summary.json for `combine`: of each `cohort` and `model` that is named, or else of all.
    """
    require_between("--width-mm", width_mm, 80, 400)
    require_own("dashboard")
    from dashboard.export.exporting import Request, export

    kinds = [kind.strip() for listed in as_list(only) for kind in listed.split(",")] or [""]
    key_file = as_optional_path(key)
    request = Request(kinds, run, photographs, key_file, width_mm, as_list(attribute), as_list(cohort), as_list(model))
    progress, more = Progress(quiet), None
    if "model" in kinds:
        from pipeline.workflows.export_models import export_models, exportable

        stored = load(folder, run)._stored
        more = partial(export_models, stored, exportable(stored, as_list(model)), progress=progress)
    elif request.models and "summary" not in kinds:
        what = "it chooses the classifiers to write as ONNX, or to summarise"
        raise InputError(Problem("--model", what, "Add --only model or --only summary"))
    return export(as_path(folder), as_path(out), request, progress, more)


def combine(
    summaries: Summaries,
    out: Location,
    *,
    min_sensitivity: float | None = None,
    min_specificity: float | None = None,
    quiet: bool = False,
) -> Run:
    """A random-effects meta-analysis of the files that sites wrote with `export(only="summary")`, published in `out`.

    `summaries` lists the files, each as FILE or "SITE=FILE", or maps sites' names to them. For each goal, it gives the
    chance that a new site meets it. A goal that is not given is the one that the sites stated.
    """
    from pipeline.workflows.combine import combine

    goals = as_screening({"min_sensitivity": min_sensitivity, "min_specificity": min_specificity})
    return announced(combine(as_named_paths(summaries), as_path(out), goals), Progress(quiet))
