"""Each command's flags, and how it prints what the function of its name returns. See `command`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import fundusgap
from fundusgap.cli import printing
from fundusgap.cli.declaring import app, command
from fundusgap.cli.run_summary import print_run
from fundusgap.runs import Run
from pipeline import __version__
from pipeline.core.wording import SYNTHETIC

if TYPE_CHECKING:
    import pandas as pd

    from dashboard.export.exporting import Exported
    from pipeline.core.cache import Usage
    from pipeline.datasets.importers.writing import Imported
    from pipeline.workflows.check import StudyReport
    from pipeline.workflows.plan import Plan
    from pipeline.workflows.sample import Drawn

BAD_INPUT = 2

Profile = Annotated[
    str | None,
    typer.Option(help="fast, quick, paper or smoke. Default: the study file's, else quick; fast for the demo."),
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
Labels = Annotated[Path | None, typer.Option(metavar="SHEET", help="A table of labels with a row for each patient.")]
Pattern = Annotated[str | None, typer.Option(help="How the files are named, as in {patient}_{eye}_*.jpg.")]
Data = Annotated[
    list[str], typer.Argument(help="Each a manifest, COHORT=manifest, a study file or a folder of photographs.")
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fundusgap {__version__}")
        raise typer.Exit


@app.callback()
def _describe(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find out how far a glaucoma model drops on your own photographs. A research tool, not a diagnostic device."""


@command(fundusgap.check)
def check(
    report: "StudyReport",
    study: Annotated[Path, typer.Argument(help="A study file, a manifest or a folder of photographs.")],
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")],
    out: Annotated[
        Path | None, typer.Option(help="The results folder whose splits `run` would keep. Default: artifacts/<name>.")
    ],
) -> None:
    """Validate a study and list every problem at once. Trains nothing."""
    if json:
        print(report.as_json())
        raise typer.Exit(BAD_INPUT if report.errors else 0)
    printing.print_study(report)


@command(fundusgap.run, runs_networks=True)
def run(
    published: Run | None,
    study: Annotated[Path | None, typer.Argument(help="A study file, manifest or folder. Default: the demo.")],
    out: Annotated[Path | None, typer.Option(help="The study's results folder. Default: artifacts/<name>.")],
    profile: Profile,
    device: Device,
    seeds: Annotated[int | None, typer.Option(help="Train each model with this many seeds, up to 100.")],
    folds: Annotated[
        int | None,
        typer.Option(help="Cross-validate the classifiers, so that every patient is tested. 1 is one split."),
    ],
    estimate: Annotated[bool, typer.Option("--estimate", help="Print the time and memory needed, and stop.")],
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run trials on Ray: local, or host:port.")],
    trials_at_once: Annotated[
        int, typer.Option(help="With --ray: trials on each GPU, or on each machine without one.")
    ],
    planted: Annotated[bool, typer.Option("--planted", help="Run the demo with a planted cause in each cohort.")],
) -> None:
    """Train and test every model of a study, and publish the results. A run that was stopped goes on."""
    if published:
        print_run(published._stored)


@command(fundusgap.score, runs_networks=True)
def score(
    published: Run,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="One study's results.")],
    manifest: Annotated[Path, typer.Argument(help="The new cohort's manifest or folder, or a study file.")],
    cohort: Annotated[str, typer.Option(help="The new cohort's name.")],
    out: Annotated[Path | None, typer.Option(help="The folder for the new run. Default: DIR.")],
    run: Annotated[str | None, typer.Option(help="Default: the latest.")],
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A model to run, or its model file if that has moved. Default: all."),
    ],
    finder: Annotated[
        bool, typer.Option("--finder", help="Crop by the built-in disc finder, not by the run's segmenter.")
    ],
    labels: Labels,
    pattern: Pattern,
    device: Device,
) -> None:
    """Run a finished study's models on a new cohort, with or without labels, and publish a new run."""
    printing.print_scored(published._stored, cohort)


@command(fundusgap.validate, runs_networks=True)
def validate(
    published: Run,
    data: Data,
    out: Annotated[Path, typer.Option(help="The results folder.")],
    model: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A model file. Repeat it to compare. Default: the cup-to-disc ratio."),
    ],
    labels: Labels,
    pattern: Pattern,
    device: Device,
) -> None:
    """Test your models, or else the cup-to-disc ratio, on your photographs. A validation that was stopped goes on."""
    printing.print_validated(published._stored)


@command(fundusgap.discs, runs_networks=True)
def discs(
    rows: "pd.DataFrame",
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder for discs.csv and the masks.")],
    device: Device,
) -> None:
    """Outline discs and cups, measure the cup-to-disc ratio, and say which photographs are gradable."""
    printing.print_discs(rows, out)


