"""What the commands print when they are done."""

from __future__ import annotations

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from fundusgap.cli.run_summary import print_run
from fundusgap.cli.sample_summary import drawn_tables
from fundusgap.cli.terminal import print_table, print_tables
from pipeline.core import wording
from pipeline.core.problems import counted
from pipeline.core.vocabulary import (
    LABELS,
    SPLITS,
    SUSPECT,
    Cause,
    Disc,
    Verdict,
)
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


def print_study(report: StudyReport) -> None:
    rows = [[*where, *(f"{sizes[split]:,}" for split in SPLITS)] for where, sizes in report.splits.items()]
    print_table("Photographs", ["task", "cohort", *SPLITS], rows)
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
    print_table(dataset.source, ["", "imported", "published" if dataset.published else ""], rows)
    if dataset.credit:
        print(f"Credit: {dataset.credit}\nTerms: {dataset.terms}. Confirm them with the publisher.")
    print(f"{dataset.advice}\nWrote {imported.manifest}".strip())


def print_cache(folder: Path, usage: list[Usage]) -> None:
    rows = [[cached.kind, f"{cached.entries:,}", f"{cached.size / 1e6:,.1f}"] for cached in usage]
    print_table("Cache", ["kind", "entries", "MB"], rows)
    print(f"{folder} holds {sum(cached.size for cached in usage) / 1e6:,.0f} MB.")


def print_discs(rows: pd.DataFrame, out: Path) -> None:
    print(f"Of {counted(len(rows), 'photograph')}, {_discs_in_words(rows)}")
    measured, doubtful = rows["vertical_cdr"].count(), rows["cup_doubtful"].isin([True]).sum()
    print(f"The cup-to-disc ratio was measured on {measured:,}, and is doubtful on {doubtful:,} of those.")
    print(f"Wrote {out / 'discs.csv'}. Its masks and ratios are model-labelled: look at the doubtful ones.")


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
    print_tables(drawn_tables(drawn))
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
    if run.description.tests_cup_ratio:
        cups = run.table("cup_ratios")
        print(
            f"No model was given, so the score is the vertical cup-to-disc ratio, which is model-labelled. It was "
            f"measured on {len(cups):,}, and is doubtful on {cups['doubtful'].sum():,} of those."
        )
    print_run(run, stress_test=True)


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
    for own_cohort, rows in differing.groupby("own_cohort"):
        print(f"In quality, it differs from {own_cohort} in: {', '.join(rows['cause'].unique())}.")
    if (run.folder / SCORES).exists():
        print(f"Its scores are in {run.folder / SCORES}")
    print_run(run, test_cohort=cohort)


def print_summary(exported: Exported) -> None:
    from pipeline.config.summary_file import SUMMARY_FILE

    subgroups = f"subgroups by {', '.join(exported.shared)}" if exported.shared else "no subgroups"
    print(f"Wrote {exported.folder / SUMMARY_FILE}. It has nothing about any one patient, and {subgroups}.")
    print("Read it before it leaves: it names your cohorts and models, and lists what was withheld.")
