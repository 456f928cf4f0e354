"""The `fundusgap` command. Each command imports what it needs, so that only `run` waits for torch."""

import codecs
import io
import json
import shlex
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from pipeline import __version__
from pipeline.problems import Findings, InputError, Notice, Problem, listed
from pipeline.progress import Progress
from pipeline.vocabulary import ARTIFACTS

BAD_INPUT = 2

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

Profile = Annotated[str | None, typer.Option(help="smoke, quick or paper. Default: the study file's, or quick.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fundusgap {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find out how far a glaucoma model drops on your own photographs. A research tool, not a diagnostic device."""


@app.command()
def check(
    study: Annotated[Path, typer.Argument(help="The study's .toml file.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="The results folder whose splits `run` would keep. Default: artifacts/<name>.")
    ] = None,
) -> None:
    """Validate a study and list every problem at once. Trains nothing."""
    from pipeline import summaries
    from pipeline.study.check import check_study
    from pipeline.study.study_file import default_results_folder

    findings, checked = Findings(), None
    try:
        results = out or default_results_folder(study, None)
        checked = check_study(study, None, findings, Progress(quiet=as_json), results=results)
        findings.warnings += checked.split_notes
    except InputError as error:
        findings.errors.extend(error.problems)
    if as_json:
        print(json.dumps(summaries.check_report(checked, findings), indent=2))
        raise typer.Exit(BAD_INPUT if findings.errors else 0)
    summaries.print_warnings(findings.warnings)
    findings.raise_errors()
    assert checked is not None
    summaries.print_study(checked)


@app.command()
def run(
    study: Annotated[Path | None, typer.Argument(help="The study's .toml file. Default: the synthetic demo.")] = None,
    out: Annotated[Path | None, typer.Option(help="The study's results folder. Default: artifacts/<name>.")] = None,
    profile: Profile = None,
    device: Device = "auto",
    seeds: Annotated[int | None, typer.Option(min=1, max=100, help="Train each model with this many seeds.")] = None,
    estimate: Annotated[bool, typer.Option("--estimate", help="Print the time and memory needed, and stop.")] = False,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run trials on Ray: local, or host:port.")] = None,
    trials_at_once: Annotated[
        int, typer.Option(min=1, max=64, help="With --ray: trials on each GPU, or on each machine without one.")
    ] = 1,
    planted: Annotated[
        bool, typer.Option("--planted", help="Run the demo with a planted cause in each cohort.")
    ] = False,
) -> None:
    """Train and test every model of a study, and publish the results. A run that was stopped goes on."""
    from pipeline import summaries
    from pipeline.stages.launch import Options, launch

    if trials_at_once > 1 and not ray:
        raise InputError(Problem("--trials-at-once", "it needs Ray", "Add --ray local"))
    if planted and study:
        raise InputError(Problem("--planted", "it is a study of its own", "Leave out the study file"))
    progress, shown = Progress(), []

    def warn(notices: list[Notice]) -> None:
        shown.extend(notices)
        summaries.print_warnings(notices)

    options = Options(out, profile, device, seeds, ray, trials_at_once, estimate, planted)
    if published := launch(study, options, progress, warn):
        summaries.print_run(published, already_shown=shown)


@app.command()
def score(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="One study's results.")],
    manifest: Annotated[Path, typer.Argument(help="The new cohort's manifest, or a study file that defines it.")],
    cohort: Annotated[str, typer.Option(help="The new cohort's name.")],
    out: Annotated[Path | None, typer.Option(help="The folder for the new run. Default: DIR.")] = None,
    run_id: Annotated[str | None, typer.Option("--run", help="Default: the latest.")] = None,
    device: Device = "auto",
) -> None:
    """Run a finished study's models on a new cohort, with or without labels, and publish a new run."""
    from pipeline import summaries
    from pipeline.store.reader import Run, locate_run
    from pipeline.study.newcomer import read_newcomer

    earlier, progress, findings = Run(locate_run(folder, run_id)), Progress(), Findings()
    with progress.stage("Inputs"):
        newcomer = read_newcomer(earlier, manifest, cohort, findings, progress)
    summaries.print_warnings(findings.warnings)
    from pipeline.stages.score import score_cohort

    published = score_cohort(earlier, newcomer, findings.warnings, out or earlier.folder.parent, device, progress)
    summaries.print_scored(published, cohort, already_shown=[*findings.warnings, *summaries.notices_of(earlier)])


@app.command()
def cache(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="One study's results, or a folder of them.")
    ] = ARTIFACTS,
    clear: Annotated[bool, typer.Option("--clear", help="Delete it. Published runs stay whole.")] = False,
) -> None:
    """Show the work that is kept for the next run, or clear it."""
    from pipeline import summaries
    from pipeline.cache import find_caches
    from pipeline.store.writer import writing_to

    if not folder.is_dir():
        raise InputError(Problem(str(folder), "there is no such folder", "Name a study's results folder"))
    found = find_caches(folder)
    for each in found:
        summaries.print_cache(each)
        if clear:
            with writing_to(folder), each.held(partial(_refuse_while_running, each.folder.parent)):
                each.clear()
            print("Cleared.")
    if not found:
        print(f"Nothing is cached in {folder}.")


def _refuse_while_running(folder: Path) -> None:
    raise InputError(Problem(str(folder), "a run is using its cache", "Wait until that run ends"))


