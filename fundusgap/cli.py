"""The `fundusgap` command. Each command calls the function of its name, and prints what that returns."""

import codecs
import io
import shlex
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

import fundusgap
from fundusgap import printing, screening_flags
from fundusgap.commands import EXPORTS
from pipeline import __version__
from pipeline.core.memory import reuse_freed_memory
from pipeline.core.problems import InputError, listed
from pipeline.core.vocabulary import ARTIFACTS
from pipeline.core.wording import SYNTHETIC

BAD_INPUT = 2

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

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
    report = fundusgap.check(study, out=out, json=as_json)
    if as_json:
        print(report.as_json())
        raise typer.Exit(BAD_INPUT if report.errors else 0)
    printing.print_study(report)


@app.command()
def run(
    study: Annotated[Path | None, typer.Argument(help="The study's .toml file. Default: the synthetic demo.")] = None,
    out: Annotated[Path | None, typer.Option(help="The study's results folder. Default: artifacts/<name>.")] = None,
    profile: Profile = None,
    device: Device = "auto",
    seeds: Annotated[int | None, typer.Option(help="Train each model with this many seeds, up to 100.")] = None,
    folds: Annotated[
        int | None,
        typer.Option(help="Cross-validate the classifiers, so that every patient is tested. 1 is one split."),
    ] = None,
    estimate: Annotated[bool, typer.Option("--estimate", help="Print the time and memory needed, and stop.")] = False,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run trials on Ray: local, or host:port.")] = None,
    trials_at_once: Annotated[
        int, typer.Option(help="With --ray: trials on each GPU, or on each machine without one.")
    ] = 1,
    planted: Annotated[
        bool, typer.Option("--planted", help="Run the demo with a planted cause in each cohort.")
    ] = False,
    threshold: screening_flags.Threshold = None,
    prevalence: screening_flags.Prevalence = None,
    min_sensitivity: screening_flags.MinSensitivity = None,
    min_specificity: screening_flags.MinSpecificity = None,
    margin: screening_flags.Margin = None,
    against: screening_flags.Against = None,
    bands: screening_flags.Bands = None,
    prespecified: screening_flags.Prespecified = False,
    attribute: screening_flags.Attribute = None,
) -> None:
    """Train and test every model of a study, and publish the results. A run that was stopped goes on."""
    reuse_freed_memory()
    published = fundusgap.run(
        study,
        out=out,
        profile=profile,
        device=device,
        seeds=seeds,
        folds=folds,
        estimate=estimate,
        ray=ray,
        trials_at_once=trials_at_once,
        planted=planted,
        threshold=threshold,
        prevalence=prevalence,
        min_sensitivity=min_sensitivity,
        min_specificity=min_specificity,
        margin=margin,
        against=against,
        bands=bands,
        prespecified=prespecified,
        attribute=attribute,
    )
    if published:
        printing.print_run(published._stored)


@app.command()
def score(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="One study's results.")],
    manifest: Annotated[Path, typer.Argument(help="The new cohort's manifest, or a study file that defines it.")],
    cohort: Annotated[str, typer.Option(help="The new cohort's name.")],
    out: Annotated[Path | None, typer.Option(help="The folder for the new run. Default: DIR.")] = None,
    run_id: Annotated[str | None, typer.Option("--run", help="Default: the latest.")] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A model to run, or its model file if that has moved. Default: all."),
    ] = None,
    finder: Annotated[
        bool, typer.Option("--finder", help="Crop by the built-in disc finder, not by the run's segmenter.")
    ] = False,
    device: Device = "auto",
    threshold: screening_flags.Threshold = None,
    prevalence: screening_flags.Prevalence = None,
    min_sensitivity: screening_flags.MinSensitivity = None,
    min_specificity: screening_flags.MinSpecificity = None,
    margin: screening_flags.Margin = None,
    against: screening_flags.Against = None,
    bands: screening_flags.Bands = None,
    prespecified: screening_flags.Prespecified = False,
    attribute: screening_flags.Attribute = None,
) -> None:
    """Run a finished study's models on a new cohort, with or without labels, and publish a new run."""
    reuse_freed_memory()
    published = fundusgap.score(
        folder,
        manifest,
        cohort=cohort,
        out=out,
        run=run_id,
        model=model or (),
        finder=finder,
        device=device,
        threshold=threshold,
        prevalence=prevalence,
        min_sensitivity=min_sensitivity,
        min_specificity=min_specificity,
        margin=margin,
        against=against,
        bands=bands,
        prespecified=prespecified,
        attribute=attribute,
    )
    printing.print_scored(published._stored, cohort)


