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
from pipeline.vocabulary import LABELS, SPLITS, SUSPECT, TASKS

if TYPE_CHECKING:  # These import OpenCV, which `evaluate` does without.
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


def print_run(folder: Path, already_shown: Collection[Notice] = ()) -> None:
    run = Run(folder)
    notices = (Notice(*row) for row in run.table("warnings").fillna("").to_numpy())
    print_warnings(notice for notice in notices if notice not in already_shown)
    if run.synthetic:
        print(wording.SYNTHETIC)
    for task, metric in wording.HEADLINE_METRIC.items():
        rows = [
            [
                row["model"],
                row["test_cohort"],
                wording.with_interval(row),
                f"{row['n_images']:,}",
                f"{row['n_patients']:,}",
            ]
            for row in run.table("metrics", task=task, metric=metric).to_dict("records")
        ]
        heading = ["model", "tested on", f"{wording.metric_name(metric)} (95% interval)", "photographs", "patients"]
        _print_table(task.capitalize(), heading, rows)
    print(f"Published {folder}\nSee it with: fundusgap dashboard {shlex.quote(str(folder.parent))}")


def _print_table(title: str, heading: list[str], rows: list[list[str]]) -> None:
    if not rows:
        return
    caption = f"and {len(rows) - MOST_ROWS:,} more rows" if len(rows) > MOST_ROWS else None
    table = Table(*heading, title=title, caption=caption, box=box.SIMPLE_HEAD, title_justify="left")
    for row in rows[:MOST_ROWS]:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(table)
