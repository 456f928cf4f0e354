"""What the commands print when they are done."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from fundusgap.sample_summary import drawn_tables, grading_tables
from fundusgap.screening_summary import Printed, screening_tables
from pipeline.analysis.phases import INTERIM, phases_of
from pipeline.core import wording
from pipeline.core.advice import advice, is_clear_gain, local_update
from pipeline.core.problems import counted
from pipeline.core.screening_terms import Handling, Unit, percent
from pipeline.core.site_terms import estimate_text, interval_text
from pipeline.core.vocabulary import (
    CLASSIFICATION,
    LABELS,
    SPLITS,
    SUSPECT,
    Cause,
    Disc,
    Verdict,
)
from pipeline.store.in_use import thresholds_of
from pipeline.store.reader import Run
from pipeline.store.samples import BLANK_SHEET, SAMPLE_TABLE
from pipeline.store.schema import SCORES

if TYPE_CHECKING:  # These import OpenCV, which `evaluate` does without.
    import pandas as pd

    from dashboard.export.exporting import Exported
    from pipeline.core.cache import Usage
    from pipeline.datasets.importers.writing import Imported
    from pipeline.workflows.check import StudyReport
    from pipeline.workflows.sample import Drawn

MOST_ROWS = 40


def print_study(report: StudyReport) -> None:
    rows = [[*where, *(f"{sizes[split]:,}" for split in SPLITS)] for where, sizes in report.splits.items()]
    _print_table("Photographs", ["task", "cohort", *SPLITS], rows)
    if report.folds > 1:
        print(f"For classification, that is the first of {report.folds} folds. Each patient is tested in one.")
    print(f"The study is ready to run, with {counted(report.images, 'photograph')}.")


def print_import(imported: Imported) -> None:
    dataset, counts = imported.dataset, imported.counts
    rows = [
        [key, f"{counts[key]:,}", f"{dataset.published[key]:,}" if key in dataset.published else ""]
        for key in ("photographs", *LABELS, SUSPECT, "patients", "disc masks", "cup masks")
        if counts[key] or key in dataset.published
    ]
    _print_table(dataset.source, ["", "imported", "published" * bool(dataset.published)], rows)
    if dataset.credit:
        print(f"Credit: {dataset.credit}\nTerms: {dataset.terms}. Confirm them with the publisher.")
    print(f"{dataset.advice}\nWrote {imported.manifest}".strip())


def print_cache(folder: Path, usage: list[Usage]) -> None:
    rows = [[each.kind, f"{each.entries:,}", f"{each.size / 1e6:,.1f}"] for each in usage]
    _print_table("Cache", ["kind", "entries", "MB"], rows)
    print(f"{folder} holds {sum(each.size for each in usage) / 1e6:,.0f} MB.")


def print_discs(rows: pd.DataFrame, out: Path) -> None:
    print(f"Of {counted(len(rows), 'photograph')}, {_discs_in_words(rows)}")
    print(f"Wrote {out / 'discs.csv'}. Its masks are model-labelled: look at the doubtful ones.")


def _discs_in_words(rows: pd.DataFrame) -> str:
    discs, reasons = Counter(rows["disc"]), rows["reason"].value_counts()
    why = ", ".join(f"{reason} {count:,}" for reason, count in reasons.items())
    return (
        f"the disc was found on {discs[Disc.FOUND]:,}, is doubtful on {discs[Disc.DOUBTFUL]:,} and was not found on "
        f"{discs[Disc.NOT_FOUND]:,}. Ungradable: {f'{reasons.sum():,} ({why})' if why else 'none'}."
    )


def print_sample(drawn: Drawn, run: Path) -> None:
    if drawn.synthetic:
        print(wording.SYNTHETIC)
    _print_tables(drawn_tables(drawn))
    folder = shlex.quote(str(drawn.folder))
    evaluate = f"fundusgap evaluate {shlex.quote(str(run))} --sample {folder}"
    new = f", {drawn.n_patients - drawn.n_earlier:,} of them new" if drawn.n_earlier else ""
    print(f"Drew {counted(drawn.n_patients, 'patient')}{new}, with {counted(len(drawn.photographs), 'photograph')}.")
    print(f"Wrote {drawn.folder / SAMPLE_TABLE}. Keep it from the readers, since its strata tell the scores.")
    if drawn.has_files:
        print(f"Grade them with: fundusgap grade {folder} --reader A --reader B --adjudicator C\nThen: {evaluate}")
    else:
        print("To grade them with `fundusgap grade`, give this command again with --photographs FOLDER.")
        print(f"To grade them elsewhere, fill in a copy of {BLANK_SHEET}. Then: {evaluate} --readings COPY")


def print_validated(run: Run) -> None:
    checks = run.table("disc_checks").loc[lambda rows: rows["disc"] != Disc.GIVEN]
    print(f"Scored {counted(len(run.table('disc_checks', ['image_id'])), 'photograph')}, in {run.folder / SCORES}")
    if len(checks):
        print(f"Of the {len(checks):,} without a mask, {_discs_in_words(checks)}")
    print_run(run, stress_test=True)


def _print_stress_test(run: Run) -> None:
    stress = {(row["model"], row["test_cohort"], row["change"], row["metric"]): row for row in run.rows("stress")}
    rows = [
        [
            f"{model} on {cohort}",
            change,
            wording.with_interval(found, digits=2)
            if (found := stress.get((model, cohort, change, "auroc_change")))
            else "–",
            percent(row["value"], 0),
        ]
        for (model, cohort, change, metric), row in stress.items()
        if metric == "calls_changed"
    ]
    heading = ["model", "alteration", "change in AUROC\n(95% interval)", "calls that\nchange"]
    _print_table("Stress test: the photographs altered, and scored again", heading, rows)


def print_scored(run: Run, cohort: str) -> None:
    ids = set(run.table("splits", ["image_id"], cohort=cohort)["image_id"])
    checks = run.table("disc_checks").loc[lambda rows: rows["image_id"].isin(ids) & (rows["disc"] != Disc.GIVEN)]
    print(f"Scored {counted(len(ids), 'photograph')} of {cohort}.")
    if len(checks):
        print(f"Of the {len(checks):,} without a mask, {_discs_in_words(checks)}")
    for row in run.rows("shift", group_b=cohort, space="untuned:crop", statistic="wasserstein_features"):
        if row["value"] is not None and row["null_mean"]:
            print(
                f"In a pretrained network's features, its crops are {row['value'] / row['null_mean']:.2f} times as far "
                f"from {row['group_a']}'s as chance would put them."
            )
    qualities = [Cause.SHARPNESS, Cause.EXPOSURE, Cause.CONTRAST, Cause.COLOUR, Cause.FIELD_OF_VIEW]
    differing = run.table("causes", other_cohort=cohort, cause=qualities, verdict=[Verdict.COSTS, Verdict.DIFFERS])
    for own, rows in differing.groupby("own_cohort"):
        print(f"In quality, it differs from {own} in: {', '.join(rows['cause'].unique())}.")
    if (run.folder / SCORES).exists():
        print(f"Its scores are in {run.folder / SCORES}")
    print_run(run, test_cohort=cohort)


def print_summary(exported: Exported) -> None:
    from pipeline.config.summary_file import SUMMARY_FILE

    subgroups = f"subgroups by {', '.join(exported.shared)}" if exported.shared else "no subgroups"
    print(f"Wrote {exported.folder / SUMMARY_FILE}. It has nothing about any one patient, and {subgroups}.")
    print("Read it before it leaves: it names your cohorts and models, and lists what was withheld.")


def print_run(run: Run, *, stress_test: bool = False, headline: str = "", **where: str) -> None:
    if run.synthetic:
        print(wording.SYNTHETIC)
    if headline:
        Console(markup=False, emoji=False, highlight=False).print(headline, end="\n\n")
    phases = [sampled for cohort, sampled in phases_of(run).items() if where.get("test_cohort", cohort) == cohort]
    if any(sampled.interim for sampled in phases):
        print(f"{INTERIM}: grading is not finished.")
    remedied = {row["model"] for row in run.rows("models") if row["parent"]}
    for row in filter(wording.is_below_chance, run.rows("metrics", metric="auroc", **where)):
        if row["model"] not in remedied:
            Console(markup=False, emoji=False, highlight=False, soft_wrap=True).print(
                wording.below_chance(row), style="bold"
            )
    for task, metric in wording.HEADLINE_METRIC.items():
        rows = [
            [
                row["model"],
                row["test_cohort"],
                wording.with_reason(row),
                f"{row['n_images']:,}",
                f"{row['n_patients']:,}",
            ]
            for row in run.table("metrics", None, task=task, metric=metric, **where).to_dict("records")
            if where or row["model"] not in remedied
        ]
        heading = ["model", "tested on", f"{wording.metric_name(metric)} (95% interval)", "photographs", "patients"]
        _print_table(task.capitalize(), heading, rows)
    for sampled in phases:
        Console(markup=False, emoji=False, highlight=False).print(" ".join(sampled.sentences()))
    if folds := run.meta.get("folds"):
        once = f"Classifiers were cross-validated in {folds} folds, so each patient was tested once."
        print(f"The scores are those of the models of the first of {folds} folds." if where else once)
    if not where:
        _print_whole_cohorts(run, remedied)
    _print_falls(run, remedied, where.get("test_cohort"))
    _print_tables(screening_tables(run, () if where else remedied, **where))
    if not where:
        _print_tables(grading_tables(run))
    _print_sites(run)
    if stress_test:
        _print_stress_test(run)
    _print_remedies(run, **where)
    results = shlex.quote(str(run.folder.parent))
    print(f"Published {run.folder}\nSee it with: fundusgap dashboard {results}")
    if any(sampled.unrepresented and not sampled.interim for sampled in phases) or _lacks_labels(run, **where):
        print(f"Choose whom to grade with: fundusgap sample {results} --patients 400 --out grading")


def _lacks_labels(run: Run, **where: str) -> bool:
    """Whether photographs were scored, and none of them could be judged."""
    return run.table("metrics", ["model"], task=CLASSIFICATION, **where).empty and bool(run.rows("thresholds"))


def _print_sites(run: Run) -> None:
    rows = [
        [
            row["model"],
            wording.metric_name(row["metric"]),
            f"{row['n_sites']:,}",
            estimate_text(row).replace(" (", "\n("),
            interval_text(row, "prediction"),
        ]
        for row in run.rows("meta_analysis")
    ]
    heading = ["model", "metric", "sites", "mean\n(95% interval)", "95% prediction\ninterval"]
    _print_table("Across the sites", heading, rows)


def _print_falls(run: Run, remedied: Collection[str], cohort: str | None) -> None:
    """An AUROC can hold while these collapse."""
    thresholds = thresholds_of(run)
    gaps = run.table("screening_gaps", unit=Unit.PATIENT.value, ungradable=Handling.REFERRED.value)
    rows = [
        [
            f"{fall['model']} at {thresholds[fall['model']]}".replace(" (", "\n(", 1),
            fall["metric"],
            *(f"{percent(fall[side])} on {fall[f'{side}_cohort']}" for side in ("own", "other")),
            wording.p_value(fall["p_holm"]),
        ]
        for fall in gaps.sort_values("difference", ascending=False, kind="stable").to_dict("records")
        if wording.is_notable_fall(fall) and fall["model"] not in remedied and cohort in (None, fall["other_cohort"])
    ]
    title = "Falls by patient at the threshold in use, ungradables referred"
    _print_table(title, ["model", "metric", "from", "to", "p (Holm)"], rows)


def _print_whole_cohorts(run: Run, remedied: Collection[str]) -> None:
    rows = [
        [row["model"], row["test_cohort"], wording.with_reason(row), f"{row['n_images']:,}", f"{row['n_patients']:,}"]
        for row in run.rows("whole_cohort_metrics", metric="auroc")
        if row["model"] not in remedied
    ]
    heading = ["model", "tested on", "AUROC (95% interval)", "photographs", "patients"]
    _print_table("On all sampled photographs of a cohort that the model used nothing of", heading, rows)


def _print_remedies(run: Run, **where: str) -> None:
    sentences = [] if where else [". ".join(advice(row)) for row in run.rows("recommendations")]
    updates = run.rows("local_updates", **where)
    sentences += [f"Model {row['model']}: {local_update(row, updates)}" for row in updates if is_clear_gain(row)]
    for sentence in sentences[:MOST_ROWS]:
        Console(markup=False, emoji=False, highlight=False).print(sentence)


def _print_tables(tables: Iterable[Printed]) -> None:
    for title, heading, rows, line in tables:
        _print_table(title, heading, rows)
        if line:
            Console(markup=False, emoji=False, highlight=False).print(line)


def _print_table(title: str, heading: list[str], rows: list[list[str]]) -> None:
    if not rows:
        return
    caption = f"and {len(rows) - MOST_ROWS:,} more rows" if len(rows) > MOST_ROWS else None
    table = Table(*heading, title=title, caption=caption, box=box.SIMPLE_HEAD, title_justify="left")
    for column in table.columns:
        column.overflow = "fold"  # A name that is cut short could pass for another.
    for row in rows[:MOST_ROWS]:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(table)
