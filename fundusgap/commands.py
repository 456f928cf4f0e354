"""A function for each command. Each imports what it needs, so that only those that run a network wait for torch.

Bad input raises InputError. Progress and warnings go to stderr, or to the notebook, unless `quiet`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from fundusgap.arguments import (
    Data,
    Location,
    Names,
    Pairs,
    Summaries,
    Table,
    Thresholds,
    as_list,
    as_named_paths,
    as_pairs,
    as_path,
    as_screening,
    as_sources,
    as_table,
    as_values,
    require_between,
)
from fundusgap.runs import Run, load
from fundusgap.shadowing import require_own
from pipeline.core.problems import Findings, InputError, Problem
from pipeline.core.progress import Progress
from pipeline.core.vocabulary import ARTIFACTS

if TYPE_CHECKING:
    import pandas as pd

    from dashboard.export.exporting import Exported
    from pipeline.core.cache import Usage
    from pipeline.datasets.importers.writing import Imported
    from pipeline.workflows.check import StudyReport
    from pipeline.workflows.plan import Plan
    from pipeline.workflows.sample import Drawn

EXPORTS = "report,tables,figures,bundle"


def check(study: Location, *, out: Location | None = None, json: bool = False, quiet: bool = False) -> StudyReport:
    """Validate a study file and everything that it names, and count its photographs. Trains nothing.

    `out` is the results folder whose splits `run` would keep. With `json`, problems are not raised but listed in the
    report's `errors`, and nothing is printed; its `as_json()` is what the command prints.
    """
    from pipeline.workflows.check import report

    progress = Progress(quiet or json)
    found = report(as_path(study), as_path(out) if out else None, progress)
    progress.warn(found.warnings)
    if found.errors and not json:
        raise InputError(*found.errors)
    return found


@overload
def run(
    study: Location | None = ...,
    *,
    out: Location | None = ...,
    profile: str | None = ...,
    device: str = ...,
    seeds: int | None = ...,
    folds: int | None = ...,
    estimate: Literal[False] = ...,
    ray: str | None = ...,
    trials_at_once: int = ...,
    planted: bool = ...,
    threshold: Thresholds = ...,
    prevalence: float | None = ...,
    min_sensitivity: float | None = ...,
    min_specificity: float | None = ...,
    margin: float | None = ...,
    against: Names | None = ...,
    bands: Pairs | None = ...,
    prespecified: bool = ...,
    attribute: Names | None = ...,
    quiet: bool = ...,
) -> Run: ...
@overload
def run(
    study: Location | None = ...,
    *,
    out: Location | None = ...,
    profile: str | None = ...,
    device: str = ...,
    seeds: int | None = ...,
    folds: int | None = ...,
    estimate: bool,
    ray: str | None = ...,
    trials_at_once: int = ...,
    planted: bool = ...,
    threshold: Thresholds = ...,
    prevalence: float | None = ...,
    min_sensitivity: float | None = ...,
    min_specificity: float | None = ...,
    margin: float | None = ...,
    against: Names | None = ...,
    bands: Pairs | None = ...,
    prespecified: bool = ...,
    attribute: Names | None = ...,
    quiet: bool = ...,
) -> Run | None: ...
def run(
    study: Location | None = None,
    *,
    out: Location | None = None,
    profile: str | None = None,
    device: str = "auto",
    seeds: int | None = None,
    folds: int | None = None,
    estimate: bool = False,
    ray: str | None = None,
    trials_at_once: int = 1,
    planted: bool = False,
    threshold: Thresholds = None,
    prevalence: float | None = None,
    min_sensitivity: float | None = None,
    min_specificity: float | None = None,
    margin: float | None = None,
    against: Names | None = None,
    bands: Pairs | None = None,
    prespecified: bool = False,
    attribute: Names | None = None,
    quiet: bool = False,
) -> Run | None:
    """Train and test every model of a study file, and publish the results in `out`. A run that was stopped goes on.

    Without `study` it runs the synthetic demo, or with `planted` the demo with a planted cause in each cohort.
    `profile` is "fast", "quick", "paper" or "smoke"; `device` "auto", "cpu", "cuda", "cuda:N" or "mps".
    `seeds` trains each model several times, and `folds` cross-validates the classifiers, so that every patient is
    tested. `ray` is "local" or a cluster's host:port, with `trials_at_once` on each GPU. With `estimate`, it prints the
    time and memory needed, and returns None. From `threshold` on, see `evaluate`; they win over the study file's.
    """
    screening = as_screening(
        threshold, prevalence, min_sensitivity, min_specificity, margin, against, bands, prespecified, attribute
    )
    require_between("--seeds", 1 if seeds is None else seeds, 1, 100)
    require_between("--trials-at-once", trials_at_once, 1, 64)
    if trials_at_once > 1 and not ray:
        raise InputError(Problem("--trials-at-once", "it needs Ray", "Add --ray local"))
    if planted and study:
        raise InputError(Problem("--planted", "it is a study of its own", "Leave out the study file"))
    from pipeline.config.settings import MOST_FOLDS, Hardware
    from pipeline.workflows.run import draw_demo, run

    require_between("--folds", 1 if folds is None else folds, 1, MOST_FOLDS)
    progress, results = Progress(quiet), as_path(out) if out else None
    file = as_path(study) if study else draw_demo(planted, results, profile, progress)
    hardware = Hardware(device, ray, trials_at_once)
    published = run(file, results, profile, seeds, folds, hardware, estimate, screening, progress)
    return _announced(published, progress) if published else None


def score(
    folder: Location,
    manifest: Table,
    *,
    cohort: str,
    out: Location | None = None,
    run: str | None = None,
    model: Names = (),
    finder: bool = False,
    device: str = "auto",
    threshold: Thresholds = None,
    prevalence: float | None = None,
    min_sensitivity: float | None = None,
    min_specificity: float | None = None,
    margin: float | None = None,
    against: Names | None = None,
    bands: Pairs | None = None,
    prespecified: bool = False,
    attribute: Names | None = None,
    quiet: bool = False,
) -> Run:
    """Run a finished study's models on a new cohort, with or without labels, and publish a new run.

    `folder` holds the study's results, and `run` is an id there, by default the latest. `manifest` lists the new
    photographs, or is a study file that defines `cohort`. Paths in a DataFrame start from the working folder.
    `model` names those to run, if not all, or is the model file of a validated model that has moved.
    With `finder`, the built-in disc finder crops, whatever the run did.
    From `threshold` on, see `evaluate`. What is not given stays as the earlier run had it.
    """
    screening = as_screening(
        threshold, prevalence, min_sensitivity, min_specificity, margin, against, bands, prespecified, attribute
    )
    from pipeline.intake.external_cohort import read_external_cohort
    from pipeline.intake.model_files import wanted_models

    earlier, progress, findings = load(folder, run)._stored, Progress(quiet), Findings()
    wanted = wanted_models(earlier, as_list(model))
    with progress.stage("Inputs"):
        external = read_external_cohort(earlier, as_table(manifest), cohort, findings, progress)
    progress.warn(findings.warnings)
    progress.pass_over(earlier.warnings)
    from pipeline.workflows.score import score

    results = as_path(out) if out else earlier.folder.parent
    published = score(earlier, external, wanted, finder, findings.warnings, results, device, screening, progress)
    return _announced(published, progress)


def validate(
    data: Data,
    model: Location | Iterable[Location] = (),
    *,
    out: Location,
    labels: Location | None = None,
    pattern: str | None = None,
    device: str = "auto",
    threshold: Thresholds = None,
    prevalence: float | None = None,
    min_sensitivity: float | None = None,
    min_specificity: float | None = None,
    margin: float | None = None,
    against: Names | None = None,
    bands: Pairs | None = None,
    prespecified: bool = False,
    attribute: Names | None = None,
    quiet: bool = False,
) -> Run:
    """Test models that you have on your photographs, and publish the results in `out`. One that was stopped goes on.

    `data` is a manifest, "COHORT=manifest", a study file, a folder of photographs or a DataFrame, or several of those.
    `model` is a model file, or several. `pattern` reads patient and eye from file names, as "{patient}_{eye}_*.jpg"
    does, and `labels` is a sheet with a row for each patient. From `threshold` on, see `evaluate`.
    """
    screening = as_screening(
        threshold, prevalence, min_sensitivity, min_specificity, margin, against, bands, prespecified, attribute
    )
    from pipeline.intake.data import read_data
    from pipeline.intake.drafting import Naming
    from pipeline.intake.model_files import check_trained_on, read_model_files

    progress, findings, paths = Progress(quiet), Findings(), [as_path(each) for each in as_values(model)]
    read_model_files(paths)  # Their faults are the quickest to find.
    found = read_data(as_sources(data), Naming(pattern, as_path(labels) if labels else None), findings)
    if not (files := read_model_files(paths or found.models)):
        raise InputError(
            Problem("--model", "none is given", "Name a model file, which `fundusgap init --model` drafts")
        )
    check_trained_on(files, [name for name, each in found.file.cohorts.items() if each.classification], findings)
    findings.raise_errors()
    from pipeline.workflows.validate import validate

    return _announced(validate(found, files, findings, as_path(out), device, screening, progress), progress)


def discs(data: Data, out: Location, *, device: str = "auto", quiet: bool = False) -> pd.DataFrame:
    """Outline discs with the built-in finder, and write their masks and `discs.csv` in `out`. Returns that table.

    `data` is a manifest, "COHORT=manifest", a study file, a folder of photographs or a DataFrame, or several of those.
    """
    from pipeline.workflows.discs import discs

    return discs(as_sources(data), as_path(out), device, Progress(quiet))


def evaluate(
    predictions: Table,
    out: Location | None = None,
    *,
    readings: Table | None = None,
    sample: Location | None = None,
    adjudicator: str | None = None,
    labels_from_readers: Names = (),
    synthetic: bool = False,
    column: Pairs = (),
    value: Pairs = (),
    ignore_column: Names = (),
    trust_scores: bool = False,
    threshold: Thresholds = None,
    prevalence: float | None = None,
    min_sensitivity: float | None = None,
    min_specificity: float | None = None,
    margin: float | None = None,
    against: Names | None = None,
    bands: Pairs | None = None,
    prespecified: bool = False,
    attribute: Names | None = None,
    quiet: bool = False,
) -> Run:
    """The statistics alone, for models trained elsewhere or for a finished run, published in `out`.

    In place of a table, `predictions` may be a run or a results folder. Its scores are then analysed again, by default
    into the same folder, and what is not given stays as that run had it. `sample` is a folder from `sample`, whose
    grades become the labels. Its grades may also come as `readings`, where `adjudicator` names the final reader.

    `predictions` has image, cohort, model, label and score, and `readings` image, reader and grade.
    `labels_from_readers` names cohorts whose labels are their readers' majority. `column` gives your headings, as in
    {"score": "Probability"}, and `value` your own words, as in {"glaucoma": "GON+", "split.test": "holdout"}.
    `trust_scores` takes scores as they are, though they look like codes for a failure or the confidence in a class.

    `threshold` is the score from which a photograph is referred, or a mapping by model, and `prevalence` that of your
    clinic. The goals are `min_sensitivity`, `min_specificity`, and non-inferiority within `margin` to what `against`
    names: readers, models or "own cohort". `bands` says where an attribute's bands start, as in {"age": [40, 60, 80]}.
    With `prespecified`, you state that the threshold and goals were fixed before you saw results, and reports say so.
    `attribute` names columns to store, with their subgroups, though they look as if they could identify a patient.
    """
    screening = as_screening(
        threshold, prevalence, min_sensitivity, min_specificity, margin, against, bands, prespecified, attribute
    )
    from pipeline.intake.columns.dialect import terms_from_options
    from pipeline.intake.predictions import KNOWN
    from pipeline.workflows.evaluate import evaluate

    terms = terms_from_options(
        as_pairs(column), as_pairs(value), as_list(ignore_column), [*KNOWN, "gradable", "reader", "grade"]
    )
    grades, progress = None if readings is None else as_table(readings), Progress(quiet)
    source, from_readers = as_table(predictions), as_list(labels_from_readers)
    if adjudicator and not (sample and grades is not None):
        cure = "Add --sample DIR and --readings SHEET"
        raise InputError(Problem("--adjudicator", "it names a reader in a sample's sheet of grades", cure))
    if isinstance(source, Path) and source.is_dir():
        from pipeline.workflows.reanalyse import Grading, reanalyse

        earlier = load(source)._stored
        grading = Grading(as_path(sample) if sample else None, grades, terms, adjudicator, from_readers)
        results = as_path(out) if out else earlier.folder.parent
        return _announced(reanalyse(earlier, grading, results, synthetic, screening, progress), progress)
    if sample:
        cure = "In place of the table, name the results folder that the sample was drawn from"
        raise InputError(Problem("--sample", "it needs a finished run", cure))
    if not out:
        raise InputError(Problem("--out", "it is missing", "Name a folder for the results"))
    published = evaluate(
        source, grades, terms, as_path(out), from_readers, synthetic, trust_scores, screening, progress
    )
    return _announced(published, progress)


def sample(
    run: Location,
    out: Location,
    *,
    patients: int,
    cohort: Names = (),
    model: Names = (),
    seed: int | None = None,
    photographs: Location | None = None,
    prevalence: float | None = None,
    auroc: float | None = None,
    quiet: bool = False,
) -> Drawn:
    """Draw `patients` of a finished run for grading, within strata of the score, and write them in `out`.

    Where `out` holds a smaller sample of that run, it is enlarged. By default the sample covers each `cohort` that
    lacks labels, and serves every `model`. `photographs` is their folder, if the run does not know it. The
    `prevalence` and `auroc` that you expect tune the draw and the predicted widths; wrong ones bias nothing.
    The result has the drawn `photographs`, the `strata` and the expected `precision`, as DataFrames.
    """
    require_between("--patients", patients, 1, 1_000_000)
    from pipeline.workflows.sample import Request, draw_sample

    folder = as_path(photographs) if photographs else None
    request = Request(int(patients), as_list(cohort), as_list(model), seed, folder, prevalence, auroc)
    return draw_sample(load(run)._stored, as_path(out), request, Progress(quiet))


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
    from pipeline.config.screening import screening_from_options
    from pipeline.workflows.combine import combine

    goals = screening_from_options((), (), (), min_sensitivity=min_sensitivity, min_specificity=min_specificity)
    return _announced(combine(as_named_paths(summaries), as_path(out), goals), Progress(quiet))


def plan(
    *,
    sensitivity: float,
    specificity: float,
    prevalence: float,
    width: float | None = None,
    margin: float | None = None,
    min_sensitivity: float | None = None,
    min_specificity: float | None = None,
    power: float = 0.8,
    shared_errors: float = 0,
    eyes: int = 1,
    correlation: float = 0.5,
    bilateral: float = 0.5,
    ungradable: float = 0,
    archive: int | None = None,
    json: bool = False,
) -> Plan:
    """The `patients` to enrol, and the `glaucoma_patients` among them, at the rates that you expect.

    Aim for a 95% interval's whole `width`, or with some `power` for least rates or non-inferiority within `margin` to a
    comparator whose errors correlate by `shared_errors`. With `eyes=2` the rates are by photograph, the eyes' errors
    have that `correlation`, and that share of glaucoma is `bilateral`. `ungradable` is the share of patients lost.
    With the number of patients in an `archive`, the result is how many of them to grade, as `sample` draws them.
    `json` changes only what the command prints, which is the result's `as_json()`.
    """
    require_between("--archive", 100 if archive is None else archive, 100, 1_000_000)
    from pipeline.stats.planning import Population
    from pipeline.workflows.plan import Aims, plan

    population = Population(sensitivity, specificity, prevalence, eyes, correlation, bilateral, ungradable)
    return plan(population, Aims(width, margin, min_sensitivity, min_specificity, shared_errors, power), archive)


def export(
    folder: Location,
    out: Location,
    *,
    run: str | None = None,
    only: Names = EXPORTS,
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

    kinds = [kind.strip() for each in as_list(only) for kind in each.split(",")] or [""]
    key_file = as_path(key) if key else None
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
    file, naming = as_path(out or "study.toml"), Naming(pattern, as_path(labels) if labels else None)
    draft_study(listed, file, name, naming, [Path(model)] if model else [], findings)
    Progress(quiet).warn(findings.warnings)
    return file


def cache(folder: Location = ARTIFACTS, *, clear: bool = False) -> dict[Path, list[Usage]]:
    """What each cache under `folder` holds for the next run. `clear` deletes that; published runs stay whole."""
    from pipeline.core.cache import find_caches
    from pipeline.store.writer import writing_to

    place = as_path(folder)
    if not place.is_dir():
        raise InputError(Problem(str(place), "there is no such folder", "Name a study's results folder"))
    caches = find_caches(place)
    usage = {each.folder: each.usage() for each in caches}
    with ExitStack() as locks:  # All are cleared, or none.
        for each in caches * clear:
            locks.enter_context(writing_to(place))
            locks.enter_context(each.held(partial(_refuse_while_running, each.folder.parent)))
        for each in caches * clear:
            each.clear()
    return usage


def grade(
    folder: Location,
    *,
    reader: Names | None = None,
    adjudicator: str | None = None,
    port: int = 8502,
    host: str = "127.0.0.1",
    quiet: bool = False,
) -> None:
    """Serve the pages on which specialists grade a sample, blind, until it is interrupted. Prints each person's link.

    `folder` is one that `sample` wrote, and the grades are kept there. With no `reader`, the people are those of the
    last time. Other computers can reach the pages only with `host`, this computer's address or "0.0.0.0".
    """
    require_between("--port", port, 1, 65535)
    require_own("dashboard")
    from dashboard.grading.server import serve_grading
    from dashboard.launch import LOOPBACK, require_free_port
    from pipeline.store.samples import read_sample
    from pipeline.workflows.grade import prepare_grading, write_grading_log

    progress, drawn = Progress(quiet), read_sample(as_path(folder))
    host = host or LOOPBACK  # To a socket, an empty host means every address.
    require_free_port(host, port)
    store = prepare_grading(drawn, as_list(reader), adjudicator, progress)
    try:
        serve_grading(store, host, port, progress)
    finally:
        write_grading_log(drawn, store, progress)


def dashboard(folder: Location = ARTIFACTS, *, port: int = 8501) -> None:
    """Show results in a browser, on this machine only, until it is interrupted."""
    require_between("--port", port, 1, 65535)
    require_own("dashboard")
    from dashboard.launch import serve

    serve(as_path(folder), port, must_exist=as_path(folder) != ARTIFACTS)


def _announced(published: Path, progress: Progress) -> Run:
    run = Run(published)
    progress.warn(run._stored.warnings)
    return run


def _refuse_while_running(folder: Path) -> None:
    raise InputError(Problem(str(folder), "a run is using its cache", "Wait until that run ends"))
