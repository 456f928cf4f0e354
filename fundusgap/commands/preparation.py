"""The commands that prepare and check a study's inputs, and clear its cache."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from fundusgap.arguments import (
    Data,
    Location,
    as_data,
    as_optional_path,
    as_pairs,
    as_path,
)
from pipeline.config.screening import Pairs
from pipeline.core.problems import Findings, InputError, Problem
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import ARTIFACTS

if TYPE_CHECKING:
    import pandas as pd

    from pipeline.core.cache import Usage
    from pipeline.datasets.importers.writing import Imported
    from pipeline.workflows.check import StudyReport


def import_(
    dataset: str,
    folder: Location,
    out: Location,
    *,
    suspects: str | None = None,
    published_split: bool = False,
    source: str | None = None,
    view: str | None = None,
    label: Pairs = (),
    quiet: bool = False,
) -> Imported:
    """Write a manifest in `out` for a public set's unpacked download, or with "folders" for glaucoma/ and normal/.

    `suspects` is the label that they get, and `label` says what folders' names mean, as in {"sick": "glaucoma"}. The
    result has the `manifest`'s path and the `counts`.
    """
    from pipeline.datasets.importers.writing import Choices, import_dataset

    findings, progress = Findings(), Progress(quiet)
    choices = Choices(suspects, published_split, source, view, as_pairs(label))
    imported = import_dataset(dataset, as_path(folder), as_path(out), choices, findings, progress)
    progress.warn(findings.warnings)
    return imported


def init(
    manifests: Location | Iterable[Location] | Mapping[str, object] = (),
    out: Location | None = None,
    *,
    name: str | None = None,
    model: Location | None = None,
    labels: Location | None = None,
    pattern: str | None = None,
    quiet: bool = False,
) -> Path:
    """Write a commented study file for some manifests or folders, and return its path. A mapping names their cohorts.

    `labels` and `pattern` are as for `validate`. With `model` in their place, it drafts that model's model file:
    from an ONNX, torch or weights file, "module:function", or a Hugging Face name.
    """
    from pipeline.intake.drafting import Naming, draft_study

    if hasattr(manifests, "columns"):
        raise InputError(
            Problem("init", "a study file cannot name a DataFrame", "Save it with to_csv, and give that file")
        )
    findings, listed, model = Findings(), as_pairs(manifests), None if model is None else str(as_path(model))
    if bool(listed) == bool(model) and not (listed and str(model).lower().endswith(".toml")):
        raise InputError(Problem("init", "it drafts one file at a time", "Give it either manifests, or --model FILE"))
    if model and not listed:
        from pipeline.learning.supplied.drafting import draft_model_file

        file = as_path(out or f"{Path(model.partition(':')[0] if '/' not in model else model).stem}.toml")
        draft_model_file(model, file, name)
        return file
    file, naming = as_path(out or "study.toml"), Naming(pattern, as_optional_path(labels))
    draft_study(listed, file, name, naming, [Path(model)] if model else [], findings)
    Progress(quiet).warn(findings.warnings)
    return file


def check(study: Data, *, out: Location | None = None, json: bool = False, quiet: bool = False) -> StudyReport:
    """Validate a study file and everything that it names, and count its photographs. Trains nothing.

    `study` may also be any `data` that `validate` takes. `out` is the results folder whose splits `run` would keep.
    With `json`, problems are not raised but listed in the report's `errors`, and nothing is printed; its `as_json()`
    is what the command prints.
    """
    from pipeline.intake.purposes.training import Training
    from pipeline.workflows.check import report

    progress = Progress(quiet or json)
    found = report(Training(as_data(study), as_optional_path(out)), progress)
    progress.warn(found.warnings)
    if found.errors and not json:
        raise InputError(*found.errors)
    return found


def discs(data: Data, out: Location, *, device: str = "auto", quiet: bool = False) -> pd.DataFrame:
    """Outline discs and cups, and write their masks and `discs.csv`, with the ratios, in `out`. Returns that table.

    `data` is a manifest, "COHORT=manifest", a study file, a folder of photographs or a DataFrame, or several of those.
    """
    from pipeline.workflows.discs import discs

    return discs(as_data(data), as_path(out), device, Progress(quiet))


def cache(folder: Location = ARTIFACTS, *, clear: bool = False) -> dict[Path, list[Usage]]:
    """What each cache under `folder` holds for the next run. `clear` deletes that; published runs stay whole."""
    from pipeline.core.cache import find_caches
    from pipeline.store.writer import writing_to

    place = as_path(folder)
    if not place.is_dir():
        raise InputError(Problem(str(place), "there is no such folder", "Name a study's results folder"))
    caches = find_caches(place)
    usage = {found.folder: found.usage() for found in caches}
    if clear and caches:
        with writing_to(place), ExitStack() as locks:  # All are cleared, or none.
            for found in caches:
                locks.enter_context(found.held(partial(_refuse_while_running, found.folder.parent)))
            for found in caches:
                found.clear()
    return usage


def _refuse_while_running(folder: Path) -> None:
    raise InputError(Problem(str(folder), "a run is using its cache", "Wait until that run ends"))