@app.command()
def evaluate(
    predictions: Annotated[Path, typer.Argument(help="A table with image, cohort, model, label and score.")],
    out: Annotated[Path, typer.Option(help="The results folder.")],
    readings: Annotated[Path | None, typer.Option(help="A table with image, reader and grade.")] = None,
    labels_from_readers: Annotated[
        list[str] | None, typer.Option(metavar="COHORT", help="A cohort whose labels are its readers' majority.")
    ] = None,
    synthetic: Annotated[bool, typer.Option("--synthetic", help="Mark the results as synthetic.")] = False,
    column: Annotated[
        list[str] | None, typer.Option(metavar="OURS=HEADING", help="Your heading for a column: score=Probability.")
    ] = None,
    value: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MEANING=VALUE", help="What a label of yours means: glaucoma=GON+. Also split.test=holdout."
        ),
    ] = None,
    ignore_column: Annotated[list[str] | None, typer.Option(metavar="HEADING", help="A column never to store.")] = None,
) -> None:
    """The statistics alone, for models trained elsewhere."""
    from pipeline import summaries
    from pipeline.stages.evaluate import evaluate_predictions
    from pipeline.study.dialect import terms_from_options
    from pipeline.study.predictions import KNOWN

    terms = terms_from_options(column or [], value or [], ignore_column or [], [*KNOWN, "reader", "grade"])
    summaries.print_run(
        evaluate_predictions(predictions, readings, out, labels_from_readers or [], synthetic, Progress(), terms)
    )


@app.command()
def dashboard(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="One study's results, or a folder of them.")
    ] = ARTIFACTS,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
) -> None:
    """Show results in a browser, on this machine only."""
    from dashboard.launch import serve

    serve(folder, port, must_exist=folder != ARTIFACTS)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="One study's results.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    run_id: Annotated[str | None, typer.Option("--run", help="Default: the latest.")] = None,
    only: Annotated[str, typer.Option(help="What to write.")] = "report,tables,figures,bundle",
    photographs: Annotated[
        bool, typer.Option("--photographs", help="Put photographs in the report and bundle.")
    ] = False,
    key: Annotated[Path | None, typer.Option(help="Write the key to the pseudonyms to this CSV file.")] = None,
    width_mm: Annotated[float, typer.Option(min=80, max=400, help="The figures' printed width.")] = 160,
    attribute: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A column that names nobody, to share as subgroups.")
    ] = None,
) -> None:
    """Write a report, tables, figures and a bundle to host, with pseudonyms."""
    from dashboard.export.exporting import Request, export

    request = Request([kind.strip() for kind in only.split(",")], run_id, photographs, key, width_mm, attribute or ())
    shared, withheld = export(folder, out, request, Progress())
    print(f"Wrote {out}, with pseudonyms and {'with' if photographs else 'without'} photographs.")
    print(f"It names cohorts, models and readers, and has subgroups by {', '.join(shared)}.")
    if withheld:
        print(
            f"Kept back, since they could name a patient: {', '.join(withheld)}. "
            "To share one that does not, add --attribute NAME."
        )


@app.command("import")
def import_(
    dataset: Annotated[
        str, typer.Argument(help="riga, drishti-gs, rim-one-dl, refuge, papila, origa, g1020, acrima, hygd or folders.")
    ],
    folder: Annotated[Path, typer.Argument(help="The unpacked download.")],
    out: Annotated[Path, typer.Option(help="The folder for manifest.csv and any masks.")],
    suspects: Annotated[str | None, typer.Option(help="Label suspects glaucoma or normal. Default: no label.")] = None,
    published_split: Annotated[bool, typer.Option("--published-split", help="Keep the set's own split.")] = False,
    source: Annotated[str | None, typer.Option(help="The source's name. Default: the set's, or the folder's.")] = None,
    view: Annotated[str | None, typer.Option(help="full or crop, for a set of your own.")] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="FOLDER=LABEL", help="What a folder's name means: glaucoma, normal, suspect or none."),
    ] = None,
) -> None:
    """Write a manifest for a public set's own download, or for glaucoma/ and normal/ folders."""
    from pipeline import summaries
    from pipeline.study.importers.writing import Choices, import_dataset

    findings = Findings()
    imported = import_dataset(
        dataset, folder, out, Choices(suspects, published_split, source, view, label or ()), findings, Progress()
    )
    summaries.print_import(imported)
    summaries.print_warnings(findings.warnings)


@app.command()
def init(
    manifests: Annotated[list[str], typer.Argument(help="Each a path, or COHORT=path to name or share a cohort.")],
    out: Annotated[Path, typer.Option(help="The study file to write.")] = Path("study.toml"),
    name: Annotated[str | None, typer.Option(help="The study's name. Default: the file's.")] = None,
) -> None:
    """Write a commented study file for some manifests."""
    from pipeline import summaries
    from pipeline.study.drafting import draft_study

    findings = Findings()
    draft_study(manifests, out, name, findings)
    summaries.print_warnings(findings.warnings)
    print(f"Wrote {out}. Read it through, then: fundusgap check {shlex.quote(str(out))}")


def _in_plain_characters(error: UnicodeError) -> tuple[str, int]:
    """For a pipe in a Windows code page. A question mark in place of a minus would hide a figure's sign."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(str.maketrans("−–×’", "--x'"))
    return text.encode("ascii", "backslashreplace").decode(), error.end


def main() -> None:
    codecs.register_error("plain", _in_plain_characters)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="plain")
    warnings.filterwarnings("ignore", module="pydicom|PIL")  # What matters in a file, the check says in its own words.
    try:
        app()
    except InputError as error:
        print(listed(error.problems), file=sys.stderr)
        sys.exit(BAD_INPUT)


if __name__ == "__main__":
    main()
