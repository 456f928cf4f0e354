"""The `fundusgap` command. Each command imports what it needs, so that only `run` waits for torch."""

import json
import shlex
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from pipeline import __version__
from pipeline.problems import Findings, InputError, listed
from pipeline.progress import Progress
from pipeline.settings import DEFAULT_PROFILE

ARTIFACTS = Path("artifacts")
BAD_INPUT = 2

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

Profile = Annotated[str | None, typer.Option(help="smoke or quick. Default: the study file's, or quick.")]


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
) -> None:
    """Validate a study and list every problem at once. Trains nothing."""
    from pipeline import summaries
    from pipeline.study.check import check_study

    findings, checked = Findings(), None
    try:
        checked = check_study(study, None, findings, Progress(quiet=as_json))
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
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Train and test every model of a study, and publish the results."""
    from pipeline import summaries
    from pipeline.study.check import check_study

    progress, findings = Progress(), Findings()
    with ExitStack() as stack:
        with progress.stage("Inputs"):
            if study is None:
                from pipeline.study.demo.study import write_demo

                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fundusgap-demo-")))
                study = write_demo(folder, profile or DEFAULT_PROFILE, progress)
            checked = check_study(study, profile, findings, progress)
        summaries.print_warnings(findings.warnings)
        findings.raise_errors()
        from pipeline.stages.run import run_study

        published = run_study(checked, findings.warnings, out or ARTIFACTS / checked.file.name, device, progress)
    summaries.print_run(published, already_shown=findings.warnings)


@app.command()
def evaluate(
    predictions: Annotated[Path, typer.Argument(help="A table with image, cohort, model, label and score.")],
    out: Annotated[Path, typer.Option(help="The results folder.")],
    readings: Annotated[Path | None, typer.Option(help="A table with image, reader and grade.")] = None,
    labels_from_readers: Annotated[
        list[str] | None, typer.Option(metavar="COHORT", help="A cohort whose labels are its readers' majority.")
    ] = None,
    synthetic: Annotated[bool, typer.Option("--synthetic", help="Mark the results as synthetic.")] = False,
) -> None:
    """The statistics alone, for models trained elsewhere."""
    from pipeline import summaries
    from pipeline.stages.evaluate import evaluate_predictions

    summaries.print_run(
        evaluate_predictions(predictions, readings, out, labels_from_readers or [], synthetic, Progress())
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
) -> None:
    """Write a report, tables, figures and a bundle to host, with pseudonyms."""
    from dashboard.export.exporting import Request, export

    request = Request([kind.strip() for kind in only.split(",")], run_id, photographs, key, width_mm)
    attributes = export(folder, out, request, Progress())
    print(f"Wrote {out}, with pseudonyms and {'with' if photographs else 'without'} photographs.")
    print(f"It names cohorts, models and readers, and has subgroups by {', '.join(attributes)}.")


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
) -> None:
    """Write a manifest for a public set's own download, or for glaucoma/ and normal/ folders."""
    from pipeline import summaries
    from pipeline.study.importers.writing import Choices, import_dataset

    findings = Findings()
    imported = import_dataset(
        dataset, folder, out, Choices(suspects, published_split, source, view), findings, Progress()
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


def main() -> None:
    try:
        app()
    except InputError as error:
        print(listed(error.problems), file=sys.stderr)
        sys.exit(BAD_INPUT)


if __name__ == "__main__":
    main()
