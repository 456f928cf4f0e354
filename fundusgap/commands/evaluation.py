"""The commands that test models and publish a run."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Unpack, overload

from fundusgap.arguments import (
    Data,
    Location,
    Table,
    as_data,
    as_list,
    as_optional_path,
    as_pairs,
    as_path,
    as_table,
    as_values,
    require_between,
)
from fundusgap.runs import Run, announced, load
from fundusgap.screening_flags import as_screening, takes_screening_keywords
from pipeline.config.screening import Names, Pairs, ScreeningKeywords
from pipeline.core.problems import Findings, InputError, Problem
from pipeline.core.progress import Progress


@overload
def run(
    study: Data | None = ...,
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
    quiet: bool = ...,
    **screening: Unpack[ScreeningKeywords],
) -> Run: ...
@overload
def run(
    study: Data | None = ...,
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
    quiet: bool = ...,
    **screening: Unpack[ScreeningKeywords],
) -> Run | None: ...
@takes_screening_keywords
def run(
    study: Data | None = None,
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
    quiet: bool = False,
    **screening: Unpack[ScreeningKeywords],
) -> Run | None:
    """Train and test every model of a study file, and publish the results in `out`. A run that was stopped goes on.

    `study` may also be any `data` that `validate` takes.
    Without it, this runs the synthetic demo, or with `planted` the demo with a planted cause in each cohort.
    `profile` is "fast", "quick", "paper" or "smoke"; `device` "auto", "cpu", "cuda", "cuda:N" or "mps".
    `seeds` trains each model several times, and `folds` cross-validates the classifiers, so that every patient is
    tested. `ray` is "local" or a cluster's host:port, with `trials_at_once` on each GPU. With `estimate`, it prints the
    time and memory needed, and returns None. The screening keywords win over the study file's.
    """
    settings = as_screening(screening)
    require_between("--seeds", 1 if seeds is None else seeds, 1, 100)
    require_between("--trials-at-once", trials_at_once, 1, 64)
    if trials_at_once > 1 and not ray:
        raise InputError(Problem("--trials-at-once", "it needs Ray", "Add --ray local"))
    if planted and study is not None:
        raise InputError(Problem("--planted", "it is a study of its own", "Leave out the study file"))
    from pipeline.config.settings import MOST_FOLDS, Hardware
    from pipeline.intake.purposes.training import Training
    from pipeline.workflows.run import draw_demo, run

    require_between("--folds", 1 if folds is None else folds, 1, MOST_FOLDS)
    progress, results = Progress(quiet), as_optional_path(out)
    data = as_data(draw_demo(planted, results, profile, progress) if study is None else study)
    hardware = Hardware(device, ray, trials_at_once)
    published = run(Training(data, results, profile, folds), seeds, hardware, estimate, settings, progress)
    return announced(published, progress) if published else None


@takes_screening_keywords
def score(
    folder: Location,
    manifest: Table,
    *,
    cohort: str,
    out: Location | None = None,
    run: str | None = None,
    model: Names = (),
    finder: bool = False,
    labels: Location | None = None,
    pattern: str | None = None,
    device: str = "auto",
    quiet: bool = False,
    **screening: Unpack[ScreeningKeywords],
) -> Run:
    """Run a finished study's models on a new cohort, with or without labels, and publish a new run.

    `folder` holds the study's results, and `run` is an id there, by default the latest. `manifest` lists the new
    photographs, or is their folder, or a study file that defines `cohort`. Paths in a DataFrame start from the working
    folder. `labels` and `pattern` are as for `validate`.
    `model` names those to run, if not all, or is the model file of a validated model that has moved.
    With `finder`, the built-in disc finder crops, whatever the run did.
    A screening keyword that is not given stays as the earlier run had it.
    """
    settings = as_screening(screening)
    from pipeline.intake.checked_study import read_study
    from pipeline.intake.model_files import wanted_models
    from pipeline.intake.purposes.scoring import Scoring

    earlier, progress, findings = load(folder, run)._stored, Progress(quiet), Findings()
    wanted = wanted_models(earlier, as_list(model))
    scoring = Scoring(as_data(as_table(manifest), labels, pattern), cohort, earlier, wanted.names, finder)
    with progress.stage("Inputs"):
        study = read_study(scoring, findings, progress)
        findings.raise_errors()
    progress.warn(findings.warnings)
    progress.pass_over(earlier.warnings)
    from pipeline.workflows.score import score

    results = as_path(out) if out else earlier.folder.parent
    published = score(earlier, study, wanted, finder, findings.warnings, results, device, settings, progress)
    return announced(published, progress)


@takes_screening_keywords
def validate(
    data: Data,
    model: Location | Iterable[Location] = (),
    *,
    out: Location,
    labels: Location | None = None,
    pattern: str | None = None,
    device: str = "auto",
    quiet: bool = False,
    **screening: Unpack[ScreeningKeywords],
) -> Run:
    """Test models that you have on your photographs, and publish the results in `out`. One that was stopped goes on.

    `data` is a manifest, "COHORT=manifest", a study file, a folder of photographs or a DataFrame, or several of those.
    `model` is a model file, or several. Without one, the cup-to-disc ratio is tested, as the model `cup_ratio`.
    `pattern` reads patient and eye from file names, as "{patient}_{eye}_*.jpg" does, and `labels` is a sheet with a row
    for each patient.
    """
    settings = as_screening(screening)
    from pipeline.intake.purposes.validation import Validation

    progress, findings, paths = Progress(quiet), Findings(), [as_path(file) for file in as_values(model)]
    validation = Validation(as_data(data, labels, pattern), paths, as_path(out))
    study = validation.read(findings)  # before torch is loaded, so that faults in the tables are reported at once
    from pipeline.workflows.validate import validate

    return announced(validate(validation, study, findings, device, settings, progress), progress)


@takes_screening_keywords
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
    quiet: bool = False,
    **screening: Unpack[ScreeningKeywords],
) -> Run:
    """The statistics alone, for models trained elsewhere or for a finished run, published in `out`.

    In place of a table, `predictions` may be a run or a results folder. Its scores are then analysed again, by default
    into the same folder, and what is not given stays as that run had it. `sample` is a folder from `sample`, whose
    grades become the labels. Its grades may also come as `readings`, where `adjudicator` names the final reader.

    `predictions` has image, cohort, model, label and score, and `readings` image, reader and grade.
    `labels_from_readers` names cohorts whose labels are their readers' majority. `column` gives your headings, as in
    {"score": "Probability"}, and `value` your own words, as in {"glaucoma": "GON+", "split.test": "holdout"}.
    `trust_scores` takes scores as they are, though they look like codes for a failure or the confidence in a class.
    """
    settings = as_screening(screening)
    from pipeline.intake.columns.dialect import terms_from_options
    from pipeline.intake.predictions import KNOWN
    from pipeline.intake.purposes.evaluation import Evaluation
    from pipeline.workflows.evaluate import evaluate

    terms = terms_from_options(
        as_pairs(column), as_pairs(value), as_list(ignore_column), [*KNOWN, "gradable", "reader", "grade"]
    )
    grades, progress = None if readings is None else as_table(readings), Progress(quiet)
    source, from_readers = as_table(predictions), as_list(labels_from_readers)
    if adjudicator and not (sample and grades is not None):
        fix = "Add --sample DIR and --readings SHEET"
        raise InputError(Problem("--adjudicator", "it names a reader in a sample's sheet of grades", fix))
    if isinstance(source, Path) and source.is_dir():
        from pipeline.workflows.reanalyse import Grading, reanalyse

        earlier = load(source)._stored
        grading = Grading(as_optional_path(sample), grades, terms, adjudicator, from_readers)
        results = as_path(out) if out else earlier.folder.parent
        return announced(reanalyse(earlier, grading, results, synthetic, settings, progress), progress)
    if sample:
        fix = "In place of the table, name the results folder that the sample was drawn from"
        raise InputError(Problem("--sample", "it needs a finished run", fix))
    if not out:
        raise InputError(Problem("--out", "it is missing", "Name a folder for the results"))
    evaluation = Evaluation(source, grades, terms, as_path(out), from_readers, synthetic, trust_scores)
    return announced(evaluate(evaluation, settings, progress), progress)