@app.command()
def validate(
    data: Data,
    out: Annotated[Path, typer.Option(help="The results folder.")],
    model: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A model file. Repeat it to compare.")
    ] = None,
    labels: Labels = None,
    pattern: Pattern = None,
    device: Device = "auto",
    threshold: screening_flags.Threshold = None,
    prevalence: screening_flags.Prevalence = None,
    min_sensitivity: screening_flags.MinSensitivity = None,
    min_specificity: screening_flags.MinSpecificity = None,
    margin: screening_flags.Margin = None,
    against: screening_flags.Against = None,
    bands: screening_flags.Bands = None,
    prespecified: screening_flags.Prespecified = False,
    attribute: screening_flags.Attribute = None,
) -> None:
    """Test models that you already have on your photographs. A validation that was stopped goes on."""
    reuse_freed_memory()
    published = fundusgap.validate(
        data,
        model or (),
        out=out,
        labels=labels,
        pattern=pattern,
        device=device,
        threshold=threshold,
        prevalence=prevalence,
        min_sensitivity=min_sensitivity,
        min_specificity=min_specificity,
        margin=margin,
        against=against,
        bands=bands,
        prespecified=prespecified,
        attribute=attribute,
    )
    printing.print_validated(published._stored)


@app.command()
def discs(
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder for discs.csv and the masks.")],
    device: Device = "auto",
) -> None:
    """Outline discs with the built-in finder, and say which photographs are gradable."""
    reuse_freed_memory()
    printing.print_discs(fundusgap.discs(data, out, device=device), out)


@app.command()
def cache(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="One study's results, or a folder of them.")
    ] = ARTIFACTS,
    clear: Annotated[bool, typer.Option("--clear", help="Delete it. Published runs stay whole.")] = False,
) -> None:
    """Show the work that is kept for the next run, or clear it."""
    caches = fundusgap.cache(folder, clear=clear)
    for place, usage in caches.items():
        printing.print_cache(place, usage)
        if clear:
            print("Cleared.")
    if not caches:
        print(f"Nothing is cached in {folder}.")


@app.command()
def sample(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The results that hold the archive's scores.")],
    patients: Annotated[int, typer.Option(help="How many to grade in all, with those who are drawn already.")],
    out: Annotated[Path, typer.Option(help="A new folder, or that of a sample to enlarge.")],
    cohort: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Default: those that lack labels, or else all.")
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Whose scores make the strata. Default: all.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Default: 0.")] = None,
    photographs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the photographs are, if the run does not know.")
    ] = None,
    prevalence: Annotated[float | None, typer.Option(help="Of glaucoma in the archive, as you expect it.")] = None,
    auroc: Annotated[float | None, typer.Option(help="The AUROC that you expect. Default: 0.93.")] = None,
) -> None:
    """Draw the patients who are worth grading, within strata of the score."""
    drawn = fundusgap.sample(
        run,
        out,
        patients=patients,
        cohort=cohort or (),
        model=model or (),
        seed=seed,
        photographs=photographs,
        prevalence=prevalence,
        auroc=auroc,
    )
    printing.print_sample(drawn, run)


