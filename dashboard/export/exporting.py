"""`fundusgap export`: all of it is written, or none."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from dashboard.export.bundle import write_bundle
from dashboard.export.contents import MOST_COHORTS_DRAWN, screenings_drawn
from dashboard.export.documents import Documents, documents_of
from dashboard.export.latex import as_latex
from dashboard.export.methods import methods_text
from dashboard.export.photograph_rows import photograph_rows
from dashboard.export.report import report_html, supplement_html
from dashboard.export.site_summary import summary_of
from dashboard.export.word import write_word
from dashboard.views.overview.decision import sheet
from dashboard.views.overview.decision.choice import decided_cohorts
from dashboard.views.run_data import RunData
from dashboard.views.screening import tables as screening_tables
from dashboard.views.screening_data import screening_of
from dashboard.views.tables import TableView, file_name
from pipeline.analysis.stored import opened_for_viewing
from pipeline.config.summary_file import SUMMARY_FILE
from pipeline.core.problems import Findings, InputError, Problem, one_of, some_of
from pipeline.core.progress import Progress
from pipeline.store.drafts import draft_folder
from pipeline.store.pseudonyms import copy_with_pseudonyms
from pipeline.store.reader import Run, locate_run
from pipeline.tables.cells import as_column_name
from pipeline.tables.writing import as_csv

KINDS = ("report", "decision", "tables", "figures", "bundle", "model", "summary")


@dataclass(frozen=True)
class Request:
    kinds: Sequence[str]
    run: str | None
    photographs: bool
    key: Path | None
    width_mm: float
    attributes: Sequence[str] = ()  # that the user names as safe to share
    cohorts: Sequence[str] = ()  # for the summary, if not all
    models: Sequence[str] = ()


@dataclass(frozen=True)
class Exported:
    folder: Path
    shared: list[str]  # the attributes that went out as subgroups, for the user to look over
    withheld: list[str]


def export(
    folder: Path, out: Path, request: Request, progress: Progress, write_models: Callable[[Path], None] | None = None
) -> Exported:
    """`write_models` fills a folder with the run's classifiers, which takes torch."""
    run = Run(locate_run(folder, request.run))
    run.verify()
    run = opened_for_viewing(run)
    held = run.table("subgroups", ["attribute"])["attribute"].unique().tolist()
    named = list(map(as_column_name, request.attributes))
    _check(out, request, [name for name in named if name not in held], held)
    try:
        with draft_folder(out.resolve().parent) as scratch:
            copy, draft = scratch / run.folder.name, scratch / "export"
            key = copy_with_pseudonyms(run, copy, request.photographs, named)
            with closing(Run(copy)) as shareable:
                data = RunData(shareable)
                draft.mkdir()
                attributes = data.sliced_by()
                if "summary" in request.kinds:
                    summary = summary_of(data, run, request.cohorts, request.models)
                    (draft / SUMMARY_FILE).write_text(summary.as_json(), encoding="utf-8")
                if set(request.kinds) == {"summary"}:
                    attributes = summary.attributes
                else:
                    _write(data, run.folder.resolve().parent.name, draft, request, progress)
            if write_models:
                write_models(draft / "model")
            if request.key:
                request.key.write_bytes(as_csv(key, run.synthetic))
            out.mkdir(exist_ok=True)
            for entry in draft.iterdir():
                entry.rename(out / entry.name)
    except OSError as error:
        raise InputError(
            Problem(str(error.filename or out), str(error.strerror), "Check the folder's space and permissions")
        ) from None
    return Exported(out, attributes, [name for name in held if name not in attributes])


def _check(out: Path, request: Request, unknown_attributes: list[str], attributes: list[str]) -> None:
    findings = Findings()
    for name in unknown_attributes:
        findings.error(
            "--attribute", f"the run has no subgroups by {name!r}", f"Name one of: {some_of(attributes, 20)}"
        )
    for kind in (kind for kind in request.kinds if kind not in KINDS):
        findings.error("--only", f"there is no {kind!r} to export", f"Use {one_of(KINDS)}, with commas between them")
    if request.cohorts and "summary" not in request.kinds:
        findings.error("--cohort", "it chooses the cohorts of a summary", "Add --only summary")
    if request.photographs and set(request.kinds) == {"summary"}:
        findings.error("--photographs", "a summary holds none", "Leave it out")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        findings.error(str(out), "it is not empty, and what is in it would be shared too", "Choose a new folder")
    if request.key and out.resolve() in request.key.resolve().parents:
        findings.error("--key", "the key would lie inside the export", "Keep it elsewhere")
    if request.key and request.key.exists():
        findings.error(str(request.key), "it exists already", "Remove it, or name another file")
    findings.raise_errors()


def _write(data: RunData, study: str, draft: Path, request: Request, progress: Progress) -> None:
    documents = documents_of(data) if {"report", "tables", "figures"} & set(request.kinds) else None
    if "decision" in request.kinds and not decided_cohorts(data):
        what = "this run has no decision, which takes labelled photographs and a run of validate or evaluate"
        raise InputError(Problem("--only", what, "Export its report instead"))
    if {"report", "decision"} & set(request.kinds):
        _write_decisions(data, draft)
    with progress.task("Exporting", len(request.kinds)) as tick:
        for kind in dict.fromkeys(request.kinds):
            if kind == "report" and documents:
                (draft / documents.report.file).write_text(report_html(data, documents), encoding="utf-8")
                (draft / documents.supplement.file).write_text(supplement_html(data, documents), encoding="utf-8")
                (draft / "methods.txt").write_text(methods_text(data), encoding="utf-8")
            elif kind == "tables" and documents:
                _write_tables(data, documents, draft / "tables")
            elif kind == "figures" and documents:
                from dashboard.export.printing import write_figures

                write_figures(data, documents.numbered, draft / "figures", request.width_mm)
            elif kind == "bundle":
                write_bundle(data.run.folder, study, draft / "bundle")
            tick()


def _write_decisions(data: RunData, folder: Path) -> None:
    """A sheet for each cohort. The further ones are numbered, since two cohorts' names can give one file name."""
    for number, cohort in enumerate(decided_cohorts(data)[:MOST_COHORTS_DRAWN], 1):
        name = sheet.FILE if number == 1 else f"decision_{number}_{file_name(cohort)}.html"
        document = sheet.document(data, cohort, data.run.description.screening.prevalence)
        (folder / name).write_text(document, encoding="utf-8")


def _write_tables(data: RunData, documents: Documents, folder: Path) -> None:
    folder.mkdir()
    synthetic, interim = data.run.synthetic, {"interim": True} if data.interim else {}
    views = {found.label: found.exhibit for found in documents.numbered if isinstance(found.exhibit, TableView)}
    write_word(
        views,
        f"Tables of {data.run.description.study}, run {data.run.description.run}",
        synthetic,
        folder.with_suffix(".docx"),
    )
    if drawn := screenings_drawn(data):
        curves = screening_tables.decision_curves(screening_of(data), drawn)
        (folder / "decision_curves.csv").write_bytes(as_csv(curves.assign(**interim), synthetic))
    for view in views.values():
        (folder / f"{view.name}.csv").write_bytes(as_csv(view.rows.assign(**interim), synthetic))
        (folder / f"{view.name}.tex").write_text(as_latex(view, synthetic), encoding="utf-8")
    for name, rows in photograph_rows(data):
        (folder / f"{name}.csv").write_bytes(as_csv(rows, synthetic))
