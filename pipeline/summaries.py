"""What the commands print when they are done."""

from __future__ import annotations

import shlex
import sys
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from pipeline import wording
from pipeline.problems import Findings, Notice, counted
from pipeline.store.reader import Run
from pipeline.store.schema import SCORES
from pipeline.vocabulary import (
    LABELS,
    SPLITS,
    SUSPECT,
    TASKS,
    THRESHOLD_METRICS,
    Cause,
    DiscOrigin,
    Verdict,
)

if TYPE_CHECKING:  # These import OpenCV, which `evaluate` does without.
    from pipeline.cache import Cache
    from pipeline.study.importers.writing import Imported
    from pipeline.study.study import Study

MOST_ROWS = 40


def check_report(study: Study | None, findings: Findings) -> dict[str, object]:
    photographs = list(study.photographs.values()) if study else []
    labels = Counter(photograph.label for photograph in photographs)
    return {
        "images": len(photographs),
        "labels": {label: labels[label] for label in LABELS},
        "patients": len({photograph.patient_key for photograph in photographs}),
        "duplicates": [[copy.path for copy in copies.photographs] for copies in study.copies] if study else [],
        "errors": [str(problem) for problem in findings.distinct_errors()],
        "warnings": [str(notice) for notice in findings.warnings],
    }


def print_warnings(warnings: Iterable[Notice]) -> None:
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)


def print_study(study: Study) -> None:
    rows = [
        [task, cohort, *(f"{len(study.members(task, [cohort], (split,))):,}" for split in SPLITS)]
        for task in TASKS
        for cohort in study.cohorts(task)
    ]
    _print_table("Photographs", ["task", "cohort", *SPLITS], rows)
    print(f"The study is ready to run, with {counted(len(study.photographs), 'photograph')}.")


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


def print_cache(cache: Cache) -> None:
    usage = cache.usage()
    rows = [[each.kind, f"{each.entries:,}", f"{each.size / 1e6:,.1f}"] for each in usage]
    _print_table("Cache", ["kind", "entries", "MB"], rows)
    print(f"{cache.folder} holds {sum(each.size for each in usage) / 1e6:,.0f} MB.")


def notices_of(run: Run) -> list[Notice]:
    return [Notice(*row) for row in run.table("warnings").fillna("").to_numpy()]


def print_scored(folder: Path, cohort: str, already_shown: Collection[Notice]) -> None:
    run = Run(folder)
    ids = set(run.table("splits", ["image_id"], cohort=cohort)["image_id"])
    crops = run.table("crops", ["image_id", "disc_origin"])
    origins = Counter(crops["disc_origin"][crops["image_id"].isin(ids)])
    found = origins[DiscOrigin.PREDICTED] + origins[DiscOrigin.UNTRUSTED]
    print(f"Scored {counted(len(ids), 'photograph')} of {cohort}.")
    if sought := found + origins[DiscOrigin.NOT_FOUND]:
        print(f"A disc was found on {found:,} of the {sought:,} without a mask.")
    for row in run.rows("shift", group_b=cohort, space="untuned:crop", statistic="wasserstein_features"):
        if row["value"] is not None and row["null_mean"]:
            print(
                f"Its crops lie {row['value'] / row['null_mean']:.2f} times as far "
                f"from {row['group_a']}'s as by chance."
            )
    qualities = [Cause.SHARPNESS, Cause.EXPOSURE, Cause.CONTRAST, Cause.COLOUR, Cause.FIELD_OF_VIEW]
    differing = run.table("causes", other_cohort=cohort, cause=qualities, verdict=[Verdict.COSTS, Verdict.DIFFERS])
    for own, rows in differing.groupby("own_cohort"):
        print(f"In quality, it differs from {own} in: {', '.join(rows['cause'].unique())}.")
    if (folder / SCORES).exists():
        print(f"Its scores are in {folder / SCORES}")
    print_run(folder, already_shown, test_cohort=cohort)


def print_run(folder: Path, already_shown: Collection[Notice] = (), **where: str) -> None:
    run = Run(folder)
    print_warnings(notice for notice in notices_of(run) if notice not in already_shown)
    if run.synthetic:
        print(wording.SYNTHETIC)
    remedied = {row["model"] for row in run.rows("models") if row["parent"]}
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
    _print_falls(run, remedied, where.get("test_cohort"))
    if not where:
        _print_remedies(run)
    print(f"Published {folder}\nSee it with: fundusgap dashboard {shlex.quote(str(folder.parent))}")


def _print_falls(run: Run, remedied: Collection[str], cohort: str | None) -> None:
    """An AUROC can hold while these collapse."""
    rates = {
        (row["model"], row["rule"], row["metric"], row["test_cohort"]): wording.number(row["value"])
        for row in run.rows("threshold_metrics", metric=THRESHOLD_METRICS)
    }
    gaps = run.table("threshold_gaps").sort_values("difference", ascending=False, kind="stable")
    rows = [
        [
            f"{row.model} at {wording.threshold_text(row.threshold)}",
            row.metric,
            *(f"{rates[row.model, row.rule, row.metric, on]} on {on}" for on in (row.own_cohort, row.other_cohort)),
            wording.p_value(row.p_holm),
        ]
        for row, fall in zip(gaps.itertuples(), gaps.to_dict("records"), strict=True)
        if wording.is_notable_fall(fall) and row.model not in remedied and cohort in (None, row.other_cohort)
    ]
    _print_table("Falls at the threshold in use", ["model", "metric", "from", "to", "p (Holm)"], rows)


def _print_remedies(run: Run) -> None:
    changes = {(row["model_a"], row["test_cohort"]): row for row in run.rows("comparisons", metric="auroc")}
    tried = run.rows("remedies")
    rows = [
        [row["model"], row["target_cohort"], wording.with_interval(changes[key], "difference")]
        for row in tried
        if row["recommended"] and (key := (row["model"], row["target_cohort"])) in changes
    ]
    _print_table("Remedies recommended on validation", ["model", "for", "change in test AUROC (95% interval)"], rows)
    judged = {
        (row["parent"], row["target_cohort"])
        for row in tried
        if row["needs"] != "labels" and row["validation_auroc"] is not None
    }
    for parent, cohort in sorted(
        judged - {(row["parent"], row["target_cohort"]) for row in tried if row["recommended"]}
    ):
        print(f"Keep {parent} as it is on {cohort}: no remedy beats it on validation.")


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