@app.command()
def evaluate(
    predictions: Annotated[
        Path, typer.Argument(help="A table with image, cohort, model, label and score; or a run, to analyse again.")
    ],
    out: Annotated[Path | None, typer.Option(help="The results folder. For a run, its own by default.")] = None,
    readings: Annotated[
        Path | None, typer.Option(help="A table with image, reader and grade. For a run, also a column a reader.")
    ] = None,
    sample: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A sample of the run, whose grades become the labels.")
    ] = None,
    adjudicator: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --sample and --readings: the reader whose grade is final.")
    ] = None,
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
    trust_scores: Annotated[
        bool,
        typer.Option("--trust-scores", help="Take scores that look like failure codes or confidences as they are."),
    ] = False,
    threshold: screening_flags.Threshold = None,
    prevalence: screening_flags.Prevalence = None,
    min_sensitivity: screening_flags.MinSensitivity = None,
    min_specificity: screening_flags.MinSpecificity = None,
    margin: screening_flags.Margin = None,
    against: screening_flags.Against = None,
    bands: screening_flags.Bands = None,
    prespecified: screening_flags.Prespecified = False,
    attribute: screening_flags.Attribute = None,
) -> None:
    """The statistics alone: for models trained elsewhere, or again for a finished run."""
    published = fundusgap.evaluate(
        predictions,
        out,
        readings=readings,
        sample=sample,
        adjudicator=adjudicator,
        labels_from_readers=labels_from_readers or (),
        synthetic=synthetic,
        column=column or (),
        value=value or (),
        ignore_column=ignore_column or (),
        trust_scores=trust_scores,
        threshold=threshold,
        prevalence=prevalence,
        min_sensitivity=min_sensitivity,
        min_specificity=min_specificity,
        margin=margin,
        against=against,
        bands=bands,
        prespecified=prespecified,
        attribute=attribute,
    )
    printing.print_run(published._stored)


@app.command()
def combine(
    summaries: Annotated[
        list[str], typer.Argument(metavar="[SITE=]FILE...", help="Each a summary from `export --only summary`.")
    ],
    out: Annotated[Path, typer.Option(help="The results folder.")],
    min_sensitivity: Annotated[float | None, typer.Option(help="A goal for a new site. Default: the sites'.")] = None,
    min_specificity: Annotated[float | None, typer.Option(help="A goal for a new site. Default: the sites'.")] = None,
) -> None:
    """A meta-analysis of several hospitals' summaries: what the next hospital can expect."""
    published = fundusgap.combine(summaries, out, min_sensitivity=min_sensitivity, min_specificity=min_specificity)
    printing.print_run(published._stored, headline=published.headline.removeprefix(SYNTHETIC).strip())