@command(fundusgap.cache)
def cache(
    caches: "dict[Path, list[Usage]]",
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="One study's results, or a folder of them.")],
    clear: Annotated[bool, typer.Option("--clear", help="Delete the cache. Published runs stay whole.")],
) -> None:
    """Show the work that is kept for the next run, or clear it."""
    for place, usage in caches.items():
        printing.print_cache(place, usage)
        if clear:
            print("Cleared.")
    if not caches:
        print(f"Nothing is cached in {folder}.")


@command(fundusgap.sample)
def sample(
    drawn: "Drawn",
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The results that hold the archive's scores.")],
    patients: Annotated[int, typer.Option(help="How many to grade in all, with those who are drawn already.")],
    out: Annotated[Path, typer.Option(help="A new folder, or that of a sample to enlarge.")],
    cohort: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Default: those that lack labels, or else all.")
    ],
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Whose scores make the strata. Default: all.")
    ],
    seed: Annotated[int | None, typer.Option(help="Default: 0.")],
    photographs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the photographs are, if the run does not know.")
    ],
    prevalence: Annotated[float | None, typer.Option(help="Of glaucoma in the archive, as you expect it.")],
    auroc: Annotated[float | None, typer.Option(help="The AUROC that you expect. Default: 0.93.")],
) -> None:
    """Draw the patients who are worth grading, within strata of the score."""
    printing.print_sample(drawn, run)


@command(fundusgap.evaluate)
def evaluate(
    published: Run,
    predictions: Annotated[
        Path, typer.Argument(help="A table with image, cohort, model, label and score; or a run, to analyse again.")
    ],
    out: Annotated[Path | None, typer.Option(help="The results folder. For a run, its own by default.")],
    readings: Annotated[
        Path | None, typer.Option(help="A table with image, reader and grade. For a run, also a column a reader.")
    ],
    sample: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A sample of the run, whose grades become the labels.")
    ],
    adjudicator: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --sample and --readings: the reader whose grade is final.")
    ],
    labels_from_readers: Annotated[
        list[str] | None, typer.Option(metavar="COHORT", help="A cohort whose labels are its readers' majority.")
    ],
    synthetic: Annotated[bool, typer.Option("--synthetic", help="Mark the results as synthetic.")],
    column: Annotated[
        list[str] | None, typer.Option(metavar="OURS=HEADING", help="Your heading for a column: score=Probability.")
    ],
    value: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MEANING=VALUE", help="What a label of yours means: glaucoma=GON+. Also split.test=holdout."
        ),
    ],
    ignore_column: Annotated[list[str] | None, typer.Option(metavar="HEADING", help="A column never to store.")],
    trust_scores: Annotated[
        bool,
        typer.Option("--trust-scores", help="Take scores that look like failure codes or confidences as they are."),
    ],
) -> None:
    """The statistics alone: for models trained elsewhere, or again for a finished run."""
    print_run(published._stored)


@command(fundusgap.combine)
def combine(
    published: Run,
    summaries: Annotated[
        list[str], typer.Argument(metavar="[SITE=]FILE...", help="Each a summary from `export --only summary`.")
    ],
    out: Annotated[Path, typer.Option(help="The results folder.")],
    min_sensitivity: Annotated[float | None, typer.Option(help="A goal for a new site. Default: the sites'.")],
    min_specificity: Annotated[float | None, typer.Option(help="A goal for a new site. Default: the sites'.")],
) -> None:
    """A meta-analysis of several hospitals' summaries: what the next hospital can expect."""
    print_run(published._stored, headline=published.headline.removeprefix(SYNTHETIC).strip())


@command(fundusgap.plan)
def plan(
    needed: "Plan",
    sensitivity: Annotated[float, typer.Option(help="The sensitivity that you expect, as 0.9.")],
    specificity: Annotated[float, typer.Option(help="The specificity that you expect.")],
    prevalence: Annotated[float, typer.Option(help="Of glaucoma among those whom you will enrol.")],
    width: Annotated[float | None, typer.Option(help="The 95% intervals' whole width: 0.1 is ±0.05.")],
    power: Annotated[float, typer.Option(help="The chance of meeting a goal.")],
    shared_errors: Annotated[float, typer.Option(help="With --margin: the correlation of the two tests' errors.")],
    eyes: Annotated[int, typer.Option(help="1 for figures by patient; 2 for those by photograph of both eyes.")],
    correlation: Annotated[float, typer.Option(help="With --eyes 2: the correlation of the eyes' errors.")],
    bilateral: Annotated[float, typer.Option(help="With --eyes 2: the share of glaucoma that is in both.")],
    archive: Annotated[
        int | None, typer.Option(metavar="PATIENTS", help="Plan how many to grade of so many who are photographed.")
    ],
    ungradable: Annotated[float, typer.Option(help="The share of patients who cannot be graded.")],
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")],
) -> None:
    """How many patients a screening study needs."""
    print(needed.as_json() if json else needed)


@command(fundusgap.grade)
def grade(
    _: None,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `fundusgap sample` has written.")],
    reader: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Once for each reader. Default: those of the last time.")
    ],
    adjudicator: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who grades the photographs on which the readers disagree.")
    ],
    port: int,
    host: Annotated[
        str, typer.Option(help="To let other computers in: this computer's address on the network, or 0.0.0.0.")
    ],
) -> None:
    """Let specialists grade a sample blind, in a browser, each by a private link."""


@command(fundusgap.dashboard)
def dashboard(
    _: None,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="One study's results, or a folder of them.")],
    port: int,
) -> None:
    """Show results in a browser, on this machine only."""


@command(fundusgap.export)
def export(
    exported: "Exported",
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="One study's results.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    run: Annotated[str | None, typer.Option(help="Default: the latest.")],
    only: Annotated[str, typer.Option(help="What to write; also model (ONNX) and summary (for combine).")],
    photographs: Annotated[bool, typer.Option("--photographs", help="Put photographs in the report and bundle.")],
    key: Annotated[Path | None, typer.Option(help="Write the key to the pseudonyms to this CSV file.")],
    width_mm: Annotated[float, typer.Option(help="The figures' printed width, from 80 to 400.")],
    attribute: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A column that names nobody, to share as subgroups.")
    ],
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="With --only model or summary. Default: all without a remedy."),
    ],
    cohort: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="With --only summary. Default: every test cohort.")
    ],
) -> None:
    """Write a report, tables, figures and a bundle to host, with pseudonyms."""
    if only.strip() == "summary":
        printing.print_summary(exported)
        return
    if only.strip() == "model":
        print(f"Wrote {out / 'model'}, which holds no photograph. `fundusgap validate` takes its model files.")
        return
    print(f"Wrote {out}, with pseudonyms and {'with' if photographs else 'without'} photographs.")
    subgroups = f"subgroups by {', '.join(exported.shared)}" if exported.shared else "no subgroups"
    print(f"It names cohorts, models and readers, and has {subgroups}.")
    if exported.withheld:
        print(
            f"Kept back, since they could name a patient: {', '.join(exported.withheld)}. "
            "To share the subgroups of one that does not, add --attribute NAME."
        )


@command(fundusgap.import_)
def import_(
    imported: "Imported",
    dataset: Annotated[
        str, typer.Argument(help="riga, drishti-gs, rim-one-dl, refuge, papila, origa, g1020, acrima, hygd or folders.")
    ],
    folder: Annotated[Path, typer.Argument(help="The unpacked download.")],
    out: Annotated[Path, typer.Option(help="The folder for manifest.csv and any masks.")],
    suspects: Annotated[str | None, typer.Option(help="Label suspects glaucoma or normal. Default: no label.")],
    published_split: Annotated[bool, typer.Option("--published-split", help="Keep the set's own split.")],
    source: Annotated[str | None, typer.Option(help="The source's name. Default: the set's, or the folder's.")],
    view: Annotated[str | None, typer.Option(help="full or crop, for a set of your own.")],
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="FOLDER=LABEL", help="What a folder's name means: glaucoma, normal, suspect or none."),
    ],
) -> None:
    """Write a manifest for a public set's own download, or for glaucoma/ and normal/ folders."""
    printing.print_import(imported)


@command(fundusgap.init)
def init(
    written: Path,
    manifests: Annotated[
        list[str] | None, typer.Argument(help="Each a manifest or a folder, or COHORT=path to name or share a cohort.")
    ],
    out: Annotated[Path | None, typer.Option(help="The file to write. Default: study.toml, or the model's name.")],
    name: Annotated[str | None, typer.Option(help="The study's or model's name. Default: the file's.")],
    model: Annotated[
        str | None, typer.Option(metavar="FILE", help="A model's file, module:function, or a Hugging Face name.")
    ],
    labels: Labels,
    pattern: Pattern,
) -> None:
    """Write a commented study file for some manifests or folders, or with --model a model file."""
    file = shlex.quote(str(written))
    if manifests:
        print(f"Wrote {file}. Read it through, then: fundusgap check {file}")
    else:
        print(f"Wrote {file}. Check each line marked GUESS, then: fundusgap validate DATA --model {file} --out DIR")