@app.command()
def plan(
    sensitivity: Annotated[float, typer.Option(help="The sensitivity that you expect, as 0.9.")],
    specificity: Annotated[float, typer.Option(help="The specificity that you expect.")],
    prevalence: Annotated[float, typer.Option(help="Of glaucoma among those whom you will enrol.")],
    width: Annotated[float | None, typer.Option(help="The 95% intervals' whole width: 0.1 is ±0.05.")] = None,
    margin: screening_flags.Margin = None,
    min_sensitivity: screening_flags.MinSensitivity = None,
    min_specificity: screening_flags.MinSpecificity = None,
    power: Annotated[float, typer.Option(help="The chance of meeting a goal.")] = 0.8,
    shared_errors: Annotated[float, typer.Option(help="With --margin: the correlation of the two's errors.")] = 0,
    eyes: Annotated[int, typer.Option(help="1 for figures by patient; 2 for those by photograph of both eyes.")] = 1,
    correlation: Annotated[float, typer.Option(help="With --eyes 2: that of the two eyes' errors.")] = 0.5,
    bilateral: Annotated[float, typer.Option(help="With --eyes 2: the share of glaucoma that is in both.")] = 0.5,
    archive: Annotated[
        int | None, typer.Option(metavar="PATIENTS", help="Plan how many to grade of so many who are photographed.")
    ] = None,
    ungradable: Annotated[float, typer.Option(help="The share of patients who cannot be graded.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """How many patients a screening study needs."""
    needed = fundusgap.plan(
        sensitivity=sensitivity,
        specificity=specificity,
        prevalence=prevalence,
        width=width,
        margin=margin,
        min_sensitivity=min_sensitivity,
        min_specificity=min_specificity,
        power=power,
        shared_errors=shared_errors,
        eyes=eyes,
        correlation=correlation,
        bilateral=bilateral,
        ungradable=ungradable,
        archive=archive,
    )
    print(needed.as_json() if as_json else needed)


@app.command()
def grade(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `fundusgap sample` has written.")],
    reader: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Once for each reader. Default: those of the last time.")
    ] = None,
    adjudicator: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who grades the photographs on which the readers disagree.")
    ] = None,
    port: int = 8502,
    host: Annotated[
        str, typer.Option(help="To let other computers in: this computer's address on the network, or 0.0.0.0.")
    ] = "127.0.0.1",
) -> None:
    """Let specialists grade a sample blind, in a browser, each by a private link."""
    fundusgap.grade(folder, reader=reader, adjudicator=adjudicator, port=port, host=host)


@app.command()
def dashboard(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="One study's results, or a folder of them.")
    ] = ARTIFACTS,
    port: int = 8501,
) -> None:
    """Show results in a browser, on this machine only."""
    fundusgap.dashboard(folder, port=port)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="One study's results.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    run_id: Annotated[str | None, typer.Option("--run", help="Default: the latest.")] = None,
    only: Annotated[str, typer.Option(help="What to write; also model (ONNX) and summary (for combine).")] = EXPORTS,
    photographs: Annotated[
        bool, typer.Option("--photographs", help="Put photographs in the report and bundle.")
    ] = False,
    key: Annotated[Path | None, typer.Option(help="Write the key to the pseudonyms to this CSV file.")] = None,
    width_mm: Annotated[float, typer.Option(help="The figures' printed width, from 80 to 400.")] = 160,
    attribute: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A column that names nobody, to share as subgroups.")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="With --only model or summary. Default: all without a remedy."),
    ] = None,
    cohort: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="With --only summary. Default: every test cohort.")
    ] = None,
) -> None:
    """Write a report, tables, figures and a bundle to host, with pseudonyms."""
    exported = fundusgap.export(
        folder,
        out,
        run=run_id,
        only=only,
        photographs=photographs,
        key=key,
        width_mm=width_mm,
        attribute=attribute or (),
        model=model or (),
        cohort=cohort or (),
    )
    if only.strip() == "summary":
        printing.print_summary(exported)
        return
    if only.strip() == "model":
        print(f"Wrote {out / 'model'}, which holds no photograph. `fundusgap validate` takes its model files.")
        return
    print(f"Wrote {out}, with pseudonyms and {'with' if photographs else 'without'} photographs.")
    print(f"It names cohorts, models and readers, and has subgroups by {', '.join(exported.shared) or 'nothing'}.")
    if exported.withheld:
        print(
            f"Kept back, since they could name a patient: {', '.join(exported.withheld)}. "
            "To share the subgroups of one that does not, add --attribute NAME."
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
    imported = fundusgap.import_(
        dataset,
        folder,
        out,
        suspects=suspects,
        published_split=published_split,
        source=source,
        view=view,
        label=label or (),
    )
    printing.print_import(imported)


@app.command()
def init(
    manifests: Annotated[
        list[str] | None, typer.Argument(help="Each a manifest or a folder, or COHORT=path to name or share a cohort.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The file to write. Default: study.toml, or the model's name.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The study's or model's name. Default: the file's.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="FILE", help="A model's file, module:function, or a Hugging Face name.")
    ] = None,
    labels: Labels = None,
    pattern: Pattern = None,
) -> None:
    """Write a commented study file for some manifests or folders, or with --model a model file."""
    file = shlex.quote(
        str(fundusgap.init(manifests or (), out, name=name, model=model, labels=labels, pattern=pattern))
    )
    if manifests:
        print(f"Wrote {file}. Read it through, then: fundusgap check {file}")
    else:
        print(f"Wrote {file}. Check each line marked GUESS, then: fundusgap validate DATA --model {file} --out DIR")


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
